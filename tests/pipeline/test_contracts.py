"""What spaCy's own tools and recipes expect of the joint tagger, and what its file may hold."""

import subprocess
import sys
import zlib
from collections import Counter

import numpy as np
import pytest
import spacy
from spacy.tokens import Doc
from spacy.training import Example

from spacy_nerstack.doc_io.doc_reader import read_examples
from spacy_nerstack.features.lexicon import CorpusCounts
from spacy_nerstack.storage import container
from tests.conftest import ROOT, SPLITS, UNCALIBRATED

NAME = "nerstack_joint"
TEXT = "Mira Holt flew to Lisbon."


def fitted(docs, config=None, **settings):
    nlp, examples = spacy.blank("en"), [Example(doc, doc) for doc in docs]
    nlp.add_pipe(NAME, config=config or {}).initialize(
        lambda: examples, nlp=nlp, **UNCALIBRATED | settings
    )
    nlp.update(examples)
    return nlp


def test_labels_can_be_added_and_given(sample):
    nlp = fitted(sample["train"], labels=["EVENT"])
    pipe = nlp.get_pipe(NAME)
    assert pipe.labels == ("EVENT", "LOC", "MISC", "ORG", "PER")
    before = [(ent.text, ent._.confidence) for ent in nlp(TEXT).ents]
    assert [pipe.add_label("SHIP"), pipe.add_label("SHIP"), pipe.add_label("PER")] == [1, 0, 0]
    assert pipe.labels[-1] == "SHIP"
    assert [(ent.text, ent._.confidence) for ent in nlp(TEXT).ents] == before
    nlp.update([Example(doc, doc) for doc in sample["train"]])
    pipe.refit()
    assert pipe.fitted.schema.labels == pipe.labels
    assert [ent.label_ for ent in nlp(TEXT).ents] == ["PER", "LOC"]
    with pytest.raises(ValueError, match="A label"):
        pipe.add_label(3)


@pytest.mark.parametrize("config", ["joint", "stack"])
def test_set_annotations_writes_to_the_docs_that_it_is_given(trained, config):
    nlp = spacy.load(trained(config))
    pipe, first, second = nlp.pipeline[-1][1], nlp.make_doc(TEXT), nlp.make_doc(TEXT)
    prediction = pipe.predict([first])
    pipe.set_annotations([second], prediction)
    assert (len(first.ents), len(second.ents)) == (0, 2)
    with pytest.raises(ValueError, match="other words"):
        pipe.set_annotations([nlp.make_doc("Tom Berg flew to Oslo.")], prediction)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ({"coupling": "cascade"}, "trained with coupling 'joint'"),
        ({"pos_features": None}, "trained with pos_features"),
        ({"entity_features": {"upstream": ["LEMMA"]}}, "without the feature 'upstream:LEMMA"),
    ],
)
def test_a_setting_that_the_weights_cannot_honour_is_refused(trained, model, message):
    with pytest.raises(ValueError, match=message):
        spacy.load(trained("joint"), config={"components": {NAME: {"model": model}}})


def test_spacy_debug_model_runs(trained):
    paths = ["--paths.train", SPLITS["train"], "--paths.dev", SPLITS["dev"]]
    command = ["-m", "spacy", "debug", "model", trained("joint") / "config.cfg", NAME, *paths]
    done = subprocess.run([sys.executable, *command], capture_output=True, text=True)
    assert "model looks good" in done.stdout, done.stderr


def test_a_doc_of_no_weight_teaches_nothing(sample):
    wrong = [doc.copy() for doc in sample["train"]]
    for doc in wrong:
        doc.ents = []
    scores = []
    for weight in (0, 5):
        for doc in wrong:
            doc.user_data["nerstack_weight"] = weight
        nlp = fitted(sample["train"] + wrong)
        dev = [Example(nlp.make_doc(doc.text), doc) for doc in sample["dev"]]
        scores.append(nlp.evaluate(dev)["ents_r"])
    assert scores[0] > 0.7 > 0.35 > scores[1]


def test_counts_of_batches_merge_to_those_of_the_corpus(sample):
    examples, folds = [Example(doc, doc) for doc in sample["train"]], np.arange(100) % 10 + 1
    batch, gold = read_examples(examples)
    labels = {"labels": gold.labels, "pos_labels": gold.pos_labels}
    merged = CorpusCounts()
    for start in range(0, len(examples), 7):
        part = examples[start : start + 7]
        merged.merge(CorpusCounts.of(*read_examples(part, **labels), folds[start:][: len(part)]))
    whole = CorpusCounts.of(batch, gold, folds[: len(examples)]).table(**labels)
    assert (merged.table(**labels).entries == whole.entries).all()


def test_the_model_file_holds_no_rare_word_and_no_order(sample):
    words = ["Patient", "Ottilie", "Brandvold", "SSN", "078-05-1120", "."]
    ents = ["O", "B-PER", "I-PER", "O", "B-MISC", "O"]
    secret = Doc(sample["train"][0].vocab, words, lemmas=words, ents=ents)
    docs = [*sample["train"], secret, secret, secret]
    config = {"model": {"entity_features": {"upstream": ["LEMMA"]}}}
    pipe = fitted(docs, config).get_pipe(NAME)
    body = zlib.decompress(pipe.to_bytes()[12:]).lower()
    assert not [word for word in words[1:3] + words[4:5] if word.lower().encode() in body]

    resources = container.unpack(pipe.kind, pipe.to_bytes())[0]["resources"]
    counts = Counter(word for doc in [*sample["train"], secret] for word in set(doc.text.split()))
    assert resources["vocabulary"] == sorted(word for word, n in counts.items() if n >= 3)
    assert (np.diff(resources["corpus_words"]["keys"]) > 0).all()


def test_a_format_1_model_is_saved_again_without_its_words():
    pipe = spacy.load(ROOT / "tests/saved/format-1/ner").get_pipe(NAME)
    assert "(rare)" not in pipe.describe(5000)
    assert b"Velden" not in zlib.decompress(pipe.to_bytes()[12:])


def test_a_file_that_unpacks_to_too_much_is_refused(trained):
    pipe = spacy.load(trained("ner")).get_pipe(NAME)
    with pytest.raises(ValueError, match="unpacks to far more"):
        pipe.from_bytes(pipe.to_bytes()[:12] + zlib.compress(bytes(10**8), 6))
