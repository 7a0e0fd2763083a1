import pytest
import spacy
from spacy.tokens import DocBin
from typer.testing import CliRunner

from spacy_nerstack.cli import app


def convert(*arguments):
    return CliRunner().invoke(app, ["convert", *arguments])


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.conll").write_text("Eva PROPN B-PER\nran VERB N\n\nfar ADV O\n")
    (tmp_path / "b.jsonl").write_text('{"text": "Lugo didn\'t", "label": [[0, 4, "LOC"]]}\n')
    return tmp_path


def test_several_files_become_one_that_spacy_reads():
    result = convert("a.conll", "b.jsonl", "out/c.spacy", "--lang", "en", "--labels", "b.jsonl=LOC")
    assert result.exit_code == 0
    assert "a.conll, line 2: 'N' is not an entity tag" in result.stderr
    assert "2 entities (LOC 1, PER 1)" in result.stdout
    first, second = DocBin().from_disk("out/c.spacy").get_docs(spacy.blank("en").vocab)
    assert [(t.pos_, t.ent_iob_, t.is_sent_start) for t in first] == [
        ("PROPN", "B", True),
        ("VERB", "", False),
        ("ADV", "O", True),
    ]
    assert [token.text for token in second] == ["Lugo", "did", "n't"]
    assert (first.user_data, second.user_data) == ({}, {"nerstack_labels": ("LOC",)})


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["a.conll", "old.spacy", "--strict"], "line 2"),
        (["a.conll", "b.jsonl"], "must end in .spacy"),
        (["old.spacy", "old.spacy"], "also an input"),
        (["missing.conll", "old.spacy"], "no such file"),
        (["broken.spacy", "old.spacy"], "damaged"),
        (["a.conll", "old.spacy", "--lang", "elvish"], "--lang 'elvish'"),
        (["a.conll", "old.spacy", "--overlap", "first"], "--overlap"),
    ],
)
def test_an_error_is_one_message_and_changes_no_file(folder, arguments, message):
    convert("b.jsonl", "old.spacy")
    (folder / "broken.spacy").write_text("Eva")
    before = {path: path.read_bytes() for path in folder.iterdir()}
    result = convert(*arguments)
    assert result.exit_code == 1
    assert result.stderr.startswith("Error: ") and message in result.stderr
    assert {path: path.read_bytes() for path in folder.iterdir()} == before
