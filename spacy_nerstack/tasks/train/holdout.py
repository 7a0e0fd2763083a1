"""Setting a dev set aside: whole documents where there are enough, else parts of them."""

import hashlib
import random
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from spacy.pipeline import Sentencizer
from spacy.tokens import Doc
from spacy.vocab import Vocab

from spacy_nerstack.corpus.annotated_text import AnnotatedText
from spacy_nerstack.tasks.summary import count_entities

Unit = list[AnnotatedText]  # Texts that stay on one side.


def hold_out(texts: Sequence[AnnotatedText], share: float, seed: int) -> tuple[Unit, Unit, str]:
    """Train texts, dev texts (none if the data is too small), and what was held out, in words.

    Each kind of annotation (label coverage, with or without entities) gives its share of tokens.
    Texts that `suggest` chose give none, unless no others have entities.
    """
    kinds: dict[tuple[object, ...], list[Unit]] = defaultdict(list)
    for text in texts:
        if not text.continues:
            has_entities = len(text.placement.unknown) < len(text.tokens)
            kinds[tuple(text.labels or ()), has_entities, text.is_chosen].append(document := [])
        document.append(text)
    train: Unit = []
    dev: Unit = []
    whole = True
    held_texts: dict[str, bool] = {}
    has_fair = bool(count_entities([text for text in texts if not text.is_chosen]))
    for (*_, is_chosen), units in kinds.items():
        if is_chosen and has_fair:
            train += (text for unit in units for text in unit)
            continue
        target = share * sum(map(_size, units))
        held = _choose(units, target, 1.5 * target, seed, held_texts)
        if sum(_size(units[i]) for i in held) < target / 2:
            whole = False
            units = [
                [part]
                for unit in units
                for text in unit
                for part in cut_into_parts(text, target / 3)
            ]
            held = _choose(units, target, 1.5 * target, seed, held_texts)
            held = held or _choose(units, 1, target / share / 2, seed, held_texts)
        for i, unit in enumerate(units):
            (dev if i in held else train).extend(unit)
            held_texts[_text(unit)] = i in held
    return train, dev, "whole documents" if whole else "parts of documents, as there are few"


def _size(unit: Unit) -> int:
    return sum(len(text.tokens) for text in unit)


def _text(unit: Unit) -> str:
    return "".join(text.text.replace(" ", "") for text in unit)


def _choose(
    units: list[Unit], target: float, limit: float, seed: int, held_texts: dict[str, bool]
) -> set[int]:
    """Units of about `target` tokens in all. Copies of a text go together, in other files too."""
    copies = defaultdict(list)
    for i, unit in enumerate(units):
        copies[_text(unit)].append(i)
    texts = [text for text in copies if held_texts.get(text, True)]
    random.Random(seed).shuffle(texts)
    texts.sort(key=lambda text: text not in held_texts)
    remaining = count_entities([text for unit in units for text in unit])
    held: set[int] = set()
    size = 0
    for text in texts:
        if size >= target and text not in held_texts:
            break
        together = [part for i in copies[text] for part in units[i]]
        entities = count_entities(together)
        keeps_every_label = all(n < remaining[label] for label, n in entities.items())
        if keeps_every_label and (size + _size(together) <= limit or text in held_texts):
            held.update(copies[text])
            size += _size(together)
            remaining -= entities
    return held


def cut_into_parts(text: AnnotatedText, length: float) -> Unit:
    """Runs of sentences of about `length` tokens, which still count as one document."""
    if len(text.tokens) <= length:
        return [text]
    marks = (
        text.tokens.sentence_marks
        or Sentencizer().predict([Doc(Vocab(), text.tokens.words(text.text))])[0]
    )
    cuts, inside = [0], text.inside_spans()
    for start, mark in enumerate(marks):
        if mark == 1 and start - cuts[-1] >= length and start not in inside:
            cuts.append(start)
    name = text.document or hashlib.sha256(_text([text]).encode()).hexdigest()
    return replace(text, document=name).split(cuts)
