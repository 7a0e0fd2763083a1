"""What the page and the terminal say in words: the result, and what changes its meaning."""

from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from spacy_nerstack.corpus.files import list_files
from spacy_nerstack.corpus.options import UNTYPED_LABEL, ReadOptions
from spacy_nerstack.doc_io.scoring import describe_unreachable
from spacy_nerstack.evaluation import bootstrap
from spacy_nerstack.evaluation.metrics import inner_entities, phrase_scores
from spacy_nerstack.tasks.report.systems import System

_OUT_OF_FOLD = " Each text was tagged by a model that had learnt the other folds only."
_MAX_LISTED = 8  # Labels in one message.


def verdict(systems: Sequence[System]) -> str:
    """One sentence: the best system against the next, or how a lone system does."""
    best, *others = sorted(systems, key=lambda system: -phrase_scores(system.outcome).f1)
    scores = phrase_scores(best.outcome)
    if not others:
        if not scores.n_predicted:
            return f"{best.name} finds no entities."
        return (
            f"{best.name} finds {scores.recall:.1%} of the entities, and {scores.precision:.1%} "
            f"of what it finds is right (F1 {100 * scores.f1:.1f})."
            + _OUT_OF_FOLD
            * best.is_out_of_fold
        )
    second = others[0]
    if second is systems[0]:
        gain = bootstrap.f1_difference([best.outcome], [second.outcome])
    else:  # In the order of the table of scores, so that both show the same resamples.
        loss = bootstrap.f1_difference([second.outcome], [best.outcome])
        gain = bootstrap.Interval(-loss.value, -loss.high, -loss.low)
    if gain.value == 0:
        return f"{best.name} and {second.name} have the same F1, {100 * scores.f1:.1f}."
    rival = f"{second.name}, the next best," if len(others) > 1 else second.name
    size = f"{100 * gain.value:.1f}" if gain.value >= 0.0005 else "under 0.1"
    margin = (
        f"by {size} points of F1 (95% interval {100 * gain.low:+.1f} to {100 * gain.high:+.1f})"
    )
    if bootstrap.is_significant(gain, best.outcome, second.outcome):
        return f"{best.name} is better than {rival} {margin}, and the difference is significant."
    return f"{best.name} is ahead of {rival} {margin}, but the difference is not significant."


def caveats(
    systems: Sequence[System], gold_files: Collection[Path], options: ReadOptions
) -> Iterator[str]:
    for system in systems:
        for caveat in (*_about_labels(system, options), *_about_data(system, gold_files)):
            yield f"{system.name}: {caveat}"
    known = {label for system in systems for label in system.own_labels}
    if unused := {label for system in systems for label in system.model.renames} - known:
        yield f"--map-labels names {_listed(unused)}, which no model predicts."


def _about_labels(system: System, options: ReadOptions) -> Iterator[str]:
    if options.untyped:
        yield f"every label counts as {UNTYPED_LABEL}, so the scores are of boundaries only."
        return
    renames = system.model.renames
    if used := [old for old in renames if old in system.own_labels]:
        changes = (
            f"{old} {f'counts as {renames[old]}' if renames[old] else 'is dropped'}" for old in used
        )
        yield ", ".join(changes) + "."
    gold = {entity.label for entity in system.outcome.gold}
    if extra := {entity.label for entity in system.outcome.predicted} - gold:
        yield (
            f"the gold has no {_listed(extra)}, so those count as errors. If it has them under "
            "other names, or was not annotated for them, use --map-labels."
        )
    if lacking := gold - {renames.get(label, label) for label in system.own_labels}:
        yield f"it has no label {_listed(lacking)}, so those count as misses."


def _about_data(system: System, gold_files: Collection[Path]) -> Iterator[str]:
    n_gold = len(system.outcome.gold)
    if system.outcome.n_unreachable:
        yield describe_unreachable(system.outcome.n_unreachable, n_gold)
    if (inner := inner_entities(system.outcome.predicted)) and not inner_entities(
        system.outcome.gold
    ):
        yield f"{len(inner):,} of its entities lie inside another, but no gold entity does."
    if system.outcome.n_unjudged:
        yield (
            f"{system.outcome.n_unjudged:,} of its entities count as neither right nor wrong, "
            "because the gold was not annotated for their words or their label."
        )
    if system.is_out_of_fold:
        return
    if system.is_trained and not system.training:
        yield (
            "its training data is not at hand, so it may have learnt these texts. Name that data "
            "with --train to check."
        )
    if system.training and system.training.n_copied:
        yield (
            f"{system.training.n_copied:,} of {n_gold:,} gold entities are in sentences of its "
            "training data, so it will score lower on new text."
        )
    dev_files = {
        file.resolve() for path in system.dev_paths if path.exists() for file in list_files(path)
    }
    if any(file.resolve() in dev_files for file in gold_files):
        yield "this is its dev data, on which it was chosen and calibrated, so it is flattered."


def _listed(labels: Collection[str]) -> str:
    listed, rest = ", ".join(sorted(labels)[:_MAX_LISTED]), len(labels) - _MAX_LISTED
    return f"{listed} and {rest} more" if rest > 0 else listed
