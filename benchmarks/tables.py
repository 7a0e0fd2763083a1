"""What every benchmark shares beside the runner: its options, and the one writer of tables."""

import argparse
from pathlib import Path

from benchmarks.process import write_json

COLUMNS = {
    "f1": ("F1", "{:.1f}"),
    "raw_f1": ("F1 from raw text", "{:.1f}"),
    "pos": ("POS", "{:.1f}"),
    "ece": ("Calibration error", "{:.3f}"),
    "seconds": ("Training, s", "{:,.1f}"),
    "cpu_seconds": ("Training, CPU s", "{:,.1f}"),
    "precision": ("Precision", "{:.1f}"),
    "recall": ("Recall", "{:.1f}"),
    "inner_recall": ("Inner recall", "{:.1f}"),
    "cpu_words_s": ("Words per CPU s", "{:,.0f}"),
    "raw_cpu_words_s": ("The same from raw text", "{:,.0f}"),
    "words_s": ("Words/s", "{:,.0f}"),
    "tagger_words_s": ("Words/s with `Tagger`", "{:,.0f}"),
    "raw_words_s": ("Words/s from raw text", "{:,.0f}"),
    "short_us": ("20 words, µs", "{:,.0f}"),
    "load_s": ("Load, s", "{:.2f}"),
    "disk_mb": ("Disk, MB", "{:.1f}"),
    "peak_mb": ("Training peak, MB", "{:,.0f}"),
}


def parser_for(description, output, work=None, systems=None):
    """With `systems`, it has the options of a benchmark that trains and times them."""
    parser = argparse.ArgumentParser(description=description.splitlines()[0])
    add = parser.add_argument
    add("--mirror", default="", help="folder with the corpora, else they are fetched")
    add("--output", type=Path, default=Path(output), help="folder for the results")
    if work:
        add("--work", type=Path, default=Path(work), help="folder for data and models")
    if systems:
        add("--systems", nargs="+", default=list(systems))
        add("--reuse", nargs="+", choices=systems, default=(), help="if trained before")
        add("--split", choices=("dev", "test"), default="test")
        add("--repeats", type=int, default=3, help="of each timing of tagging")
    return parser


def publish(folder, name, text, figures=None):
    """Print the tables, and save them and the figures behind them."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"{name}.md").write_text(text, encoding="utf-8")
    if figures is not None:
        write_json(folder / f"{name}.json", figures)
    print(text, flush=True)


def as_raw(figures):
    """The figures of raw text, under the keys that tell them from those of gold tokens."""
    return {f"raw_{key}": value for key, value in figures.items()}


def table(header, rows, n_left=1):
    rule = ["---"] * n_left + ["--:"] * (len(header) - n_left)
    return "".join(f"| {' | '.join(map(str, row))} |\n" for row in [header, rule, *rows])


def measurements(names, rows, keys):
    """`rows` are pairs of the first cells and a dict of measurements."""
    body = [[*first, *(cell(key, values.get(key)) for key in keys)] for first, values in rows]
    return table([*names, *(COLUMNS[key][0] for key in keys)], body, len(names))


def cell(key, value):
    if value is None:
        return ""
    is_rough = key.endswith("words_s") and value >= 10_000
    return COLUMNS[key][1].format(round(value, -3) if is_rough else value)
