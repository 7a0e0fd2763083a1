"""The trained factor graph, a factorial CRF over entity and POS tags: tagging a batch with it."""

from collections.abc import Mapping, Sequence
from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from spacy_nerstack.features.templates import template_number
from spacy_nerstack.joint import dense, inference
from spacy_nerstack.joint.emissions import (
    ENTITIES,
    POS,
    BatchScores,
    Inputs,
    PartScorer,
    row_width,
)
from spacy_nerstack.joint.schema import GraphSchema
from spacy_nerstack.joint.sparse import FeatureWeights, SparseEmissions
from spacy_nerstack.lattice import blocks, joint_lattice
from spacy_nerstack.lattice.candidates import (
    MAX_POS_TAGS,
    Emissions,
    blank_candidates,
    keep_best_pos_tags,
)
from spacy_nerstack.lattice.entity_chain import EntityChain
from spacy_nerstack.lattice.factors import Factors
from spacy_nerstack.lattice.paths import likeliest, posterior
from spacy_nerstack.lattice.spans import FLOOR, Spans, lattice_spans
from spacy_nerstack.sequences.bilou import Allowed


class Tagging(NamedTuple):
    spans: Spans
    pos: np.ndarray | None  # Each token's place in the POS labels.
    levels: np.ndarray | None = None  # Of nested spans: see `lattice.nested_spans`.


def sum_of(parts: Sequence[BatchScores]) -> BatchScores:
    return lambda chain, start, end: reduce(np.add, (part(chain, start, end) for part in parts))


class FactorGraph:
    """Tags with fixed weights. It keeps nothing between calls, so threads may share it."""

    def __init__(
        self,
        schema: GraphSchema,
        weights: Mapping[str, FeatureWeights],
        factor_weights: np.ndarray,
        parts: Sequence[PartScorer] = (),
    ) -> None:
        widths = {name: (row_width(chain.columns),) for name, chain in schema.chains.items()}
        shapes = {name: own.rows.shape[1:] for name, own in weights.items()}
        if shapes != widths or any(len(own.rows) < own.index.size for own in weights.values()):
            raise ValueError("its weights do not match its features and labels")
        n_inputs = len(dense.SHARES) * schema.attributes.dense_width
        if any(own.dense.shape != (n_inputs, *shapes[name]) for name, own in weights.items()):
            raise ValueError("its weights do not match its word vectors")
        if factor_weights.shape != (schema.layout.size,):
            raise ValueError("its factors do not match its labels")
        numbers = (np.append(own.dense, own.unit) for own in weights.values())
        if not np.isfinite(np.concatenate([factor_weights, *numbers])).all():
            raise ValueError("some of its weights are not numbers")
        self.schema, self.weights = schema, weights
        self.factors = Factors(schema.layout, factor_weights.astype(np.float32))
        self.entity_chain = EntityChain.of(schema.layout.transitions(self.factors.weights))
        plans = {}
        for name, chain in schema.chains.items():
            used = np.bincount(template_number(weights[name].index.keys)).nonzero()[0]
            plans[name] = chain.plans[0].only(used), chain.plans[1].only(used)
        self.sparse, self._parts = SparseEmissions(schema.attributes, plans, weights), parts

    def scaled(self, factor: float, parts: Sequence[PartScorer] = ()) -> FactorGraph:
        """The graph with all its own weights times `factor`, beside other parts."""
        weights = {name: own.scaled(factor) for name, own in self.weights.items()}
        return FactorGraph(self.schema, weights, self.factors.weights * factor, parts)

    def emissions(self, inputs: Inputs) -> BatchScores:
        """The sum of its own scores and the other parts'."""
        inputs = inputs.with_values(self.schema.attributes)
        return sum_of([self.learnt_scores(inputs), *self.other_terms(inputs).values()])

    def learnt_scores(self, inputs: Inputs) -> BatchScores:
        """The scores of its own weights: the sparse features' and the word vectors'."""
        return sum_of([self.sparse.for_batch(inputs), *self.dense_terms(inputs).values()])

    def dense_terms(self, inputs: Inputs) -> dict[str, BatchScores]:
        if not (attributes := self.schema.attributes).dense_width:
            return {}
        weights = {name: own.dense for name, own in self.weights.items()}
        return {dense.TERM: dense.dense_scores(weights, inputs.attribute_values(attributes))}

    def other_terms(self, inputs: Inputs) -> dict[str, BatchScores]:
        """The scores of the parts beside its own weights, by name."""
        return {name: scores for part in self._parts for name, scores in part(inputs).items()}

    def tag(self, inputs: Inputs, allowed: Allowed, floor: float = FLOOR) -> Tagging:
        """Every entity with a probability of at least `floor`, and the likeliest POS tags."""
        return self.decode(self.emissions(inputs), allowed, inputs.batch.segments, floor)

    def decode(
        self, scores: BatchScores, allowed: Allowed, segments: np.ndarray, floor: float = FLOOR
    ) -> Tagging:
        problem = self.entity_chain, partial(scores, ENTITIES), allowed, segments
        if POS not in self.weights:
            return Tagging(blocks.decode(*problem, floor), None)
        spans, pos = [], []
        for start, end, inner in blocks.blocks(*problem):
            lattice = self._lattice(scores, allowed, start, end, inner)
            marginals = posterior(lattice)
            spans.append((start, lattice_spans(lattice, marginals, floor)))
            pos.append(likeliest(lattice, marginals, joint_lattice.POS, end - start))
        return Tagging(Spans.joined(spans), np.concatenate(pos) - 1)

    def _lattice(
        self, scores: BatchScores, allowed: Allowed, start: int, end: int, segments: np.ndarray
    ) -> joint_lattice.Lattice:
        tokens, schema = np.arange(end - start), self.schema
        any_pos = Allowed(np.zeros(len(tokens), np.int32), schema.any_pos)
        pos, no_tags = blank_candidates(len(tokens), MAX_POS_TAGS), any_pos.sets - 1
        of_pos = Emissions(tokens, scores(POS, start, end), any_pos)
        keep_best_pos_tags(of_pos, schema.chains[POS].columns, no_tags, pos)
        if schema.config.coupling == "cascade":
            pos = inference.choose_pos(segments, pos, self.factors)
        entities = Emissions(tokens, scores(ENTITIES, start, end), allowed.between(start, end))
        return inference.pruned_lattice(segments, entities, pos, self.factors, self.entity_chain)
