"""Students of a stock pipeline and of raw novels, and what a long stream costs.

    python -m benchmarks.distillation --mirror DIR --pipelines DIR

A teacher that is in the work folder already is used again, and so are its labels. Times are CPU
seconds on one thread.
"""

import re
import shutil
import string
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import spacy

from benchmarks.encoder import ENCODER
from benchmarks.measure import one_pass
from benchmarks.options import parser_for
from benchmarks.process import read_json, run_python, write_json
from benchmarks.tables import measurements
from spacy_nerstack import read_gold
from spacy_nerstack.corpus.datasets.fetch import fetch_corpus
from spacy_nerstack.evaluation import metrics
from spacy_nerstack.tasks.outcomes import GoldCorpus

STOCK = "es_core_news_md"
ROWS = ("stock", "litbank", "scale")
RARE = 5  # A word that comes at most so often is spelt anew in each copy of the novels.
WORD = re.compile(r"([A-Za-z]+)")


class Case(NamedTuple):
    teacher: Path
    raw: Path
    annotation: tuple  # The options --gold and --dev.
    plain: Path  # ner.cfg, trained on gold alone.
    scored: Path


def nerstack(*arguments):
    return run_python("-m", "spacy", "nerstack", *arguments)


def trained(folder, train, dev, lang, *options):
    if not (folder / "model-best").exists():
        nerstack(
            "train", train, "--dev", dev, "--lang", lang, "-o", folder, "--model=ner", *options
        )
    return folder / "model-best"


def fetched(name, given):
    if not (given.work / name / "test").exists():
        fetch_corpus(name, given.work / name, given.mirror)
    return given.work / name


def stock(given):
    """All the Spanish training text is raw text, a Doc a line, and there is no gold."""
    corpus, folder = fetched("conll2002-es", given), given.work / "stock"
    docs = read_gold(corpus / "train", spacy.blank("es"), notify=lambda text: None)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "raw.txt").write_text("".join(doc.text.strip() + "\n" for doc in docs), "utf-8")
    teacher = next(Path(given.pipelines, STOCK).glob(f"{STOCK}-*"))
    plain = trained(folder / "plain", corpus / "train", corpus / "dev", "es")
    return Case(teacher, folder / "raw.txt", (), plain, corpus / given.split)


def litbank(given):
    corpus, folder = fetched("litbank", given), given.work / "novels"
    gold, dev = corpus / "train", corpus / "dev"
    plain = trained(folder / "plain", gold, dev, "en")
    teacher = trained(folder / "teacher", gold, dev, "en", "--encoder", given.encoder)
    annotation = "--gold", gold, "--dev", dev
    return Case(teacher, corpus / "raw", annotation, plain, corpus / given.split)


def score(model, scored):
    nlp = spacy.load(model)
    corpus = GoldCorpus(read_gold(scored, nlp, notify=lambda text: None))
    outcome = corpus.run(nlp)
    is_rated = any(hasattr(pipe, "writer") for _, pipe in nlp.pipeline)
    result = {
        "f1": 100 * metrics.phrase_scores(outcome).f1,
        "ece": metrics.reliability(outcome).error if is_rated else None,
        "disk_mb": sum(file.stat().st_size for file in model.rglob("*") if file.is_file()) / 1e6,
    }
    return nlp, corpus, result


def add_speeds(scored):
    """The best of five passes. The models take turns, so that a busy moment slows them all."""
    for _ in range(5):
        for nlp, corpus, result in scored:
            forms = corpus.unannotated(nlp), [doc.text for doc in corpus.docs]
            for key, form in zip(("words_s", "raw_words_s"), forms, strict=True):
                docs, _, cpu_seconds = one_pass(nlp.pipe(form))
                result[key] = max(result.get(key, 0), sum(map(len, docs)) / cpu_seconds)


def compare(name, case, output):
    command = "nerstack", "distill", case.teacher, case.raw, *case.annotation, "-o", output
    # Through a small process, since a child's peak memory starts at its parent's size.
    record = output.with_suffix(".json")
    run_python("-m", "benchmarks.process", record, "-m", "spacy", *command)
    cost = read_json(record)
    fast = [score(model, case.scored) for model in (output / "model-last", case.plain)]
    add_speeds(fast)
    rows = [([name, "Student"], {**fast[0][2], **cost}), ([name, "ner.cfg"], fast[1][2])]
    if case.teacher != case.plain:
        rows.insert(0, ([name, "Teacher"], score(case.teacher, case.scored)[2]))
    return rows


def write_copies(novels, folder, n_words):
    """The novels again and again, with rare words respelt, so that new words never stop coming."""
    texts = [path.read_text("utf-8") for path in sorted(novels.iterdir())]
    counts = Counter(word for text in texts for word in WORD.findall(text))
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    for copy in range(len(string.ascii_lowercase)):
        letters = string.ascii_lowercase
        shifted = str.maketrans(letters, letters[copy:] + letters[:copy])
        spelt = {word: word.translate(shifted) for word, n in counts.items() if n <= RARE}
        for number, text in enumerate(texts):
            pieces = WORD.split(text)
            path = folder / f"{copy:02}-{number:02}.txt"
            path.write_text("".join(map(spelt.get, pieces, pieces, strict=True)), "utf-8")
            if (n_words := n_words - len(text.split())) <= 0:
                return


def scale(given):
    """The whole command, labelling included. A flat ner.cfg teaches, without gold."""
    corpus, flat, rows = fetched("litbank", given), "--overlap=unknown", []
    teacher = trained(given.work / "flat", corpus / "train", corpus / "dev", "en", flat)
    for millions in given.millions:
        folder = given.work / f"scale-{millions}"
        write_copies(corpus / "raw", folder / "raw", millions * 10**6)
        shutil.rmtree(folder / "student", ignore_errors=True)
        options = "--dev", corpus / "dev", flat
        case = Case(teacher, folder / "raw", options, teacher, corpus / given.split)
        rows += compare(f"{millions} million words", case, folder / "student")
    return rows


def main():
    parser = parser_for(__doc__, "metrics/distillation", "training/distillation")
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=ROWS)
    parser.add_argument("--encoder", default=ENCODER, help="of the teacher of the novels")
    parser.add_argument("--pipelines", default="", help=f"folder with {STOCK}")
    parser.add_argument("--split", choices=("dev", "test"), default="test")
    parser.add_argument("--millions", nargs="+", type=int, default=(2, 20))
    given = parser.parse_args()
    for row in given.rows:
        if row == "stock" and not given.pipelines:
            print(f"Skipped: the student of {STOCK}, which needs --pipelines.")
            continue
        if row == "scale":
            rows = scale(given)
        else:
            case = litbank(given) if row == "litbank" else stock(given)
            rows = compare(row, case, given.work / f"{row}-student")
        write_json(given.output / f"{row}.json", rows)
        keys = ["f1", "ece", "words_s", "raw_words_s", "disk_mb", "cpu_seconds", "peak_mb"]
        text = measurements(["Case", "Model"], rows, keys)
        (given.output / f"{row}.md").write_text(text, "utf-8")
        print(text, flush=True)


if __name__ == "__main__":
    main()
