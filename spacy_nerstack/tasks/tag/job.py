"""What a run over files is to do. It is sent to every worker, and is light to import."""

import copy
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from pathlib import Path
from typing import IO, TYPE_CHECKING, ClassVar, NamedTuple, Self

from spacy_nerstack.corpus.archives import unpacked_name
from spacy_nerstack.files.outputs import STDOUT
from spacy_nerstack.tasks.input_files import InputFile
from spacy_nerstack.tasks.layout import USUAL_FIELD
from spacy_nerstack.tasks.loading import SavedPipeline
from spacy_nerstack.tasks.raw_text import BadRecord, Chunk, RawRecord, RecordReader, has_fields

if TYPE_CHECKING:
    from spacy_nerstack.tasks.tagger import Tagger


class OutputFormat(StrEnum):
    jsonl = "jsonl"
    conll = "conll"
    csv = "csv"
    xlsx = "xlsx"
    parquet = "parquet"

    @property
    def is_sheet(self) -> bool:
        return self in (OutputFormat.csv, OutputFormat.xlsx)

    @classmethod
    def for_file(cls, path: Path | None) -> OutputFormat:
        return cls.__members__.get(path.suffix.lower()[1:] if path else "", cls.jsonl)


class Converted(NamedTuple):
    output: bytes
    remarks: Sequence[str] = ()  # On the chunk's file, in words that can follow "Read".
    n_masked: int = 0


@dataclass
class Job:
    """Everything that decides the output. `tag` and `redact` each have a kind."""

    pipeline: SavedPipeline
    reader: RecordReader = field(default_factory=RecordReader)
    # Of the pipeline's files. A long-lived worker must not use a model that was since retrained.
    checksum: str = field(init=False)
    # Its output is to be passed on. So a receipt must not let a guess at the input be checked, and
    # a file of bad records alone gets no output that could pass for the whole.
    is_private: ClassVar[bool] = False

    def __post_init__(self) -> None:
        self.pipeline = self.pipeline.absolute()
        self.checksum = self.pipeline.checksum()

    @property
    def settings(self) -> str:
        """Those of its kind, for a receipt."""
        raise NotImplementedError

    def output_name(self, source: InputFile) -> Path:
        """Within a folder of outputs."""
        raise NotImplementedError

    def for_one_output(self, sources: Sequence[InputFile], output: Path) -> Self:
        """The job that writes all these files to one. Raises ValueError if none can."""
        raise NotImplementedError

    def convert(
        self, tagger: Tagger, chunk: Chunk, records: Sequence[RawRecord | BadRecord]
    ) -> Converted:
        raise NotImplementedError

    def describe(self, error: Exception) -> str:
        """Why the pipeline failed on a record."""
        return " ".join(f"{type(error).__name__}: {error}".split())

    def write(
        self, file: IO[bytes], pieces: Iterable[bytes], source: InputFile, output: Path
    ) -> None:
        """Write the chunks' outputs as one file. `source` is the first that they are from."""
        raise NotImplementedError


@dataclass
class TagJob(Job):
    output_format: OutputFormat = OutputFormat.jsonl
    cutoff: float | None = None  # In place of the saved cutoff and threshold.

    def __post_init__(self) -> None:
        if not 0 <= (self.cutoff or 0) <= 1:
            raise ValueError(f"--cutoff is {self.cutoff}. Give a confidence from 0 to 1.")
        super().__post_init__()

    @property
    def settings(self) -> str:
        return str(self.cutoff)

    def output_name(self, source: InputFile) -> Path:
        if self.output_format.is_sheet:
            raise ValueError("A sheet lists the entities of all files. Name it with --output.")
        return Path(unpacked_name(source.name)).with_suffix(f".{self.output_format}")

    def for_one_output(self, sources: Sequence[InputFile], output: Path) -> Self:
        if self.output_format in (OutputFormat.xlsx, OutputFormat.parquet) and output == STDOUT:
            kind = "A workbook" if self.output_format.is_sheet else "Parquet"
            raise ValueError(f"{kind} needs a file. Name one with --output.")
        job = copy.copy(self)
        if self.reader.keep_fields == (USUAL_FIELD,) and not any(map(has_fields, sources)):
            job.reader = replace(self.reader, keep_fields=())
        return job

    def convert(
        self, tagger: Tagger, chunk: Chunk, records: Sequence[RawRecord | BadRecord]
    ) -> Converted:
        from spacy_nerstack.tasks.tag.formats import tag_records

        output = tag_records(self, tagger, chunk, records)
        # A byte of a file's name that did not decode is written as a JSON escape.
        return Converted(
            output.encode(errors="backslashreplace") if isinstance(output, str) else output
        )

    def write(
        self, file: IO[bytes], pieces: Iterable[bytes], source: InputFile, output: Path
    ) -> None:
        from spacy_nerstack.tasks.tag.formats import write_pieces

        write_pieces(file, pieces, self)
