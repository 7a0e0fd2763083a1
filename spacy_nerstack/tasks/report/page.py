"""One self-contained HTML page that sets several systems side by side."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import cycle, islice
from typing import Any

import jinja2

from spacy_nerstack.evaluation import agreement, bootstrap, metrics
from spacy_nerstack.evaluation.mistakes import KINDS, confusion, find_mistakes
from spacy_nerstack.evaluation.outcome import Entity, Outcome
from spacy_nerstack.tasks.report import plots
from spacy_nerstack.tasks.report.excerpts import ExcerptRenderer

MAX_LISTED = 1500  # Mistakes of one kind by one system.
# Okabe and Ito's colours, which stay apart for colour-blind readers.
_COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000"]


@dataclass(frozen=True)
class System:
    name: str
    outcome: Outcome
    training_name: str | None = None  # None if the training data is not at hand.
    seen: Collection[Entity] = ()  # Those, gold or predicted, whose text is an entity there.
    members: Mapping[str, Outcome] = field(default_factory=dict)


def render_report(corpus_name: str, tokens: Sequence[str], systems: Sequence[System]) -> str:
    """`tokens` are those that the outcomes count, each with its trailing space."""
    outcomes = [system.outcome for system in systems]
    colours = list(islice(cycle(_COLOURS), len(systems)))
    gold = Counter(entity.label for entity in outcomes[0].gold)
    labels = sorted({label for outcome in outcomes for label in outcome.labels})
    labels.sort(key=lambda label: -gold[label])
    renderer = ExcerptRenderer(tokens, labels)
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template("report.html.jinja").render(
        corpus_name=corpus_name,
        n_tokens=len(tokens),
        n_sentences=len(outcomes[0].sentences) - 1,
        n_resamples=bootstrap.N_RESAMPLES,
        max_listed=MAX_LISTED,
        gold=gold,
        labels=labels,
        kinds=KINDS,
        systems=[
            {"colour": colour, **_measure(system, outcomes[0]), **_mistakes(system, renderer)}
            for system, colour in zip(systems, colours, strict=True)
        ],
        calibration_plot=plots.calibration_plot(outcomes, colours),
        precision_recall_plot=plots.precision_recall_plot(outcomes, colours),
    )


def _measure(system: System, first: Outcome) -> dict[str, Any]:
    outcome, members = system.outcome, list(system.members.values())
    overall, by_label = bootstrap.score_intervals(outcome)
    bins = metrics.reliability(outcome)
    tags = outcome.gold_pos, outcome.predicted_pos
    same_tag_set = 2 * len(set(tags[0]) & set(tags[1])) > len(set(tags[1]))
    untyped = [name for name, member in system.members.items() if member.labels == [""]]
    if untyped:
        members = [member.untyped() for member in members]
    parts = []
    if system.training_name is not None:
        parts = [outcome.only(system.seen.__contains__)]
        parts.append(outcome.only(lambda entity: entity not in system.seen))
    return {
        "name": system.name,
        "overall": overall,
        "n_unreachable": outcome.n_unreachable,
        "by_label": by_label,
        "gain": None if outcome is first else bootstrap.f1_difference([outcome], [first]),
        "calibration_error": bins.error if len(bins.size) else None,
        "tags": metrics.tag_scores(*tags) if same_tag_set else None,
        "training_name": system.training_name,
        "familiarity": [(len(part.gold), bootstrap.score_intervals(part)[0]) for part in parts],
        "confusion": confusion(outcome),
        "members": {name: metrics.phrase_scores(member) for name, member in system.members.items()},
        "untyped_members": untyped,
        "agreement": agreement.pairwise_agreement(members).tolist() if members else [],
        "support": agreement.support(members) if members else [],
    }


def _mistakes(system: System, renderer: ExcerptRenderer) -> dict[str, Any]:
    counts: Counter[str] = Counter()
    listed = []
    for mistake in find_mistakes(system.outcome):
        counts[mistake.kind] += 1
        if counts[mistake.kind] <= MAX_LISTED:
            listed.append(
                {
                    "kind": mistake.kind,
                    "confidence": mistake.confidence,
                    "labels": sorted({e.label for e in mistake.gold + mistake.predicted}),
                    "excerpt": renderer.render(mistake, system.outcome),
                }
            )
    return {"n_mistakes": counts, "mistakes": listed}
