import pickle
import random

import pytest
import spacy
from spacy.cli.train import train
from spacy.tokens import Doc, Span
from spacy.training import Example

from spacy_nerstack.doc_io.gold import without_annotation
from spacy_nerstack.storage import container
from tests.conftest import ROOT, SPLITS
from tests.pipeline.stacks import examples_of, f1, fit, respelt

pytestmark = pytest.mark.slow

TEXT = "Mira Holt flew  to New York."
FOUND = [("Mira Holt", "PER"), ("New York", "LOC")]


def entities(doc):
    return [(ent.text, ent.label_) for ent in doc.ents]


def test_factory_defaults_are_the_shipped_config_and_training_repeats(sample, trained):
    ours, shipped = fit(sample["train"]), spacy.load(trained("stack"))
    assert ours.config["components"] == shipped.config["components"]
    assert ours.to_bytes(exclude=["vocab"]) == fit(sample["train"]).to_bytes(exclude=["vocab"])
    assert entities(ours(TEXT)) == FOUND
    assert f1(ours, sample["dev"]) > 0.65


@pytest.mark.parametrize("config", ["paper_stack", "paper_stack_boundaries"])
def test_the_papers_configs(sample, trained, config):
    nlp = spacy.load(trained(config))
    assert f1(nlp, sample["dev"]) > 0.5
    doc = nlp.make_doc(TEXT)
    doc.set_ents([Span(doc, 6, 7, "X")], blocked=[doc[1:2]], default="unmodified")
    assert [ent.text for ent in nlp(doc).ents] == ["Mira", "New", "York"]


@pytest.mark.parametrize("config", ["paper_stack", "paper_stack_boundaries"])
def test_the_papers_configs_restore_no_case(trained, config):
    assert spacy.load(trained(config)).get_pipe("nerstack_hmm").ensemble.truecaser is None


@pytest.mark.parametrize("rewrite", [str.lower, str.upper])
def test_docs_in_one_case_keep_most_of_the_f1(sample, trained, rewrite):
    nlp = spacy.load(trained("stack"))
    assert f1(nlp, [respelt(doc, rewrite) for doc in sample["test"]]) > 0.7 * f1(
        nlp, sample["test"]
    )


def overconfidence(nlp, docs):
    """The mean confidence of the entities that are found, less the share that is right."""
    gaps = [
        ent._.confidence
        - any((ent.start, ent.end, ent.label) == (g.start, g.end, g.label) for g in doc.ents)
        for doc in docs
        for ent in nlp(without_annotation(doc)).ents
    ]
    return sum(gaps) / len(gaps)


def noisy_docs(vocab, seed):
    """Made-up names, of which three in ten have the label that their context does not suggest."""
    rng, docs = random.Random(seed), []
    for _ in range(400):
        cue = rng.randrange(2)
        name = "".join(rng.choices("abcdefgh", k=6)).title()
        label = ["B-LOC", "B-PER"][cue ^ (rng.random() < 0.3)]
        docs.append(Doc(vocab, ["seen", ["in", "with"][cue], name], ents=["O", "O", label]))
    return docs


def test_repeated_texts_do_not_inflate_confidence():
    vocab = spacy.blank("en").vocab
    once, thrice = (fit(noisy_docs(vocab, 0) * n) for n in (1, 3))
    assert abs(overconfidence(thrice, noisy_docs(vocab, 1))) < 0.08
    rows = [nlp.get_pipe("nerstack_stacker").fit.stacker.table.database for nlp in (once, thrice)]
    assert rows[0].counts.sum() == rows[1].counts.sum()


def test_training_texts_in_the_dev_set_do_not_calibrate(sample):
    stacker = fit(sample["train"]).get_pipe("nerstack_stacker")

    def calibration(dev):
        stacker.initialize(
            lambda: examples_of(sample["train"]), held_out=lambda _: examples_of(dev)
        )
        return stacker.fit.calibration

    assert calibration(sample["train"]) == calibration([]) != calibration(sample["dev"])
    assert calibration(sample["dev"] + sample["train"][:3]) == calibration(sample["dev"])


def test_each_kind_of_rows_takes_its_own_tokens(sample, tmp_path):
    sentences = [len(sentence) for doc in sample["train"] for sentence in doc.sents]
    new = sum(sentences[round(0.7 * len(sentences)) :])
    for rows, expected in {"new": new, "known": sum(sentences)}.items():
        nlp = fit(sample["train"], hmm={"train_share": 0.7}, rows=rows)
        stacker, path = nlp.get_pipe("nerstack_stacker"), tmp_path / "rows.arff"
        stacker.initialize(lambda: examples_of(sample["train"]), arff=str(path))
        assert len(path.read_text().partition("@data\n")[2].splitlines()) == expected
        assert f"from {expected:,} rows" in stacker.describe()


@pytest.mark.parametrize("config", [{}, {"back_off": 0, "legal_paths": False}])
@pytest.mark.parametrize("tags", [["B-X"], ["B-X", "I-X"], ["O", "B-X"], ["B-X", ""]])
def test_the_smallest_corpora_train_and_reload(config, tags):
    nlp = spacy.blank("en")
    fit([Doc(nlp.vocab, ["Ann", "Lee"][: len(tags)], ents=tags)], nlp, **config)
    restored = spacy.util.load_model_from_config(nlp.config).from_bytes(nlp.to_bytes())
    assert entities(restored(TEXT)) == entities(nlp(TEXT))


def test_forty_labels():
    nlp, labels = spacy.blank("en"), [f"kind-{a}{b}" for a in "abcd" for b in range(10)]
    docs = [
        Doc(nlp.vocab, ["see", f"A{label}", f"B{label}"], ents=["O", f"B-{label}", f"I-{label}"])
        for label in labels * 8
    ]
    assert f1(fit(docs, nlp), docs[:40]) == 1


def test_it_finds_its_ensemble_under_any_name(trained, tmp_path):
    nlp, source = spacy.blank("en"), spacy.load(trained("stack"))
    nlp.add_pipe("nerstack_hmm", name="other", source=spacy.load(trained("paper_stack")))
    for name in ("nerstack_hmm", "nerstack_stacker"):
        nlp.add_pipe(name, name=f"my_{name}", source=source)
    nlp.initialize()
    nlp.to_disk(tmp_path)
    assert entities(nlp(TEXT)) == entities(spacy.load(tmp_path)(TEXT)) == FOUND
    stacker = pickle.loads(pickle.dumps(nlp.get_pipe("my_nerstack_stacker")))
    assert entities(stacker(nlp.make_doc(TEXT))) == FOUND


def test_two_stackers_share_an_ensemble(sample):
    nlp = spacy.blank("en")
    nlp.add_pipe("nerstack_hmm")
    nlp.add_pipe("nerstack_stacker")
    nlp.add_pipe("nerstack_stacker", name="plain", config={"back_off": 0, "spans_key": "plain"})
    nlp.initialize(lambda: examples_of(sample["train"]))
    doc = nlp(TEXT)
    assert entities(doc) == [(span.text, span.label_) for span in doc.spans["plain"]] == FOUND


def test_a_stacker_without_its_ensemble_says_so(sample, trained):
    with pytest.raises(ValueError, match="needs the nerstack_hmm ensemble"):
        spacy.load(trained("stack"), exclude=["nerstack_hmm"])(TEXT)
    nlp = spacy.load(trained("stack"))
    nlp.get_pipe("nerstack_hmm").initialize(lambda: examples_of(sample["dev"]))
    with pytest.raises(ValueError, match="train the stacker again"):
        nlp(TEXT)
    nlp = spacy.blank("en")
    nlp.add_pipe("nerstack_stacker")
    with pytest.raises(ValueError, match="has not been trained"):
        nlp(TEXT)
    with pytest.raises(ValueError, match="needs its ensemble"):
        nlp.initialize(lambda: examples_of(sample["dev"]))


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"rows": "all"}, "Choose from"),
        ({"rows": "new"}, "Lower train_share"),
        ({"folds": 1}, "2 or more"),
        ({"back_off": -1}, "back_off is -1"),
        ({"fixed_members": ["ner"]}, "must be in the pipeline and disabled"),
    ],
)
def test_bad_settings(sample, config, message):
    with pytest.raises(ValueError, match=message):
        fit(sample["dev"], **config)


def test_a_ruler_with_other_labels_votes_without_binding(sample, tmp_path):
    nlp = spacy.blank("en", vocab=sample["train"][0].vocab)
    names = {(e.text, e.label_) for docs in sample.values() for doc in docs for e in doc.ents}
    patterns = [{"label": f"my_{label}", "pattern": text} for text, label in sorted(names)]
    nlp.add_pipe("entity_ruler").add_patterns([*patterns, {"label": "NOISE", "pattern": "to"}])
    nlp.disable_pipe("entity_ruler")
    fit(sample["train"], nlp, fixed_members=["entity_ruler"]).to_disk(tmp_path)
    nlp = spacy.load(tmp_path)
    assert entities(nlp("She flew to New York.")) == FOUND[1:]
    assert f1(nlp, sample["test"]) > f1(fit(sample["train"]), sample["test"]) + 0.05
    stacker = nlp.get_pipe("nerstack_stacker")
    assert "NOISE" in stacker.member_labels["entity_ruler"]
    assert (4, 5, "NOISE") in stacker.member_entities([nlp.make_doc(TEXT)])["entity_ruler"][0]
    nlp.enable_pipe("entity_ruler")
    with pytest.raises(ValueError, match="disable_pipe"):
        nlp(TEXT)


@pytest.mark.parametrize("name", ["nerstack_joint", "ner"])
def test_a_sourced_fixed_member_in_spacy_train(request, trained, tmp_path, name):
    source = tmp_path / "source" if name == "ner" else trained("ner")
    if name == "ner":
        request.getfixturevalue("official")("en_core_web_sm").to_disk(source)
    config = spacy.util.load_config(ROOT / "configs" / "stack.cfg")
    config["nlp"].update(lang="en", pipeline=[name, *config["nlp"]["pipeline"]], disabled=[name])
    config["components"][name] = {"source": str(source)}
    config["components"]["nerstack_stacker"]["fixed_members"] = [name]
    config["training"]["frozen_components"] = [name]
    config["paths"].update(train=str(SPLITS["dev"]), dev=str(SPLITS["test"]))
    config.to_disk(tmp_path / "config.cfg")
    train(tmp_path / "config.cfg", tmp_path)
    nlp = spacy.load(tmp_path / "model-best")
    assert nlp.disabled == [name]
    expected = [(ent.start, ent.end, ent.label_) for ent in spacy.load(source)(TEXT).ents]
    assert nlp.get_pipe("nerstack_stacker").member_entities([nlp(TEXT)])[name] == [expected]


def test_a_fixed_member_that_finds_nothing_is_refused(sample):
    nlp = spacy.blank("en")
    nlp.add_pipe("sentencizer")
    nlp.disable_pipe("sentencizer")
    with pytest.raises(ValueError, match="sets no `doc"):
        fit(sample["dev"], nlp, fixed_members=["sentencizer"])


def test_member_entities_are_in_doc_offsets(trained):
    nlp = spacy.load(trained("paper_stack"))
    stacker = nlp.get_pipe("nerstack_stacker")
    found = stacker.member_entities([nlp.make_doc(text) for text in ("", " to New York", TEXT)])
    assert found["identity"] == [[], [(2, 4, "LOC")], [(0, 2, "PER"), (5, 7, "LOC")]]
    assert found["per_label:LOC"][2] == [(0, 2, None), (5, 7, "LOC")]
    assert stacker.member_labels["per_label:LOC"] == ("LOC",)
    assert stacker.member_labels["identity"] == stacker.labels


@pytest.mark.parametrize("config", ["stack", "paper_stack"])
def test_explanations_are_of_the_entities_that_are_set(sample, trained, config):
    nlp = spacy.load(trained(config))
    stacker = nlp.get_pipe("nerstack_stacker")
    for text in ("", TEXT, *(doc.text for doc in sample["test"])):
        doc = nlp.make_doc(text)
        explained = [(e.entity.text, e.entity.label_, e.confidence) for e in stacker.explain(doc)]
        assert not doc.ents
        assert explained == [(ent.text, ent.label_, ent._.confidence) for ent in nlp(text).ents]
    doc = nlp.make_doc(TEXT)
    lines = [evidence.text for evidence in stacker.explain(doc)[1].evidence]
    votes = nlp.get_pipe("nerstack_hmm").member_tags(doc)
    assert lines[:-2] == [f"{name} votes {' '.join(tags[5:7])}" for name, tags in votes.items()]
    assert lines[-2].startswith("New: if ")
    assert "then B-LOC" in lines[-2]


def test_tables_that_do_not_fit_are_refused(trained):
    pipe = spacy.load(trained("stack")).get_pipe("nerstack_stacker")
    saved = pipe.to_bytes()
    for damage in (
        lambda state: state["labels"].pop(),
        lambda state: state["member_sizes"].clear(),
        lambda state: state["columns"].append(0),
        lambda state: state.update(columns=[99] * len(state["columns"])),
        lambda state: state["rules"].fill(999),
        lambda state: state.update(rules=state["rules"][:0]),
        lambda state: state["calibration"].update(slope=float("nan")),
    ):
        state, _ = container.unpack(pipe.kind, saved)
        damage(state)
        with pytest.raises(ValueError, match="Cannot load the model"):
            pipe.from_bytes(container.pack(pipe.kind, state))
    assert pipe.to_bytes() == saved


def test_examples_that_only_update_brings_are_counted(sample, trained):
    examples = [Example(without_annotation(doc), doc) for doc in sample["train"]]
    whole, late = spacy.blank("en"), spacy.blank("en")
    for nlp, first in ((whole, examples), (late, examples[:2])):
        nlp.add_pipe("nerstack_hmm")
        nlp.add_pipe("nerstack_stacker")
        nlp.initialize(lambda first=first: first)
        for example in examples:
            nlp.update([example])
    for name in ("nerstack_stacker", "nerstack_hmm"):
        assert late.get_pipe(name).to_bytes() == whole.get_pipe(name).to_bytes()
    with pytest.warns(UserWarning, match="learns nothing from updates"):
        spacy.load(trained("stack")).update(examples)
