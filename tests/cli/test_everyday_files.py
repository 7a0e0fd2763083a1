"""`tag`, `suggest` and `explain` on the files that people have, and outputs that they edit."""

import csv
import json
import textwrap
from pathlib import Path

import openpyxl
import pytest
import spacy
from typer.testing import CliRunner

from spacy_nerstack.cli import app
from spacy_nerstack.corpus.options import ReadOptions
from spacy_nerstack.pipeline.reader import read_gold
from tests.conftest import SPLITS

TEXTS = ["=1+1 they flew to São Paulo", "It rained, all day long", "São Paulo is\nvery far"]


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    nlp = spacy.blank("xx")
    pattern = [{"TEXT": "São"}, {"IS_SPACE": True, "OP": "?"}, {"TEXT": "Paulo"}]
    nlp.add_pipe("entity_ruler").add_patterns([{"label": "LOC", "pattern": pattern}])
    Path("ruler").mkdir()
    nlp.to_disk("ruler/model-best")


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def tagged(*arguments):
    return list(map(json.loads, run("tag", "ruler", *arguments).stdout.splitlines()))


def save(name, rows):
    if name.endswith(".csv"):
        with Path(name).open("w", encoding="utf-8-sig", newline="") as file:
            csv.writer(file, delimiter=";").writerows(rows)
        return
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for cell in book.active["B"]:
        cell.data_type = "s"
    book.save(name)


@pytest.mark.parametrize("name", ["mails.xlsx", "mails.csv"])
def test_a_sheet_gives_the_texts_of_one_column(name):
    save(name, [["Nr", "Message"], *enumerate(TEXTS)])
    assert [(r["line"], r["text"]) for r in tagged(name)] == list(enumerate(TEXTS, 2))
    save(name, [["Subject", "Body"], *(["About our trip", text] for text in TEXTS)])
    assert "'Subject', 'Body' all hold text" in run("tag", "ruler", name).stderr
    assert [r["text"] for r in tagged(name, "--text-key", "body")] == TEXTS


def test_entities_go_to_a_sheet_as_text():
    save("in.xlsx", [["ID", "Message"], *enumerate(TEXTS)])
    run("tag", "ruler", "in.xlsx", "-o", "out.xlsx"), run("tag", "ruler", "in.xlsx", "-o", "o.csv")
    _, (*first, kept), second = openpyxl.load_workbook("out.xlsx").active.rows
    assert str(kept.value) == "0"
    assert [c.value for c in first] == ["in.xlsx", 2, "LOC", "São Paulo", 18, 27, None, TEXTS[0]]
    assert first[-1].data_type == "s" and second[1].value == 4
    with Path("o.csv").open(encoding="utf-8-sig", newline="") as file:
        assert [row["context"] for row in csv.DictReader(file)] == [f"'{TEXTS[0]}", TEXTS[2]]


def test_a_folder_gives_neither_brats_files_nor_the_bytes_of_documents():
    Path("in").mkdir()
    files = {"a.txt": b"Hello", "a.ann": b"T1", "annotation.conf": b"[entities]"}
    for name, data in (files | {"b.docx": b"PK\x03\x04\0\n\xff\n\xff"}).items():
        Path("in", name).write_bytes(data)
    text, document = tagged("in")
    assert text["text"] == "Hello" and "Not text, but a Word" in document["error"]


def test_wrapped_prose_is_read_by_paragraph_and_a_log_by_line():
    prose = textwrap.fill("and then we all went on to São Paulo by the night train " * 20, 66)
    assert "São\nPaulo" in prose
    Path("prose.txt").write_text(f"{prose}\n\n{prose}\n", "utf-8")
    assert [len(record["ents"]) for record in tagged("prose.txt")] == [20, 20]
    assert len(tagged("prose.txt", "--lines")) == 2 * len(prose.splitlines())
    Path("log.txt").write_text(f"2026-01-01 {'word ' * 12}end\n" * 30)
    assert len(tagged("log.txt")) == 30


@pytest.mark.parametrize(
    "command",
    [
        ("tag", "ruler", "in.txt", "-o", "out.jsonl"),
        ("tag", "ruler", "in.txt", "-o", "out.conll"),
        ("report", "ruler", SPLITS["dev"], "-o", "out.html"),
        ("convert", SPLITS["dev"], "out.spacy"),
    ],
)
def test_an_output_is_replaced_until_it_is_edited(command):
    Path("in.txt").write_text("To São Paulo\n", "utf-8")
    assert run(*command).exit_code == run(*command).exit_code == 0
    output = Path(command[-1])
    output.write_bytes(edited := output.read_bytes() + b"\n")
    assert "is not as this command wrote it" in run(*command).stderr
    assert output.read_bytes() == edited


def test_train_ends_with_the_next_steps_and_keeps_an_edited_config():
    command = ("train", SPLITS["train"], "--model", "hmm", "-o", "my model")
    account = run(*command).stdout
    assert "out of fold" in account and "spacy nerstack tag 'my model' FILES" in account
    assert "LOSS" not in account and "\x1b" not in account
    config = Path("my model/config.cfg")
    config.write_text(edited := config.read_text().replace("seed = 0", "seed = 7"))
    assert "was changed since" in run(*command).stderr and config.read_text() == edited


def test_dev_sentences_are_not_suggested(trained):
    result = run("suggest", trained("ner"), SPLITS["dev"])
    assert result.exit_code == 0 and not result.stdout


def test_explain_reads_a_text_file(trained):
    Path("a.txt").write_text(text := "Mira Holt flew to Lisbon.")
    explained = run("explain", trained("ner"), "a.txt").stdout
    assert "Lisbon" in explained and explained == run("explain", trained("ner"), text).stdout


@pytest.mark.parametrize("output", [("next", "--tool", "brat"), ("next.xlsx",)])
def test_suggestions_count_once_they_are_corrected(trained, output):
    texts = ["Idris Okonde opened a shelter in Oslo.", "Then Zorka Melnik flew on to Lisbon."]
    Path("pool.txt").write_text("\n".join(texts))
    assert run("suggest", trained("ner"), "pool.txt", "-o", *output).exit_code == 0

    def learnt(**options):
        docs = read_gold(output[0], spacy.blank("en"), ReadOptions(**options))
        return {(ent.text, ent.label_) for doc in docs for ent in doc.ents}

    docs = list(spacy.load(trained("ner")).pipe(texts))
    assert learnt(accept_suggestions=True) == {(e.text, e.label_) for d in docs for e in d.ents}
    assert not learnt()
    if "brat" in output:
        file = min(Path("next").glob("*.ann"))
        file.write_text(file.read_text().replace("T1\t", "T1\tNEW", 1))
    else:
        book = openpyxl.load_workbook("next.xlsx")
        book.active["C2"] = "NEW"
        book.save("next.xlsx")
    assert any(label.startswith("NEW") for _, label in learnt())
    assert len(learnt()) < len(learnt(accept_suggestions=True))


def test_reading_options_on_the_command_line():
    spans = [[0, 3, "person"], [8, 12, "place"]]
    Path("a.jsonl").write_text(json.dumps({"id": 1, "body": "Eva saw Lugo", "a": spans, "b": []}))
    command = ("convert", "a.jsonl", "a.spacy", "--text-key", "body")
    result = run(*command, "--rename-labels", "person=PER", "--keep-labels", "PER")
    assert "[Eva]PER saw Lugo" in result.stdout
    assert "\nNot read: the keys 'id', 'b'; the label 'place'." in result.stderr
    assert "No annotation was found" in run(*command, "--spans-key", "b").stderr
    assert run(*command, "--spans-key", "b", "--keep-empty-in", "a.jsonl").exit_code == 0
    assert "--gold-text-key" in run("distill", "--gold-text-key").stderr
