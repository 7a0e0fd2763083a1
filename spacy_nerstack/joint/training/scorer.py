"""One chain's view of the training data: its candidates for a few tokens, under dropout."""

from typing import Any, NamedTuple

import numpy as np

from spacy_nerstack.features.attributes import REACH, Values
from spacy_nerstack.features.spelling import FORM
from spacy_nerstack.features.templates import Fired, fire
from spacy_nerstack.joint.emissions import Chain
from spacy_nerstack.lattice.candidates import Candidates, blank_candidates, first_allowed, prune
from spacy_nerstack.sequences.bilou import Allowed

REST_STEPS = 3
_REST_BITS = 22


class Scored(NamedTuple):
    awake: np.ndarray  # The tokens that were scored, which `fired` lists. The rest keep their tag.
    fired: Fired
    free: Candidates
    gold: Candidates


class Rests:
    """Most tokens soon have no rival left, and teach nothing. These sit out their next few turns.

    Turns are counted by a hash of the token's tag, word and two neighbours, so they carry over
    between batches and between repeats of a phrase.
    """

    def __init__(self) -> None:
        self.turns = np.zeros(1 << _REST_BITS, np.int8)

    @staticmethod
    def places(values: Values, sets: np.ndarray) -> np.ndarray:
        hashes = sets.astype(np.uint32)
        for slot in range(REACH - 1, REACH + 2):
            forms = values.flat[values.windows[:, slot] + FORM].view(np.uint32)
            hashes = (hashes + forms) * np.uint32(0x9E3779B1)
        return hashes >> (32 - _REST_BITS)


class Lesson:
    def __init__(
        self,
        chain: Chain,
        values: Values,
        target: Allowed,
        margins: np.ndarray,
        pruning: dict[str, Any],
        dropout: float,
        rests: Rests,
    ) -> None:
        """`margins` is, for each of the target's sets, the head start that wrong tags get."""
        self.chain, self.values, self.target, self.margins = chain, values, target, margins
        # The right tags are never pruned. If one were, its whole entity would count as missed,
        # and the weights of its other tokens would grow without bound.
        anchors = first_allowed(target.bonus)
        if "anchors" in pruning:
            anchors[len(chain.columns) :] = -1
        self.pruning = {**pruning, "anchors": anchors}
        self.dropout, self.turns = dropout, rests.turns
        self.width = chain.weights.shape[1]
        self._places = rests.places(values, target.sets)

    def score(self, tokens: np.ndarray, caseless: bool, seed: int) -> Scored:
        chain, sets, places = self.chain, self.target.sets[tokens], self._places[tokens]
        certain, turns = sets < len(chain.columns), self.turns[places]
        awake = ((turns == 0) | ~certain | caseless).nonzero()[0]
        windows = self.values.windows.take(tokens[awake], axis=0)
        fired = fire(chain.plans[caseless].whole, self.values.flat, windows, self.dropout, seed)
        sums = chain.sum_rows(fired)
        sums *= 1 / (1 - self.dropout)
        scores = chain.tag_scores(sums)
        free, gold = (blank_candidates(len(tokens), self.pruning["limit"]) for _ in range(2))
        for kept, bonus in ((free, self.margins), (gold, self.target.bonus)):
            kept.tags[:, 0] = sets
            prune(scores, Allowed(sets, bonus), **self.pruning, into=(kept, awake))
        if not caseless:
            turns -= 1
            turns[awake] = REST_STEPS * ((free.counts == 1) & certain)[awake]
            self.turns[places] = turns
        return Scored(awake, fired, free, gold)
