"""Training on every text, and scoring out of fold: when that can be done, and what it shows."""

import math
from typing import NamedTuple

import numpy as np
from spacy.language import Language
from spacy.tokens import Doc
from spacy.util import get_sourced_components
from thinc.api import Config

from spacy_nerstack.evaluation.cross_validated import f1_gain, f1_interval, f1_of
from spacy_nerstack.evaluation.metrics import label_scores
from spacy_nerstack.evaluation.outcome import Outcome
from spacy_nerstack.pipeline.component import Component
from spacy_nerstack.sequences.document_folds import DocumentFolds
from spacy_nerstack.tasks import out_of_fold
from spacy_nerstack.tasks.outcomes import GoldCorpus
from spacy_nerstack.tasks.tagger import Tagger

FEW_EXAMPLES = 10  # Of a label.
_WHOLE_CORPUS = 10**9  # The shipped configs' batch size.
_STACKS = (["nerstack_hmm"], ["nerstack_hmm", "nerstack_stacker"])
_WORTHWHILE = 0.01  # Of F1, for twice the annotation.


def can_cross_validate(config: Config, nlp: Language) -> bool:
    """Whether all that the config trains is one joint tagger or one stack, in the usual way."""
    settings, kinds = config.interpolate(), []
    training, corpora = nlp.config.interpolate()["training"], settings.get("corpora", {})
    for name, pipe in nlp.components:
        if isinstance(pipe, Component):
            kinds.append(nlp.get_pipe_meta(name).factory)
        elif getattr(pipe, "is_trainable", False):
            return False
    whole_steps = training["batcher"].get("size") == _WHOLE_CORPUS and training["max_steps"] > 0
    reader = corpora.get(training["train_corpus"].removeprefix("corpora."), {})
    return (
        (whole_steps if kinds == ["nerstack_joint"] else kinds in _STACKS)
        and reader == {"@readers": "spacy-nerstack.Corpus.v1", "path": settings["paths"]["train"]}
        and not (get_sourced_components(settings) or nlp.disabled or training["frozen_components"])
    )


def without_dev_set(config: Config) -> Config:
    """A copy whose components calibrate on folds, since its dev set is learnt too."""
    config = config.copy()
    for settings in config.get("initialize", {}).get("components", {}).values():
        if "held_out" in settings:
            settings["held_out"] = None
    return config


class Scores(NamedTuple):
    """What cross-validation says of a pipeline."""

    docs: list[Doc]  # As `out_of_fold.predict` gives them.
    outcome: Outcome
    counts: np.ndarray  # [documents, 3]: correct, predicted and gold entities.
    at_half: np.ndarray | None  # The same, for models that have learnt half as much.


class Scoring:
    """Made before training, so that the learning curve's models are fitted beside the others."""

    def __init__(
        self, nlp: Language, dev: GoldCorpus, split: DocumentFolds, *, with_curve: bool
    ) -> None:
        self._tagger, self._dev, self._split = Tagger(nlp), dev, split
        self._halves: list[tuple[out_of_fold.Trial, np.ndarray]] = []
        folds, always = split.folds, np.flatnonzero(split.folds < 0)
        if with_curve and folds.max() >= 4:
            for learnt_folds, tried in (
                ((2, 3), ~np.isin(folds, (2, 3))),
                ((0, 1), np.isin(folds, (2, 3))),
            ):
                learnt = np.isin(folds, learnt_folds)
                learnt[always[split.groups[always].argsort(kind="stable")][: len(always) // 2]] = (
                    True
                )
                if (tried := tried[split.is_held]).any():
                    self._halves.append((out_of_fold.Trial(self._tagger, learnt), tried))

    def scores(self) -> Scores:
        tagger, dev, split = self._tagger, self._dev, self._split
        groups = split.groups[split.is_held]
        with tagger.cache_features():
            docs = out_of_fold.predict_out_of_fold(tagger, dev, split.folds, split.is_held)
            outcome, at_half = out_of_fold.judge(tagger, dev, docs), None
            if self._halves:
                halves = np.fromiter(dev.unannotated(tagger.nlp), object)
                for trial, tried in self._halves:
                    trial.run(lambda tagger, tried=tried: tagger.annotate(halves[tried]))  # type: ignore[misc]
                at_half = dev.counts(out_of_fold.judge(tagger, dev, list(halves)), groups)
        return Scores(docs, outcome, dev.counts(outcome, groups), at_half)


def describe_cross_validation(scores: Scores, split: DocumentFolds, whose: str = "") -> str:
    """The F1 with its interval, and how far it holds."""
    counts, at_half = scores.counts, scores.at_half
    gain, error = (0.0, 0.0) if at_half is None else f1_gain(counts, at_half)
    # F1 grows about with the logarithm of the data, and the saved model has learnt one more fold.
    more = math.log2(len(split.folds) / int((split.folds != 0).sum()))
    f1, low, high = f1_interval(counts, more * gain)
    lines = [
        f"{whose}F1 is {100 * f1:.1f} on {counts[:, 2].sum():,} entities, out of fold "
        f"(95% interval {100 * low:.1f} to {100 * high:.1f})."
    ]
    if not split.is_fair:
        lines.append(
            "This score is not representative: it rests on texts that `suggest` chose. Annotate "
            "some texts drawn at random, or pass them as --dev."
        )
    by_label = label_scores(scores.outcome)
    if few := [label for label, own in by_label.items() if own.n_gold < FEW_EXAMPLES]:
        lines.append(f"Too few examples to judge, under {FEW_EXAMPLES} each: {', '.join(few)}.")
    if at_half is not None:
        lines.append(
            f"With half the texts F1 was {100 * f1_of(at_half):.1f}, {_advice(gain, error)}"
        )
    return "\n".join(lines)


def _advice(gain: float, error: float) -> str:
    if gain >= max(_WORTHWHILE, error):
        return "so more annotation would still help."
    if gain + error <= 2 * _WORTHWHILE:
        return "so more annotation of this kind would help little."
    return "but there are too few to tell what more annotation would gain."
