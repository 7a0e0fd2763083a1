"""Explanations as the lines that `spacy nerstack explain` prints."""

import os
from collections.abc import Iterator
from pathlib import Path

from spacy.tokens import Span

from spacy_nerstack.corpus.files import read_text
from spacy_nerstack.files.outputs import printable
from spacy_nerstack.pipeline.explanation import Explanation, explain, find_explainer
from spacy_nerstack.pipeline.missed_entities import MissedEntity, why_not
from spacy_nerstack.tasks.loading import SavedPipeline


def explanation_lines(
    pipeline: SavedPipeline,
    text: str | None,
    span: str | None,
    label: str | None,
    top: int,
    component: str | None,
) -> list[str]:
    """The lines that explain the model, a text's entities, or one reading that it missed."""
    if (span, label) != (None, None) and None in (text, span, label):
        raise ValueError("To ask why an entity was missed, give a text, --span and --label.")
    nlp = pipeline.load()
    if text is None:
        return list(map(printable, find_explainer(nlp, component).describe(top).split("\n")))
    # Unlike Path.is_file, this takes a text that is too long to be a file's name.
    if text.lower().endswith(".txt") and os.path.isfile(text):  # noqa: PTH113
        text = read_text(Path(text))
    if span is None or label is None:
        found = explain(nlp, text, component=component)
    else:
        found = why_not(nlp, text, span, label, component=component)
    lines = [printable(line) for one in found for line in ("", *_lines(one, top))]
    return lines[1:] or ["No entities."]


def _lines(found: Explanation, top: int) -> Iterator[str]:
    if isinstance(found, MissedEntity):
        rival = "the model's answer"
        odds = f"probability {found.probability:.2g}, confidence {found.confidence:.2f}"
        if not found.probability:
            odds = "probability too small for the model to list"
        yield f"{_named(found.entity)} at character {found.entity.start_char} is not found: {odds}"
        yield f"  {found.reason}"
    else:
        rival = "the runner-up"
        yield f"{_named(found.entity)}, confidence {found.confidence:.2f}"
        yield f"  runner-up: {_named(found.runner_up)}, confidence {found.runner_up_confidence:.2f}"
    yield from (f"  {text}" for text, weight in found.evidence if weight is None)
    if found.score_difference is not None:
        shown, rest = found.evidence[:top], found.evidence[top:]
        yield from (f"  {weight:+6.2f}  {text}" for text, weight in shown)
        if rest:
            yield f"  {sum(weight or 0 for _, weight in rest):+6.2f}  {len(rest)} smaller weights"
        yield f"  {found.score_difference:+6.2f}  in all, over {rival}"


def _named(entity: Span | None) -> str:
    return f"{entity.text!r} {entity.label_}" if entity else "no entity"
