from collections import Counter

import numpy as np
import pytest

from spacy_nerstack.evaluation import agreement, selection
from spacy_nerstack.evaluation.outcome import Entity, Outcome
from spacy_nerstack.evaluation.selection import Candidate


def order(ranking):
    return [number for number, _ in ranking]


def test_the_lazy_ranking_equals_rescoring_everything():
    random = np.random.default_rng(0)
    candidates = [
        Candidate(
            ["".join(random.choice(list("abcdefgh"), 6)) for _ in range(random.integers(1, 20))],
            [(str(random.integers(8)), random.random()) for _ in range(random.integers(1, 4))],
        )
        for _ in range(60)
    ]
    left, times, wanted = set(range(60)), Counter(), []
    while left:
        wanted.append(max(left, key=lambda number: selection.doubt(candidates[number], times)))
        left.remove(wanted[-1])
        times.update({name for name, _ in candidates[wanted[-1]].guesses})
    assert order(selection.by_doubt(candidates)) == wanted


def test_near_duplicates_of_chosen_and_annotated_sentences_are_left_out():
    texts = [
        "Shares in Acme rose 3 % on Monday , the bank said .",
        "SHARES IN ACME ROSE 12 % ON MONDAY , THE BANK SAID .",
        "Shares in Acme fell 3 % on Monday , the bank said .",
        "Acme was founded on Monday by two brothers from the north of the country .",
        "We have this one already",
    ]
    candidates = [Candidate(text.split(), [("Acme", 0.5)]) for text in texts]
    assert order(selection.by_doubt(candidates, [texts[-1].split()])) == [0, 3]


def test_the_sure_end_needs_an_entity_and_no_doubtful_guess():
    guesses = [[], [("a", 0.95)], [("a", 0.99), ("b", 0.4)], [("a", 0.99), ("b", 0.02)]]
    candidates = [Candidate([word], found) for word, found in zip("wxyz", guesses, strict=True)]
    assert order(selection.by_certainty(candidates)) == [3, 1]


def test_agreement_of_members():
    a, b, c, d = (Entity(n, n + 1, "X") for n in range(4))
    members = [Outcome(np.array([0, 4]), [a, b, d], found) for found in ([a, b, c], [a])]
    assert agreement.pairwise_agreement(members) == pytest.approx(np.array([[1, 0.5], [0.5, 1]]))
    assert agreement.support(members) == [(2, 1, 1), (1, 2, 1), (0, 1, 1)]


def test_a_near_duplicate_is_taken_if_it_has_a_new_likely_entity():
    def line(number, chance=0.5):
        return Candidate(["Record", "number", ":", number, "."], [(number, chance)])

    lines = [line("368503"), line("70973"), line("368503"), line("4417"), line("12", 0.02)]
    annotated = [line("4417").words]
    assert order(selection.by_doubt(lines, annotated)) == [0, 1]
