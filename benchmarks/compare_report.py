"""The comparison's tables, its targets and its plot."""

from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from benchmarks.runner import PEERS, title
from benchmarks.tables import cell, measurements, table

NAMES = {
    "conll2002-es": "Spanish",
    "conll2002-nl": "Dutch",
    "nerkor": "NerKor",
    "szeged": "Szeged NER",
    "wnut17": "WNUT 2017",
    "conll2002-es+vectors": "Spanish, vectors",
    "conll2002-nl+vectors": "Dutch, vectors",
}
F1_TARGETS = dict(zip(NAMES, [82.0, 82.0, 82.0, 94.0, 19.0, 84.0, 85.5], strict=True))
# Dataset, our system, peer, measure, and the least ratio in our favour.
RATIO_TARGETS = [
    ("conll2002-es", "ner", "spacy", "words_s", 40),
    ("conll2002-es", "ner", "crfsuite", "words_s", 5),
    ("nerkor", "joint", "spacy+pos", "words_s", 20),
    ("conll2002-es", "stack", "spacy", "words_s", 16),
    ("conll2002-es", "stack", "tnt", "words_s", 2),
    ("conll2002-es", "ner", "spacy", "short_us", 5),
    ("conll2002-es", "joint", "spacy", "short_us", 5),
    ("conll2002-es", "stack", "spacy", "short_us", 5),
    ("conll2002-es", "ner", "crfsuite", "seconds", 3),
    ("conll2002-es", "ner", "spacy", "seconds", 12),
    ("conll2002-es", "stack", "crfsuite", "seconds", 2),
    ("nerkor", "joint", "crfsuite+pos", "seconds", 3),
]
LIMITS = [
    ("conll2002-es", "ner", "load_s", "load and first Doc, s", 1.5),
    ("conll2002-es", "ner", "disk_mb", "on disk, MB", 10),
    ("nerkor", "joint", "peak_mb", "peak memory in training, MB", 2000),
]
MEASURES = {"words_s": "tagging", "short_us": "20 words", "seconds": "training"}


def write_report(results, folder):
    datasets = results["datasets"]
    rows = [
        (["" if i else NAMES.get(name, name), title(system)], values)
        for name, systems in datasets.items()
        if "@" not in name
        for i, (system, values) in enumerate(systems.items())
    ]
    keys = ["f1", "pos", "ece", "seconds", "words_s", "disk_mb", "peak_mb"]
    parts = [measurements(["Corpus", "System"], rows, keys)]
    if spanish := datasets.get("conll2002-es"):
        rows = [([title(system)], values) for system, values in spanish.items()]
        parts.append(measurements(["Spanish"], rows, ["raw_words_s", "short_us", "load_s"]))
        cold, warm = (
            cell("words_s", spanish["ner"][f"raw_{k}tokenizer_words_s"]) for k in ("", "warm_")
        )
        parts.append(
            f"The tokenizer alone: {cold} words/s on new text, {warm} on text it has seen.\n"
        )
        parts.append(_learning_curve(datasets))
        _plot(spanish, folder / "speed-f1.png")
    parts.append(table(["Target", "Must", "Measured", "Met"], list(_targets(results))))
    return "\n".join(parts)


def _learning_curve(datasets):
    parts = {name.split("@")[1]: systems for name, systems in datasets.items() if "@" in name}
    rows = [
        [title(s), *(f"{p[s]['f1']:.1f} ({p[s]['seconds']:.0f} s)" for p in parts.values())]
        for s in next(iter(parts.values()))
    ]
    return table(["F1 (training time)", *(f"{size} sentences" for size in parts)], rows)


def _targets(results):
    datasets = results["datasets"]

    def row(name, must, value, met):
        return [name, must, value, "yes" if met else "**no**"]

    for name, ours, peer, key, least in RATIO_TARGETS:
        if name in datasets:
            ratio = (datasets[name][ours][key] / datasets[name][peer][key]) ** (
                1 if key == "words_s" else -1
            )
            text = f"{title(ours)} {MEASURES[key]} against {title(peer)}, {NAMES[name]}"
            yield row(text, f"{least}x", f"{ratio:.1f}x", ratio >= least)
    for name, ours, key, text, most in LIMITS:
        if name in datasets:
            value = datasets[name][ours][key]
            yield row(f"{title(ours)} {text}, {NAMES[name]}", most, cell(key, value), value <= most)
    for system, uses in results["compiling"].items():
        for use, seconds in uses.items():
            yield row(
                f"{title(system)} compiling at first {use}, s", 30, f"{seconds:.1f}", seconds <= 30
            )
    for name, least in F1_TARGETS.items():
        for system, slack in (("joint", 0), ("ner", 0.5)) if name in datasets else ():
            f1 = datasets[name][system]["f1"]
            yield row(
                f"{title(system)} F1, {NAMES[name]}",
                least - slack,
                f"{f1:.2f}",
                f1 >= least - slack,
            )
    if "nerkor" in datasets:
        accuracy = datasets["nerkor"]["joint"]["pos"]
        yield row("`joint.cfg` UPOS, NerKor", 97.5, f"{accuracy:.2f}", accuracy >= 97.5)


def _plot(systems, path):
    figure = Figure(figsize=(9, 3.8), layout="constrained")
    labels = {"words_s": "Tagging, words/s on one core", "seconds": "Training, seconds"}
    for axes, (key, label) in zip(figure.subplots(1, 2, sharey=True), labels.items(), strict=True):
        for system, values in systems.items():
            point, colour = (
                (values[key], values["f1"]),
                "#777777" if system in PEERS else "#0b62a4",
            )
            axes.scatter(*point, color=colour)
            below = system in ("hmm", "joint", "crfsuite")
            axes.annotate(
                title(system).replace("`", ""),
                point,
                xytext=(0, -13 if below else 6),
                textcoords="offset points",
                ha="center",
                color=colour,
            )
        axes.set(xscale="log", xlabel=label)
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        axes.margins(0.15)
        axes.grid(alpha=0.25)
    figure.axes[0].set_ylabel("Entity F1, CoNLL-2002 Spanish")
    figure.savefig(path, dpi=110)
