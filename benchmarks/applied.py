"""The applied tasks from raw text: our configs beside CRFsuite and spaCy's `ner`.

python -m benchmarks.applied --mirror DIR [--tasks snips] [--systems ner crfsuite] [--split dev]
"""

from benchmarks.applied_tasks import TASKS, write_task
from benchmarks.runner import PEERS, Data, Run, title
from benchmarks.tables import as_raw, measurements, parser_for, publish

SYSTEMS = ("joint", "encoder", "crfsuite", "spacy")


def main():
    parser = parser_for(__doc__, "metrics/benchmark", "training/applied", systems=SYSTEMS)
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=list(TASKS))
    given, rows = parser.parse_args(), []
    for name in given.tasks:
        task = TASKS[name]
        data = Data(given.work / name, task.lang, pattern=task.crfsuite_tokens)
        write_task(name, data.folder, given.mirror)
        for system in given.systems:
            run = (
                Run(data, system)
                if system in PEERS
                else Run(data, "train", ("--model", system), system)
            )
            repeats = 1 if system in ("encoder", "spacy") else given.repeats  # Their pass is long.
            figures = run.train(reuse=system in given.reuse) | run.measure(
                given.split, "raw", repeats
            )
            if system not in PEERS:
                tagger = run.measure(given.split, "tagger", repeats)
                figures["tagger_words_s"] = tagger["words_s"]
            label = f"{title(system)}, trained earlier" if figures["reused"] else title(system)
            rows.append(([task.title, label], figures | as_raw(figures)))
    keys = ["f1", "ece", "seconds", "cpu_seconds", "raw_words_s", "tagger_words_s"]
    text = measurements([f"Task, {given.split} set", "System"], rows, keys)
    publish(given.output, f"applied-{given.split}", text, rows)


if __name__ == "__main__":
    main()
