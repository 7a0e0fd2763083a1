"""What a run of `tag` is to do. It is sent to every worker, and is light to import."""

from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path

from spacy_nerstack.tasks.loading import SavedPipeline
from spacy_nerstack.tasks.raw_text import RecordReader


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


@dataclass
class TagJob:
    """Everything that decides the output."""

    pipeline: SavedPipeline
    reader: RecordReader = field(default_factory=RecordReader)
    output_format: OutputFormat = OutputFormat.jsonl
    cutoff: float | None = None  # In place of the saved cutoff and threshold.
    # Of the pipeline's files. A long-lived worker must not use a model that was since retrained.
    checksum: str = field(init=False)

    def __post_init__(self) -> None:
        if not 0 <= (self.cutoff or 0) <= 1:
            raise ValueError(f"--cutoff is {self.cutoff}. Give a confidence from 0 to 1.")
        self.pipeline = self.pipeline.absolute()
        self.checksum = self.pipeline.checksum()
