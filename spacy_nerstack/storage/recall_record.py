"""The saved schema of a recall record, which every component has."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from spacy_nerstack.lattice.recall_record import RecallRecord


def dump_recall_record(record: RecallRecord | None) -> dict[str, Any] | None:
    return record and {
        "labels": list(record.labels),
        "label_numbers": record.label_numbers,
        "scores": record.scores,
        "lowest_threshold": record.lowest_threshold,
    }


def load_recall_record(state: Mapping[str, Any] | None) -> RecallRecord | None:
    """None for a model of format version 1 or 2."""
    if state is None:
        return None
    labels, numbers, scores = tuple(state["labels"]), state["label_numbers"], state["scores"]
    is_whole = scores.shape == (len(numbers), len(labels) + 1) and np.isfinite(scores).all()
    if not is_whole or not np.isin(numbers, range(len(labels))).all():
        raise ValueError("its recall record does not match its labels")
    return RecallRecord(labels, numbers, scores, float(state["lowest_threshold"]))
