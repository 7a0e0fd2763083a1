"""What a model makes of the line breaks that wrapping does not explain."""

from enum import StrEnum

import numpy as np

from spacy_nerstack.sequences.batch import LINE_BREAK, Batch, Gold
from spacy_nerstack.sequences.bilou import Allowed


class LineStarts(StrEnum):
    """What such a break starts. Entities may cross the start of a sentence, but not a segment's."""

    NOTHING = "nothing"
    SENTENCE = "sentence"
    SEGMENT = "segment"

    @classmethod
    def learn(cls, batch: Batch, gold: Gold) -> LineStarts:
        """The choice that lets entities cross a line break only if some in the corpus do."""
        crossed = gold.continues()[:-1][batch.gaps == LINE_BREAK].any()
        return cls.SENTENCE if crossed else cls.SEGMENT

    def apply(self, batch: Batch, allowed: Allowed) -> Batch:
        """The batch with those starts. No segment starts inside an entity that is given."""
        if self is LineStarts.NOTHING or not (starts := batch.gaps == LINE_BREAK).any():
            return batch
        if self is LineStarts.SEGMENT:
            starts &= ~allowed.must_continue()
        return batch.with_starts(np.flatnonzero(starts), of_segments=self is LineStarts.SEGMENT)
