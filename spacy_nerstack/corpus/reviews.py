"""Texts that come back from `audit`'s queue: a changed one replaces its original."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace

from spacy_nerstack.corpus.annotated_text import AnnotatedText, Spans, move_spans
from spacy_nerstack.corpus.files import Notify


def text_key(text: str) -> str:
    """The same for texts that differ only in whitespace, which some tools change."""
    return "".join(text.split())


def with_reviews[Gold](
    gold: Sequence[Gold], as_text: Callable[[Gold], AnnotatedText], notify: Notify
) -> list[Gold | AnnotatedText]:
    """The annotation without its reviews. The latest round that changed a text holds."""
    texts, reviews = list(map(as_text, gold)), defaultdict(list)
    for text in texts:
        if text.review:
            reviews[text_key(text.text)].append(text)
    latest = {key: max(own, key=lambda text: text.review) for key, own in reviews.items()}
    results: list[Gold | AnnotatedText] = []
    found = set()
    for item, text in zip(gold, texts, strict=True):
        if not text.review:
            found.add(key := text_key(text.text))
            is_changed = key in latest and latest[key].review > 0
            results.append(_reviewed(text, latest[key]) if is_changed else item)
    alone = [text for key, text in latest.items() if key not in found]
    n_changed = sum(text.review > 0 for key, text in latest.items() if key in found)
    notify(
        f"of {len(latest):,} texts from `audit`'s queue, {n_changed:,} were changed and replace "
        f"their originals"
        + (f"; {len(alone):,} have no original here, and are read as they are" if alone else "")
    )
    return [*results, *alone]


def _reviewed(original: AnnotatedText, review: AnnotatedText) -> AnnotatedText:
    """The original's text, tokens and tags, with the review's entities."""

    def moved(spans: Spans) -> Spans:
        return move_spans(spans, review.text, original.text) if spans else ()

    labels = original.labels and sorted({*original.labels, *(s.label for s in review.all_spans)})
    return replace(
        original,
        spans=moved(review.spans),
        overlapping=moved(review.overlapping),
        unknown=moved(review.unknown),
        unknown_inside=None if review.unknown_inside is None else moved(review.unknown_inside),
        labels=labels,
        versions=(),
        review=review.review,
    )
