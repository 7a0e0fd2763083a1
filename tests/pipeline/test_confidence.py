import json

import pytest
import spacy
from spacy.tokens import Doc, Span

from spacy_nerstack import train
from tests.conftest import SPLITS


def load(trained, **settings):
    return spacy.load(trained("ner"), config={"components": {"nerstack_joint": settings}})


def through_json(doc):
    saved = json.dumps(doc.to_json(underscore=["confidence"]))
    return Doc(doc.vocab).from_json(json.loads(saved))


def scored(spans):
    return [(span.start, span.end, span.label_, span._.confidence) for span in spans]


@pytest.mark.parametrize("key", [None, "found"])
def test_json_keeps_the_winners_and_gives_no_span_anothers_value(trained, sample, key):
    nlp = load(trained, spans_key=key, alternatives_key="maybe")
    doc = nlp(" ".join(doc.text for doc in sample["test"]))
    if key:  # A first run that left most winners among the alternatives must leave no trace.
        doc = nlp(load(trained, spans_key=key, alternatives_key="maybe", threshold=0.99)(doc))
    restored = through_json(through_json(doc))
    winners, wanted = (scored(d.spans[key] if key else d.ents) for d in (restored, doc))
    assert winners == wanted and len(wanted) > 30 and all(span[3] for span in wanted)
    # JSON has room for one value at each place, so only a place's first span keeps its own.
    taken, others = {span[:2] for span in wanted}, []
    for span in scored(doc.spans["maybe"]):
        others.append((*span[:3], None) if span[:2] in taken else span)
        taken.add(span[:2])
    assert scored(restored.spans["maybe"]) == others
    assert {span[3] is None for span in others} == {True, False}


def test_json_gives_a_rulers_entity_no_value_from_a_group(trained):
    nlp = load(trained, spans_key="found")
    doc = nlp.make_doc("Idris Okonde opened a shelter in Oslo.")
    doc.ents = [Span(doc, 0, 2, "BOAT")]
    assert scored(nlp(doc).spans["found"])[0][:3] == (0, 2, "PER")
    assert scored(through_json(doc).ents) == [(0, 2, "BOAT", None)]


def test_json_keeps_a_value_that_the_user_has_changed(trained):
    doc = load(trained)("Idris Okonde opened a shelter in Oslo.")
    doc.ents[0]._.confidence = 0.25
    assert through_json(doc).ents[0]._.confidence == 0.25


def test_a_graph_that_is_too_sure_is_softened_and_saved_so():
    overrides = {"components.nerstack_joint.learner.rate": 0.5}
    settings = {"model": "ner", "dev": SPLITS["dev"], "show": lambda line: None}
    nlp = train(SPLITS["train"], overrides=overrides, **settings)
    pipe = nlp.get_pipe("nerstack_joint")
    trained, scale = pipe.fitted.trained.graph, pipe.fitted.scale
    assert scale < 1
    assert pipe.fitted.graph.factors.weights == pytest.approx(scale * trained.factors.weights)
