"""The entities of many texts, as columns."""

from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from spacy_nerstack.corpus.overlaps import split_outermost
from spacy_nerstack.doc_io import non_words

Row = tuple[int, int, str, float]  # An entity's start, end, label and confidence.


def trimmed(row: Row, words: str, kinds: non_words.Kinds) -> Row | None:
    """The entity without the invisible characters and emoji that its edge tokens hold."""
    (start, end, label, value), (first, last) = row, non_words.trim(words, kinds)
    return (start + first, end - last, label, value) if first < end - start else None


class Entities(NamedTuple):
    """A column for each field, with the entities of each text together and in the texts' order."""

    text_index: np.ndarray
    start: np.ndarray  # In characters.
    end: np.ndarray
    label: np.ndarray
    confidence: np.ndarray  # NaN where the pipeline gives none.

    @classmethod
    def of_rows(cls, by_text: Iterable[Iterable[Row]]) -> Entities:
        rows = [(number, *row) for number, own in enumerate(by_text) for row in own]
        columns = zip(*rows, strict=True) if rows else [()] * 5
        return cls(*(np.array(own, kind) for own, kind in zip(columns, "qqqUd", strict=True)))

    @classmethod
    def joined(cls, parts: Sequence[Entities]) -> Entities:
        if len(parts) < 2:
            return parts[0] if parts else cls.of_rows([])
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def trimmed(self, texts: Sequence[str], kinds: non_words.Kinds) -> Entities:
        return Entities.of_rows(
            filter(None, (trimmed(row, text[row[0] : row[1]], kinds) for row in rows))
            for text, rows in zip(texts, self.rows(len(texts)), strict=True)
        )

    def rows(self, n_texts: int) -> list[list[Row]]:
        """The entities of each text."""
        rows = list(zip(*(column.tolist() for column in self[1:]), strict=True))
        return [
            rows[a:b]
            for a, b in pairwise(self.text_index.searchsorted(range(n_texts + 1)).tolist())
        ]

    def renamed(self, rename: Callable[[str], str]) -> Entities:
        """A copy with other labels. The empty label drops an entity, and so does being a repeat."""
        labels = np.array(list(map(rename, self.label.tolist())), str)
        keys = zip(
            self.text_index.tolist(),
            self.start.tolist(),
            self.end.tolist(),
            labels.tolist(),
            strict=True,
        )
        firsts = {key: i for i, key in reversed(list(enumerate(keys))) if key[-1]}
        return Entities(
            *(column[sorted(firsts.values())] for column in self._replace(label=labels))
        )

    def outermost(self, n_texts: int) -> Entities:
        return Entities.of_rows(split_outermost(rows)[0] for rows in self.rows(n_texts))
