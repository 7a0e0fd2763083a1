"""The BILOU scheme: how tags are numbered, which may follow which, and which a token may take.

Tag 0 is O. Label k has the tags 1 + 4k + (BEGIN, INSIDE, LAST, UNIT).
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable

from spacy_nerstack.kernels.jit import inlined
from spacy_nerstack.sequences.batch import Batch, Gold, ranges

OUTSIDE = 0
BEGIN, INSIDE, LAST, UNIT = range(4)
MAX_LABELS = 255


class Allowed(NamedTuple):
    """Everything that limits or tilts the answer: token t adds `bonus[sets[t]]` to its scores.

    A bonus of -inf forbids a tag. Some legal path must be allowed.
    """

    sets: np.ndarray  # int32 [tokens]
    bonus: np.ndarray  # float32 [sets, tags]

    def between(self, start: int, end: int) -> Allowed:
        return Allowed(self.sets[start:end], self.bonus)

    def must_continue(self) -> np.ndarray:
        """For each token: it is held to I or L, so no segment can start there."""
        may_open = (self.bonus[:, opens(np.arange(self.bonus.shape[1]))] > -np.inf).any(axis=1)
        return ~np.take(may_open, self.sets)


def count_tags(n_labels: int) -> int:
    if n_labels > MAX_LABELS:
        raise ValueError(
            f"Found {n_labels} entity labels, and the limit is {MAX_LABELS}. Read fewer "
            "with --keep-labels, merge them with --rename-labels, or check which column is read."
        )
    return 1 + 4 * n_labels


@register_jitable
def count_labels(n_tags: int) -> int:
    return n_tags // 4


def tag_names(labels: Sequence[str]) -> list[str]:
    return ["O", *(f"{position}-{label}" for label in labels for position in "BILU")]


# The next five take an int or an array of them, in Python and in kernels.


@register_jitable
def tag_of(label: Any, position: Any) -> Any:
    return 1 + 4 * label + position


@register_jitable
def label_of(tag: Any) -> Any:
    """The number of each tag's label: -1 for O, and for the unknown tag -1."""
    return (tag - 1) >> 2


@register_jitable
def position_of(tag: Any) -> Any:
    """Each tag's BEGIN, INSIDE, LAST or UNIT. O is UNIT, as it opens and closes itself."""
    return (tag - 1) & 3


@register_jitable
def opens(tag: Any) -> Any:
    """Whether the tag needs no entity before it: O, B and U."""
    return (position_of(tag) == BEGIN) | (position_of(tag) == UNIT)


@register_jitable
def closes(tag: Any) -> Any:
    """Whether the tag needs no entity after it: O, L and U."""
    return position_of(tag) >= LAST


@inlined
def open_label(tag: int) -> int:
    """The label that must go on after `tag`, or -1."""
    return -1 if closes(tag) else label_of(tag)


@inlined
def continued_label(tag: int) -> int:
    """The label that must be open before `tag`, or -1. A move is legal where the two agree."""
    return -1 if opens(tag) else label_of(tag)


def span_tokens(starts: np.ndarray, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Every token of every span, and the number of its span."""
    return ranges(starts, ends)[0], np.arange(len(starts)).repeat(ends - starts)


def encode(spans: np.ndarray, n_tokens: int) -> np.ndarray:
    """The tags for rows of (start, end, label) that do not overlap."""
    starts, ends, labels = spans.T
    tokens, owners = span_tokens(starts, ends)
    tags = np.zeros(n_tokens, np.int32)
    tags[tokens] = tag_of(labels[owners], INSIDE)
    tags[ends - 1] = tag_of(labels, LAST)
    tags[starts] = tag_of(labels, np.where(ends - starts == 1, UNIT, BEGIN))
    return tags


def allow_any(n_tokens: int, n_tags: int) -> Allowed:
    return Allowed(np.zeros(n_tokens, np.int32), np.zeros((1, n_tags), np.float32))


def allow_only(tags: np.ndarray, n_tags: int) -> Allowed:
    """Hold each token to its tag, or leave it free where that is -1. Set k is tag k alone."""
    bonus = np.full((n_tags + 1, n_tags), -np.inf, np.float32)
    np.fill_diagonal(bonus, 0)
    bonus[n_tags] = 0
    return Allowed(np.where(tags < 0, n_tags, tags).astype(np.int32), bonus)


def allow_gold(batch: Batch, gold: Gold) -> Allowed:
    """The tags that agree with the annotation. A token's tag is certain where its set < n_tags."""
    n_tags = count_tags(len(gold.labels))
    sets, bonus = allow_only(np.where(gold.known, encode(gold.spans, len(batch)), -1), n_tags)
    if gold.covered.all():
        return Allowed(sets, bonus)
    # Where a label was not looked for, O means "O or that label".
    coverages, coverage_ids = np.unique(gold.covered, axis=0, return_inverse=True)
    partial = np.zeros((len(coverages), n_tags), np.float32)
    partial[:, 1:][coverages.repeat(4, axis=1)] = -np.inf
    doc_sets = np.where(gold.covered.all(axis=1), OUTSIDE, len(bonus) + coverage_ids.ravel())
    sets = np.where(sets == OUTSIDE, batch.spread(doc_sets), sets).astype(np.int32)
    return Allowed(sets, np.concatenate([bonus, partial]))
