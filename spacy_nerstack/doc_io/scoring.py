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

from spacy_nerstack.corpus.annotated_text import AnnotatedText, Spans, move_spans
from spacy_nerstack.corpus.overlaps import split_outermost
from spacy_nerstack.corpus.record import LabelledRange
from spacy_nerstack.doc_io.gold import from_doc, has_length_of, tokens_of, trimmed
from spacy_nerstack.doc_io.stored_docs import with_entities_of_groups


class UnreachableSpansWarning(UserWarning):
    """Some gold spans are misses whatever the model has learnt."""


def describe_unreachable(n_unreachable: int, n_gold: int) -> str:
    return (
        f"{n_unreachable:,} of {n_gold:,} gold spans cut a token or overlap another, so the "
        "pipeline cannot produce them. They count as misses."
    )


def in_gold_text(found: Spans, doc: Doc | None, gold: AnnotatedText) -> list[LabelledRange]:
    """Where a tagged Doc's spans lie in the gold's characters."""
    if found and doc is not None and not has_length_of(doc, gold.text):
        found = move_spans(found, doc.text, gold.text)
    return [trimmed(span, gold.text) for span in found]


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
    references = with_entities_of_groups([example.reference for example in examples])
    entities: dict[str, PRFScore] = defaultdict(PRFScore)
    all_spans: dict[str, PRFScore] = defaultdict(PRFScore)
    n_unreachable = n_gold = 0
    for example, reference in zip(examples, references, strict=True):
        doc, gold = example.predicted, from_doc(reference)
        if not (annotated := gold.all_spans) and not reference.to_array(ENT_IOB).any():
            continue
        spans = doc.ents if spans_key is None else doc.spans[spans_key]
        found = [LabelledRange(span.start_char, span.end_char, span.label_) for span in spans]
        predicted = in_gold_text(found, doc, gold)
        _count(all_spans if nested else entities, gold, annotated, predicted)
        if nested:
            outermost = split_outermost(dict.fromkeys([*gold.spans, *annotated]))[0]
            _count(entities, gold, outermost, split_outermost(predicted)[0])
        n_unreachable += gold.count_unreachable(tokens_of(doc, gold.text), nested)
        n_gold += len(annotated)
    if n_unreachable:
        message = describe_unreachable(n_unreachable, n_gold)
        warnings.warn(message, UnreachableSpansWarning, stacklevel=1)
    scores = {**_named("ents", entities), "ents_unreachable": n_unreachable}
    if nested:
        scores |= _named(f"spans_{spans_key}", all_spans)
    return scores if entities else dict.fromkeys(scores)


def _count(
    by_label: dict[str, PRFScore], gold: AnnotatedText, annotated: Spans, predicted: Spans
) -> None:
    found = set(compress(predicted, gold.can_judge(predicted)))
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
