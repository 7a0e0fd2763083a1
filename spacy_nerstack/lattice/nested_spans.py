"""Likely spans of several levels: their total probabilities, and a choice in which none crosses.

Level 0 is the outermost. One span may be likely at two levels, when it is in doubt whether there
is another around it.
"""

from collections.abc import Sequence

import numpy as np

from spacy_nerstack.kernels.jit import kernel
from spacy_nerstack.lattice.calibration import Calibration
from spacy_nerstack.lattice.spans import Spans

# The columns of `levels`, int64 [spans, 3]: where a span may lie, and where it most likely does.
SHALLOWEST, LIKELIEST, DEEPEST = range(3)
_LEVEL_SHARE = 0.15  # A span may lie at each level that has this much of its probability.


def summed(spans: Spans) -> tuple[Spans, np.ndarray]:
    """Each distinct span once, by end, with the sum of its probabilities; and where each went."""
    starts, ends, labels = spans.bounds.T
    order = np.lexsort((labels, starts, ends))
    bounds, is_new = spans.bounds[order], np.ones(len(order), np.bool_)
    is_new[1:] = (bounds[1:] != bounds[:-1]).any(axis=1)
    places = np.empty_like(order)
    places[order] = is_new.cumsum() - 1
    return Spans(bounds[is_new], np.bincount(places, spans.probabilities).clip(max=1.0)), places


def merge_levels(by_level: Sequence[Spans]) -> tuple[Spans, np.ndarray]:
    """The spans by end, the outer first on the same tokens, and their levels."""
    joined = Spans(*map(np.concatenate, zip(*by_level, strict=True)))
    spans, places = summed(joined)
    masses = np.zeros((len(spans.bounds), len(by_level)))
    level_of = np.arange(len(by_level)).repeat([len(own.bounds) for own in by_level])
    masses[places, level_of] = joined.probabilities
    may_lie = masses >= _LEVEL_SHARE * masses.max(axis=1, keepdims=True)
    deepest = len(by_level) - 1 - may_lie[:, ::-1].argmax(axis=1)
    levels = np.stack([may_lie.argmax(axis=1), masses.argmax(axis=1), deepest], axis=1)
    order = np.lexsort((levels.sum(axis=1), spans.bounds[:, 0], spans.bounds[:, 1]))
    return Spans(spans.bounds[order], spans.probabilities[order]), levels[order]


def corrected(spans: Spans, levels: np.ndarray, correction: Calibration) -> Spans:
    """The spans, with the probabilities of inner ones put on the scale of the outermost."""
    inner = correction.confidence(spans.probabilities)
    return spans._replace(
        probabilities=np.where(levels[:, LIKELIEST] > 0, inner, spans.probabilities)
    )


def nested_winners(spans: Spans, levels: np.ndarray, n_tokens: int) -> np.ndarray:
    """Mark the spans that are left when each in turn, likeliest first, must fit those before it.

    Two spans fit if they are apart, or if one holds the other and may lie at a shallower level.
    So two readings of one entity, such as "the old man" and "old man", are never both taken.
    """
    won = np.zeros(len(spans.bounds), np.bool_)
    order = (-spans.probabilities).argsort(kind="stable")
    holders = np.full((n_tokens, levels.max(initial=0) + 1), -1, np.int32)
    _claim(spans.bounds, levels, order, holders, won)
    return won


@kernel
def _claim(
    bounds: np.ndarray, levels: np.ndarray, order: np.ndarray, holders: np.ndarray, won: np.ndarray
) -> None:
    """Mark each span in turn that fits. `holders` lists each token's winners, one a level."""
    for span in order:
        start, end, fits = bounds[span, 0], bounds[span, 1], True
        for token in range(start, end):
            fits &= holders[token, -1] < 0
            for other in holders[token]:
                if other >= 0:
                    first, last = bounds[other, 0], bounds[other, 1]
                    is_inside = first <= start and end <= last
                    is_around = start <= first and last <= end
                    fits &= (is_inside and levels[span, DEEPEST] > levels[other, SHALLOWEST]) or (
                        is_around and levels[other, DEEPEST] > levels[span, SHALLOWEST]
                    )
        won[span] = fits
        for token in range(start, end if fits else start):
            slot = 0
            while holders[token, slot] >= 0:
                slot += 1
            holders[token, slot] = span
