"""Which tokens make up each training step."""

from collections.abc import Iterator

import numpy as np

from spacy_nerstack.features import spelling
from spacy_nerstack.sequences.batch import Batch, Gold, ranges

PIECE_TOKENS = 64
STEP_TOKENS = (40, 600)
STEP_GROWTH = 200  # Within those bounds, a step has one in so many of the tokens learnt so far.
HIDDEN_MARKS, ISOLATED_ENTITIES = 0.15, 0.05


def hide_some_context(batch: Batch, gold: Gold, random: np.random.Generator) -> Batch:
    """Add sentence starts at random. They hide context where windows stay within sentences.

    A corpus of full sentences teaches that the last token is never in an entity, so names in
    titles and lists are missed. Hence some final punctuation marks are set apart, and so are some
    entities, with as many stretches of any other words.
    """
    lasts = batch.sentences[1:][random.random(len(batch.sentences) - 1) < HIDDEN_MARKS] - 1
    kinds = spelling.fixed_values(batch.words)[batch.word_ids[lasts], spelling.KIND]
    entities = gold.spans[random.random(len(gold.spans)) < ISOLATED_ENTITIES, :2]
    others = (entities + random.integers(len(batch), size=(len(entities), 1))) % len(batch)
    starts = np.concatenate([lasts[kinds == spelling.OTHER], entities.ravel(), others.ravel()])
    return batch.with_starts(starts, of_segments=False)


class StepSampler:
    """Deals out the segments that tagging would see, in random order.

    A long segment in one step would wreck the weights, so it is cut into pieces: between two
    tokens that are O where there are such, since then no transition is lost, and never inside an
    entity. The cuts move in each pass, so no kind of place is always a boundary.
    """

    def __init__(self, batch: Batch, gold: Gold, learnt: np.ndarray) -> None:
        """Only the tokens marked in `learnt` are dealt. They must cut no entity."""
        self._learnt, continues = learnt, gold.continues()
        self._bounds = np.union1d(batch.segments, np.flatnonzero(learnt[1:] != learnt[:-1]) + 1)
        self._long = np.flatnonzero(np.diff(self._bounds) > 3 * PIECE_TOKENS // 2)
        in_entity = continues.copy()
        in_entity[gold.spans[:, 0]] = True
        self._good_cuts = np.append(
            np.flatnonzero(~in_entity[1:] & ~in_entity[:-1]) + 1, len(batch)
        )
        self._legal_cuts = np.flatnonzero(~continues)

    def one_pass(
        self, random: np.random.Generator, n_tokens_learnt: int
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Each step's tokens and segment offsets.

        Steps are small while the weights move fast, and then larger, which is cheaper.
        """
        bounds = np.union1d(self._bounds, self._cuts(random))
        order = random.permutation(np.flatnonzero(self._learnt[bounds[:-1]]))
        tokens, offsets = ranges(bounds[order], bounds[order + 1])
        first = 0
        while first < len(order):
            start = offsets[first]
            size = min(
                max((n_tokens_learnt + start) // STEP_GROWTH, STEP_TOKENS[0]), STEP_TOKENS[1]
            )
            last = min(int(offsets.searchsorted(start + size)), len(order))
            yield tokens[start : offsets[last]], offsets[first : last + 1] - start
            first = last

    def _cuts(self, random: np.random.Generator) -> np.ndarray:
        starts, ends = self._bounds[self._long], self._bounds[self._long + 1]
        counts = (ends - starts) // PIECE_TOKENS
        numbers, _ = ranges(np.zeros_like(counts), counts)
        shifts = starts + random.integers(PIECE_TOKENS, size=len(starts))
        wanted = shifts.repeat(counts) + numbers * PIECE_TOKENS
        good, legal = (c[c.searchsorted(wanted)] for c in (self._good_cuts, self._legal_cuts))
        return np.where(good - wanted < PIECE_TOKENS, good, legal)
