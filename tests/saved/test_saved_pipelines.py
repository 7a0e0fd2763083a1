"""Pipelines saved by released versions, trained on the sample. Never regenerate them.

A new format version adds a folder beside these, and a migration that keeps these passing.
"""

import json
from pathlib import Path

import pytest
import spacy

SAVED = sorted(path.parent for path in Path(__file__).parent.glob("*/*/expected.json"))


def test_each_kind_is_kept():
    assert {path.name for path in SAVED} >= {"hmm", "stack", "ner", "joint"}


@pytest.mark.parametrize("path", SAVED, ids=lambda path: f"{path.parent.name}-{path.name}")
def test_it_loads_and_tags_as_it_did(path):
    nlp = spacy.load(path)
    for text, tags, entities, confidences in json.loads((path / "expected.json").read_text()):
        doc = nlp(text)
        assert " ".join(token.tag_ for token in doc if token.tag) == tags
        assert [[ent.start, ent.end, ent.label_] for ent in doc.ents] == entities
        assert [ent._.confidence for ent in doc.ents] == pytest.approx(confidences, abs=1e-4)
