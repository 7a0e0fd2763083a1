"""Train spaCy's `spancat` as `spacy init config` sets it up, with a suggester that is wide enough.

    python -m benchmarks.spancat DATA FOLDER LANG [CPU_SECONDS]

DATA holds train.jsonl and dev.jsonl. Each line of a text is a Doc, in training and in tagging,
which spares `spancat` the candidates that cross a line break.
"""

import sys
import time
from pathlib import Path

import numpy as np
import spacy
from spacy.cli.init_config import init_config
from spacy.tokens import DocBin
from spacy.training.initialize import init_nlp
from spacy.training.loop import train

from benchmarks.peers import lines_of, read_records
from benchmarks.process import write_json

SPANS_WITHIN_REACH = 0.99


def line_docs(nlp, path):
    for text, spans in read_records(path):
        for first, line in lines_of(text):
            doc = nlp(line)
            inside = [span for span in spans if first <= span[0] and span[1] <= first + len(line)]
            placed = (doc.char_span(a - first, b - first, label) for a, b, label in inside)
            doc.spans["sc"] = [span for span in placed if span is not None]
            yield doc


def train_spancat(data, folder, lang, cpu_seconds="inf"):
    """Writes model-best, and stopping.json, which says whether spaCy's own rule ended the run."""
    data, folder = Path(data), Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    config = init_config(lang=lang, pipeline=["spancat"], optimize="efficiency")
    for split in ("dev", "train"):
        docs = list(line_docs(spacy.blank(lang), data / f"{split}.jsonl"))
        DocBin(docs=docs).to_disk(folder / f"{split}.spacy")
        config["paths"][split] = str(folder / f"{split}.spacy")
    lengths = [len(span) for doc in docs for span in doc.spans["sc"]]
    widest = int(np.quantile(lengths, SPANS_WITHIN_REACH, method="higher"))
    config["components"]["spancat"]["suggester"]["sizes"] = list(range(1, widest + 1))
    config["nlp"]["batch_size"] = 64  # Faster on a CPU than the default of 1000.
    record = {"widest": widest, "finished": False}

    def check_time(nlp, progress):
        record.update(progress)
        if time.process_time() > float(cpu_seconds):
            raise KeyboardInterrupt

    spacy.registry.callbacks.register("check_time", func=lambda: check_time)
    config["training"]["before_update"] = {"@callbacks": "check_time"}
    try:
        train(init_nlp(config), folder)
        record["finished"] = True
    except KeyboardInterrupt:
        print("Stopped before spaCy's stopping rule did.")
    write_json(folder / "stopping.json", record)


if __name__ == "__main__":
    train_spancat(*sys.argv[1:])
