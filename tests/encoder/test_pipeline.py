"""`nerstack_joint` with an encoder, from training to a saved pipeline."""

import json
import os
import pickle
import random
import shutil
import sqlite3
import subprocess
import sys

import numpy as np
import pytest
import spacy
from packaging.requirements import Requirement
from spacy.cli.package import package
from spacy.cli.train import train as spacy_train
from spacy.tokens import Doc, Span
from spacy.training import Example

from spacy_nerstack import evaluate, explain, train, why_not
from spacy_nerstack.doc_io.doc_reader import read_docs
from spacy_nerstack.doc_io.gold import without_annotation
from spacy_nerstack.encoder.frozen import FrozenEncoder
from spacy_nerstack.evaluation.metrics import phrase_scores
from spacy_nerstack.joint.emissions import ENTITIES, Inputs
from spacy_nerstack.joint.held_out import Fold, HeldOut
from spacy_nerstack.joint.weighting import Weights, WeightSearch
from spacy_nerstack.sequences import bilou
from spacy_nerstack.tasks.summary import describe_scores
from spacy_nerstack.tasks.tagger import Tagger
from tests.conftest import ROOT, SPLITS

pytestmark = pytest.mark.slow

NAME = "nerstack_joint"
SETTING = f"components.{NAME}.encoder"
QUIETLY = {"lang": "xx", "dev": SPLITS["dev"], "show": lambda line: None}


def found(docs):
    return [[(e.start, e.end, e.label_, round(e._.confidence, 4)) for e in d.ents] for d in docs]


def examples_of(nlp, docs):
    return [Example(without_annotation(doc, nlp.vocab), doc) for doc in docs]


def fitted(tiny, docs, dev=(), features=None, **settings):
    """Entities alone. Without dev data the weights are the usual ones, so the encoder counts."""
    nlp = spacy.blank("xx")
    encoder = {"@misc": "spacy-nerstack.Encoder.v1", "name": str(tiny), "width": 16, **settings}
    model = {"pos_features": None, "entity_features": features or {}}
    pipe = nlp.add_pipe(NAME, config={"encoder": encoder, "model": model})
    examples = examples_of(nlp, docs)
    pipe.initialize(lambda: examples, nlp=nlp, held_out=lambda nlp: examples_of(nlp, dev))
    nlp.update(examples)
    return nlp


@pytest.fixture(scope="module")
def texts(sample):
    return [doc.text for doc in sample["test"]]


@pytest.fixture(scope="module")
def nlp(tiny, sample):
    return fitted(tiny, sample["train"][:8])


@pytest.fixture(scope="module")
def saved(nlp, tmp_path_factory):
    nlp.to_disk(folder := tmp_path_factory.mktemp("saved"))
    return folder


def test_train_makes_a_pipeline_that_needs_neither_the_source_nor_pytorch(tiny, tmp_path, sample):
    source = shutil.copytree(tiny, tmp_path / "source")
    (data := tmp_path / "data.conll").write_text(SPLITS["train"].read_text() + "\nZzyzx\tNOUN\tO\n")
    nlp = train(
        data, tmp_path / "out", encoder=source, overrides={f"{SETTING}.width": 16}, **QUIETLY
    )
    assert phrase_scores(evaluate(nlp, sample["test"])).f1 > 0.6
    assert set(nlp.get_pipe(NAME).fitted.parts[0].part.head.widths) == {"entities", "pos"}
    shutil.rmtree(source)
    best = tmp_path / "out/model-best"
    assert not any(b"Zzyzx" in file.read_bytes() for file in best.rglob("*") if file.is_file())
    code = (
        "import sys; sys.modules['torch'] = sys.modules['transformers'] = None; import spacy\n"
        "print(spacy.load(sys.argv[1])(sys.argv[2]).ents)"
    )
    text, env = sample["test"][0].text, os.environ | {"HF_HUB_OFFLINE": "1"}
    printed = subprocess.check_output([sys.executable, "-c", code, best, text], env=env, text=True)
    assert printed.strip() == str(nlp(text).ents)


def test_the_shipped_config_runs_under_spacy_train(tiny, tmp_path):
    paths = {"paths.train": str(SPLITS["dev"]), "paths.dev": str(SPLITS["test"])}
    overrides = {**paths, "paths.encoder": str(tiny), f"{SETTING}.width": 16}
    spacy_train(ROOT / "configs/encoder.cfg", tmp_path, overrides=overrides)
    assert all(token.tag_ for token in spacy.load(tmp_path / "model-best")("Ana left Oslo."))


def test_results_do_not_depend_on_batch_threads_processes_or_saving(nlp, saved, texts):
    expected = found(map(nlp, texts))
    assert any(expected) and found(nlp.pipe(texts[::-1]))[::-1] == expected
    threaded = spacy.load(saved, config={f"{SETTING}.threads": 3})
    assert found(threaded.pipe(texts)) == found(map(spacy.load(saved), texts))
    assert found(threaded.pipe(texts, n_process=2, batch_size=2)) == found(threaded.pipe(texts))
    from_bytes = spacy.util.load_model_from_config(nlp.config).from_bytes(nlp.to_bytes())
    assert found(from_bytes.pipe(texts)) == found(threaded.pipe(texts))
    assert found(pickle.loads(pickle.dumps(nlp)).pipe(texts)) == expected
    spans = [
        [[entity[:3] for entity in doc] for doc in d]
        for d in (expected, found(threaded.pipe(texts)))
    ]
    assert spans[0] == spans[1]


def test_a_pickle_made_right_after_an_update_has_its_head(tiny, sample, texts):
    nlp = fitted(tiny, sample["train"][:2])
    assert found(pickle.loads(pickle.dumps(nlp)).pipe(texts)) == found(nlp.pipe(texts))


def test_odd_docs_and_preset_entities(nlp):
    assert (
        len(list(nlp.pipe(["", " \n", "\u200b", "北京 😀 " + "x" * 9000, "in Oslo " * 3000]))) == 5
    )
    assert not nlp("").ents and not nlp(" ").ents
    doc = nlp.make_doc("They met in the old town today.")
    doc.ents = [Span(doc, 3, 6, "LOC")]
    assert (3, 6, "LOC") in [(e.start, e.end, e.label_) for e in nlp(doc).ents]


def test_explanations_add_up_with_the_encoders_share(nlp, texts):
    doc, graph = nlp.make_doc(texts[0]), nlp.get_pipe(NAME).fitted.graph
    batch, labels = read_docs([doc]).batch, graph.schema.labels
    scores = graph.emissions(Inputs(batch))(ENTITIES, 0, len(batch))
    transitions = graph.schema.layout.transitions(graph.factors.weights)

    def total(spans):
        rows = [(span.start, span.end, labels.index(span.label_)) for span in spans]
        tags = bilou.encode(np.array(rows, np.int64).reshape(-1, 3), len(batch))
        path = np.pad(tags, 1)
        return scores[np.arange(len(tags)), tags].sum() + transitions[path[:-1], path[1:]].sum()

    explanations = explain(nlp, doc)
    entities = [explanation.entity for explanation in explanations]
    assert entities
    for explanation in explanations:
        assert any("pretrained encoder" in text for text, _ in explanation.evidence)
        rivals = [explanation.runner_up] if explanation.runner_up else []
        start = min(span.start for span in [explanation.entity, *rivals])
        end = max(span.end for span in [explanation.entity, *rivals])
        others = [span for span in entities if span.end <= start or span.start >= end]
        difference = total(entities) - total([*others, *rivals])
        assert explanation.score_difference == pytest.approx(difference, abs=0.01)


@pytest.mark.parametrize("is_right", [True, False])
def test_the_head_counts_as_far_as_it_is_right(nlp, sample, is_right):
    pipe = nlp.get_pipe(NAME)
    graph = pipe.fitted.trained.graph
    batch, gold = pipe._read(examples_of(nlp, sample["dev"]))
    tags = bilou.encode(gold.spans, len(batch))
    head = np.zeros_like(graph.emissions(Inputs(batch))(ENTITIES, 0, len(batch)))
    head[np.arange(len(batch)), tags if is_right else np.roll(tags, 7)] = 30
    held_out = HeldOut(batch, gold, [Fold.of(batch, graph.schema, None)])
    trials = WeightSearch(
        [graph], [lambda chain, start, end: head[start:end] - head[start:end, :1]], held_out
    )
    weights = trials.best_weights()
    assert weights.entities > 0 if is_right else weights.entities == 0
    if is_right:
        doubts = [np.arange(len(batch)) / len(batch)]
        assert (
            trials.min_doubt(weights, doubts, 0.01) < trials.min_doubt(weights, doubts, 0.7) < 0.9
        )


def test_sure_windows_are_skipped_unless_that_is_turned_off(tiny, tmp_path, monkeypatch):
    """Shapes alone show that a text in lower case has no entity, but not who or what a name is."""
    nlp, choice = spacy.blank("xx"), random.Random(0)
    names = {"Ada": "PER", "Bob": "PER", "Uri": "LOC", "Yap": "LOC"}

    def doc():
        if choice.random() < 0.5:
            return Doc(nlp.vocab, choice.choices(["of", "in", "the"], k=6), ents=["O"] * 6)
        chosen = choice.choices(list(names), k=6)
        words = [word for name in chosen for word in (name, "and")]
        return Doc(nlp.vocab, words, ents=[t for n in chosen for t in (f"B-{names[n]}", "O")])

    train_docs, dev, test = ([doc() for _ in range(n)] for n in (100, 400, 40))
    fitted(tiny, train_docs, dev, {"families": ["orthography"]}).to_disk(tmp_path)
    texts = [doc.text for doc in test]
    encoded, features = [], FrozenEncoder._encode
    monkeypatch.setattr(FrozenEncoder, "_encode", lambda *a: encoded.append(1) or features(*a))
    skipping = spacy.load(tmp_path)
    together, n_unsure = found(skipping.pipe(texts)), len(encoded)
    list(spacy.load(tmp_path, config={f"{SETTING}.skip_cost": 0.0}).pipe(texts))
    assert 0.2 < n_unsure / (len(encoded) - n_unsure) < 0.8
    assert together == found(map(skipping, texts))
    assert phrase_scores(evaluate(skipping, test)).f1 > 0.95
    missed = why_not(skipping, "of in the of in the", "in", "PER")
    assert any("in place of the encoder" in text for text, _ in missed[0].evidence)


def test_the_head_scores_inner_entities_too(tiny, tmp_path):
    places = ["Oslo", "Lima", "Rome", "Bern", "Kiel", "Cork", "Riga", "Graz", "Pisa", "Nice"]
    records = [
        {"text": f"At Bank of {place} we {verb} .", "label": [[3, 15, "ORG"], [11, 15, "LOC"]]}
        for place in places
        for verb in ("met", "paid", "sat", "ate")
    ]
    (tmp_path / "data.jsonl").write_text("\n".join(map(json.dumps, records)))
    nlp = train(tmp_path / "data.jsonl", encoder=tiny, lang="xx", show=lambda line: None)
    assert "inner1" in nlp.get_pipe(NAME).fitted.parts[0].part.head.widths
    text = "At Bank of Bonn we met ."
    doc = nlp(text)
    assert {span.text for span in doc.spans["sc"]} == {"Bank of Bonn", "Bonn"}
    for explanation in explain(nlp, text):
        assert any("pretrained encoder" in reason for reason, _ in explanation.evidence)


def test_a_loaded_pipeline_learns_a_new_label(saved):
    nlp = spacy.load(saved)
    example = Example.from_dict(nlp.make_doc("We sold qqq today"), {"entities": [(8, 11, "GOOD")]})
    for _ in range(10):
        nlp.update([example])
    assert [(e.text, e.label_) for e in nlp("We sold qqq today").ents] == [("qqq", "GOOD")]


def test_a_cache_spares_a_second_run_the_encoding(tiny, sample, texts, tmp_path, monkeypatch):
    cache = str(tmp_path / "features.db")
    expected = found(fitted(tiny, sample["train"][:2], cache=cache).pipe(texts))
    with monkeypatch.context() as patch:
        patch.setattr(FrozenEncoder, "_encode", None)
        again = fitted(tiny, sample["train"][:2], cache=cache)
    assert found(again.pipe(texts)) == expected


def test_another_file_is_not_taken_for_a_cache(tiny, sample, tmp_path):
    (tmp_path / "notes").write_text("mine " * 50)
    sqlite3.connect(tmp_path / "other").executescript("CREATE TABLE mine (x)").connection.close()
    for path in (tmp_path / "notes", tmp_path / "other"):
        before = path.read_bytes()
        with pytest.raises(ValueError, match="Cannot keep"):
            fitted(tiny, sample["train"][:2], cache=str(path))
        assert path.read_bytes() == before


@pytest.mark.parametrize(
    "setting, value, message",
    [
        ("", None, "trained with the encoder"),
        ("", "a-name", "a block such as"),
        (".name", "other", "trained with name"),
        (".layers", [1], "trained with layers"),
        (".dropout", 1.0, "below 1"),
    ],
)
def test_a_setting_that_cannot_hold_is_refused(saved, setting, value, message):
    with pytest.raises(ValueError, match=message):
        spacy.load(saved, config={SETTING + setting: value})


def test_a_damaged_encoder_file_is_named(saved, tmp_path):
    file = shutil.copytree(saved, tmp_path / "copy") / NAME / "encoder.safetensors"
    file.write_bytes(file.read_bytes()[:5000])
    with pytest.raises(ValueError, match="missing or damaged"):
        spacy.load(tmp_path / "copy")


@pytest.mark.skipif(not os.environ.get("NERSTACK_ENCODER"), reason="NERSTACK_ENCODER is not set")
def test_a_real_encoder_knows_names_that_the_corpus_lacks(sample):
    few = sample["train"][:3]
    with_it = fitted(os.environ["NERSTACK_ENCODER"], few, width=128)
    sparse = spacy.blank("xx")
    sparse.add_pipe(NAME, config={"model": {"pos_features": None}})
    sparse.initialize(lambda: examples_of(sparse, few))
    sparse.update(examples_of(sparse, few))
    ours, alone = (phrase_scores(evaluate(nlp, sample["test"])).f1 for nlp in (with_it, sparse))
    assert ours > alone + 0.05


def test_while_features_are_cached_a_text_is_encoded_once(saved, texts, monkeypatch):
    nlp, encoded, features = spacy.load(saved), [], FrozenEncoder._encode
    wanted = found(nlp.pipe(texts))
    monkeypatch.setattr(FrozenEncoder, "_encode", lambda *a: encoded.append(1) or features(*a))
    with Tagger(nlp).cache_features():
        assert found(nlp.pipe(texts)) == wanted
        n_windows = len(encoded)
        assert found(nlp.pipe(texts[::-1])) == wanted[::-1]
        assert len(encoded) == n_windows > 0
    nlp("A text that is not kept."), nlp("A text that is not kept.")
    assert len(encoded) == n_windows + 2


def test_train_encodes_nothing_twice_and_scores_the_saved_pipeline(tiny, sample, monkeypatch):
    lines, encoded, features = [], [], FrozenEncoder._encode

    def noting(self, window):
        encoded.append(self.key(window))
        return features(self, window)

    monkeypatch.setattr(FrozenEncoder, "_encode", noting)
    monkeypatch.setattr(WeightSearch, "best_weights", lambda self: Weights(0.25, 0.45, 0.45))
    settings = {**QUIETLY, "show": lines.append, "model": "ner"}
    nlp = train(SPLITS["train"], encoder=tiny, overrides={f"{SETTING}.width": 16}, **settings)
    assert len(encoded) == len(set(encoded)) > 0
    assert describe_scores(evaluate(nlp, sample["dev"])) in lines
    encoded.clear()
    folded = settings | {"dev": None}
    train(sample["train"][:8], encoder=tiny, overrides={f"{SETTING}.width": 16}, **folded)
    assert len(encoded) == len(set(encoded)) > 0 and any("out of fold" in line for line in lines)


@pytest.mark.parametrize("is_sourced", [False, True])
def test_a_package_requires_the_extra(tmp_path, is_sourced):
    path = ROOT / "tests/saved/format-2/encoder"
    if is_sourced:
        nlp = spacy.blank("xx", meta={"requirements": ["tqdm"]})
        nlp.add_pipe(NAME, source=spacy.load(path))
        nlp.to_disk(path := tmp_path / "model")
    package(path, tmp_path, create_sdist=False)
    meta = json.loads(next(tmp_path.glob("xx_*/meta.json")).read_text())
    requirements = list(map(Requirement, meta["requirements"]))
    assert [(r.extras, bool(r.specifier)) for r in requirements if r.name == "spacy-nerstack"] == [
        ({"encoder"}, True)
    ]
    assert ("tqdm" in meta["requirements"]) == is_sourced


def test_kept_features_are_the_owners_alone(tiny, sample, tmp_path):
    fitted(tiny, sample["dev"], cache=str(tmp_path / "features"))
    assert (tmp_path / "features").stat().st_mode & 0o777 == 0o600
