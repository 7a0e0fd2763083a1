"""Our configs beside spaCy, CRFsuite and NLTK, on the same splits in the same run.

python -m benchmarks.compare --mirror DIR --pipelines DIR --output metrics/benchmark
"""

import os
import platform
import statistics
import tempfile
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

from benchmarks.compare_report import write_report
from benchmarks.process import read_json, run_python
from benchmarks.runner import PEERS, Data, Run
from benchmarks.tables import as_raw, parser_for, publish

CORPORA = ("conll2002-es", "conll2002-nl", "nerkor", "szeged", "wnut17")
VECTORS = {"conll2002-es": "es_core_news_md", "conll2002-nl": "nl_core_news_md"}
CURVE_SENTENCES = (200, 1000, 3000)
# What full trainings of spaCy's pipelines gave in this benchmark, by spaCy's version.
SPACY_TRAINED = Path(__file__).parent / "spacy_trained.json"
BRIEFLY = ("--training.max_steps", "100", "--training.eval_frequency", "100")
REPEATS = {"conll2002-es": 5, "nerkor": 3}  # Where speeds are compared with targets.


def seeded(data, system, seed):
    return Run(data, system, ("--training.seed", seed), f"{system}-{seed}")


def plan(corpora, work, mirror, pipelines, seeds):
    """For each dataset's name, its runs."""
    plans = {}
    for name in corpora:
        data, suffix = Data.public(name, work, mirror), "+pos" if name == "nerkor" else ""
        plans[name] = [seeded(data, system, seed) for system in ("ner", "joint") for seed in seeds]
        plans[name] += [
            Run(data, s) for s in ("stack", "hmm", f"spacy{suffix}", f"crfsuite{suffix}", "tnt")
        ]
        if pipelines and name in VECTORS:
            vectors = next(Path(pipelines, VECTORS[name]).glob(f"{VECTORS[name]}-*"))
            rich = Data.public(name, work, mirror, "+vectors", str(vectors))
            runs = [seeded(rich, system, seed) for system in ("ner", "joint") for seed in seeds]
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


def summarise(name, runs, costs):
    """Times are medians and scores are means, over each system's seeds."""
    by_system = {}
    for run in runs:
        repeats = REPEATS.get(name, 1)
        figures = run.measure(form="docs", repeats=repeats)
        figures |= {key: costs[run][key] for key in ("seconds", "peak_mb")}
        if name == "conll2002-es" and run.system not in by_system:
            figures |= run.measure(form="short", repeats=repeats)
            figures |= as_raw(run.measure(repeats=repeats))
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
    parser.add_argument(
        "--recorded-spacy",
        action="store_true",
        help="take spaCy's scores and training costs from the record, and train it briefly",
    )
    parser.add_argument("--seeds", type=int, default=3, help="how many, for ner.cfg and joint.cfg")
    given = parser.parse_args()

    plans = plan(given.corpora, given.work, given.mirror, given.pipelines, range(given.seeds))
    recorded = read_json(SPACY_TRAINED)[version("spacy")] if given.recorded_spacy else {}
    for name in recorded.keys() & plans.keys():
        spacy_run = next(run for run in plans[name] if run.system.startswith("spacy"))
        timed = [replace(spacy_run, options=BRIEFLY, name="brief")] * (name in REPEATS)
        place = plans[name].index(spacy_run)
        plans[name][place : place + 1] = timed
    runs = [run for runs in plans.values() for run in runs]
    slow = [run for run in runs if run.system.startswith("spacy")]
    costs = {run: run.train(reuse=given.reuse_peers) for run in slow}

    sample = Data.public("sample", given.work, "")
    compiling = {s: compile_seconds(Run(sample, s)) for s in ("joint", "stack")}
    for run in runs:
        if run not in slow:
            costs[run] = run.train(reuse=given.reuse_peers and run.system in PEERS)
    results = {
        "machine": [platform.machine(), f"{os.cpu_count()} cores", platform.python_version()],
        "versions": {name: version(name) for name in ("spacy", "numba", "python-crfsuite", "nltk")},
        "reused_peers": given.reuse_peers,
        "recorded_spacy": given.recorded_spacy,
        "compiling": compiling,
        "datasets": {name: summarise(name, runs, costs) for name, runs in plans.items()},
    }
    for name in recorded.keys() & plans.keys():
        system = "spacy+pos" if name == "nerkor" else "spacy"
        results["datasets"][name].setdefault(system, {}).update(recorded[name], f1_by_seed=None)
    given.output.mkdir(parents=True, exist_ok=True)
    publish(given.output, "compare", write_report(results, given.output), results)


if __name__ == "__main__":
    main()
