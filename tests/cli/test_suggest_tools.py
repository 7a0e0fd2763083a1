"""From `suggest` into each annotation tool, and back. The tools are stood in for by their files."""

import json

import pytest
import spacy
from typer.testing import CliRunner

from spacy_nerstack.cli import app

TEXT = "😀 😀 Then Idris Okonde opened a shelter in Oslo."


@pytest.fixture(scope="module")
def guessed(trained):
    entities = [(ent.text, ent.label_) for ent in spacy.load(trained("ner"))(TEXT).ents]
    assert len(entities) >= 2
    return entities


@pytest.fixture(scope="module")
def task_for(trained):
    def suggest(tool):
        arguments = ["suggest", str(trained("ner")), "-", "--tool", tool]
        return json.loads(CliRunner().invoke(app, arguments, TEXT).stdout_bytes)

    return suggest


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


def test_label_studio_needs_a_json_file(trained, tmp_path):
    options = ["--tool", "label-studio", "--output", str(tmp_path / "next.jsonl")]
    result = CliRunner().invoke(app, ["suggest", str(trained("ner")), "-", *options], TEXT)
    assert ".json files only" in result.stderr and not list(tmp_path.iterdir())
