"""The whole process's time for each command, on small and large inputs and each kind of model.

python -m benchmarks.commands --mirror DIR [--inputs sample nerkor]
"""

import shutil
from typing import NamedTuple

from benchmarks.process import run_python
from benchmarks.runner import ENCODER
from benchmarks.tables import parser_for, publish, table
from spacy_nerstack.corpus.datasets.fetch import fetch_corpus
from spacy_nerstack.pipeline.reader import read_gold, tokenizer_only


class Input(NamedTuple):
    """The model learns from `learnt`. The other commands get `used`, which it has not seen."""

    title: str
    corpus: str
    lang: str
    learnt: str
    used: str
    options: tuple[str, ...] = ()


INPUTS = {
    "sample": Input("The sample", "sample", "en", "train", "test"),
    "nerkor": Input("NerKor", "nerkor", "hu", "dev", "train"),
    "nested": Input("LitBank, nested", "litbank", "en", "dev", "train"),
    "encoder": Input("WNUT, encoder", "wnut17", "en", "dev", "test", ("--encoder", ENCODER)),
}


def time_commands(given, folder, mirror):
    shutil.rmtree(folder, ignore_errors=True)
    fetch_corpus(given.corpus, folder, mirror)
    learnt, gold, text = folder / given.learnt, folder / given.used, folder / "text.txt"
    nlp, model = tokenizer_only(given.lang), folder / "model" / "model-best"
    n_learnt = sum(map(len, read_gold(learnt, nlp, notify=lambda message: None)))
    docs = read_gold(gold, nlp, notify=lambda message: None)
    text.write_text("".join(doc.text + "\n" for doc in docs), encoding="utf-8")
    entity, lang = next(ent for doc in docs for ent in doc.ents), ("--lang", given.lang)
    question = "--span", entity.text, "--label", entity.label_
    commands = {
        "`train`": ("train", learnt, *lang, "-o", model.parent, *given.options),
        "`convert`": ("convert", gold, folder / "gold.spacy", *lang),
        "`tag`": ("tag", model, text, "-o", folder / "tagged.jsonl"),
        "`redact`": ("redact", model, text, "-o", folder / "redacted.txt"),
        "`audit`": ("audit", learnt, *lang, *given.options),
        "`suggest`": ("suggest", model, text, "-o", folder / "next.jsonl"),
        "`report`": ("report", model, folder / "gold.spacy", "-o", folder / "report.html"),
        "`distill`": ("distill", model, text, "-o", folder / "student"),
        "`explain`, one Doc": ("explain", model, "--", entity.doc.text),
        "`explain --span`": ("explain", model, *question, "--", entity.doc.text),
    }
    column = {
        "Tokens to train on": f"{n_learnt:,}",
        "Tokens for the rest": f"{sum(map(len, docs)):,}",
    }
    for name, arguments in commands.items():
        column[name] = f"{run_python('-m', 'spacy', 'nerstack', *arguments)['seconds']:.1f}"
    cost = run_python("-m", "spacy", "evaluate", model, folder / "gold.spacy")
    return column | {"`spacy evaluate`": f"{cost['seconds']:.1f}"}


def main():
    parser = parser_for(__doc__, "metrics/benchmark", "training/commands")
    parser.add_argument("--inputs", nargs="+", choices=INPUTS, default=list(INPUTS))
    given = parser.parse_args()
    time_commands(INPUTS["sample"], given.work / "sample", "")  # Compiles the kernels.
    columns = [time_commands(INPUTS[n], given.work / n, given.mirror) for n in given.inputs]
    rows = [[name, *(column[name] for column in columns)] for name in columns[0]]
    text = table(["Seconds", *(INPUTS[name].title for name in given.inputs)], rows)
    publish(given.output, "commands", text)


if __name__ == "__main__":
    main()
