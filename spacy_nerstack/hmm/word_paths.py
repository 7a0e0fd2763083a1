"""How a member sees words: as paths from case through class and affixes to the word itself."""

import zlib
from collections.abc import Callable, Mapping, Sequence
from itertools import repeat
from typing import NamedTuple

import numpy as np

from spacy_nerstack.hmm.transformation import WORD_CLASSES, Transformation
from spacy_nerstack.kernels.count_tree import ROOT_KEY
from spacy_nerstack.kernels.index import KeyIndex, lookup, mix
from spacy_nerstack.kernels.jit import inlined, kernel
from spacy_nerstack.kernels.unicode import LOWER, MARK, UPPER, spell_out
from spacy_nerstack.sequences.batch import Batch

CASE_DEPTH = 1  # The places in a path are: root, case, class, each affix length, word.
_CASE, _PATTERN, _SHAPE, _CASELESS = range(4)
_CAPITALISED, _UNCAPITALISED = 2, 3
_ABBREVIATION, _ALL_UPPER, _FIRST_WORD, _STARTS_UPPER, _ALL_LOWER, _STARTS_LOWER = range(1, 7)
_FULL_STOP = ord(".")
_MAX_SHAPE = 6  # Runs of one kind of character. Longer shapes are too rare to learn from.


class PathConfig(NamedTuple):
    """The settings of a Transformation that decide the paths. Members that agree share them."""

    words: Callable[[str], str] | None
    word_class: str
    listed: bool
    affix_length: int
    prefixes: bool

    @classmethod
    def of(cls, transformation: Transformation) -> "PathConfig":
        return cls(*(getattr(transformation, name) for name in cls._fields))

    @property
    def n_forms(self) -> int:
        """With 2, every word has a second path, for when it opens a sentence."""
        return 2 if self.word_class == "pattern" else 1

    def observe(self, batch: Batch) -> np.ndarray:
        """The number of each token's path."""
        if self.n_forms == 1:
            return batch.word_ids
        observations = batch.word_ids.copy()
        observations[batch.sentences[:-1]] += len(batch.words)
        return observations


class WordLookups(NamedTuple):
    """What is known of words apart from their tags."""

    lower_case_words: KeyIndex
    list_marks: dict[str, int]

    @classmethod
    def of(cls, words: Sequence[str], word_lists: Mapping[str, Sequence[str]]) -> "WordLookups":
        letters, keys = spell_out(words), np.empty(len(words), np.int64)
        _word_keys(letters.offsets, letters.lower, keys)
        is_lower = np.fromiter(map(str.islower, words), np.bool_)
        return cls(KeyIndex(keys[is_lower]), _mark_listed_words(word_lists))


class SpeltWords:
    """Some word types, spelt out once for all members."""

    def __init__(self, words: Sequence[str], lookups: WordLookups) -> None:
        self.words, self._lookups = words, lookups
        self.letters = spell_out(words)
        self._unmarked = self._marks = np.zeros(len(words), np.int64)
        if lookups.list_marks:
            marks = map(lookups.list_marks.get, map(str.lower, words), repeat(0))
            self._marks = np.fromiter(marks, np.int64, len(words))

    def capitalised(self) -> np.ndarray:
        return self.letters.classes[self.letters.offsets[:-1]] == UPPER

    def paths(self, path_config: PathConfig) -> np.ndarray:
        """int64 keys [forms * words, depth]."""
        rewrite, word_class, listed, affix_length, prefixes = path_config
        shown = self.letters if rewrite is None else spell_out(list(map(rewrite, self.words)))
        paths = np.empty((path_config.n_forms * len(self.words), affix_length + 4), np.int64)
        _paths(
            self.letters.offsets,
            self.letters.classes,
            self.letters.lower,
            self._lookups.lower_case_words.slots,
            shown.offsets,
            shown.lower if word_class == "caseless" else shown.codes,
            self._marks if listed else self._unmarked,
            WORD_CLASSES.index(word_class),
            prefixes,
            paths,
        )
        return paths


def _mark_listed_words(word_lists: Mapping[str, Sequence[str]]) -> dict[str, int]:
    """For each word in lower case, a code for its lists and its places in their entries."""
    marks: dict[str, int] = {}
    for name, entries in word_lists.items():
        split = [words for entry in entries if (words := entry.lower().split())]
        places = {
            "alone": {words[0] for words in split if len(words) == 1},
            "first": {words[0] for words in split if len(words) > 1},
            "later": {word for words in split for word in words[1:]},
        }
        for place, members in places.items():
            code = zlib.crc32(f"{name} {place}".encode())
            for word in members:
                marks[word] = marks.get(word, 0) + code
    return marks


@inlined
def _hash(key: int, codes: np.ndarray, start: int, end: int) -> int:
    for i in range(start, end):
        key = key * 0x100000001B3 ^ codes[np.uint64(i)]  # FNV-1
    return mix(key)


@kernel
def _word_keys(offsets: np.ndarray, codes: np.ndarray, keys: np.ndarray) -> None:
    for word in range(len(keys)):
        keys[word] = _hash(ROOT_KEY, codes, offsets[word], offsets[word + 1])


@kernel
def _paths(
    offsets: np.ndarray,
    classes: np.ndarray,
    lower: np.ndarray,
    lower_case_words: np.ndarray,
    shown_offsets: np.ndarray,
    shown: np.ndarray,
    marks: np.ndarray,
    word_class: int,
    prefixes: bool,
    paths: np.ndarray,
) -> None:
    n_words, affix_length = len(marks), paths.shape[1] - 4
    for row in range(len(paths)):
        word = row if row < n_words else row - n_words
        start, end = offsets[word], offsets[word + 1]
        capitalised = word_class != _CASELESS and classes[start] == UPPER
        shape, n_runs, last = 0, 0, 0
        if word_class != _CASE:
            for i in range(start, end):
                kind = LOWER if word_class == _CASELESS and classes[i] == UPPER else classes[i]
                if kind != last and kind != MARK:
                    n_runs, last = n_runs + 1, kind
                    shape = mix(shape + kind) if n_runs <= _MAX_SHAPE else shape
        if word_class == _PATTERN and classes[start] == LOWER:
            shape = _ALL_LOWER if n_runs == 1 else _STARTS_LOWER
        elif word_class == _PATTERN and capitalised:
            shape = _STARTS_UPPER if row < n_words else _FIRST_WORD
            if n_runs == 1 or (n_runs == 2 and last == _FULL_STOP):
                shape = _ALL_UPPER if n_runs == 1 else _ABBREVIATION
        elif word_class == _SHAPE and capitalised:
            shape += lookup(lower_case_words, _hash(ROOT_KEY, lower, start, end)) >= 0
        case = _CAPITALISED if capitalised else _UNCAPITALISED
        key = class_key = mix(mix(shape + marks[word]) + case)
        paths[row, 0], paths[row, 1], paths[row, 2] = ROOT_KEY, case, key
        start, end = shown_offsets[word], shown_offsets[word + 1]
        for k in range(affix_length):
            if k < end - start:
                key = mix(key + shown[np.uint64(start + k if prefixes else end - 1 - k)])
            paths[row, 3 + k] = key
        paths[row, 3 + affix_length] = _hash(~class_key, shown, start, end)
