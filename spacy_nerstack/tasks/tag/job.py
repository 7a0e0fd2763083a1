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
    # Of the pipeline's files. A long-lived worker must not use a model that was since retrained.
    checksum: str = field(init=False)

    def __post_init__(self) -> None:
        self.pipeline = self.pipeline.absolute()
        self.checksum = self.pipeline.checksum()
