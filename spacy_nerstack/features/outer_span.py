"""What the inner layer is told of the span around it, and the templates that read that."""

import numpy as np

from spacy_nerstack.features.spelling import FIRST_VALUE
from spacy_nerstack.sequences.bilou import span_tokens

_PLACES = ("only", "first", "last", "second", "next to last", "middle")
_LENGTHS = ("1", "2", "3", "4", "5 to 7", "8 or more")
# Each attribute with its values, or with the word attribute whose value it copies.
ATTRIBUTES: dict[str, tuple[str, ...] | str] = {
    "outer_label": "form",
    "outer_place": _PLACES,
    "outer_length": _LENGTHS,
    "outer_first": "lower",
    "outer_last": "lower",
}
TEMPLATES = (
    *("outer_label", "outer_place+outer_length", "outer_label+outer_place"),
    *("outer_label+outer_place+outer_length", "kind+outer_label+outer_place"),
    *("lower+outer_label", "lower+outer_place", "lower[-1]+outer_place", "lower[1]+outer_place"),
    *("outer_first+outer_place", "outer_last+outer_place", "usual_entity+outer_label+outer_place"),
)


def describe_outer(spans: np.ndarray, label_values: np.ndarray, lower: np.ndarray) -> np.ndarray:
    """int32 [tokens of all spans, attributes]. `lower` has the value of each of those tokens."""
    starts, ends, labels = spans.T
    tokens, owners = span_tokens(starts, ends)
    before, after = tokens - starts[owners], ends[owners] - 1 - tokens
    is_place = [before + after == 0, before == 0, after == 0, before == 1, after == 1]
    places = np.select(is_place, range(len(is_place)), len(is_place))
    lengths = np.searchsorted([1, 2, 3, 4, 7], ends - starts)[owners]
    here = np.arange(len(tokens))
    columns = (
        label_values[labels[owners]],
        FIRST_VALUE + places,
        FIRST_VALUE + lengths,
        lower[here - before],
        lower[here + after],
    )
    return np.stack(columns, axis=1, dtype=np.int32)
