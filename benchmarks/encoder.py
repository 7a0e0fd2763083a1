"""The three ways to train (sparse, encoder, student) beside their peers, on one thread.

python -m benchmarks.encoder --mirror DIR [--corpora es-200 wnut17] [--systems encoder]
"""

import shutil
import sys
from pathlib import Path
from typing import NamedTuple

from benchmarks.options import parser_for
from benchmarks.process import medians, read_json, run_python, write_json
from benchmarks.systems import Data, Run
from benchmarks.tables import measurements
from spacy_nerstack.corpus.datasets.fetch import fetch_corpus
from spacy_nerstack.corpus.datasets.unpack import SPLITS
from spacy_nerstack.doc_io.gold import save_docs
from spacy_nerstack.pipeline.reader import read_gold, tokenizer_only

ENCODER, PEER = "FacebookAI/xlm-roberta-base", "google-bert/bert-base-multilingual-cased"
SYSTEMS = {
    "sparse": "`ner.cfg`",
    "encoder": "with the encoder",
    "student": "its student",
    "fine-tuned": "fine-tuned mBERT",
    "spacy": "spaCy `ner`",
    "crfsuite": "CRFsuite",
}
ON_WHOLE_CORPORA = ("sparse", "encoder")  # They leave no raw text, and fine-tuning takes hours.
REPEATS = {"sparse": 5, "student": 5, "crfsuite": 5}  # Their passes take under a second.
KEYS = ("f1", "raw_f1", "ece", "seconds", "cpu_seconds", "peak_mb", "words_s", "raw_words_s")
SMALL_DEV_DOCS = 40


class Corpus(NamedTuple):
    title: str
    source: str
    lang: str
    n_docs: int | None = None  # Evenly spaced Docs of ten sentences, or all.
    peer_epochs: int | None = None


CORPORA = {
    "es-200": Corpus("Spanish, 200 sentences", "conll2002-es", "es", 20, 10),
    "es-1000": Corpus("Spanish, 1,000 sentences", "conll2002-es", "es", 100, 5),
    "es": Corpus("Spanish", "conll2002-es", "es"),
    "nl": Corpus("Dutch", "conll2002-nl", "nl"),
    "wnut17": Corpus("WNUT 2017", "wnut17", "en"),
}


def write_corpus(corpus, folder, mirror):
    fetch_corpus(corpus.source, folder / "source", mirror)
    for split in SPLITS:
        nlp = tokenizer_only(corpus.lang)
        docs = read_gold(folder / "source" / split, nlp, notify=lambda message: None)
        if corpus.n_docs and split == "train":
            chosen = range(0, len(docs), len(docs) // corpus.n_docs)[: corpus.n_docs]
            raw = (doc.text.strip() + "\n" for i, doc in enumerate(docs) if i not in chosen)
            (folder / "raw.txt").write_text("".join(raw), "utf-8")
            docs = [docs[i] for i in chosen]
        elif corpus.n_docs and split == "dev":
            docs = docs[:SMALL_DEV_DOCS]
        save_docs(docs, folder / f"{split}.spacy")


def training_plan(system, corpus, data, encoder):
    """The command, and the model that it writes."""
    if system in ("spacy", "crfsuite"):
        peer = Run(Data(data, corpus.lang), system)
        peer.folder.mkdir(exist_ok=True)
        return peer.command(), peer.model
    train, output = data / "train.spacy", data / system
    model, options = output / "model-best", ["--dev", data / "dev.spacy", "-o", output]
    if system == "fine-tuned":
        return ("-m", "benchmarks.fine_tuned", PEER, train, corpus.peer_epochs, model), model
    if system == "student":
        inputs = data / "encoder" / "model-best", data / "raw.txt", "--gold", train
        return ("-m", "spacy", "nerstack", "distill", *inputs, *options), output / "model-last"
    options += ["--lang", corpus.lang, "--model", "ner"]
    options += ["--encoder", encoder] if system == "encoder" else []
    return ("-m", "spacy", "nerstack", "train", train, *options), model


def run(system, corpus, data, given):
    """The cost of the whole training process, and the saved model's figures in others."""
    command, model = training_plan(system, corpus, data, given.encoder)
    training, measured = data / f"{system}.json", data / "measured.json"
    python = given.peer_python if system == "fine-tuned" else sys.executable
    if not (system in given.reuse and training.exists()):
        shutil.rmtree(data / system, ignore_errors=True)  # Or a student would reuse its labels.
        run_python("-m", "benchmarks.process", training, *command, python=python)
    figures, gold = read_json(training), data / f"{given.split}.spacy"
    for form in ("docs", "raw") if corpus.n_docs else ("docs",):
        command = "-m", "benchmarks.encoder_measure", model, gold, corpus.lang, form, measured
        figures |= medians(command, measured, REPEATS.get(system, 1), python)
    return figures


def main():
    parser = parser_for(__doc__, "metrics/benchmark", "training/encoder")
    parser.add_argument("--corpora", nargs="+", choices=CORPORA, default=list(CORPORA))
    parser.add_argument("--systems", nargs="+", choices=SYSTEMS, default=list(SYSTEMS))
    parser.add_argument("--encoder", default=ENCODER, help="its name or folder")
    parser.add_argument("--split", choices=("dev", "test"), default="test")
    parser.add_argument("--reuse", nargs="+", choices=SYSTEMS, default=(), help="if trained before")
    # spaCy imports PyTorch wherever it finds it, which slows the start of every other system.
    parser.add_argument("--peer-python", default=sys.executable, help="one that has PyTorch")
    given = parser.parse_args()

    rows = []
    for name in given.corpora:
        corpus, data = CORPORA[name], Path(given.work, name)
        write_corpus(corpus, data, given.mirror)
        for system in given.systems:
            if corpus.n_docs or system in ON_WHOLE_CORPORA:
                rows.append(([corpus.title, SYSTEMS[system]], run(system, corpus, data, given)))
                print(name, system, rows[-1][1], flush=True)
    report = measurements([f"Corpus, {given.split} set", "System"], rows, KEYS)
    write_json(given.output / f"encoder-{given.split}.json", rows)
    (given.output / f"encoder-{given.split}.md").write_text(report, encoding="utf-8")
    print(report)


if __name__ == "__main__":
    main()
