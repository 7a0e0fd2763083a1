"""Score and time one saved pipeline on nested spans, from raw text and in a fresh process.

    python -m benchmarks.nested_measure MODEL GOLD.jsonl WARM_UP.jsonl OUT.json

The timing is one pass over text that the pipeline has not seen, after one other text.
"""

import sys
from pathlib import Path

import spacy

from benchmarks.applied_measure import outcome_in_characters
from benchmarks.measure import one_pass
from benchmarks.peers import read_records
from benchmarks.process import write_json
from benchmarks.spancat import lines_of
from spacy_nerstack.evaluation import metrics


def tag_texts(nlp, texts):
    """For each text its spans with their confidences, and the wall and CPU seconds."""
    by_line = "spancat" in nlp.pipe_names
    pieces = [
        (number, start, piece)
        for number, text in enumerate(texts)
        for start, piece in (
            [(m.start(), m[0]) for m in lines_of(text)] if by_line else [(0, text)]
        )
    ]
    docs, seconds, cpu_seconds = one_pass(nlp.pipe(piece for _, _, piece in pieces))
    found = [{} for _ in texts]
    for (number, shift, _), doc in zip(pieces, docs, strict=True):
        if "sc" in doc.spans:
            rated = zip(doc.spans["sc"], doc.spans["sc"].attrs.get("scores", ()), strict=True)
        else:
            rated = ((ent, ent._.confidence) for ent in doc.ents)
        for span, value in rated:
            found[number][shift + span.start_char, shift + span.end_char, span.label_] = value
    return found, seconds, cpu_seconds


def measure(model, gold, warm_up):
    nlp, records = spacy.load(model), read_records(gold)
    texts = [text for text, _ in records]
    tag_texts(nlp, [read_records(warm_up)[0][0]])
    found, _, cpu_seconds = tag_texts(nlp, texts)
    outcome = outcome_in_characters(records, found)
    scores = metrics.phrase_scores(outcome)
    return {
        "f1": 100 * scores.f1,
        "precision": 100 * scores.precision,
        "recall": 100 * scores.recall,
        "inner_recall": 100 * metrics.inner_recall(outcome),
        "ece": metrics.reliability(outcome).error,
        "cpu_words_s": sum(len(text.split()) for text in texts) / cpu_seconds,
    }


if __name__ == "__main__":
    write_json(sys.argv[4], measure(*map(Path, sys.argv[1:4])))
