"""A few texts of each applied task and no dev set: test F1, and the score that `train` prints.

python -m benchmarks.little_data --mirror DIR [--tasks snips] [--sizes 20] [--embeddings NAME]
"""

import random
import re
import statistics

from benchmarks import peers
from benchmarks.applied_tasks import TASKS, write_task
from benchmarks.measure import score
from benchmarks.tables import parser_for, publish, table
from spacy_nerstack import ReadOptions, Tagger, train

EMBEDDINGS = "google-bert/bert-base-multilingual-cased"
PRINTED = re.compile(r"F1 is ([\d.]+) .*interval ([\d.]+) to ([\d.]+)\)")


def trial(records, test, **settings):
    """Test F1, the printed F1, and whether the printed interval holds the test F1."""
    lines = []
    nlp = train(records, options=ReadOptions(keep_empty=True), show=lines.append, **settings)
    by_text = Tagger(nlp).find(text for text, _ in test).rows(len(test))
    f1 = score(test, [{row[:3]: row[3] for row in rows} for rows in by_text])["f1"]
    printed, low, high = map(float, PRINTED.search("\n".join(lines)).groups())
    return f1, printed, low <= f1 <= high


def main():
    parser = parser_for(__doc__, "metrics/benchmark", "training/applied")
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=list(TASKS)[:-1])
    parser.add_argument("--sizes", nargs="+", type=int, default=(20, 50))
    parser.add_argument("--samples", type=int, default=2)
    parser.add_argument("--embeddings", default=EMBEDDINGS)
    parser.add_argument("--split", choices=("dev", "test"), default="test")
    given, rows = parser.parse_args(), []
    for name in given.tasks:
        write_task(name, folder := given.work / name, given.mirror)
        task, test = TASKS[name], peers.read_records(folder / f"{given.split}.jsonl")
        for size in given.sizes:
            plain, dense = [], []
            for seed in range(given.samples):
                random.Random(seed).shuffle(texts := peers.read_records(folder / "train.jsonl"))
                plain.append(trial(texts[:size], test, lang=task.lang))
                dense.append(trial(texts[:size], test, lang=task.lang, embeddings=given.embeddings))
            f1s, printed, held = zip(*plain, strict=True)
            means = (
                f"{statistics.mean(own):.1f}" for own in (f1s, printed, [f for f, *_ in dense])
            )
            rows.append([task.title, size, *means, f"{sum(held)} of {len(held)}"])
    header = ["Task", "Texts", "F1", "Printed F1", "F1 with `--embeddings`", "Interval held"]
    publish(given.output, f"little-data-{given.split}", table(header, rows))


if __name__ == "__main__":
    main()
