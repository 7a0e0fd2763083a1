"""A pipeline that `train` made from nested annotation, through spaCy and through each command."""

import json
import pickle

import pytest
import spacy
import spacy.cli
from spacy.scorer import Scorer
from spacy.tokens import Doc, Span
from spacy.training import Example
from typer.testing import CliRunner

from spacy_nerstack import ReadOptions, evaluate, explain, read_gold, train, why_not
from spacy_nerstack.cli import app  # noqa: F401 (registers the commands)
from spacy_nerstack.evaluation.metrics import inner_recall, phrase_scores
from tests.nested.corpus import SPANS, TEXT, found

OUTERMOST = {("the mayor of the county of Bavo", "PER"), ("Kulo United", "ORG")}


def run(*arguments):
    result = CliRunner().invoke(spacy.cli.app, ["nerstack", *map(str, arguments)])
    assert result.exit_code == 0, result.output
    return result.stdout


def all_found(doc):
    return found(doc.spans["sc"])


def rated(doc):
    return [(span.start, span.end, span.label_, span._.confidence) for span in doc.spans["sc"]]


def test_train_says_that_it_learns_nested_spans(nested_run):
    assert "\nNested: " in nested_run[1] and "Recall of entities inside another" in nested_run[1]


def test_all_spans_are_in_the_group_and_the_outermost_are_entities(nlp):
    doc = nlp(TEXT)
    group = doc.spans["sc"]
    assert (found(group), found(doc.ents)) == (SPANS, OUTERMOST)
    assert [span.end for span in group] == sorted(span.end for span in group)
    assert [span._.confidence for span in group] == group.attrs["scores"]
    assert all(0.5 < value < 1 for value in group.attrs["scores"])
    assert {ent._.confidence for ent in doc.ents} <= set(group.attrs["scores"])


def test_results_do_not_depend_on_the_batch_or_on_copying(nlp):
    texts = ["", TEXT, " \n", "Nothing was said.", TEXT]
    expected = [rated(nlp(text)) for text in texts]
    assert list(map(rated, nlp.pipe(texts))) == expected
    assert rated(pickle.loads(pickle.dumps(nlp))(TEXT)) == expected[1]
    assert [span[:3] for span in rated(nlp(nlp(TEXT)))] == [span[:3] for span in expected[1]]
    assert all_found(Doc(nlp.vocab).from_json(nlp(TEXT).to_json())) == SPANS


def test_a_preset_entity_is_kept_and_looked_into(nlp):
    doc = nlp.make_doc(TEXT)
    doc.ents = [Span(doc, 5, 9, "LOC"), Span(doc, 0, 1, "OTHER")]
    doc = nlp(doc)
    assert found(doc.ents) >= {("the county of Bavo", "LOC"), ("They", "OTHER")}
    assert found(doc.spans["sc"]) >= found(doc.ents) | {("Bavo", "CITY")}
    assert ("Bavo", "CITY") not in found(doc.ents)


def test_spans_key_takes_every_span(model):
    doc = spacy.load(model, config={"components.nerstack_joint.spans_key": "mine"})(TEXT)
    assert (found(doc.spans["mine"]), doc.ents, list(doc.spans)) == (SPANS, (), ["mine"])


def test_scores_agree_with_spacys_own(nlp, nested_run):
    gold = read_gold(nested_run[0] / "test.jsonl", nlp)
    assert phrase_scores(evaluate(nlp, gold)).f1 > 0.95 < inner_recall(evaluate(nlp, gold))
    for doc in gold[::2]:  # So that there are errors to count.
        doc.spans["sc"] = [span for span in doc.spans["sc"] if span.label_ != "TEAM"]
    examples = [Example(nlp(doc.text), doc) for doc in gold]
    theirs = Scorer.score_spans(
        examples, "sc", getter=lambda doc, key: doc.spans[key], allow_overlap=True
    )
    scores = nlp.evaluate([Example(nlp.make_doc(doc.text), doc) for doc in gold])
    assert scores["spans_sc_f"] == pytest.approx(theirs["sc_f"]) and theirs["sc_f"] < 1
    assert scores["ents_f"] == pytest.approx(Scorer.score_spans(examples, "ents")["ents_f"])
    assert phrase_scores(evaluate(nlp, gold)).f1 == pytest.approx(theirs["sc_f"])


def test_every_span_is_explained_by_its_own_layer(nlp):
    explanations = explain(nlp, TEXT)
    assert found(one.entity for one in explanations) == SPANS
    for one in explanations:
        is_inner = (one.entity.text, one.entity.label_) not in OUTERMOST
        assert any("outer_label=" in text for text, _ in one.evidence) == is_inner
        assert one.score_difference > 0
    (missed,) = why_not(nlp, TEXT, "Bavo", "PER")
    assert missed.score_difference < 0
    assert any("outer_label=LOC" in text for text, _ in missed.evidence)


@pytest.mark.parametrize(
    ("command", "options"),
    [("tag", ()), ("tag", ("--format", "conll")), ("suggest", ())],
)
def test_what_the_commands_write_reads_back(model, nlp, tmp_path, command, options):
    (tmp_path / "raw.txt").write_text(TEXT + "\n")
    (tmp_path / "out.txt").write_text(run(command, model, tmp_path / "raw.txt", *options))
    reading = ReadOptions(ner_column="2,3,4" if options else None, accept_suggestions=True)
    docs = read_gold(tmp_path / "out.txt", nlp, reading)
    assert docs and (command == "suggest" or "Bavo" in docs[0].text)
    for doc in docs:
        assert all_found(doc) == {span for span in SPANS if span[0] in doc.text}


def test_a_loaded_model_goes_on_learning_with_a_new_inner_label(model, tmp_path):
    nlp = spacy.load(model)
    record = {"text": "It was the old mayor who spoke.", "label": [[7, 20, "PER"], [11, 14, "AGE"]]}
    (tmp_path / "a.jsonl").write_text(json.dumps(record))
    (gold,) = read_gold(tmp_path / "a.jsonl", nlp)
    for _ in range(30):
        nlp.update([Example(nlp.make_doc(gold.text), gold)])
    assert all_found(nlp(gold.text)) == {("the old mayor", "PER"), ("old", "AGE")}
    assert all_found(nlp(TEXT)) >= SPANS


def test_a_label_that_a_file_does_not_cover_is_not_taken_for_absent(nested_run, tmp_path):
    records = list(map(json.loads, (nested_run[0] / "train.jsonl").read_text().splitlines()))
    for record in records[10:]:
        record["label"] = [span for span in record["label"] if span[2] != "CITY"]
    for name, own in (("full", records[:10]), ("partial", records[10:])):
        (tmp_path / f"{name}.jsonl").write_text("\n".join(map(json.dumps, own)))
    options = ReadOptions(labels={str(tmp_path / "partial.jsonl"): ["PER", "LOC", "ORG", "TEAM"]})
    files = sorted(tmp_path.glob("*.jsonl"))
    nlp = train(files, dev=nested_run[0] / "test.jsonl", lang="en", options=options, show=[].append)
    assert all_found(nlp(TEXT)) == SPANS


def test_a_flat_model_has_no_group_and_no_span_scores(trained, sample):
    nlp = spacy.load(trained("ner"))
    assert not nlp(TEXT).spans
    gold = sample["dev"][0]
    assert "spans_sc_f" not in nlp.evaluate([Example(nlp.make_doc(gold.text), gold)])


def test_the_stack_refuses_nested_spans(nested_run):
    with pytest.raises(ValueError, match=r"cannot learn nested entities.*--overlap longest"):
        train(nested_run[0] / "train.jsonl", model="stack", show=[].append)


def test_nested_columns_train_beside_parts_of_speech(sample, tmp_path):
    def row(token):
        inner = "B-GIVEN" if token.ent_iob_ == "B" and token.ent_type_ == "PER" else "O"
        outer = f"{token.ent_iob_}-{token.ent_type_}".rstrip("-")
        return "\n" * token.is_sent_start + f"{token.text}\t{token.tag_}\t{outer}\t{inner}\n"

    (tmp_path / "a.conll").write_text("".join(row(t) for doc in sample["train"] for t in doc))
    options = ReadOptions(ner_column="3,4")
    nlp = train(tmp_path / "a.conll", lang="en", options=options, show=[].append)
    doc = nlp("Tomas Berg flew to Lisbon.")
    assert all_found(doc) == {("Tomas Berg", "PER"), ("Tomas", "GIVEN"), ("Lisbon", "LOC")}
    assert doc[0].pos_ == "PROPN"
