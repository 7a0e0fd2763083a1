"""Archives, workbooks, Parquet, a text in each row, and files that we do not read."""

import csv
import gzip
import io
import json
import os
import resource
import subprocess
import sys
import zipfile
from compression import zstd

import numpy as np
import openpyxl
import pyarrow
import pyarrow.parquet
import pytest

from spacy_nerstack.corpus import archives

WORDS, TAGS = ["Eva", "saw", "Lugo"], ["B-PER", "O", "B-LOC"]
COLUMNS = "Eva B-PER\nsaw O\nLugo B-LOC\n"
BOTH = "[Eva]PER saw [Lugo]LOC"
SPANS = [(0, 3, "PER"), (8, 12, "LOC")]
REGIONS = json.dumps([{"start": a, "end": b, "labels": [c]} for a, b, c in SPANS])


def zipped(files):
    with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return data.getvalue()


def workbook(**sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(data := io.BytesIO())
    return data.getvalue()


def as_csv(rows, delimiter=","):
    csv.writer(data := io.StringIO(), delimiter=delimiter).writerows(rows)
    return data.getvalue()


def parquet(columns, features=None):
    metadata = features and {"huggingface": json.dumps({"info": {"features": features}})}
    pyarrow.parquet.write_table(pyarrow.table(columns, metadata=metadata), data := io.BytesIO())
    return data.getvalue()


def test_archives_are_read_as_folders(read):
    assert read(gzip.compress(COLUMNS.encode())).shown == BOTH
    assert read(zstd.compress(COLUMNS.encode())).shown == BOTH
    files = {"b/x.txt": "Ana ran", "b/x.ann": "T1\tPER 0 3\tAna", "b/y.txt": "Not opened yet."}
    files |= {"a.conll.gz": gzip.compress(COLUMNS.encode()), "README": "Hi", "__MACOSX/a": "\0"}
    reading = read(zipped(files))
    assert reading.shown == f"{BOTH} / [Ana]PER ran"
    assert reading.sources == ["a.conll.gz, line 1", "x.ann"]


def test_archives_have_limits(read, monkeypatch):
    monkeypatch.setattr(archives, "MOST_UNPACKED_BYTES", 2**20)
    monkeypatch.setattr(archives, "MOST_MEMBERS", 5)
    half = gzip.compress(b"a" * 600_000)
    for content in (
        half + half,
        zstd.compress(b"a" * 2**21),
        zipped({"a": half, "b": half}),
        zipped({"a": "a" * 2**21}),
    ):
        with pytest.raises(ValueError, match="more than 1 MB"):
            read(content)
    with pytest.raises(ValueError, match="more than 1 MB"):
        read(parquet({"tokens": [["a" * 1000] * 2000]}))
    with pytest.raises(ValueError, match="more than 5 files"):
        read(zipped(dict.fromkeys("abcdef", COLUMNS)))
    with pytest.raises(ValueError, match="nested"):
        read(gzip.compress(gzip.compress(gzip.compress(half))))


@pytest.mark.parametrize(
    "content",
    [
        zipped({"a": COLUMNS}),
        gzip.compress(COLUMNS.encode()),
        zstd.compress(COLUMNS.encode()),
        workbook(),
        parquet({"a": [1]}),
    ],
    ids=["zip", "gz", "zst", "xlsx", "parquet"],
)
def test_a_file_that_was_cut_short_is_called_so(read, content):
    with pytest.raises(ValueError, match="damaged or cut short"):
        read(content[:-12])


def test_a_workbook(read):
    rows = [["Spring batch"], [], [None, "Word", "Tag"], [None, 1984, "B-DATE"], [None, 2.5, "O"]]
    rows += [[], [None, True, "O"], [None, "x", "B"]]
    notes = [["Tag every name that you find."]]
    reading = read(workbook(notes=notes, one=rows, two=list(zip(WORDS, TAGS, strict=True))))
    assert reading.shown == f"[1984]DATE 2.5 / TRUE ?x / {BOTH}"
    assert "sheet one, row 8: tag 'B'" in reading.messages
    assert reading.unread == "Not read: the sheet 'notes'."


def test_a_workbook_of_far_flung_cells_is_refused(read):
    book = openpyxl.Workbook()
    for column in range(1, 11_000):
        book.active.cell(1, column, "x")
    book.active["A2000"] = "x"
    book.save(data := io.BytesIO())
    with pytest.raises(ValueError, match="20,000,000 cells"):
        read(data.getvalue())


ROWS = {
    "label studio": [["annotation_id", "ner", "body"], [4, REGIONS, "Eva saw Lugo"]],
    "tuples": [["Text", "Entities"], ["Eva saw Lugo", str(SPANS)]],
    "spacy's": [["text", "annotations"], ["Eva saw Lugo", str({"entities": SPANS})]],
    "lists": [["", "tokens", "ner_tags"], [0, str(WORDS), json.dumps(TAGS)]],
    "arrays": [["tokens", "tags"], [str(np.array(WORDS)), str(np.array(TAGS))]],
    "strings": [["text", "labels"], [" ".join(WORDS), " ".join(TAGS)]],
    "titled": [["Spring batch"], [], ["sentence", "label"], ["Eva saw Lugo", REGIONS], ["", ""]],
}


@pytest.mark.parametrize("kind", ROWS)
def test_a_text_or_token_list_in_each_row(read, kind):
    for content in (*(as_csv(ROWS[kind], mark) for mark in ",;\t"), workbook(one=ROWS[kind])):
        reading = read(content)
        assert (reading.shown, reading.messages) == (BOTH, "")


def test_label_studios_rows_without_entities(read):
    rows = [["annotation_id", "label", "text"], [1, "", "[1]\nrain"], ["", "", "Not done"]]
    reading = read(as_csv([*rows, [2, REGIONS, "Eva saw Lugo"]]))
    assert reading.shown == f"[ 1 ] \n rain / {BOTH}"
    assert "line 4: text without a finished annotation" in reading.messages
    with pytest.raises(ValueError, match=r"line 3: the list under 'label' is cut short"):
        read(as_csv([rows[0], [1, REGIONS, "Eva saw Lugo"], [2, REGIONS[:30], "Eva"]]))


NAMES = {"names": ["O", "B-PER", "B-LOC"], "_type": "ClassLabel"}


@pytest.mark.parametrize(
    "feature",
    [{"feature": NAMES, "_type": "Sequence"}, {"feature": NAMES, "_type": "List"}, [NAMES]],
)
def test_parquet_tags_get_their_names(read, feature):
    columns = {"tokens": [WORDS, ["a"]], "ner_tags": [[1, 0, 2], [-1]]}
    reading = read(parquet(columns, {"ner_tags": feature}))
    assert reading.shown == f"{BOTH} / ?a"
    assert reading.sources[1] == "data.txt, row 2"


def test_other_parquet_files(read, monkeypatch):
    numbered = parquet({"tokens": [WORDS], "ner_tags": [[1, 0, 2]]})
    with pytest.raises(ValueError, match="--tag-names"):
        read(numbered)
    assert read(numbered, tag_names=NAMES["names"]).shown == BOTH
    assert read(parquet({"word": WORDS, "tag": TAGS})).shown == BOTH
    spans = {"start": [0, 8], "end": [3, 12], "label": [0, 1]}
    features = {"spans": {"_type": "Sequence", "feature": {"label": {"names": ["PER", "LOC"]}}}}
    assert read(parquet({"text": ["Eva saw Lugo"], "spans": [spans]}, features)).shown == BOTH
    monkeypatch.setitem(sys.modules, "pyarrow.parquet", None)
    with pytest.raises(ValueError, match=r"spacy-nerstack\[parquet\]"):
        read(numbered)


@pytest.mark.parametrize(
    ("content", "kind"),
    [
        (b"%PDF-1.7\n\xe2\xe3", "a PDF"),
        (b"\xd0\xcf\x11\xe0\xa1", "old or encrypted Office"),
        (zipped({"[Content_Types].xml": "", "word/document.xml": ""}), "a Word"),
        (gzip.compress(b"a".ljust(257, b"\0") + b"ustar"), "Unpack it first"),
        (bytes(range(256)), "binary data"),
        ('<?xml version="1.0"?>\n<xmi:XMI a="b">\n', "UIMA XMI"),
        ("nlu:\n- intent: go\n  examples: |\n    - to [Lugo](LOC)\n", "Rasa"),
        ("<PER>Eva</PER> saw it\nIt rained\n", "inline XML"),
        ("to [Lugo](LOC) now\nIt rained\n", "inline markup"),
        ("Eva/B-PER saw/O Lugo/B-LOC\nIt/O rained/O\n", "word/TAG"),
        ("Eva saw Lugo.\nIt rained all day, and then it stopped.\n", "text without entity tags"),
        ("id,text\n1,Eva saw Lugo in May\n2,It rained all day long\n", "text without entity tags"),
        ('[{"id": 0, "paragraphs": []}]', "spacy convert"),
        ("Eva B-PER\nran far O\nhome O\n", "Correct the row.$"),
    ],
    ids=lambda value: value if len(value) < 30 and isinstance(value, str) else "",
)
def test_other_files_are_named_and_no_useless_option_is_advised(read, content, kind):
    with pytest.raises(ValueError, match=kind) as error:
        read(content)
    assert "--" not in str(error.value)


def test_parquet_as_databases_write_it(read_folder):
    columns = {
        "TOKENS": [None, ["José".encode(), b"left"]],
        "NER_Tags": [None, [b"B-PER", b"O"]],
        "saved": pyarrow.array([None, 1], pyarrow.timestamp("ns")),
    }
    pyarrow.parquet.write_table(pyarrow.table(columns), data := io.BytesIO())
    beside = {"_SUCCESS": "", "_committed_12": '{"added": []}', "dataset_info.json": "{}"}
    reading = read_folder({"part-0.parquet": data.getvalue(), **beside})
    assert (reading.shown, reading.messages) == ("[José]PER left", "")


def test_neither_of_two_members_with_one_name_is_dropped_in_silence(read):
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        archive.writestr("a.conll", "Ana B-PER\nleft O\n")
        with pytest.warns(UserWarning, match="Duplicate"):
            archive.writestr("a.conll", "Eva B-PER\nleft O\n")
    with pytest.raises(ValueError, match="two different files of one name"):
        read(data.getvalue())


@pytest.mark.heavy
@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the limit on memory")
@pytest.mark.parametrize(
    "unit, megabytes, message",
    [
        (COLUMNS, 200, "10,000,000 lines"),
        ("a ", 200, "a line has over 20,000,000 characters"),
        ("a ", 1, "16,384 columns"),
        (COLUMNS.replace(" ", "longer" * 4 + " "), 200, "Memory ran out. Reading"),
    ],
    ids=["many lines", "one line", "many columns", "within the limits"],
)
@pytest.mark.exhaustive
def test_a_huge_archive_ends_in_a_message(tmp_path, unit, megabytes, message):
    def limit_memory():
        resource.setrlimit(resource.RLIMIT_AS, (2 * 2**30, 2 * 2**30))

    (tmp_path / "a.gz").write_bytes(gzip.compress(unit.encode() * (10**6 // len(unit))) * megabytes)
    command = [sys.executable, "-m", "spacy", "nerstack", "convert", "a.gz", "a.spacy"]
    env = {**os.environ, "OPENBLAS_NUM_THREADS": "1"}  # Each thread reserves memory.
    done = subprocess.run(
        command, cwd=tmp_path, env=env, preexec_fn=limit_memory, capture_output=True, text=True
    )
    assert done.returncode == 1 and message in done.stderr and "Traceback" not in done.stderr
