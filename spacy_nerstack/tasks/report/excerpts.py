"""Mistakes in their sentences, drawn by displaCy."""

from collections.abc import Sequence
from html import escape
from itertools import accumulate, cycle
from typing import NamedTuple

from spacy.displacy import EntityRenderer

from spacy_nerstack.evaluation.mistakes import Mistake
from spacy_nerstack.evaluation.outcome import Entity, Outcome

CONTEXT = 20  # Tokens on either side, where the sentence is longer than that.
_COLOURS = ["#bfe3f5", "#ffd9a8", "#c9ecc3", "#e3d0f7", "#fbc9cf", "#f5efa6", "#b9ece4", "#ddd6cc"]
_TEMPLATE = '<mark style="background:{bg}"><bdi>{text}</bdi><b>{label}</b></mark>'


class Excerpt(NamedTuple):
    sentence: int  # From 1.
    gold: str  # HTML.
    predicted: str


class ExcerptRenderer:
    def __init__(self, tokens: Sequence[str], labels: Sequence[str]) -> None:
        """Each token comes with its trailing space."""
        self.text = "".join(tokens)
        self.offsets = [0, *accumulate(map(len, tokens))]
        self.colours = dict(zip(labels, cycle(_COLOURS), strict=False))
        self.displacy = EntityRenderer({"template": _TEMPLATE})

    def render(self, mistake: Mistake, outcome: Outcome) -> Excerpt:
        entities = mistake.gold + mistake.predicted
        start, end = min(e.start for e in entities), max(e.end for e in entities)
        first, last = outcome.sentences.searchsorted([start, end - 1], side="right").tolist()
        opening, closing = outcome.sentences[[first - 1, last]].tolist()
        low, high = max(opening, start - CONTEXT), min(closing, end + CONTEXT)
        before, after = "… " * (low > opening), "…" * (high < closing)
        text = before + self.text[self.offsets[low] : self.offsets[high]] + after
        shift = len(before) - self.offsets[low]
        return Excerpt(first, *(self._draw(text, shift, side) for side in mistake[:2]))

    def _draw(self, text: str, shift: int, entities: Sequence[Entity]) -> str:
        spans: list[dict] = []
        for entity in entities:
            start, end = self.offsets[entity.start] + shift, self.offsets[entity.end] + shift
            spans.append(
                {
                    "start": start + entity.inset[0],
                    "end": start + len(text[start:end].rstrip()) - entity.inset[1],
                    "label": escape(entity.label),  # displaCy escapes the text, but not this.
                    "params": {"bg": self.colours[entity.label]},
                }
            )
        # displaCy draws no overlapping spans, so each layer of them gets its own copy of the text.
        layers: list[list[dict]] = [[]]
        for span in sorted(spans, key=lambda span: span["start"]):
            free = (layer for layer in layers if not layer or layer[-1]["end"] <= span["start"])
            if (layer := next(free, None)) is None:
                layers.append(layer := [])
            layer.append(span)
        return "<br>".join(self.displacy.render_ents(text, layer, None) for layer in layers)
