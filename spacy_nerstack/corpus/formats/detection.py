"""Which format a file has, by its content, and which reader takes it."""

import csv
import io
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path

from spacy_nerstack.corpus.archives import LoadedFile, NotData, open_inputs
from spacy_nerstack.corpus.files import decode
from spacy_nerstack.corpus.findings import Findings, NotAnnotationError
from spacy_nerstack.corpus.formats import (
    arrow,
    brat,
    entity_cells,
    excel,
    inception,
    json_values,
    pubtator,
    row_records,
    sheets,
    unsupported,
    webanno,
)
from spacy_nerstack.corpus.formats.columns import read_columns
from spacy_nerstack.corpus.formats.records import read_records
from spacy_nerstack.corpus.formats.table import SplitLines, build_table, has_tag_column, read_table
from spacy_nerstack.corpus.options import ReadOptions
from spacy_nerstack.corpus.record import Record
from spacy_nerstack.corpus.spanned_text import SpannedText
from spacy_nerstack.corpus.suggestions import screen_by_name

LONGEST_LINE = 20_000_000  # In characters. JSON has no such limit.
Parsed = Record | list[SpannedText]
Files = Mapping[Path, LoadedFile]


def parse_paths(
    paths: Sequence[Path], options: ReadOptions, unread: Findings
) -> Iterator[tuple[Path, Findings, Parsed]]:
    """The content of each file, member of an archive, and sheet. `unread` lists the other files."""

    def is_unwanted(path: Path) -> bool:
        return isinstance(path, NotData) or options.ignores_file(path)

    inputs = []
    for path in paths:
        if is_unwanted(path):
            unread.pass_over("file", [path.name])
        else:
            inputs += [(path, file) for file in open_inputs(path)]
    files = {file.path: file for _, file in inputs}
    finished, superseded = inception.sort_out(files)
    superseded |= dict.fromkeys(arrow.bookkeeping(files))
    brat_folders = {path.parent for path, file in files.items() if file.suffix == ".ann"}
    is_brat = cache(lambda folder: folder in brat_folders or any(folder.glob("*.[aA][nN][nN]")))
    for path, file in inputs:
        findings = Findings(file.path, strict=options.strict)
        is_text = file.suffix == ".txt"
        if is_text and brat.partner(file.path) in files:
            continue
        if reason := superseded.get(file.path):
            findings.note(0, reason)
            yield path, findings, []
        elif file.path in superseded or is_unwanted(file.path):
            unread.pass_over("file", [file.path.name])
        elif is_text and is_brat(file.path.parent) and not _is_surely_annotation(file):
            # brat makes a text's .ann file only when somebody opens the text.
            findings.note(0, "no .ann file, so the text is not annotated; skipped")
            yield path, findings, []
        else:
            try:
                parts = list(_parse_file(file, files, options, findings))
            except NotAnnotationError as error:
                if len(inputs) == 1:
                    raise
                advice = f"If the file holds no annotation, pass --ignore {file.path.name}."
                raise NotAnnotationError(f"{error} {advice}") from None
            for log, parsed in parts:
                for item in parsed if file.path in finished and isinstance(parsed, list) else ():
                    item.may_be_unread, item.is_submitted = False, True
                yield path, log, parsed


def _is_surely_annotation(file: LoadedFile) -> bool:
    head = file.data[:20_000].decode("utf-8-sig", "replace")
    return json_values.starts_like_json(head) or has_tag_column(head)


def _parse_file(
    file: LoadedFile, files: Files, options: ReadOptions, findings: Findings
) -> Iterator[tuple[Findings, Parsed]]:
    if excel.is_workbook(file.data):
        yield from _parse_workbook(file, options, findings)
    elif arrow.is_arrow(file.data):
        findings.unit = "row"
        rows = arrow.read_rows(file, findings)
        if cells := arrow.as_cells(rows):
            yield findings, _parse_cells(cells, options, findings)
        else:
            yield findings, read_records(arrow.as_records(rows), options, findings)
    else:
        yield findings, _parse_text(file, files, options, findings)


def _parse_text(file: LoadedFile, files: Files, options: ReadOptions, findings: Findings) -> Parsed:
    text = decode(file, options.encoding).removeprefix("\ufeff")
    if file.suffix == ".ann":
        item = brat.read_brat(text, _text_beside(file, files, options, findings), findings)
        screen_by_name(item, file.path.stem, options, findings)
        return [item]
    if json_values.starts_like_json(text) or file.suffix in (".json", ".jsonl", ".ndjson", ".py"):
        return read_records(json_values.read_values(text, options, findings), options, findings)
    if re.match(r"\s*```\w*\r?\n", text):
        text = json_values.inside_fences(text, findings)
    if len(text) > LONGEST_LINE and max(map(len, text.splitlines())) > LONGEST_LINE:
        raise findings.not_annotation(0, f"a line has over {LONGEST_LINE:,} characters, the limit.")
    if webanno.is_webanno(text):
        return [webanno.read_webanno(text, options, findings)]
    if pubtator.is_pubtator(text):
        return pubtator.read_pubtator(text, findings)
    if kind := unsupported.describe_by_signature(text):
        raise findings.not_annotation(0, kind)
    if cells := _sheet_of_texts(text, options, findings):
        return _parse_cells(cells, options, findings)
    try:
        return read_columns(read_table(text, options, findings), options, findings)
    except ValueError:
        if kind := unsupported.describe_untagged(text):
            raise findings.not_annotation(1, kind) from None
        raise


def _text_beside(file: LoadedFile, files: Files, options: ReadOptions, findings: Findings) -> str:
    """The text of a brat file, with its byte-order mark if it has one."""
    path = brat.partner(file.path)
    if path not in files and not path.is_file():
        raise findings.error(0, f"brat annotation needs its text, and there is no {path.name}.")
    text_file = files.get(path) or LoadedFile(path, path.read_bytes())
    return decode(text_file, options.encoding.removesuffix("-sig"))


def _sheet_of_texts(text: str, options: ReadOptions, findings: Findings) -> SplitLines | None:
    """The cells of a CSV file that has a text in each row, and not a token."""
    head = text[: sheets.HEAD_CHARACTERS]
    if not (delimiter := sheets.find_delimiter(head, row_records.header_names(options))):
        return None
    sample = sheets.first_rows(head, delimiter)
    if not row_records.find_keys(sample, options) and not entity_cells.is_sheet(sample, options):
        return None
    try:
        numbered = list(sheets.csv_rows(io.StringIO(text, newline=""), delimiter, head))
    except csv.Error as error:
        raise findings.error(0, f"{error}.") from None
    return SplitLines([row for _, row in numbered], [line for line, _ in numbered], delimiter)


def _parse_cells(cells: SplitLines, options: ReadOptions, findings: Findings) -> Parsed:
    rows, numbers = cells.rows, cells.numbers
    failure = None
    try:
        if values := row_records.rows_as_records(rows, numbers, options, findings):
            return read_records(values, options, findings)
    except NotAnnotationError as error:  # Its lists may be of bare words.
        failure = error
    if entity_cells.is_sheet(rows, options):
        return entity_cells.read_rows(rows, numbers, options, findings)
    if failure:
        raise failure
    return read_columns(build_table(cells, options, findings), options, findings)


def _parse_workbook(
    file: LoadedFile, options: ReadOptions, whole: Findings
) -> Iterator[tuple[Findings, Parsed]]:
    """Read each sheet. Sheets of notes are passed over, if another holds annotation."""
    parts: list[tuple[Findings, Parsed]] = []
    errors, unread = [], []
    for sheet in excel.read_sheets(file, strict=options.strict):
        if sheet.is_hidden or options.ignores(sheet.title):
            unread.append(sheet.title)
            continue
        try:
            parts.append((sheet.findings, _parse_cells(sheet.cells, options, sheet.findings)))
        except NotAnnotationError as error:
            errors.append(error)
            unread.append(sheet.title)
    if not parts:
        raise errors[0] if errors else whole.empty_error()
    parts[0][0].pass_over("sheet", unread)
    yield from parts
