"""Who can read the copies that commands make of a user's text, and for how long."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

from spacy_nerstack.cli import app
from spacy_nerstack.files.outputs import atomic_output
from tests.conftest import ROOT
from tests.privacy.letters import secrets, write_spans

pytestmark = pytest.mark.slow

MODEL = ROOT / "tests/saved/format-2/forms"
KILL = "os.kill(os.getpid(), signal.SIGKILL)"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_spans("gold.jsonl", secrets()[:12])
    Path("raw.txt").write_text("".join(f"Record:{n} has a dry cough\n" for n in range(900, 999)))
    usual = os.umask(0o022)
    yield
    os.umask(usual)


def run(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output


def mode(path):
    return Path(path).stat().st_mode & 0o777


def test_working_copies_are_the_owners_alone_and_models_can_be_shared():
    run("train", "gold.jsonl", "-o", "out", "--model", "hmm")
    Path("out/train.spacy").chmod(0o644)
    run("distill", MODEL, "raw.txt", "--gold", "gold.jsonl", "-o", "out")
    labelling = [Path("out/labelling"), *Path("out/labelling").rglob("*")]
    assert len(labelling) > 5 and {mode(path) for path in labelling} == {0o600, 0o700}
    assert mode("out/train.spacy") == mode("out/dev.spacy") == 0o600
    assert {mode(path) for path in Path("out/model-best").rglob("*")} == {0o644, 0o755}


@pytest.mark.parametrize("given, wanted", [(0o600, 0o600), (0o640, 0o640), (0o666, 0o644)])
def test_a_new_output_is_no_more_open_than_its_input(given, wanted):
    Path("gold.jsonl").chmod(given), Path("raw.txt").chmod(given)
    run("convert", "gold.jsonl", "gold.spacy")
    run("report", MODEL, "gold.jsonl", "-o", "report.html")
    run("tag", MODEL, "raw.txt", "-o", "tagged.xlsx")
    run("tag", MODEL, "raw.txt", "--output-dir", "out")
    run("suggest", MODEL, "raw.txt", "-o", "next.jsonl")
    outputs = "gold.spacy", "report.html", "tagged.xlsx", "out/raw.jsonl", "next.jsonl"
    assert {mode(path) for path in (*outputs, "out/.nerstack/raw.jsonl.json")} == {wanted}


def test_a_closed_folder_around_the_input_counts_too():
    Path("closed").mkdir(0o700)
    Path("raw.txt").rename("closed/raw.txt")
    run("suggest", MODEL, "closed", "-o", "brat", "--tool", "brat")
    run("tag", MODEL, "closed/raw.txt", "-o", "closed/beside.jsonl")
    assert (mode("brat"), mode("closed/beside.jsonl")) == (0o700, 0o644)


def python(program):
    Path("temp").mkdir(exist_ok=True)
    env = {**os.environ, "TMPDIR": str(Path("temp").resolve())}
    return subprocess.run(
        [sys.executable, "-c", f"import os, signal\n{program}"], env=env
    ).returncode


TRAIN = """
from spacy_nerstack import train
train("gold.jsonl", {output!r}, model="hmm", show=lambda line: line == "Training..." and {ending})
"""
WRITE = """
from pathlib import Path
from spacy_nerstack.files.outputs import open_output
with open_output(Path("out/notes.txt")) as file:
    file.write(b"text"), file.flush(), {ending}
"""
WORKBOOK = """
import io
from spacy_nerstack.tasks.sheet_output import Sheet, write_workbook
rows = ([n == 5000 and {ending} or "text"] for n in range(9999))
write_workbook(io.BytesIO(), [Sheet("a", rows, [9])])
"""


@pytest.mark.parametrize(
    "program, output, place",
    [(TRAIN, "out", "out"), (TRAIN, None, "temp"), (WRITE, None, "out"), (WORKBOOK, None, "temp")],
    ids=["train", "train without output", "any file", "workbook"],
)
def test_the_next_run_clears_away_what_a_killed_one_left(program, output, place):
    assert python(program.format(output=output, ending=KILL)) == -signal.SIGKILL
    left = [path for path in Path(place).rglob("*") if path.is_file() and path.stat().st_size]
    assert left
    assert python(program.format(output=output, ending=None)) == 0
    assert not any(map(Path.exists, left)) and not list(Path(place).glob("*partial*"))


def test_a_live_runs_folder_stays_and_so_does_the_users_own():
    Path(".partial-notes").mkdir(), Path(".partial-notes/mine").write_text("mine")
    with atomic_output(Path("first")) as draft:
        draft.write_text("first")
        run("tag", MODEL, "raw.txt", "-o", "second.jsonl")
        assert python(WRITE.format(ending=None).replace("out/", "")) == 0
    assert Path("first").read_text() == "first" and Path(".partial-notes/mine").exists()
