"""The components' scorers: spaCy's entity scores, by characters and over every gold span."""

import warnings
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from spacy.attrs import ENT_IOB
from spacy.scorer import PRFScore, Scorer
from spacy.training import Example

from spacy_nerstack.doc_io import gold_spans


class UnreachableSpansWarning(UserWarning):
    """Some gold spans are misses whatever the model has learnt."""


def describe_unreachable(n_unreachable: int, n_gold: int) -> str:
    return (
        f"{n_unreachable:,} of {n_gold:,} gold spans cut a token or overlap another, so the "
        "pipeline cannot produce them. They count as misses."
    )


def score_entities(
    examples: Iterable[Example], *, spans_key: str | None = None, **kwargs: Any
) -> dict[str, Any]:
    """The keys of spaCy's `ner`, and the count `ents_unreachable`."""
    by_label: dict[str, PRFScore] = defaultdict(PRFScore)
    n_unreachable = 0
    for example in examples:
        doc, gold = example.predicted, example.reference
        if not gold.to_array(ENT_IOB).any() and not gold_spans.unplaced_spans(gold):
            continue
        spans = doc.ents if spans_key is None else doc.spans[spans_key]
        predicted = gold_spans.move_spans(list(map(gold_spans.char_span, spans)), doc, gold)
        judged = gold_spans.can_judge(gold, predicted)
        found = {span for span, is_judged in zip(predicted, judged, strict=True) if is_judged}
        annotated = gold_spans.gold_spans(gold)
        for span in annotated:
            by_label[span.label].tp += span in found
            by_label[span.label].fn += span not in found
        for span in sorted(found.difference(annotated)):
            by_label[span.label].fp += 1
        n_unreachable += gold_spans.count_unreachable(gold, doc)
    total = sum(by_label.values(), PRFScore())
    if n_unreachable:
        message = describe_unreachable(n_unreachable, total.tp + total.fn)
        warnings.warn(message, UnreachableSpansWarning, stacklevel=1)
    scores = {
        "ents_p": total.precision,
        "ents_r": total.recall,
        "ents_f": total.fscore,
        "ents_per_type": {label: score.to_dict() for label, score in by_label.items()},
        "ents_unreachable": n_unreachable,
    }
    return scores if len(total) else dict.fromkeys(scores)


def score_entities_and_tags(examples: Iterable[Example], **kwargs: Any) -> dict[str, Any]:
    examples = list(examples)
    scores = score_entities(examples, **kwargs)
    for attribute in ("tag", "pos"):
        scores[f"{attribute}_acc"] = None
        if any(example.predicted.has_annotation(attribute.upper()) for example in examples):
            scores |= Scorer.score_token_attr(examples, attribute)
    return scores
