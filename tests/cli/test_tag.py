import gzip
import json
import os
import signal
import subprocess
import sys
import time
from compression import zstd
from contextlib import closing
from pathlib import Path

import psutil
import pytest
import spacy
from typer.testing import CliRunner

from spacy_nerstack.cli import app
from spacy_nerstack.doc_io.tokenizers import FINE_TOKENIZER
from spacy_nerstack.pipeline.reader import read_gold
from spacy_nerstack.tasks import raw_text, streaming
from spacy_nerstack.tasks.input_files import find_input_files
from spacy_nerstack.tasks.loading import SavedPipeline
from spacy_nerstack.tasks.tag import workers
from spacy_nerstack.tasks.tag.archive import plan_tasks
from spacy_nerstack.tasks.tag.cluster import run_on_dask
from spacy_nerstack.tasks.tag.job import TagJob
from spacy_nerstack.tasks.tag.run import tag_to_folder

pytestmark = pytest.mark.slow

# Notes each load and each lone word. Some words make it fail, or end its process.
CODE = """
import os, pathlib, signal
from spacy.language import Language

HERE = pathlib.Path.cwd()

@Language.factory("tripwire")
def make_tripwire(nlp, name):
    with (HERE / "loads").open("a") as loads:
        print(os.getpid(), file=loads)

    def tripwire(doc):
        if len(doc) == 1:
            with (HERE / "seen").open("a") as seen:
                print(doc.text, file=seen)
        if doc.text == "DIE":
            os.kill(os.getpid(), signal.SIGKILL)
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


@pytest.mark.parametrize("kind", ["joint", "stack", "fine"])
def test_output_equals_the_python_api(trained, sample, kind, monkeypatch):
    model = "fine" if kind == "fine" else trained(kind)
    if kind == "fine":
        config = {"nlp": {"tokenizer": {"@tokenizers": FINE_TOKENIZER}}}
        spacy.load(trained("ner"), config=config, exclude=["tokenizer"]).to_disk(model)
    texts = [sentence.text for doc in sample["test"] for sentence in doc.sents]
    wanted = [
        [
            (e.start_char, e.end_char, e.label_, e.text, pytest.approx(e._.confidence, abs=1e-4))
            for e in doc.ents
        ]
        for doc in spacy.load(model).pipe(texts)
    ]
    monkeypatch.setattr(raw_text, "_CHUNK", 2000)
    monkeypatch.setattr(streaming, "WARM_WORDS", 50)
    found = records(tag(model, write("in.txt", "\n".join(texts))))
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
    assert [line.split()[0] for line in result.stderr.splitlines()[:-2]] == [
        f"a.jsonl:{line}:" for line in range(2, 9)
    ]
    assert "--encoding" in result.stderr and "no such word" in result.stderr


def test_utf16_is_never_tagged_as_if_it_were_utf8(ruler):
    result = tag(ruler, write("a.txt", "one\ntwo\n".encode("utf-16")))
    assert result.exit_code == 1 and all("error" in record for record in records(result))
    assert "NUL" in result.stderr and "--encoding utf-16" in result.stderr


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
    monkeypatch.setattr(streaming, "WARM_WORDS", 100)
    pipeline = SavedPipeline(str(save_ruler(tmp_path / "model"))).absolute()
    result = tag(pipeline.name, write("a.txt", many_lines(3000)))
    assert all(len(record["ents"]) == 1 for record in records(result))
    strings = workers.load_pipeline(pipeline, pipeline.checksum()).nlp.vocab.strings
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
        ("in/a.txt --output in/a.jsonl", "not as this command wrote it"),
        ("in/a.txt --output-dir s3://bucket/out", "is a URL"),
        ("in/a.txt --output-dir s3://bucket/out --dask", "is a URL"),
        ("in/a.txt --output s3://bucket/out.jsonl", "is a URL"),
        ("in/a.txt --output MODEL/config.cfg", "part of the pipeline"),
        ("in/a.txt --output-dir MODEL/out", "pipeline's own folder"),
        ("in --glob *.md", "no files that match"),
        ("in/a.txt --paragraphs --whole-files", "not both"),
    ],
)
def test_refusals_lose_nothing(ruler, tmp_path, arguments, message):
    write("in/a.jsonl", '{"text": "x"}'), write("in/a.txt", "x"), write("gold.conll", "x O")
    write("array.json", '[\n{"text": "x"}\n]')
    result = tag(ruler, *arguments.replace("MODEL", str(ruler)).split())
    assert result.exit_code == 1 and message in result.stderr
    assert (tmp_path / "in/a.jsonl").read_text() == '{"text": "x"}'
    assert sorted(path.name for path in tmp_path.iterdir()) == ["array.json", "gold.conll", "in"]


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


def test_the_local_cluster_admits_only_the_run_that_started_it(ruler):
    distributed = pytest.importorskip("distributed")
    sources = find_input_files([Path(write("a.txt", many_lines(3)))], (), output=None)
    tasks = plan_tasks(TagJob(SavedPipeline(str(ruler))), sources, Path("out"))
    with closing(run_on_dask(tasks, Path("out"), None, 1)) as running:
        assert next(running)[1].n_records == 3
        place = distributed.get_client().scheduler.address.partition("://")[2]
        for protocol, security in ("tcp", None), ("tls", distributed.Security.temporary()):
            with pytest.raises(OSError):
                distributed.Client(f"{protocol}://{place}", security=security, timeout=1)


def entities_in(path):
    lines = Path(path).read_bytes().splitlines()
    return [entity["text"] for line in lines for entity in json.loads(line)["ents"]]


@pytest.mark.parametrize("old", ["", '"ents": [{"ents": "}"}] ,', '"\\u0065nts":1,"ents":2,'])
def test_carried_fields_come_out_as_they_went_in(ruler, old):
    fields = ['"big": 1e400', '"long":0.10000000000000000000001', f'"id": {"7" * 5000}']
    fields += ['"in": {"ents": -0.0, "q\\"": "\\u00e9"}', '"text" : "No"']
    result = tag(ruler, "-", stdin=f"{{{old}{', '.join(fields)}}}")
    assert result.stdout == f"""{{{", ".join(fields)}, "ents": []}}\n"""


def test_whole_files_have_offsets_into_the_file(ruler):
    text = '\r\n{"a note"\r\n\r\nSeen in São Paulo\r\n'
    write("in/a.txt", text), write("in/b.txt", text.encode("utf-8-sig")), write("in/c.txt", "")
    write("in/a.ann", "T1"), write("in/deep/d.txt.gz", gzip.compress(text.encode()))
    found = records(tag(ruler, "in", "--whole-files", "--glob", "**/*.txt", "--glob", "deep/*.gz"))
    assert [record["file"] for record in found] == ["a.txt", "b.txt", "c.txt", "deep/d.txt.gz"]
    assert [record["text"] for record in found] == [text, text, "", text]
    assert [e["start"] for record in found for e in record["ents"]] == [text.index("São")] * 3


def test_linked_folders_are_tagged_and_namesakes_told_apart(ruler):
    write("in/a.txt", "one"), write("elsewhere/a.txt", "two")
    Path("in/link").symlink_to("../elsewhere")
    assert [record["file"] for record in records(tag(ruler, "in"))] == ["a.txt", "link/a.txt"]
    found = records(tag(ruler, "in/a.txt", "elsewhere/a.txt"))
    assert [record["file"] for record in found] == ["in/a.txt", "elsewhere/a.txt"]
    assert "input folder" in tag(ruler, "in", "--output-dir", "elsewhere/out").stderr


def test_records_past_the_limits_are_bad_and_those_within_are_tagged(ruler):
    def nested(depth):
        return f'{{"text": "{"[" * 600}", "a": {"[" * (depth - 1)}{"]" * (depth - 1)}}}'

    stalling = ["!" * 8000, "x" + "'s" * 4000, "a:" * 4000, "😀" * 8000 + "." * 2000]
    harmless = ["-" * 8000, "." * 8000, "(" + "a/b+" * 4000 + ").", "中，" * 4000, "! " * 4000]
    bad = [nested(501), nested(990), nested(100_000), *(json.dumps({"text": t}) for t in stalling)]
    good = [nested(500), *(json.dumps({"text": text}) for text in harmless)]
    result = tag(ruler, write("a.jsonl", "\n".join(bad + good)))
    errors = [record.get("error", "") for record in records(result)]
    assert all("Nested over 500" in error for error in errors[:3])
    assert all("too many symbols" in error for error in errors[3:7])
    assert errors[7:] == [""] * len(good)


def test_a_relabelled_entity_has_no_confidence(trained):
    nlp, text = spacy.load(trained("ner")), "Idris Okonde opened a shelter in Oslo."
    first, last = nlp(text).ents
    ruler = nlp.add_pipe("entity_ruler", config={"overwrite_ents": True})
    ruler.add_patterns([{"label": "CITY", "pattern": last.text}])
    nlp.to_disk("ruled")
    (record,) = records(tag("ruled", "-", stdin=text))
    assert [(entity["label"], entity["confidence"]) for entity in record["ents"]] == [
        (first.label_, pytest.approx(first._.confidence, abs=1e-4)),
        ("CITY", None),
    ]


@pytest.mark.parametrize("name", ["out.jsonl", "out.conll"])
@pytest.mark.parametrize("first_line", [b"Oslo", "São Paulo".encode(), b"\xff"])
def test_its_own_output_is_replaced_and_stays_private(ruler, name, first_line):
    tag(ruler, write("a.txt", first_line + b"\nx"), "--output", name)
    Path(name).chmod(0o600)
    assert tag(ruler, write("a.txt", "Again"), "--output", name).exit_code == 0
    assert "Again" in Path(name).read_text() and Path(name).stat().st_mode & 0o777 == 0o600


def test_a_redirected_stdout_is_added_to_unless_it_is_the_input(ruler):
    command = [sys.executable, "-m", "spacy", "nerstack", "tag", ruler, write("a.txt", "x")]
    with Path(write("log", "before\n")).open("ab") as log:
        subprocess.run([*command, "-o", "/dev/stdout"], stdout=log, check=True)
        assert subprocess.run([*command, "log"], stdout=log).returncode == 1
    assert Path("log").read_bytes() == b"before\n" + tag(ruler, "a.txt").stdout_bytes


def test_messages_carry_no_escape_codes(ruler):
    write("in/\x1b[2J.jsonl", "{")
    for arguments in (["in"], ["in", "--output-dir", "out"], ["\x1b[2J"]):
        assert "\\x1b[2J" in tag(ruler, *arguments).stderr


@pytest.mark.parametrize("cause", ["foreign", "edited", "other input"])
def test_the_output_folder_loses_nothing(ruler, cause):
    write("in/a.txt", "São Paulo"), write("in/b.txt", "x")
    if cause == "foreign":
        write("out/a.jsonl", "mine")
    elif cause == "edited":  # To the same size, and with the same time.
        tag(ruler, "in/a.txt", "--output-dir", "out")
        time_written = Path("out/a.jsonl").stat().st_mtime_ns
        write("out/a.jsonl", Path("out/a.jsonl").read_bytes().replace(b"LOC", b"ORG"))
        os.utime("out/a.jsonl", ns=(time_written, time_written))
        write("in/a.txt", "In São Paulo")
    else:
        write("other/a.txt", "São Pedro")
        os.utime("other/a.txt", (0, 0)), os.utime("in/a.txt", (0, 0))
        tag(ruler, "other", "--output-dir", "out")
    before = Path("out/a.jsonl").read_bytes()
    result = tag(ruler, "in", "--output-dir", "out")
    assert result.exit_code == 1 and "a.txt is not tagged" in result.stderr
    assert Path("out/a.jsonl").read_bytes() == before and Path("out/b.jsonl").exists()
    Path("out/a.jsonl").unlink()
    assert tag(ruler, "in", "--output-dir", "out").exit_code == 0
    assert entities_in("out/a.jsonl") == ["São Paulo"]


def test_a_moved_archive_is_not_tagged_again(ruler):
    tag(ruler, Path(write("in/a.txt", "x")).parent, "--output-dir", "out")
    assert "1 of 1 files" in tag(ruler, Path("in").rename("moved"), "--output-dir", "out").stderr


def test_a_stop_between_receipt_and_output_is_resumed(ruler, monkeypatch):
    def replace(path, target, replace=Path.replace):
        if target.suffix == ".jsonl":
            raise OSError("The disk is full.")
        replace(path, target)

    tag(ruler, write("a.txt", "Oslo"), "--output-dir", "out")
    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", replace)
        assert tag(ruler, write("a.txt", "São Paulo"), "--output-dir", "out").exit_code == 1
    assert tag(ruler, "a.txt", "--output-dir", "out").exit_code == 0
    assert entities_in("out/a.jsonl") == ["São Paulo"]


@pytest.mark.parametrize("end", [-30, 0])
def test_a_file_that_became_truncated_loses_its_old_output(ruler, end):
    packed = gzip.compress(many_lines(99).encode())
    assert tag(ruler, write("a.txt.gz", packed), "--output-dir", "out").exit_code == 0
    assert tag(ruler, write("a.txt.gz", packed[:end]), "--output-dir", "out").exit_code == 1
    assert not Path("out/a.jsonl").exists()


def test_python_callers_get_the_outputs_from_several_processes(ruler):
    for number in range(20):
        write(f"in/{number:02}.txt", many_lines(number))
    write("in/05.txt.gz", "broken"), Path("in/05.txt").unlink()
    job = TagJob(SavedPipeline(str(ruler)))
    summary = tag_to_folder(job, [Path("in")], Path("out"), n_process=2)
    wanted = [number for number in range(20) if number != 5]
    assert [len(entities_in(path)) for path in summary.outputs] == wanted
    assert (summary.n_records, summary.n_problems) == (sum(wanted), 1)
    assert tag_to_folder(job, [Path("in")], Path("out")) == summary


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_signal_leaves_no_worker_and_sigterm_no_draft(ruler, number):
    command = [sys.executable, "-m", "spacy", "nerstack", "tag", ruler, "-", "-o", "out/a.jsonl"]
    with subprocess.Popen([*command, "--n-process", "2"], stdin=subprocess.PIPE) as process:
        while not any(draft.stat().st_size for draft in Path().glob("out/.partial-*/*")):
            process.stdin.write(b"x\n" * 3000)
            process.stdin.flush()
        children = psutil.Process(process.pid).children()
        process.send_signal(number)
        process.wait()
    assert len(children) >= 2
    for _ in range(600):
        if not any(map(is_alive, children)):
            break
        time.sleep(0.1)
    assert not any(map(is_alive, children))
    if number == signal.SIGTERM:
        assert process.returncode == 128 + number and not list(Path("out").iterdir())


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_a_dead_process_is_a_plain_error(tripwire):
    result = tag(*tripwire, write("a.txt", "DIE"), "--n-process", 2)
    assert result.exit_code == 1 and "worker process died" in result.stderr


def test_dask_repeats_no_finished_file_and_checks_its_inputs_and_folder(tripwire):
    distributed = pytest.importorskip("distributed")
    finished = [f"word{number}" for number in range(8)]
    for word in finished:
        write(f"in/{word}.txt", word)
    write("in/b.txt", "KILL"), write("in/gone.txt", "x")

    class OneByOne(distributed.Client):
        """Loses an input after planning, and has the fatal file wait for all the others."""

        def map(self, function, tasks, **options):
            Path("in/gone.txt").unlink(missing_ok=True)
            others = super().map(function, tasks[1:], **options)
            distributed.wait(others)
            return super().map(function, tasks[:1], **options) + others

    def hide_the_folder():
        exists = Path.exists
        Path.exists = lambda path: "unshared" not in path.parts and exists(path)

    settings = {"n_workers": 1, "threads_per_worker": 1, "dashboard_address": None}
    with distributed.LocalCluster(host="127.0.0.1", **settings) as cluster:
        arguments = [*tripwire, "in", "--scheduler", cluster.scheduler_address, "--output-dir"]
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(distributed, "Client", OneByOne)
            result = tag(*arguments, "out")
        assert result.exit_code == 1 and "gone.txt: No such file" in result.stderr
        assert "Records tagged: 9. Problems: 1." in result.stderr and Path("killed").exists()
        assert sorted(w for w in Path("seen").read_text().split() if "word" in w) == finished
        with cluster.get_client() as client:
            client.run(hide_the_folder)
        result = tag(*arguments, "unshared")
    assert result.exit_code == 1 and "cannot see the output folder" in result.stderr
    assert not list(Path("unshared").glob("*.jsonl"))


@pytest.mark.parametrize(
    "pattern, wanted",
    [
        ("2024/**/*.txt", ["2024/a.txt", "2024/may/1/c.txt", "2024/may/b.txt"]),
        ("**/may/*.txt", ["2024/may/b.txt", "2025/may/e.txt"]),
        ("may/**", ["2024/may/1/c.txt", "2024/may/b.txt", "2024/may/d.log", "2025/may/e.txt"]),
        ("*.log", ["2024/may/d.log"]),
    ],
)
def test_two_stars_match_folders_of_any_depth(ruler, pattern, wanted):
    for name in ("a.txt", "may/b.txt", "may/1/c.txt", "may/d.log", "../2025/may/e.txt"):
        write(os.path.normpath(f"in/2024/{name}"), "São Paulo")
    assert [record["file"] for record in records(tag(ruler, "in", "--glob", pattern))] == wanted


def test_zstandard_is_read_as_gzip_is(ruler):
    data = zstd.compress(b'{"text": "x"}\n') + zstd.compress('{"text": "São Paulo"}'.encode())
    write("in/a.jsonl.zst", data), write("in/cut.txt.ZST", data[:-3]), write("in/no.txt.zst", "x")
    result = tag(ruler, "in", "--output-dir", "out")
    assert "cut.txt.ZST" in result.stderr and "no.txt.zst" in result.stderr
    assert [path.name for path in Path("out").glob("*.jsonl")] == ["a.jsonl"]
    lines = Path("out/a.jsonl").read_text().splitlines()
    assert [len(json.loads(line)["ents"]) for line in lines] == [0, 1]
