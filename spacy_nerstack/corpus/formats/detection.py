"""Which format a file has, by its content, and which reader takes it."""

from collections.abc import Iterator
from pathlib import Path

from spacy_nerstack.corpus.archives import LoadedFile, open_inputs
from spacy_nerstack.corpus.files import decode
from spacy_nerstack.corpus.findings import Findings, NotAnnotationError
from spacy_nerstack.corpus.formats import (
    arrow,
    brat,
    entity_cells,
    excel,
    json_values,
    pubtator,
    row_records,
    unsupported,
    webanno,
)
from spacy_nerstack.corpus.formats.columns import read_columns
from spacy_nerstack.corpus.formats.json_values import Numbered
from spacy_nerstack.corpus.formats.records import read_export
from spacy_nerstack.corpus.formats.table import SplitLines, build_table, read_table
from spacy_nerstack.corpus.formats.token_records import has_token_tags, token_list_table
from spacy_nerstack.corpus.formats.token_spans import has_token_spans, read_token_spans
from spacy_nerstack.corpus.options import ReadOptions
from spacy_nerstack.corpus.record import Record
from spacy_nerstack.corpus.spanned_text import SpannedText
from spacy_nerstack.corpus.suggestions import screen_by_name

LONGEST_LINE = 20_000_000  # In characters. JSON has no such limit.
Parsed = Record | list[SpannedText]


def parse_file(path: Path, options: ReadOptions) -> Iterator[tuple[Findings, Parsed]]:
    """The content of a file, or of each member of an archive or sheet of a workbook."""
    inputs = open_inputs(path)
    members = {file.path: file for file in inputs}
    brat_folders = {file.path.parent for file in inputs if file.suffix == ".ann"}
    for file in inputs:
        if file.suffix == ".txt" and brat.partner(file.path) in members:
            continue
        if excel.is_workbook(file.data):
            yield from _parse_workbook(file, options)
            continue
        findings = Findings(file.path, strict=options.strict)
        try:
            yield findings, _parse(file, members, options, findings)
        except NotAnnotationError:
            # brat makes a text's .ann file only when somebody opens the text.
            folder = file.path.parent
            if file.suffix != ".txt" or not (
                folder in brat_folders or any(folder.glob("*.[aA][nN][nN]"))
            ):
                raise
            findings.note(0, "no .ann file, so the text is not annotated; skipped")
            yield findings, []


def _parse(
    file: LoadedFile, members: dict[Path, LoadedFile], options: ReadOptions, findings: Findings
) -> Parsed:
    if arrow.is_parquet(file.data):
        findings.unit = "row"
        rows = arrow.read_parquet(file, findings)
        if cells := arrow.as_cells(rows):
            return _parse_cells(cells, options, findings)
        return _parse_values(arrow.as_records(rows), options, findings)
    text = decode(file, options.encoding).removeprefix("\ufeff")
    if file.suffix == ".ann":
        annotated = _text_beside(file, members, options, findings)
        item = brat.read_brat(text, annotated, findings)
        screen_by_name(item, file.path.stem, options, findings)
        return [item]
    if json_values.starts_like_json(text) or file.suffix in (".json", ".jsonl", ".ndjson"):
        return _parse_values(json_values.read_values(text, findings), options, findings)
    if len(text) > LONGEST_LINE and max(map(len, text.splitlines())) > LONGEST_LINE:
        raise findings.not_annotation(0, f"a line has over {LONGEST_LINE:,} characters, the limit.")
    if webanno.is_webanno(text):
        return [webanno.read_webanno(text, options, findings)]
    if pubtator.is_pubtator(text):
        return pubtator.read_pubtator(text, findings)
    if kind := unsupported.describe_by_signature(text):
        raise findings.not_annotation(0, kind)
    if values := row_records.read_csv_records(text, findings):
        return _parse_values(values, options, findings)
    if texts := entity_cells.read_csv(text, options, findings):
        return texts
    try:
        return read_columns(read_table(text, options, findings), options, findings)
    except ValueError:
        if kind := unsupported.describe_untagged(text):
            raise findings.not_annotation(1, kind) from None
        raise


def _text_beside(
    file: LoadedFile, members: dict[Path, LoadedFile], options: ReadOptions, findings: Findings
) -> str:
    """The text of a brat file, with its byte-order mark if it has one."""
    path = brat.partner(file.path)
    if path not in members and not path.is_file():
        raise findings.error(0, f"brat annotation needs its text, and there is no {path.name}.")
    text_file = members.get(path) or LoadedFile(path, path.read_bytes())
    return decode(text_file, options.encoding.removesuffix("-sig"))


def _parse_values(values: list[Numbered], options: ReadOptions, findings: Findings) -> Parsed:
    """Read JSON values, or rows that were given that shape. The first one tells the format."""
    if values and has_token_tags(values[0][1]):
        return read_columns(token_list_table(values, options, findings), options, findings)
    if values and has_token_spans(values[0][1]):
        return read_token_spans(values, findings)
    return read_export(values, options, findings)


def _parse_cells(cells: SplitLines, options: ReadOptions, findings: Findings) -> Parsed:
    if values := row_records.rows_as_records(cells.rows, cells.numbers, findings):
        return _parse_values(values, options, findings)
    if texts := entity_cells.read_rows(cells.rows, cells.numbers, options, findings):
        return texts
    if entity_cells.has_only_texts(cells.rows):
        raise findings.not_annotation(0, entity_cells.EXPECTED)
    return read_columns(build_table(cells, options, findings), options, findings)


def _parse_workbook(file: LoadedFile, options: ReadOptions) -> Iterator[tuple[Findings, Parsed]]:
    """Read each sheet. Sheets of notes are passed over, if another holds annotation."""
    sheets = list(excel.read_sheets(file, options))
    passed_over = []
    for findings, cells in sheets:
        try:
            yield findings, _parse_cells(cells, options, findings)
        except NotAnnotationError as error:
            passed_over.append(error)
            findings.notes = {"the sheet holds no annotation; skipped": [0]}
            yield findings, []
    if len(passed_over) == len(sheets):
        raise passed_over[0] if sheets else Findings(file.path).empty_error()
