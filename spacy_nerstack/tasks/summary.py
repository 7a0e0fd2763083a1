"""What some annotation holds, and how a pipeline did on it, for commands to print."""

from collections import Counter
from collections.abc import Sequence

from wasabi import table

from spacy_nerstack.corpus.annotated_text import AnnotatedText
from spacy_nerstack.doc_io.scoring import describe_unreachable
from spacy_nerstack.evaluation.bootstrap import score_intervals
from spacy_nerstack.evaluation.metrics import inner_recall, label_scores, phrase_scores, tag_scores
from spacy_nerstack.evaluation.outcome import Outcome
from spacy_nerstack.tasks.training_data import LearntText

FEW_ENTITIES = 100


def count_entities(texts: Sequence[AnnotatedText]) -> Counter[str]:
    """How many spans of each label lie on tokens."""
    return Counter(span.label for text in texts for layer in text.placement[:2] for span in layer)


def count_inner(texts: Sequence[AnnotatedText]) -> int:
    return sum(len(text.placement.inner) for text in texts)


def describe(texts: Sequence[AnnotatedText]) -> str:
    entities = count_entities(texts)
    parts = [f"{len(texts):,} Docs", f"{sum(len(text.tokens) for text in texts):,} tokens"]
    if unknown := sum(len(text.placement.unknown) for text in texts):
        parts.append(f"{unknown:,} of them unknown")
    if tags := set[str]().union(*(text.tokens.tags or () for text in texts)) - {""}:
        parts.append(f"{len(tags):,} POS tags")
    labels = ", ".join(f"{label} {n:,}" for label, n in sorted(entities.items()))
    parts.append(f"{entities.total():,} entities ({labels})" if labels else "0 entities")
    if n_inner := count_inner(texts):
        parts.append(f"{n_inner:,} of them inside another")
    return ", ".join(parts)


def describe_scores(outcome: Outcome) -> str:
    rows = [
        [name, *(f"{100 * share:.1f}" for share in scores[:3]), f"{scores.n_gold:,}"]
        for name, scores in [*label_scores(outcome).items(), ("All", phrase_scores(outcome))]
    ]
    header = ("Label", "Precision", "Recall", "F1", "Entities")
    text = table(rows, header=header, divider=True, aligns=("l", "r", "r", "r", "r"), max_col=80)
    lines = [text.rstrip()]
    if (recall := inner_recall(outcome)) is not None:
        lines.append(f"Recall of entities inside another: {100 * recall:.1f}")
    if outcome.n_unreachable:
        lines.append(describe_unreachable(outcome.n_unreachable, len(outcome.gold)))
    if outcome.gold_pos:
        accuracy = tag_scores(outcome.gold_pos, outcome.predicted_pos).accuracy
        lines.append(f"POS accuracy: {100 * accuracy:.1f}")
    return "\n".join(lines)


def describe_unseen(outcome: Outcome, learnt: LearntText, whose: str = "") -> str:
    """The model's F1 on the dev sentences that it has not learnt, or that there are none."""
    if not (unseen := learnt.left_out(outcome)).gold:
        return "These scores are of the training data, and say nothing of new text."
    if unseen is outcome:
        return whose + describe_certainty(outcome)
    return (
        f"The scores above are too high: {learnt.count(outcome):,} of the dev entities are in "
        f"sentences that the model has learnt. Without those:\n{whose}{describe_certainty(unseen)}"
    )


def describe_certainty(outcome: Outcome) -> str:
    """F1 with its interval, but none for a few sentences, whose resampling understates it."""
    scores = phrase_scores(outcome)
    line = f"F1 is {100 * scores.f1:.1f} on {scores.n_gold:,} dev entities"
    if scores.n_gold < FEW_ENTITIES:
        return f"{line}. With so few, it may be off by 10 points or more."
    _, low, high = score_intervals(outcome)[0].f1
    return f"{line} (95% interval {100 * low:.1f} to {100 * high:.1f})."
