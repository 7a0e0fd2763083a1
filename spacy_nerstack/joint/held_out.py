"""Annotated text to tune on: a dev set, or the folds of a cross-validation end to end."""

from collections.abc import Iterable, Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from spacy_nerstack.features.word_vectors import WordVectors
from spacy_nerstack.joint.emissions import Inputs
from spacy_nerstack.joint.graph import Tagging
from spacy_nerstack.joint.schema import GraphSchema
from spacy_nerstack.lattice.spans import Spans
from spacy_nerstack.sequences import bilou
from spacy_nerstack.sequences.batch import Batch, Gold


class Fold(NamedTuple):
    """Text that is ready for one model, which has not learnt it."""

    inputs: Inputs
    allowed: bilou.Allowed

    @classmethod
    def of(cls, batch: Batch, schema: GraphSchema, vectors: WordVectors | None) -> Fold:
        allowed = bilou.allow_any(len(batch), schema.layout.n_tags)
        inputs = Inputs(schema.resources.line_starts.apply(batch, allowed), vectors)
        return cls(inputs.with_values(schema.attributes), allowed)


class HeldOut(NamedTuple):
    batch: Batch
    gold: Gold
    folds: Sequence[Fold]  # In the batch's order.

    def pooled(self, taggings: Iterable[Tagging]) -> Tagging:
        """The tagging of the batch, from that of each fold."""
        spans, pos, levels = zip(*taggings, strict=True)
        starts = accumulate((len(fold.inputs.batch) for fold in self.folds), initial=0)
        return Tagging(
            Spans.joined(zip(starts, spans, strict=False)),
            *(None if own[0] is None else np.concatenate(own) for own in (pos, levels)),
        )
