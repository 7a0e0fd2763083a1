"""Score and time one model of the encoder benchmark, on gold tokens, in a fresh process.

python -m benchmarks.encoder_measure MODEL GOLD.spacy OUT.json
"""

import sys
from pathlib import Path

import spacy

from benchmarks.applied_measure import outcome_in_characters
from benchmarks.measure import FIRST_TEXT, annotate, one_pass
from benchmarks.process import write_json
from spacy_nerstack.doc_io.gold import load_docs, without_annotation
from spacy_nerstack.evaluation import metrics


def load(model):
    """A Vocab, and a function from Docs to a lazy stream of them with entities."""
    if (model / "meta.json").exists():
        nlp = spacy.load(model)
        nlp(FIRST_TEXT)
        return nlp.vocab, nlp.pipe
    from benchmarks import fine_tuned

    tag = fine_tuned.load(model)
    tag([FIRST_TEXT.split()])

    def pipe(docs):
        sentences = [[token.text for token in span] for doc in docs for span in doc.sents]
        yield from annotate(docs, ([tags] for tags in tag(sentences)))

    return spacy.blank("xx").vocab, pipe


def confidences(doc):
    return {
        (e.start_char, e.end_char, e.label_): getattr(e._, "confidence", None) for e in doc.ents
    }


def measure(model, corpus):
    vocab, pipe = load(model)
    gold = load_docs(corpus, vocab)
    tagged, _, cpu_seconds = one_pass(pipe(list(map(without_annotation, gold))))
    records = [(doc.text, list(confidences(doc))) for doc in gold]
    outcome = outcome_in_characters(records, list(map(confidences, tagged)))
    bins = metrics.reliability(outcome)
    return {
        "f1": 100 * metrics.phrase_scores(outcome).f1,
        "ece": bins.error if len(bins.size) else None,
        "words_per_cpu_second": sum(map(len, gold)) / cpu_seconds,
    }


if __name__ == "__main__":
    model, corpus, output = map(Path, sys.argv[1:])
    write_json(output, measure(model, corpus))
