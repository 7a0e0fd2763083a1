"""Every experiment of Troyano et al., "Improving the Performance of a Tagger Generator".

    python -m benchmarks.paper_stacking --mirror DIR --output metrics/paper

The paper trains on esp.train and esp.testb and tests on esp.testa, so no dev set is used here.
"""

import tempfile
from pathlib import Path

import spacy
from matplotlib.figure import Figure
from tqdm import tqdm

from benchmarks.fitting import CONFIGS, as_examples
from benchmarks.tables import parser_for, publish, table
from spacy_nerstack.corpus.datasets.fetch import fetch_corpus
from spacy_nerstack.corpus.options import ReadOptions
from spacy_nerstack.doc_io.gold import without_annotation
from spacy_nerstack.pipeline.reader import read_gold

PAPER_CONFIGS = {"boundaries": "paper_stack_boundaries", "typed": "paper_stack"}
FIGURES = {"boundaries": 5, "typed": 6}
PERCENTAGES = range(5, 100, 5)
# Tables 1 and 3: the row, its task and member, and the paper's precision, recall and F1.
MEMBERS = [
    ("NER-baseline", "boundaries", "identity", (81.61, 82.70, 82.15)),
    ("NER-V", "boundaries", "vocabulary", (81.92, 85.59, 83.72)),
    ("NER-N", "boundaries", "positions", (83.29, 86.60, 84.92)),
    ("NEE-baseline", "typed", "identity", (66.54, 66.45, 66.50)),
    ("NEE-N", "typed", "positions", (65.94, 68.52, 67.21)),
    ("NEE-PER", "typed", "per_label:PER", (75.29, 75.74, 75.51)),
    ("NEE-LOC", "typed", "per_label:LOC", (73.26, 73.90, 73.58)),
    ("NEE-ORG", "typed", "per_label:ORG", (71.80, 72.36, 72.08)),
    ("NEE-MISC", "typed", "per_label:MISC", (77.93, 79.76, 78.83)),
]
PAPER_BEST = {
    "boundaries": {"new": 87.97, "known": 88.22},
    "typed": {"new": 67.33, "known": 69.48},
}


class Task:
    """A training and a test corpus, and the shipped components run on them."""

    def __init__(self, train, test):
        self.examples = as_examples(train)
        self.test = test

    @classmethod
    def of_the_paper(cls, mirror, *, untyped):
        nlp, options = spacy.blank("es"), ReadOptions(untyped=untyped)
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            fetch_corpus("conll2002-es", folder, mirror)
            train = read_gold([folder / "train", folder / "test"], nlp, options)
            return cls(train, read_gold([folder / "dev"], nlp, options))

    def fit(self, config_name, *, hmm=None, stacker=None, arff=None, as_shipped=False):
        """The paper's systems keep every affix, as Brants's TnT does, unless `as_shipped`."""
        config = spacy.util.load_config(CONFIGS / f"{config_name}.cfg")
        if config_name in PAPER_CONFIGS.values() and not as_shipped:
            config["initialize"]["components"]["nerstack_hmm"]["min_documents"] = 1
        config["components"]["nerstack_hmm"].update(hmm or {})
        config["components"]["nerstack_stacker"].update(stacker or {})
        config["initialize"]["components"]["nerstack_stacker"] = {"arff": arff}
        nlp = spacy.util.load_model_from_config(config, auto_fill=True)
        nlp.initialize(lambda: self.examples)
        return nlp

    def unannotated(self):
        return [without_annotation(doc) for doc in self.test]

    def f1(self, nlp):
        docs = nlp.pipe(self.unannotated())
        return self.scores([[(e.start, e.end, e.label_) for e in doc.ents] for doc in docs])[2]

    def member_scores(self, nlp):
        """A member that names only some labels is right to call any other entity XXX."""
        stacker = nlp.get_pipe("nerstack_stacker")
        found = stacker.member_entities(self.unannotated())
        return {name: self.scores(found[name], stacker.member_labels[name]) for name in found}

    def scores(self, entities, labels=None):
        """Precision, recall and F1 in percent, of (start, end, label) for each test Doc."""
        found = {(number, *entity) for number, own in enumerate(entities) for entity in own}
        gold = {
            (number, e.start, e.end, e.label_ if labels is None or e.label_ in labels else None)
            for number, doc in enumerate(self.test)
            for e in doc.ents
        }
        sizes = len(found), len(gold), (len(found) + len(gold)) / 2
        return [round(100 * len(found & gold) / max(size, 1), 2) for size in sizes]


def run_task(task, config, percentages=PERCENTAGES):
    whole = {"train_share": 1.0}
    out_of_fold = task.fit(config, hmm=whole, stacker={"rows": "out_of_fold"})
    improved = {"rows": "out_of_fold", "back_off": 30.0, "legal_paths": True}
    sweeps = {"new": {}, "known": {}}
    for percent in tqdm(percentages, desc=config, disable=None):
        for rows, sweep in sweeps.items():
            nlp = task.fit(config, hmm={"train_share": percent / 100}, stacker={"rows": rows})
            sweep[percent] = task.f1(nlp)
    default = task.fit("stack")
    return {
        "members": task.member_scores(out_of_fold),
        "sweeps": sweeps,
        "paper_config": task.f1(task.fit(config)),
        "out_of_fold": task.f1(out_of_fold),
        "back_off": task.f1(task.fit(config, hmm=whole, stacker=improved)),
        "as_shipped": task.f1(task.fit(config, as_shipped=True)),
        "default_members": task.member_scores(default),
        "default": task.f1(default),
    }


def tables(results):
    members = [
        [row, f"`{member}`", *_numbers([*paper, *results[task]["members"][member]])]
        for row, task, member, paper in MEMBERS
    ]
    tasks = [results[task] for task in PAPER_CONFIGS]
    stacks = []
    for rows in ("new", "known"):
        bests = [max(task["sweeps"][rows].items(), key=lambda pair: pair[1]) for task in tasks]
        stacks += [
            [f"Paper: stack-{rows}, best share", *_numbers(b[rows] for b in PAPER_BEST.values())],
            [f"Ours: stack-{rows}, best share", *(f"{f1:.2f} at {share}%" for share, f1 in bests)],
        ]
    systems = {
        "paper_config": "Stack-known at 85%",
        "out_of_fold": "The same with out-of-fold rows",
        "back_off": "The same with back-off and legal paths too",
        "as_shipped": "The paper's configs: stack-known at 85%, without rare affixes",
        "default": "`stack.cfg`",
    }
    stacks += [[name, *_numbers(task[key] for task in tasks)] for key, name in systems.items()]
    alone = [max(scores[2] for scores in task["default_members"].values()) for task in tasks]
    stacks.append(["The best member of `stack.cfg` alone", *_numbers(alone)])
    return (
        "## Single taggers (Tables 1 and 3)\n\n"
        + table(["Row", "Member", "Paper P", "Paper R", "Paper F1", "P", "R", "F1"], members)
        + "\n## Stacking\n\n"
        + table(["System", "Boundaries F1", "Typed F1"], stacks)
    )


def _numbers(values):
    return [f"{value:.2f}" for value in values]


def plot(task, result, path):
    figure = Figure(figsize=(6.4, 3.8), layout="constrained")
    axes = figure.subplots()
    for rows, style in (("known", "o-"), ("new", "s--")):
        sweep = result["sweeps"][rows]
        (line,) = axes.plot(list(sweep), list(sweep.values()), style, ms=3, label=f"stack-{rows}")
        best = PAPER_BEST[task][rows]
        axes.axhline(best, color=line.get_color(), ls=":", label=f"the paper's best stack-{rows}")
    axes.axhline(result["members"]["identity"][2], color="grey", lw=1, label="one TnT, all data")
    axes.set(xlabel="Share of the corpus in train-T (%)", ylabel="F1 on esp.testa", xlim=(0, 100))
    axes.set_title(f"Figure {FIGURES[task]}: {task}")
    axes.legend(loc="lower right", fontsize="small")
    figure.savefig(path, dpi=110)


def main():
    arguments = parser_for(__doc__, "metrics/paper").parse_args()
    results = {}
    for name, config in PAPER_CONFIGS.items():
        try:
            task = Task.of_the_paper(arguments.mirror or None, untyped=name == "boundaries")
        except ValueError as error:
            raise SystemExit(error) from None
        results[name] = run_task(task, config)
    publish(arguments.output, "stacking", tables(results), results)
    for name, result in results.items():
        plot(name, result, arguments.output / f"stacking-figure-{FIGURES[name]}.png")


if __name__ == "__main__":
    main()
