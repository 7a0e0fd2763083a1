"""The three ways to train (sparse, encoder, student) beside their peers, on one thread.

python -m benchmarks.encoder --mirror DIR [--corpora es-200 wnut17] [--systems encoder]
"""

import sys
from typing import NamedTuple

from benchmarks.runner import ENCODER, Data, Run
from benchmarks.tables import as_raw, measurements, parser_for, publish
from spacy_nerstack.corpus.datasets.fetch import fetch_corpus
from spacy_nerstack.corpus.datasets.unpack import SPLITS
from spacy_nerstack.doc_io.spacy_internals import save_docs
from spacy_nerstack.pipeline.reader import read_gold, tokenizer_only

PEER = "google-bert/bert-base-multilingual-cased"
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


def runs_on(data, corpus, given):
    sparse = "--model", "ner"
    teacher = Run(data, "train", (*sparse, "--encoder", given.encoder), "encoder")
    inputs = (
        teacher.model,
        data.folder / "raw.txt",
        "--gold",
        data.file("train"),
        "--dev",
        data.file("dev"),
    )
    return {
        "sparse": Run(data, "train", sparse),
        "encoder": teacher,
        "student": Run(data, "distill", inputs),
        "fine-tuned": Run(data, "fine-tuned", (PEER, corpus.peer_epochs), python=given.peer_python),
        **{peer: Run(data, peer) for peer in ("spacy", "crfsuite")},
    }


def main():
    parser = parser_for(__doc__, "metrics/benchmark", "training/encoder", systems=SYSTEMS)
    parser.add_argument("--corpora", nargs="+", choices=CORPORA, default=list(CORPORA))
    parser.add_argument("--encoder", default=ENCODER, help="its name or folder")
    # spaCy imports PyTorch wherever it finds it, which slows the start of every other system.
    parser.add_argument("--peer-python", default=sys.executable, help="one that has PyTorch")
    given, rows = parser.parse_args(), []
    for name in given.corpora:
        corpus = CORPORA[name]
        write_corpus(corpus, given.work / name, given.mirror)
        runs = runs_on(Data(given.work / name, corpus.lang), corpus, given)
        for system in (s for s in given.systems if corpus.n_docs or s in ON_WHOLE_CORPORA):
            run, repeats = runs[system], REPEATS.get(system, 1)
            figures = run.train(reuse=system in given.reuse) | run.measure(
                given.split, "docs", repeats
            )
            figures |= as_raw(run.measure(given.split, "raw", repeats)) if corpus.n_docs else {}
            rows.append(([corpus.title, SYSTEMS[system]], figures))
    text = measurements([f"Corpus, {given.split} set", "System"], rows, KEYS)
    publish(given.output, f"encoder-{given.split}", text, rows)


if __name__ == "__main__":
    main()
