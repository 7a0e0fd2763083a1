"""`fit` and `tune` on arrays, without a component."""

from dataclasses import FrozenInstanceError

import numpy as np
import pytest
from spacy.training import Example

from spacy_nerstack.doc_io.doc_reader import read_examples
from spacy_nerstack.features.attributes import Attributes
from spacy_nerstack.joint.fit import (
    FitSettings,
    count_corpus,
    fit,
    training_batch,
    with_pos_in_order,
)
from spacy_nerstack.joint.schema import GraphConfig
from spacy_nerstack.joint.training.held_out import HeldOutText
from spacy_nerstack.joint.tune import tune
from spacy_nerstack.lattice.spans import FLOOR
from spacy_nerstack.pipeline.joint_factory import entity_features, likelihood_learner
from spacy_nerstack.sequences import bilou
from spacy_nerstack.storage import container, factor_graph

SETTINGS = FitSettings(likelihood_learner(min_tokens=0))


def read(docs):
    return read_examples(Example(doc, doc) for doc in docs)


@pytest.fixture(scope="module")
def counted(sample):
    config, (batch, gold) = GraphConfig(entity_features(), [], "joint"), read(sample["train"])
    gold = with_pos_in_order(gold, config)
    schema = count_corpus(config, batch, gold, SETTINGS)
    return schema, training_batch(schema, batch, gold, SETTINGS.learner).with_features(schema)


def saved(model):
    return container.pack("", factor_graph.dump(model, None))


def test_five_folds_share_one_extraction_and_learn_only_their_own_text(counted, monkeypatch):
    schema, corpus = counted
    monkeypatch.delattr(Attributes, "of_batch")
    inputs, gold = corpus.inputs, corpus.gold
    folds, recalls = inputs.batch.spread(inputs.doc_folds % 5), []
    anything = bilou.allow_any(len(folds), schema.layout.n_tags)
    for fold in range(5):
        model = fit(schema, [corpus._replace(learnt=folds != fold)] * 3, SETTINGS)
        spans = model.tag(inputs, anything, FLOOR).spans
        found = set(map(tuple, spans.bounds[spans.probabilities > 0.5].tolist()))
        is_found = np.array([tuple(span) in found for span in gold.spans.tolist()])
        is_held = folds[gold.spans[:, 0]] == fold
        recalls.append([is_found[is_held].mean(), is_found[~is_held].mean()])
    held_out, learnt = np.mean(recalls, axis=0)
    assert 0.5 < held_out < learnt - 0.1


def test_fit_and_tune_change_none_of_their_inputs(counted, sample):
    schema, corpus = counted
    model = fit(schema, [corpus], SETTINGS)
    before = saved(model)
    tuned = tune(model, HeldOutText(*read(sample["dev"])).for_tagging(schema, None))
    assert saved(fit(schema, [corpus], SETTINGS)) == saved(model) == before != saved(tuned)
    with pytest.raises(FrozenInstanceError):
        model.scale = 0.5
