"""From `suggest` into each annotation tool, and back. The tools are stood in for by their files."""

import json

import pytest
import spacy
from typer.testing import CliRunner

from spacy_nerstack.cli import app
from spacy_nerstack.corpus.options import ReadOptions
from spacy_nerstack.pipeline.reader import read_gold

TEXT = "😀 😀 Idris Okonde flew to Oslo."


@pytest.fixture(scope="module")
def guessed(trained):
    entities = [(ent.text, ent.label_) for ent in spacy.load(trained("ner"))(TEXT).ents]
    assert len(entities) >= 2
    return entities


@pytest.fixture(scope="module")
def task_for(trained):
    def suggest(tool, *options):
        arguments = ["suggest", str(trained("ner")), "-", "--tool", tool, *options]
        return json.loads(CliRunner().invoke(app, arguments, TEXT).stdout_bytes)

    return suggest


@pytest.fixture
def learnt(tmp_path):
    """The entities that training would get from an export, or None if it would get nothing."""

    def read(export, **options):
        (path := tmp_path / "export.json").write_text(json.dumps(export))
        other = tmp_path / "other.jsonl"
        other.write_text('{"text": "Ada left", "label": [[0, 3, "PER"]]}')
        read.messages = []
        docs = read_gold(
            [path, other], spacy.blank("en"), ReadOptions(**options), notify=read.messages.append
        )
        known = [doc for doc in docs if doc.text == TEXT and doc.has_annotation("ENT_IOB")]
        return [(ent.text, ent.label_) for ent in known[0].ents] if known else None

    return read


def as_javascript_cuts(text, start, end):
    return text.encode("utf-16-le")[2 * start : 2 * end].decode("utf-16-le")


def doccano_spans(task):
    """What doccano imports from the column `label`, or else from `spans`."""
    if "label" in task:
        return task["label"]
    return [[span["start_offset"], span["end_offset"], span["label"]] for span in task["spans"]]


@pytest.mark.parametrize("tool", ["doccano", "prodigy"])
def test_doccano_gets_utf16_offsets(task_for, guessed, tool):
    spans = doccano_spans(task_for(tool))
    assert [(as_javascript_cuts(TEXT, start, end), label) for start, end, label in spans] == guessed


def test_label_studio_gets_predictions_in_code_points(task_for, guessed):
    (task,) = task_for("label-studio")
    assert task.keys() == {"data", "predictions"} and task["data"]["text"] == TEXT
    (prediction,) = task["predictions"]
    regions = prediction["result"]
    assert {(r["from_name"], r["to_name"], r["type"]) for r in regions} == {
        ("label", "text", "labels")
    }
    values = [region["value"] for region in regions]
    assert [(TEXT[v["start"] : v["end"]], *v["labels"]) for v in values] == guessed
    assert len({region["id"] for region in regions}) == len(regions)


def doccano_export(task, spans, column):
    """doccano drops the column that it took the spans from, and carries the others along."""
    carried = {key: value for key, value in task.items() if key != column}
    return {"id": 1, **carried, "label": spans, "Comments": []}


@pytest.mark.parametrize("tool, column", [("doccano", "label"), ("prodigy", "spans")])
def test_through_doccano_only_checked_entities_are_learnt(task_for, learnt, guessed, tool, column):
    task = task_for(tool)
    spans = doccano_spans(task)
    untouched = doccano_export(task, spans, column)
    assert learnt(untouched) is None and "unchanged suggestion" in learnt.messages[0]
    assert learnt(untouched, accept_suggestions=True) == guessed
    assert learnt(doccano_export(task, spans[1:], column)) == guessed[1:]
    assert learnt(doccano_export(task, [], column)) == []


def test_spans_that_doccano_only_carried_are_not_learnt(task_for, learnt, guessed):
    task = task_for("prodigy")
    assert learnt(doccano_export(task, [], "label")) is None
    assert learnt(doccano_export(task, doccano_spans(task)[:1], "label")) == guessed[:1]


def test_through_prodigy_accepted_entities_are_learnt(task_for, learnt, guessed):
    task = {**task_for("prodigy"), "_view_id": "ner_manual", "answer": "accept"}
    assert learnt(task) == guessed
    assert learnt({**task, "spans": task["spans"][1:]}) == guessed[1:]


def test_through_label_studio_only_annotations_are_learnt(task_for, learnt, guessed):
    (task,) = task_for("label-studio")
    regions = task["predictions"][0]["result"]
    assert learnt([{"id": 1, **task, "annotations": []}]) is None
    assert learnt([{"id": 1, **task, "annotations": [{"result": regions}]}]) == guessed
    assert learnt([{"id": 1, **task, "annotations": [{"result": regions[1:]}]}]) == guessed[1:]


@pytest.mark.parametrize("tool", ["prodigy", "doccano", "label-studio"])
def test_a_file_that_no_tool_has_seen_is_not_learnt(task_for, learnt, tool):
    assert learnt(task_for(tool)) is None and learnt.messages


@pytest.mark.parametrize("tool", ["prodigy", "doccano"])
def test_agreed_sentences_are_learnt_as_model_labelled(task_for, learnt, guessed, tool):
    assert learnt(task_for(tool, "--agreed")) == guessed
    assert "model-labelled" in learnt.messages[0]


def test_label_studio_needs_a_json_file(trained, tmp_path):
    options = ["--tool", "label-studio", "--output", str(tmp_path / "next.jsonl")]
    result = CliRunner().invoke(app, ["suggest", str(trained("ner")), "-", *options], TEXT)
    assert ".json files only" in result.stderr and not list(tmp_path.iterdir())
