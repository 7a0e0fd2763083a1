"""The encoder's head scores the inner levels too."""

import json
import random

import spacy

from spacy_nerstack import explain, train
from tests.nested.corpus import SPANS, TEXT, found, made_up_text


def test_the_head_learns_and_explains_inner_spans(tiny, tmp_path):
    choice = random.Random(0)
    (tmp_path / "a.jsonl").write_text(
        "\n".join(json.dumps(made_up_text(choice)) for _ in range(30))
    )
    # Too small a dev set to choose weights on, so the head is sure to count.
    settings = {"lang": "en", "dev_share": 0.03, "encoder": str(tiny), "show": [].append}
    train(tmp_path / "a.jsonl", tmp_path / "run", **settings)
    nlp = spacy.load(tmp_path / "run" / "model-best")
    doc = nlp(TEXT)
    assert found(doc.spans["sc"]) == SPANS
    (county,) = (one for one in explain(nlp, TEXT) if one.entity.label_ == "LOC")
    assert sum(weight for text, weight in county.evidence if "pretrained encoder" in text) > 0
