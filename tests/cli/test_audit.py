import json
import random
import re
from pathlib import Path

import openpyxl
import pytest
import spacy
from typer.testing import CliRunner

from spacy_nerstack import train
from spacy_nerstack.cli import app
from spacy_nerstack.corpus.record import LabelledRange
from spacy_nerstack.pipeline.reader import read_gold
from spacy_nerstack.tasks.annotation_tools import Task, Tool, write_tasks
from tests.conftest import SPLITS, gold_spans

NAMES, CITIES = ["Ana Lind", "Bo Ek", "Eva Holt", "Ivo Ruiz"], ["Oslo", "Rome", "New York"]
SLIPS = {3: "missed", 11: "label", 22: "boundary", 30: "spurious"}  # By line.
QUICK = "--model", "ner", "--tokenizer", "fine"


def true_records():
    rng = random.Random(0)
    for number in range(40):
        name, city = rng.choice(NAMES), rng.choice(CITIES)
        text = f"😀 Note {number}.\r\n{name} flew to {city} today."
        spans = [[*re.search(words, text).span(), k] for words, k in ((name, "PER"), (city, "LOC"))]
        yield {"text": text, "label": spans}


def with_slips():
    records = list(true_records())
    records[2]["label"].pop()
    records[10]["label"][0][2] = "LOC"
    records[21]["label"][1][1] += len(" today")
    records[29]["label"].append([*re.search("flew", records[29]["text"]).span(), "PER"])
    return records


def write(name, records):
    Path(name).write_text("".join(json.dumps(record) + "\n" for record in records))


def read(name):
    return list(map(json.loads, Path(name).read_bytes().splitlines()))


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write("notes.jsonl", with_slips())


def audit(*arguments, code=0):
    result = CliRunner().invoke(
        app, ["audit", *map(str, arguments), *QUICK], catch_exceptions=False
    )
    assert result.exit_code == code, result.output
    return result


def learnt(*files):
    docs = read_gold(files, spacy.blank("xx"), notify=len)
    return [{"text": doc.text, "label": sorted(map(list, gold_spans(doc)))} for doc in docs]


def as_read(records):
    return [record | {"label": sorted(record["label"])} for record in records]


def test_each_kind_of_slip_comes_first():
    before = Path("notes.jsonl").read_bytes()
    result = audit("notes.jsonl", "--count", 4, "--output", "suspects.jsonl")
    found = read("suspects.jsonl")
    assert {own["line"]: own["kind"] for own in found} == SLIPS
    assert [own["score"] for own in found] == sorted((own["score"] for own in found), reverse=True)
    (wrong,) = (own for own in found if own["kind"] == "label")
    name = wrong["annotated"][0]["text"]
    assert (wrong["file"], wrong["likelier"][0]["label"]) == ("notes.jsonl", "PER")
    assert wrong["sentence"].startswith(name) and "notes.jsonl:11:" in result.stdout
    assert wrong["elsewhere"] == {name: {"PER": before.count(name.encode()) - 1}}
    assert Path("notes.jsonl").read_bytes() == before
    audit("notes.jsonl", "-n", 4, "-o", "suspects.xlsx")
    header, *rows = openpyxl.load_workbook("suspects.xlsx").active.values
    assert {row[1]: row[2] for row in rows} == SLIPS and header[:3] == ("file", "line", "kind")


def correct_first(tool, spans):
    """Stand in for the tool, in which a person mends the first text of the queue and no other."""
    if tool == "brat":
        path = min(Path("queue").glob("*.ann"))
        text = path.with_suffix(".txt").read_bytes().decode()
        lines = (f"T{n}\t{k} {a} {b}\t{text[a:b]}\n" for n, (a, b, k) in enumerate(spans, 1))
        path.write_text("".join(lines))
    elif tool == "excel":
        sheet = (book := openpyxl.load_workbook("queue.xlsx")).active
        while not sheet["A3"].value:
            sheet.delete_rows(3)
        for start, end, label in spans:
            sheet.insert_rows(3)
            sheet["B3"], sheet["C3"] = sheet["A2"].value[start:end], label
        book.save("queue.xlsx")
    elif tool == "label-studio":
        tasks = json.loads(Path("queue.json").read_text())
        for task in tasks:
            task |= {"annotations": [{"result": task["predictions"][0]["result"]}], "meta": {}}
        regions = ({"start": a, "end": b, "labels": [k]} for a, b, k in spans)
        tasks[0]["annotations"] = [{"result": [{"value": value} for value in regions]}]
        Path("queue.json").write_text(json.dumps(tasks))
    else:
        first, *rest = read("queue.jsonl")
        if tool == "doccano":
            first["label"], more = [[a + 1, b + 1, k] for a, b, k in spans], {"Comments": []}
        else:
            first["spans"] = [{"start": a, "end": b, "label": k} for a, b, k in spans]
            more = {"_view_id": "ner_manual", "answer": "accept"}
        write("queue.jsonl", [record | more for record in (first, *rest)])


@pytest.mark.parametrize(
    "tool, queue",
    {
        "prodigy": "queue.jsonl",
        "doccano": "queue.jsonl",
        "label-studio": "queue.json",
        "brat": "queue",
        "excel": "queue.xlsx",
    }.items(),
)
def test_a_changed_text_replaces_its_original_and_no_other_does(tool, queue):
    result = audit("notes.jsonl", "-n", 4, "--tool", tool, "-o", queue)
    number = int(re.search(r"notes.jsonl:(\d+):", result.stdout)[1]) - 1
    records, true = with_slips(), list(true_records())
    if tool != "label-studio":
        assert learnt("notes.jsonl", queue) == as_read(records)
    correct_first(tool, true[number]["label"])
    # The other slips are mended in the file, and the queue's stale copies must not undo that.
    write("notes.jsonl", [records[n] if n == number else own for n, own in enumerate(true)])
    assert learnt(queue, "notes.jsonl") == as_read(true)


def test_a_later_round_overrules_an_earlier_one():
    audit("notes.jsonl", "-n", 1, "--tool", "doccano", "-o", "queue.jsonl")
    correct_first("doccano", [])
    Path("queue.jsonl").rename("first.jsonl")
    number = read("first.jsonl")[0]["meta"]["line"] - 1
    assert learnt("notes.jsonl", "first.jsonl")[number]["label"] == []
    audit("notes.jsonl", "first.jsonl", "--tool", "doccano", "-o", "queue.jsonl")
    write("queue.jsonl", [own for own in read("queue.jsonl") if own["meta"]["line"] == number + 1])
    correct_first("doccano", spans := list(true_records())[number]["label"])
    assert learnt("queue.jsonl", "notes.jsonl", "first.jsonl")[number]["label"] == spans


def test_a_column_file_keeps_its_tokens_and_tags_through_a_review():
    audit(SPLITS["dev"], "-n", 1, "--tool", "prodigy", "-o", "queue.jsonl")
    (task,) = read("queue.jsonl")
    correct_first("prodigy", [])
    old, new = (
        read_gold([SPLITS["dev"], *more], spacy.blank("xx")) for more in ((), ["queue.jsonl"])
    )
    assert [[t.tag_ for t in doc] for doc in old] == [[t.tag_ for t in doc] for doc in new]
    assert [doc.text for doc in new if not doc.ents] == [task["text"]]


def test_a_review_of_a_dev_text_mends_dev_and_is_not_learnt():
    audit("notes.jsonl", "-n", 4, "--tool", "doccano", "-o", "queue.jsonl")
    number = read("queue.jsonl")[0]["meta"]["line"] - 1
    correct_first("doccano", spans := list(true_records())[number]["label"])
    write("other.jsonl", [{"text": "Al left", "label": [[0, 2, "PER"]]}])
    train(["other.jsonl", "queue.jsonl"], "model", dev="notes.jsonl", model="hmm", show=len)
    assert len(learnt("model/train.spacy")) == 1
    assert learnt("model/dev.spacy")[number]["label"] == spans


def test_inner_spans_that_doccano_drops_are_kept():
    spans = [[0, 12, "ORG"], [8, 12, "LOC"], [19, 22, "LOC"]]
    write("notes.jsonl", [{"text": (text := "Bank of Oslo hired Ana"), "label": spans}])
    task = Task(text, [LabelledRange(*span) for span in spans], {}, review=1)
    write_tasks([task], Path("queue.jsonl"), Tool.doccano, ())
    changed = [spans[0], [19, 22, "PER"]]
    write("queue.jsonl", [read("queue.jsonl")[0] | {"label": changed, "Comments": []}])
    assert learnt("notes.jsonl", "queue.jsonl")[0]["label"] == sorted([*changed, spans[1]])


def test_annotators_get_their_agreement_and_every_dispute():
    write("ben.jsonl", [own | {"label": own["label"][:1]} for own in true_records()][:25])
    write("ana.jsonl", true_records())
    result = audit("ana.jsonl", "ben.jsonl", "-n", 1, "-o", "list.jsonl")
    assert re.search(r"ana.jsonl and ben.jsonl, 25 texts +all +66.7 +25 +25", result.stdout)
    assert re.search(r"LOC +0.0 +0 +25\s+PER +100.0 +25 +0", result.stdout)
    disputes = [own for own in read("list.jsonl") if own["kind"] == "disputed"]
    assert len(disputes) == result.stdout.count("disputed:") == 25
    assert disputes[0]["annotators"]["ben.jsonl"] == []


def test_label_studio_names_its_annotators():
    def annotation(user, spans):
        values = ({"start": a, "end": b, "labels": [k]} for a, b, k in spans)
        return {"completed_by": user, "result": [{"value": value} for value in values]}

    tasks = [
        {
            "data": {"text": a["text"]},
            "annotations": [annotation(7, a["label"]), annotation(9, b["label"])],
        }
        for a, b in zip(true_records(), with_slips(), strict=True)
    ]
    Path("export.json").write_text(json.dumps(tasks))
    output = audit("export.json").stdout
    assert "user 7 and user 9, 40 texts" in output and "Disputes: 4." in output


def test_an_input_is_never_the_output():
    assert "also an input" in audit("notes.jsonl", "-o", "notes.jsonl", code=1).stderr
    assert "--output" in audit("notes.jsonl", "--tool", "brat", code=1).stderr
