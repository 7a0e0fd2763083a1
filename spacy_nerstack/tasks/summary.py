"""What a set of gold Docs holds, and how a pipeline did on it, for commands to print."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
from spacy.attrs import ENT_IOB, ENT_TYPE, ORTH, SENT_START, TAG
from spacy.tokens import Doc
from wasabi import table

from spacy_nerstack.doc_io.gold import IOB_BEGIN, IOB_MISSING
from spacy_nerstack.doc_io.gold_spans import inner_ranges
from spacy_nerstack.doc_io.scoring import describe_unreachable
from spacy_nerstack.evaluation.bootstrap import score_intervals
from spacy_nerstack.evaluation.metrics import inner_recall, label_scores, phrase_scores, tag_scores
from spacy_nerstack.evaluation.outcome import Outcome
from spacy_nerstack.tasks.training_data import LearntText

FEW_ENTITIES = 100


def _column(docs: Sequence[Doc], attribute: int) -> np.ndarray:
    return np.concatenate([doc.to_array([attribute]) for doc in docs])


def count_entities(docs: Sequence[Doc]) -> Counter[str]:
    counts = Counter(_column(docs, ENT_TYPE)[_column(docs, ENT_IOB) == IOB_BEGIN].tolist())
    outermost = Counter({docs[0].vocab.strings[key]: n for key, n in counts.items() if key})
    return outermost + count_inner(docs)


def count_inner(docs: Sequence[Doc]) -> Counter[str]:
    return Counter(span.label for doc in docs for span in inner_ranges(doc))


def describe(docs: Sequence[Doc]) -> str:
    entities = count_entities(docs)
    parts = [f"{len(docs):,} Docs", f"{sum(map(len, docs)):,} tokens"]
    if unknown := np.count_nonzero(_column(docs, ENT_IOB) == IOB_MISSING):
        parts.append(f"{unknown:,} of them unknown")
    if n_tags := np.count_nonzero(np.unique(_column(docs, TAG))):
        parts.append(f"{n_tags:,} POS tags")
    parts.append(f"{entities.total():,} entities")
    labels = ", ".join(f"{label} {n:,}" for label, n in sorted(entities.items()))
    n_inner = count_inner(docs).total()
    nested = f", {n_inner:,} of them inside another" if n_inner else ""
    return ", ".join(parts) + (f" ({labels})" if labels else "") + nested


def describe_scores(outcome: Outcome) -> str:
    rows = [
        [name, *(f"{100 * share:.1f}" for share in scores[:3]), f"{scores.n_gold:,}"]
        for name, scores in [*label_scores(outcome).items(), ("All", phrase_scores(outcome))]
    ]
    header = ("Label", "Precision", "Recall", "F1", "In dev")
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
    """F1 with its interval. Resampling a few sentences understates that, so they get none."""
    scores = phrase_scores(outcome)
    line = f"F1 is {100 * scores.f1:.1f} on {scores.n_gold:,} dev entities"
    if scores.n_gold < FEW_ENTITIES:
        return f"{line}. With so few, it may be off by 10 points or more."
    _, low, high = score_intervals(outcome)[0].f1
    return f"{line} (95% interval {100 * low:.1f} to {100 * high:.1f})."


def sentences(docs: Sequence[Doc]) -> Iterator[bytes]:
    """A key for each sentence, the same for the same words."""
    for doc in docs:
        starts = np.flatnonzero(doc.to_array([SENT_START])[1:] == 1) + 1
        for words in np.split(doc.to_array([ORTH]), starts):
            yield words.tobytes()
