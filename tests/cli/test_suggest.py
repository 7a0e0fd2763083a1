import json
import re
from pathlib import Path

import pytest
import spacy
from typer.testing import CliRunner

from benchmarks import annotation_curves
from spacy_nerstack import train
from spacy_nerstack.cli import app
from spacy_nerstack.corpus.options import ReadOptions
from spacy_nerstack.doc_io.tokenizers import FineTokenizer
from spacy_nerstack.pipeline.reader import read_gold
from spacy_nerstack.tasks import streaming
from spacy_nerstack.tasks.outcomes import GoldCorpus
from spacy_nerstack.tasks.suggest import pool
from spacy_nerstack.tasks.suggest.candidates import read_passages
from spacy_nerstack.tasks.tagger import Tagger

SAMPLE = Path(__file__).parents[2] / "sample"


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(*arguments):
    return CliRunner().invoke(app, ["suggest", *map(str, arguments)], catch_exceptions=False)


def suggest(*arguments):
    result = run(*arguments)
    assert result.exit_code == 0, result.output
    return [json.loads(line) for line in result.stdout_bytes.splitlines()]


def offsets(spans, shift=0):
    return [(span.start_char - shift, span.end_char - shift, span.label_) for span in spans]


def labelled(task):
    return [(span["start"], span["end"], span["label"]) for span in task["spans"]]


@pytest.mark.parametrize("kind", ["joint", "stack"])
def test_doubtful_sentences_are_more_often_wrong_than_agreed_ones(trained, sample, kind):
    sentences = [s for split in ("dev", "test") for doc in sample[split] for s in doc.sents]
    gold = {s.text: offsets(s.ents, s.start_char) for s in sentences}
    pool = [trained(kind), SAMPLE / "dev.conll", SAMPLE / "test.conll", "-n", 15]
    pool += ["--annotated", SAMPLE / "train.conll"]  # By default, dev is left out too.
    doubtful, agreed = suggest(*pool), suggest(*pool, "--agreed")
    n_wrong = [sum(labelled(t) != gold[t["text"]] for t in tasks) for tasks in (doubtful, agreed)]
    assert len(doubtful) == len(agreed) == 15 and n_wrong[0] >= n_wrong[1] + 5
    assert all(task["spans"] for task in agreed)
    scores = [task["meta"]["score"] for task in doubtful]
    assert scores == sorted(scores, reverse=True)


def test_agreed_means_that_every_member_finds_the_same(trained):
    nlp = spacy.load(trained("stack"))
    for task in suggest(trained("stack"), SAMPLE / "test.conll", "--agreed", "-n", 10):
        doc = nlp(task["text"], disable=nlp.pipe_names[-1:])
        found = nlp.pipeline[-1][1].member_entities([doc]).values()
        wanted = [(s["token_start"], s["token_end"] + 1, s["label"]) for s in task["spans"]]
        assert all(entities == wanted for (entities,) in found)


def test_output_is_located_in_its_file_and_its_tokens(trained, monkeypatch):
    monkeypatch.setattr(streaming, "WARM_WORDS", 0)
    lines = ["", " Idris Okonde  left Oslo.\tShe said 😀 to Dr. Maya Lind in New\u00a0York.", "Hm"]
    Path("pool.txt").write_text("\n".join(lines), encoding="utf-8")
    assert run(trained("ner"), "pool.txt", "--output", "tasks.jsonl").exit_code == 0
    tasks = list(map(json.loads, Path("tasks.jsonl").read_bytes().splitlines()))
    assert len(tasks) == 3 and any(task["spans"] for task in tasks)
    for task in tasks:
        text, tokens = task["text"], task["tokens"]
        assert lines[task["meta"]["line"] - 1][task["meta"]["offset"] :].startswith(text)
        assert "".join(token["text"] + " " * token["ws"] for token in tokens) == text
        for span in task["spans"]:
            assert tokens[span["token_start"]]["start"] == span["start"]
            assert tokens[span["token_end"]]["end"] == span["end"]


def test_neither_training_sentences_nor_copies_are_suggested(trained):
    assert suggest(trained("ner"), SAMPLE / "train.conll") == []
    test = SAMPLE / "test.conll"
    assert suggest(trained("ner"), test, "--annotated", test) == []
    Path("pool.txt").write_text("".join(f"Zork rose {n} points on Monday.\n" for n in range(30)))
    assert len(suggest(trained("ner"), "pool.txt")) == 1


def test_a_short_shortlist_keeps_the_best(trained, monkeypatch):
    arguments = trained("ner"), SAMPLE / "dev.conll", SAMPLE / "test.conll", "-n", 2
    wanted = suggest(*arguments)
    monkeypatch.setattr(pool, "SHORTLIST", 1)
    assert suggest(*arguments) == wanted


def test_a_bad_record_is_reported_and_the_rest_are_ranked(trained):
    Path("pool.jsonl").write_text('{"text": ""}\n{"txt": "a"}\n{"text": "Zork left."}\n')
    result = run(trained("ner"), "pool.jsonl")
    assert result.exit_code == 1 and "pool.jsonl:2:" in result.stderr
    assert json.loads(result.stdout)["text"] == "Zork left."


def test_a_pipeline_without_probabilities_is_refused():
    spacy.blank("en").to_disk("blank")
    result = run("blank", SAMPLE / "test.conll")
    assert result.exit_code == 1 and "nerstack_joint" in result.stderr


@pytest.mark.parametrize("way", annotation_curves.WAYS)
def test_the_simulation_keeps_to_its_budgets(sample, monkeypatch, way):
    pool = read_gold(SAMPLE / "train.conll", spacy.blank("en"), ReadOptions(sentences_per_doc=1))
    rounds, train = [], annotation_curves.fit

    def noting_train(config, gold, overrides):
        rounds.append(gold)
        return train(config, gold, overrides=overrides)

    monkeypatch.setattr(annotation_curves, "fit", noting_train)
    annotation_curves.simulate("stack", pool, GoldCorpus(sample["dev"]), [500, 1000], 0, way)
    assert [-(-sum(map(len, gold)) // 50) * 50 for gold in rounds] == [500, 1000]
    assert set(rounds[0]) < set(rounds[1]) and len(set(rounds[1])) == len(rounds[1])


def test_an_existing_output_is_never_replaced(trained):
    Path("next.jsonl").write_text("corrected")
    result = run(trained("ner"), SAMPLE / "test.conll", "--output", "next.jsonl")
    assert "may hold corrections" in result.stderr
    assert Path("next.jsonl").read_text() == "corrected"


def test_whole_files_give_offsets_into_the_file(trained):
    text = "It rained.\r\n\r\nZorka Melnik flew to Tavira.\r\n"
    Path("in").mkdir(), Path("in/a.txt").write_bytes(text.encode()), Path("in/a.ann").touch()
    tasks = suggest(trained("ner"), "in", "--whole-files", "--sentences", "--glob", "*.txt")
    assert len(tasks) == 2 and all(text[t["meta"]["offset"] :].startswith(t["text"]) for t in tasks)


def test_a_record_that_would_stall_the_tokenizer_is_bad(trained):
    Path("pool.txt").write_text("!" * 8000 + "\nZork left.")
    result = run(trained("ner"), "pool.txt")
    assert "pool.txt:1:" in result.stderr and json.loads(result.stdout)["text"] == "Zork left."


def test_a_number_or_an_address_is_not_cut_at_its_stop(trained):
    nlp = spacy.load(trained("ner"))
    doc = FineTokenizer(nlp.vocab)("It rose by 1.16 at example.org today. Then it fell.")
    texts = [sentence.text for sentence in read_passages(Tagger(nlp), [doc])]
    assert texts == ["It rose by 1.16 at example.org today.", "Then it fell."]


def test_a_model_of_lines_gets_short_lines_whole():
    lines = [f"Sent by Dr. {name}. Phone : none" for name in ("Holt", "Lind", "Okonde", "Ruiz")]
    text = "\n".join(lines * 6)
    spans = [[m.start(1), m.end(1), "PER"] for m in re.finditer(r"Dr\. (\w+)", text)]
    records = ({"text": f"{text}\n{end}", "label": spans} for end in ("Bye", "End", "Over"))
    Path("forms.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
    nlp = train("forms.jsonl", lang="en", model="ner")
    short, long = "Seen by Ward. Sent home. Phone : none", "It was a long day. " * 30
    found = read_passages(Tagger(nlp), [nlp.make_doc(f"{short}\n{long}")])
    assert [sentence.text for sentence in found] == [short, *["It was a long day."] * 30]


def test_whole_files_are_offered_whole_with_their_scores(trained):
    Path("in").mkdir()
    names = [f"Zork{letter} Melnik{letter}" for letter in "abcdefghijklmnopqrstuvwxy"]
    texts = {f"{n}.txt": f" It rained.\r\n\r\n{n} flew to Tavira.\r\n" for n in names}
    for name, text in texts.items():
        Path("in", name).write_bytes(text.encode())
    tasks = suggest(trained("ner"), "in", "--whole-files")
    assert len(tasks) == 20 and all(task["text"] == texts[task["meta"]["file"]] for task in tasks)
    entities = spacy.load(trained("ner"))(tasks[0]["text"]).ents
    assert labelled(tasks[0]) == offsets(entities) != []
    assert [s["score"] for s in tasks[0]["spans"]] == [round(e._.confidence, 4) for e in entities]


@pytest.mark.parametrize("tool, output", [("excel", "next.xlsx"), ("brat", "next")])
def test_a_whole_text_comes_back_as_it_was_suggested(trained, tool, output):
    Path("a.txt").write_bytes(b"Mira Holt flew to Lisbon.\r\nLisbon Airways and Mira\nHolt met.")
    (task,) = suggest(trained("ner"), "a.txt", "--whole-files")
    assert (
        run(trained("ner"), "a.txt", "--whole-files", "--tool", tool, "-o", output).exit_code == 0
    )
    nlp, messages = spacy.blank("xx"), []
    (doc,) = read_gold(output, nlp, ReadOptions(accept_suggestions=True))
    assert offsets(doc.ents) == labelled(task)
    (doc,) = read_gold(output, nlp, notify=messages.append)
    assert not doc.ents and any("unchanged suggestion" in message for message in messages)


def test_without_a_model_each_kind_of_text_is_offered():
    kinds = ["Invoice {} is due today", "Patient {} has a cough", "Flight {} left the gate"]
    lines = [kinds[(n > 90) + (n > 95)].format(n) for n in range(100)]
    Path("pool.csv").write_text("\n".join(["text", *lines]))
    tasks = suggest("--no-model", "pool.csv", "--whole-files", "-n", 3)
    assert {task["text"].split()[0] for task in tasks} == {"Invoice", "Patient", "Flight"}
    assert not any(task["spans"] for task in tasks)
