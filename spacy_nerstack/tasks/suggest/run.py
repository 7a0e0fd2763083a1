"""Choose sentences with a saved pipeline, and write them for an annotation tool."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from spacy_nerstack.corpus.options import ReadOptions
from spacy_nerstack.files.outputs import (
    STDOUT,
    atomic_output,
    check_output,
    open_output,
    write_words,
)
from spacy_nerstack.tasks.input_files import find_input_files, with_distinct_names
from spacy_nerstack.tasks.loading import SavedPipeline
from spacy_nerstack.tasks.progress import show_progress
from spacy_nerstack.tasks.raw_text import RecordReader
from spacy_nerstack.tasks.suggest.pool import choose_sentences, read_pool
from spacy_nerstack.tasks.suggest.tools import Tool, serialize_tasks, write_brat, write_excel
from spacy_nerstack.tasks.training_data import read_training_data


class SuggestSummary(NamedTuple):
    n_sentences: int
    n_problems: int
    annotated: list[Path]  # The files whose sentences were left out.


def suggest_to_file(
    pipeline: SavedPipeline,
    reader: RecordReader,
    inputs: Sequence[Path],
    output: Path = STDOUT,
    *,
    count: int,
    tool: Tool | None = None,
    agreed: bool = False,
    annotated: Sequence[Path] = (),
    patterns: Sequence[str] = (),
) -> SuggestSummary:
    """Write the best sentences to a new file: an existing one may have been corrected in place."""
    tool = tool or Tool.for_file(output)
    _check_name(output, tool)
    sources = with_distinct_names(find_input_files(inputs, patterns, output=output))
    paths = [source.path for source in sources]
    check_output(Path("/dev/stdout") if output == STDOUT else output, paths)
    nlp = pipeline.load()
    annotated, known = read_training_data(nlp, annotated, ReadOptions(), ("train", "dev"))
    with show_progress(sources) as progress:
        pool = read_pool(nlp, sources, reader, progress)
        chosen = choose_sentences(nlp, pool, known, count, agreed=agreed)
    if tool == Tool.brat:
        with atomic_output(output, paths) as draft:
            write_brat(draft, chosen, agreed=agreed)
    else:
        with open_output(output, paths) as file:
            if tool == Tool.excel:
                write_excel(file, chosen, agreed=agreed)
            else:
                write_words(file, serialize_tasks(tool, chosen, agreed=agreed))
    return SuggestSummary(len(chosen), progress.n_problems, annotated)


def _check_name(output: Path, tool: Tool) -> None:
    suffix = output.suffix.lower()
    if tool == Tool.label_studio and suffix not in ("", ".json"):
        raise ValueError(f"Label Studio imports tasks from .json files only. Rename {output}.")
    if (tool == Tool.excel) != (suffix == ".xlsx") or suffix == ".csv":
        raise ValueError("For a spreadsheet, name an --output that ends in .xlsx, and no --tool.")
    if tool == Tool.brat and output == STDOUT:
        raise ValueError("brat needs a folder. Name a new one with --output.")
    if tool != Tool.brat and output.is_dir():
        raise ValueError(f"{output} is a folder. Name a file for the output.")
