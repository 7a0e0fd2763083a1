"""`suggest --whole-files` against as many texts drawn at random, in the first rounds.

python -m benchmarks.whole_texts --mirror DIR [--tasks meddocan] [--split dev] [--seeds 3]

Each run starts from the same 5 random texts. `--no-model` picks all its texts at once.
"""

import json
import random
import statistics
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import peers
from benchmarks.applied_tasks import TASKS, write_task
from benchmarks.little_data import trial
from benchmarks.tables import parser_for, publish, table
from spacy_nerstack.tasks.loading import SavedPipeline
from spacy_nerstack.tasks.raw_text import RecordReader
from spacy_nerstack.tasks.suggest.run import suggest_to_file

START, ROUND, POOL = 5, 20, 400


def suggested(model, pool, count, folder):
    (folder / "pool.jsonl").write_text("".join(json.dumps({"text": t}) + "\n" for t, _ in pool))
    (output := folder / "next.jsonl").unlink(missing_ok=True)
    reader = RecordReader(as_documents=True)
    suggest_to_file(model, reader, [folder / "pool.jsonl"], output, count=count)
    return [pool[json.loads(line)["meta"]["line"] - 1] for line in output.read_bytes().splitlines()]


def main():
    parser = parser_for(__doc__, "metrics/benchmark", "training/applied")
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=["meddocan", "spanish-spans"])
    parser.add_argument("--split", choices=("dev", "test"), default="test")
    parser.add_argument("--seeds", type=int, default=3)
    given, rows = parser.parse_args(), []
    for name in given.tasks:
        write_task(name, data := given.work / name, given.mirror)
        task, test, runs = TASKS[name], peers.read_records(data / f"{given.split}.jsonl"), []
        for seed in range(given.seeds):
            pool = random.Random(seed).sample(peers.read_records(data / "train.jsonl"), POOL)
            with TemporaryDirectory() as scratch:
                folder = Path(scratch)
                trial(pool[:START], test, lang=task.lang, output=folder / "first")
                first = SavedPipeline(str(folder / "first"))
                choices = (
                    pool[: START + ROUND],
                    pool[:START] + suggested(first, pool[START:], ROUND, folder),
                    suggested(None, pool, START + ROUND, folder),
                )
            sizes = (sum(len(text.split()) for text, _ in own) for own in choices)
            runs.append([*(trial(own, test, lang=task.lang)[0] for own in choices), *sizes])
        means = list(map(statistics.mean, zip(*runs, strict=True)))
        cells = (f"{f1:.1f} ({size:,.0f})" for f1, size in zip(means[:3], means[3:], strict=True))
        rows.append([task.title, *cells])
    header = [f"F1 (words) of {START + ROUND} texts", "Random", "`suggest`", "`--no-model`"]
    publish(given.output, f"whole-texts-{given.split}", table(header, rows))


if __name__ == "__main__":
    main()
