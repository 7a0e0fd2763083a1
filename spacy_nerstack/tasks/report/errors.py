"""Every mistake with its sentence, as the data from which errors.js draws the list of errors."""

import unicodedata
from collections import Counter
from collections.abc import Sequence
from typing import Any

from spacy_nerstack.evaluation.mistakes import Mistake
from spacy_nerstack.evaluation.outcome import Entity
from spacy_nerstack.tasks.report.gold import GoldText


class ErrorList:
    """The page's mistakes and their passages: runs of sentences, each stored once."""

    def __init__(self, gold: GoldText) -> None:
        self._gold = gold
        self._numbers: dict[Entity, int] = {}
        self.passages: list[dict[str, str]] = []

    def describe(self, mistake: Mistake) -> dict[str, Any]:
        """A mistake for the page, with spans as [start, end, label] in code points."""
        gold, entities = self._gold, mistake.gold + mistake.predicted
        passage = gold.passage(entities)
        before = "… " if gold.may_cut_sentence(passage.start) else ""
        after = " …" if gold.may_cut_sentence(passage.end) else ""
        if passage not in self._numbers:
            self._numbers[passage] = len(self.passages)
            text = before + gold.words(passage) + after
            self.passages.append({"text": text, "dir": direction(text)})
        shift = gold.characters(passage).start - len(before)

        def spans(side: Sequence[Entity]) -> list[tuple[int, int, str]]:
            return [(a - shift, b - shift, label) for a, b, label in map(gold.characters, side)]

        return {
            "kind": mistake.kind,
            "confidence": mistake.confidence and round(mistake.confidence, 3),
            "source": gold.source(entities[0]),
            "passage": self._numbers[passage],
            "gold": spans(mistake.gold),
            "predicted": spans(mistake.predicted),
        }


def direction(text: str) -> str:
    """The direction of most words. Browsers go by the first letter, which may be a name's."""
    votes: Counter[bool] = Counter()
    for word in () if text.isascii() else text.split():
        if letter := next(filter(str.isalpha, word), None):
            votes[unicodedata.bidirectional(letter) in ("R", "AL")] += 1
    return "rtl" if votes[True] >= max(votes[False], 1) else "ltr"
