"""How `tag` and `suggest` read prose, logs and sheets, however those are laid out."""

import csv
import random
import textwrap
from pathlib import Path

import openpyxl
import pytest
import spacy

from spacy_nerstack import read_gold, train
from spacy_nerstack.tasks.tagger import Tagger
from tests.cli.test_everyday_files import TEXTS, in_scratch_folder, run, save, tagged  # noqa: F401
from tests.conftest import SPLITS


@pytest.fixture(scope="module")
def prose():
    docs = read_gold(SPLITS["train"], spacy.blank("en"))
    sentences = [sentence.text.replace(" .", ".") for doc in docs for sentence in doc.sents]
    return " Then we all flew to São Paulo. ".join(sentences[:120])


def log_lines(template):
    choose = random.Random(0).choice
    names = ["alba", "bruno", "carmen", "dirk", "elif", "farid"]
    return [template.format(i=i, who=choose(names), to=choose(names)) for i in range(200)]


LOGS = [
    "sshd[{i}]: accepted a password for {who} from the gateway of {to} today",
    "{who}{i} opened a session on the host of {to} and left it after a minute",
]
CONTENTS = "".join(f"Chapter {i} {'.' * (5 + i % 7)} {3 * i}\n" for i in range(1500))


@pytest.mark.parametrize("width", [40, 55, 72, 100])
@pytest.mark.parametrize("before", ["", CONTENTS, "\n".join(log_lines(LOGS[0])) + "\n"], ids=len)
def test_wrapped_prose_is_joined_and_entities_keep_their_lines(prose, width, before):
    Path("a.txt").write_text(text := before + textwrap.fill(prose, width), "utf-8")
    lines = [text.count("\n", 0, at) + 1 for at in range(len(text)) if text.startswith("São", at)]
    records = tagged("a.txt")
    assert [ent.get("line", r["line"]) for r in records for ent in r["ents"]] == lines
    assert len(records) >= before.count("\n") - 1
    assert "wrapped lines joined: a.txt" in run("tag", "ruler", "a.txt", "-o", "a.csv").stderr
    with Path("a.csv").open(encoding="utf-8-sig", newline="") as file:
        assert [int(row["line"]) for row in csv.DictReader(file)] == lines


@pytest.mark.parametrize("template", LOGS)
def test_even_lines_of_a_log_stay_apart(template):
    Path("a.log").write_text("\n".join(log_lines(template)))
    assert len(tagged("a.log")) == 200
    assert "Read by line: a.log." in run("tag", "ruler", "a.log", "--output-dir", "out").stderr


@pytest.mark.parametrize("name", ["a.csv", "a.xlsx"])
def test_one_column_and_a_question_as_header(name):
    question = "What did you think of the trip, all in all?"
    save(name, [["Nr", question], *enumerate(TEXTS)])
    assert [record["text"] for record in tagged(name)] == TEXTS
    assert [record["text"] for record in tagged(name, "--text-key", question)] == TEXTS
    assert "no column 'body'" in run("tag", "ruler", name, "--text-key", "body").stderr


def test_a_csv_file_of_one_column_is_unquoted():
    with Path("a.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([[text] for text in ["Message", *TEXTS]])
    assert [record["text"] for record in tagged("a.csv")] == TEXTS
    assert [record["text"] for record in tagged("a.csv", "--text-key", "message")] == TEXTS


@pytest.mark.parametrize("early", [None, "ok"])
def test_no_sheet_is_passed_over_for_its_first_rows(early):
    book = openpyxl.Workbook()
    for sheet, texts in (
        (book.active, TEXTS[1:]),
        (book.create_sheet(), [early] * 300 + TEXTS[2:]),
    ):
        for row in [["Nr", "Remark"], *enumerate(texts)]:
            sheet.append(row)
    book.active["XFD1"].fill = openpyxl.styles.PatternFill("solid", fgColor="FFFF00")
    book.active["A3000"] = 1
    book.active["B2"] = "To São Paulo_x000D_\nand back"
    book.save("a.xlsx")
    assert sum(len(record["ents"]) for record in tagged("a.xlsx")) == 3


@pytest.mark.parametrize("name", ["out.xlsx", "out.csv"])
def test_our_sheet_of_entities_reads_back(prose, name):
    Path("a.txt").write_text(f"-{prose}\n{TEXTS[0]}\n\n{textwrap.fill(prose, 70)}", "utf-8")
    run("tag", "ruler", "a.txt", "-o", name)
    messages = []
    docs = read_gold(name, spacy.blank("en"), notify=messages.append)
    found = [ent.text.split() for doc in docs for ent in doc.ents]
    assert found == [["São", "Paulo"]] * sum(len(record["ents"]) for record in tagged("a.txt"))
    assert len(found) == sum(doc.text.count("Paulo") for doc in docs)
    assert "unknown" not in "".join(messages)


def test_a_transcript_is_suggested_in_pieces(trained, prose):
    Path("a.txt").write_text(prose.replace(".", "").replace("?", "").replace("!", ""), "utf-8")
    lines = run("suggest", trained("ner"), "a.txt").stdout.splitlines()
    assert len(lines) > 5 and all(line.count('"ws"') < 120 for line in lines)


@pytest.mark.parametrize("config", ["ner", "stack"])
def test_invisible_characters_and_emoji_are_no_part_of_a_name(trained, config):
    tagger = Tagger(spacy.load(trained(config)))

    def names(text):
        return [text[start:end] for start, end, *_ in tagger.find([text]).rows(1)[0]]

    plain = "Mira Holt flew to Lisbon with us."
    assert "Lisbon" in names(plain)
    for extra in ("\u200b", " \u200b", "\u2060\ufeff", "🫶", " 🎉", " 👍🏽"):
        assert names(plain.replace("Lisbon", f"Lisbon{extra}")) == names(plain)


@pytest.mark.parametrize("words", ["🎉", "Ana\ufeff"])
def test_such_characters_can_be_learnt_in_entities(words):
    spans = [(7, 7 + len(words), "X")]
    pairs = [(f"We saw {words} on day {i}", spans) for i in range(30)]
    tagger = Tagger(train(pairs, tokenizer="fine", show=str))
    assert [row[:3] for row in tagger.find([f"We saw {words} on day 99"]).rows(1)[0]] == spans
