"""Stochastic training of the factor graph, one batch at a time.

One step (`Trainer._step`) takes a few segments, and then:

1. sums each chain's emission scores from its active features, some of which are dropped at
   random. Easy tokens are skipped, and keep their gold tag;
2. has the learner (`likelihood.py` or `samplerank.py`) compare all taggings with the right ones.
   Wrong tags start a margin ahead. The result is the gradient of the loss for each token's scores
   and for the factors;
3. moves the weights of the active features and of the factors by AdaGrad.

`freeze` gives the graph of the averaged weights.
"""

import random
from typing import NamedTuple

import numpy as np

from spacy_nerstack.features.attributes import AttributeValues
from spacy_nerstack.features.context import OF_LAYOUT
from spacy_nerstack.features.numbers import shown_digits
from spacy_nerstack.features.templates import joins_words, parse
from spacy_nerstack.joint.dense import SHARES
from spacy_nerstack.joint.emissions import ENTITIES, POS, Inputs, row_width
from spacy_nerstack.joint.graph import FactorGraph
from spacy_nerstack.joint.schema import GraphSchema
from spacy_nerstack.joint.sparse import FeatureWeights
from spacy_nerstack.joint.training.adagrad import (
    Accumulators,
    FactorAdaGrad,
    SparseAdaGrad,
    expand_squares,
)
from spacy_nerstack.joint.training.dense import DenseAdaGrad
from spacy_nerstack.joint.training.problem import Gradient, Learner, Problem
from spacy_nerstack.joint.training.sampling import StepSampler, hide_some_context
from spacy_nerstack.joint.training.scorer import EasyTokens, ScoredTokens, TrainingScorer
from spacy_nerstack.kernels.index import KeyIndex
from spacy_nerstack.lattice.candidates import (
    MAX_POS_TAGS,
    Candidates,
    Emissions,
    blank_candidates,
    keep_best_pos_tags,
)
from spacy_nerstack.lattice.factors import Factors
from spacy_nerstack.sequences import bilou
from spacy_nerstack.sequences.batch import Batch, Gold
from spacy_nerstack.sequences.bilou import OUTSIDE, Allowed

POS_FACTOR_RATE = 1 / 15  # Of the rate of the POS chain's features.
VECTORS_RATE = 0.65  # Clusters add many features that fire together, so each takes a smaller step.
MISS_COST = 1.25  # Calling an entity O needs this many margins, which favours recall.
_NO_POS_COLUMNS = np.zeros((1, 2), np.int64)


class TrainedGraph(NamedTuple):
    graph: FactorGraph
    accumulators: Accumulators


class SizeLimit(NamedTuple):
    features: int  # In each layer.
    weights: int  # In all.


class _ChainTask(NamedTuple):
    """What one chain learns from a batch."""

    scorer: TrainingScorer
    gold: Allowed  # The tags that agree with the annotation. Set k is tag k alone.
    margins: np.ndarray  # For each of those sets, the head start that each wrong tag gets.

    def emissions(self, tokens: np.ndarray, scored: ScoredTokens) -> list[Emissions]:
        """With any tag allowed, and with only the right ones."""
        sets = self.gold.sets[tokens[scored.tokens]]
        bonuses = self.margins, self.gold.bonus
        return [Emissions(scored.tokens, scored.scores, Allowed(sets, bonus)) for bonus in bonuses]


class Trainer:
    """Holds the weights while they change."""

    def __init__(
        self, schema: GraphSchema, learner: Learner, seed: int, start: TrainedGraph | None
    ) -> None:
        """Go on from `start`, whose labels must be the first of the schema's."""
        self.schema, self.learner = schema, learner
        self.random = np.random.default_rng(seed)
        self._seeds = random.Random(seed)  # It is quicker for one number at a time.
        self.n_tokens = 0
        self._numbers: set[str] = set()  # The words with digits that features have seen.
        self.optimizers = {chain: self._start_chain(chain, start) for chain in schema.chains}
        squares = start.accumulators.dense if start else {}
        self.dense = {
            chain: DenseAdaGrad(own.weights.dense, squares.get(chain, 0.0))
            for chain, own in self.optimizers.items()
        }
        self.steps_left = {chain: EasyTokens.no_steps_left() for chain in schema.chains}
        self.factors = self._start_factors(start)

    def learn(
        self, inputs: Inputs, gold: Gold, passes: int, learnt: np.ndarray | None = None
    ) -> float:
        """Make passes over a batch, or its tokens marked in `learnt`. Returns a pass's loss."""
        if self.learner.dropout and inputs.values is None:
            inputs = inputs._replace(batch=hide_some_context(inputs.batch, gold, self.random))
        batch = inputs.batch
        self._numbers.update(shown_digits(self.schema.resources.masked(batch)))
        weights = token_weights(batch, gold)
        tasks = self._tasks(inputs.attribute_values(self.schema.attributes), inputs, gold)
        learnt = weights > 0 if learnt is None else learnt & (weights > 0)
        sampler, loss = StepSampler(batch, gold, learnt), 0.0
        for _ in range(passes):
            for tokens, segments in sampler.one_pass(self.random, self.n_tokens):
                loss += max(0.0, self._step(tasks, tokens, segments, weights[tokens]))
        return loss / passes

    def limit_size(self, limit: SizeLimit, slack: int) -> None:
        """Keep only the strongest entity features, once there are `slack` times too many."""
        optimizer = self.optimizers[ENTITIES]
        most = min(limit.features, limit.weights // optimizer.weights.rows.shape[1])
        if optimizer.weights.index.size > slack * most:
            optimizer.keep_strongest(most)

    def freeze(self) -> TrainedGraph:
        """The graph of the averaged weights.

        Features of two numbers are left out, since they would spell "912 34 56 78" in pairs.
        """
        total = self._averaging_weight or 1.0
        weights, squares = {}, {}
        for chain, optimizer in self.optimizers.items():
            keys, templates = optimizer.weights.index.keys, self.schema.chains[chain].templates
            left_out = joins_words(keys, templates, list(self._numbers))
            weights[chain], squares[chain] = optimizer.averaged(total, left_out)
            weights[chain].dense = self.dense[chain].averaged(total)
        factors, factor_squares = self.factors.averaged(total)
        graph = FactorGraph(self.schema, weights, factors)
        dense = {chain: own.square for chain, own in self.dense.items()}
        return TrainedGraph(graph, Accumulators(squares, factor_squares, dense))

    def _step(
        self,
        tasks: dict[str, _ChainTask],
        tokens: np.ndarray,
        segments: np.ndarray,
        doc_weights: np.ndarray,
    ) -> float:
        schema, averaging_weight = self.schema, self._averaging_weight
        # Some steps hide letter case, which trains the features for sentences that lack it.
        ignore_case = self._seeds.random() < self.learner.caseless_share
        ignore_case &= schema.resources.case_model is not None

        scored, of_scores, dense_inputs = {}, {}, {}
        for chain, (scorer, *_) in tasks.items():
            weights, seed = self.optimizers[chain].weights, self._seeds.getrandbits(62)
            due, _, scores = scored[chain] = scorer.score(weights, tokens, ignore_case, seed)
            of_scores[chain] = np.zeros((len(tokens), scores.shape[1]), np.float32)
            if len(weights.dense) and not ignore_case:
                add_scores = self.dense[chain].add_scores
                dense_inputs[chain] = add_scores(scorer.values, tokens[due], ~seed, scores)

        free, gold = tasks[ENTITIES].emissions(tokens, scored[ENTITIES])
        free_pos = gold_pos = None
        no_pos = np.zeros((len(tokens), 1), np.float32)
        gradient = Gradient(of_scores[ENTITIES], no_pos, self.factors.gradient, _NO_POS_COLUMNS)
        if POS in tasks:
            free_pos, gold_pos = self._pos_candidates(tasks[POS], tokens, scored[POS])
            gradient = gradient._replace(pos=of_scores[POS], pos_columns=schema.chains[POS].columns)
        factors = Factors(schema.layout, self.factors.weights)
        is_cascade = schema.config.coupling == "cascade"
        problem = Problem(
            segments, doc_weights, free, gold, free_pos, gold_pos, factors, is_cascade, seed
        )
        loss = self.learner.gradient(problem, gradient)
        gradient.pos[:, 0] = 0  # Score column 0 stands for no column, and has no weights.

        for chain, (due, features, _) in scored.items():
            changes = self.optimizers[chain].step(features, of_scores[chain], due, averaging_weight)
            if chain in dense_inputs:
                self.dense[chain].step(dense_inputs[chain], changes, averaging_weight)
            tasks[chain].scorer.easy.record(tokens, due, changes.squared_norms, ignore_case)
        self.factors.step(averaging_weight)
        self.n_tokens += len(tokens)
        return loss

    @property
    def _averaging_weight(self) -> float:
        """The total weight of all steps so far in the average. Late steps count most."""
        return (self.n_tokens / 1000) ** 3

    def _pos_candidates(
        self, task: _ChainTask, tokens: np.ndarray, scored: ScoredTokens
    ) -> list[Candidates]:
        """The free and the gold candidates. Both hold a token's right tag, where that is known."""
        tags, columns = task.gold.sets[tokens], self.schema.chains[POS].columns
        required, found = np.where(tags < len(columns), tags, -1)[scored.tokens], []
        for emissions in task.emissions(tokens, scored):
            found.append(kept := blank_candidates(len(tokens), MAX_POS_TAGS))
            kept.tags[:, 0] = tags
            keep_best_pos_tags(emissions, columns, required, kept)
        return found

    def _tasks(self, values: AttributeValues, inputs: Inputs, gold: Gold) -> dict[str, _ChainTask]:
        learner, rights = self.learner, right_tags(self.schema, inputs.batch, gold)

        def task(chain: str, may_skip: np.ndarray, is_tied: np.ndarray) -> _ChainTask:
            right, (_, dropout, margin) = rights[chain], learner.of_chain(chain)
            cased, caseless = self.schema.chains[chain].plans
            margins = np.where(right.bonus < 0, np.float32(margin), np.float32(0))
            counters = EasyTokens.counters_of(
                values, right.sets, may_skip & learner.skip_easy_tokens
            )
            easy = EasyTokens(self.steps_left[chain], counters, is_tied)
            scorer = TrainingScorer((cased.whole, caseless.whole), values, easy, float(dropout))
            return _ChainTask(scorer, right, margins)

        # Skipped tokens count as O, which inside an entity would mislead the POS chain.
        sets = rights[ENTITIES].sets
        n_skipped_tags = 1 if POS in self.schema.chains else self.schema.layout.n_tags
        tasks = {ENTITIES: task(ENTITIES, sets < n_skipped_tags, sets != OUTSIDE)}
        tasks[ENTITIES].margins[:, OUTSIDE] *= MISS_COST
        if POS in self.schema.chains:
            tasks[POS] = task(POS, gold.pos >= 0, np.zeros(len(sets), np.bool_))
            tasks[POS].margins[:] += self.schema.any_pos
        return tasks

    def _start_chain(self, chain: str, start: TrainedGraph | None) -> SparseAdaGrad:
        columns = self.schema.chains[chain].columns
        index, width = KeyIndex(), row_width(columns)
        rows, squares = np.zeros((0, width), np.float32), np.zeros(0, np.float32)
        dense = np.zeros((len(SHARES) * self.schema.attributes.dense_width, width), np.float32)
        if start is not None and (old := start.graph.weights.get(chain)):
            index, rows = KeyIndex(old.index.keys), old.as_floats
            rows = np.pad(rows, ((0, 0), (0, width - rows.shape[1])))
            squares = expand_squares(start.accumulators.features[chain])
            dense[:, : old.dense.shape[1]] = old.dense
        sharing = np.zeros((0, 0), np.float32)
        if chain == ENTITIES:
            sharing = _tag_sharing_matrix(len(columns), width, self.learner.tag_sharing)
        return SparseAdaGrad(
            FeatureWeights(index, rows, 1.0, dense), squares, self._rates(chain), sharing
        )

    def _rates(self, chain: str) -> np.ndarray:
        """Marks of layout are few and often decisive, so they learn as fast as transitions."""
        learner, templates = self.learner, parse(self.schema.chains[chain].templates)
        rate = learner.rate * (VECTORS_RATE if self.schema.resources.clusters else 1)
        if chain == POS:
            return np.full(len(templates), learner.of_chain(POS).rate)
        is_layout = [all(part.attribute in OF_LAYOUT for part in parts) for parts in templates]
        return np.where(is_layout, learner.transition_rate, rate)

    def _start_factors(self, start: TrainedGraph | None) -> FactorAdaGrad:
        layout = self.schema.layout
        rates = np.full(layout.size, self.learner.of_chain(POS).rate * POS_FACTOR_RATE, np.float32)
        layout.transitions(rates)[:] = self.learner.transition_rate
        optimizer = FactorAdaGrad(rates)
        if start is not None:
            old_layout, weights = start.graph.factors
            squares = expand_squares(start.accumulators.factors)
            for old, new in ((weights, optimizer.weights), (squares, optimizer.squares)):
                for part, whole in zip(old_layout.tables(old), layout.tables(new), strict=False):
                    whole[tuple(map(slice, part.shape))] = part
        return optimizer


def right_tags(schema: GraphSchema, batch: Batch, gold: Gold) -> dict[str, Allowed]:
    """For each chain, the tags that agree with the annotation."""
    right = {ENTITIES: bilou.allow_gold(batch, gold)}
    if POS in schema.chains:
        tags = np.where(gold.pos < 0, -1, gold.pos + 1)
        sets, bonus = bilou.allow_only(tags, schema.layout.n_pos)
        right[POS] = Allowed(sets, bonus + schema.any_pos)
    return right


def token_weights(batch: Batch, gold: Gold) -> np.ndarray:
    return np.ones(len(batch)) if gold.weights is None else batch.spread(gold.weights)


def _tag_sharing_matrix(n_tags: int, width: int, sharing: float) -> np.ndarray:
    """Let each entity tag learn from the tags of its label and of its position in an entity.

    This equals having shared weights for labels and positions, at no cost when tagging. O's own
    change is taken off all the others, so O needs no weights. The result is [1 + width, width].
    """
    tags = np.arange(n_tags)
    labels, positions = bilou.label_of(tags), np.where(tags == OUTSIDE, -1, bilou.position_of(tags))
    related = np.eye(n_tags) + sharing * (labels[:, None] == labels)
    related += sharing * (positions[:, None] == positions)
    matrix = np.zeros((1 + width, width), np.float32)
    matrix[:n_tags, : n_tags - 1] = related[:, 1:] - related[:, :1]
    return matrix
