"""Pipelines of format version 2, which `freeze.py` made. Never regenerate them."""

import json
from pathlib import Path

import pytest
import spacy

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
]


@pytest.fixture(params=KINDS)
def path(request):
    if "encoder" in request.param:
        pytest.importorskip("onnxruntime")
    return Path(__file__).parent / "format-2" / request.param


def test_it_tags_as_it_did_and_can_be_saved_again(path, tmp_path):
    nlp = spacy.load(path)
    nlp.to_disk(tmp_path)
    again, recorded = spacy.load(tmp_path), json.loads((path / "answers.json").read_text())
    assert any(confidences for *_, confidences in recorded)
    tolerance = 0.02 if "encoder" in path.name else 1e-3  # Processors round int8 products apart.
    for text, tags, entities, confidences in recorded:
        found = answers(nlp(text))
        assert found == (tags, entities, pytest.approx(confidences, abs=tolerance))
        assert answers(again(text)) == found
