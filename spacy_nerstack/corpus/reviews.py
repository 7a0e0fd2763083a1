"""Texts that come back from `audit`'s queue: a changed one replaces its original."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import compress
from operator import not_

from spacy_nerstack.corpus.annotated_text import AnnotatedText, Spans, move_spans
from spacy_nerstack.corpus.files import Notify
from spacy_nerstack.corpus.overlaps import split_outermost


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


def move_reviews(
    train: Sequence[AnnotatedText], dev: Sequence[AnnotatedText], notify: Notify
) -> tuple[list[AnnotatedText], list[AnnotatedText]]:
    """Both splits, with the reviews of dev texts taken out of train and applied to dev."""
    keys = {text_key(text.text) for text in dev} if any(text.review for text in train) else ()
    is_of_dev = [bool(text.review) and text_key(text.text) in keys for text in train]
    if not any(is_of_dev):
        return list(train), list(dev)
    originals = [replace(text, review=0) for text in dev]
    reviewed = with_reviews([*originals, *compress(train, is_of_dev)], lambda text: text, notify)
    return list(compress(train, map(not_, is_of_dev))), reviewed


def _reviewed(original: AnnotatedText, review: AnnotatedText) -> AnnotatedText:
    """The original's text, tokens and tags, with the review's entities."""

    def moved(spans: Spans) -> Spans:
        return move_spans(spans, review.text, original.text) if spans else ()

    spans = list(moved(review.spans))
    if review.lacks_inner:
        outermost, inner = split_outermost(original.spans)
        kept = set(outermost).intersection(spans)
        spans += [s for s in inner if any(o.start <= s.start and s.end <= o.end for o in kept)]
    labels = original.labels and sorted({*original.labels, *(s.label for s in review.all_spans)})
    return replace(
        original,
        spans=spans,
        overlapping=moved(review.overlapping),
        unknown=moved(review.unknown),
        unknown_inside=None if review.unknown_inside is None else moved(review.unknown_inside),
        labels=labels,
        versions=(),
        review=review.review,
    )
