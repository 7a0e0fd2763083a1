"""Score and time one saved model of any system, in a fresh process. Every gold span counts.

    python -m benchmarks.measure MODEL GOLD OUT.json LANG docs|raw|tagger|short [PATTERN]

GOLD is a .spacy file, or JSONL of raw text whose words are the matches of PATTERN. Each timing is
one pass over text that neither the model nor its tokenizer has seen. It is given as Docs with the
gold tokens, as raw strings to `nlp.pipe` or to `Tagger`, or as short strings one at a time.
"""

import gc
import re
import statistics
import sys
import time
from pathlib import Path

import numpy as np
import spacy

from benchmarks import peers
from benchmarks.process import write_json

FIRST_TEXT = "Ana Holt met Tom in Oslo ."
SHORT_WORDS = 20


def timed(function, *arguments):
    started = time.perf_counter()
    result = function(*arguments)
    return result, time.perf_counter() - started


def one_pass(results):
    """Draw all of a lazy stream. Returns the list, and the wall and CPU seconds."""
    gc.collect()  # The garbage of setting up is not the model's.
    started = time.process_time()
    return *timed(list, results), time.process_time() - started


class Pipeline:
    """`tag` gives a lazy stream, and `read` makes each text's rated spans and POS tags of it."""

    def __init__(self, model):
        self.nlp = spacy.load(model)
        self.nlp(FIRST_TEXT)

    def tag_words(self, words):
        return timed(self.nlp, " ".join(words))[1]

    def tag(self, texts):
        # `spancat` has learnt from single lines, which spares it many candidates.
        by_line = "spancat" in self.nlp.pipe_names
        self._pieces = [
            (number, start, piece)
            for number, text in enumerate(texts)
            for start, piece in (peers.lines_of(text) if by_line else [(0, text)])
        ]
        return self.nlp.pipe(piece for _, _, piece in self._pieces)

    def read(self, docs, n_texts):
        found = [{} for _ in range(n_texts)]
        for (number, shift, _), doc in zip(self._pieces, docs, strict=True):
            spans = doc.spans.get("sc", doc.ents)
            values = (getattr(ent._, "confidence", None) for ent in spans)
            for span, value in zip(
                spans, getattr(spans, "attrs", {}).get("scores", values), strict=True
            ):
                found[number][shift + span.start_char, shift + span.end_char, span.label_] = value
        return found, [token.tag_ for doc in docs for token in doc]


class WithoutDocs:
    def __init__(self, model):
        from spacy_nerstack import Tagger

        self._tagger = Tagger(model)
        self.tag_words(FIRST_TEXT.split())

    def tag_words(self, words):
        return timed(self._tagger.tag, [" ".join(words)])[1]

    def tag(self, texts):
        yield self._tagger.find(texts)

    def read(self, results, n_texts):
        return [{row[:3]: row[3] for row in rows} for rows in results[0].rows(n_texts)], []


class Peer:
    """A tagger of lists of words. Without a `pattern`, spaCy cuts raw text into them."""

    def __init__(self, model, lang, pattern):
        self.nlp, self._pattern = spacy.blank(lang), pattern
        self.nlp.add_pipe("sentencizer")
        if (model / "config.json").exists():
            from benchmarks import fine_tuned

            self._tag = fine_tuned.load(model)
        else:
            self._tag = peers.load(model)
        self.tag_words(FIRST_TEXT.split())

    def tag_words(self, words):
        return timed(list, self._tag([words]))[1]

    def tag(self, texts):
        if isinstance(texts[0], str):
            return self._tag_raw(texts)
        self._sentences = [[[(t.idx, t.text) for t in s] for s in doc.sents] for doc in texts]
        return self._tag(self._words())

    def _tag_raw(self, texts):
        if self._pattern:
            self._sentences = [list(peers.token_lines(text, self._pattern)) for text in texts]
        else:
            self.tag(list(self.nlp.pipe(texts)))
        yield from self._tag(self._words())

    def _words(self):
        return [[word for _, word in sentence] for text in self._sentences for sentence in text]

    def read(self, results, n_texts):
        tags = iter(results)
        found = [
            dict.fromkeys(
                span for sentence in text for span in peers.spans_of(sentence, next(tags)[0])
            )
            for text in self._sentences
        ]
        return found, [tag for _, *pos in results for column in pos for tag in column]


def score(records, found):
    """The figures of each text's rated spans, against each record's text and gold spans."""
    from spacy_nerstack.evaluation import metrics
    from spacy_nerstack.evaluation.outcome import Entity, Outcome

    shifts, gold, rated = np.cumsum([0, *(len(text) + 1 for text, _ in records)]), [], {}
    for shift, (_, spans), predicted in zip(shifts.tolist(), records, found, strict=False):
        gold += [Entity(shift + a, shift + b, label) for a, b, label in spans]
        rated |= {Entity(shift + a, shift + b, label): p for (a, b, label), p in predicted.items()}
    outcome = Outcome(shifts, gold, list(rated), np.array(list(rated.values()), np.float64))
    bins, inner = metrics.reliability(outcome), metrics.inner_recall(outcome)
    shares = zip(("precision", "recall", "f1"), metrics.phrase_scores(outcome), strict=False)
    return {
        **{name: 100 * share for name, share in shares},
        "inner_recall": inner and 100 * inner,
        "ece": bins.error if len(bins.size) else None,
    }


def measure(model, gold, lang, form, pattern=""):
    blank, is_pipeline = spacy.blank(lang), (model / "config.cfg").exists()
    own_start = timed(spacy.blank, lang)[1]
    system, load_seconds = (
        timed(WithoutDocs if form == "tagger" else Pipeline, model)
        if is_pipeline
        else timed(Peer, model, lang, pattern)
    )
    from spacy_nerstack.doc_io.gold import from_doc, without_annotation
    from spacy_nerstack.pipeline.reader import read_gold

    docs = [] if pattern else read_gold(gold, blank)
    records = (
        peers.read_records(gold) if pattern else [(d.text, from_doc(d).all_spans) for d in docs]
    )
    texts, words = [text for text, _ in records], [token.text for doc in docs for token in doc]
    if form == "short":
        parts = (words[i : i + SHORT_WORDS] for i in range(0, len(words), SHORT_WORDS))
        return {"short_us": 1e6 * statistics.median(map(system.tag_words, parts))}

    given = texts if form != "docs" else [without_annotation(doc, system.nlp.vocab) for doc in docs]
    results, seconds, cpu_seconds = one_pass(system.tag(given))
    found, tags = system.read(results, len(texts))
    n_words = sum(len(re.findall(pattern, text)) for text in texts) if pattern else len(words)
    figures = score(records, found) | {
        "words_s": n_words / seconds,
        "cpu_words_s": n_words / cpu_seconds,
        "load_s": load_seconds - own_start,
        "disk_mb": sum(file.stat().st_size for file in model.rglob("*") if file.is_file()) / 1e6,
    }
    if form == "docs" and any(tags):
        pairs = zip((token.tag_ for doc in docs for token in doc), tags, strict=True)
        figures["pos"] = 100 * statistics.mean(right == tag for right, tag in pairs if right)
    if form == "raw" and is_pipeline and not pattern:
        for name, tokenizer in (
            ("tokenizer", spacy.blank(lang)),
            ("warm_tokenizer", system.nlp.tokenizer),
        ):
            figures[f"{name}_words_s"] = n_words / one_pass(map(tokenizer, texts))[1]
    return figures


if __name__ == "__main__":
    model, gold, output, *settings = sys.argv[1:]
    write_json(output, measure(Path(model), Path(gold), *settings))
