"""One self-contained HTML page that sets several systems side by side."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jinja2

from spacy_nerstack.evaluation import agreement, bootstrap, metrics
from spacy_nerstack.evaluation.mistakes import KINDS, Mistake, confusion, find_mistakes
from spacy_nerstack.evaluation.outcome import Outcome
from spacy_nerstack.tasks.report import plots
from spacy_nerstack.tasks.report.cutoffs import ROUND_CUTOFFS
from spacy_nerstack.tasks.report.errors import ErrorList
from spacy_nerstack.tasks.report.gold import GoldText
from spacy_nerstack.tasks.report.systems import System


class Summary(NamedTuple):
    corpus_name: str
    verdict: str
    caveats: Sequence[str]
    repairs: Sequence[str]  # What reading the gold turned up.
    sentences_per_doc: int | None  # If the gold comes in sentences.


class Row(NamedTuple):
    """Scores, with the counts that tell which of them are defined."""

    counts: metrics.Scores
    intervals: bootstrap.Intervals


def render_report(summary: Summary, text: GoldText, systems: Sequence[System]) -> str:
    first = systems[0].outcome
    gold = Counter(entity.label for entity in first.gold)
    labels = sorted({label for system in systems for label in system.outcome.labels})
    labels.sort(key=lambda label: -gold[label])
    errors = ErrorList(text)
    views = [
        {"style": style, **_scores(system, first), **_mistakes(system, errors), **_members(system)}
        for system, style in zip(systems, plots.styles(), strict=False)
    ]
    has_curves = any(system.curve for system in systems)
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    return environment.get_template("report.html.jinja").render(
        summary=summary,
        n_tokens=first.sentences[-1],
        n_sentences=len(first.sentences) - 1,
        n_inner=len(metrics.inner_entities(first.gold)),
        n_resamples=bootstrap.N_RESAMPLES,
        gold=gold,
        labels=labels,
        kinds=KINDS,
        round_cutoffs=ROUND_CUTOFFS,
        systems=views,
        calibration_plot=has_curves and plots.calibration_plot(systems),
        precision_recall_plot=has_curves and plots.precision_recall_plot(systems),
        data={
            "labels": labels,
            "passages": errors.passages,
            "errors": [view["errors"] for view in views],
            "leaks": [view["leaks"] for view in views],
            "saved": [list(view["overall"].counts[:3]) for view in views],
            "curves": [system.curve and system.curve._asdict() for system in systems],
        },
    )


def _scores(system: System, first: Outcome) -> dict[str, Any]:
    outcome, training = system.outcome, system.training
    overall, by_label = bootstrap.score_intervals(outcome)
    bins = metrics.reliability(outcome)
    tags = outcome.gold_pos, outcome.predicted_pos
    same_tag_set = 2 * len(set(tags[0]) & set(tags[1])) > len(set(tags[1]))
    parts, paths = {}, training.paths if training else []
    if training:
        parts["seen"] = outcome.only(lambda entity: entity in training.seen)
        parts["unseen"] = outcome.only(lambda entity: entity not in training.seen)
    return {
        "name": system.name,
        "overall": Row(metrics.phrase_scores(outcome), overall),
        "by_label": {
            label: Row(counts, by_label[label])
            for label, counts in metrics.label_scores(outcome).items()
        },
        "inner_recall": metrics.inner_recall(outcome),
        "gain": None if outcome is first else bootstrap.f1_difference([outcome], [first]),
        "calibration_error": bins.error if len(bins.size) else None,
        "curve": system.curve,
        "tags": metrics.tag_scores(*tags) if same_tag_set else None,
        "training_name": ", ".join(Path(*path.parts[-2:]).as_posix() for path in paths),
        "familiarity": {
            name: Row(metrics.phrase_scores(part), bootstrap.score_intervals(part)[0])
            for name, part in parts.items()
        },
    }


def _mistakes(system: System, errors: ErrorList) -> dict[str, Any]:
    mistakes, leaks = find_mistakes(system.outcome), defaultdict(list)
    trade = {f"readable {row.recall or 'as tagged'}": row for row in system.trade.rows}
    for name, row in trade.items():
        for entity in row.readable:
            leaks[entity].append(name)
    return {
        "trade": system.trade._replace(rows=list(trade.items())),  # type: ignore[arg-type]
        "leaks": [
            errors.describe(Mistake((entity,), (), None)) | {"kind": "readable", "kinds": names}
            for entity, names in sorted(leaks.items(), key=lambda pair: -len(pair[1]))
        ],
        "n_mistakes": Counter(mistake.kind for mistake in mistakes),
        "confusion": confusion(mistakes),
        "errors": list(map(errors.describe, mistakes)),
    }


def _members(system: System) -> dict[str, Any]:
    members = list(system.members.values())
    untyped = [name for name, member in system.members.items() if member.labels == [""]]
    if untyped:
        members = [member.untyped() for member in members]
    return {
        "members": {name: metrics.phrase_scores(member) for name, member in system.members.items()},
        "untyped_members": untyped,
        "agreement": agreement.pairwise_agreement(members).tolist() if members else [],
        "support": agreement.support(members) if members else [],
    }
