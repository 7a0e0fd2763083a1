import pytest
import spacy
from spacy.tokens import DocBin
from typer.testing import CliRunner

from spacy_nerstack.cli import app
from spacy_nerstack.doc_io.sources import source_of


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
    assert [doc.user_data.get("nerstack_labels") for doc in (first, second)] == [None, ("LOC",)]
    assert [str(source_of(first, token.idx)) for token in first[1:]] == [
        "a.conll, line 1",
        "a.conll, line 4",
    ]


def test_the_first_sentence_is_shown_without_escape_codes(folder):
    assert "(a.conll, line 1): [Eva]PER ?ran\n" in convert("a.conll", "a.spacy").stdout
    (folder / "c.conll").write_text("\x1b[2Jso O\n\nin O\nLa B-\x1bLOC\nPaz I-\x1bLOC\n\x1bx B-\n")
    result = convert("c.conll", "c.spacy")
    assert "First sentence (c.conll, line 1): \\x1b[2Jso\n" in result.stdout
    assert "First entity (c.conll, line 3): in [La Paz]\\x1bLOC" in result.stdout
    assert "\x1b" not in result.output


def test_linked_subfolders_are_read(folder):
    (folder / "data").mkdir()
    (folder / "elsewhere").mkdir()
    (folder / "b.jsonl").rename(folder / "elsewhere" / "b.jsonl")
    (folder / "data" / "linked").symlink_to(folder / "elsewhere")
    assert "(LOC 1)" in convert("data", "c.spacy").stdout
    (folder / "data" / "gone").symlink_to(folder / "nowhere")
    assert "gone is a link that leads nowhere" in convert("data", "c.spacy").stderr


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
