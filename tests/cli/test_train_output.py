"""What training leaves on disk: no lost model, and no word of the data in a pipeline."""

import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import spacy
from spacy.cli.train import train as spacy_train
from spacy.tokens import DocBin
from typer.testing import CliRunner

import spacy_nerstack
from spacy_nerstack import train
from spacy_nerstack.cli import app
from tests.conftest import ROOT, SPLITS

pytestmark = pytest.mark.slow

DEV = SPLITS["dev"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in Path(folder).rglob("*")}


def saved_strings(model):
    return set(json.loads(Path(model, "vocab/strings.json").read_text("utf-8")))


@spacy.registry.callbacks("tests.interrupt")
def interrupt():
    def before_update(nlp, progress):
        if progress["step"] == 1:
            raise KeyboardInterrupt

    return before_update


def test_an_interrupted_run_changes_nothing():
    train(DEV, "out", model="hmm")
    before = contents("out")
    overrides = {"training.before_update": {"@callbacks": "tests.interrupt"}}
    with pytest.raises(KeyboardInterrupt):
        train(SPLITS["test"], "out", model="hmm", overrides=overrides)
    assert contents("out") == before


def test_a_second_run_replaces_only_what_the_first_wrote():
    command = ["train", str(DEV), "--model", "hmm", "--output", "hmm"]
    for _ in range(2):
        result = CliRunner().invoke(app, command)
        assert result.exit_code == 0, result.output
    assert not any(noise in result.stdout for noise in ("\x1b", "learn rate", "partial"))
    nlp = spacy.load("hmm/model-best")
    assert Path(nlp.config["paths"]["train"]).samefile("hmm/train.spacy")
    assert b"partial" not in b"".join(filter(None, contents("hmm").values()))
    nlp.add_pipe("sentencizer")
    nlp.to_disk("hmm/model-best")
    before = contents("hmm")
    assert "model-best is not from this command" in CliRunner().invoke(app, command).stderr
    assert contents("hmm") == before


def test_a_foreign_model_is_never_replaced():
    Path("out").mkdir()
    spacy.blank("en").to_disk("out/model-last")
    with pytest.raises(ValueError, match="model-last is not from this command"):
        train(DEV, "out", model="hmm")


@pytest.mark.parametrize("name", ["hmm", "stack", "ner", "joint"])
def test_the_shipped_configs_save_labels_and_no_words(trained, name):
    nlp = spacy.load(trained(name))
    assert saved_strings(trained(name)) <= {label for _, p in nlp.pipeline for label in p.labels}
    doc = nlp("Marta Velden moved to Lisbon.")
    assert doc.ents and all(ent.label_ for ent in doc.ents)
    assert all(token.tag_ for token in doc) == (name == "joint")


def test_a_users_config_and_saving_again_keep_no_words():
    Path("a.conll").write_text("Patient O\nBrandvold B-PER\nleft O\n\nEva B-PER\nran O\n")
    nlp = train("a.conll", "out", model="hmm", overrides={"training.before_to_disk": None})
    nlp.to_disk("again")
    for model in ("out/model-best", "out/model-last", "again"):
        files = [data for path, data in contents(model).items() if data and path.name != "model"]
        assert b"brandvold" not in b"".join(files).lower()


def test_vectors_rulers_and_sourced_components_work_without_the_words(sample):
    source = spacy.blank("en")
    source.vocab.set_vector("zebra", np.ones(4, "f"))
    source.add_pipe("morphologizer")
    source.add_pipe("tagger")
    source.initialize(lambda: [spacy.training.Example(doc, doc) for doc in sample["dev"]])
    source.add_pipe("span_ruler").add_patterns([{"label": "PET", "pattern": "Rex", "id": "dog"}])
    source.to_disk("source")
    config = spacy.util.load_config(ROOT / "configs/hmm.cfg")
    config["nlp"]["pipeline"] += source.pipe_names
    config["components"].update({name: {"source": "source"} for name in source.pipe_names})
    config["training"]["frozen_components"] = source.pipe_names
    config.to_disk("own.cfg")
    settings = {"paths.train": str(DEV), "paths.dev": str(DEV), "initialize.vectors": "source"}
    spacy_train("own.cfg", "out", overrides={"nlp.lang": "en", **settings})
    assert "zebra" in saved_strings("out/model-best")
    nlp = spacy.load("out/model-best")
    doc, wanted = nlp("Rex saw a zebra"), source("Rex saw a zebra")
    assert [(t.tag_, t.pos_) for t in doc] == [(t.tag_, t.pos_) for t in wanted]
    assert [(span.label_, span.id_) for span in doc.spans["ruler"]] == [("PET", "dog")]
    assert doc[3].vector.tolist() == [1, 1, 1, 1]


def test_feature_settings_can_be_overridden():
    key = "components.nerstack_joint.model.entity_features.upstream"
    for name in ("ner", "joint"):
        config = spacy.util.load_config(ROOT / f"configs/{name}.cfg", overrides={key: ["LEMMA"]})
        assert spacy.util.dot_to_object(config, key) == ["LEMMA"]
    command = ["train", str(DEV), "-o", "out", "--model", "ner", f"--{key}", '["SHAPE"]']
    assert CliRunner().invoke(app, command).exit_code == 0
    assert spacy.util.dot_to_object(spacy.load("out/model-best").config, key) == ["SHAPE"]


def test_the_public_names_are_imported_lazily():
    assert all(getattr(spacy_nerstack, name).__name__ == name for name in spacy_nerstack.__all__)
    program = "import sys, spacy_nerstack; assert not {'spacy', 'numba'} & sys.modules.keys()"
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.parametrize("name", ["train.spacy", "dev.spacy"])
@pytest.mark.parametrize("when", ["before", "during"])
def test_edited_data_is_never_replaced(name, when):
    def edit():
        DocBin(docs=[spacy.blank("en")("My own edit")]).to_disk(f"out/{name}")
        edited.update({p: data for p, data in contents("out").items() if "partial" not in str(p)})

    train(DEV, "out", model="hmm")
    edited = {}
    if when == "before":
        edit()
    with pytest.raises(ValueError, match=name):
        train(DEV, "out", model="hmm", show=lambda line: line == "Training..." and edit())
    assert contents("out") == edited


def closing_lines(files, **settings):
    lines = []
    train(files, lang="en", show=lines.append, **settings)
    return "\n".join(lines).rpartition("\nAll ")[2]


def test_a_score_on_learnt_text_is_not_given_as_one_on_new_text():
    assert "F1 is" not in closing_lines(DEV, dev=DEV, model="hmm")
    mixed = closing_lines(DEV, dev=[DEV, SPLITS["test"]], model="hmm")
    unseen = closing_lines(DEV, dev=SPLITS["test"], model="hmm")
    assert "too high" in mixed and "too high" not in unseen
    assert re.findall("F1 is .*", mixed) == re.findall("F1 is .*", unseen) != []


def test_nor_if_a_sourced_tagger_has_learnt_what_is_held_out(capsys):
    train(DEV, "first", lang="en", model="ner", dev=SPLITS["test"])
    Path("first").rename("moved")
    config = spacy.util.load_config(ROOT / "configs/ner.cfg")
    config["components"]["nerstack_joint"] = {"source": "moved/model-best"}
    config.to_disk("more.cfg", interpolate=False)
    assert "say nothing of new text" in closing_lines(DEV, model="more.cfg", dev_share=0.3)
    Path("moved/train.spacy").unlink()
    closing_lines(DEV, model="more.cfg", dev_share=0.3)
    assert "not at hand" in capsys.readouterr().err


def test_a_report_says_when_it_cannot_tell_what_was_learnt():
    train(DEV, lang="en", model="hmm").to_disk("model")
    assert "may have learnt" in CliRunner().invoke(app, ["report", "model", str(DEV)]).stderr
