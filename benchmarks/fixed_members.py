"""Adapt en_core_web_sm to the labels of WNUT 2017 by making its `ner` a fixed member of the stack.

python -m benchmarks.fixed_members --mirror DIR --pipeline en_core_web_sm
"""

import tempfile
from pathlib import Path

import spacy
from spacy.training import Example

from benchmarks.paper_stacking import Task
from benchmarks.tables import measurements, parser_for, publish
from spacy_nerstack.corpus.datasets.fetch import fetch_corpus
from spacy_nerstack.doc_io.gold import without_annotation
from spacy_nerstack.pipeline.reader import read_gold

# What a user might do instead: rename the labels that have a counterpart, and drop the others.
RENAMED = {
    "PERSON": "person",
    **dict.fromkeys(["GPE", "LOC", "FAC"], "location"),
    "ORG": "corporation",
    "PRODUCT": "product",
    "WORK_OF_ART": "creative-work",
}


def fit_stack(nlp, fixed_members, examples, dev):
    nlp.select_pipes(disable=fixed_members)
    nlp.add_pipe("nerstack_hmm").initialize(lambda: examples)
    stacker = nlp.add_pipe("nerstack_stacker", config={"fixed_members": fixed_members})
    held_out = [Example(without_annotation(doc), doc) for doc in dev]
    stacker.initialize(lambda: examples, held_out=lambda _: held_out)
    return nlp


def main():
    parser = parser_for(__doc__, "metrics/benchmark")
    parser.add_argument("--pipeline", default="en_core_web_sm", help="its name or its path")
    arguments = parser.parse_args()
    nlp = spacy.blank("en")
    nlp.add_pipe("ner", source=spacy.load(arguments.pipeline))
    with tempfile.TemporaryDirectory() as scratch:
        fetch_corpus("wnut17", Path(scratch), arguments.mirror)
        train, dev, test = (read_gold([Path(scratch, s)], nlp) for s in ("train", "dev", "test"))
    task = Task(train, test)
    renamed = [
        [(ent.start, ent.end, RENAMED[ent.label_]) for ent in doc.ents if ent.label_ in RENAMED]
        for doc in nlp.pipe(task.unannotated())
    ]
    scores = {
        "`ner` with its labels renamed": task.scores(renamed)[2],
        "The stack alone": task.f1(fit_stack(spacy.blank("en"), [], task.examples, dev)),
        "The stack with `ner` as a member": task.f1(fit_stack(nlp, ["ner"], task.examples, dev)),
    }
    rows = [([system], {"f1": f1}) for system, f1 in scores.items()]
    publish(arguments.output, "fixed_members", measurements(["System"], rows, ["f1"]))


if __name__ == "__main__":
    main()
