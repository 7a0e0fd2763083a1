"""The components' scorers: spaCy's entity scores, by characters and over every gold span."""

import warnings
from collections import defaultdict
from collections.abc import Iterable
from itertools import compress
from typing import Any

from spacy.attrs import ENT_IOB
from spacy.scorer import PRFScore, Scorer
from spacy.tokens import Doc
from spacy.training import Example

from spacy_nerstack.corpus.overlaps import split_outermost
from spacy_nerstack.doc_io import gold_spans
from spacy_nerstack.doc_io.gold_spans import CharSpan
from spacy_nerstack.doc_io.span_groups import as_settled


class UnreachableSpansWarning(UserWarning):
    """Some gold spans are misses whatever the model has learnt."""


def describe_unreachable(n_unreachable: int, n_gold: int) -> str:
    return (
        f"{n_unreachable:,} of {n_gold:,} gold spans cut a token or overlap another, so the "
        "pipeline cannot produce them. They count as misses."
    )


def score_entities(
    examples: Iterable[Example],
    *,
    spans_key: str | None = None,
    nested: bool = False,
    **kwargs: Any,
) -> dict[str, Any]:
    """The keys of spaCy's `ner`, and the count `ents_unreachable`.

    For a `nested` model those of `ner` are about the outermost spans, and the keys of `spancat`
    are about all.
    """
    examples = list(examples)
    references = as_settled([example.reference for example in examples])
    entities: dict[str, PRFScore] = defaultdict(PRFScore)
    all_spans: dict[str, PRFScore] = defaultdict(PRFScore)
    n_unreachable = n_gold = 0
    for example, gold in zip(examples, references, strict=True):
        doc = example.predicted
        if not gold.to_array(ENT_IOB).any() and not gold_spans.unplaced_spans(gold):
            continue
        spans = doc.ents if spans_key is None else doc.spans[spans_key]
        predicted = gold_spans.move_spans(list(map(gold_spans.char_span, spans)), doc, gold)
        annotated = gold_spans.gold_spans(gold)
        _count(all_spans if nested else entities, gold, annotated, predicted)
        if nested:
            _count(entities, gold, gold_spans.outermost_spans(gold), split_outermost(predicted)[0])
        n_unreachable += gold_spans.count_unreachable(gold, doc, nested)
        n_gold += len(annotated)
    if n_unreachable:
        message = describe_unreachable(n_unreachable, n_gold)
        warnings.warn(message, UnreachableSpansWarning, stacklevel=1)
    scores = {**_named("ents", entities), "ents_unreachable": n_unreachable}
    if nested:
        scores |= _named(f"spans_{spans_key}", all_spans)
    return scores if entities else dict.fromkeys(scores)


def _count(
    by_label: dict[str, PRFScore], gold: Doc, annotated: list[CharSpan], predicted: list[CharSpan]
) -> None:
    found = set(compress(predicted, gold_spans.can_judge(gold, predicted)))
    for span in annotated:
        by_label[span.label].tp += span in found
        by_label[span.label].fn += span not in found
    for span in sorted(found.difference(annotated)):
        by_label[span.label].fp += 1


def _named(prefix: str, by_label: dict[str, PRFScore]) -> dict[str, Any]:
    total = sum(by_label.values(), PRFScore())
    return {
        f"{prefix}_p": total.precision,
        f"{prefix}_r": total.recall,
        f"{prefix}_f": total.fscore,
        f"{prefix}_per_type": {label: score.to_dict() for label, score in by_label.items()},
    }


def score_entities_and_tags(examples: Iterable[Example], **kwargs: Any) -> dict[str, Any]:
    examples = list(examples)
    scores = score_entities(examples, **kwargs)
    for attribute in ("tag", "pos"):
        scores[f"{attribute}_acc"] = None
        if any(example.predicted.has_annotation(attribute.upper()) for example in examples):
            scores |= Scorer.score_token_attr(examples, attribute)
    return scores
