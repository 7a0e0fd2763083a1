import re

import pytest
import spacy.cli
from typer.testing import CliRunner

from spacy_nerstack.cli import app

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


@pytest.mark.parametrize("command", [each.callback.__name__ for each in app.registered_commands])
def test_every_command_has_help(command):
    result = run(command, "--help")
    assert result.exit_code == 0
    assert len(result.stdout.split()) > 40
