"""How alike the members of an ensemble are."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from spacy_nerstack.evaluation.metrics import precision_recall_f1
from spacy_nerstack.evaluation.outcome import Outcome


class Support(NamedTuple):
    """The entities that exactly `n_votes` members propose."""

    n_votes: int
    n_entities: int
    n_correct: int


def pairwise_agreement(members: Sequence[Outcome]) -> np.ndarray:
    """[members, members]: the F1 of one member, with the other's entities taken as gold."""
    found = [set(member.predicted) for member in members]
    counts = np.array([[(len(a & b), len(a), len(b)) for b in found] for a in found])
    return precision_recall_f1(counts)[..., 2]


def support(members: Sequence[Outcome]) -> list[Support]:
    """From all members down to none, which counts the gold entities that every member misses."""
    votes = Counter(entity for member in members for entity in member.predicted)
    correct = Counter(votes[entity] for entity in members[0].gold)
    proposed = Counter(votes.values()) + Counter({0: correct[0]})
    return [Support(n, proposed[n], correct[n]) for n in range(len(members), -1, -1)]
