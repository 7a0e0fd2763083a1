"""Teacher, student and gold-only model on the dev set, and the table that shows them."""

import time
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from spacy.language import Language
from spacy.tokens import Doc, Span
from wasabi import table

from spacy_nerstack.corpus.overlaps import split_outermost
from spacy_nerstack.evaluation.metrics import phrase_scores
from spacy_nerstack.evaluation.outcome import Outcome
from spacy_nerstack.tasks.outcomes import GoldCorpus, entities_key

_TIMED_WORDS = 10_000
_TIMED_SECONDS, _TIMED_RUNS = 0.5, 5


class Result(NamedTuple):
    outcome: Outcome | None  # None for a teacher that made the dev set, or may have learnt it.
    words_per_second: float


def find_entities(nlp: Language, dev: Sequence[Doc], *, nested: bool) -> list[list[Span]]:
    """For each Doc of `GoldCorpus(dev)`. Unless `nested`, only the outermost."""
    key, found = entities_key(nlp), []
    for doc in nlp.pipe(GoldCorpus(dev).unannotated(nlp)):
        spans = doc.ents if key is None else doc.spans[key]
        outermost, inner = split_outermost((span.start, span.end, span) for span in spans)
        found.append([span for *_, span in outermost + inner * nested])
    return found


def judge(
    found: Sequence[Sequence[Span]], dev: Sequence[Doc], renamed: Mapping[str, str]
) -> Outcome:
    def relabelled(spans: Sequence[Span]) -> Iterator[Span]:
        for span in spans:
            if label := renamed.get(span.label_, span.label_):
                yield Span(span.doc, span.start, span.end, label)

    return GoldCorpus(dev).judge(list(map(relabelled, found)))


def measure_speed(nlp: Language, dev: Sequence[Doc]) -> float:
    """Words a second on the start of the dev text, tokenizer included, at best of a few runs."""
    texts, n_words = [], 0
    for doc in dev:
        if n_words < _TIMED_WORDS:
            start = doc[: _TIMED_WORDS - n_words]
            texts.append(start.text)
            n_words += len(start)
    nlp("a")  # Kernels load on first use.
    times: list[float] = []
    while len(times) < _TIMED_RUNS and sum(times) < _TIMED_SECONDS:
        started = time.perf_counter()
        list(nlp.pipe(texts))
        times.append(time.perf_counter() - started)
    return n_words / min(times)


def describe_results(results: Mapping[str, Result], *, is_gold: bool) -> str:
    """Without gold there is no F1 to speak of, only agreement with the teacher."""
    rows = []
    for name, (outcome, speed) in results.items():
        shares = [""] * 3
        if outcome and outcome.gold:
            shares = [f"{100 * share:.1f}" for share in phrase_scores(outcome)[:3]]
        elif outcome:
            shares[2] = "too few entities to tell"
        rows.append([name, *(shares if is_gold else shares[2:]), f"{float(f'{speed:.2g}'):,.0f}"])
    scores = ["Precision", "Recall", "F1"] if is_gold else ["Agreement with the teacher"]
    header = ["Model", *scores, "Words/s"]
    aligns = ["l", *"r" * (len(header) - 1)]
    text = table(rows, header=header, divider=True, aligns=aligns, max_col=80).rstrip()  # type: ignore[arg-type]
    if is_gold:
        return text
    return (
        f"{text}\nAgreement is measured on raw text that the student did not learn. It is not "
        "accuracy, and confidence is the chance that the teacher agrees. Pass --dev for both."
    )
