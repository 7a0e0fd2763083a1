"""Why a component does not give an entity that the user expects."""

import math
import re
from dataclasses import dataclass
from typing import Any

import numpy as np
from spacy.language import Language
from spacy.tokens import Doc, Span

from spacy_nerstack.doc_io.doc_writer import DocWriter, Prediction
from spacy_nerstack.lattice.nested_spans import nested_winners
from spacy_nerstack.lattice.spans import Spans
from spacy_nerstack.pipeline.explanation import (
    Evidence,
    Explanation,
    SpanComparison,
    as_span,
    comparisons,
    doc_before,
    find_explainer,
)


@dataclass
class MissedEntity(Explanation):
    """A reading that the model does not give. `runner_up` is the span that takes its words."""

    probability: float = 0.0  # Before calibration. 0: too small for the model to list.
    reason: str = ""


def why_not(
    nlp: Language,
    text: str | Doc,
    span: str | tuple[int, int],
    label: str,
    *,
    component: str | None = None,
) -> list[Explanation]:
    """Weigh a reading against the component's answer, at each place where the text has it.

    `span` is some words of the text, or their character offsets. Where the component does give
    that entity, the result is its ordinary Explanation; else it is a MissedEntity.
    """
    explainer = find_explainer(nlp, component)
    if label not in explainer.labels:
        raise ValueError(f"The model has no label {label!r}. It has {', '.join(explainer.labels)}.")
    doc = doc_before(explainer, nlp, text)
    return _weigh(explainer, doc, _find_spans(doc, span, label))


def _find_spans(doc: Doc, span: str | tuple[int, int], label: str) -> list[Span]:
    text = doc.text
    if isinstance(span, str):
        pattern = r"\s+".join(map(re.escape, span.split()))
        places = [match.span() for match in re.finditer(pattern, text)]
    else:
        places = [span] if 0 <= span[0] < span[1] <= len(text) else []
    if not (places := [(start, end) for start, end in places if text[start:end].strip()]):
        raise ValueError(f"The text has no words {span!r}. Give them exactly as they stand in it.")
    if spans := [found for place in places if (found := doc.char_span(*place, label))]:
        return spans
    tokens = [token.text for token in doc.char_span(*places[0], alignment_mode="expand") or ()]
    raise ValueError(
        f"The model cannot find {text[slice(*places[0])]!r}: entities are whole tokens, and its "
        f"tokenizer makes {tokens} here. Train it with --tokenizer fine to cut words apart."
    )


def _weigh(explainer: Any, doc: Doc, asked: list[Span]) -> list[Explanation]:
    answers: list[Explanation] = []

    def select(prediction: Prediction) -> list[SpanComparison]:
        given = {tuple(own.winner): own for own in comparisons(prediction, explainer.writer)}
        weighed = []
        for entity in asked:
            start, end = prediction.reading.token_indices.searchsorted([entity.start, entity.end])
            bounds = np.array([start, end, prediction.labels.index(entity.label_)])
            if tuple(bounds) in given:
                comparison = given[tuple(bounds)]
            elif obstacle := _obstacle(prediction, explainer.writer, entity, bounds):
                answers.append(MissedEntity(entity, 0.0, None, 0.0, reason=obstacle))
                continue
            else:
                comparison = SpanComparison(
                    bounds, bounds, _missed(prediction, explainer.writer, bounds)
                )
            weighed.append(comparison)
            answers.append(comparison.explanation)
        return weighed

    explainer.explain(doc, select)
    for answer in answers:
        # The component weighs its own answer against the rival, and here the rival is the subject.
        if isinstance(answer, MissedEntity) and answer.score_difference is not None:
            answer.evidence = [Evidence(text, -(weight or 0)) for text, weight in answer.evidence]
            answer.score_difference = -answer.score_difference
    return answers


def _obstacle(prediction: Prediction, writer: DocWriter, entity: Span, bounds: np.ndarray) -> str:
    """What rules the reading out before any evidence is weighed, or the empty string."""
    reading = prediction.reading
    is_settled = writer.keeps_entities and reading.preset[entity.start : entity.end].any()
    is_inner = prediction.nesting is not None and any(
        outer.start <= entity.start and entity.end <= outer.end for outer in entity.doc.ents
    )
    if is_settled and not is_inner:
        return "An earlier component has settled these words, and this one keeps to that."
    first, last = reading.batch.segments.searchsorted([bounds[0], bounds[1] - 1], side="right")
    if first != last:
        return "It crosses a sentence start or a line break, which this model's entities never do."
    return ""


def _missed(prediction: Prediction, writer: DocWriter, asked: np.ndarray) -> MissedEntity:
    assert prediction.spans is not None and prediction.calibration is not None
    without_cutoff = writer.with_cutoff(0.0)
    spans, confidences, won = without_cutoff.decide(prediction, prediction.spans)
    bounds, probabilities, _ = spans
    is_asked = (bounds == asked).all(axis=1)
    probability, confidence = (float(own[is_asked].sum()) for own in (probabilities, confidences))
    missed = MissedEntity(
        as_span(prediction, asked), confidence, None, 0.0, probability=probability
    )
    needed = max(
        prediction.calibration.cutoff if writer.cutoff is None else writer.cutoff, writer.threshold
    )
    rivals = np.flatnonzero(won & _clash(prediction, writer, spans, asked))
    if won[is_asked].any():
        setting = f"cutoff = {math.floor(1000 * confidence) / 1000}"
        setting += " and threshold = 0" if writer.threshold > confidence else ""
        missed.reason = (
            f"No other span beats it, but it falls short of the cutoff, {needed:.2f}. "
            f"It is found with {setting}."
        )
    elif len(rivals):
        rival = rivals[confidences[rivals].argmax()]
        missed.runner_up = span = as_span(prediction, bounds[rival])
        missed.runner_up_confidence = float(confidences[rival])
        reason = (
            f"{span.text!r} {span.label_} is likelier, with confidence {confidences[rival]:.2f}"
        )
        too = ", though that falls short of the cutoff too" if confidences[rival] < needed else ""
        missed.reason = f"{reason}{too}."
    else:
        missed.reason = "No other span beats it, but it is too unlikely for any cutoff."
    return missed


def _clash(
    prediction: Prediction, writer: DocWriter, spans: Spans, asked: np.ndarray
) -> np.ndarray:
    """For each of the spans that `decide` gave, whether it cannot stand beside the one asked."""
    starts, ends, _ = spans.bounds.T
    overlaps = (starts < asked[1]) & (ends > asked[0])
    if prediction.nesting is None:
        return overlaps
    if not (is_asked := (spans.bounds == asked).all(axis=1)).any():
        # Its level is unknown, so only spans that cross it or have the same words are rivals.
        return overlaps & (np.sign(starts - asked[0]) == np.sign(ends - asked[1]))
    favoured = Spans(spans.bounds, spans.probabilities + 2 * is_asked)
    levels = prediction.nesting[writer.is_open(prediction)]
    return overlaps & ~nested_winners(favoured, levels, len(prediction.reading.batch))
