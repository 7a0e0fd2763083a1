"""Teacher, student and gold-only model on the dev set, and the table that shows them."""

import time
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from spacy.language import Language
from spacy.tokens import Doc
from wasabi import table

from spacy_nerstack.evaluation.metrics import phrase_scores
from spacy_nerstack.evaluation.outcome import Outcome
from spacy_nerstack.pipeline.component import Component
from spacy_nerstack.pipeline.reader import DEFAULT_OPTIONS
from spacy_nerstack.tasks.outcomes import GoldCorpus
from spacy_nerstack.tasks.summary import describe_certainty
from spacy_nerstack.tasks.tagger import Tagger
from spacy_nerstack.tasks.training_data import LearntText, read_training_data, trained_taggers

_TIMED_WORDS = 10_000
_TIMED_SECONDS, _TIMED_RUNS = 0.5, 5


class Result(NamedTuple):
    outcome: Outcome | None  # None for a teacher that made the dev set, or may have learnt it.
    words_per_second: float
    caveat: str = ""


class TeacherTrial:
    """What a teacher finds in the dev set, kept so that it need not stay in memory."""

    def __init__(self, nlp: Language, dev: Sequence[Doc], *, nested: bool) -> None:
        tagger, self._dev = Tagger(nlp), dev
        self._tagged = tagger.annotate(GoldCorpus(dev).unannotated(nlp))
        found = tagger.entities(self._tagged)
        self._entities = found if nested else found.outermost(len(self._tagged))
        self._speed = measure_speed(nlp, dev)
        _, self._learnt = read_training_data(nlp, (), DEFAULT_OPTIONS)
        self._kinds = list(map(type, trained_taggers(nlp).values()))

    def judge(self, renamed: Mapping[str, str]) -> Outcome:
        entities = self._entities.renamed(lambda label: renamed.get(label, label))
        return GoldCorpus(self._dev).judge(entities, self._tagged)

    def result(self, renamed: Mapping[str, str], *, is_dev_from_gold: bool) -> Result:
        """Its row of the table, with no score if it has learnt the dev set or may have."""
        outcome, advice = self.judge(renamed), "Pass a --dev that it has not learnt."
        if self._learnt:
            text = LearntText(self._dev, self._learnt)
            if not (count := text.count(outcome)):
                return Result(outcome, self._speed)
            cause = f"it has learnt {count:,} of the {len(outcome.gold):,} dev entities' sentences."
            if (unseen := text.left_out(outcome)).gold:
                advice = f"On the others, its {describe_certainty(unseen)}"
            return Result(None, self._speed, f"The teacher is not scored: {cause} {advice}")
        if not self._kinds or not is_dev_from_gold:
            return Result(outcome, self._speed)
        cause = "its training data is not at hand, so it may have learnt the held-out gold."
        if any(issubclass(kind, Component) for kind in self._kinds):  # Ours are from users' gold.
            return Result(None, self._speed, f"The teacher is not scored: {cause} {advice}")
        return Result(
            outcome, self._speed, f"The teacher's score may be too high: {cause} {advice}"
        )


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
    """The closing table. Without gold it shows agreement with the teacher, and no F1."""
    rows = []
    for name, (outcome, speed, _) in results.items():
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
        return "\n\n".join([text, *(own.caveat for own in results.values() if own.caveat)])
    return (
        f"{text}\nAgreement is measured on raw text that the student did not learn. It is not "
        "accuracy, and confidence is the chance that the teacher agrees. Pass --dev for both."
    )
