"""Score and time one saved model in a fresh process.

    python -m benchmarks.measure MODEL TEST.spacy OUT.json

Each timing is one pass over text that the process has not tagged before. With --raw the text is
given as strings, so that the tokenizer's cache is cold too.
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
N_SHORT, SHORT_WORDS = 200, 20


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


def measure(model, test, raw):
    language = (
        spacy.util.load_config(model / "config.cfg")["nlp"]["lang"] if is_pipeline(model) else "xx"
    )
    blank = spacy.blank(language)
    _, own_start = timed(spacy.blank, language)
    system, load_seconds = timed(load_and_tag, model)

    from spacy_nerstack.evaluation import metrics
    from spacy_nerstack.pipeline.reader import read_gold
    from spacy_nerstack.tasks.outcomes import GoldCorpus

    gold = GoldCorpus(read_gold([test], blank))
    n_words = sum(map(len, gold.docs))
    gc.collect()
    if raw:
        texts = [doc.text for doc in gold.docs]
        words = [token.text for doc in gold.docs for token in doc]
        short = [words[i : i + SHORT_WORDS] for i in range(0, len(words), SHORT_WORDS)][:N_SHORT]
        if not is_pipeline(model):
            return {"short_us": 1e6 * statistics.median(timed(system, part)[1] for part in short)}
        result = {"raw_words_s": n_words / timed(list, system.pipe(texts))[1]}
        result["tokenizer_words_s"] = n_words / timed(list, spacy.blank(language).pipe(texts))[1]
        result["warm_tokenizer_words_s"] = n_words / timed(list, system.tokenizer.pipe(texts))[1]
        times = [timed(system, " ".join(part))[1] for part in short]
        return {**result, "short_us": 1e6 * statistics.median(times)}

    docs = gold.unannotated(system if is_pipeline(model) else blank)
    if is_pipeline(model):
        docs, seconds = timed(list, system.pipe(docs))
    else:
        sentences = [[token.text for token in sentence] for doc in docs for sentence in doc.sents]
        results, seconds = timed(list, map(system, sentences))
        annotate(docs, results)
    outcome = gold.judge([doc.ents for doc in docs], docs)
    rated = any(ent._.confidence is not None for doc in docs for ent in doc.ents)
    pos = metrics.tag_scores(outcome.gold_pos, outcome.predicted_pos) if outcome.gold_pos else None
    return {
        "f1": 100 * metrics.phrase_scores(outcome).f1,
        "pos": pos and 100 * pos.accuracy,
        "ece": metrics.reliability(outcome).error if rated else None,
        "words_s": n_words / seconds,
        "load_s": load_seconds - own_start * is_pipeline(model),
        "disk_mb": sum(file.stat().st_size for file in model.rglob("*") if file.is_file()) / 1e6,
    }


def is_pipeline(model):
    return (model / "config.cfg").exists()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("model", "test", "output"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--raw", action="store_true")
    given = parser.parse_args()
    write_json(given.output, measure(given.model, given.test, given.raw))
