"""What spaCy and a config may expect of the ensemble and the stacker."""

import pytest
import spacy
from spacy.cli._util import app
from spacy.tokens import Doc
from typer.testing import CliRunner

from spacy_nerstack.hmm.ensemble import Ensemble
from spacy_nerstack.hmm.transformation import Transformation
from spacy_nerstack.stacking.stacker import Stacker
from tests.pipeline.stacks import examples_of, fit, respelt

NAMES = ["nerstack_hmm", "nerstack_stacker"]
TEXT = "Mira Holt flew to New York."


@spacy.registry.misc("tests.FirstLetters.v1")
def first_letters(size: int):
    return Transformation(words=lambda word: word[:size])


def cut_to(size):
    return {"transformations": {"lexicalised": {"@misc": "tests.FirstLetters.v1", "size": size}}}


@pytest.mark.parametrize("name", NAMES)
def test_update_returns_the_losses(sample, name):
    pipe, examples = fit(sample["dev"]).get_pipe(name), examples_of(sample["dev"])
    assert pipe.update(examples) == {name: 0.0}
    losses = {"other": 1.0}
    assert pipe.update(examples, drop=0.1, sgd=None, losses=losses) is losses
    assert losses == {"other": 1.0, name: 0.0}


def test_predict_never_refits(sample, monkeypatch):
    nlp = fit(sample["dev"], hmm={"entities_from": "suffixes", "spans_key": "tnt"})
    fits = [pipe.fit for _, pipe in nlp.pipeline]
    nlp.update(examples_of(sample["train"]))
    with monkeypatch.context() as patch:
        patch.delattr(Ensemble, "fit")
        patch.delattr(Stacker, "fit")
        for _, pipe in nlp.pipeline:
            assert len(pipe.predict([nlp.make_doc(TEXT)]).spans.bounds)
    nlp.get_pipe("nerstack_stacker").refit()
    assert all(pipe.fit is not old for (_, pipe), old in zip(nlp.pipeline, fits, strict=True))


def test_a_loaded_model_is_not_refitted_on_an_earlier_corpus(sample):
    nlp = fit(sample["dev"])
    saved = nlp.to_bytes(exclude=["vocab"])
    nlp.update(examples_of(sample["train"]))
    assert nlp.from_bytes(saved).to_bytes(exclude=["vocab"]) == saved


@pytest.mark.parametrize("name", NAMES)
def test_added_labels_are_kept_or_refused(sample, tmp_path, name):
    nlp = fit(sample["train"])
    pipe, expected = nlp.get_pipe(name), [ent.text for ent in nlp(TEXT).ents]
    known = pipe.labels
    assert [pipe.add_label(label) for label in ("PER", "AWARD", "AWARD")] == [0, 1, 0]
    with pytest.raises(ValueError, match="must be a string"):
        pipe.add_label(3)
    pipe.initialize(lambda: examples_of(sample["train"]), nlp=nlp, labels=["GENE", "LOC"])
    if name == "nerstack_hmm":
        nlp.get_pipe("nerstack_stacker").initialize(lambda: examples_of(sample["train"]))
    nlp.to_disk(tmp_path)
    loaded = spacy.load(tmp_path)
    assert loaded.get_pipe(name).labels == pipe.labels == (*known, "AWARD", "GENE")
    assert [ent.text for ent in loaded(TEXT).ents] == expected
    assert loaded.get_pipe(name).add_label("GENE") == 0
    with pytest.raises(ValueError, match="cannot take the new label"):
        loaded.get_pipe(name).add_label("DRUG")


@pytest.mark.parametrize("name", NAMES)
def test_debug_model_says_that_there_is_no_network(trained, name):
    result = CliRunner().invoke(app, ["debug", "model", str(trained("stack") / "config.cfg"), name])
    assert isinstance(result.exception, SystemExit)
    assert "holds a Model" in " ".join(result.output.split())


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ({}, {"train_share": 0.1}),
        ({}, {"beam": 2}),
        ({}, {"transformations": {"lexicalised": {"triggers": 2}}}),
        ({}, {"transformations": {"backwards": {"@misc": "spacy-nerstack.Identity.v1"}}}),
        (cut_to(4), cut_to(2)),
    ],
)
def test_an_ensemble_with_other_settings_is_refused(sample, one, other):
    ours, theirs = (fit(sample["dev"], hmm=settings) for settings in (one, other))
    with pytest.raises(ValueError, match="but the config says"):
        ours.get_pipe("nerstack_hmm").from_bytes(theirs.get_pipe("nerstack_hmm").to_bytes())
    ours.remove_pipe("nerstack_hmm")
    ours.add_pipe("nerstack_hmm", source=theirs, first=True)
    with pytest.raises(ValueError, match="ensemble that it was trained with"):
        ours(TEXT)


def test_an_ensemble_with_other_counts_is_refused(sample):
    nlp = fit(sample["dev"])
    # The same tags, and words of the same lengths.
    docs = [respelt(doc, lambda word: word[::-1]) for doc in sample["dev"]]
    nlp.get_pipe("nerstack_hmm").initialize(lambda: examples_of(docs))
    with pytest.raises(ValueError, match="ensemble that it was trained with"):
        nlp(TEXT)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("back_off", 0),
        ("legal_paths", False),
        ("rows", "known"),
        ("folds", 3),
        ("fixed_members", ["ner"]),
    ],
)
def test_a_config_that_contradicts_the_table_is_refused(trained, name, value):
    with pytest.raises(ValueError, match=f"trained with {name} = "):
        spacy.load(trained("stack"), config={f"components.nerstack_stacker.{name}": value})


def annotated(nlp, label, **user_data):
    words, tags = ["We", "saw", "Zorblat", "."], ["O", "O", f"B-{label}", "O"]
    return Doc(nlp.vocab, words, ents=tags, user_data=user_data)


def models(nlp):
    return [pipe.to_bytes() for _, pipe in nlp.pipeline]


def test_a_corrected_annotation_replaces_the_old_one(sample):
    blank = spacy.blank("en")
    wrong, right = annotated(blank, "PER"), annotated(blank, "LOC")
    nlp = fit([*sample["dev"], wrong, wrong])
    for doc in (right, wrong, right):
        nlp.update(examples_of([doc]))
        assert models(nlp) == models(fit([*sample["dev"], doc]))


def test_annotations_that_belong_together_all_stay(sample):
    blank = spacy.blank("en")
    docs = [*sample["dev"], annotated(blank, "PER"), annotated(blank, "LOC")]
    nlp = fit(docs)
    for doc in docs:  # As in an epoch of minibatches.
        nlp.update(examples_of([doc]))
    nlp.update(examples_of([other := annotated(blank, "ORG", nerstack_labels=["ORG"])]))
    assert models(nlp) == models(fit([*docs, other]))
