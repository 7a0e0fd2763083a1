import math
import re

import pytest
import spacy.cli
from typer.testing import CliRunner

from spacy_nerstack import why_not
from spacy_nerstack.cli import app
from spacy_nerstack.pipeline.missed_entities import MissedEntity

pytestmark = pytest.mark.slow

TEXT = "Tomas Berg flew to Lisbon."


def run(*arguments):
    return CliRunner().invoke(spacy.cli.app, ["nerstack", *map(str, arguments)])


def test_the_printed_weights_add_up(trained):
    first = run("explain", trained("joint"), TEXT, "--top", 3).stdout.split("\n\n")[0]
    assert first.startswith("'Tomas Berg' PER, confidence 0.")
    *weights, total = map(float, re.findall(r"^ +([+-][\d.]+) ", first, re.M))
    assert len(weights) == 4
    assert sum(weights) == pytest.approx(total, abs=0.03)


def test_the_stacker_shows_votes_and_rules(trained):
    printed = run("explain", trained("stack"), TEXT).stdout
    assert "suffixes votes B-PER L-PER" in printed
    assert "  Berg: " in printed


def test_without_a_text_it_shows_the_model(trained):
    lines = run("explain", trained("ner"), "--top", 2).stdout.splitlines()
    assert lines[::4] == ["LOC", "MISC", "ORG", "PER"]


def test_what_cannot_be_explained(trained):
    assert "Only nerstack_joint" in run("explain", trained("hmm"), TEXT).stderr
    assert "Choose from" in run("explain", trained("ner"), "--component", "other").stderr


def test_control_codes_are_spelt_out(trained):
    word = "Ber\x1b[2Jg"
    for kind in ("ner", "stack"):
        printed = run("explain", trained(kind), f"Tomas {word}", "--span", word, "--label", "LOC")
        assert "  Ber\\x1b[2Jg: " in printed.stdout and "\x1b" not in printed.stdout


def test_why_not_prints_the_rival_and_the_evidence(trained):
    asked = TEXT, "--span", "Tomas Berg", "--label", "ORG"
    printed = run("explain", trained("joint"), *asked).stdout
    assert printed.startswith("'Tomas Berg' ORG at character 0 is not found: probability 0.")
    assert "'Tomas Berg' PER is likelier" in printed
    *weights, total = map(float, re.findall(r"^ +([+-][\d.]+) ", printed, re.M))
    assert total < 0 and sum(weights) == pytest.approx(total, abs=0.06)
    assert "suffixes votes B-PER L-PER" in run("explain", trained("stack"), *asked).stdout


def test_why_not_weights_are_the_log_odds_of_two_readings(trained):
    nlp = spacy.load(trained("ner"), config={"components.nerstack_joint.threshold": 1.0})
    # In a text of one word, with no entity given, each reading is one whole tagging.
    answers = [why_not(nlp, "Velden", "Velden", label)[0] for label in nlp.pipeline[0][1].labels]
    nothing = 1 - sum(answer.probability for answer in answers)
    for answer in answers:
        odds = answer.probability / nothing
        assert answer.score_difference == pytest.approx(math.log(odds), abs=0.02)


@pytest.mark.parametrize("kind", ["ner", "stack"])
def test_the_cutoff_that_why_not_names_finds_the_entity(trained, kind):
    name = spacy.load(trained(kind)).pipe_names[-1]

    def ask(cutoff):
        nlp = spacy.load(trained(kind), config={"components": {name: {"cutoff": cutoff}}})
        return why_not(nlp, TEXT, (0, 10), "PER")[0]

    missed = ask(1.0)
    cutoff = float(re.search(r"found with cutoff = (0\.\d+)", missed.reason)[1])
    assert not isinstance(ask(cutoff), MissedEntity)
    assert ask(cutoff).confidence == pytest.approx(missed.confidence)
    assert isinstance(ask(cutoff + 0.001), MissedEntity)


def test_why_not_answers_for_each_place_and_names_obstacles(trained):
    nlp = spacy.load(trained("ner"))
    answers = why_not(nlp, "He went to  the shop to the left.", "to the", "PER")
    assert [answer.entity.start_char for answer in answers] == [8, 21]
    assert all(answer.score_difference < 0 for answer in answers)
    assert "It crosses" in why_not(nlp, "Tomas\n\nBerg", "Tomas Berg", "PER")[0].reason
    nlp.add_pipe("entity_ruler", first=True).add_patterns([{"label": "X", "pattern": "Berg"}])
    assert "earlier component" in why_not(nlp, TEXT, "Tomas Berg", "PER")[0].reason


@pytest.mark.parametrize(
    "arguments, message",
    [
        ("--span Berg", "--span and --label"),
        ("--span Berg --label per", "It has LOC, MISC"),
        ("--span Oslo --label LOC", "has no words 'Oslo'"),
        ("--span Lis --label LOC", "makes ['Lisbon']"),
    ],
)
def test_why_not_refusals(trained, arguments, message):
    result = run("explain", trained("ner"), TEXT, *arguments.split())
    assert result.exit_code == 1 and message in result.stderr


@pytest.mark.parametrize("command", [each.callback.__name__ for each in app.registered_commands])
def test_every_command_has_help(command):
    result = run(command, "--help")
    assert result.exit_code == 0
    assert len(result.stdout.split()) > 40
