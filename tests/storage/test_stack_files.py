"""What the model files of the ensemble and the stacker hold, and what they must not."""

import dataclasses
import random
from collections import Counter

import numpy as np
import pytest
import spacy
import srsly
from spacy.tokens import Doc

from spacy_nerstack.hmm.transformation import Transformation
from spacy_nerstack.hmm.word_paths import CLASS_DEPTH, SpeltWords
from spacy_nerstack.storage import container
from tests.conftest import ROOT
from tests.pipeline.stacks import examples_of, f1, fit

VERSION_1 = ROOT / "tests" / "saved" / "format-1"
STACKS = ["stack", "paper-stack", "stack-word-lists", "fixed-members"]
SECRET = ["Patient", "Ottilie", "Brandvold", "SSN", "078-05-1120", "Brandvold", "Brandvold"]


@spacy.registry.misc("tests.WordsInTags.v1")
def words_in_tags():
    def rewrite(words, tags):
        return [
            tag if tag == "O" else f"{tag} {word}" for word, tag in zip(words, tags, strict=True)
        ]

    return Transformation(tags=rewrite)


def state_of(pipe):
    return container.unpack(pipe.kind, pipe.to_bytes())[0]


def spelt_letters(ensemble, word):
    """The most letters of a word that can be confirmed one by one in any of the trees."""
    words, most = SpeltWords([word], ensemble.lookups), 0
    for config, tree in ensemble.trees.items():
        affixes = words.paths(config)[0, CLASS_DEPTH + 1 : -1][: len(word)]
        most = max(most, np.count_nonzero(tree.index.find(affixes.copy()) >= 0))
    return most


def test_a_rare_word_can_be_neither_read_nor_spelt(sample):
    tags = ["O", "B-PER", "I-PER", "O", "B-MISC", "B-PER", "B-PER"]
    # Its copies are the same document, and a word counts once in a document.
    docs = sample["train"] + [Doc(sample["train"][0].vocab, SECRET, ents=tags)] * 3
    members = ["identity", "prefixes", "caseless + smoothed", "mine"]
    mine = {"mine": {"@misc": "tests.WordsInTags.v1"}}
    nlp = fit(docs, hmm={"members": members, "transformations": mine})
    nlp = spacy.util.load_model_from_config(nlp.config).from_bytes(nlp.to_bytes())
    hmm = nlp.get_pipe("nerstack_hmm")
    saved = b"".join(srsly.msgpack_dumps(state_of(pipe)) for _, pipe in nlp.pipeline)
    assert b"I-ORG of" in saved
    for word in ("Ottilie", "Brandvold", "078-05-1120"):
        assert word.lower().encode() not in saved.lower()
        assert spelt_letters(hmm.ensemble, word) <= 3
    assert hmm.member_tags(Doc(nlp.vocab, SECRET))["identity"] == tags
    hmm.initialize(lambda: examples_of(docs), min_documents=1)
    assert spelt_letters(hmm.ensemble, "Brandvold") == len("Brandvold")


def test_the_ensembles_file_is_the_same_for_any_order_of_the_sentences(sample):
    sentences = [sentence.as_doc() for doc in sample["train"] for sentence in doc.sents]
    shuffled = random.Random(0).sample(sentences, len(sentences))
    one, other = (fit(docs).get_pipe("nerstack_hmm").to_bytes() for docs in (sentences, shuffled))
    assert one == other


def test_every_setting_of_a_transformation_is_saved(trained):
    saved = state_of(spacy.load(trained("hmm")).get_pipe("nerstack_hmm"))["settings"]["members"]
    assert list(saved["tnt"]) == [field.name for field in dataclasses.fields(Transformation)]


@pytest.mark.parametrize("name", STACKS)
def test_version_1_is_saved_again_without_words_or_their_order(sample, tmp_path, name):
    old = spacy.load(VERSION_1 / name)
    old.to_disk(tmp_path)
    new = spacy.load(tmp_path)
    hmm, table = (state_of(new.get_pipe(f"nerstack_{kind}")) for kind in ("hmm", "stacker"))
    assert f1(new, sample["test"]) == f1(old, sample["test"])

    for rows in (
        table["rules"],
        *(m[k] for m in hmm["members"] for k in ("emissions", "trigrams")),
    ):
        assert rows.tolist() == sorted(rows.tolist())
    counts = Counter(token.text for doc in sample["train"] for token in doc)
    rare = [word for word, n in counts.items() if n == 1 and len(word) > 7 and word.istitle()]
    saved = srsly.msgpack_dumps([hmm | {"word_lists": None}, table])
    assert len(rare) > 20
    assert not [word for word in rare if word.encode() in saved]


def test_version_1_refuses_a_config_that_contradicts_it():
    with pytest.raises(ValueError, match="trained with back_off = 30"):
        spacy.load(VERSION_1 / "stack", config={"components.nerstack_stacker.back_off": 5})
    with pytest.raises(ValueError, match="trained with members = "):
        spacy.load(VERSION_1 / "stack", config={"components.nerstack_hmm.members": ["identity"]})
