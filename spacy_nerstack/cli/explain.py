"""`spacy nerstack explain`."""

from typing import TYPE_CHECKING, Annotated

import typer

from spacy_nerstack.cli import pipeline_options as options
from spacy_nerstack.cli.errors import user_errors

if TYPE_CHECKING:
    from spacy_nerstack.pipeline.explanation import Explanation


@user_errors()
def explain(
    model: options.Model,
    text: Annotated[
        str | None, typer.Argument(help="Leave it out to see the model itself.")
    ] = None,
    top: Annotated[int, typer.Option(min=1, help="Weights for each entity or label.")] = 10,
    component: Annotated[
        str | None, typer.Option(help="By default, the last joint tagger or stacker.")
    ] = None,
    code: options.Code = None,
) -> None:
    """Show each entity's confidence, runner-up and evidence; or, with no text, the model."""
    from spacy_nerstack.pipeline import explanation
    from spacy_nerstack.tasks.loading import SavedPipeline

    nlp = SavedPipeline(model, code).load()
    if text is None:
        typer.echo(explanation.find_explainer(nlp, component).describe(top))
        return
    found = explanation.explain(nlp, text, component=component)
    typer.echo("\n\n".join(_format(one, top) for one in found) or "No entities.")


def _format(found: "Explanation", top: int) -> str:
    entity, rival = found.entity, found.runner_up
    lines = [
        f"{entity.text!r} {entity.label_}, confidence {found.confidence:.2f}",
        f"  runner-up: {f'{rival.text!r} {rival.label_}' if rival else 'no entity'}, "
        f"confidence {found.runner_up_confidence:.2f}",
        *(f"  {text}" for text, weight in found.evidence if weight is None),
    ]
    if found.score_difference is not None:
        shown, rest = found.evidence[:top], found.evidence[top:]
        lines += [f"  {weight:+6.2f}  {text}" for text, weight in shown]
        if rest:
            total = sum(weight or 0 for _, weight in rest)
            lines.append(f"  {total:+6.2f}  {len(rest)} smaller weights")
        lines.append(f"  {found.score_difference:+6.2f}  in all, over the runner-up")
    return "\n".join(lines)
