import gzip
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import spacy
from typer.testing import CliRunner

from spacy_nerstack.cli import app
from spacy_nerstack.pipeline.reader import read_gold
from spacy_nerstack.tasks import raw_text
from spacy_nerstack.tasks.loading import SavedPipeline
from spacy_nerstack.tasks.tag import stream

# Notes each load, fails on one word, and has its process killed the first time it sees another.
CODE = """
import os, pathlib, signal
from spacy.language import Language

HERE = pathlib.Path.cwd()

@Language.factory("tripwire")
def make_tripwire(nlp, name):
    with (HERE / "loads").open("a") as loads:
        print(os.getpid(), file=loads)

    def tripwire(doc):
        if doc.text == "FAIL":
            raise RuntimeError("no such word")
        if doc.text == "KILL" and not (HERE / "killed").exists():
            drafts = [path.stat().st_size for path in HERE.glob("out/.partial-*/b.jsonl")]
            (HERE / "killed").write_text(f"{drafts[0] > 0} {(HERE / 'out/b.jsonl').exists()}")
            os.kill(os.getpid(), signal.SIGKILL)
        return doc

    return tripwire
"""


def save_ruler(path, name="São Paulo"):
    nlp = spacy.blank("xx")
    patterns = [{"label": "LOC", "pattern": name}, {"label": "ORG", "pattern": "Yes ! Bank"}]
    nlp.add_pipe("entity_ruler").add_patterns(patterns)
    nlp.to_disk(path)
    return path


@pytest.fixture(scope="module")
def ruler(tmp_path_factory):
    return save_ruler(tmp_path_factory.mktemp("ruler"))


@pytest.fixture
def tripwire(tmp_path, tmp_path_factory):
    code = tmp_path_factory.getbasetemp() / "tripwire.py"
    code.write_text(CODE)
    spacy.util.import_file("python_code", code)
    nlp = spacy.load(save_ruler(tmp_path / "model"))
    nlp.add_pipe("tripwire")
    nlp.to_disk(tmp_path / "model")
    (tmp_path / "loads").unlink()
    return tmp_path / "model", "--code", code


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def tag(*arguments, stdin=None):
    return CliRunner().invoke(app, ["tag", *map(str, arguments)], stdin, catch_exceptions=False)


def records(result):
    return [json.loads(line) for line in result.stdout_bytes.splitlines()]


def write(name, data):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(data if isinstance(data, bytes) else data.encode())
    return name


def many_lines(count, mark=""):
    return "".join(f"{mark} line {n} from São Paulo\n" for n in range(count))


@pytest.mark.parametrize("kind", ["joint", "stack"])
def test_output_equals_the_python_api(trained, sample, kind, monkeypatch):
    texts = [sentence.text for doc in sample["test"] for sentence in doc.sents]
    wanted = [
        [
            (e.start_char, e.end_char, e.label_, e.text, pytest.approx(e._.confidence, abs=1e-4))
            for e in doc.ents
        ]
        for doc in spacy.load(trained(kind)).pipe(texts)
    ]
    monkeypatch.setattr(raw_text, "_CHUNK", 2000)
    monkeypatch.setattr(stream, "WARM_WORDS", 50)
    found = records(tag(trained(kind), write("in.txt", "\n".join(texts))))
    assert [record["text"] for record in found] == texts
    assert [[tuple(e.values()) for e in record["ents"]] for record in found] == wanted
    assert sum(map(len, wanted)) > 30


def test_entities_in_a_span_group_are_written_too(trained):
    name = spacy.load(trained("ner")).pipe_names[-1]
    config = {"components": {name: {"spans_key": "found"}}}
    spacy.load(trained("ner"), config=config).to_disk("grouped")
    path = write("in.txt", "Idris Okonde opened a shelter in Oslo.")
    assert records(tag("grouped", path)) == records(tag(trained("ner"), path))
    assert records(tag("grouped", path))[0]["ents"]


def test_jsonl_keeps_other_fields_and_offsets_count_code_points(ruler):
    line = r'{"id": 12345678901234567890, "body": "😀\r\n São Paulo", "half": "\ud83d"}'
    (record,) = records(tag(ruler, "-", "--text-key", "body", stdin=line))
    entity = {"start": 4, "end": 13, "label": "LOC", "text": "São Paulo", "confidence": None}
    assert record == {**json.loads(line), "ents": [entity]}


@pytest.mark.parametrize(
    "name, save, options",
    [
        ("a.txt", lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"), []),
        ("a.txt", lambda text: text.replace("\n", "\r").encode(), []),
        ("a.txt", lambda text: text.encode("utf-16"), ["--encoding", "utf-16"]),
        ("a.txt.gz", lambda text: gzip.compress(text.encode()), []),
    ],
)
def test_text_as_people_save_it(ruler, name, save, options):
    found = records(tag(ruler, write(name, save("São Paulo\n\n \nNo\n")), *options))
    assert [(r["line"], r["text"], len(r["ents"])) for r in found] == [
        (1, "São Paulo", 1),
        (4, "No", 0),
    ]


def test_paragraphs(ruler):
    found = records(tag(ruler, write("a.txt", "\none\ntwo\n \n\nthree"), "--paragraphs"))
    assert [(r["line"], r["text"]) for r in found] == [(2, "one\ntwo"), (6, "three")]


def test_bad_records_keep_their_place_and_name_their_line(tripwire, monkeypatch):
    monkeypatch.setattr(raw_text, "MAX_RECORD", 100)
    good = b'{"text": "fine"}'
    bad = [b"{oops", b"[1]", b'{"text": 3}', b'{"text": "S\xe3o"}', rb'{"text": "\ud83d"}']
    bad += [b'{"text": "FAIL"}', b'{"text": "%s"}' % (b"long " * 90)]
    result = tag(*tripwire, write("a.jsonl", b"\n".join([good, *bad, good])))
    assert result.exit_code == 1
    assert [r.get("line", r.get("text")) for r in records(result)] == ["fine", *range(2, 9), "fine"]
    assert [line.split()[0] for line in result.stderr.splitlines()[:-1]] == [
        f"a.jsonl:{line}:" for line in range(2, 9)
    ]
    assert "--encoding" in result.stderr and "no such word" in result.stderr


def test_utf16_is_never_tagged_as_if_it_were_utf8(ruler):
    result = tag(ruler, write("a.txt", "one\ntwo\n".encode("utf-16")))
    assert result.exit_code == 1 and all("error" in record for record in records(result))


def test_conll_reads_back(ruler):
    path = write("a.txt", "# São Paulo  is far . Ask Yes ! Bank\nNo\n")
    assert tag(ruler, path, "--output", "out.conll").exit_code == 0
    docs = read_gold("out.conll", spacy.blank("xx"))
    assert [sentence.text for doc in docs for sentence in doc.sents] == [
        "# São Paulo is far .",
        "Ask Yes ! Bank",
        "No",
    ]
    assert [ent.text for doc in docs for ent in doc.ents] == ["São Paulo", "Yes ! Bank"]


def test_conll_has_the_joint_taggers_parts_of_speech(trained):
    text = "The shelter opened in Oslo."
    result = tag(trained("joint"), write("a.txt", text), "--format", "conll")
    rows = [line.split("\t")[:2] for line in result.stdout.strip().splitlines()]
    assert rows == [[token.text, token.tag_] for token in spacy.load(trained("joint"))(text)]


def test_the_vocabulary_stops_growing(tmp_path, monkeypatch):
    monkeypatch.setattr(raw_text, "_CHUNK", 5000)
    monkeypatch.setattr(stream, "WARM_WORDS", 100)
    pipeline = SavedPipeline(str(save_ruler(tmp_path / "model"))).absolute()
    result = tag(pipeline.name, write("a.txt", many_lines(3000)))
    assert all(len(record["ents"]) == 1 for record in records(result))
    strings = stream._load(pipeline, pipeline.checksum())[0].nlp.vocab.strings
    assert "50" in strings and "500" not in strings


def test_processes_keep_the_order(ruler):
    path = write("a.txt", many_lines(15_000))
    command = [sys.executable, "-m", "spacy", "nerstack", "tag", ruler, path, "--n-process", "2"]
    assert subprocess.check_output(command) == tag(ruler, path).stdout_bytes


def test_a_rerun_skips_only_what_is_still_current(tmp_path):
    model = save_ruler(tmp_path / "model")
    write("in/a.txt", "São Paulo"), write("in/deep/a.jsonl", '{"text": "Oslo"}\n{')
    outputs = [tmp_path / "out/a.jsonl", tmp_path / "out/deep/a.jsonl"]

    def rewritten():
        for path in filter(os.path.exists, outputs):
            os.utime(path, (0, 0))
        result = tag(model, "in", "--output-dir", "out")
        assert result.exit_code == 1 and "deep/a.jsonl:2:" in result.stderr
        return [path.stat().st_mtime > 0 for path in outputs]

    assert rewritten() == [True, True]
    assert rewritten() == [False, False]
    write("in/a.txt", "Oslo")
    assert rewritten() == [True, False]
    outputs[1].unlink()
    assert rewritten() == [False, True]
    save_ruler(model, "Oslo")
    assert rewritten() == [True, True]
    assert json.loads(outputs[0].read_text())["ents"][0]["text"] == "Oslo"


def test_a_file_cut_short_gives_no_output_and_stops_no_other(ruler, tmp_path):
    write("in/a.txt.gz", gzip.compress(many_lines(9000).encode())[:-30]), write("in/b.txt", "x")
    result = tag(ruler, "in", "--output-dir", "out")
    assert result.exit_code == 1 and "a.txt.gz" in result.stderr
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == [".nerstack", "b.jsonl"]


@pytest.mark.parametrize(
    "arguments, message",
    [
        ("in/a.jsonl --output in/a.jsonl", "also an input"),
        ("in/a.jsonl --output-dir in", "is an input"),
        ("in --output-dir in/out", "lies in the input folder"),
        ("in --output-dir out", "would both be written"),
        ("in/a.txt --dask", "--output-dir"),
        ("in/a.txt --encoding klingon", "klingon"),
        ("missing.txt", "does not exist"),
        ("array.json", "JSON array"),
        ("gold.conll", "holds annotation"),
    ],
)
def test_refusals_lose_nothing(ruler, tmp_path, arguments, message):
    write("in/a.jsonl", '{"text": "x"}'), write("in/a.txt", "x"), write("gold.conll", "x O")
    write("array.json", '[\n{"text": "x"}\n]')
    result = tag(ruler, *arguments.split())
    assert result.exit_code == 1 and message in result.stderr
    assert (tmp_path / "in/a.jsonl").read_text() == '{"text": "x"}'


def test_dask_output_equals_one_process_though_a_worker_is_killed(tripwire, tmp_path):
    distributed = pytest.importorskip("distributed")
    for name in "acde":
        write(f"in/{name}.txt", many_lines(50, name))
    write("in/b.txt", many_lines(5000) + "KILL\n" + many_lines(50))
    settings = {"n_workers": 2, "threads_per_worker": 2, "dashboard_address": None}
    with distributed.LocalCluster(host="127.0.0.1", **settings) as cluster:
        arguments = [*tripwire, "in", "--output-dir", "out", "--scheduler"]
        assert tag(*arguments, cluster.scheduler_address).exit_code == 0
        assert "5 of 5 files" in tag(*arguments, cluster.scheduler_address).stderr
    # At the kill a draft was half written, and the output was not to be seen.
    assert (tmp_path / "killed").read_text() == "True False"
    loads = (tmp_path / "loads").read_text().split()
    assert 2 <= len(loads) == len(set(loads)) and str(os.getpid()) not in loads
    outputs = sorted(set((tmp_path / "out").iterdir()) - {tmp_path / "out/.nerstack"})
    assert [path.name for path in outputs] == [f"{name}.jsonl" for name in "abcde"]
    assert b"".join(path.read_bytes() for path in outputs) == tag(*tripwire, "in").stdout_bytes


def test_dask_starts_a_local_cluster(ruler, tmp_path):
    pytest.importorskip("distributed")
    path = write("a.txt", many_lines(3))
    assert tag(ruler, path, "--output-dir", "out", "--dask", "--n-process", 1).exit_code == 0
    assert (tmp_path / "out/a.jsonl").read_bytes() == tag(ruler, path).stdout_bytes
