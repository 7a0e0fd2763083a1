"""Score and time one saved model in a fresh process.

    python -m benchmarks.measure MODEL TEST.spacy OUT.json

Each timing is one pass over text that the process has not tagged before. It is given as Docs, as
raw strings, or as short strings one at a time. For strings the tokenizer's cache starts cold too.
"""

import argparse
import gc
import statistics
import time
from pathlib import Path

import spacy

from benchmarks import peers
from benchmarks.process import write_json

FIRST_TEXT = "Ana Holt met Tom in Oslo ."
SHORT_WORDS = 20
FORMS = ("docs", "raw", "short")


def timed(function, *arguments):
    started = time.perf_counter()
    result = function(*arguments)
    return result, time.perf_counter() - started


def load_and_tag(model):
    if is_pipeline(model):
        nlp = spacy.load(model)
        nlp(FIRST_TEXT)
        return nlp
    tag = peers.load(model)
    tag(FIRST_TEXT.split())
    return tag


def annotate(docs, results):
    """Put a peer's tags for each sentence on the Docs."""
    results = iter(results)
    for doc in docs:
        spans = []
        for sentence in doc.sents:
            tags, *pos = next(results)
            biluo = spacy.training.iob_to_biluo(tags)
            for label, first, last in spacy.training.iob_utils.tags_to_entities(biluo):
                spans.append(
                    spacy.tokens.Span(doc, sentence.start + first, sentence.start + last + 1, label)
                )
            for token, tag in zip(sentence, pos[0] if pos else (), strict=False):
                token.tag_ = tag
        doc.ents = spans
    return docs


def one_pass(results):
    """Draw all of a lazy stream, after collecting the garbage that setting up has left.

    Returns the list, and the wall and CPU seconds.
    """
    gc.collect()
    started = time.process_time()
    return *timed(list, results), time.process_time() - started


def measure(model, test, given_as):
    language = (
        spacy.util.load_config(model / "config.cfg")["nlp"]["lang"] if is_pipeline(model) else "xx"
    )
    blank = spacy.blank(language)
    _, own_start = timed(spacy.blank, language)
    system, load_seconds = timed(load_and_tag, model)

    from spacy_nerstack.pipeline.reader import read_gold

    docs = read_gold([test], blank)
    if given_as == "short":
        return short_texts(system, docs, is_pipeline(model))
    if given_as == "raw":
        return raw_text(system, docs) if is_pipeline(model) else {}
    return {
        **gold_tokens(system, docs, blank, is_pipeline(model)),
        "load_s": load_seconds - own_start * is_pipeline(model),
        "disk_mb": sum(file.stat().st_size for file in model.rglob("*") if file.is_file()) / 1e6,
    }


def short_texts(system, docs, takes_text):
    words = [token.text for doc in docs for token in doc]
    parts = [words[i : i + SHORT_WORDS] for i in range(0, len(words), SHORT_WORDS)]
    times = [timed(system, " ".join(part) if takes_text else part)[1] for part in parts]
    return {"short_us": 1e6 * statistics.median(times)}


def raw_text(nlp, docs):
    texts, n_words = [doc.text for doc in docs], sum(map(len, docs))
    systems = {"raw": nlp, "tokenizer": spacy.blank(nlp.lang), "warm_tokenizer": nlp.tokenizer}
    return {f"{name}_words_s": n_words / one_pass(s.pipe(texts))[1] for name, s in systems.items()}


def gold_tokens(system, gold_docs, blank, takes_docs):
    from spacy_nerstack.evaluation import metrics
    from spacy_nerstack.tasks.outcomes import GoldCorpus

    gold = GoldCorpus(gold_docs)
    docs = gold.unannotated(system if takes_docs else blank)
    if takes_docs:
        docs, seconds, _ = one_pass(system.pipe(docs))
    else:
        sentences = [[token.text for token in sentence] for doc in docs for sentence in doc.sents]
        results, seconds, _ = one_pass(map(system, sentences))
        annotate(docs, results)
    outcome = gold.judge([doc.ents for doc in docs], docs)
    rated = any(ent._.confidence is not None for doc in docs for ent in doc.ents)
    pos = metrics.tag_scores(outcome.gold_pos, outcome.predicted_pos) if outcome.gold_pos else None
    return {
        "f1": 100 * metrics.phrase_scores(outcome).f1,
        "pos": pos and 100 * pos.accuracy,
        "ece": metrics.reliability(outcome).error if rated else None,
        "words_s": sum(map(len, docs)) / seconds,
    }


def is_pipeline(model):
    return (model / "config.cfg").exists()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("model", "test", "output"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--given-as", choices=FORMS, default=FORMS[0])
    given = parser.parse_args()
    write_json(given.output, measure(given.model, given.test, given.given_as))
