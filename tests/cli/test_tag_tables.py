"""`tag` on Parquet and other tables, whose rows keep their ids."""

import csv
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import spacy
from typer.testing import CliRunner

from spacy_nerstack import Tagger, read_gold
from spacy_nerstack.cli import app

TEXTS = ["Marta Velden moved to Lisbon.", None, "It rained.", "Owen Pryce\nleft Oslo."]
IDS = [2**62, 5, 6, 7]


@pytest.fixture
def tag(trained, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    seen = pa.array([1, 2, 3, 4], pa.timestamp("ns"))
    pq.write_table(
        pa.table({"id": IDS, "text": TEXTS, "label": list("abcd"), "seen": seen}), "in.parquet"
    )
    return lambda *arguments: CliRunner().invoke(app, ["tag", str(trained("ner")), *arguments])


@pytest.mark.parametrize("cutoff", [None, 0.001])
def test_parquet_gives_the_taggers_entities_with_their_ids(tag, trained, cutoff):
    result = tag("in.parquet", "-o", "out.parquet", *(["--cutoff", str(cutoff)] if cutoff else []))
    assert result.exit_code == 0 and "from the column 'text'" in result.stderr
    table, found = pq.read_table("out.parquet"), Tagger(trained("ner")).tag(TEXTS, cutoff)
    assert table["id"].to_pylist() == [IDS[i] for i in found["text_index"]] != []
    assert table["line"].to_pylist() == (found["text_index"] + 1).tolist()
    for name in ("start", "end", "label"):
        assert table[name].to_pylist() == found[name].tolist()


def test_chosen_columns_keep_their_types_in_each_files_output(tag):
    result = tag(
        "in.parquet",
        "--output-dir",
        "out",
        "--format",
        "parquet",
        "--keep-field",
        "seen",
        "--keep-field",
        "label",
    )
    table = pq.read_table("out/in.parquet")
    assert result.exit_code == 0 and table.column_names[-2:] == ["seen", "input_label"]
    assert table["seen"][0] == pa.scalar(1, pa.timestamp("ns"))
    assert "no column 'nope'" in tag("in.parquet", "--keep-field", "nope").stderr
    assert "Name one with --text-key" in tag("in.parquet", "--text-key", "id").stderr


def test_ids_pass_between_any_two_formats(tag, tmp_path):
    (tmp_path / "in.csv").write_text(f"ID,text\n007,{TEXTS[0]}\n")
    (tmp_path / "in.jsonl").write_text(json.dumps({"text": TEXTS[0], "id": 12}))
    assert json.loads(tag("in.csv").stdout)["id"] == "007"
    assert json.loads(tag("in.parquet").stdout.splitlines()[0])["id"] == IDS[0]
    tag("in.csv", "in.jsonl", "-o", "out.parquet")
    assert pq.read_table("out.parquet")["id"].to_pylist() == ["007", "007", "12", "12"]
    assert "differ from the first" in tag("in.jsonl", "in.csv", "-o", "other.parquet").stderr
    tag("in.jsonl", "-o", "out.csv")
    with (tmp_path / "out.csv").open(encoding="utf-8-sig") as file:
        assert [row["id"] for row in csv.DictReader(file)] == ["12", "12"]
    (doc,) = read_gold("out.csv", spacy.blank("en"))
    assert [ent.text for ent in doc.ents] == ["Marta Velden", "Lisbon"]


def test_a_cut_file_is_an_error_and_no_entities_give_an_empty_table(tag, tmp_path):
    (tmp_path / "cut.parquet").write_bytes((tmp_path / "in.parquet").read_bytes()[:-20])
    assert "cut short" in tag("cut.parquet", "-o", "out.parquet").stderr
    assert not (tmp_path / "out.parquet").exists()
    tag("in.parquet", "-o", "out.parquet", "--cutoff", "1")
    assert pq.read_table("out.parquet").schema.field("id").type == pa.int64()
