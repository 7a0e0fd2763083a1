"""Gathers every attribute of a batch's words and tokens into one array, for templates to read."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from spacy_nerstack.features import context, lexicon, outer_span, spelling
from spacy_nerstack.features.clusters import N_CLUSTERINGS
from spacy_nerstack.features.gazetteer import match_phrases
from spacy_nerstack.features.resources import Resources
from spacy_nerstack.features.word_vectors import WordVectors
from spacy_nerstack.kernels.index import KeyIndex
from spacy_nerstack.kernels.jit import kernel
from spacy_nerstack.sequences.batch import Batch

REACH = 2  # Templates see this many tokens to either side.
WINDOW = 2 * REACH + 1
UPSTREAM_PREFIX = "upstream:"
NO_ANNOTATION = "(none)"
CLUSTER_ATTRIBUTES = tuple(f"cluster{i + 1}" for i in range(N_CLUSTERINGS))
CASE_DEPENDENT = ("form", "shape", "long_shape", "kind", *context.OF_NAMES, *CLUSTER_ATTRIBUTES)
# A template that names one of these is skipped while its resource is missing.
OPTIONAL = ("listed", "analyses", "analysis", *CLUSTER_ATTRIBUTES)
WORD_ATTRIBUTES = (*spelling.FIXED, *lexicon.CORPUS_ATTRIBUTES, *OPTIONAL[1:])
TOKEN_ATTRIBUTES = (*context.ATTRIBUTES, *context.WIDE_ATTRIBUTES, "listed")


class AttributeValues(NamedTuple):
    """A row for each word and then for each token, end to end; the last of each is the edge."""

    flat: np.ndarray  # int32
    # uint32 [tokens, 2 * WINDOW]: where in `flat` the nearby words' rows lie, then the tokens'.
    windows: np.ndarray
    words: np.ndarray  # The word rows, as a matrix.
    caseless: np.ndarray  # For each token: its sentence lacks the contrast of case.
    vectors: np.ndarray  # float32: a dense vector for each word row, if the model has any.


class Attributes:
    """Lays out the columns for the attributes that some templates name, and fills them."""

    def __init__(self, names: Iterable[str], resources: Resources, is_inner: bool = False) -> None:
        names = sorted(set(names))
        self.resources = resources
        self.upstream = upstream_names(names)
        self.dense_width = sum(own.width for own in resources.dense_words)
        self.word_columns = _lay_out(
            *((name, 1) for name in spelling.FIXED),
            *((name, len(spelling.slices_of(name))) for name in names),
            *((name, 1) for name in lexicon.CORPUS_ATTRIBUTES),
            ("analyses", resources.analyser is not None),
            ("analysis", lexicon.N_CANDIDATES * (resources.analyser is not None)),
            *((name, resources.clusters is not None) for name in CLUSTER_ATTRIBUTES),
        )
        n_wide = len(context.WIDE_DISTANCES) * resources.wide_context
        self.token_columns = _lay_out(
            *context.WIDTHS.items(),
            *((name, n_wide) for name in context.WIDE_ATTRIBUTES),
            ("listed", len(resources.word_lists)),
            *((UPSTREAM_PREFIX + name, 1) for name in self.upstream),
        )
        self._widths = [sum(map(len, c.values())) for c in (self.word_columns, self.token_columns)]
        # These follow the row's end. Only the inner layer's copies of a row have them.
        self.token_width = self._widths[1]
        for column, name in enumerate(outer_span.ATTRIBUTES, self.token_width):
            if name in names and is_inner:
                self.token_columns[name] = range(column, column + 1)
        slices = [part for name in names for part in spelling.slices_of(name)]
        self._slices = np.array(slices, np.int64).reshape(-1, 3)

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
    ) -> AttributeValues:
        """The batch's attribute values. With `doc_folds`, a Doc gets the other folds' counts."""
        resources, layers = self.resources, 0
        spellings, batch = batch.words, resources.masked(batch)
        word_ids, n_words = batch.word_ids, len(batch.words)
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

        rows, cases = spelling.WordRows(word_ids, words), lexicon.case_classes(usual[:, 0])
        caseless = np.zeros(len(batch), np.bool_)
        if resources.case_model is not None:
            resources.case_model.mark_caseless(batch, rows, cases, caseless)
        context.describe_context(batch, rows, cases < lexicon.N_LOWER_CLASSES, caseless, tokens)
        column = sum(context.WIDTHS.values())
        if resources.wide_context:
            context.describe_wide_context(batch.segments, rows, column, tokens)
            column += len(context.WIDE_ATTRIBUTES) * len(context.WIDE_DISTANCES)
        if resources.word_lists:  # They may list numbers.
            lower = spelling.fixed_values(spellings)[batch.word_ids, spelling.LOWER_FORM]
        for table in resources.word_lists:
            tokens[:-1, column] = match_phrases(table, lower, batch.sentences)
            column += 1
        for name in self.upstream:
            hashes = spelling.hash_texts([*batch.upstream[name], NO_ANNOTATION])
            tokens[:-1, column] = hashes[batch.upstream_ids[name]]
            column += 1

        windows = np.empty((len(batch), 2 * WINDOW), np.uint32)
        _place_windows(getattr(batch, resources.window), word_ids, n_words, *self._widths, windows)
        dense = np.zeros((n_words + 1, self.dense_width), np.float32)
        if self.dense_width:
            by_word = np.hstack(
                [own.of_words(batch.words, vectors) for own in resources.dense_words]
            )
            dense[:-1] = by_word if doc_folds is None else by_word[(pairs.keys >> 8) - 1]
        return AttributeValues(flat, windows, words, caseless, dense)


def upstream_names(attributes: Iterable[str]) -> list[str]:
    upstream = {name for name in attributes if name.startswith(UPSTREAM_PREFIX)}
    return sorted(name.removeprefix(UPSTREAM_PREFIX) for name in upstream)


def _lay_out(*widths: tuple[str, int]) -> dict[str, range]:
    columns, start = {}, 0
    for name, width in widths:
        if width:
            columns[name] = range(start, start + width)
            start += width
    return columns


@kernel
def _place_windows(
    bounds: np.ndarray,
    word_ids: np.ndarray,
    n_words: int,
    word_width: int,
    token_width: int,
    windows: np.ndarray,
) -> None:
    first_token_row = (n_words + 1) * word_width
    for s in range(len(bounds) - 1):
        for t in range(bounds[s], bounds[s + 1]):
            for i in range(WINDOW):
                near = t + i - REACH
                inside = bounds[s] <= near < bounds[s + 1]
                windows[t, i] = (word_ids[near] if inside else n_words) * word_width
                row = near if inside else len(word_ids)
                windows[t, WINDOW + i] = first_token_row + row * token_width
