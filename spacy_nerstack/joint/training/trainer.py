"""The training loop that both learners share."""

from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from spacy_nerstack.features.attributes import Values
from spacy_nerstack.joint.emissions import Chain, row_width
from spacy_nerstack.joint.graph import BEAM, PRUNING, Graph, Structure
from spacy_nerstack.joint.training.adagrad import FactorDescent, RowDescent, expand_squares
from spacy_nerstack.joint.training.likelihood import Gradient, Problem
from spacy_nerstack.joint.training.scorer import Lesson, Rests
from spacy_nerstack.kernels.index import KeyIndex
from spacy_nerstack.lattice.candidates import blank_candidates
from spacy_nerstack.sequences import bilou
from spacy_nerstack.sequences.batch import Batch, Gold

# Relative to the learner's settings, which are those of the entity chain.
POS_RATE, POS_DROPOUT, POS_FACTOR_RATE = 6.0, 0.5, 0.4
VECTORS_RATE = 0.65  # Clusters add many features that fire together, so each takes a smaller step.
MISS_COST = 1.5  # Calling an entity O needs this many margins, which favours recall.
KINSHIP = 1.5
STEP_TOKENS = (40, 600)
LONGEST_SEGMENT = 80


@dataclass(frozen=True)
class Learner:
    gradient: Callable[[Problem, Gradient], float]
    passes: int
    rate: float
    dropout: float
    margin: float
    caseless_share: float
    min_tokens: int = 0  # A smaller corpus, given whole, gets up to three times the passes.

    def __post_init__(self) -> None:
        for name, holds, rule in (
            ("passes", self.passes >= 1, "at least 1"),
            ("rate", self.rate > 0, "above 0"),
            ("dropout", 0 <= self.dropout < 1, "at least 0 and below 1"),
            ("margin", self.margin >= 0, "at least 0"),
            ("caseless_share", 0 < self.caseless_share < 1, "between 0 and 1"),
        ):
            if not holds:
                raise ValueError(f"The learner's {name} is {getattr(self, name)}. Make it {rule}.")


class Trainer:
    """Holds the weights while they change. `freeze` gives the graph that they amount to."""

    def __init__(
        self, structure: Structure, learner: Learner, seed: int, start: Graph | None
    ) -> None:
        """Go on from `start`, whose labels must be the first of `structure`'s."""
        self.structure = structure
        self.learner = learner
        self.random = np.random.default_rng(seed)
        self.n_tokens = 0
        self.descents = [self._start_chain(i, start) for i in range(len(structure.chains))]
        self.rests = [Rests() for _ in structure.chains]
        rates = np.full(structure.layout.size, learner.rate * POS_FACTOR_RATE, np.float32)
        structure.layout.tables(rates)[0][:] = learner.rate
        self.factors = FactorDescent(rates)
        if start is not None:
            saved = start.factors, expand_squares(start.state["factors"]["squares"])
            for old, new in zip(saved, (self.factors.weights, self.factors.squares), strict=True):
                tables = start.structure.layout.tables(old), structure.layout.tables(new)
                for old_table, new_table in zip(*tables, strict=False):
                    new_table[tuple(map(slice, old_table.shape))] = old_table

    def _start_chain(self, i: int, start: Graph | None) -> RowDescent:
        templates, columns = self.structure.chains[i]
        index, width = KeyIndex(), row_width(columns)
        weights, squares = np.zeros((0, width), np.float32), np.zeros(0, np.float32)
        if start is not None and i < len(start.chains):
            index, weights = KeyIndex(start.chains[i].index.keys), start.chains[i].float_weights
            weights = np.pad(weights, ((0, 0), (0, width - weights.shape[1])))
            squares = expand_squares(start.state["chains"][i]["squares"])
        chain = Chain(templates, self.structure.attributes, columns, index, weights)
        return RowDescent(chain, squares, None if i else _kinship(len(columns), width))

    def learn(
        self, batch: Batch, gold: Gold, values: Values, docs: np.ndarray, passes: int
    ) -> float:
        """Make some passes over the chosen `docs`. Returns the mean loss of a pass."""
        lessons = self._lessons(batch, gold, values)
        # Learn by sentences, but cut no entity. A long list in one step would wreck the weights.
        inside, _ = bilou.span_tokens(gold.spans[:, 0] + 1, gold.spans[:, 1])
        firsts = batch.sentences[:-1].repeat(np.diff(batch.sentences))
        cuts = np.flatnonzero((np.arange(len(batch)) - firsts) % LONGEST_SEGMENT == 0)
        bounds = np.setdiff1d(np.append(cuts, len(batch)), inside)
        chosen = np.flatnonzero(batch.spread(docs)[bounds[:-1]])
        loss = 0.0
        for _ in range(passes):
            order = self.random.permutation(chosen)
            for tokens, segments in self._steps(bounds[order], bounds[order + 1]):
                loss += max(0.0, self._step(lessons, tokens, segments))
        return loss / passes

    def _lessons(self, batch: Batch, gold: Gold, values: Values) -> list[Lesson]:
        learner, n_pos = self.learner, self.structure.layout.n_pos
        targets = [bilou.allow_gold(batch, gold)]
        if n_pos > 1:
            sets, bonus = bilou.allow_only(np.where(gold.pos < 0, -1, gold.pos + 1), n_pos)
            targets.append(bilou.Allowed(sets, bonus + self.structure.any_pos))
        lessons = []
        for i, (descent, target) in enumerate(zip(self.descents, targets, strict=True)):
            margins = np.where(target.bonus < 0, np.float32(learner.margin), np.float32(0))
            margins[:, 0] = -np.inf if i else margins[:, 0] * MISS_COST
            dropout = learner.dropout * (POS_DROPOUT if i else 1)
            lessons.append(
                Lesson(descent.chain, values, target, margins, PRUNING[i], dropout, self.rests[i])
            )
        return lessons

    def _steps(self, starts: np.ndarray, ends: np.ndarray) -> Iterator[tuple[np.ndarray, ...]]:
        """A few segments at a time: small steps while the weights move fast, then cheaper ones."""
        tokens, _ = bilou.span_tokens(starts, ends)
        offsets, first = np.append(0, (ends - starts).cumsum()), 0
        while first < len(starts):
            size = min(max(self.n_tokens // 1000, STEP_TOKENS[0]), STEP_TOKENS[1])
            last = min(int(offsets.searchsorted(offsets[first] + size)), len(starts))
            yield tokens[offsets[first] : offsets[last]], offsets[first : last + 1] - offsets[first]
            first = last

    def _step(self, lessons: list[Lesson], tokens: np.ndarray, segments: np.ndarray) -> float:
        structure, learner = self.structure, self.learner
        seed = int(self.random.integers(2**62))
        caseless = structure.attributes.resources.cased and seed < learner.caseless_share * 2**62
        scored = [lesson.score(tokens, caseless, seed + i) for i, lesson in enumerate(lessons)]
        absent = blank_candidates(len(tokens))
        free = [*(chain.free for chain in scored), absent][:2]
        gold = [*(chain.gold for chain in scored), absent][:2]
        columns = [np.zeros((len(tokens), 1 + lesson.width), np.float32) for lesson in lessons]
        pos_gradient = columns[1] if len(columns) > 1 else absent.scores.copy()
        gradient = Gradient(
            columns[0], pos_gradient, self.factors.gradient, lessons[-1].chain.columns
        )

        def solve(free: Any, gold: Any, coupled: bool) -> float:
            layout = structure.layout._replace(coupled=coupled)
            problem = Problem(segments, free, gold, layout, self.factors.weights, BEAM, seed)
            return learner.gradient(problem, gradient)

        loss = 0.0
        if structure.design.coupling == "cascade":
            loss += solve((absent, free[1]), (absent, gold[1]), coupled=False)
            free[1] = gold[1] = structure.pos_stage(segments, free[1], self.factors.weights)
        loss += solve(tuple(free), tuple(gold), structure.layout.coupled)

        pos_gradient[:, 0] = 0
        entity_rate = VECTORS_RATE if structure.attributes.resources.clusters else 1
        for i, descent in enumerate(self.descents):
            rate = learner.rate * (POS_RATE if i else entity_rate)
            descent.step(scored[i].fired, columns[i][scored[i].awake], rate, self._say)
        self.factors.step(self._say)
        self.n_tokens += len(tokens)
        return loss

    @property
    def _say(self) -> float:
        """The total say of all steps so far in the average. Late steps count most."""
        return (self.n_tokens / 1000) ** 3

    def freeze(self) -> Graph:
        structure, say = self.structure, self._say or 1.0
        state: dict[str, Any] = {
            "design": asdict(structure.design),
            "resources": structure.attributes.resources.get_state(),
            "labels": structure.labels,
            "pos_labels": structure.pos_labels,
            "chains": [descent.get_state(say) for descent in self.descents],
            "factors": self.factors.get_state(say),
        }
        return Graph(state, structure)


def _kinship(n_tags: int, width: int) -> np.ndarray:
    """Let each entity tag learn from the tags of its label and of its position in an entity.

    This equals having shared weights for labels and positions, at no cost when tagging. O's own
    change is taken off all the others, so O needs no weights.
    """
    labels, positions = np.divmod(np.arange(n_tags) - 1, 4)
    positions[bilou.OUTSIDE] = -1
    kin = np.eye(n_tags) + KINSHIP * (labels[:, None] == labels)
    kin += KINSHIP * (positions[:, None] == positions)
    direction = np.zeros((1 + width, width), np.float32)
    direction[:n_tags, : n_tags - 1] = kin[:, 1:] - kin[:, :1]
    return direction
