"""How a member sees a word: as a path of keys from its case through its class and affixes to it.

The paths of the training words make the tree that `lexicon` counts in. The keys are hashes, and
part of the saved format.
"""

import zlib
from collections.abc import Callable, Mapping, Sequence
from itertools import repeat
from typing import NamedTuple

import numpy as np

from spacy_nerstack.features.shapes import hash_codes, write_shape
from spacy_nerstack.hmm.transformation import WORD_CLASSES, Transformation
from spacy_nerstack.kernels.count_tree import ROOT_KEY, Tree
from spacy_nerstack.kernels.index import KeyIndex, lookup, mix
from spacy_nerstack.kernels.jit import inlined, kernel
from spacy_nerstack.kernels.unicode import LOWER, UPPER, Letters, spell_out
from spacy_nerstack.sequences.batch import Batch
from spacy_nerstack.sequences.documents import distinct_pairs

CASE_DEPTH, CLASS_DEPTH = 1, 2  # A path is: root, case, class, each affix length, word.
_CASE, _PATTERN, _SHAPE, _CASELESS = range(4)  # Places in WORD_CLASSES.
_CAPITALISED, _UNCAPITALISED = 2, 3  # The keys at CASE_DEPTH.
# The word patterns of Troyano et al.
_ABBREVIATION, _ALL_UPPER, _FIRST_WORD, _STARTS_UPPER, _ALL_LOWER, _STARTS_LOWER = range(1, 7)
_FULL_STOP = ord(".")
_MAX_SHAPE = 6  # Longer shapes are too rare to learn from.


class PathConfig(NamedTuple):
    """The settings of a Transformation that decide the paths. Members that agree share a tree."""

    words: Callable[[str], str] | None
    word_class: str
    listed: bool
    affix_length: int
    prefixes: bool

    @classmethod
    def of(cls, transformation: Transformation) -> PathConfig:
        return cls(*(getattr(transformation, name) for name in cls._fields))

    @property
    def n_forms(self) -> int:
        """How many paths a word has. With 2, the second is for when it opens a sentence."""
        return 2 if self.word_class == "pattern" else 1

    def path_ids(self, batch: Batch) -> np.ndarray:
        """Each token's row in `SpeltWords.paths`."""
        if self.n_forms == 1:
            return batch.word_ids
        ids = batch.word_ids.copy()
        ids[batch.sentences[:-1]] += len(batch.words)
        return ids


class WordLookups:
    """What decides a word's class besides its letters: the corpus and the user's word lists."""

    def __init__(self, lower_case_keys: np.ndarray, word_lists: Mapping[str, Sequence[str]]):
        self.lower_case_words = KeyIndex(lower_case_keys)
        self.word_lists = {name: list(entries) for name, entries in word_lists.items()}
        self.list_codes = _list_codes(word_lists)

    @classmethod
    def of(cls, words: Sequence[str], word_lists: Mapping[str, Sequence[str]]) -> WordLookups:
        letters = spell_out(list(filter(str.islower, words)))
        keys = np.empty(len(letters.offsets) - 1, np.int64)
        _lower_case_keys(letters, keys)
        return cls(np.unique(keys), word_lists)


class SpeltWords:
    """A batch's word types, spelt out once for all members."""

    def __init__(self, words: Sequence[str], lookups: WordLookups, spellings: Sequence[str] = ()):
        """`spellings` are the words before any masking, as the word lists have them."""
        self.words, self.lookups, self.letters = words, lookups, spell_out(words)
        self.spellings = spellings or words
        self._unlisted = self._list_codes = np.zeros(len(words), np.int64)
        if lookups.list_codes:
            codes = map(lookups.list_codes.get, map(str.lower, self.spellings), repeat(0))
            self._list_codes = np.fromiter(codes, np.int64, len(words))

    def capitalised(self, config: PathConfig) -> np.ndarray:
        """For each row of `paths`, whether the member sees a capital first."""
        is_upper = self.letters.classes[self.letters.offsets[:-1]] == UPPER
        return np.tile(is_upper & (config.word_class != "caseless"), config.n_forms)

    def paths(self, config: PathConfig) -> np.ndarray:
        """int64 keys [forms * words, depth]."""
        rewrite, word_class, listed, affix_length, prefixes = config
        paths = np.empty((config.n_forms * len(self.words), affix_length + 4), np.int64)
        _write_paths(
            self.letters,
            self.letters if rewrite is None else spell_out(list(map(rewrite, self.words))),
            self.lookups.lower_case_words.slots,
            self._list_codes if listed else self._unlisted,
            WORD_CLASSES.index(word_class),
            prefixes,
            paths,
        )
        return paths

    def nodes(self, config: PathConfig, tree: Tree) -> np.ndarray:
        """The deepest node of the tree on each path.

        An unknown shape falls back on its case, and nearly all rare capitalised words are names.
        That says little of a word with as many digits as letters, which goes with the others.
        """
        nodes = tree.deepest(paths := self.paths(config))
        if len(
            rows := np.flatnonzero((tree.depths[nodes] == CASE_DEPTH) & self.capitalised(config))
        ):
            words = (self.words[row % len(self.words)] for row in rows.tolist())
            rows = rows[[sum(map(str.isdigit, w)) >= sum(map(str.isalpha, w)) for w in words]]
            paths[rows, CASE_DEPTH] = _UNCAPITALISED
            nodes[rows] = tree.deepest(paths[rows])
        return nodes


def build_tree(
    paths: np.ndarray, path_ids: np.ndarray, documents: np.ndarray, min_documents: int
) -> Tree:
    """The tree of the training words, without the affixes of fewer than `min_documents`.

    Whoever has the tree can follow an affix letter by letter, hashed or not, so a rare one would
    spell out its word. `path_ids` and `documents` have a value for each token.
    """
    tree, leaves = Tree.from_paths(paths)
    counts = np.zeros(len(tree.parents), np.int64)
    nodes, documents = distinct_pairs(leaves[path_ids], documents)
    for depth in range(tree.depths.max(), CLASS_DEPTH + 1, -1):
        nodes = np.where(tree.depths[nodes] == depth, tree.parents[nodes], nodes)
        nodes, documents = distinct_pairs(nodes, documents)
        counts += np.bincount(nodes[tree.depths[nodes] == depth - 1], minlength=len(counts))
    is_rare = (tree.depths > CLASS_DEPTH) & (counts < min_documents)
    is_rare[leaves] = False
    return tree.without(is_rare)


def _list_codes(word_lists: Mapping[str, Sequence[str]]) -> dict[str, int]:
    """For each word in lower case, a code for its lists and its places in their entries."""
    codes: dict[str, int] = {}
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
                codes[word] = codes.get(word, 0) + code
    return codes


@inlined
def _word_key(seed: int, codes: np.ndarray, start: int, end: int) -> int:
    """32 bits of the word's hash, since all 64 could be solved for a short word's letters."""
    return mix(seed + hash_codes(codes, start, end)) & 0xFFFFFFFF | 1 << 32


@kernel
def _lower_case_keys(letters: Letters, keys: np.ndarray) -> None:
    for word in range(len(keys)):
        keys[word] = _word_key(0, letters.lower, letters.offsets[word], letters.offsets[word + 1])


@kernel
def _write_paths(
    original: Letters,
    rewritten: Letters,
    lower_case_words: np.ndarray,
    list_codes: np.ndarray,
    word_class: int,
    prefixes: bool,
    paths: np.ndarray,
) -> None:
    """Write each word's path: case and class from the `original`, the rest from the `rewritten`."""
    offsets, _, lower, classes = original
    codes = rewritten.lower if word_class == _CASELESS else rewritten.codes
    capitals_as = LOWER if word_class == _CASELESS else UPPER
    n_words, affix_length = len(list_codes), paths.shape[1] - 4
    shape = np.empty(_MAX_SHAPE, np.int32)
    for row in range(len(paths)):
        word = row if row < n_words else row - n_words
        start, end = offsets[word], offsets[word + 1]
        capitalised = word_class != _CASELESS and classes[start] == UPPER
        size = 0 if word_class == _CASE else write_shape(classes, start, end, capitals_as, 1, shape)
        kind = hash_codes(shape, 0, size)
        if word_class == _PATTERN and classes[start] == LOWER:
            kind = _ALL_LOWER if size == 1 else _STARTS_LOWER
        elif word_class == _PATTERN and capitalised:
            kind = _STARTS_UPPER if row < n_words else _FIRST_WORD
            if size == 1 or (size == 2 and shape[1] == _FULL_STOP):
                kind = _ALL_UPPER if size == 1 else _ABBREVIATION
        elif word_class == _SHAPE and capitalised:
            kind += lookup(lower_case_words, _word_key(0, lower, start, end)) >= 0
        case = _CAPITALISED if capitalised else _UNCAPITALISED
        key = class_key = mix(mix(kind + list_codes[word]) + case)
        paths[row, 0], paths[row, CASE_DEPTH], paths[row, CLASS_DEPTH] = ROOT_KEY, case, key
        start, end = rewritten.offsets[word], rewritten.offsets[word + 1]
        for k in range(affix_length):
            if k < end - start:
                key = mix(key + codes[np.uint64(start + k if prefixes else end - 1 - k)])
            paths[row, CLASS_DEPTH + 1 + k] = key
        paths[row, CLASS_DEPTH + 1 + affix_length] = _word_key(class_key, codes, start, end)
