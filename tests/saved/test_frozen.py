"""Pipelines of format versions 2 and 3, which `freeze.py` made. Never regenerate them."""

import json
from pathlib import Path

import numpy as np
import pytest
import spacy

from spacy_nerstack import Tagger
from spacy_nerstack.tasks.redact.promise import saved_record
from tests.saved.answers import answers

KINDS = [
    "joint",
    "stack",
    "hmm",
    "softened",
    "forms",
    "forms-stack",
    "nested",
    "encoder",
    "nested-encoder",
    "student",
    "vectors",
    "floret",
    "word-lists",
    "lexical",
    "upstream",
    "cascade",
    "many-tags",
    "paper-joint",
    "paper-stack",
    "stack-word-lists",
    "fixed-members",
    "fixed-ruler",
]


@pytest.fixture(
    params=[f"format-2/{kind}" for kind in KINDS]
    + [f"format-3/{kind}" for kind in (*KINDS, "embeddings", "fine-ids")]
)
def path(request):
    if "encoder" in request.param:
        pytest.importorskip("onnxruntime")
    return Path(__file__).parent / request.param


def test_it_tags_as_it_did_also_saved_again_and_in_a_tagger(path, tmp_path):
    nlp = spacy.load(path)
    nlp.to_disk(tmp_path)
    again, recorded = spacy.load(tmp_path), json.loads((path / "answers.json").read_text())
    assert any(confidences for *_, confidences in recorded)
    tolerance = 0.02 if "encoder" in path.name else 1e-3  # Processors round int8 products apart.
    for text, tags, entities, confidences in recorded:
        found = answers(nlp(text))
        assert found == (tags, entities, pytest.approx(confidences, abs=tolerance))
        assert answers(again(text)) == found
    tagger = Tagger(again)
    texts = [text for text, *_ in recorded]
    expected = tagger.entities(nlp.pipe(texts))
    for found, column in zip(tagger.find(texts), expected, strict=True):
        np.testing.assert_array_equal(found, column)
    record = saved_record(tagger)
    assert (record is None) == (path.parent.name == "format-2")
    assert record is None or len(record.scores) or path.name == "hmm"
