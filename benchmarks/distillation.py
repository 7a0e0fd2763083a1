"""Students of a stock pipeline and of raw novels, and what a long stream costs.

    python -m benchmarks.distillation --mirror DIR --pipelines DIR

A teacher that is in the work folder already is used again. Times are CPU
seconds on one thread.
"""

import re
import shutil
import string
from collections import Counter
from pathlib import Path

from benchmarks.runner import ENCODER, Data, Run, measure
from benchmarks.tables import as_raw, measurements, parser_for, publish

STOCK = "es_core_news_md"
RARE = 5  # A word that comes at most so often is spelt anew in each copy of the novels.
WORD = re.compile(r"([A-Za-z]+)")
KEYS = ("f1", "ece", "cpu_words_s", "raw_cpu_words_s", "disk_mb", "cpu_seconds", "peak_mb")


def trained(data, name, *options):
    """`ner.cfg`, trained on the gold alone."""
    (run := Run(data, "train", ("--model=ner", *options), name)).train(reuse=True)
    return run.model


def compare(name, student, teacher, plain, split):
    cost, rows = student.train(), []
    for label, model in {"Teacher": teacher, "Student": student.model, "ner.cfg": plain}.items():
        if model is not None:
            figures = measure(model, student.data, split, "docs", 1 if label == "Teacher" else 5)
            figures |= (
                {} if label == "Teacher" else as_raw(measure(model, student.data, split, "raw", 5))
            )
            rows.append(([name, label], figures | (cost if label == "Student" else {})))
    return rows


def stock(given):
    """The student of a stock pipeline. All the Spanish training text is raw text, with no gold."""
    data, teacher = (
        Data.public("conll2002-es", given.work, given.mirror),
        next(Path(given.pipelines, STOCK).glob(f"{STOCK}-*")),
    )
    (raw := data.folder / "raw.txt").write_text(
        "".join(doc.text.strip() + "\n" for doc in data.docs("train")), "utf-8"
    )
    return compare(
        "stock", Run(data, "distill", (teacher, raw)), teacher, trained(data, "plain"), given.split
    )


def litbank(given):
    data = Data.public("litbank", given.work, given.mirror)
    teacher = trained(data, "teacher", "--encoder", given.encoder)
    inputs = teacher, data.folder / "raw", "--gold", data.file("train"), "--dev", data.file("dev")
    return compare(
        "litbank", Run(data, "distill", inputs), teacher, trained(data, "plain"), given.split
    )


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
    data, flat, rows = Data.public("litbank", given.work, given.mirror), "--overlap=unknown", []
    teacher = trained(data, "flat", flat)
    for millions in given.millions:
        write_copies(data.folder / "raw", raw := given.work / "copies", millions * 10**6)
        student = Run(data, "distill", (teacher, raw, "--dev", data.file("dev"), flat))
        rows += compare(f"{millions} million words", student, None, teacher, given.split)
    return rows


def main():
    cases = {"stock": stock, "litbank": litbank, "scale": scale}
    parser = parser_for(__doc__, "metrics/distillation", "training/distillation")
    parser.add_argument("--rows", nargs="+", choices=cases, default=list(cases))
    parser.add_argument("--encoder", default=ENCODER, help="of the teacher of the novels")
    parser.add_argument("--pipelines", default="", help=f"folder with {STOCK}")
    parser.add_argument("--split", choices=("dev", "test"), default="test")
    parser.add_argument("--millions", nargs="+", type=float, default=(2, 20))
    given = parser.parse_args()
    for name in given.rows:
        if name == "stock" and not given.pipelines:
            print(f"Skipped: the student of {STOCK}, which needs --pipelines.")
        else:
            rows = cases[name](given)
            publish(given.output, name, measurements(["Case", "Model"], rows, KEYS), rows)


if __name__ == "__main__":
    main()
