"""`spacy nerstack explain`."""

from typing import Annotated

import typer

from spacy_nerstack.cli import pipeline_options as options
from spacy_nerstack.cli.errors import user_errors


@user_errors()
def explain(
    model: options.Model,
    text: Annotated[
        str | None, typer.Argument(help="A text or a .txt file. Leave it out to see the model.")
    ] = None,
    span: Annotated[
        str | None, typer.Option(help="Ask why these words of the text are not an entity.")
    ] = None,
    label: Annotated[str | None, typer.Option(help="The label that --span should have.")] = None,
    top: Annotated[int, typer.Option(min=1, help="Weights for each entity or label.")] = 10,
    component: Annotated[
        str | None, typer.Option(help="By default, the last joint tagger or stacker.")
    ] = None,
    code: options.Code = None,
) -> None:
    """Show each entity's confidence, runner-up and evidence; or, with no text, the model.

    With --span and --label, show how likely that reading is and what speaks against it.
    """
    from spacy_nerstack.tasks.explain import explanation_lines
    from spacy_nerstack.tasks.loading import SavedPipeline

    for line in explanation_lines(SavedPipeline(model, code), text, span, label, top, component):
        typer.echo(line)
