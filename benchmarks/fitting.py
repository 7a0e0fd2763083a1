"""Training a shipped config inside this process, for experiments that need no timing."""

from pathlib import Path

import spacy
from spacy.training import Example

from spacy_nerstack.doc_io.gold import without_annotation

CONFIGS = Path(__file__).parent.parent / "configs"


def as_examples(docs):
    return [Example(without_annotation(doc), doc) for doc in docs]


def fit_steps(config_name, train, dev=(), overrides=None):
    """Yield the pipeline after each of the config's steps. `dev` only calibrates confidence."""
    config = spacy.util.load_config(CONFIGS / f"{config_name}.cfg", overrides=overrides or {})
    config["initialize"]["components"], config["nlp"]["lang"] = {}, train[0].vocab.lang
    nlp = spacy.util.load_model_from_config(config, vocab=train[0].vocab, auto_fill=True)
    examples = as_examples(train)
    for name, pipe in nlp.pipeline:
        settings = {} if name == "nerstack_hmm" else {"held_out": lambda nlp: as_examples(dev)}
        pipe.initialize(lambda: examples, nlp=nlp, **settings)
    for _ in range(config["training"]["max_steps"] + 1):
        nlp.update(examples)
        yield nlp


def fit(*arguments, **settings):
    *_, nlp = fit_steps(*arguments, **settings)
    return nlp
