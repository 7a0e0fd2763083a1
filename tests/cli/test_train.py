from pathlib import Path

import numpy as np
import pytest
import spacy
from spacy.cli.train import train as spacy_train
from typer.testing import CliRunner

from spacy_nerstack.cli import app
from spacy_nerstack.pipeline.reader import read_gold

pytestmark = pytest.mark.slow

SAMPLE = Path(__file__).parents[2] / "sample"
TRAIN, DEV = SAMPLE / "train.conll", SAMPLE / "dev.conll"


def train(*arguments):
    return CliRunner().invoke(app, ["train", *map(str, arguments)])


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_one_command_trains_and_spacy_train_repeats_it(folder, sample, monkeypatch):
    result = train(TRAIN, "--lang", "en", "--output", "out", "--training.seed", "3")
    assert result.exit_code == 0, result.output
    for expected in (
        "First sentence",
        "Documents: 1",
        "All are learnt",
        "Precision",
        'spacy.load("out/model-best")',
    ):
        assert expected in result.stdout
    nlp = spacy.load("out/model-best")
    assert (nlp.lang, nlp.config["training"]["seed"]) == ("en", 3)
    assert f"{100 * nlp.meta['performance']['ents_f']:.1f}" in result.stdout.split("All")[-1]
    written = read_gold("out/train.spacy", nlp)
    assert sum(map(len, written)) == sum(map(len, sample["train"]))

    monkeypatch.chdir("out")
    spacy_train("config.cfg", folder / "again")
    again = spacy.load(folder / "again/model-best")
    assert nlp.meta["performance"]["ents_f"] > 0.5
    last = spacy.load(folder / "again/model-last").get_pipe("nerstack_joint")
    assert last.to_bytes() == nlp.get_pipe("nerstack_joint").to_bytes()
    assert again.get_pipe("nerstack_joint").fitted.calibration == last.fitted.calibration


@pytest.mark.parametrize("model", ["hmm", "stack", "ner"])
def test_models_dev_files_and_word_lists(folder, model):
    (folder / "towns.txt").write_text("Lugo\nLa Paz\n")
    result = train(TRAIN, "--dev", DEV, "-o", "out", "--model", model, "--word-list", "towns.txt")
    assert result.exit_code == 0, result.output
    config = spacy.load("out/model-best").config
    assert config["paths"]["word_lists"] == [str(folder / "towns.txt")]
    assert "Held out" not in result.stdout


def test_one_sentence_trains_with_a_warning(folder):
    (folder / "a.conll").write_text("Eva B-PER\nran O\n")
    result = train("a.conll", "-o", "out")
    assert result.exit_code == 0, result.output
    assert "too little data" in result.stderr and "Overlap: 1 of 1" in result.stdout


def test_each_label_coverage_is_in_the_dev_set(folder):
    for label in ("PER", "LOC"):
        rows = (f"{label}{i} B-{label}\nis O\nhere O\n\n" for i in range(30))
        (folder / label).write_text("".join(rows))
    result = train("PER", "LOC", "-o", "out", "--labels", "PER=PER", "--labels", "LOC=LOC")
    assert result.exit_code == 0, result.output
    dev = read_gold("out/dev.spacy", spacy.blank("xx"))
    assert {doc.user_data["nerstack_labels"][0] for doc in dev} == {"PER", "LOC"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([TRAIN, "-o", "out", "--model", "crf"], "neither a config file"),
        ([TRAIN, "-o", "out", "--sed", "1"], "no option --sed"),
        ([TRAIN, "-o", "out", "--trainig.seed", "1"], "trainig"),
        ([TRAIN, "-o", "out", "--training.max_steps", "many"], "max_steps"),
        ([TRAIN, "-o", "out", "--vectors", "no_such_vectors"], "no_such_vectors"),
        ([TRAIN, "-o", "out", "--ner-column", "0"], "no entities"),
        ([TRAIN, "-o", "mine"], "not from this command"),
        (["mine/train.spacy", "-o", "mine"], "would be replaced"),
        (["mine", "-o", "mine/out"], "lies in the input"),
    ],
)
def test_errors_come_before_anything_is_written(folder, arguments, message):
    (folder / "mine").mkdir()
    (folder / "mine/train.spacy").write_text("precious")
    result = train(*arguments)
    assert result.exit_code == 1
    assert "Error: " in result.stderr and message in result.stderr
    assert [path.name for path in folder.rglob("*")] == ["mine", "train.spacy"]
    assert (folder / "mine/train.spacy").read_text() == "precious"


def test_a_sourced_model_is_never_replaced(folder):
    assert train(DEV, "-o", "old", "--model", "ner").exit_code == 0
    config = spacy.util.load_config("old/config.cfg")
    config["components"]["nerstack_joint"] = {"source": "old/model-best"}
    config.to_disk("more.cfg")
    assert "would be replaced" in train(TRAIN, "-o", "old", "--model", "more.cfg").stderr
    assert train(TRAIN, "-o", "new", "--model", "more.cfg").exit_code == 0


def test_vectors_are_checked_before_anything_is_written(folder):
    nlp = spacy.blank("en")
    nlp.to_disk("none")
    for i, word in enumerate(["London", "Lisbon", "the", "in"]):
        nlp.vocab.set_vector(word, np.eye(4, dtype="f")[i])
    nlp.to_disk("some")
    options = DEV, "-o", "out", "--vectors"
    assert "no word vectors" in train(*options, "none", "--lang", "en").stderr
    assert "need --lang en" in train(*options, "some").stderr
    assert "uses no vectors" in train(*options, "some", "--lang", "en", "--model", "stack").stderr
    assert not (folder / "out").exists()
    assert train(*options, "some", "--lang", "en").exit_code == 0
    assert "cluster" in spacy.load("out/model-best").get_pipe("nerstack_joint").describe(500)


def test_labels_that_are_symbols(folder):
    (folder / "food.conll").write_text("Eat O\npizza B-🍕\nfor O\nten B-$\n\n" * 5, "utf-8")
    assert train("food.conll", "-o", "out", "--strict").exit_code == 0
    assert spacy.load("out/model-best").get_pipe("nerstack_joint").labels == ("$", "🍕")
