"""What decides the masks. It is sent to every worker, and is light to import."""

from enum import StrEnum
from typing import NamedTuple


class Style(StrEnum):
    label = "label"
    numbered = "numbered"
    block = "block"


class Masking(NamedTuple):
    threshold: float  # The least probability of lying in an entity at which a token is masked.
    labels: tuple[str, ...] | None  # None is all.
    style: Style

    @property
    def floor(self) -> float:
        """Spans this likely are listed, to give the masked tokens their labels."""
        return self.threshold / 10
