"""The encoder and its head as an emission part: see `joint/parts.py`."""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress

import numpy as np

from spacy_nerstack.encoder.frozen import FrozenEncoder
from spacy_nerstack.encoder.head import Head
from spacy_nerstack.encoder.head_training import LabelledWindow, train_head
from spacy_nerstack.encoder.settings import EncoderSettings
from spacy_nerstack.encoder.windows import Window
from spacy_nerstack.joint.emissions import ENTITIES, BatchScores, Inputs
from spacy_nerstack.joint.graph import FactorGraph
from spacy_nerstack.joint.parts import EmissionPart
from spacy_nerstack.joint.schema import GraphSchema
from spacy_nerstack.joint.weighting import Weights, WeightSearch
from spacy_nerstack.kernels.simd import padded
from spacy_nerstack.lattice import blocks
from spacy_nerstack.lattice.spans import LOW_FLOOR
from spacy_nerstack.sequences.batch import Batch
from spacy_nerstack.sequences.bilou import Allowed, allow_any

_SCORE_LIMIT = 30.0  # Keeps the lattice's products in range, whatever the text.
_SPANS_FOR_SKIPPING = 1000  # It takes so many held-out entities to tell what skipping costs.


@dataclass(frozen=True)
class EncoderPart:
    """The head's scores. Windows of which the sparse model is sure are skipped, to save time."""

    settings: EncoderSettings
    encoder: FrozenEncoder
    head: Head | None = None
    min_doubt: float = 0.0  # Of a window that is not skipped.

    def for_batch(self, inputs: Inputs, stand_in: FactorGraph | None) -> Mapping[str, BatchScores]:
        windows, head = self.encoder.windows(inputs.batch), self.head
        assert head is not None
        asked, terms = np.ones(len(windows), np.bool_), dict[str, BatchScores]()
        if stand_in and self.min_doubt and self.settings.skip_cost:
            sparse = stand_in.emissions(inputs)
            asked = _doubts(stand_in, sparse, inputs.batch, windows) >= self.min_doubt
            terms["the features again, in place of the encoder"] = _only_in(sparse, ~asked, windows)
        hidden = self._hidden(head, list(compress(windows, asked)), len(inputs.batch))
        *_, matrix, bias = head.weights

        def scores(chain: str, start: int, end: int) -> np.ndarray:
            own, width = head.outputs_of(chain), head.widths[chain]
            outputs = hidden[start:end] @ matrix[own].T + bias[own]
            columns = np.zeros((end - start, 1 + padded(width - 1)), np.float32)
            columns[:, :width] = (outputs - outputs[:, :1]).clip(-_SCORE_LIMIT, _SCORE_LIMIT)
            return columns

        return {"pretrained encoder": _only_in(scores, asked, windows), **terms}

    def prepare(self, corpus: Batch) -> None:
        self.encode(self.encoder.windows(corpus))

    def encode(self, windows: Sequence[Window]) -> None:
        """Put the windows' features in the cache, unless they are there."""
        with self.encoder.caching():
            self.encoder.for_each(self.encoder.features, windows, progress="Encoding")

    def learner(self, seed: int) -> HeadLearner:
        return HeadLearner(self, seed)

    def with_shortcuts(self, search: WeightSearch, weights: Weights) -> EncoderPart:
        (_, gold, folds), cost = search.held_out, self.settings.skip_cost
        if not cost or len(gold.spans) < _SPANS_FOR_SKIPPING:
            return replace(self, min_doubt=0.0)
        doubts = []
        for graph, (inputs, _) in zip(search.graphs, folds, strict=True):
            windows = self.encoder.windows(inputs.batch)
            own = _doubts(graph, graph.emissions(inputs), inputs.batch, windows)
            doubts.append(_for_tokens(own, windows))
        return replace(self, min_doubt=search.min_doubt(weights, doubts, cost))

    def tuned_as(self, other: EmissionPart) -> EncoderPart:
        assert isinstance(other, EncoderPart)
        return replace(self, min_doubt=other.min_doubt)

    def cache_features(self) -> AbstractContextManager[None]:
        return self.encoder.caching()

    def _hidden(self, head: Head, windows: list[Window], n_tokens: int) -> np.ndarray:
        """The head's last hidden layer, which is narrow however many tags there are."""
        *lower, _ = head.network().layers
        hidden = np.zeros((n_tokens, head.weights[0].shape[0]), np.float32)

        def fill(window: Window) -> None:
            values = head.standardise(self.encoder.features(window))
            for layer in lower:
                values = layer.predict(values)
            hidden[window.start : window.end] = values

        self.encoder.for_each(fill, windows)
        return hidden


class HeadLearner:
    """Collects annotated windows. The head is trained when it is asked for, if any is new."""

    def __init__(self, start: EncoderPart, seed: int) -> None:
        self._start, self._seed = start, seed
        self._windows: dict[tuple[bytes, int], LabelledWindow] = {}
        self._needs_refit = False

    def learn(self, batch: Batch, right: Mapping[str, Allowed], weights: np.ndarray) -> None:
        """Keep the windows that count. A later batch's annotation of a text replaces the old."""
        encoder = self._start.encoder
        windows = [w for w in encoder.windows(batch) if weights[w.start : w.end].any()]
        self._start.encode(windows)
        copies: Counter[bytes] = Counter()  # Each may be annotated for other labels.
        for window in windows:
            key, (start, end, *_) = encoder.key(window), window
            tags = {chain: allowed.between(start, end) for chain, allowed in right.items()}
            labelled = LabelledWindow(key, tags, weights[start:end].astype(np.float32))
            copies[key] += 1
            self._needs_refit |= _differ(self._windows.get((key, copies[key])), labelled)
            self._windows[key, copies[key]] = labelled

    def fitted(self, previous: EmissionPart, schema: GraphSchema) -> EncoderPart:
        assert isinstance(previous, EncoderPart)
        start, head, columns = self._start, previous.head, schema.columns
        widths = {name: own.max() + 1 for name, own in columns.items()}
        cache = start.encoder.cache
        if cache and self._windows and (self._needs_refit or head is None or head.widths != widths):
            windows = list(self._windows.values())
            head = train_head(windows, cache.get, columns, start.settings, self._seed, start.head)
            self._needs_refit = False
        if head is None:
            raise ValueError("The encoder has nothing to learn from: every Doc has a weight of 0.")
        return replace(previous, head=head)


def _doubts(
    graph: FactorGraph, scores: BatchScores, batch: Batch, windows: Sequence[Window]
) -> np.ndarray:
    """For each window, the sum of p (1 - p) over the spans that start in it, for each token."""
    chain, free = graph.entity_chain, allow_any(len(batch), len(graph.entity_chain.states))
    bounds, chances, _ = blocks.decode(
        chain, partial(scores, ENTITIES), free, batch.segments, LOW_FLOOR
    )
    starts = np.array([*(window.start for window in windows), len(batch)])
    owners = starts.searchsorted(bounds[:, 0], side="right") - 1
    variances = (chances * (1 - chances)).clip(0)
    return np.bincount(owners, variances, len(windows)) / np.diff(starts)


def _for_tokens(values: np.ndarray, windows: Sequence[Window]) -> np.ndarray:
    return values.repeat([window.end - window.start for window in windows])


def _only_in(scores: BatchScores, marked: np.ndarray, windows: Sequence[Window]) -> BatchScores:
    """The scores in the windows that are marked, and 0 in the others."""
    counts = _for_tokens(marked, windows)[:, None].astype(np.float32)
    return lambda chain, start, end: scores(chain, start, end) * counts[start:end]


def _differ(old: LabelledWindow | None, new: LabelledWindow) -> bool:
    if old is None or old.right.keys() != new.right.keys():
        return True
    pairs = [(old.right[chain].sets, new.right[chain].sets) for chain in new.right]
    return not all(np.array_equal(*pair) for pair in [(old.weights, new.weights), *pairs])
