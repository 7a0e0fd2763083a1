"""The options of `spacy nerstack serve`. Its work is in `tasks.serve`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from spacy_nerstack.cli.errors import user_errors
from spacy_nerstack.cli.reading import reading_options
from spacy_nerstack.cli.train import Dev, model_options
from spacy_nerstack.corpus.options import ReadOptions
from spacy_nerstack.tasks.loading import SavedPipeline


@user_errors()
@reading_options
@model_options
def serve(
    arguments: Annotated[
        list[str] | None,
        typer.Argument(help="The pipeline to start with. It is never changed.", metavar="[MODEL]"),
    ] = None,
    host: Annotated[str, typer.Option(help="Any but loopback needs a key.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535)] = 9090,
    key: Annotated[
        str | None, typer.Option(envvar="NERSTACK_KEY", help="What every request must carry.")
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Retrain into this folder.")
    ] = None,
    label_studio: Annotated[
        str | None, typer.Option(metavar="URL", help="The Label Studio to fetch annotation from.")
    ] = None,
    token: Annotated[
        str | None, typer.Option(envvar="LABEL_STUDIO_API_KEY", help="Your token there.")
    ] = None,
    annotated: Annotated[
        list[Path] | None, typer.Option(help="More annotation to learn. May be repeated.")
    ] = None,
    dev: Dev = None,
    *,
    settings: dict[str, Any],
    options: ReadOptions,
) -> None:
    """Serve entities over HTTP, and be a Label Studio backend that learns as people annotate.

    With --label-studio, --token and --output it retrains after changes, with `train`'s options.
    """
    try:
        from spacy_nerstack.tasks.serve import run
        from spacy_nerstack.tasks.serve.label_studio import LabelStudio
    except ImportError as error:
        raise ValueError(
            f"`serve` needs an extra: pip install 'spacy-nerstack[serve]' ({error})."
        ) from None
    from spacy_nerstack.tasks.train.config import split_arguments

    names, overrides = split_arguments(arguments or ())
    if names[1:]:
        raise ValueError("Name one MODEL. More annotation goes after --annotated.")
    code = settings["code"]
    given, how = SavedPipeline(str(names[0]), code).absolute() if names else None, None
    if output and label_studio and token:
        settings |= {"overrides": overrides, "options": options, "dev": dev}
        server = LabelStudio(label_studio, token)
        how = run.plan_retraining(given, output, server, annotated or (), settings)
    elif output or label_studio or annotated or not given:
        raise ValueError(
            "To retrain, give --label-studio, --token and --output. To serve a model as it is, "
            "name it and none of those."
        )
    run.serve(given, output, how, host=host, port=port, key=key)
