"""The saved form of a number mask, which the joint tagger and the ensemble share."""

from spacy_nerstack.features.numbers import NumberMask


def dump_number_mask(mask: NumberMask | None) -> list[str] | None:
    return None if mask is None else sorted(mask.common)


def load_number_mask(common: list[str] | None) -> NumberMask | None:
    return None if common is None else NumberMask(common)
