"""Nested entities on LitBank, from raw text and on all spans, beside spaCy's `spancat`.

python -m benchmarks.nested --mirror DIR [--systems nested spancat] [--split dev]
"""

from benchmarks.applied_tasks import write_task
from benchmarks.options import parser_for
from benchmarks.process import medians, read_json, run_python, write_json
from benchmarks.tables import measurements

CORPUS, LANG = "litbank", "en"
TITLES = {
    "nested": "`train`",
    "outermost": "`train --overlap longest`",
    "encoder": "`train --encoder`",
    "spancat": "spaCy `spancat`",
}
KEYS = ("f1", "precision", "recall", "inner_recall", "ece", "cpu_seconds", "cpu_words_s")


def training_command(system, data, given):
    if system == "spancat":
        return "-m", "benchmarks.spancat", data, data / system, LANG, given.spancat_seconds
    options = {"outermost": ("--overlap", "longest"), "encoder": ("--encoder", given.encoder)}
    files = data / "train.jsonl", "--dev", data / "dev.jsonl", "--output", data / system
    return "-m", "spacy", "nerstack", "train", *files, "--lang", LANG, *options.get(system, ())


def run_system(system, data, given):
    """The cost of the whole training process, and medians over fresh tagging processes."""
    folder, record = data / system, data / f"{system}.json"
    if not (system in given.reuse and record.exists()):
        run_python("-m", "benchmarks.process", record, *training_command(system, data, given))
    files = folder / "model-best", data / f"{given.split}.jsonl", data / "train.jsonl"
    output = data / "measured.json"
    repeats = 1 if system in ("encoder", "spancat") else given.repeats  # Their pass is long.
    figures = medians(("-m", "benchmarks.nested_measure", *files, output), output, repeats)
    stopping = read_json(folder / "stopping.json") if system == "spancat" else {}
    return read_json(record) | stopping | figures


def main():
    parser = parser_for(__doc__, "metrics/benchmark", "training/nested")
    parser.add_argument("--systems", nargs="+", choices=TITLES, default=list(TITLES))
    parser.add_argument("--split", choices=("dev", "test"), default="test")
    parser.add_argument("--encoder", default="FacebookAI/xlm-roberta-base")
    parser.add_argument("--spancat-seconds", default="inf", help="CPU seconds it may train for")
    parser.add_argument("--reuse", nargs="+", choices=TITLES, default=(), help="if trained before")
    parser.add_argument("--repeats", type=int, default=3, help="of each timing of tagging")
    given = parser.parse_args()

    data = given.work / CORPUS
    write_task(CORPUS, data, given.mirror)
    results = {system: run_system(system, data, given) for system in given.systems}
    rows = [
        ([TITLES[system] + ", stopped early" * (not figures.get("finished", True))], figures)
        for system, figures in results.items()
    ]
    report = measurements([f"LitBank, {given.split} set"], rows, KEYS)
    write_json(given.output / f"nested-{given.split}.json", results)
    (given.output / f"nested-{given.split}.md").write_text(report, encoding="utf-8")
    print(report)


if __name__ == "__main__":
    main()
