"""Options of the commands that run a saved pipeline. Every spaCy command imports this."""

from pathlib import Path
from typing import Annotated

import typer

from spacy_nerstack.tasks.raw_text import InputFormat

Model = Annotated[
    str, typer.Argument(help="The output of `train`, a pipeline's folder, or an installed package.")
]
Inputs = Annotated[
    list[Path],
    typer.Argument(help="Text, JSONL, CSV, Excel or Parquet files, folders, or - for stdin."),
]
Output = Annotated[
    Path | None, typer.Option("--output", "-o", help="One file for all. Default: stdout.")
]
OutputDir = Annotated[
    Path | None, typer.Option(help="One file for each input. A rerun skips what is finished.")
]
Code = Annotated[
    Path | None, typer.Option(help="Python file with your own registered functions, as in spaCy.")
]
Embeddings = Annotated[
    str | None,
    typer.Option(
        help="Hugging Face name or folder of a model whose input table gives word vectors, such "
        "as google-bert/bert-base-multilingual-cased. More accurate, and nearly as fast."
    ),
]
Format = Annotated[
    InputFormat | None,
    typer.Option(help="By default, the file's suffix or else its first line tells."),
]
TextKey = Annotated[str, typer.Option(help="The text's key in JSONL, or its column in a sheet.")]
Paragraphs = Annotated[
    bool | None,
    typer.Option(
        "--paragraphs/--lines",
        help="What a record is in text files. Default: a line, unless the text is hard-wrapped.",
        show_default=False,
    ),
]
WholeFiles = Annotated[
    bool,
    typer.Option("--whole-files", help="Each text file is one record, with offsets into the file."),
]
Patterns = Annotated[
    list[str] | None,
    typer.Option("--glob", help="Take only such files from folders, as '*.txt'. May be repeated."),
]
Encoding = Annotated[str, typer.Option(help="Encoding of the input.")]
Processes = Annotated[
    int | None, typer.Option(min=1, help="Processes. Default: 1, or all cores with --dask.")
]
Dask = Annotated[bool, typer.Option("--dask", help="Share out the files on a local Dask cluster.")]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Use this running Dask cluster instead.")
]
