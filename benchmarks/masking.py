"""Redaction: what a threshold trades, and whether a promised recall holds.

python -m benchmarks.masking --mirror DIR [--tasks meddocan] [--sizes 100] [--split dev]

An entity is readable if any letter or digit of it is left. Size 0 is the whole training set.
"""

import random

import numpy as np

from benchmarks import peers
from benchmarks.applied_tasks import TASKS, write_task
from benchmarks.tables import parser_for, publish, table
from spacy_nerstack import ReadOptions, Redactor, Tagger, train

OTHER_SHARE = 0.005


def leaks(redactor, test):
    """How many entities are readable, and the share of the other letters that is masked."""
    n_readable = n_other = n_masked = 0
    for (text, spans), result in zip(test, redactor.redact(text for text, _ in test), strict=True):
        is_letter = np.fromiter(map(str.isalnum, text), bool)
        is_left = is_letter & np.fromiter(map(str.__eq__, text, result, strict=True), bool)
        n_readable += sum(is_left[start:end].any() for start, end, _ in spans)
        for start, end, _ in spans:
            is_letter[start:end] = False
        n_other, n_masked = n_other + is_letter.sum(), n_masked + (is_letter & ~is_left).sum()
    return n_readable, n_masked / max(n_other, 1)


def leaks_at_share(redactor, test):
    """At the lowest threshold that masks no more than OTHER_SHARE of the other letters."""
    low, high, n_readable = -5.0, 0.0, None
    for _ in range(9):
        redactor.masking = redactor.masking._replace(threshold=10 ** ((low + high) / 2))
        count, share = leaks(redactor, test)
        if share <= OTHER_SHARE:
            high, n_readable = (low + high) / 2, count
        else:
            low = (low + high) / 2
    return n_readable


def main():
    parser = parser_for(__doc__, "metrics/benchmark", "training/applied")
    parser.add_argument(
        "--tasks", nargs="+", choices=TASKS, default=["meddocan", "spanish-spans", "snips"]
    )
    parser.add_argument("--sizes", nargs="+", type=int, default=(0, 100))
    parser.add_argument("--split", choices=("dev", "test"), default="test")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--encoder")
    given, rows = parser.parse_args(), []
    for name in given.tasks:
        write_task(name, folder := given.work / name, given.mirror)
        task, test = TASKS[name], peers.read_records(folder / f"{given.split}.jsonl")
        n_spans = sum(len(spans) for _, spans in test)
        random.Random(given.seed).shuffle(texts := peers.read_records(folder / "train.jsonl"))
        for size in given.sizes:
            quiet = {"options": ReadOptions(keep_empty=True), "show": lambda line: None}
            nlp = train(texts[: size or None], lang=task.lang, encoder=given.encoder, **quiet)
            tagger, row = Tagger(nlp), [task.title, size or len(texts)]
            with tagger.cache_features():
                for recall in (0.9, None):
                    redactor = Redactor(tagger, recall=recall, style="block")
                    n_readable, share = leaks(redactor, test)
                    row += [redactor.recall] * (recall is None)
                    row += [f"{1 - n_readable / n_spans:.1%}", f"{share:.2%}"]
                fewest = leaks_at_share(redactor, test)
            rows.append([*row, "" if fewest is None else f"{fewest:,} of {n_spans:,}"])
    header = ["Task", "Texts", "Hidden at 0.9", "Other letters", "Default recall", "Hidden"]
    header += ["Other letters", f"Readable, with {OTHER_SHARE:.1%} of others masked"]
    publish(given.output, f"masking-{given.split}", table(header, rows))


if __name__ == "__main__":
    main()
