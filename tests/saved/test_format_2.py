"""Pipelines of format version 2, which `freeze.py` made for release 0.1.1. Never regenerate them.

Those with an encoder are from a processor with VNNI, whose int8 products are exact.
"""

import json
from pathlib import Path

import numpy as np
import pytest
import spacy

from spacy_nerstack import Tagger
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


def test_a_tagger_finds_what_its_docs_hold(path):
    tagger = Tagger(path)
    texts = [text for text, *_ in json.loads((path / "answers.json").read_text())]
    expected = tagger.entities(spacy.load(path).pipe(texts))
    for found, column in zip(tagger.find(texts), expected, strict=True):
        np.testing.assert_array_equal(found, column)
