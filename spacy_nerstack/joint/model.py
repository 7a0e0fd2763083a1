"""A fitted joint tagger as one value that never changes. `fit.py` makes it, `tune.py` tunes it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from spacy_nerstack.joint.emissions import ENTITIES, POS, BatchScores, Inputs
from spacy_nerstack.joint.graph import FactorGraph, Tagging
from spacy_nerstack.joint.parts import EmissionPart
from spacy_nerstack.joint.schema import GraphSchema
from spacy_nerstack.joint.training.trainer import TrainedGraph
from spacy_nerstack.joint.weighting import USUAL_WEIGHTS
from spacy_nerstack.lattice.calibration import Calibration
from spacy_nerstack.lattice.nested_spans import corrected
from spacy_nerstack.lattice.recall_record import EMPTY_RECORD, RecallRecord
from spacy_nerstack.sequences.bilou import Allowed

# For want of held-out data: about the middle of the curves fitted on news and applied tasks.
USUAL_CALIBRATION = Calibration(slope=0.6, intercept=-0.3, cutoff=0.33)


class WeightedPart(NamedTuple):
    """An emission part, and what multiplies its scores of entity tags and of POS tags."""

    part: EmissionPart
    entities: float = USUAL_WEIGHTS.entities
    pos: float = USUAL_WEIGHTS.pos

    def counts_only_for_entities(self, schema: GraphSchema) -> bool:
        return [chain for chain in schema.columns if self._weight(chain)] == [ENTITIES]

    def for_batch(self, sparse: FactorGraph, inputs: Inputs) -> Mapping[str, BatchScores]:
        """The part's weighted scores. One that counts for nothing is not run."""
        if not any(map(self._weight, sparse.schema.columns)):
            return {}
        stand_in = sparse if self.counts_only_for_entities(sparse.schema) else None
        terms = self.part.for_batch(inputs, stand_in)
        return {name: partial(self._weighted, scores) for name, scores in terms.items()}

    def _weight(self, chain: str) -> float:
        return self.pos if chain == POS else self.entities

    def _weighted(self, scores: BatchScores, chain: str, start: int, end: int) -> np.ndarray:
        return scores(chain, start, end) * np.float32(self._weight(chain))


@dataclass(frozen=True)
class Model:
    """All that is saved of a joint tagger. Threads may share it."""

    trained: TrainedGraph  # The sparse features and the factors, as they were learnt.
    parts: tuple[WeightedPart, ...] = ()
    scale: float = 1.0  # Of all the weights in `trained`.
    calibration: Calibration = USUAL_CALIBRATION
    inner_correction: Calibration | None = None  # See `fit_nested_calibration`.
    recall_record: RecallRecord = EMPTY_RECORD
    vocabulary: frozenset[str] = frozenset()  # Common words, for naming features.

    @property
    def schema(self) -> GraphSchema:
        return self.trained.graph.schema

    @cached_property
    def graph(self) -> FactorGraph:
        """The graph that tags: the trained one, scaled, with the parts' scores added."""
        sparse = self.trained.graph
        return sparse.scaled(self.scale, [partial(part.for_batch, sparse) for part in self.parts])

    def tuned_as(self, other: Model) -> Model:
        """A copy with the other's scale and calibration, and only as many parts as that has."""
        parts = tuple(
            theirs._replace(part=own.part.tuned_as(theirs.part))
            for own, theirs in zip(self.parts, other.parts, strict=False)
        )
        return replace(other, trained=self.trained, parts=parts, vocabulary=self.vocabulary)

    def tag(self, inputs: Inputs, allowed: Allowed, floor: float) -> Tagging:
        """As `FactorGraph.tag`, with probabilities that are ready for `calibration`."""
        spans, pos, levels = self.graph.tag(inputs, allowed, floor)
        if levels is not None:
            spans = corrected(spans, levels, self.inner_correction or Calibration())
        return Tagging(spans, pos, levels)
