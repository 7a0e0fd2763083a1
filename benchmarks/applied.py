"""The applied tasks from raw text: our configs beside CRFsuite and spaCy's `ner`.

python -m benchmarks.applied --mirror DIR [--tasks snips] [--systems ner crfsuite] [--split dev]
"""

import hashlib
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from benchmarks.applied_tasks import TASKS, write_task
from benchmarks.options import parser_for
from benchmarks.process import medians, read_json, run_python, write_json
from benchmarks.systems import spacy_ner_config, title
from benchmarks.tables import measurements
from spacy_nerstack.tasks.corpora import convert_splits

PEERS = {"crfsuite": "python-crfsuite", "spacy": "spacy"}  # With the package that each is from.
SYSTEMS = ("joint", "encoder", *PEERS)
CUTOFFS = (0.3, 0.1, 0.03, 0.01)
MASKING_TASK = "meddocan"


@dataclass(frozen=True)
class AppliedRun:
    task: str
    system: str
    data: Path  # Holds the task's JSONL files, and a folder for each system.

    @property
    def folder(self):
        return self.data / self.system

    @property
    def model(self):
        return self.folder / ("model" if self.system == "crfsuite" else "model-best")

    def train(self, reuse):
        """The whole process's cost. A peer's record is reused only for its version and data."""
        record = self.folder / "training.json"
        data = b"".join((self.data / f"{split}.jsonl").read_bytes() for split in ("train", "dev"))
        key = {
            "version": version(PEERS.get(self.system, "spacy-nerstack")),
            "data": hashlib.sha256(data).hexdigest(),
        }
        if reuse and record.exists() and key.items() <= read_json(record).items():
            return read_json(record) | {"reused": True}
        self.folder.mkdir(exist_ok=True)
        record.unlink(missing_ok=True)
        run_python("-m", "benchmarks.process", record, *self.command())
        write_json(record, read_json(record) | key)
        return read_json(record) | {"reused": False}

    def command(self):
        task = TASKS[self.task]
        train, dev = (self.data / f"{split}.jsonl" for split in ("train", "dev"))
        if self.system == "crfsuite":
            return "-m", "benchmarks.peers", "crfsuite", train, self.model, task.crfsuite_tokens
        if self.system != "spacy":
            options = "--dev", dev, "--lang", task.lang, "--model", self.system
            return "-m", "spacy", "nerstack", "train", train, *options, "--output", self.folder
        config = spacy_ner_config(task.lang)
        tokenizer = convert_splits({"train": train, "dev": dev}, self.folder, task.lang)
        config["nlp"]["tokenizer"] = tokenizer
        config["paths"].update({s: str(self.folder / f"{s}.spacy") for s in ("train", "dev")})
        config.to_disk(self.folder / "config.cfg")
        return "-m", "spacy", "train", self.folder / "config.cfg", "--output", self.folder

    def measure(self, split, repeats, *cutoff):
        output = self.folder / "measured.json"
        arguments = self.model, self.data / f"{split}.jsonl", TASKS[self.task].crfsuite_tokens
        command = "-m", "benchmarks.applied_measure", *arguments, output, *cutoff
        return medians(command, output, repeats)


def write_report(results, split):
    rows, masking = [], []
    for task, systems in results.items():
        for system, figures in systems.items():
            name = title(system) + ", trained earlier" * figures["reused"]
            rows.append(([TASKS[task].title, name], figures))
            if task == MASKING_TASK:
                masking.append(([title(system), "default"], figures))
                masking += [([title(system), c], f) for c, f in figures["by_cutoff"].items()]
    keys = ["f1", "ece", "seconds", "cpu_seconds", "raw_words_s"]
    text = measurements([f"Task, {split} set", "System"], rows, keys)
    if masking:
        names = [TASKS[MASKING_TASK].title, "`cutoff`"]
        text += "\n" + measurements(names, masking, ["unmasked", "precision", "recall"])
    return text


def main():
    parser = parser_for(__doc__, "metrics/benchmark", "training/applied")
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=list(TASKS))
    parser.add_argument("--systems", nargs="+", default=SYSTEMS, help="configs and peers")
    parser.add_argument("--split", choices=("dev", "test"), default="test")
    parser.add_argument("--reuse", nargs="+", choices=PEERS, default=(), help="if trained before")
    parser.add_argument("--cutoffs", nargs="*", type=float, default=CUTOFFS)
    parser.add_argument("--repeats", type=int, default=3, help="of each timing of tagging")
    given = parser.parse_args()

    results = {}
    for task in given.tasks:
        write_task(task, given.work / task, given.mirror)
        for system in given.systems:
            run = AppliedRun(task, system, given.work / task)
            repeats = 1 if system in ("encoder", "spacy") else given.repeats  # Their pass is long.
            figures = run.train(system in given.reuse) | run.measure(given.split, repeats)
            has_cutoff = task == MASKING_TASK and system in ("joint", "ner")
            cutoffs = given.cutoffs if has_cutoff else ()
            figures["by_cutoff"] = {c: run.measure(given.split, 1, c) for c in cutoffs}
            results.setdefault(task, {})[system] = figures
            print(f"{task}, {system}: F1 {figures['f1']:.2f}", flush=True)
    report = write_report(results, given.split)
    write_json(given.output / f"applied-{given.split}.json", results)
    (given.output / f"applied-{given.split}.md").write_text(report, encoding="utf-8")
    print(report)


if __name__ == "__main__":
    main()
