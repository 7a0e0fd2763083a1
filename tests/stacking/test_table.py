"""The decision table against refitting a dict once for each row that is left out."""

import math
from collections import Counter

import numpy as np
import pytest

from spacy_nerstack.stacking.arff import write_arff
from spacy_nerstack.stacking.rows import Database, Voter, gather
from spacy_nerstack.stacking.search import Accuracy, Likelihood
from spacy_nerstack.stacking.table import FLOOR, DecisionTable, choose_columns, priors

N_CLASSES, BACK_OFF = 4, 3.0


def random_rows(seed, count=90):
    rng = np.random.default_rng(seed)
    rows = rng.integers(0, 4, (count, 4)).astype(np.int16)
    return rows, np.where(rng.random(count) < 0.5, rows[:, 1], rng.integers(0, N_CLASSES, count))


def matching(rows, classes, row):
    return Counter(classes[(rows[:, : len(row)] == row).all(axis=1)].tolist())


def naive_class(rows, classes, row):
    counts = matching(rows, classes, row) or Counter(classes.tolist())
    return max(range(N_CLASSES), key=counts.__getitem__)


def naive_chances(rows, classes, row):
    chances = np.bincount(classes, minlength=N_CLASSES) / len(classes)
    for length in range(1, len(row) + 1):
        counts = matching(rows, classes, row[:length])
        seen = np.array([counts[label] for label in range(N_CLASSES)])
        prior = 1 if length == 1 else BACK_OFF
        chances = (seen + prior * chances) / (seen.sum() + prior)
    return chances


@pytest.mark.parametrize("columns", [[], [1], [2, 1], [3, 0, 1], [0, 1, 2, 3]])
@pytest.mark.parametrize("seed", range(3))
def test_merit_is_leave_one_out(seed, columns):
    rows, classes = random_rows(seed)
    database, chosen = Database.of(rows, classes), rows[:, columns]
    right, logs = [], []
    for i, (row, label) in enumerate(zip(chosen, classes, strict=True)):
        others = np.delete(chosen, i, axis=0), np.delete(classes, i)
        right.append(naive_class(*others, row) == label)
        logs.append(math.log(naive_chances(*others, row)[label] + FLOOR))
    for measure, naive in (
        (Accuracy(database), right),
        (Likelihood(database, priors(BACK_OFF), FLOOR), logs),
    ):
        cells = measure.start()
        for column in columns:
            cells = measure.refine(cells, column)
        assert cells.merit == pytest.approx(np.mean(naive))


@pytest.mark.parametrize("width", [0, 1, 4])
def test_answers_for_seen_and_unseen_rows(width):
    rows, classes = random_rows(0)
    rows, asked = rows[:, :width].copy(), random_rows(1)[0][:, :width].copy()
    plain, backing = (
        DecisionTable(Database.of(rows, classes), N_CLASSES, b) for b in (0, BACK_OFF)
    )
    answers = plain.counts.probabilities(plain.rules(asked)).argmax(axis=1)
    assert answers.tolist() == [naive_class(rows, classes, row) for row in asked]
    expected = np.array([naive_chances(rows, classes, row) for row in asked])
    assert backing.counts.probabilities(backing.rules(asked)) == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("back_off", [0, BACK_OFF])
def test_the_search_finds_columns_that_only_help_together(back_off):
    rows = np.random.default_rng(0).integers(0, 2, (400, 4)).astype(np.int16)
    classes = rows[:, 1] ^ rows[:, 3]
    assert sorted(choose_columns(Database.of(rows, classes), back_off)[:2]) == [1, 3]


def test_rows_stop_at_sentence_edges():
    votes, sentences = np.array([[4, 5, 6, 7]], np.int16), np.array([0, 3, 4])
    rows = gather(votes, sentences, np.array([1, 0, 2], np.int32))
    assert rows.tolist() == [[0, 5, 6], [5, 6, 7], [6, 7, 0], [0, 8, 0]]


def test_arff_quotes_names_and_leaves_unknown_tokens_out(tmp_path):
    votes, path = np.array([[1, 0]], np.int16), tmp_path / "rows.arff"
    voters = [Voter("a b", ["O", "B-it's,\\"])]
    write_arff(path, voters, votes, np.array([0, 2]), np.array([1, -1]), ["O", "?"])
    lines = path.read_text().splitlines()
    assert r"@attribute 'a b[-1]' {'(none)','O','B-it\'s,\\'}" in lines
    assert lines[lines.index("@data") + 1 :] == [r"'B-it\'s,\\','(none)','O','?'"]
