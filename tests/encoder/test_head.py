import numpy as np
import pytest

from spacy_nerstack.encoder.head_training import LabelledWindow, likelihood_gradient, train_head
from spacy_nerstack.encoder.settings import EncoderSettings
from spacy_nerstack.joint.emissions import tag_columns
from spacy_nerstack.sequences.bilou import allow_only


def test_the_gradient_with_full_partial_and_no_annotation():
    scores = np.random.default_rng(0).normal(size=(3, 4))
    allowed = np.array([[0, 1, 0, 0], [1, 0, 1, 0], [1, 1, 1, 1]], bool)

    def loss(scores):
        return np.log(np.exp(scores).sum(1) / (np.exp(scores) * allowed).sum(1)).sum()

    steps = 1e-6 * np.eye(12).reshape(12, 3, 4)
    expected = [(loss(scores + step) - loss(scores - step)) / 2e-6 for step in steps]
    found = likelihood_gradient(scores.astype("f"), np.where(allowed, 0, -np.inf).astype("f"))
    assert found.ravel() == pytest.approx(expected, abs=1e-5)


def test_any_chains_are_learnt_also_with_shared_columns():
    random = np.random.default_rng(0)
    tags = {"few": random.integers(5, size=(40, 100)), "many": random.integers(130, size=(40, 100))}
    columns = {"few": tag_columns(5, shared=False), "many": tag_columns(130, shared=True)}
    features = sum(random.normal(size=(130, 48))[own] for own in tags.values()).astype(np.float16)
    windows = [
        LabelledWindow(i, {c: allow_only(tags[c][i], len(columns[c])) for c in tags}, np.ones(100))
        for i in range(40)
    ]
    head = train_head(windows, features.__getitem__, columns, EncoderSettings("x"), 0, None)
    outputs = head.network().predict(head.standardise(features[0]))
    for chain, own in columns.items():
        scores = outputs[:, head.outputs_of(chain)]
        best = (scores - scores[:, :1])[:, own].sum(axis=2).argmax(axis=1)
        assert (best == tags[chain][0]).mean() > 0.9
