"""Nested entities on LitBank, from raw text and on all spans, beside spaCy's `spancat`.

python -m benchmarks.nested --mirror DIR [--systems nested spancat] [--split dev]
"""

from benchmarks.applied_tasks import AT_SPACES, write_task
from benchmarks.process import read_json
from benchmarks.runner import ENCODER, Data, Run
from benchmarks.tables import measurements, parser_for, publish

TITLES = {
    "nested": "`train`",
    "outermost": "`train --overlap longest`",
    "encoder": "`train --encoder`",
    "spancat": "spaCy `spancat`",
}
KEYS = ("f1", "precision", "recall", "inner_recall", "ece", "cpu_seconds", "cpu_words_s")


def main():
    parser = parser_for(__doc__, "metrics/benchmark", "training/nested", systems=TITLES)
    parser.add_argument("--encoder", default=ENCODER)
    parser.add_argument("--spancat-seconds", default="inf", help="CPU seconds it may train for")
    given, rows = parser.parse_args(), []
    data = Data(given.work / "litbank", "en", pattern=AT_SPACES)
    write_task("litbank", data.folder, given.mirror)
    runs = {
        "nested": Run(data, "train"),
        "outermost": Run(data, "train", ("--overlap", "longest"), "outermost"),
        "encoder": Run(data, "train", ("--encoder", given.encoder), "encoder"),
        "spancat": Run(data, "spancat", (given.spancat_seconds,)),
    }
    for system in given.systems:
        run, repeats = runs[system], 1 if system in ("encoder", "spancat") else given.repeats
        figures = run.train(reuse=system in given.reuse) | run.measure(given.split, "raw", repeats)
        is_cut_short = (
            system == "spancat" and not read_json(run.folder / "stopping.json")["finished"]
        )
        rows.append(
            ([f"{TITLES[system]}, stopped early" if is_cut_short else TITLES[system]], figures)
        )
    text = measurements([f"LitBank, {given.split} set"], rows, KEYS)
    publish(given.output, f"nested-{given.split}", text, rows)


if __name__ == "__main__":
    main()
