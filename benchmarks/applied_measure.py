"""Score and time one saved model on raw text, in a fresh process. Every gold span counts.

    python -m benchmarks.applied_measure MODEL GOLD.jsonl TOKEN_PATTERN OUT.json [CUTOFF]

The timing is one pass over text that neither the model nor its tokenizer has seen.
"""

import re
import sys
from pathlib import Path

import numpy as np
import spacy

from benchmarks import peers
from benchmarks.measure import FIRST_TEXT, is_pipeline, one_pass
from benchmarks.process import write_json
from spacy_nerstack.evaluation import metrics
from spacy_nerstack.evaluation.outcome import Entity, Outcome


def tag_texts(model, texts, pattern, cutoff):
    """For each text its spans with their confidences, and the wall and CPU seconds."""
    if is_pipeline(model):
        settings = {"components.nerstack_joint.cutoff": float(cutoff)} if cutoff else {}
        nlp = spacy.load(model, config=settings)
        nlp(FIRST_TEXT)
        stream = nlp.pipe(texts)
    else:
        tag = peers.load(model)
        peers.tag_text(tag, FIRST_TEXT, pattern)
        stream = (peers.tag_text(tag, text, pattern) for text in texts)
    results, seconds, cpu_seconds = one_pass(stream)
    if not is_pipeline(model):
        return [dict.fromkeys(spans) for spans in results], seconds, cpu_seconds
    found = [
        {(e.start_char, e.end_char, e.label_): getattr(e._, "confidence", None) for e in doc.ents}
        for doc in results
    ]
    return found, seconds, cpu_seconds


def outcome_in_characters(records, found):
    shifts = np.cumsum([0, *(len(text) + 1 for text, _ in records)])
    gold, rated = [], {}
    for shift, (_, spans), predicted in zip(shifts.tolist(), records, found, strict=False):
        gold += [Entity(shift + a, shift + b, label) for a, b, label in spans]
        rated |= {Entity(shift + a, shift + b, label): p for (a, b, label), p in predicted.items()}
    return Outcome(shifts, gold, list(rated), np.array(list(rated.values()), np.float64))


def count_unmasked(records, found):
    """Gold spans that keep a visible character once all predicted spans are blanked out."""
    count = 0
    for (text, spans), predicted in zip(records, found, strict=True):
        shown = list(text)
        for start, end, _ in predicted:
            shown[start:end] = " " * (end - start)
        count += sum(bool("".join(shown[start:end]).strip()) for start, end, _ in spans)
    return count


def measure(model, gold, pattern, cutoff=None):
    records = peers.read_records(gold)
    texts = [text for text, _ in records]
    found, seconds, cpu_seconds = tag_texts(model, texts, pattern, cutoff)
    outcome = outcome_in_characters(records, found)
    scores, bins = metrics.phrase_scores(outcome), metrics.reliability(outcome)
    n_words = sum(len(re.findall(pattern, text)) for text in texts)
    return {
        "f1": 100 * scores.f1,
        "precision": 100 * scores.precision,
        "recall": 100 * scores.recall,
        "ece": bins.error if len(bins.size) else None,
        "unmasked": count_unmasked(records, found),
        "raw_words_s": n_words / seconds,
        "cpu_words_s": n_words / cpu_seconds,
    }


if __name__ == "__main__":
    model, gold, pattern, output, *cutoff = sys.argv[1:]
    write_json(output, measure(Path(model), Path(gold), pattern, *cutoff))
