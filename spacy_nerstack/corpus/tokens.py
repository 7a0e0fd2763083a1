"""A text's tokens as character offsets, and joining tokens into a text."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate, groupby, pairwise, repeat
from operator import add

from spacy_nerstack.corpus.record import LabelledRange
from spacy_nerstack.corpus.tags import UD_TAGS

# Thai and Lao, Tibetan, Myanmar, Khmer, Tai, Balinese, Javanese, kana, Han and Yi; and the
# punctuation and full-width forms that go with them.
UNSPACED_SCRIPT = re.compile(
    "[\u0e00-\u109f\u1780-\u17ff\u1950-\u19df\u1a20-\u1aaf\u1b00-\u1b7f\u2e80-\u2fdf"
    "\u3001-\u312f\u3190-\ua4cf\ua980-\ua9ff\uaa60-\uaadf\uf900-\ufaff\uff01-\uff0f"
    "\uff1a-\uff20\uff61-\uff9f\U0001aff0-\U0001b16f\U00020000-\U0003ffff]"
)
# Korean has spaces, but joins its particles to names, so it is cut into syllables too.
HANGUL = re.compile("[\u1100-\u115f\u3130-\u318f\uac00-\ud7a3]")


@dataclass(frozen=True)
class Tokens:
    """Where tokens start and end. The other fields have a value for each, or are None."""

    starts: list[int]
    ends: list[int]
    sentence_marks: Sequence[int] | None = None  # As spaCy's SENT_START: 1, -1, or 0 for unknown.
    tags: Sequence[str] | None = None  # Parts of speech, "" where missing.
    pos: Sequence[str] | None = None  # Universal ones.

    def __len__(self) -> int:
        return len(self.starts)

    def words(self, text: str) -> list[str]:
        return [text[start:end] for start, end in zip(self.starts, self.ends, strict=True)]

    def touching(self, span: LabelledRange) -> range:
        return range(bisect_right(self.ends, span.start), bisect_left(self.starts, span.end))

    def touched(self, spans: Iterable[LabelledRange]) -> set[int]:
        return set[int]().union(*map(self.touching, spans))

    def fits(self, span: LabelledRange) -> bool:
        """Whether the characters are whole tokens."""
        return self.in_tokens(span) is not None

    def in_tokens(self, span: LabelledRange) -> LabelledRange | None:
        """The span in tokens, or None if it cuts one."""
        start, end, label = span
        first, stop = bisect_right(self.ends, start), bisect_left(self.starts, end)
        is_whole = first < stop and self.starts[first] == start and self.ends[stop - 1] == end
        return LabelledRange(first, stop, label) if is_whole else None

    def in_characters(self, span: LabelledRange) -> LabelledRange:
        return LabelledRange(self.starts[span.start], self.ends[span.end - 1], span.label)

    def runs(self, numbers: Iterable[int]) -> list[LabelledRange]:
        """The characters of each unbroken run of these tokens, which are in order."""
        runs = (list(run) for _, run in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0]))
        return [LabelledRange(self.starts[run[0][1]], self.ends[run[-1][1]], "") for run in runs]

    def between(self, first: int, stop: int, shift: int) -> Tokens:
        """Some of the tokens, in a text that starts `shift` characters later."""
        starts, ends = ([at - shift for at in own[first:stop]] for own in (self.starts, self.ends))
        marks, tags, pos = self.sentence_marks, self.tags, self.pos
        return Tokens(
            starts, ends, marks and marks[first:stop], *(t and t[first:stop] for t in (tags, pos))
        )

    def passed_on(self, other: Tokens) -> Tokens:
        """Other tokens of the text, each with the annotation of the one in which it starts."""
        if not (self.sentence_marks or self.tags or self.pos):
            return other
        owners = [max(bisect_right(self.starts, start) - 1, 0) for start in other.starts]
        if marks := self.sentence_marks:
            pairs = zip(owners, other.starts, strict=True)
            marks = [marks[i] if start <= self.starts[i] else -abs(marks[i]) for i, start in pairs]
        tags, pos = (own and [own[i] for i in owners] for own in (self.tags, self.pos))
        return Tokens(other.starts, other.ends, marks, tags, pos)


Tokenize = Callable[[str], Tokens]


def universal(tags: Sequence[str] | None) -> Sequence[str] | None:
    """The parts of speech again, if all of them are universal ones."""
    return tags if tags and set(tags) - {""} <= UD_TAGS else None


def join_words(words: Sequence[str], spaces: Sequence[bool] | None) -> tuple[str, Tokens]:
    """The text of the words, and their places in it. Without `spaces`, a space follows each."""
    lengths = list(map(len, words))
    starts = list(accumulate(map(add, lengths, spaces or repeat(1), strict=False), initial=0))[:-1]
    if spaces:
        text = "".join(w + " " if space else w for w, space in zip(words, spaces, strict=True))
    else:
        text = " ".join([*words, ""])
    return text, Tokens(starts, list(map(add, starts, lengths, strict=True)))


def is_unspaced(words: Sequence[str]) -> bool:
    """Whether most of these tokens are of a kind that no space parts in real text."""
    sample = words[:: len(words) // 1000 + 1]
    unspaced = sum(bool(UNSPACED_SCRIPT.match(w) or HANGUL.fullmatch(w)) for w in sample)
    return unspaced > len(sample) / 2


def infer_spaces(words: Sequence[str]) -> list[bool]:
    """Whether a space follows each token of text that `is_unspaced`."""
    # A file of characters spells out its numbers and Latin words too.
    return [
        not (len(word) == len(after) == 1 or UNSPACED_SCRIPT.search(word[-1:] + after[:1]))
        for word, after in pairwise(words)
    ] + [False]
