"""Score and time one model of the encoder benchmark, in a fresh process.

    python -m benchmarks.encoder_measure MODEL GOLD.spacy LANG docs|raw OUT.json

A peer outside spaCy gets raw text as its users would give it: through spaCy's tokenizer and
sentencizer.
"""

import sys
from pathlib import Path

import spacy

from benchmarks import peers
from benchmarks.applied_measure import outcome_in_characters
from benchmarks.measure import FIRST_TEXT, annotate, is_pipeline, one_pass
from benchmarks.process import write_json
from spacy_nerstack.doc_io.gold import load_docs, without_annotation
from spacy_nerstack.evaluation import metrics


def load_peer(model):
    """A function from sentences, as lists of words, to their IOB tags."""
    if (model / "entities.crfsuite").exists():
        tag = peers.load(model)
        return lambda sentences: [tag(words)[0] for words in sentences]
    from benchmarks import fine_tuned

    return fine_tuned.load(model)


def load(model, lang):
    """A Vocab, and a function from Docs or texts to a lazy stream of Docs with entities."""
    if is_pipeline(model):
        nlp = spacy.load(model)
        nlp(FIRST_TEXT)
        return nlp.vocab, nlp.pipe
    nlp, tag = spacy.blank(lang), load_peer(model)
    nlp.add_pipe("sentencizer")
    tag([FIRST_TEXT.split()])

    def pipe(docs):
        docs = list(nlp.pipe(docs)) if isinstance(docs[0], str) else docs
        sentences = [[token.text for token in span] for doc in docs for span in doc.sents]
        yield from annotate(docs, ([tags] for tags in tag(sentences)))

    return nlp.vocab, pipe


def confidences(doc):
    return {
        (e.start_char, e.end_char, e.label_): getattr(e._, "confidence", None) for e in doc.ents
    }


def measure(model, corpus, lang, form):
    vocab, pipe = load(model, lang)
    # Raw text must find the pipeline's Vocab as empty as a user's text would.
    gold = load_docs(corpus, spacy.blank(lang).vocab if form == "raw" else vocab)
    given = [doc.text if form == "raw" else without_annotation(doc) for doc in gold]
    tagged, seconds, _ = one_pass(pipe(given))
    records = [(doc.text, list(confidences(doc))) for doc in gold]
    outcome = outcome_in_characters(records, list(map(confidences, tagged)))
    bins, prefix = metrics.reliability(outcome), "raw_" * (form == "raw")
    return {
        f"{prefix}f1": 100 * metrics.phrase_scores(outcome).f1,
        f"{prefix}ece": bins.error if len(bins.size) else None,
        f"{prefix}words_s": sum(map(len, gold)) / seconds,
    }


if __name__ == "__main__":
    model, corpus, lang, form, output = sys.argv[1:]
    write_json(output, measure(Path(model), Path(corpus), lang, form))
