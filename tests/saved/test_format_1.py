"""Pipelines of format version 1, trained on the sample. Never regenerate them.

Each folder records how the release tagged some texts (`expected.json`) and its scores on the
sample's dev and test sets (`scores.json`). The first release pruned entity tags, so its span
probabilities with that pruning switched off are kept too (`unpruned.json`).
"""

import json
from pathlib import Path

import pytest
import spacy
from spacy.training import Example

from spacy_nerstack.doc_io.gold import without_annotation
from spacy_nerstack.pipeline.reader import read_gold
from tests.conftest import SPLITS

SAVED = sorted(path.parent for path in Path(__file__).parent.glob("format-1/*/expected.json"))
each_pipeline = pytest.mark.parametrize("path", SAVED, ids=lambda p: f"{p.parent.name}-{p.name}")


def result(doc):
    tags = " ".join(token.tag_ for token in doc if token.tag)
    return tags, [[e.start, e.end, e.label_] for e in doc.ents], [e._.confidence for e in doc.ents]


def test_each_kind_is_kept():
    kinds = "hmm stack ner joint vectors floret word-lists upstream cascade many-tags fixed-members"
    assert {path.name for path in SAVED} >= set(kinds.split())


def recorded(path, name):
    return json.loads((path / f"{name}.json").read_text())


@each_pipeline
def test_it_loads_whole(path):
    nlp = spacy.load(path)
    name, pipe = nlp.pipeline[-1]
    for (text, *_), spans in zip(
        recorded(path, "expected"), recorded(path, "unpruned"), strict=True
    ):
        bounds, probabilities, _ = pipe.predict([nlp(text, disable=[name])]).spans
        found = dict(zip(map(tuple, bounds.tolist()), probabilities, strict=True))
        for *span, probability in spans:
            assert found.pop(tuple(span)) == pytest.approx(probability, abs=5e-3)
        assert max(found.values(), default=0) < 0.105


@each_pipeline
def test_it_tags_as_it_did_wherever_it_was_sure(path):
    nlp = spacy.load(path)
    for text, tags, entities, confidences in recorded(path, "expected"):
        new_tags, new_entities, _ = result(nlp(text))
        assert sum(a != b for a, b in zip(tags.split(), new_tags.split(), strict=True)) <= 1
        sure = [ent for ent, value in zip(entities, confidences, strict=True) if (value or 1) > 0.9]
        assert [ent for ent in sure if ent not in new_entities] == []


def test_they_are_no_less_accurate():
    """One entity of the 133 is 0.7 points, so only their sum can be held to the released one."""
    gains = []
    for path in SAVED:
        nlp = spacy.load(path)
        gold = read_gold([SPLITS["dev"], SPLITS["test"]], nlp)
        scores = nlp.evaluate([Example(without_annotation(doc), doc) for doc in gold])
        gains += [scores[name] - released for name, released in recorded(path, "scores").items()]
    assert min(gains) > -0.015
    assert sum(gains) >= 0


@each_pipeline
def test_it_can_be_saved_again(path, tmp_path, sample):
    nlp = spacy.load(path)
    nlp.to_disk(tmp_path)
    again, texts = spacy.load(tmp_path), [doc.text for doc in sample["dev"]]
    assert list(map(result, again.pipe(texts))) == list(map(result, nlp.pipe(texts)))
