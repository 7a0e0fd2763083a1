"""`spacy nerstack train`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from spacy_nerstack.cli import pipeline_options as shared
from spacy_nerstack.cli.errors import user_errors
from spacy_nerstack.cli.flags import shared_flags
from spacy_nerstack.cli.reading import reading_options
from spacy_nerstack.corpus.options import ReadOptions

# Lets `--training.seed 1` through to FILES, where `split_arguments` picks it out.
PASS_OVERRIDES = {"ignore_unknown_options": True}
Files = Annotated[list[str], typer.Argument(help="Annotation files, or folders of them.")]
Dev = Annotated[
    list[Path] | None,
    typer.Option(help="Dev file or folder; may be repeated. Default: cross-validate."),
]


def _model_settings(
    lang: Annotated[
        str | None, typer.Option(help="spaCy language code. The shipped configs have xx.")
    ] = None,
    model: Annotated[
        str, typer.Option(help="joint, ner, encoder, stack, hmm, or the path of a config.")
    ] = "joint",
    tokenizer: Annotated[
        str,
        typer.Option(
            help="'language' for that of --lang or the config; 'fine' to split at every mark, "
            "digit and unspaced character; 'fine-ids' to keep ids such as 0x1f whole; "
            "'auto' to choose by held-out F1."
        ),
    ] = "auto",
    vectors: Annotated[
        str | None, typer.Option(help="Name or path of a spaCy pipeline with word vectors.")
    ] = None,
    encoder: Annotated[
        str | None,
        typer.Option(
            help="Hugging Face name or folder of a pretrained encoder, such as "
            "FacebookAI/xlm-roberta-base. More accurate, and far slower."
        ),
    ] = None,
    embeddings: shared.Embeddings = None,
    word_list: Annotated[
        list[Path] | None,
        typer.Option(help="File of names, one a line; may be repeated.", exists=True),
    ] = None,
    code: Annotated[
        Path | None, typer.Option(help="Python file that registers functions.", exists=True)
    ] = None,
) -> dict[str, Any]:
    pretrained = {"vectors": vectors, "encoder": encoder, "embeddings": embeddings, "code": code}
    return {
        "lang": lang,
        "model": model,
        "tokenizer": tokenizer,
        "word_lists": word_list or (),
    } | pretrained


model_options = shared_flags("settings", _model_settings)


@user_errors()
@reading_options
@model_options
def train(
    files: Files,
    output: Annotated[Path, typer.Option("--output", "-o", help="Folder for the result.")],
    dev: Dev = None,
    dev_share: Annotated[
        float | None,
        typer.Option(min=0.01, max=0.5, help="Hold out this share of FILES, and never learn it."),
    ] = None,
    *,
    settings: dict[str, Any],
    options: ReadOptions,
) -> None:
    """Train a pipeline on annotation files of any format that `convert` reads.

    Learns from every text, and prints cross-validated scores for each label. Config overrides
    such as --training.seed 1 are passed on. The output folder gets model-best, and the config and
    .spacy files with which plain `spacy train` repeats the run.
    """
    from spacy_nerstack.tasks.train.config import split_arguments
    from spacy_nerstack.tasks.train.run import train_into

    paths, overrides = split_arguments(files)
    train_into(
        output,
        paths,
        dev=dev,
        dev_share=dev_share,
        overrides=overrides,
        options=options,
        show=typer.echo,
        **settings,
    )
