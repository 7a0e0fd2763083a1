"""Choose sentences or whole texts, and write them for an annotation tool."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import spacy

from spacy_nerstack.corpus.options import ReadOptions
from spacy_nerstack.doc_io.tokenizers import FINE_TOKENIZERS
from spacy_nerstack.files.outputs import (
    STDOUT,
)
from spacy_nerstack.tasks.annotation_tools import Tool, check_tasks_output, write_tasks
from spacy_nerstack.tasks.input_files import find_input_files, with_distinct_names
from spacy_nerstack.tasks.loading import SavedPipeline
from spacy_nerstack.tasks.progress import show_progress
from spacy_nerstack.tasks.raw_text import RecordReader
from spacy_nerstack.tasks.suggest.candidates import ranking_component
from spacy_nerstack.tasks.suggest.pool import choose_passages, read_pool
from spacy_nerstack.tasks.tagger import Tagger
from spacy_nerstack.tasks.training_data import read_training_data


class SuggestSummary(NamedTuple):
    n_passages: int
    n_problems: int
    annotated: list[Path]  # The files whose sentences were left out.


def suggest_to_file(
    pipeline: SavedPipeline | None,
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
    """Write the best passages to a new file: an existing one may have been corrected in place.

    They are whole texts if the reader is for documents. Without a pipeline they are varied.
    """
    tool, whole = tool or Tool.for_file(output), reader.as_documents
    sources = with_distinct_names(find_input_files(inputs, patterns, output=output))
    check_tasks_output(output, tool, paths := [source.path for source in sources])
    blank = {"nlp": {"tokenizer": FINE_TOKENIZERS["fine"]}}
    nlp = pipeline.load() if pipeline else spacy.blank("xx", config=blank)
    annotated, known = read_training_data(nlp, annotated, ReadOptions(), ("train", "dev"))
    tagger = Tagger(nlp, takes_over=True)
    if pipeline:
        ranking_component(tagger)
    with show_progress(sources) as progress:
        pool = read_pool(tagger, sources, reader, progress)
        chosen = choose_passages(tagger, pool, known, count, agreed=agreed, whole=whole)
    tasks = [own.as_task()._replace(is_whole=whole, is_agreed=agreed) for own in chosen]
    if not pipeline:
        tasks = [task._replace(tokens=(), certainty=None) for task in tasks]
    write_tasks(tasks, output, tool, paths)
    return SuggestSummary(len(chosen), progress.n_problems, annotated)
