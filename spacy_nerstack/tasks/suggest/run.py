"""Choose sentences with a saved pipeline, and write them for an annotation tool."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from spacy_nerstack.corpus.options import ReadOptions
from spacy_nerstack.outputs import STDOUT, open_output, write_words
from spacy_nerstack.tasks.input_files import find_input_files, with_distinct_names
from spacy_nerstack.tasks.loading import SavedPipeline
from spacy_nerstack.tasks.progress import show_progress
from spacy_nerstack.tasks.raw_text import RecordReader
from spacy_nerstack.tasks.suggest.pool import choose_sentences, read_pool
from spacy_nerstack.tasks.suggest.tools import Tool, serialize_tasks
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
    tool: Tool = Tool.prodigy,
    agreed: bool = False,
    annotated: Sequence[Path] = (),
    patterns: Sequence[str] = (),
) -> SuggestSummary:
    """An existing output is never replaced, since it may have been corrected in place."""
    if tool == Tool.label_studio and output.suffix not in ("", ".json"):
        raise ValueError(f"Label Studio imports tasks from .json files only. Rename {output}.")
    sources = with_distinct_names(find_input_files(inputs, patterns, output=output))
    with open_output(output, [source.path for source in sources]) as file:
        nlp = pipeline.load()
        annotated, known = read_training_data(nlp, annotated, ReadOptions())
        with show_progress(sources) as progress:
            pool = read_pool(nlp, sources, reader, progress)
            chosen = choose_sentences(nlp, pool, known, count, agreed=agreed)
        write_words(file, serialize_tasks(tool, chosen, agreed=agreed))
    return SuggestSummary(len(chosen), progress.n_problems, annotated)
