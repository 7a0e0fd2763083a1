"""Gathers every attribute of a batch's words and tokens into one array, for templates to read."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from spacy_nerstack.features import context, lexicon, spelling
from spacy_nerstack.features.clusters import N_CLUSTERINGS, Clusters, WordVectors
from spacy_nerstack.features.gazetteer import match_phrases
from spacy_nerstack.features.tables import Table
from spacy_nerstack.kernels.index import KeyIndex
from spacy_nerstack.kernels.jit import kernel
from spacy_nerstack.sequences.batch import Batch, Gold

REACH = 2  # Templates see this many tokens to either side.
WINDOW = 2 * REACH + 1
UPSTREAM_PREFIX = "upstream:"
NO_ANNOTATION = "(none)"
CLUSTER_ATTRIBUTES = tuple(f"cluster{i + 1}" for i in range(N_CLUSTERINGS))
CASE_DEPENDENT = ("form", "shape", "long_shape", "kind", *context.OF_NAMES, *CLUSTER_ATTRIBUTES)
# A template that names one of these is skipped while its resource is missing.
OPTIONAL = ("listed", "analyses", "analysis", *CLUSTER_ATTRIBUTES)
WORD_ATTRIBUTES = (*spelling.FIXED, *lexicon.CORPUS_ATTRIBUTES, *OPTIONAL[1:])
TOKEN_ATTRIBUTES = (*context.ATTRIBUTES, "listed")


class Values(NamedTuple):
    """A row for each word and then for each token, end to end; the last of each is the edge."""

    flat: np.ndarray  # int32
    windows: (
        np.ndarray
    )  # uint32 [tokens, 2 * WINDOW]: where nearby word rows, then token rows, lie.
    words: np.ndarray  # The word rows, as a matrix.
    caseless: np.ndarray  # For each Doc: it lacks the contrast of case that training had.


@dataclass
class Resources:
    """Everything but weights that the attributes are made from."""

    vocabulary: dict[str, None]  # The training words, from which feature names are recovered.
    docs: KeyIndex  # The training Docs' fingerprints, in order.
    cased: bool
    corpus_words: Table
    word_lists: list[Table] = field(default_factory=list)
    analyser: Table | None = None
    clusters: Clusters | None = None

    def parts_of(self, batch: Batch, n_parts: int) -> np.ndarray:
        """In which of so many equal parts of the corpus each Doc lies, from 1; 0 if in none."""
        places = self.docs.find(fingerprint_docs(batch)).astype(np.int64)
        return np.where(places >= 0, 1 + places * n_parts // self.docs.size, 0)

    def folds_of(self, batch: Batch) -> np.ndarray:
        """The layer of the corpus table that has not seen each Doc."""
        return self.parts_of(batch, lexicon.N_FOLDS)

    @classmethod
    def count(cls, batch: Batch, gold: Gold, **others: Any) -> "Resources":
        index = KeyIndex()
        places = index.add(fingerprint_docs(batch)).astype(np.int64)
        table = lexicon.count_corpus(batch, gold, 1 + places * lexicon.N_FOLDS // index.size)
        kinds = spelling.fixed_values(batch.words)[batch.word_ids, spelling.KIND]
        # Stray Latin words do not make Chinese cased, nor a few acronyms a lower-cased corpus.
        shares = np.bincount(kinds, minlength=spelling.OTHER) / len(kinds)
        cased = shares[spelling.ALL_LOWER] > 0.2 and shares[spelling.TITLE] > 0.01
        return cls({}, index, bool(cased), table, **others)

    def get_state(self) -> dict[str, Any]:
        state: dict[str, Any] = dict(
            vars(self),
            docs=self.docs.keys,
            vocabulary=list(self.vocabulary),
            word_lists=[table.get_state() for table in self.word_lists],
        )
        for name in ("corpus_words", "analyser", "clusters"):
            state[name] = state[name] and state[name].get_state()
        return state

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "Resources":
        state = dict(state, word_lists=list(map(Table.from_state, state["word_lists"])))
        for name in ("corpus_words", "analyser"):
            state[name] = state[name] and Table.from_state(state[name])
        state["docs"] = KeyIndex(state["docs"].astype(np.int64))
        state["vocabulary"] = dict.fromkeys(state["vocabulary"])
        state["clusters"] = state["clusters"] and Clusters(**state["clusters"])
        return cls(**state)


class Attributes:
    """Lays out the columns for the attributes that some templates name, and fills them."""

    def __init__(self, names: Iterable[str], resources: Resources) -> None:
        names = sorted(set(names))
        self.resources = resources
        self.upstream = upstream_names(names)
        self.word_columns = _lay_out(
            *((name, 1) for name in spelling.FIXED),
            *((name, len(spelling.slices_of(name))) for name in names),
            *((name, 1) for name in lexicon.CORPUS_ATTRIBUTES),
            ("analyses", resources.analyser is not None),
            ("analysis", lexicon.N_CANDIDATES * (resources.analyser is not None)),
            *((name, resources.clusters is not None) for name in CLUSTER_ATTRIBUTES),
        )
        self.token_columns = _lay_out(
            *context.WIDTHS.items(),
            ("listed", len(resources.word_lists)),
            *((UPSTREAM_PREFIX + name, 1) for name in self.upstream),
        )
        self._widths = [sum(map(len, c.values())) for c in (self.word_columns, self.token_columns)]
        slices = [part for name in names for part in spelling.slices_of(name)]
        self._slices = np.array(slices, np.int64).reshape(-1, 3)
        self._common = KeyIndex(spelling.hash_texts(lexicon.LOWER_CASE_TERMS).astype(np.int64))

    def of_words(
        self, texts: Sequence[str], vectors: WordVectors | None, words: np.ndarray | None = None
    ) -> np.ndarray:
        """Fill and return a row for each word, but for the columns counted in the corpus."""
        if words is None:
            words = np.zeros((len(texts), self._widths[0]), np.int32)
        spelling.spell(texts, self._slices, words)
        analyser, clusters = self.resources.analyser, self.resources.clusters
        if analyser is not None:
            first = self.word_columns["analyses"].start
            found = analyser.look_up(words[:, spelling.LOWER_FORM].astype(np.int64), 0)
            words[:, first : first + 1 + lexicon.N_CANDIDATES] = found
        if clusters is not None:
            words[:, -N_CLUSTERINGS:] = clusters.assign(texts, vectors)
        return words

    def of_batch(
        self, batch: Batch, vectors: WordVectors | None, doc_folds: np.ndarray | None = None
    ) -> Values:
        word_ids, n_words, resources = batch.word_ids, len(batch.words), self.resources
        layers = 0
        if doc_folds is not None:  # A word has one row for each fold that it occurs in.
            pairs = KeyIndex()
            word_ids = pairs.add((word_ids + np.int64(1)) << 8 | batch.spread(doc_folds))
            n_words, layers = pairs.size, pairs.keys & 255
        split = (n_words + 1) * self._widths[0]
        flat = np.zeros(split + (len(batch) + 1) * self._widths[1], np.int32)
        if len(flat) >= 2**32:
            raise ValueError(f"{len(batch):,} tokens are too many for one batch. Pass fewer.")
        words = flat[:split].reshape(n_words + 1, -1)
        tokens = flat[split:].reshape(len(batch) + 1, -1)
        if doc_folds is None:
            self.of_words(batch.words, vectors, words[:-1])
        else:
            self.of_words(batch.words, vectors).take((pairs.keys >> 8) - 1, 0, words[:-1], "clip")
        lower, first = words[:, spelling.LOWER_FORM], self.word_columns["usual_case"].start
        usual = resources.corpus_words.look_up(lower[:-1].astype(np.int64), layers)
        words[:-1, first : first + len(lexicon.CORPUS_ATTRIBUTES)] = usual
        words[-1] = spelling.EDGE

        common = self._common.find(usual[:, 0].astype(np.int64)) >= 0
        context.describe_context(batch, word_ids, words, common, tokens)
        column = sum(context.WIDTHS.values())
        for table in resources.word_lists:
            tokens[:-1, column] = match_phrases(table, lower[word_ids], batch.sentences)
            column += 1
        for name in self.upstream:
            hashes = spelling.hash_texts([*batch.upstream[name], NO_ANNOTATION])
            tokens[:-1, column] = hashes[batch.upstream_ids[name]]
            column += 1

        windows = np.empty((len(batch), 2 * WINDOW), np.uint32)
        _place_windows(batch.sentences, word_ids, n_words, *self._widths, windows)
        caseless = np.zeros(len(batch.docs) - 1, np.bool_)
        if resources.cased:
            _find_caseless(batch.docs, word_ids, words, caseless)
        return Values(flat, windows, words, caseless)


def upstream_names(attributes: Iterable[str]) -> list[str]:
    upstream = {name for name in attributes if name.startswith(UPSTREAM_PREFIX)}
    return sorted(name.removeprefix(UPSTREAM_PREFIX) for name in upstream)


def fingerprint_docs(batch: Batch) -> np.ndarray:
    forms, offsets = spelling.hash_texts(batch.words)[batch.word_ids], batch.docs.tolist()
    digests = (
        hashlib.blake2b(forms[start:end].tobytes(), digest_size=8).digest()
        for start, end in pairwise(offsets)
    )
    return np.frombuffer(bytearray().join(digests), np.int64)


def _lay_out(*widths: tuple[str, int]) -> dict[str, range]:
    columns, start = {}, 0
    for name, width in widths:
        if width:
            columns[name] = range(start, start + width)
            start += width
    return columns


@kernel
def _place_windows(
    sentences: np.ndarray,
    word_ids: np.ndarray,
    n_words: int,
    word_width: int,
    token_width: int,
    windows: np.ndarray,
) -> None:
    first_token_row = (n_words + 1) * word_width
    for s in range(len(sentences) - 1):
        for t in range(sentences[s], sentences[s + 1]):
            for i in range(WINDOW):
                near = t + i - REACH
                inside = sentences[s] <= near < sentences[s + 1]
                windows[t, i] = (word_ids[near] if inside else n_words) * word_width
                row = near if inside else len(word_ids)
                windows[t, WINDOW + i] = first_token_row + row * token_width


@kernel
def _find_caseless(
    docs: np.ndarray, word_ids: np.ndarray, words: np.ndarray, caseless: np.ndarray
) -> None:
    for doc in range(len(docs) - 1):
        n_capitalised = n_upper = n_lower = 0
        for t in range(docs[doc], docs[doc + 1]):
            kind = words[word_ids[t], spelling.KIND]
            n_capitalised += kind <= spelling.MIXED
            n_upper += kind == spelling.ALL_UPPER
            n_lower += kind == spelling.ALL_LOWER
        # A stray capital in lower-case text, or a web address among capitals, changes nothing.
        n_others = n_capitalised - n_upper + n_lower
        caseless[doc] = 100 * n_capitalised < n_lower or 20 * n_others < n_upper
