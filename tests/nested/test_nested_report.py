"""The report and "why not?" for a model of nested entities."""

import json
import re

import pytest
import spacy
from typer.testing import CliRunner

from spacy_nerstack import evaluate, read_gold, why_not
from spacy_nerstack.cli import app
from spacy_nerstack.evaluation.metrics import phrase_scores
from tests.nested.corpus import TEXT, parse


def report(model, folder, marked):
    (folder / "gold.jsonl").write_text(json.dumps(parse(marked)))
    arguments = model, folder / "gold.jsonl", "--output", folder / "report.html"
    assert CliRunner().invoke(app, ["report", *map(str, arguments)]).exit_code == 0
    page = (folder / "report.html").read_text("utf-8")
    return page, json.loads(re.search('id="data">(.*?)</script>', page)[1])


def test_errors_and_cutoffs_of_every_level(model, nlp, tmp_path):
    page, data = report(model, tmp_path, "We saw [the county of [Bavo]ORG]LOC at last.")
    (error,) = data["errors"][0]
    assert (error["gold"], error["predicted"]) == ([[21, 25, "ORG"]], [[21, 25, "CITY"]])
    assert "Inner recall" in page
    (curve,), gold = data["curves"], read_gold(tmp_path / "gold.jsonl", nlp)
    for cutoff, *scores in (curve["points"][0], curve["points"][-1]):
        tuned = spacy.load(model, config={"components": {curve["component"]: {"cutoff": cutoff}}})
        assert phrase_scores(evaluate(tuned, gold))[:3] == pytest.approx(scores)


def test_flat_gold_is_pointed_out(model, tmp_path):
    page, _ = report(model, tmp_path, "We saw [the county of Bavo]LOC at last.")
    assert "1 of its entities lie inside another, but no gold entity does" in page


def test_the_spans_around_a_missed_one_are_not_its_rivals(model, nlp):
    (missed,) = why_not(nlp, TEXT, "Bavo", "PER")
    assert (missed.runner_up.text, missed.runner_up.label_) == ("Bavo", "CITY")
    ruled = spacy.load(model, config={"components.nerstack_joint.cutoff": 1.0})
    ruler = ruled.add_pipe("entity_ruler", first=True)
    ruler.add_patterns([{"label": "LOC", "pattern": "the county of Bavo"}])
    assert "found with cutoff" in why_not(ruled, TEXT, "Bavo", "CITY")[0].reason
    assert "earlier component" in why_not(ruled, TEXT, "Bavo today", "CITY")[0].reason
