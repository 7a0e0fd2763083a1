"""Floors for the default model on raw text. Skipped unless NERSTACK_MIRROR names the corpora."""

import os

import pytest

from benchmarks.applied_tasks import TASKS, write_task
from benchmarks.measure import measure
from spacy_nerstack import train

MIRROR = os.environ.get("NERSTACK_MIRROR")
pytestmark = [pytest.mark.slow, pytest.mark.skipif(not MIRROR, reason="NERSTACK_MIRROR is not set")]


@pytest.mark.exhaustive
@pytest.mark.parametrize(("name", "floor"), [("spanish-spans", 81.0), ("references", 97.0)])
def test_f1_through_the_saved_pipeline(tmp_path, name, floor):
    write_task(name, tmp_path, MIRROR)
    task, output = TASKS[name], tmp_path / "out"
    train(tmp_path / "train.jsonl", output, dev=tmp_path / "dev.jsonl", lang=task.lang)
    figures = measure(
        output / "model-best", tmp_path / "test.jsonl", task.lang, "raw", task.crfsuite_tokens
    )
    assert figures["f1"] >= floor
