"""What a run of `redact` is to do. Only masked text and kept fields are ever written."""

import copy
from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import IO, ClassVar, Self

from spacy_nerstack.corpus.archives import COMPRESSED, unpacked_name
from spacy_nerstack.files.outputs import STDOUT, write_words
from spacy_nerstack.tasks.input_files import InputFile
from spacy_nerstack.tasks.layout import Form
from spacy_nerstack.tasks.parquet import write_parquet
from spacy_nerstack.tasks.raw_text import BadRecord, Chunk, RawRecord
from spacy_nerstack.tasks.redact import forms
from spacy_nerstack.tasks.redact.redactor import redact_batch
from spacy_nerstack.tasks.redact.settings import Masking
from spacy_nerstack.tasks.tag.job import Converted, Job
from spacy_nerstack.tasks.tagger import Tagger

_FORM_SUFFIXES = {".csv", ".tsv", ".xlsx", ".parquet"}


@dataclass(kw_only=True)
class RedactJob(Job):
    masking: Masking
    as_records: bool = False  # Write JSONL, whatever was read.
    is_private: ClassVar[bool] = True

    @property
    def settings(self) -> str:
        return repr(self.masking)

    def output_name(self, source: InputFile) -> Path:
        if (form := self.reader.table_form(source)) in (Form.xlsx, Form.parquet):
            return Path(unpacked_name(source.name)).with_suffix(f".{form}")
        return Path(source.name)

    def for_one_output(self, sources: Sequence[InputFile], output: Path) -> Self:
        job, suffix = copy.copy(self), output.suffix.lower()
        is_json = suffix == ".jsonl"
        if len(sources) > 1 and not is_json and output != STDOUT:
            raise ValueError(
                f"{len(sources):,} files do not fit into {output}. Use --output-dir for a file "
                "each, or an --output that ends in .jsonl."
            )
        job.as_records = is_json or len(sources) > 1
        wanted = Path(unpacked_name(str(self.output_name(sources[0])))).suffix.lower()
        is_binary = wanted in (".xlsx", ".parquet")
        if not job.as_records and suffix != wanted and (is_binary or suffix in _FORM_SUFFIXES):
            raise ValueError(
                f"{sources[0].path} is written back in its own form. Name an --output that ends in "
                f"{wanted or '.txt'}, or in .jsonl."
            )
        return job

    def convert(
        self, tagger: Tagger, chunk: Chunk, records: Sequence[RawRecord | BadRecord]
    ) -> Converted:
        good = [record for record in records if isinstance(record, RawRecord)]
        texts, n_masked = redact_batch(tagger, [record.text for record in good], self.masking)
        if chunk.error or chunk.layout.is_passed_over:
            output = b""
        elif self.as_records:
            lines = forms.as_json_lines(chunk, good, texts, self.reader)
            output = lines.encode(errors="backslashreplace")
        else:
            output = forms.in_own_form(chunk, good, texts, self.reader)
        return Converted(output, forms.left_out(chunk, good, self.reader), n_masked)

    def describe(self, error: Exception) -> str:
        return f"The pipeline raised {type(error).__name__}. `tag` shows why, with the text."

    def write(
        self, file: IO[bytes], pieces: Iterable[bytes], source: InputFile, output: Path
    ) -> None:
        form = None if self.as_records else self.reader.table_form(source)
        if form == Form.xlsx:
            forms.write_sheets(file, pieces)
        elif form == Form.parquet:
            write_parquet(file, pieces)
        else:
            packing = COMPRESSED.get(output.suffix.lower())
            with packing[1](file, "wb") if packing else nullcontext(file) as stream:
                for piece in pieces:
                    write_words(stream, piece)
