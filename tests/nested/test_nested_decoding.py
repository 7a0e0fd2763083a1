"""The probabilities of nested spans, against a sum over every tagging of every level."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
import spacy

from spacy_nerstack.doc_io.doc_reader import read_docs
from spacy_nerstack.joint import nested
from spacy_nerstack.joint.emissions import ENTITIES, Inputs
from spacy_nerstack.joint.inside import look_inside
from spacy_nerstack.sequences import bilou


def taggings(start, end, n_labels):
    """Every list of spans in a range that do not overlap."""
    if start == end:
        yield []
        return
    yield from taggings(start + 1, end, n_labels)
    for stop in range(start + 1, end + 1):
        for rest in taggings(stop, end, n_labels):
            yield from ([(start, stop, label), *rest] for label in range(n_labels))


def span_probabilities(graph, inputs):
    length, masses, total = len(inputs.batch), Counter(), 0.0
    scores = graph.emissions(inputs)(ENTITIES, 0, length).astype(float)
    transitions = graph.schema.layout.transitions(graph.factors.weights)
    for spans in taggings(0, length, len(graph.schema.labels)):
        tags = bilou.encode(np.array(spans, np.int64).reshape(-1, 3), length)
        path = np.pad(tags, 1)
        mass = np.exp(
            scores[np.arange(length), tags].sum() + transitions[path[:-1], path[1:]].sum()
        )
        masses.update(dict.fromkeys(spans, mass))
        total += mass
    return {span: mass / total for span, mass in masses.items()}


@pytest.mark.parametrize("text", ["Oslo", "Oslo United", "Bank of Oslo", "left Oslo United today"])
def test_a_spans_probability_is_its_sum_over_all_levels(nested_run, text):
    nlp = spacy.load(nested_run[0] / "run/model-best")
    graph = replace(nlp.get_pipe("nerstack_joint").fitted, scale=0.15).graph  # Unsure of all.
    inputs = Inputs(read_docs([nlp.make_doc(text)]).batch)
    level = span_probabilities(graph, inputs)
    expected = Counter(level)
    assert graph.schema.n_inner_levels > 1
    for _ in range(graph.schema.n_inner_levels):
        around, level = level, Counter()
        for outer, chance in around.items():
            if chance >= nested._OUTER_FLOOR:
                inside = look_inside(graph.inner.schema, inputs, np.array([outer])).inputs
                for (start, end, label), share in span_probabilities(graph.inner, inside).items():
                    if (span := (outer[0] + start, outer[0] + end, label)) != outer:
                        level[span] += chance * share
        expected.update(level)
    allowed = bilou.allow_any(len(inputs.batch), graph.schema.layout.n_tags)
    bounds, probabilities, _ = graph.tag(inputs, allowed, 1e-6).spans
    found = dict(zip(map(tuple, bounds.tolist()), probabilities.tolist(), strict=True))
    assert found.keys() <= expected.keys()
    assert {span: found.get(span, 0) for span in expected} == pytest.approx(expected, abs=1e-4)
