"""The frozen encoder beside the sparse model alone and a fine-tuned encoder, on one thread.

python -m benchmarks.encoder --mirror DIR [--corpora es-200 wnut17] [--systems encoder] [--reuse]
"""

from pathlib import Path
from typing import NamedTuple

from benchmarks.options import parser_for
from benchmarks.process import read_json, run_python, write_json
from benchmarks.tables import measurements
from spacy_nerstack.corpus.datasets.fetch import fetch_corpus
from spacy_nerstack.corpus.datasets.unpack import SPLITS
from spacy_nerstack.doc_io.gold import save_docs
from spacy_nerstack.pipeline.reader import read_gold, tokenizer_only

ENCODER, PEER = "FacebookAI/xlm-roberta-base", "google-bert/bert-base-multilingual-cased"
SYSTEMS = {"sparse": "`ner.cfg`", "encoder": "with the encoder", "fine-tuned": "fine-tuned mBERT"}
SMALL_DEV_DOCS = 40


class Corpus(NamedTuple):
    title: str
    source: str
    lang: str
    n_docs: int | None = None  # Evenly spaced Docs of ten sentences, or all.
    peer_epochs: int | None = None  # Fine-tuning on a whole corpus takes hours, and is left out.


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
            docs = docs[:: len(docs) // corpus.n_docs][: corpus.n_docs]
        elif corpus.n_docs and split == "dev":
            docs = docs[:SMALL_DEV_DOCS]
        save_docs(docs, folder / f"{split}.spacy")


def training_command(system, corpus, data, encoder):
    train, output = data / "train.spacy", data / system
    if system == "fine-tuned":
        return "-m", "benchmarks.fine_tuned", PEER, train, corpus.peer_epochs, output / "model-best"
    options = ["--dev", data / "dev.spacy", "--lang", corpus.lang, "--model", "ner", "-o", output]
    options += ["--encoder", encoder] if system == "encoder" else []
    return "-m", "spacy", "nerstack", "train", train, *options


def run(system, corpus, data, given):
    """The cost of the whole training process, and the saved model's figures in another."""
    training, measured = (data / system / name for name in ("training.json", "measured.json"))
    if not (given.reuse and training.exists()):
        command = training_command(system, corpus, data, given.encoder)
        run_python("-m", "benchmarks.process", training, *command)
    model, gold = data / system / "model-best", data / f"{given.split}.spacy"
    run_python("-m", "benchmarks.encoder_measure", model, gold, measured)
    return read_json(training) | read_json(measured)


def main():
    parser = parser_for(__doc__, "metrics/benchmark", "training/encoder")
    parser.add_argument("--corpora", nargs="+", choices=CORPORA, default=list(CORPORA))
    parser.add_argument("--systems", nargs="+", choices=SYSTEMS, default=list(SYSTEMS))
    parser.add_argument("--encoder", default=ENCODER, help="its name or folder")
    parser.add_argument("--split", choices=("dev", "test"), default="test")
    parser.add_argument("--reuse", action="store_true", help="keep the models in the work folder")
    given = parser.parse_args()

    rows = []
    for name in given.corpora:
        corpus, data = CORPORA[name], Path(given.work, name)
        write_corpus(corpus, data, given.mirror)
        for system in given.systems:
            if system != "fine-tuned" or corpus.peer_epochs:
                rows.append(([corpus.title, SYSTEMS[system]], run(system, corpus, data, given)))
                print(name, system, rows[-1][1], flush=True)
    keys = ["f1", "ece", "cpu_seconds", "peak_mb", "words_per_cpu_second"]
    report = measurements([f"Corpus, {given.split} set", "System"], rows, keys)
    write_json(given.output / f"encoder-{given.split}.json", rows)
    (given.output / f"encoder-{given.split}.md").write_text(report, encoding="utf-8")
    print(report)


if __name__ == "__main__":
    main()
