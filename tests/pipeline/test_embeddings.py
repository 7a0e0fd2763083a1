"""The dense term of the emissions, from a pretrained table and from a pipeline's vectors."""

import json
import pickle
import random
import shutil

import numpy as np
import pytest
import spacy
from safetensors.numpy import save_file
from spacy.tokens import Doc, Span
from spacy.training import Example

from spacy_nerstack import explain, train
from spacy_nerstack.doc_io.doc_reader import read_docs
from spacy_nerstack.joint.emissions import ENTITIES, Inputs
from spacy_nerstack.kernels.products import add_products
from spacy_nerstack.pipeline.word_resources import vectors_of
from tests.conftest import UNCALIBRATED

CHOICE = random.Random(0)
WORDS = sorted({"".join(CHOICE.choices("abcdefgh", k=6)) for _ in range(200)})
CHOICE.shuffle(WORDS)
# Only its vector tells that a word at an even place is an animal.
TABLE = np.random.default_rng(0).normal(size=(len(WORDS), 24)).astype("f")
TABLE[::2, :8] += 3


def gold(vocab, numbers, nested=False):
    for number in numbers:
        is_animal = number % 2 == 0
        tags = ["V", "D", "N" if is_animal else "A", "P"]
        doc = Doc(vocab, ["see", "the", WORDS[number], "."], tags=tags)
        spans = [Span(doc, 1, 3, "THING")] * nested + [Span(doc, 2, 3, "ANIMAL")] * is_animal
        doc.ents = spans[:1]
        if nested:
            doc.spans["sc"] = spans
        yield doc


def accuracy(nlp):
    docs = list(nlp.pipe(f"see the {word} ." for word in WORDS[140:]))
    found = [any(s.label_ == "ANIMAL" for s in doc.spans.get("sc", doc.ents)) for doc in docs]
    is_animal = np.arange(len(docs)) % 2 == 0
    return min(np.mean(is_animal == own) for own in (found, [doc[2].tag_ == "N" for doc in docs]))


@pytest.fixture
def table(tmp_path):
    (folder := tmp_path / "table").mkdir()
    pieces = ["[UNK]", "[CLS]", "[SEP]", "see", "the", ".", *WORDS]
    rows = np.vstack([np.eye(6, 24, dtype="f"), TABLE])
    save_file({"bert.embeddings.word_embeddings.weight": rows}, folder / "model.safetensors")
    (folder / "config.json").write_text("{}")
    (folder / "vocab.txt").write_text("\n".join(pieces))
    return folder


@pytest.mark.slow
@pytest.mark.parametrize("nested", [False, True])
def test_embeddings_tag_new_words_and_load_without_their_source(table, tmp_path, nested):
    docs = list(gold(spacy.blank("xx").vocab, range(140), nested))
    train(docs[:110], tmp_path / "out", dev=docs[110:], embeddings=table, show=lambda line: None)
    shutil.rmtree(table)
    nlp = spacy.load(tmp_path / "out/model-best")
    assert accuracy(nlp) > 0.9
    meta = json.loads((tmp_path / "out/model-best/meta.json").read_text())
    assert meta["requirements"][0].startswith("spacy-nerstack[embeddings]")
    found = explain(nlp, f"see the {WORDS[150]} .")
    weights = {text: weight for own in found for text, weight in own.evidence}
    assert weights[f"{WORDS[150]}: word vectors"] > 0
    assert WORDS[150].encode() not in pickle.dumps(nlp.get_pipe("nerstack_joint").fitted).replace(
        nlp.get_pipe("nerstack_joint").fitted.schema.resources.embeddings.tokenizer.encode(), b""
    )


def test_vectors_give_the_stated_term():
    nlp = spacy.blank("xx")
    for word, row in zip(WORDS, TABLE, strict=True):
        nlp.vocab.set_vector(word, row)
    examples = [Example(doc, doc) for doc in gold(nlp.vocab, range(140))]
    features = {"families": ["forms"]}
    config = {"model": {"entity_features": features, "pos_features": features}}
    pipe = nlp.add_pipe("nerstack_joint", config=config)
    pipe.initialize(lambda: examples, nlp=nlp, **UNCALIBRATED)
    nlp.update(examples)
    assert accuracy(nlp) > 0.9

    graph, batch = pipe.fitted.graph, read_docs([nlp.make_doc(" ".join(WORDS[:5]))]).batch
    mean, axes = graph.schema.resources.vectors.projection
    unit = TABLE[:5] / np.linalg.norm(TABLE[:5], axis=1, keepdims=True)
    x = np.pad((unit - mean) @ axes, ((1, 1), (0, 0)))
    expected = np.hstack([x[:-2] / 2, x[1:-1], x[2:] / 2]) @ graph.weights[ENTITIES].dense
    (scores,) = graph.dense_terms(Inputs(batch, vectors_of(nlp.vocab))).values()
    np.testing.assert_allclose(scores(ENTITIES, 0, 5)[:, 1:], expected, atol=1e-3)


@pytest.mark.parametrize("depth", [1, 3, 4, 17])
def test_products_agree_with_numpy(depth):
    left, right = (
        np.random.default_rng(0).normal(size=s).astype("f") for s in ((5, depth), (depth, 32))
    )
    left[1, ::2], sums = 0, np.ones((5, 33), "f")
    add_products(left, right, sums, 0.0)
    np.testing.assert_allclose(sums, 1 + np.pad(left @ right, ((0, 0), (1, 0))), atol=1e-5)


def test_a_model_without_a_table_is_refused_by_name(table):
    save_file({"other": TABLE}, table / "model.safetensors")
    with pytest.raises(ValueError, match=r"embeddings of .*table.*it lacks"):
        train(list(gold(spacy.blank("xx").vocab, range(9))), embeddings=table)
