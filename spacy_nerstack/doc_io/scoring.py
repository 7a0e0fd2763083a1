"""spaCy's own scores, made aware of label coverage and of output to a span group."""

from collections.abc import Iterable
from typing import Any

from spacy.scorer import Scorer, get_ner_prf
from spacy.tokens import Span
from spacy.training import Example

from spacy_nerstack.doc_io.gold_spans import COVERAGE_KEY


def score_entities(
    examples: Iterable[Example], *, spans_key: str | None = None, **kwargs: Any
) -> dict[str, Any]:
    return get_ner_prf([_comparable(example, spans_key) for example in examples])


def score_entities_and_tags(examples: Iterable[Example], **kwargs: Any) -> dict[str, Any]:
    examples = list(examples)
    scores = score_entities(examples, **kwargs)
    for attribute in ("tag", "pos"):
        scores[f"{attribute}_acc"] = None
        if any(example.predicted.has_annotation(attribute.upper()) for example in examples):
            scores |= Scorer.score_token_attr(examples, attribute)
    return scores


def _comparable(example: Example, spans_key: str | None) -> Example:
    """The example with only those predicted entities that its reference can judge."""
    coverage = example.reference.user_data.get(COVERAGE_KEY)
    if coverage is None and spans_key is None:
        return example
    spans = example.predicted.ents if spans_key is None else example.predicted.spans[spans_key]
    doc = example.predicted.copy()
    doc.ents = [
        Span(doc, span.start, span.end, span.label)
        for span in spans
        if coverage is None or span.label_ in coverage
    ]
    return Example(doc, example.reference)
