"""Pruning by each token's own scores, so that later cost follows the candidates."""

from typing import NamedTuple

import numpy as np

from spacy_nerstack.kernels.jit import kernel
from spacy_nerstack.lattice.bilou import Allowed


class Candidates(NamedTuple):
    """Token t may take the first `counts[t]` of `tags[t]`."""

    counts: np.ndarray  # int32 [tokens]
    tags: np.ndarray  # int32 [tokens, limit]
    scores: np.ndarray  # float32 [tokens, limit]


def prune(
    scores: np.ndarray,
    allowed: Allowed,
    *,
    margin: float,
    limit: int,
    anchors: np.ndarray | None = None,
) -> Candidates:
    """Keep at most `limit` allowed tags a token, of those within `margin` of its best.

    `scores` is float32 [tokens, at least n_tags]. So that a legal path survives, each set's
    anchor is always kept, in first place: by default its first allowed tag; -1 is none.
    """
    anchors = first_allowed(allowed.bonus) if anchors is None else anchors
    shape = (len(scores), limit)
    kept = Candidates(
        np.empty(len(scores), np.int32), np.empty(shape, np.int32), np.empty(shape, np.float32)
    )
    _prune(scores, *allowed, float(margin), anchors, *kept)
    return kept


def first_allowed(bonus: np.ndarray) -> np.ndarray:
    return (bonus > -np.inf).argmax(axis=1)


def no_candidates(n_tokens: int) -> Candidates:
    """A chain that is not there: every token has tag 0."""
    shape = (n_tokens, 1)
    return Candidates(
        np.ones(n_tokens, np.int32), np.zeros(shape, np.int32), np.zeros(shape, np.float32)
    )


@kernel
def _prune(
    scores: np.ndarray,
    sets: np.ndarray,
    bonus: np.ndarray,
    margin: float,
    anchors: np.ndarray,
    counts: np.ndarray,
    kept_tags: np.ndarray,
    kept_scores: np.ndarray,
) -> None:
    n_tags, limit = bonus.shape[1], kept_tags.shape[1]
    for t in range(len(scores)):
        row = np.uint64(sets[t])
        best = np.float32(-np.inf)
        for tag in range(n_tags):
            score = scores[t, tag] + bonus[row, tag]
            best = score if score > best else best
        floor = np.float32(best - margin)
        count = n_anchors = int(anchors[row] >= 0)
        anchor = kept_tags[t, 0] = anchors[row]
        kept_scores[t, 0] = scores[t, anchor] + bonus[row, anchor]
        for tag in range(n_tags):
            score = scores[t, tag] + bonus[row, tag]
            if score < floor or tag == anchor:
                continue
            place = count
            if count == limit:  # Full: take the place of the worst, if it is worse.
                place = limit - 1
                for other in range(n_anchors, limit):
                    if kept_scores[t, other] < kept_scores[t, place]:
                        place = other
                if kept_scores[t, place] >= score:
                    continue
            else:
                count += 1
            kept_tags[t, place], kept_scores[t, place] = tag, score
        counts[t] = count
