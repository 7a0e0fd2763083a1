"""Sparse emission scores, AdaGrad, averaging and quantisation against plain dense versions."""

import numpy as np
import pytest
from spacy.tokens import Doc
from spacy.training import Example

from spacy_nerstack.doc_io.doc_reader import read_docs, read_examples
from spacy_nerstack.features.families import ENTITY_FAMILIES, choose_templates
from spacy_nerstack.features.resources import Resources
from spacy_nerstack.features.templates import active_features
from spacy_nerstack.joint.emissions import ENTITIES, Inputs, row_width
from spacy_nerstack.joint.graph import FactorGraph
from spacy_nerstack.joint.schema import GraphConfig, GraphSchema
from spacy_nerstack.joint.sparse import FeatureWeights
from spacy_nerstack.joint.training import adagrad
from spacy_nerstack.joint.training.scorer import ActiveRows
from spacy_nerstack.kernels.index import KeyIndex
from spacy_nerstack.sequences import bilou
from spacy_nerstack.sequences.line_starts import LineStarts


def random_graph(sample, n_labels, other_parts=()):
    """A graph that knows half the features of a batch, the batch, and its plain scores."""
    config = GraphConfig(choose_templates(ENTITY_FAMILIES, None, [], []), [], "joint")
    corpus = read_examples(Example(doc, doc) for doc in sample["train"])
    resources = Resources.count(*corpus, line_starts=LineStarts.SEGMENT)
    schema = GraphSchema(config, resources, list(map(str, range(n_labels))), [])
    first, second, third = sample["dev"][:3]
    batch = read_docs([first, Doc(second.vocab, [token.lower_ for token in second]), third]).batch
    values = schema.attributes.of_batch(batch, None)
    assert values.caseless[batch.docs[:-1]].tolist() == [False, True, False]
    plans = tuple(plans.whole for plans in schema.chains[ENTITIES].plans)
    keys, starts = active_features(plans, *values[:2], values.caseless)

    known, width = np.unique(keys)[::2].copy(), row_width(schema.chains[ENTITIES].columns)
    rows = np.random.default_rng(0).integers(-127, 128, (len(known), width), np.int8)
    weights = {ENTITIES: FeatureWeights(KeyIndex(known), rows, 1 / 64, np.zeros((0, width), "f"))}
    by_key = dict(zip(known.tolist(), np.pad(rows / 64, ((0, 0), (1, 0))), strict=True))
    sums = [sum(by_key.get(key, 0) for key in own.tolist()) for own in np.split(keys, starts[1:-1])]
    return FactorGraph(schema, weights, np.zeros(schema.layout.size), other_parts), batch, sums


@pytest.mark.parametrize("n_labels", [1, 10])
def test_scores_are_plain_sums_over_each_tokens_features(sample, n_labels):
    graph, batch, sums = random_graph(sample, n_labels)
    scores = graph.emissions(Inputs(batch))
    assert (scores(ENTITIES, 0, len(batch)) == sums).all()
    assert (scores(ENTITIES, 7, 150) == sums[7:150]).all()


def test_another_part_adds_its_scores(sample):
    def every_token_alone(inputs):
        row = np.eye(17, dtype="f")[bilou.tag_of(0, bilou.UNIT)] * 100
        return {"rule": lambda chain, start, end: np.tile(row, (end - start, 1))}

    graph, batch, _ = random_graph(sample, 1, [every_token_alone])
    spans = graph.tag(Inputs(batch), bilou.allow_any(len(batch), 5)).spans
    assert spans.bounds.tolist() == [[t, t + 1, 0] for t in range(len(batch))]


def test_sparse_adagrad_agrees_with_dense_steps_and_a_plain_average():
    rng, n_keys, rate = np.random.default_rng(0), 40, 0.3
    weights = FeatureWeights(KeyIndex(), np.zeros((0, 16), "f"), 1.0, np.zeros((0, 16), "f"))
    sharing = rng.normal(0, 0.3, (17, 16)).astype("f")
    optimizer = adagrad.SparseAdaGrad(weights, np.zeros(0, "f"), np.array([rate]), sharing)
    dense, squares, average = np.zeros((n_keys, 16)), np.zeros(n_keys), np.zeros((n_keys, 16))
    for step in range(30):
        keys = np.stack([rng.choice(n_keys, 5, replace=False) for _ in range(4)])
        gradient = rng.normal(0, 1, (4, 17)).astype("f")
        gradient[3] *= 1e-3  # Too small for a step.
        flat = 1 + keys.ravel()
        features = ActiveRows(flat, weights.index.find(flat), np.arange(0, 21, 5))
        optimizer.step(features, gradient, np.arange(4), step**2)
        for own, row in zip(keys[:3], gradient, strict=False):
            squares[own] += row @ row
            dense[own] -= rate * (row @ sharing) / np.sqrt(squares[own, None] + adagrad.EPSILON)
        average += dense * ((step + 1) ** 2 - step**2) / 30**2
    np.testing.assert_allclose(
        weights.rows[weights.index.find(1 + np.arange(n_keys))], dense, atol=1e-4
    )

    saved, saved_squares = optimizer.averaged(30**2, np.zeros(n_keys, bool))
    kept = np.flatnonzero(np.abs(average).max(axis=1) > adagrad.SMALLEST_SAVED)
    assert saved.index.keys.tolist() == (1 + kept).tolist()
    assert np.abs(saved.rows).max() == 127
    np.testing.assert_allclose(saved.as_floats, average[kept], atol=0.501 * saved.unit)
    np.testing.assert_allclose(
        1 + adagrad.expand_squares(saved_squares), 1 + squares[kept], rtol=0.42
    )


def test_factor_adagrad_agrees_with_dense_steps_and_a_plain_average():
    rng = np.random.default_rng(0)
    rates = rng.random(20).astype("f")
    optimizer, (dense, squares, average) = adagrad.FactorAdaGrad(rates), np.zeros((3, 20))
    for step in range(30):
        optimizer.gradient[:] = gradient = rng.normal(size=20) * (rng.random(20) < 0.3)
        optimizer.step(step)
        gradient[0] = 0  # The place of factors that are switched off.
        squares += gradient**2
        dense -= rates * gradient / np.sqrt(squares + adagrad.EPSILON)
        average += dense / 30
    np.testing.assert_allclose(optimizer.averaged(30)[0], average, atol=2e-3)
