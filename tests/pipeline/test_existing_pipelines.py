"""The stacker and the joint tagger among other components."""

import pytest
import spacy
from spacy.cli.train import train
from spacy.tokens import Doc, DocBin, Span
from typer.testing import CliRunner

from tests.conftest import ROOT, SPLITS

TEXT = "Mira Holt flew from Lisbon to Oslo on Monday with Tomas Berg."
pytestmark = [pytest.mark.slow, pytest.mark.parametrize("config", ["joint", "stack"])]


def entities(doc):
    return [(ent.text, ent.label_, ent._.confidence) for ent in doc.ents]


def load(trained, config, **settings):
    name = spacy.load(trained(config)).pipe_names[-1]
    return spacy.load(trained(config), config={"components": {name: settings}})


def source_into(nlp, source, **where):
    for name in source.pipe_names:
        nlp.add_pipe(name, source=source, **where)
    return nlp


def with_presets(nlp):
    doc = nlp.make_doc(TEXT)
    presets = [Span(doc, 1, 3, "ODD", kb_id="Q1", span_id="odd"), Span(doc, 6, 7, "PER")]
    doc.set_ents(presets, blocked=[doc[4:5]], outside=[doc[10:12]], default="unmodified")
    return doc


def test_presets_and_blocks_are_kept_and_a_preset_outside_is_not(trained, config):
    nlp = load(trained, config)
    doc = nlp(with_presets(nlp))
    found = {ent.text: (ent.label_, ent.kb_id_, ent.id_, ent._.confidence) for ent in doc.ents}
    assert found["Holt flew"] == ("ODD", "Q1", "odd", None)
    assert found["Oslo"] == ("PER", "", "", None)
    assert "Lisbon" not in found
    assert found["Tomas Berg"][0] == "PER"


def test_overwrite_ignores_presets(trained, config):
    nlp = load(trained, config, overwrite=True)
    doc = nlp(with_presets(nlp))
    assert entities(doc) == entities(nlp(TEXT))
    assert not any(token.ent_id or token.ent_kb_id for token in doc)


@pytest.mark.parametrize("overwrite", [False, True])
def test_existing_tags(trained, config, overwrite):
    nlp = load(trained, config, overwrite=overwrite)
    doc = nlp.make_doc("The boat sank.")
    doc[0].tag_ = "MINE"
    assert nlp(doc)[0].tag_ == ("DET" if overwrite and config == "joint" else "MINE")


def test_no_entity_crosses_a_sentence_start(trained, config):
    nlp = load(trained, config)
    doc = nlp.make_doc(TEXT)
    doc[1].is_sent_start = True
    assert not any(ent.start < 1 < ent.end for ent in nlp(doc).ents)


def test_threshold_only_removes_doubtful_entities(trained, sample, config):
    text = " ".join(doc.text for doc in sample["test"])
    every = entities(load(trained, config)(text))
    sure = entities(load(trained, config, threshold=0.8)(text))
    assert sure == [entity for entity in every if entity[2] >= 0.8]
    assert 0 < len(sure) < len(every)


def test_span_groups(trained, sample, config):
    text = sample["test"][0].text
    expected = entities(load(trained, config)(text))
    nlp = load(trained, config, spans_key="found", alternatives_key="maybe")
    doc = nlp(nlp(text))
    assert not doc.has_annotation("ENT_IOB")
    assert [(s.text, s.label_, s._.confidence) for s in doc.spans["found"]] == expected
    assert doc.spans["maybe"].attrs["scores"] == [span._.confidence for span in doc.spans["maybe"]]
    assert any(
        a.start == b.start and a.end == b.end
        for a in doc.spans["maybe"]
        for b in doc.spans["found"]
    )


def test_a_second_run_leaves_no_old_confidence(trained, config):
    doc = load(trained, config)(TEXT)
    old = doc.ents[0]
    doc = load(trained, config, overwrite=True, threshold=1.0)(doc)
    assert not doc.ents
    assert Span(doc, old.start, old.end, old.label)._.confidence is None


def test_confidence_survives_docbin_json_joining_and_merging(trained, config):
    nlp = load(trained, config)
    doc = nlp(TEXT)
    expected = entities(doc)
    assert all(type(confidence) is float for _, _, confidence in expected)
    stored = DocBin().from_bytes(DocBin(docs=[doc], store_user_data=True).to_bytes())
    assert entities(next(stored.get_docs(nlp.vocab))) == expected
    assert len(doc.to_json(underscore=["confidence"])["underscore_span"]["confidence"]) > 0
    assert entities(Doc.from_docs([nlp(TEXT), nlp(TEXT)])) == expected * 2
    nlp.add_pipe("merge_entities")
    assert entities(nlp(TEXT)) == expected


def test_a_second_instance_under_another_name(trained, config, tmp_path):
    nlp = load(trained, config)
    expected = entities(nlp(TEXT))
    other = load(trained, "ner", spans_key="second")
    nlp.add_pipe("nerstack_joint", name="second", source=other)
    nlp.to_disk(tmp_path)
    doc = spacy.load(tmp_path)(TEXT)
    assert entities(doc) == expected
    assert len(doc.spans["second"]) > 0


def test_assembled_after_a_ruler_and_frozen_in_training(trained, config, tmp_path):
    source = load(trained, config)
    settings = spacy.util.load_config(ROOT / "configs" / "ner.cfg")
    settings["nlp"].update(lang="en", pipeline=["entity_ruler", *source.pipe_names])
    settings["components"] = {name: {"source": str(trained(config))} for name in source.pipe_names}
    settings["components"]["entity_ruler"] = {"factory": "entity_ruler"}
    settings["initialize"]["components"] = {}
    settings["paths"].update(train=str(SPLITS["dev"]), dev=str(SPLITS["dev"]))
    settings["training"]["frozen_components"] = source.pipe_names
    settings.to_disk(tmp_path / "config.cfg")
    arguments = ["assemble", str(tmp_path / "config.cfg"), str(tmp_path / "assembled")]
    assert CliRunner().invoke(spacy.cli.app, arguments).exit_code == 0
    with pytest.warns(UserWarning, match="W036"):
        train(tmp_path / "config.cfg", tmp_path)
    for made in ("assembled", "model-last"):
        nlp = spacy.load(tmp_path / made)
        nlp.get_pipe("entity_ruler").add_patterns([{"label": "X", "pattern": ".", "id": "dot"}])
        doc = nlp(TEXT)
        assert doc.ents[-1].id_ == "dot"
        assert [e[:2] for e in entities(doc)[:-1]] == [e[:2] for e in entities(source(TEXT))]


@pytest.mark.parametrize("place", ["before", "after", "instead"])
def test_inside_en_core_web_sm(trained, official, config, place):
    nlp, source = official("en_core_web_sm"), load(trained, config)
    stock, ours = nlp(TEXT), source(TEXT)
    if place == "instead":
        nlp.remove_pipe("ner")
    source_into(nlp, source, **({"before": "ner"} if place == "before" else {}))
    doc = nlp(TEXT)
    found = {(ent.text, ent.label_) for ent in doc.ents}
    first = stock if place == "after" else ours
    assert found >= {(ent.text, ent.label_) for ent in first.ents}
    assert (("Monday", "DATE") in found) == (place != "instead")
    assert [(t.tag_, t.pos_, t.dep_) for t in doc] == [(t.tag_, t.pos_, t.dep_) for t in stock]


def test_no_entity_runs_over_a_blank_line_or_blocked_whitespace(trained, config):
    nlp = load(trained, config)
    wrapped = "After a long and very quiet week in the city she met Tomas\nBerg there."
    assert "Tomas\nBerg" in [ent.text for ent in nlp(wrapped).ents]
    assert not any("\n" in ent.text for ent in nlp("She met Tomas\r\n\r\nBerg there.").ents)
    doc = nlp.make_doc(wrapped)
    doc.set_ents([], blocked=[doc[13:14]], default="unmodified")
    assert not any("\n" in ent.text for ent in nlp(doc).ents)


def test_the_users_own_confidences_are_left_alone(trained, config):
    nlp = load(trained, config)
    doc = nlp.make_doc(TEXT)
    of_token = "._.", "confidence", 0, None
    doc.user_data[of_token], doc[2:4]._.confidence = 0.25, 0.5
    doc = nlp(doc)
    assert (doc.user_data[of_token], doc[2:4]._.confidence) == (0.25, 0.5)


def test_two_instances_keep_their_own_confidences(trained, config):
    first, second = load(trained, config), load(trained, "ner", spans_key="second")
    doc = second(first(TEXT))
    assert entities(doc) == entities(first(TEXT))
    assert [span._.confidence for span in doc.spans["second"]] == doc.spans["second"].attrs[
        "scores"
    ]


def test_en_core_web_sm_with_a_ruler_and_merged_entities(trained, official, config):
    nlp = official("en_core_web_sm", exclude=["ner"])
    nlp.add_pipe("entity_ruler").add_patterns([{"label": "DAY", "pattern": "Monday", "id": "1"}])
    source_into(nlp, load(trained, config)).add_pipe("merge_entities")
    found = {ent.text: (len(ent), ent.id_, ent._.confidence) for ent in nlp(TEXT).ents}
    assert found["Monday"] == (1, "1", None)
    assert found["Tomas Berg"][:2] == (1, "")
    assert 0 < found["Tomas Berg"][2] < 1
