"""The inside of some spans as a tagging problem of its own, over the batch's attribute values."""

from typing import NamedTuple

import numpy as np

from spacy_nerstack.features import outer_span, spelling
from spacy_nerstack.features.attributes import REACH, WINDOW
from spacy_nerstack.joint.emissions import Inputs
from spacy_nerstack.joint.schema import GraphSchema
from spacy_nerstack.sequences.batch import Batch, ranges


class Inside(NamedTuple):
    """The spans' tokens end to end. Each span is a Doc and a segment of `inputs.batch`."""

    inputs: Inputs
    tokens: np.ndarray  # Where each of them is in the whole batch.


def look_inside(schema: GraphSchema, inputs: Inputs, spans: np.ndarray) -> Inside:
    """The problem of tagging inside some spans, which may overlap. Windows reach beyond them.

    Each token gets a copy of its row, followed by the attributes of its span.
    """
    batch, values = inputs.batch, inputs.attribute_values(schema.attributes)
    tokens, offsets = ranges(spans[:, 0], spans[:, 1])
    word_ids, windows = batch.word_ids[tokens], values.windows[tokens]
    own = values.flat[windows[:, WINDOW + REACH, None] + np.arange(schema.attributes.token_width)]
    lower = values.flat[windows[:, REACH] + spelling.LOWER_FORM]
    rows = np.hstack([own, outer_span.describe_outer(spans, schema.label_values, lower)])
    windows[:, WINDOW + REACH] = len(values.flat) + rows.shape[1] * np.arange(len(tokens))
    flat = np.concatenate([values.flat, rows.ravel()])
    inner_values = values._replace(flat=flat, windows=windows, caseless=values.caseless[tokens])
    inner = Batch(batch.words, word_ids, offsets, offsets, offsets, batch.gaps[tokens])
    return Inside(Inputs(inner, values=inner_values), tokens)
