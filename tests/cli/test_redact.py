import csv
import gzip
import io
import json
import random
import re
from math import comb
from pathlib import Path

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import spacy
from spacy.language import Language
from spacy.tokens import Doc
from typer.testing import CliRunner

from spacy_nerstack import Redactor, redact, train
from spacy_nerstack.cli import app
from spacy_nerstack.files.outputs import checksum
from spacy_nerstack.lattice.recall_record import threshold_for
from tests.conftest import ROOT, SPLITS

OLD = ROOT / "tests/saved/format-2/joint"
NOTE, MASKED = "Zorka Melnik flew to Tavira.", "[PER] flew to [LOC]."
SECRETS = re.compile("Zorka|Melnik|Tavira|Quill")


def made_up_notes(count, seed):
    """Some names are in lower case and stand where any word may, so no model finds them all."""
    rng = random.Random(seed)

    def word():
        return "".join(rng.choices(["ka", "lo", "mi", "ru", "ve", "zo", "an"], k=4))

    for _ in range(count):
        name, city = f"{word().title()} {word().title()}", word().title()
        text = f"{name} flew to {city}. It was late and {(odd := word())} was not there at all."
        spans = [(0, len(name), "PER"), (len(name) + 9, len(name) + 9 + len(city), "LOC")]
        at = text.index(f" {odd} ") + 1
        yield text, spans + [(at, at + len(odd), "PER")] * (rng.random() < 0.15)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("redact") / "model"
    train(made_up_notes(200, 0), folder, model="ner", tokenizer="fine", show=len)
    return folder


@pytest.fixture(scope="module")
def nlp(model):
    return spacy.load(model / "model-best")


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(*arguments, code=0, stdin=None):
    result = CliRunner().invoke(
        app, ["redact", *map(str, arguments)], stdin, catch_exceptions=False
    )
    assert result.exit_code == code, result.output
    assert not SECRETS.search(result.stderr)
    return result


def share_hidden(redactor, notes, label=None):
    pairs = zip(notes, redactor.redact(text for text, _ in notes), strict=True)
    spans = [masked[a:b] for (_, own), masked in pairs for a, b, k in own if label in (None, k)]
    return sum(not re.search(r"\w", words) for words in spans) / len(spans)


def test_the_recall_holds_where_the_entities_fall_short(nlp):
    notes = list(made_up_notes(500, 1))
    low, high = (Redactor(nlp, recall=recall, style="block") for recall in (0.8, None))
    assert high.recall == 0.99
    assert 0.8 <= share_hidden(low, notes) < 0.97 and share_hidden(high, notes) >= 0.99
    names = Redactor(nlp, recall=0.97, style="block", labels=["PER"])
    assert share_hidden(names, notes, "PER") >= 0.97 and share_hidden(names, notes, "LOC") < 0.05


@pytest.mark.parametrize("n, recall", [(10, 0.9), (22, 0.9), (229, 0.99), (230, 0.99), (900, 0.95)])
def test_a_threshold_is_a_binomial_tolerance_bound(n, recall):
    chances = np.cumsum([comb(n, k) * (1 - recall) ** k * recall ** (n - k) for k in range(60)])
    assert threshold_for(recall, np.arange(1.0, n + 1)) == (np.sum(chances <= 0.1) or None)


def test_styles(nlp):
    text = "Ana Lind flew to Oslo.\nBo Ek flew to Oslo.\nANA LIND flew to Rome."
    assert redact(nlp, NOTE) == MASKED and redact(nlp, "") == ""
    assert redact(nlp, NOTE, style="block") == "████████████ flew to ██████."
    assert re.findall(r"\[(.*?)\]", redact(nlp, text, style="numbered")) == [
        *("PER_1", "LOC_1", "PER_2", "LOC_1", "PER_1", "LOC_2")
    ]


@pytest.mark.parametrize("place", [{"first": True}, {"last": True}])
@pytest.mark.parametrize("kind", ["entity_ruler", "span_ruler"])
def test_what_another_component_finds_is_masked(model, kind, place):
    nlp = spacy.load(model / "model-best")
    nlp.add_pipe(kind, **place).add_patterns([{"label": "VERB", "pattern": "flew"}])
    assert redact(nlp, NOTE) == "[PER] [VERB] to [LOC]."


def test_a_nested_entity_goes_with_its_outer_span():
    nlp = spacy.blank("xx")
    patterns = [{"label": "ORG", "pattern": "Bank of Oslo"}, {"label": "LOC", "pattern": "Oslo"}]
    nlp.add_pipe("span_ruler").add_patterns(patterns)
    gold = [(f"Oslo {n}", [(0, 4, "LOC")]) for n in range(9)]
    masked = redact(nlp, "The Bank of Oslo left Oslo", labels="LOC", annotated=gold)
    assert masked == "The [ORG] left [LOC]"


def test_a_tokenizer_that_drops_whitespace_moves_no_mask(model):
    nlp = spacy.load(model / "model-best")
    nlp.tokenizer = lambda text: Doc(nlp.vocab, re.findall(r"\w+|\S", text))
    assert redact(nlp, f" \n   {NOTE}") == f" \n   {MASKED}"


@pytest.mark.parametrize(
    "encoding, codec, mark",
    [("utf-8", "utf-8", "\ufeff"), ("utf-8-sig", "utf-8", ""), ("utf-16", "utf-16-be", "\ufeff")],
)
def test_a_text_file_stays_byte_for_byte(model, encoding, codec, mark):
    around = mark + "  {0}\r\n\r\n{0}\t\r{0}\n \n"
    Path("a.txt").write_bytes(around.format(NOTE).encode(codec))
    result = run(model, "a.txt", "--encoding", encoding)
    assert result.stdout_bytes == around.format(MASKED).encode(codec)
    assert re.search(r"Recall: 0.99.* Masked: 5\d\.\d% ", result.stderr)


def test_records_keep_only_the_fields_that_are_asked_for(model):
    line = json.dumps({"id": 10**30, "author": "Quill", "text": NOTE})
    result = run(model, "-", stdin=line)
    assert json.loads(result.stdout) == {"text": MASKED} and "'author'" in result.stderr
    result = run(model, "-", "--keep-field", "id", "--keep-field", "text", stdin=line)
    assert json.loads(result.stdout) == {"id": 10**30, "text": MASKED}
    assert not SECRETS.search(result.stdout)


def test_each_file_comes_back_in_its_own_form(model):
    (folder := Path("in")).mkdir()
    rows = [["id", "Author", "text"], ["1", "Quill", NOTE], ["2", "Quill", ""]]
    (folder / "a.csv").write_text("".join(";".join(row) + "\n" for row in rows))
    (folder / "b.jsonl.gz").write_bytes(gzip.compress(json.dumps({"text": NOTE}).encode()))
    table = {"text": [NOTE, None], "id": pa.array([1, 2], pa.int16()), "Author": ["Quill"] * 2}
    pq.write_table(pa.table(table), folder / "c.parquet")
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.active["C2"].comment = openpyxl.comments.Comment("Quill", "Quill")
    book.create_sheet("People").append(["Quill is our patient here"])
    book.save(folder / "d.xlsx")
    for n_process in (1, 1):
        result = run(
            model, "in", "--output-dir", "out", "--keep-field", "id", "--n-process", n_process
        )
        assert all(
            name in result.stderr for name in ("'Author'", "People", "comments", "Masked: 6")
        )
    assert "skipped: 4 of 4" in result.stderr
    assert Path("out/a.csv").read_text().split("\n") == ["id;text", f"1;{MASKED}", "2;", ""]
    assert json.loads(gzip.decompress(Path("out/b.jsonl.gz").read_bytes())) == {"text": MASKED}
    written = pq.read_table("out/c.parquet")
    assert (
        written.to_pydict() == {"text": [MASKED, ""], "id": [1, 2]}
        and written["id"].type == "int16"
    )
    (sheet,) = openpyxl.load_workbook("out/d.xlsx")
    assert list(sheet.values) == [("id", "text"), ("1", MASKED), ("2", None)]
    assert not any(SECRETS.search(path.read_text()) for path in Path("out/.nerstack").iterdir())
    receipt = Path("out/.nerstack/a.csv.json").read_text()
    assert checksum(folder / "a.csv") not in receipt and str(folder.resolve()) not in receipt
    records = map(json.loads, run(model, "in").stdout.splitlines())
    assert {record["text"] for record in records} == {MASKED, ""}
    assert "--output-dir" in run(model, "in", "-o", "all.txt", code=1).stderr


@pytest.mark.parametrize(
    "first, other",
    [("Quill,{}", "Quill,{0} {0}"), ("Quill,,{}", "Quill,44,{}"), ("Quill,text,{}", "Bo,text,{}")],
)
def test_a_first_row_that_only_looks_like_a_header_is_masked(model, first, other):
    Path("a.csv").write_text("\n".join(row.format(NOTE) for row in (first, other, other)))
    rows = list(csv.reader(io.StringIO(run(model, "a.csv").stdout)))
    assert len(rows) == 3 and rows[0] == [MASKED]


def test_a_text_that_runs_over_into_a_kept_field_is_refused(model):
    Path("a.csv").write_text(f"text,id\n{NOTE},1\nIt rained, Quill,2\n")
    result = run(model, "a.csv", "--keep-field", "id", code=1)
    assert "line 3" in result.stderr and not SECRETS.search(result.stdout)


@pytest.mark.parametrize("ending", ["\r\n", "\n", "\r"])
def test_a_cell_keeps_its_line_breaks(model, ending):
    cell = "{0}\r\n\r\n{0}\n{0}\r{0}"
    rows = ["id,text", f'1,"{cell.format(NOTE)}"', f'2,"{NOTE}"']
    Path("a.csv").write_text(ending.join(rows), newline="")
    run(model, "a.csv", "-o", "masked.csv")
    with Path("masked.csv").open(encoding="utf-8-sig", newline="") as file:
        assert [row["text"] for row in csv.DictReader(file)] == [cell.format(MASKED), MASKED]


def test_the_title_of_a_sheet_stays_out_of_the_output(model):
    book = openpyxl.Workbook(write_only=True)
    for title in ("Zorka", "Quill"):
        (sheet := book.create_sheet(title)).append(["text"])
        sheet.append([NOTE])
    book.save("a.xlsx")
    run(model, "a.xlsx", "-o", "a.jsonl")
    written = Path("a.jsonl").read_text()
    assert written.count(MASKED) == 2 and not SECRETS.search(written)


@Language.component("fails_on_quill")
def fails_on_quill(doc):
    if "Quill" in doc.text:
        raise KeyError(doc.text)
    return doc


def test_it_fails_closed(model):
    nlp = spacy.load(model / "model-best")
    nlp.add_pipe("fails_on_quill")
    nlp.to_disk("failing")
    (folder := Path("in")).mkdir()
    lines = [json.dumps({"text": "Quill"}), json.dumps({"body": NOTE}), f'{{"text": "{NOTE}']
    (folder / "a.jsonl").write_text("\n".join([*lines, json.dumps({"text": NOTE})]))
    (folder / "b.txt").write_bytes(NOTE.encode() + b"\xe9")
    result = run("failing", "in", "--output-dir", "out", code=1)
    assert "Problems: 4" in result.stderr and not Path("out/b.txt").exists()
    assert json.loads(Path("out/a.jsonl").read_text()) == {"text": MASKED}
    assert not SECRETS.search(Path("out/.nerstack/a.jsonl.json").read_text())
    run(model, folder / "b.txt", "-o", "b.txt", code=1)
    assert not Path("b.txt").exists()


def test_it_stops_at_a_recall_that_the_data_cannot_support(model):
    Path("a.txt").write_text(NOTE)
    assert "They support 0.99" in run(model, "a.txt", "--recall", "0.9999", code=1).stderr
    assert "has LOC, PER" in run(model, "a.txt", "--labels", "NAME", code=1).stderr
    assert "such as 0.99" in run(model, "a.txt", "--recall", "99", code=1).stderr


def test_annotated_files_stand_in_for_a_missing_record(trained):
    Path("a.txt").write_text(NOTE)
    assert "--annotated" in run(OLD, "a.txt", code=1).stderr
    result = run(OLD, "a.txt", "--annotated", SPLITS["test"])
    assert "cannot be checked" in result.stderr and not SECRETS.search(result.stdout)
    assert (
        "has learnt" in run(trained("ner"), "a.txt", "--annotated", SPLITS["train"], code=1).stderr
    )


@pytest.mark.parametrize("kind", ["joint", "stack", "hmm"])
def test_spacy_train_leaves_a_record_too(trained, kind):
    Path("a.txt").write_text("Mira Holt flew to Lisbon.")
    result = run(trained(kind), "a.txt")
    assert result.stdout.endswith("] flew to [LOC].")
    assert ("No recall can be promised" in result.stderr) == (kind == "hmm")


def test_an_update_voids_the_record(model):
    nlp = spacy.load(model / "model-best")
    nlp.update([spacy.training.Example(doc := nlp(NOTE), doc)])
    with pytest.warns(UserWarning, match="No recall"):
        assert Redactor(nlp).recall is None


def test_the_report_counts_the_leaks_that_redact_leaves(model, nlp):
    notes = list(made_up_notes(100, 2))
    lines = (json.dumps({"text": text, "label": spans}) + "\n" for text, spans in notes)
    Path("gold.jsonl").write_text("".join(lines))
    assert CliRunner().invoke(app, ["report", str(model), "gold.jsonl"]).exit_code == 0
    counts = dict(re.findall(r'kind=readable\+([\d.]+)">(\d+)<', Path("report.html").read_text()))
    n_spans = sum(len(spans) for _, spans in notes)
    assert int(counts["0.8"]) > int(counts["0.99"])
    for recall, count in counts.items():
        hidden = share_hidden(Redactor(nlp, recall=float(recall), style="block"), notes)
        assert int(count) == round(n_spans * (1 - hidden))


def test_presidio_gets_every_label_with_its_confidence(nlp):
    pytest.importorskip("presidio_analyzer")
    from spacy_nerstack.presidio import create_analyzer

    analyzer = create_analyzer(nlp, rename={"PER": "PERSON"})
    found = {(r.start, r.end, r.entity_type, r.score) for r in analyzer.analyze(NOTE, "xx")}
    assert found == {
        (e.start_char, e.end_char, e.label_.replace("PER", "PERSON"), e._.confidence)
        for e in nlp(NOTE).ents
    }
    assert [own.entity_type for own in analyzer.analyze(NOTE, "xx", ["LOC"])] == ["LOC"]
