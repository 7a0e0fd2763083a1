"""Set a pipeline up for a long stream of raw text: fast, in bounded memory, and never stalled."""

import re
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from itertools import batched, chain

from spacy.language import Language
from spacy.tokenizer import Tokenizer

from spacy_nerstack.doc_io.guarded_tokenizer import GuardedTokenizer
from spacy_nerstack.doc_io.lexemes import without_lexical_attributes
from spacy_nerstack.doc_io.spacy_internals import set_cache_size
from spacy_nerstack.doc_io.tokenizers import FineTokenizer
from spacy_nerstack.pipeline.component import Component
from spacy_nerstack.tasks.raw_text import MAX_RECORD, BadRecord, Chunk, RawRecord, RecordReader

PLAIN_TOKENIZERS = (Tokenizer, GuardedTokenizer, FineTokenizer)  # They read nothing of a Vocab.
WARM_WORDS = 200_000
_CACHED_WORDS = 2 * WARM_WORDS
WARM_CHARACTERS = 50_000_000
_WORDS_AT_A_TIME = 8
# Limits on a stretch of more than LONG_STRETCH characters without whitespace.
LONG_STRETCH = 1000
MAX_AFFIXES = 100
MAX_COLONS = 1000
_LONG_STRETCHES = re.compile(rf"(?<!\S)\S{{{LONG_STRETCH + 1},}}")
# What the tokenizer and our components set, as opposed to what the Vocab's getters compute.
_NOT_LEXICAL = {"ORTH", "IDX", "LENGTH", "SPACY", "SENT_START", "TAG", "POS"}
_NOT_LEXICAL |= {"ENT_IOB", "ENT_TYPE", "ENT_ID", "ENT_KB_ID"}


class VocabLimit:
    """Takes over a pipeline which nothing else uses, and changes no answer.

    The Vocab keeps the first words of the stream, and forgets those that come later by means of
    memory zones. Inside a zone the tokenizer adds nothing to its cache, and without the cache it
    is far slower than the tagger. So the zones begin only once the common words are in it.
    """

    def __init__(self, nlp: Language) -> None:
        self.nlp = nlp
        self._max_words = len(nlp.vocab) + WARM_WORDS
        self._characters_left = WARM_CHARACTERS
        self._cached: set[str] = set()
        if isinstance(nlp.tokenizer, Tokenizer):
            set_cache_size(nlp.tokenizer, _CACHED_WORDS)
        # Disabled components count, since a stacker runs those that are its fixed members.
        ours = [pipe for _, pipe in nlp.components if isinstance(pipe, Component)]
        if len(ours) == len(nlp.components):
            nlp.max_length = MAX_RECORD  # spaCy's limit guards against its own models' memory.
            is_plain = type(nlp.tokenizer) in PLAIN_TOKENIZERS
            if is_plain and not any(map(_reads_lexical_attributes, ours)):
                without_lexical_attributes(nlp)

    def zone(self, texts: Sequence[str]) -> AbstractContextManager:
        """Make these texts' Docs inside this, and do not use them afterwards."""
        self._characters_left -= sum(map(len, texts))
        if self._characters_left < 0 or len(self.nlp.vocab) >= self._max_words:
            return self.nlp.memory_zone()
        if isinstance(self.nlp.tokenizer, Tokenizer):
            self._fill_cache(self.nlp.tokenizer, [text for text in texts if "\n" in text])
        return nullcontext()

    def _fill_cache(self, tokenizer: Tokenizer, texts: Iterable[str]) -> None:
        """Show the tokenizer the new words of these texts, a few at a time.

        It caches nothing in a text after the first special case, and a line break is one. So on
        whole documents its cache would stay nearly empty.
        """
        if len(self._cached) >= _CACHED_WORDS:
            return
        words = dict.fromkeys(chain.from_iterable(map(str.split, texts)))
        new = [word for word in words if word not in self._cached and word not in tokenizer.rules]
        self._cached.update(new)
        for some in batched(new, _WORDS_AT_A_TIME, strict=False):
            with suppress(ValueError):  # The record that holds such a word is reported later.
                tokenizer(" ".join(some))


def checked_records(
    nlp: Language, reader: RecordReader, chunk: Chunk
) -> list[RawRecord | BadRecord]:
    """The chunk's records. One that would stall the tokenizer is bad."""
    records = reader.parse(chunk)
    for number, record in enumerate(records):
        is_long = isinstance(record, RawRecord) and len(record.text) > LONG_STRETCH
        if is_long and (error := stall(nlp.tokenizer, record.text)):  # type: ignore[union-attr]
            records[number] = BadRecord(chunk.file, record.line, error)
    return records


def stall(tokenizer: object, text: str) -> str | None:
    """Why spaCy's tokenizer would take quadratic time over this text, if it would.

    It searches a whole stretch again for each affix that it splits off, and its URL pattern does
    so for each colon.
    """
    if not isinstance(tokenizer, Tokenizer):
        return None
    if max(map(len, text.split()), default=0) <= LONG_STRETCH:  # Far quicker than the pattern.
        return None
    for match in _LONG_STRETCHES.finditer(text):
        stretch = match[0]
        if stretch.count(":") > MAX_COLONS or _count_affixes(tokenizer, stretch) > MAX_AFFIXES:
            return (
                f"The {len(stretch):,} characters from offset {match.start():,} hold no whitespace "
                "and too many symbols to tokenize. Remove them, or break them up."
            )
    return None


def _count_affixes(tokenizer: Tokenizer, stretch: str) -> int:
    """Counted up to just over the limit, and by looking only at the stretch's ends."""
    start, end, count = 0, len(stretch), 0
    while start < end and count <= MAX_AFFIXES:
        prefix = tokenizer.find_prefix(stretch[start : min(end, start + LONG_STRETCH)])
        start += prefix
        suffix = tokenizer.find_suffix(stretch[max(start, end - LONG_STRETCH) : end])
        end -= suffix
        if not prefix and not suffix:
            break
        count += bool(prefix) + bool(suffix)
    return count


def _reads_lexical_attributes(component: Component) -> bool:
    """Whether it reads what the Vocab computes, such as SHAPE or NORM."""
    return any(
        name.upper() not in _NOT_LEXICAL and not name.startswith("spans:")
        for name in component.upstream
    )
