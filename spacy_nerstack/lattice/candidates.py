"""Pruning by each token's own scores, so that later cost follows the candidates."""

from typing import NamedTuple

import numpy as np

from spacy_nerstack.kernels.jit import kernel
from spacy_nerstack.sequences.bilou import Allowed


class Candidates(NamedTuple):
    """Token t may take the first `counts[t]` of `tags[t]`."""

    counts: np.ndarray  # int32 [tokens]
    tags: np.ndarray  # int16 [tokens, limit]
    scores: np.ndarray  # float32 [tokens, limit]


def prune(
    scores: np.ndarray,
    allowed: Allowed,
    *,
    margin: float,
    limit: int,
    anchors: np.ndarray | None = None,
    into: tuple[Candidates, np.ndarray] | None = None,
) -> Candidates:
    """Keep at most `limit` allowed tags a token, of those within `margin` of its best.

    `scores` is float32 [tokens, at least n_tags]. So that a legal path survives, each set's
    anchor is always kept, in first place: by default its first allowed tag; -1 is none.
    With `into`, the scores are those of some tokens of these Candidates, which are filled in.
    """
    anchors = first_allowed(allowed.bonus) if anchors is None else anchors
    kept, places = into or (blank_candidates(len(scores), limit), np.arange(len(scores)))
    keep_best(scores, allowed, float(margin), anchors, places, kept)
    return kept


def blank_candidates(n_tokens: int, limit: int = 1) -> Candidates:
    """Each token has the one tag 0, with no score. That is also a chain that is not there."""
    shape = (n_tokens, limit)
    counts = np.empty(n_tokens, np.int32)
    counts.fill(1)
    return Candidates(counts, np.zeros(shape, np.int16), np.zeros(shape, np.float32))


def first_allowed(bonus: np.ndarray) -> np.ndarray:
    return (bonus > -np.inf).argmax(axis=1)


@kernel
def keep_best(
    scores: np.ndarray,
    allowed: Allowed,
    margin: float,
    anchors: np.ndarray,
    places: np.ndarray,
    kept: Candidates,
) -> None:
    """`prune` for other kernels. Row i of `scores` belongs to the token at `places[i]`."""
    (sets, bonus), (counts, kept_tags, kept_scores) = allowed, kept
    n_tags, limit = bonus.shape[1], kept_tags.shape[1]
    close = np.empty(n_tags + 1, np.uint32)
    for i in range(len(scores)):
        t = np.uint64(places[i])
        row = np.uint64(sets[t])
        count = n_anchors = int(anchors[row] >= 0)
        anchor = kept_tags[t, 0] = anchors[row]
        kept_scores[t, 0] = scores[i, anchor] + bonus[row, anchor]
        best = kept_scores[t, 0] if n_anchors else np.float32(-np.inf)
        counts[t] = count
        if n_anchors:
            floor, n_above = np.float32(best - margin), np.int32(0)
            for tag in range(n_tags):
                n_above = np.int32(n_above + (scores[i, tag] + bonus[row, tag] >= floor))
            if n_above == 1:  # The usual case, found by a loop that vectorises.
                continue
        for tag in range(n_tags):
            score = scores[i, tag] + bonus[row, tag]
            best = score if score > best else best
        floor, n_close = np.float32(best - margin), np.uint64(0)
        for tag in range(n_tags):  # Without a branch to mispredict.
            close[n_close] = tag
            n_close += np.uint64((scores[i, tag] + bonus[row, tag] >= floor) & (tag != anchor))
        for j in range(n_close):
            rival = close[j]
            score, place = scores[i, rival] + bonus[row, rival], count
            if count == limit:  # Full: take the place of the worst, if it is worse.
                place = limit - 1
                for other in range(n_anchors, limit):
                    if kept_scores[t, other] < kept_scores[t, place]:
                        place = other
                if kept_scores[t, place] >= score:
                    continue
            else:
                count += 1
            kept_tags[t, place], kept_scores[t, place] = rival, score
        counts[t] = count
