"""The factors between tags: the one definition of the graph, for every decoder and learner.

For POS tags p and entity tags e, token t contributes

    transition[e(t-1), e(t)] + bigram[p(t-1), p(t)] + trigram[p(t-2), p(t-1), p(t)]
    + same[p(t), e(t)] + before[p(t-1), e(t)] + after[p(t), e(t-1)]

POS 0 and entity tag O stand beyond both ends of a segment.
"""

from typing import NamedTuple

import numpy as np

from spacy_nerstack.kernels.jit import inlined

N_TRIGRAMS = 1 << 16  # Trigrams are hashed, since a tag set may run to thousands.
UNUSED = 0  # The place of every factor that is switched off. Its weight stays 0.


class FactorLayout(NamedTuple):
    """Where each factor's weights lie in one flat array."""

    n_tags: int
    n_pos: int  # Counting POS 0, so 1 means that there is no POS chain.
    coupled: bool

    @property
    def size(self) -> int:
        n_tags, n_pos, _ = self
        return 1 + n_tags**2 + (n_pos > 1) * (3 * n_pos * n_tags + n_pos**2 + N_TRIGRAMS)

    def transitions(self, weights: np.ndarray) -> np.ndarray:
        """A view of the entity chain's weights, [tags, tags]."""
        return weights[1 : 1 + self.n_tags**2].reshape(self.n_tags, self.n_tags)

    def tables(self, weights: np.ndarray) -> list[np.ndarray]:
        """Views of the weights of transition, then same, before, after, bigram and trigram."""
        n_tags, n_pos, _ = self
        shapes: list[tuple[int, ...]] = [(n_tags, n_tags)]
        if n_pos > 1:
            shapes += [*[(n_pos, n_tags)] * 3, (n_pos, n_pos), (N_TRIGRAMS,)]
        ends = 1 + np.cumsum([np.prod(shape) for shape in shapes])
        parts = np.split(weights, [1, *ends[:-1]])[1:]
        return [part.reshape(shape) for part, shape in zip(parts, shapes, strict=True)]


class Factors(NamedTuple):
    layout: FactorLayout
    weights: np.ndarray  # float32 [layout.size]

    def uncoupled(self) -> Factors:
        return Factors(self.layout._replace(coupled=False), self.weights)


@inlined
def link_place(layout: FactorLayout, link: int, pos: int) -> int:
    """Where the weights of a POS tag with each entity tag start, in same, before or after."""
    return 1 + (layout.n_tags + link * layout.n_pos + pos) * layout.n_tags


@inlined
def factor_places(
    layout: FactorLayout, pos_2: int, pos_1: int, pos: int, tag_1: int, tag: int
) -> tuple[int, int, int, int, int, int]:
    """The places of the six weights of one step. The suffix _n means n tokens back."""
    n_tags, n_pos, coupled = layout
    transition = 1 + tag_1 * n_tags + tag
    bigrams = link_place(layout, 3, 0)
    trigram = (pos_2 * 100_003 + pos_1 * 1_619 + pos) & (N_TRIGRAMS - 1)
    has_pos = n_pos > 1
    has_cross = has_pos & coupled
    return (
        transition,
        has_cross * (link_place(layout, 0, pos) + tag),
        has_cross * (link_place(layout, 1, pos_1) + tag),
        has_cross * (link_place(layout, 2, pos) + tag_1),
        has_pos * (bigrams + pos_1 * n_pos + pos),
        has_pos * (bigrams + n_pos * n_pos + trigram),
    )
