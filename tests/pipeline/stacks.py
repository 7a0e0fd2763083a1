"""Fitting and scoring small stacks, for the tests of the ensemble and the stacker."""

import spacy
from spacy.tokens import Doc
from spacy.training import Example

from spacy_nerstack.doc_io.gold import without_annotation


def examples_of(docs):
    return [Example(without_annotation(doc), doc) for doc in docs]


def fit(docs, nlp=None, hmm=None, **config):
    nlp = nlp or spacy.blank("en")
    nlp.add_pipe("nerstack_hmm", config=hmm or {})
    nlp.add_pipe("nerstack_stacker", config=config)
    nlp.initialize(lambda: examples_of(docs))
    nlp.update(examples_of(docs))
    return nlp


def f1(nlp, docs):
    return nlp.evaluate(examples_of(docs))["ents_f"]


def respelt(doc, rewrite):
    columns = ["ENT_IOB", "ENT_TYPE", "SENT_START"]
    copy = Doc(doc.vocab, [rewrite(token.text) for token in doc])
    return copy.from_array(columns, doc.to_array(columns))
