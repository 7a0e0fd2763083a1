"""`spacy nerstack train`."""

import json
from collections import Counter
from pathlib import Path
from typing import Annotated, Any

import typer
from spacy.tokens import Doc
from wasabi import table

from spacy_nerstack.cli.errors import user_errors
from spacy_nerstack.cli.reading import reading_options
from spacy_nerstack.corpus.files import list_files
from spacy_nerstack.corpus.options import ReadOptions

# Lets `--training.seed 1` through to FILES, where `_split_arguments` picks it out.
PASS_OVERRIDES = {"ignore_unknown_options": True}


@user_errors()
@reading_options
def train(
    files: Annotated[list[str], typer.Argument(help="Annotation files, or folders of them.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="Folder for the result.")],
    lang: Annotated[
        str | None, typer.Option(help="spaCy language code. The shipped configs have xx.")
    ] = None,
    model: Annotated[
        str, typer.Option(help="joint, ner, stack, hmm, or the path of a config.")
    ] = "joint",
    dev: Annotated[
        list[Path] | None,
        typer.Option(help="Dev file or folder; may be repeated. Default: part of FILES."),
    ] = None,
    dev_share: Annotated[
        float, typer.Option(min=0.01, max=0.5, help="Share of tokens to hold out without --dev.")
    ] = 0.1,
    vectors: Annotated[
        str | None, typer.Option(help="Name or path of a spaCy pipeline with word vectors.")
    ] = None,
    word_list: Annotated[
        list[Path] | None,
        typer.Option(help="File of names, one a line; may be repeated.", exists=True),
    ] = None,
    code: Annotated[
        Path | None, typer.Option(help="Python file that registers functions.", exists=True)
    ] = None,
    *,
    options: ReadOptions,
) -> None:
    """Train a pipeline on annotation files of any format that `convert` reads.

    Holds out a dev set, runs spaCy's training and prints scores for each label. Config overrides
    such as --training.seed 1 are passed on. The output folder gets model-best, and the config and
    .spacy files with which plain `spacy train` repeats the run.
    """
    from spacy.util import import_file

    from spacy_nerstack.tasks.summary import count_entities
    from spacy_nerstack.tasks.train import run

    paths, overrides = _split_arguments(files)
    if vectors and Path(vectors).exists():
        vectors = str(Path(vectors).resolve())
    given = {
        "nlp.lang": lang,
        "paths.train": str(output.resolve() / "train.spacy"),
        "paths.dev": str(output.resolve() / "dev.spacy"),
        "paths.vectors": vectors,
        "paths.word_lists": [str(path.resolve()) for path in word_list or ()],
    }
    overrides |= {key: value for key, value in given.items() if value}
    others = [Path(name) for name in (model, vectors) if name and Path(name).exists()]
    if code:
        import_file("python_code", code)
    config = run.make_config(model, overrides)
    run.check_folder(output, [*paths, *(dev or ()), *others, *run.sourced_folders(config)])
    train_docs, dev_docs = _read_data(paths, dev, dev_share, config, options)
    run.write_folder(output, config, train_docs, dev_docs)
    support = count_entities(dev_docs)
    del train_docs, dev_docs
    _print_scores(run.train_and_score(config, output), support)
    typer.echo(f"Config: {output / 'config.cfg'}\nLoad the pipeline with:\n")
    typer.echo(
        f"    nlp = spacy.load({json.dumps(str(output / 'model-best'), ensure_ascii=False)})"
    )


def _split_arguments(arguments: list[str]) -> tuple[list[Path], dict[str, Any]]:
    paths, overrides = [], {}
    rest = iter(arguments)
    for argument in rest:
        if not argument.startswith("-"):
            paths.append(Path(argument))
            continue
        key, equals, text = argument[2:].partition("=")
        if "." not in key:
            raise ValueError(f"There is no option {argument}. See --help.")
        if key in ("paths.train", "paths.dev"):
            raise ValueError(f"--{key} is set by this command. Name the files, and use --dev.")
        text = text if equals else next(rest, "true")
        try:
            overrides[key] = json.loads(text)
        except ValueError:
            overrides[key] = text
    return paths, overrides


def _read_data(
    paths: list[Path], dev: list[Path] | None, share: float, config: Any, options: ReadOptions
) -> tuple[list[Doc], list[Doc]]:
    """Train and dev Docs, with an account of them on the screen."""
    from spacy_nerstack.pipeline.reader import print_warning, read_documents
    from spacy_nerstack.tasks.summary import count_entities, describe, sentences
    from spacy_nerstack.tasks.train.holdout import hold_out
    from spacy_nerstack.tasks.train.run import reading_pipeline

    files, dev_files = list_files(paths), list_files(dev) if dev else []
    options.check_declared(files + dev_files)
    nlp = reading_pipeline(config)
    documents = read_documents(files, nlp, options, print_warning)
    typer.echo(f"Files: {len(files):,}. Documents: {len(documents):,}. Language: {nlp.lang}.")
    if dev_files:
        train_docs = [doc for docs in documents for doc in docs]
        dev_documents = read_documents(dev_files, nlp, options, print_warning)
        dev_docs = [doc for docs in dev_documents for doc in docs]
    else:
        train_docs, dev_docs, how = hold_out(documents, share, nlp.config["training"]["seed"] or 0)
        if dev_docs and count_entities(dev_docs):
            typer.echo(f"Held out for dev: {how}.")
        else:
            train_docs = dev_docs = [doc for docs in documents for doc in docs]
            print_warning(
                "too little data to hold any out. Scores and confidence come from the training "
                "data and are too high. Annotate more, or pass --dev."
            )
    typer.echo(f"Train: {describe(train_docs)}\nDev:   {describe(dev_docs)}")
    seen = set(sentences(train_docs))
    repeated = [sentence in seen for sentence in sentences(dev_docs)]
    typer.echo(f"Overlap: {sum(repeated):,} of {len(repeated):,} dev sentences are also in train.")

    learnable, scored = count_entities(train_docs), count_entities(dev_docs)
    if not learnable:
        raise ValueError(
            "The training files have no entities. If a column holds them, pass --ner-column."
        )
    if unseen := sorted(scored.keys() - learnable.keys()):
        print_warning(f"only the dev set has {', '.join(unseen)}, which cannot be learnt.")
    if unscored := sorted(learnable.keys() - scored.keys()):
        print_warning(f"the dev set has no {', '.join(unscored)}, so scores say little about that.")
    return train_docs, dev_docs


def _print_scores(scores: dict[str, Any], support: Counter[str]) -> None:
    def row(name: str, values: list[float | None], n: int) -> list[str]:
        return [name, *(f"{100 * (value or 0):.1f}" for value in values), f"{n:,}"]

    per_label = sorted((scores.get("ents_per_type") or {}).items())
    rows = [row(label, [prf[key] for key in "prf"], support[label]) for label, prf in per_label]
    rows.append(row("All", [scores.get(f"ents_{key}") for key in "prf"], support.total()))
    header = ("Label", "Precision", "Recall", "F1", "In dev")
    typer.echo(table(rows, header=header, divider=True, aligns=("l", "r", "r", "r", "r")))
    if scores.get("tag_acc"):
        typer.echo(f"POS accuracy: {100 * scores['tag_acc']:.1f}")
