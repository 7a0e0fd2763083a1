"""Readable names for feature keys, recovered by finding a word that has each hashed value."""

import functools
from collections.abc import Sequence

import numpy as np

from spacy_nerstack.features import context, outer_span, spelling, templates
from spacy_nerstack.features.attributes import (
    CLUSTER_ATTRIBUTES,
    NO_ANNOTATION,
    UPSTREAM_PREFIX,
)
from spacy_nerstack.features.resources import Resources
from spacy_nerstack.features.spelling import EDGE, FIRST_VALUE

UNNAMED = "(rare)"  # A value that none of the words has.
_OF_CONTEXT = context.ATTRIBUTES | outer_span.ATTRIBUTES
_LISTED_VALUES: dict[str, Sequence[object]] = {
    "kind": spelling.KINDS,
    "length": range(spelling.MAX_LENGTH + 1),
    **{name: values for name, values in _OF_CONTEXT.items() if isinstance(values, tuple)},
    **dict.fromkeys(CLUSTER_ATTRIBUTES, range(-1, 1 << 28)),
}


class FeatureNamer:
    """Names the features that some templates can make from `words`."""

    def __init__(self, written: Sequence[str], words: Sequence[str], resources: Resources) -> None:
        self._written, self._parsed = written, templates.parse(written)
        tables = filter(None, [resources.corpus_words, resources.analyser, *resources.word_lists])
        self._terms = [term for table in tables for term in table.terms]
        self._words = words
        self._example_words = functools.cache(self._find_example_words)
        self._text = functools.cache(self._find_text)

    def name(self, key: int) -> str:
        number = templates.template_number(key)
        parts, caseless = self._parsed[number], self._written[number].startswith(templates.CASELESS)
        name = " & ".join(
            self._name_part(part, *bits)
            for part, bits in zip(parts, templates.unpack(key, len(parts)), strict=True)
        )
        return f"without case, {name}" if caseless else name

    def _name_part(self, part: templates.Part, value: int, mask: int) -> str:
        attribute, offset = part
        if value == EDGE:
            text = "(sentence edge)"
        elif attribute in _LISTED_VALUES:
            text = str(_LISTED_VALUES[attribute][value - FIRST_VALUE])
        else:
            text = self._text(attribute, value, mask)
        return f"{attribute}[{offset:+}]={text}" if offset else f"{attribute}={text}"

    def _find_text(self, attribute: str, value: int, mask: int) -> str:
        word = self._example_words(attribute, mask).get(value)
        texts = [] if word is None else spelling.texts_in(word)
        matches = np.flatnonzero(spelling.hash_texts(texts) & mask == value)
        return texts[matches[0]] if len(matches) else UNNAMED

    def _find_example_words(self, attribute: str, mask: int) -> dict[int, str]:
        """For each value of the attribute, the first word that has it."""
        words, slices = (
            self._words,
            np.array(spelling.slices_of(attribute), np.int64).reshape(-1, 3),
        )
        if attribute in context.WIDE_ATTRIBUTES:
            attribute = "stem"
        elif attribute in _OF_CONTEXT:
            attribute = str(_OF_CONTEXT[attribute])
        elif attribute not in spelling.FIXED and not len(slices):
            words = (
                [*words, NO_ANNOTATION] if attribute.startswith(UPSTREAM_PREFIX) else self._terms
            )
            attribute = "form"
        values = np.empty((len(words), len(spelling.FIXED) + len(slices)), np.int32)
        spelling.spell(words, slices, values)
        first = len(spelling.FIXED) if len(slices) else spelling.FIXED.index(attribute)
        values = values[:, first : first + max(len(slices), 1)] & mask
        found, places = np.unique(values, return_index=True)
        rows = (places // values.shape[1]).tolist()
        return dict(zip(found.tolist(), map(words.__getitem__, rows), strict=True))
