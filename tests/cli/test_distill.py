import json
import random
import re
import textwrap
from pathlib import Path

import pytest
import spacy
from typer.testing import CliRunner

from spacy_nerstack import distill, evaluate, read_gold, train
from spacy_nerstack.cli import app
from spacy_nerstack.evaluation.metrics import phrase_scores
from spacy_nerstack.joint import student
from spacy_nerstack.tasks.distill import raw_parts
from spacy_nerstack.tasks.distill.run import distill_into
from tests.conftest import SPLITS

pytestmark = pytest.mark.slow

SYLLABLES = [consonant + vowel for consonant in "bdgklmnrstv" for vowel in "aeiou"]
NAME = {"TEXT": {"REGEX": "^[A-Z][a-z]+$"}}
PLACE = {"TEXT": {"REGEX": "^[A-Z][a-z]+burg$"}}
PERSON = {"TEXT": {"REGEX": "^[A-Z][a-z]+son$"}}


def sentences(count, seed):
    """Texts and their spans. The names are made up, so a model must generalise."""
    choice = random.Random(seed)

    def word(ending=""):
        return "".join(choice.choices(SYLLABLES, k=3)) + ending

    for _ in range(count):
        text, spans = f"The {word()}", []
        for lead, ending, label in choice.sample(
            [("met", "son", "PER"), ("flew to", "burg", "LOC"), ("bought", "ol", "DRUG")], 2
        ):
            text, name = f"{text} {lead} ", word(ending).title()
            spans.append((len(text), len(text) + len(name), label))
            text += f"{name} and {word()}"
        yield f"{text}.", spans


def write_raw(path, count=400, seed=0):
    Path(path).write_text("".join(f"{text}\n" for text, _ in sentences(count, seed)))


def write_gold(path, count, seed, labels=("PER", "LOC")):
    records = (
        {"text": text, "label": [span for span in spans if span[2] in labels]}
        for text, spans in sentences(count, seed)
    )
    Path(path).write_text("".join(json.dumps(record) + "\n" for record in records))


def ruler(**patterns):
    nlp = spacy.blank("xx")
    rules = [{"label": label, "pattern": [token]} for label, token in patterns.items()]
    nlp.add_pipe("entity_ruler").add_patterns(rules)
    return nlp


def command(*arguments, fails=False):
    result = CliRunner().invoke(app, ["distill", *map(str, arguments)])
    assert result.exit_code == fails, result.output
    assert fails or not result.exception
    return result.output


def f1(model, path):
    nlp = spacy.load(model) if isinstance(model, str) else model
    return phrase_scores(evaluate(nlp, read_gold(path, nlp))).f1


def labelled(output):
    files = Path(output, "labelling/labels").glob("*.jsonl")
    return [json.loads(line) for file in files for line in file.read_bytes().splitlines()]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(student, "WANTED_TOKENS", 15_000)
    ruler(PER=PERSON, LOC=PLACE).to_disk("ruler")
    write_raw("raw.txt")
    write_gold("dev.jsonl", 40, 2)
    write_gold("test.jsonl", 60, 3)


@pytest.mark.exhaustive
def test_a_ruler_teaches_without_any_annotation():
    Path("raw.txt").write_text(Path("raw.txt").read_text() + "The zyxwvut met Qwertson once.\n" * 2)
    output = command("ruler", "raw.txt", "-o", "out")
    assert "Agreement with the teacher" in output and "F1" not in output
    assert f1("out/model-best", "test.jsonl") > 0.95
    nlp = spacy.load("out/model-best")
    assert (nlp.lang, nlp.pipe_names) == ("xx", ["nerstack_joint"])
    assert 0.5 < nlp("The man met Ragoson and left.").ents[0]._.confidence <= 1
    saved = [file.read_bytes() for file in Path("out/model-best").rglob("*") if file.is_file()]
    saved.append(repr(nlp.get_pipe("nerstack_joint").get_state()).encode())
    assert not any(b"zyxwvut" in data or b"Qwertson" in data for data in saved)


def test_gold_adds_its_own_label_and_the_table_has_three_rows():
    every = ("PER", "LOC", "DRUG")
    for name, count, seed in (("gold", 30, 1), ("dev", 40, 2), ("test", 60, 3)):
        write_gold(f"{name}.jsonl", count, seed, every)
    output = command("ruler", "raw.txt", "--gold", "gold.jsonl", "--dev", "dev.jsonl", "-o", "out")
    rows = dict(re.findall(r"(?m)^(Teacher|Student|Gold only) +\S+ +\S+ +([\d.]+) +[\d,]+", output))
    assert list(rows) == ["Teacher", "Student", "Gold only"]
    assert rows["Teacher"] == f"{100 * f1('ruler', 'dev.jsonl'):.1f}"
    assert rows["Student"] == f"{100 * f1('out/model-last', 'dev.jsonl'):.1f}"
    assert f1("out/model-last", "test.jsonl") > 0.95 > f1("ruler", "test.jsonl")

    command("ruler", "raw.txt", "-o", "out")
    assert not Path("out/train.spacy").exists()


def test_dev_text_is_not_learnt_however_it_is_spaced():
    lines = [text.replace(".", " .") + "\n" for text, _ in sentences(40, 2)]
    Path("copies.txt").write_text("".join(lines))
    without = command("ruler", "raw.txt", "--dev", "dev.jsonl", "-o", "a")
    with_copies = command("ruler", "raw.txt", "copies.txt", "--dev", "dev.jsonl", "-o", "b")
    learnt = re.search(r"over [\d,]+ tokens", without)[0]
    assert learnt in with_copies and f"dev: {len(''.join(lines).split())} tokens" in with_copies
    assert "also in the gold or dev" in command(
        "ruler", "copies.txt", "--dev", "dev.jsonl", "-o", "c", fails=True
    )


def test_labels_are_matched_on_dev_or_renamed():
    ruler(PERSON=PERSON, GPE=PLACE, NUM={"TEXT": "The"}).to_disk("other")
    output = command("other", "raw.txt", "--dev", "dev.jsonl", "-o", "out")
    assert "PERSON is read as PER" in output and "Only the teacher has NUM" in output
    assert spacy.load("out/model-best").get_pipe("nerstack_joint").labels == ("LOC", "NUM", "PER")
    command("other", "raw.txt", "-o", "out", "--rename", "NUM=", "--rename", "GPE=PLACE")
    assert spacy.load("out/model-best").get_pipe("nerstack_joint").labels == ("PERSON", "PLACE")

    ruler(NUM={"TEXT": "The"}).to_disk("unrelated")
    assert "--rename" in command(
        "unrelated", "raw.txt", "--dev", "dev.jsonl", "-o", "x", fails=True
    )
    assert not Path("x/labelling/labels").exists()


def test_a_harmful_teacher_leaves_the_gold_model_as_the_best():
    ruler(LOC=PERSON, PER=PLACE).to_disk("swapped")
    write_gold("gold.jsonl", 20, 1)
    output = command(
        "swapped", "raw.txt", "--gold", "gold.jsonl", "--dev", "dev.jsonl", "-o", "out"
    )
    assert "model-best is the gold-only model" in output
    assert f1("out/model-best", "test.jsonl") > 0.9 > f1("out/model-last", "test.jsonl")


def test_a_second_run_labels_only_what_is_missing(monkeypatch):
    monkeypatch.setattr(raw_parts, "PART_CHARACTERS", 10_000)
    command("ruler", "raw.txt", "-o", "out")
    model = Path("out/model-best/nerstack_joint/model").read_bytes()
    lost, *kept = Path("out/labelling/labels").glob("*.jsonl")
    times = [path.stat().st_mtime_ns for path in kept]
    lost.unlink()
    output = command("ruler", "raw.txt", "-o", "out")
    assert f"skipped: {len(kept)} of {len(kept) + 1}" in output and len(kept) > 2
    assert [path.stat().st_mtime_ns for path in kept] == times
    assert Path("out/model-best/nerstack_joint/model").read_bytes() == model


def test_many_batches_and_tight_limits_still_learn(monkeypatch):
    for name, value in {"BATCH_TOKENS": 1000, "MAX_FEATURES": 300, "MAX_WORDS": 100}.items():
        monkeypatch.setattr(student, name, value)
    monkeypatch.setattr("spacy_nerstack.tasks.distill.teacher_labels._PART_CHARACTERS", 2000)
    nlp = distill(ruler(PER=PERSON, LOC=PLACE), "raw.txt", show=lambda line: None)
    state = nlp.get_pipe("nerstack_joint").get_state()
    assert len(state["chains"]["entities"]["keys"]) <= 300
    assert len(state["resources"]["corpus_words"]["keys"]) == 100
    assert f1(nlp, "test.jsonl") > 0.95


def test_our_own_pipeline_teaches(trained, sample):
    Path("news.txt").write_text("\n".join(doc.text for doc in sample["test"]))
    files = {"gold": SPLITS["train"], "dev": SPLITS["dev"]}  # With parts of speech.
    results = distill_into(Path("out"), trained("ner"), "news.txt", **files, show=lambda line: None)
    assert phrase_scores(results["Student"].outcome).f1 > 0.6


def test_wrapped_lines_are_joined_and_long_texts_cut(monkeypatch):
    monkeypatch.setattr(raw_parts, "LONGEST_TEXT", 1000)
    paragraphs = [" ".join(text for text, _ in sentences(n, n)) for n in (10, 12, 60)]
    Path("book.txt").write_text("\n\n".join(textwrap.fill(text, 72) for text in paragraphs))
    command("ruler", "book.txt", "-o", "out")
    texts = [record["text"] for record in labelled("out")]
    assert texts[:2] == paragraphs[:2] and "".join(texts[2:]) == paragraphs[2]
    assert all(len(text) <= 1000 and text.rstrip().endswith(".") for text in texts)


def test_a_fine_teacher_passes_on_its_tokenizer():
    fine = {"@tokenizers": "spacy-nerstack.FineTokenizer.v1", "whole_ids": True}
    nlp = spacy.blank("xx", config={"nlp": {"tokenizer": fine}})
    nlp.add_pipe("entity_ruler").add_patterns([{"label": "PER", "pattern": [PERSON]}])
    assert distill(nlp, "raw.txt", show=lambda line: None).config["nlp"]["tokenizer"] == fine


def test_spans_inside_tokens_choose_the_fine_tokenizer():
    nlp = ruler(PER=PERSON)
    nlp.tokenizer.infix_finditer = re.compile("_").finditer
    Path("raw.txt").write_text(Path("raw.txt").read_text().replace("met ", "met_"))
    student = distill(nlp, "raw.txt", show=lambda line: None)
    assert [ent.text for ent in student("The man met_Ragoson and left.").ents] == ["Ragoson"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["nowhere", "raw.txt"], "not a pipeline"),
        (["ruler", "missing.txt"], "does not exist"),
        (["ruler", "empty.txt"], "no text"),
        (["ruler", "latin.txt"], "--encoding"),
        (["ruler", "plain.txt"], "no entities"),
        (["ruler", "raw.txt", "--rename", "PER"], "PERSON=PER"),
        (["ruler", "."], "lies in the input"),
    ],
)
def test_bad_input_is_named(arguments, message):
    Path("empty.txt").write_text("\n")
    Path("latin.txt").write_bytes("Señor Ragoson\nplain\n".encode("cp1252"))
    Path("plain.txt").write_text("nothing to find\n")
    assert message in command(*arguments, "-o", "out", fails=True)
    assert not Path("out/model-best").exists()


def test_a_foreign_model_is_not_replaced():
    ruler(PER=NAME).to_disk("mine")
    Path("out").mkdir()
    Path("mine").rename("out/model-best")
    assert "not from this command" in command("ruler", "raw.txt", "-o", "out", fails=True)
    assert spacy.load("out/model-best").pipe_names == ["entity_ruler"]


def nested_spans(spans):
    """Each flight holds its place."""
    return spans + [(a - len("flew to "), b, "TRIP") for a, b, label in spans if label == "LOC"]


@pytest.mark.parametrize("source", ["teacher", "gold"])
def test_nested_spans_are_carried(source):
    for name, count, seed in (("gold", 30, 1), ("dev", 30, 2)):
        lines = (
            json.dumps({"text": t, "label": nested_spans(s)}) for t, s in sentences(count, seed)
        )
        Path(f"{name}.jsonl").write_text("\n".join(lines))
    teacher, trip = spacy.blank("xx"), [{"TEXT": "flew"}, {"TEXT": "to"}, PLACE]
    patterns = [{"label": "TRIP", "pattern": trip}, {"label": "PER", "pattern": [PERSON]}]
    if source == "teacher":
        patterns.append({"label": "LOC", "pattern": [PLACE]})
        teacher.add_pipe("span_ruler", config={"spans_key": "sc"}).add_patterns(patterns)
        student = distill(teacher, "raw.txt", show=lambda line: None)
    else:
        teacher.add_pipe("entity_ruler").add_patterns(patterns)
        distill(
            teacher, "raw.txt", "out", gold="gold.jsonl", dev="dev.jsonl", show=lambda line: None
        )
        student = spacy.load("out/model-last")
    doc = student("The man flew to Ragoburg and left.")
    assert [ent.text for ent in doc.ents] == ["flew to Ragoburg"]
    assert {(span.text, span.label_) for span in doc.spans["sc"]} == {
        ("flew to Ragoburg", "TRIP"),
        ("Ragoburg", "LOC"),
    }


def test_spans_that_cross_are_not_learnt():
    teacher = spacy.blank("xx")
    rules = {"A": [{"TEXT": "met"}, PERSON], "B": [PERSON, {"TEXT": "and"}], "LOC": [PLACE]}
    patterns = [{"label": label, "pattern": pattern} for label, pattern in rules.items()]
    teacher.add_pipe("span_ruler").add_patterns(patterns)
    student = distill(teacher, "raw.txt", show=lambda line: None)
    assert [e.text for e in student("The man flew to Ragoburg and left.").ents] == ["Ragoburg"]


@pytest.mark.exhaustive
def test_a_dask_cluster_gives_the_same_student(monkeypatch):
    distributed = pytest.importorskip("distributed")
    monkeypatch.setattr(raw_parts, "PART_CHARACTERS", 5000)
    ruler(PER=PERSON, LOC=PLACE).to_disk("teacher")
    write_raw("raw.txt")
    command("teacher", "raw.txt", "-o", "here")
    settings = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with distributed.LocalCluster(host="127.0.0.1", **settings) as cluster:
        command("teacher", "raw.txt", "-o", "there", "--scheduler", cluster.scheduler_address)
    assert len(list(Path("there/labelling/labels").glob("*.jsonl"))) > 2
    here, there = (Path(name, "model-best/nerstack_joint/model") for name in ("here", "there"))
    assert here.read_bytes() == there.read_bytes()


def test_a_teacher_is_not_scored_on_text_that_it_may_have_learnt():
    def output(*more):
        return command("teacher", "raw.txt", "--gold", "gold.jsonl", "-o", "out", *more)

    def is_scored(text):
        return bool(re.search(r"(?m)^Teacher +[\d.]+ +[\d.]+", text))

    write_gold("gold.jsonl", 60, 1)
    train("gold.jsonl", "teacher", lang="xx", model="ner", dev="dev.jsonl")
    assert not is_scored(text := output()) and "it has learnt" in text
    assert "The student's F1 is" in text
    assert is_scored(text := output("--dev", "dev.jsonl")) and "not scored" not in text
    Path("teacher/train.spacy").unlink()
    assert not is_scored(text := output()) and "not at hand" in text


def test_a_student_is_not_scored_on_its_own_gold():
    output = command("ruler", "raw.txt", "--gold", "dev.jsonl", "--dev", "dev.jsonl", "-o", "out")
    assert "F1 is" not in output and "say nothing of new text" in output
