"""How the same words are annotated throughout a corpus."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from spacy_nerstack.corpus.annotated_text import AnnotatedText
from spacy_nerstack.corpus.record import LabelledRange

NO_ENTITY = "no entity"


class Mentions:
    """Every place where the words of some spans stand as whole tokens, found in one pass."""

    def __init__(
        self, texts: Sequence[AnnotatedText], spans: Iterable[tuple[int, LabelledRange]]
    ) -> None:
        """Each span comes with the place of its text."""
        self._texts = texts
        self._totals: dict[str, Counter[str]] = {}
        self._by_text: dict[tuple[int, str], dict[int, str]] = defaultdict(dict)
        lengths = defaultdict(set)  # By first token.
        for place, span in spans:
            text, tokens = texts[place].text, texts[place].tokens
            self._totals[text[span.start : span.end]] = Counter()
            for first in tokens.touching(span)[:1]:
                lengths[text[span.start : tokens.ends[first]]].add(span.end - span.start)
        for place, own in enumerate(texts):
            self._count(place, own, lengths)

    def _count(self, place: int, own: AnnotatedText, lengths: dict[str, set[int]]) -> None:
        tokens, exact = own.tokens, {span[:2]: span.label for span in reversed(own.spans)}
        labels = {token: span.label for span in own.spans for token in tokens.touching(span)}
        ends = set(tokens.ends)
        for start, word in zip(tokens.starts, tokens.words(own.text), strict=True):
            for length in lengths.get(word, ()):
                span = LabelledRange(start, start + length, "")
                if (
                    span.end not in ends
                    or (words := own.text[start : span.end]) not in self._totals
                ):
                    continue
                touched = tokens.touching(span)
                around = next((f"overlapping {labels[i]}" for i in touched if i in labels), None)
                if around or own.placement.unknown.isdisjoint(touched):
                    label = exact.get(span[:2]) or around or NO_ENTITY
                    self._by_text[place, words][start] = label
                    self._totals[words][label] += 1

    def elsewhere(self, place: int, span: LabelledRange) -> Counter[str]:
        """How often the span's words have each label, at other places than its own."""
        words = self._texts[place].text[span.start : span.end]
        own = self._by_text.get((place, words), {}).get(span.start)
        return self._totals[words] - Counter([own] if own else ())

    def in_other_texts(self, place: int, span: LabelledRange) -> Counter[str]:
        words = self._texts[place].text[span.start : span.end]
        return self._totals[words] - Counter(self._by_text.get((place, words), {}).values())
