"""What `explain` answers, for every component."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from spacy.language import Language
from spacy.tokens import Doc, Span

from spacy_nerstack.doc_io.doc_writer import DocWriter, Prediction
from spacy_nerstack.lattice.nested_spans import LIKELIEST
from spacy_nerstack.lattice.spans import Spans
from spacy_nerstack.sequences.bilou import span_tokens

EXPLAINED_FLOOR = 1e-5  # A sure entity's runner-up is too unlikely to be listed in tagging.


class Evidence(NamedTuple):
    text: str
    weight: float | None = None  # Towards the entity and away from the runner-up, if it has one.


@dataclass
class Explanation:
    entity: Span
    confidence: float
    runner_up: Span | None  # None: the next best reading is that these words are no entity.
    runner_up_confidence: float
    evidence: list[Evidence] = field(default_factory=list)
    score_difference: float | None = None  # For the joint tagger: the sum of all the weights.


def explain(nlp: Language, text: str | Doc, *, component: str | None = None) -> list[Explanation]:
    """Explain a component's entities, after running the components that come before it."""
    explainer = find_explainer(nlp, component)
    return explainer.explain(doc_before(explainer, nlp, text))


def doc_before(explainer: Any, nlp: Language, text: str | Doc) -> Doc:
    """A new Doc, as the component would get it."""
    doc = nlp.make_doc(text) if isinstance(text, str) else text.copy()
    for _, pipe in nlp.pipeline:
        if pipe is explainer:
            break
        doc = pipe(doc)
    return doc


def find_explainer(nlp: Language, name: str | None) -> Any:
    explainers = {key: pipe for key, pipe in nlp.pipeline if hasattr(pipe, "explain")}
    if not explainers:
        raise ValueError(
            "Only nerstack_joint and nerstack_stacker can explain themselves, and this pipeline "
            f"has {', '.join(nlp.pipe_names) or 'no components'}."
        )
    if name is not None and name not in explainers:
        raise ValueError(f"Cannot explain {name!r}. Choose from {', '.join(explainers)}.")
    return explainers[name or list(explainers)[-1]]


class SpanComparison(NamedTuple):
    winner: np.ndarray  # (start, end, label) in the batch.
    rival: np.ndarray | None
    explanation: Explanation  # Still without evidence.


# Gives the comparisons to find evidence for, in place of the component's own.
ComparisonSelector = Callable[[Prediction], list[SpanComparison]]


def as_span(prediction: Prediction, bounds: np.ndarray) -> Span:
    """From (start, end, label) in a batch of one Doc."""
    start, end, label = bounds.tolist()
    first, last = prediction.reading.token_indices[[start, end - 1]].tolist()
    return Span(prediction.reading.docs[0], first, last + 1, prediction.labels[label])


def comparisons(prediction: Prediction, writer: DocWriter) -> Iterator[SpanComparison]:
    """Each entity that would be written to one Doc, with its likeliest other reading.

    Nested spans come by start, the outer first, and have rivals only at their own level.
    """
    assert prediction.spans is not None
    spans, confidences, won = writer.decide(prediction, prediction.spans)
    if prediction.nesting is None:
        return _comparisons(prediction, spans, confidences, won)
    levels, found = (
        prediction.nesting[writer.is_open(prediction), LIKELIEST],
        list[SpanComparison](),
    )
    for level in np.unique(levels):
        own = levels == level
        found += _comparisons(prediction, spans.only(own), confidences[own], won[own])
    return iter(sorted(found, key=lambda comparison: (comparison.winner[0], -comparison.winner[1])))


def _comparisons(
    prediction: Prediction, spans: Spans, confidences: np.ndarray, won: np.ndarray
) -> Iterator[SpanComparison]:
    assert prediction.calibration is not None
    bounds, probabilities, _ = spans
    tokens, owners = span_tokens(bounds[:, 0], bounds[:, 1])
    outside = (1 - np.bincount(tokens, probabilities[owners])).clip(0)
    order = tokens.argsort(kind="stable")
    tokens, owners = tokens[order], owners[order]

    for winner in won.nonzero()[0].tolist():
        start, end, _ = bounds[winner]
        touching = owners[slice(*tokens.searchsorted([start, end]))]
        rivals = set(touching[~won[touching]].tolist())
        rival = max(sorted(rivals), key=confidences.__getitem__, default=None)
        chance = float(prediction.calibration.confidence(outside[start:end]).min())
        explanation = Explanation(
            as_span(prediction, bounds[winner]), float(confidences[winner]), None, chance
        )
        if rival is None or confidences[rival] < chance:
            yield SpanComparison(bounds[winner], None, explanation)
        else:
            explanation.runner_up = as_span(prediction, bounds[rival])
            explanation.runner_up_confidence = float(confidences[rival])
            yield SpanComparison(bounds[winner], bounds[rival], explanation)
