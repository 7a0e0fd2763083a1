"""`fit`, `tune` and folds on arrays, without a component."""

from dataclasses import FrozenInstanceError, fields, replace

import numpy as np
import pytest
from spacy.training import Example

from spacy_nerstack.doc_io.doc_reader import read_examples
from spacy_nerstack.evaluation.cross_validated import f1_interval, f1_of
from spacy_nerstack.joint.cross_validation import CrossValidation
from spacy_nerstack.joint.fit import FitSettings, Recipe, with_pos_in_order
from spacy_nerstack.joint.schema import GraphConfig
from spacy_nerstack.joint.tune import DevSet
from spacy_nerstack.pipeline.joint_factory import entity_features, likelihood_learner
from spacy_nerstack.sequences.document_folds import DocumentFolds, select_docs
from spacy_nerstack.storage import container, factor_graph

CONFIG = GraphConfig(entity_features(), [], "joint")
RECIPE = Recipe(CONFIG, FitSettings(likelihood_learner(min_tokens=0)), n_updates=1)


def read(docs, labels=()):
    batch, gold = read_examples((Example(doc, doc) for doc in docs), labels=labels)
    return batch, with_pos_in_order(gold, CONFIG)


def saved(model):
    return container.pack("", factor_graph.dump(model, None))


def test_selected_docs_are_as_if_read_alone(sample):
    batch, gold = read(sample["train"])
    some, some_gold = select_docs(batch, gold, np.array([7, 2, 3]))
    alone, alone_gold = read([sample["train"][i] for i in (7, 2, 3)], gold.labels)
    assert [some.words[i] for i in some.word_ids] == [alone.words[i] for i in alone.word_ids]
    for name in ("docs", "sentences", "segments", "gaps"):
        assert np.array_equal(getattr(some, name), getattr(alone, name))
    for field in fields(gold):
        if field.name != "documents":
            assert np.array_equal(getattr(some_gold, field.name), getattr(alone_gold, field.name))


def test_nothing_of_a_folds_annotation_reaches_its_model(sample):
    batch, gold = read(sample["train"])
    split = DocumentFolds.of(batch, gold, 0)
    spans = gold.spans.copy()
    spans[batch.spread(split.folds)[spans[:, 0]] == 0, 2] = 0
    usual, changed = (
        [saved(wait()) for wait in CrossValidation(batch, own, split, RECIPE.fit).start_folds()[:2]]
        for own in (gold, replace(gold, spans=spans))
    )
    assert usual[0] == changed[0] and usual[1] != changed[1]


def test_copies_and_the_parts_of_a_document_share_a_fold(sample):
    batch, gold = read([*sample["train"], sample["train"][0]])
    n_docs = len(gold.covered)
    folds = DocumentFolds.of(batch, replace(gold, documents=np.arange(n_docs) // 2), 0).folds
    assert set(folds) == set(range(5)) and folds[-1] == folds[0]
    assert all(folds[i] == folds[i + 1] for i in range(0, n_docs - 2, 2))


@pytest.mark.parametrize(("n_fair", "is_fair"), [(10, True), (2, False)])
def test_chosen_docs_are_only_learnt_if_enough_others_are_left(sample, n_fair, is_fair):
    batch, gold = read(sample["train"])
    chosen = np.arange(len(gold.covered)) >= n_fair
    split = DocumentFolds.of(batch, replace(gold, chosen=chosen, documents=None), 0)
    assert split.is_fair == is_fair and (split.is_held == ~(chosen & is_fair)).all()


def test_a_large_corpus_holds_out_one_fold(sample):
    batch, gold = read(sample["train"] * 25)
    split = DocumentFolds.of(batch, replace(gold, documents=None), 0)
    assert split.n_held == 1 and 0.1 < split.is_held.mean() < 0.3


@pytest.mark.parametrize("n_documents", [5, 20, 200])
def test_the_interval_holds_the_true_score_of_unlike_documents(n_documents):
    random = np.random.default_rng(0)

    def draw(size):
        n_gold = random.integers(1, 30, size)
        correct = random.binomial(n_gold, random.beta(4, 1, size))
        return np.column_stack([correct, correct + random.poisson(2, size), n_gold])

    truth = f1_of(draw(200_000))
    intervals = [f1_interval(draw(n_documents), 0.0) for _ in range(300)]
    assert 0.93 < np.mean([low <= truth <= high for _, low, high in intervals]) < 1


def test_fit_and_tune_change_none_of_their_inputs(sample):
    corpus = read(sample["train"])
    before = saved(model := RECIPE.fit(*corpus))
    tuned = DevSet(*read(sample["dev"])).tuned(model, None)
    assert saved(RECIPE.fit(*corpus)) == saved(model) == before != saved(tuned)
    with pytest.raises(FrozenInstanceError):
        model.scale = 0.5
