"""The stack on CoNLL-2002 Spanish. Skipped unless NERSTACK_MIRROR names a folder of corpora."""

import os

import pytest
from spacy.tokens import Doc

from benchmarks.paper_stacking import Task
from spacy_nerstack.evaluation.metrics import reliability
from spacy_nerstack.tasks.outcomes import evaluate
from tests.pipeline.stacks import f1 as f1_on
from tests.pipeline.stacks import respelt

MIRROR = os.environ.get("NERSTACK_MIRROR")
pytestmark = [pytest.mark.slow, pytest.mark.skipif(not MIRROR, reason="NERSTACK_MIRROR is not set")]


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    ("untyped", "config", "paper_floor", "default_floor"),
    [(False, "paper_stack", 68.0, 72.5), (True, "paper_stack_boundaries", 87.0, 90.5)],
)
def test_on_the_papers_split(untyped, config, paper_floor, default_floor):
    task = Task.of_the_paper(MIRROR, untyped=untyped)
    assert task.f1(task.fit(config)) >= paper_floor
    assert task.f1(task.fit(config, as_shipped=True)) >= paper_floor
    nlp = task.fit("stack")
    f1 = task.f1(nlp)
    assert f1 >= default_floor
    assert reliability(evaluate(nlp, task.test)).error <= 0.05
    for rewrite in (str.lower, str.upper):
        assert 100 * f1_on(nlp, [respelt(doc, rewrite) for doc in task.test]) >= 0.7 * f1
    unsplit = nlp.pipe(Doc(doc.vocab, [token.text for token in doc]) for doc in task.test)
    assert (
        task.scores([[(e.start, e.end, e.label_) for e in d.ents] for d in unsplit])[2] >= f1 - 0.5
    )
