"""An encoder beside a sparse model, across calls to `update`: its data, head and weights."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np

from spacy_nerstack.encoder.cache import FeatureCache
from spacy_nerstack.encoder.frozen import FrozenEncoder
from spacy_nerstack.encoder.head import Head
from spacy_nerstack.encoder.head_training import LabelledWindow, train_head
from spacy_nerstack.encoder.part import EncoderEmissions
from spacy_nerstack.encoder.settings import EncoderSettings
from spacy_nerstack.encoder.skipping import Skipper, doubts, for_tokens
from spacy_nerstack.joint.emissions import ENTITIES, HeldOut
from spacy_nerstack.joint.graph import FactorGraph
from spacy_nerstack.joint.weighting import USUAL_WEIGHTS, Weights, WeightSearch
from spacy_nerstack.sequences.batch import Batch
from spacy_nerstack.sequences.bilou import Allowed

# How many held-out entities it takes to choose the weights, and to tell what skipping costs.
_SPANS_FOR_WEIGHTS, _SPANS_FOR_SKIPPING = 25, 1000


class EncoderModel:
    """The head is trained when it is asked for, and only if there is something new to learn."""

    def __init__(
        self,
        encoder: FrozenEncoder,
        settings: EncoderSettings,
        seed: int = 0,
        head: Head | None = None,
        weights: Weights = USUAL_WEIGHTS,
        min_doubt: float = 0.0,
    ) -> None:
        self.encoder, self.settings, self.seed = encoder, settings, seed
        self.head, self.weights, self.min_doubt = head, weights, min_doubt
        self._start = head  # What a saved model knew, whose corpus is gone.
        self._windows: dict[tuple[bytes, int], LabelledWindow] = {}
        self._needs_refit = False
        self.cache: FeatureCache | None = None

    def learn(self, batch: Batch, right: Mapping[str, Allowed], weights: np.ndarray) -> None:
        """Keep the windows that count. A later batch's annotation of a text replaces the old."""
        windows = [w for w in self.encoder.windows(batch) if weights[w.start : w.end].any()]
        copies: Counter[bytes] = Counter()  # Each may be annotated for other labels.
        keys = self._features.add(self.encoder, windows)
        for key, (start, end, *_) in zip(keys, windows, strict=True):
            tags = {chain: allowed.between(start, end) for chain, allowed in right.items()}
            labelled = LabelledWindow(key, tags, weights[start:end].astype(np.float32))
            copies[key] += 1
            self._needs_refit |= _differ(self._windows.get((key, copies[key])), labelled)
            self._windows[key, copies[key]] = labelled

    def added_to(self, graph: FactorGraph, held_out: HeldOut | None) -> FactorGraph:
        """The graph that tags. Without held-out data, the weights stay as they were."""
        columns = graph.schema.columns
        widths = {name: own.max() + 1 for name, own in columns.items()}
        if self._windows and (self._needs_refit or self.head is None or self.head.widths != widths):
            windows, features = list(self._windows.values()), self._features.get
            self.head = train_head(
                windows, features, columns, self.settings, self.seed, self._start
            )
            self._needs_refit = False
        if self.head is None:
            raise ValueError("The encoder has nothing to learn from: every Doc has a weight of 0.")
        if held_out is not None and len(held_out.gold.spans) >= _SPANS_FOR_WEIGHTS:
            self._tune(graph, held_out)
        weights = self.weights.by_chain(columns)
        skipper = None
        if self.min_doubt and self._may_skip(graph):
            skipper = Skipper(graph, self.encoder, self.min_doubt, weights)
        part = EncoderEmissions(self.encoder, self.head, weights, skipper, self.cache)
        return graph.scaled(self.weights.sparse, [part, skipper] if skipper else [part])

    def _tune(self, graph: FactorGraph, held_out: HeldOut) -> None:
        assert self.head is not None
        inputs, chains = held_out.inputs, graph.schema.chains
        self._features.add(self.encoder, windows := self.encoder.windows(inputs.batch))
        ones = dict.fromkeys(chains, 1.0)
        unweighted = EncoderEmissions(self.encoder, self.head, ones, None, self.cache)
        search = WeightSearch(graph, unweighted.for_batch(inputs), held_out)
        self.weights, self.min_doubt = search.best_weights(), 0.0
        if self._may_skip(graph) and len(held_out.gold.spans) >= _SPANS_FOR_SKIPPING:
            by_token = for_tokens(doubts(graph, inputs, windows), windows)
            self.min_doubt = search.min_doubt(self.weights, by_token, self.settings.skip_cost)

    def _may_skip(self, graph: FactorGraph) -> bool:
        """Being sure of a window's entities says nothing of its POS tags or inner entities."""
        helped = [chain for chain, b in self.weights.by_chain(graph.schema.columns).items() if b]
        return self.settings.skip_cost > 0 and helped == [ENTITIES]

    @property
    def _features(self) -> FeatureCache:
        self.cache = self.cache or FeatureCache(self.encoder.width, self.settings.cache)
        return self.cache

    def __getstate__(self) -> dict[str, Any]:
        """Another process goes on as from a saved model, since the features stay behind."""
        return {**vars(self), "_start": self.head, "_windows": {}, "cache": None}


def _differ(old: LabelledWindow | None, new: LabelledWindow) -> bool:
    if old is None or old.right.keys() != new.right.keys():
        return True
    pairs = [(old.right[chain].sets, new.right[chain].sets) for chain in new.right]
    return not all(np.array_equal(*pair) for pair in [(old.weights, new.weights), *pairs])
