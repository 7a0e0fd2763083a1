"""Our configs beside spaCy, CRFsuite and NLTK, on the same splits in the same run.

python -m benchmarks.compare --mirror DIR --pipelines DIR --output metrics/benchmark
"""

import os
import platform
import statistics
import tempfile
from importlib.metadata import version
from pathlib import Path

from benchmarks.compare_report import write_report
from benchmarks.options import parser_for
from benchmarks.process import run_python, write_json
from benchmarks.systems import Data, Run

CORPORA = ("conll2002-es", "conll2002-nl", "nerkor", "szeged", "wnut17")
VECTORS = {"conll2002-es": "es_core_news_md", "conll2002-nl": "nl_core_news_md"}
CURVE_SENTENCES = (200, 1000, 3000)
SEEDS = (0, 1, 2)
REPEATS = {"conll2002-es": 5, "nerkor": 3}  # Where speeds are compared with targets.


def plan(corpora, work, mirror, pipelines):
    """For each dataset's name, its runs."""
    plans = {}
    for name in corpora:
        data, suffix = Data.public(name, work, mirror), "+pos" * (name == "nerkor")
        plans[name] = [Run(data, system, seed) for system in ("ner", "joint") for seed in SEEDS]
        plans[name] += [
            Run(data, s) for s in ("stack", "hmm", f"spacy{suffix}", f"crfsuite{suffix}", "tnt")
        ]
        if pipelines and name in VECTORS:
            vectors = next(Path(pipelines, VECTORS[name]).glob(f"{VECTORS[name]}-*"))
            rich = Data.public(name, work, mirror, "+vectors", str(vectors))
            runs = [Run(rich, system, seed) for system in ("ner", "joint") for seed in SEEDS]
            plans[rich.folder.name] = [*runs, Run(rich, "spacy")]
        for size in CURVE_SENTENCES if name == "conll2002-es" else ():
            part = data.derived(
                f"@{size}", train=lambda docs, n=size // 10: docs[:: len(docs) // n][:n]
            )
            plans[part.folder.name] = [Run(part, s) for s in ("ner", "stack", "spacy", "crfsuite")]
    return plans


def compile_seconds(run):
    """What the first ever training and the first ever tagging take beyond later ones."""
    tagging = ("-c", f"import spacy; spacy.load({str(run.model)!r})('Ana lives in Oslo.')")
    extra = {}
    for name, command in {"training": run.command(), "tagging": tagging}.items():
        with tempfile.TemporaryDirectory() as cache:
            first, later = (run_python(*command, env={"NUMBA_CACHE_DIR": cache}) for _ in range(2))
        extra[name] = first["seconds"] - later["seconds"]
    return extra


def summarise(name, runs):
    """Times are medians and scores are means, over each system's seeds."""
    by_system = {}
    for run in runs:
        raw = name == "conll2002-es" and run.seed == 0
        figures = run.measure(repeats=REPEATS.get(name, 1), raw=raw)
        by_system.setdefault(run.system, []).append(figures)
    summary = {}
    for system, seeds in by_system.items():
        summary[system] = {"f1_by_seed": [figures["f1"] for figures in seeds]}
        for key, value in seeds[0].items():
            average = statistics.mean if key in ("f1", "pos", "ece") else statistics.median
            summary[system][key] = value and average(f[key] for f in seeds if key in f)
    return summary


def main():
    parser = parser_for(__doc__, "metrics/benchmark", "training/benchmark")
    parser.add_argument("--pipelines", default="", help="folder with spaCy's md packages")
    parser.add_argument("--corpora", nargs="+", default=CORPORA)
    parser.add_argument("--reuse-peers", action="store_true", help="while tuning only")
    given = parser.parse_args()

    plans = plan(given.corpora, given.work, given.mirror, given.pipelines)
    runs = [run for runs in plans.values() for run in runs]
    slow = [run for run in runs if run.system.startswith("spacy")]
    for run in slow:
        run.train(reuse=given.reuse_peers)

    sample = Data.public("sample", given.work, "")
    compiling = {s: compile_seconds(Run(sample, s).train()) for s in ("joint", "stack")}
    for run in runs:
        if run not in slow:
            run.train(reuse=given.reuse_peers and run.is_outside_spacy)
    results = {
        "machine": [platform.machine(), f"{os.cpu_count()} cores", platform.python_version()],
        "versions": {name: version(name) for name in ("spacy", "numba", "python-crfsuite", "nltk")},
        "reused_peers": given.reuse_peers,
        "compiling": compiling,
        "datasets": {name: summarise(name, runs) for name, runs in plans.items()},
    }
    write_json(given.output / "compare.json", results)
    print(write_report(results, given.output))


if __name__ == "__main__":
    main()
