"""Whatever is added to valid data leaves the entities as they are, or is named in a message."""

import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.corpus.test_containers import parquet, workbook
from tests.corpus.test_entity_cells import LAYOUTS, as_csv
from tests.corpus.test_exports import BOTH, EXPORTS, SOUND, TEXT, jsonl
from tests.corpus.test_records import FIELDS, FILES, PAIRS, SHEETS, TAGS, WORDS
from tests.corpus.test_standoff import NAMED, PUBTATOR, webanno

NAMES = st.from_regex(r"zq[a-z]{1,5}", fullmatch=True)
SCALARS = st.sampled_from(
    [None, True, 0, 1, 7, 0.5, "", "O", "saw", "PER", "B-X", "two more words"]
)
RIVALS = [[[4, 7, "ACT"]], [{"text": "saw", "label": "ACT"}], {"ACT": ["saw"]}, ["O", "B-ACT", "O"]]
VALUES = st.sampled_from(RIVALS) | st.recursive(
    SCALARS,
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(
            st.sampled_from(["start", "end", "label", "text", "a"]), inner, max_size=3
        )
    ),
    max_leaves=5,
)
RECORDS = {
    name: record[0] if isinstance(record, list) else record
    for name, content in (EXPORTS | FILES).items()
    if content.startswith(('{"', "[{", "[\n  {")) and (record := json.loads(content))
} | {name: {"text": TEXT, "entities": value} for name, value in FIELDS.items()}
TABLES = LAYOUTS | SHEETS | {"tokens": [["word", "tag"], *PAIRS], "no header": PAIRS * 2}
quickly = settings(
    derandomize=True, deadline=None, max_examples=12, suppress_health_check=list(HealthCheck)
)


def check(name, expected, reading):
    try:
        found = reading()
    except ValueError as error:
        assert name in str(error)
    else:
        assert name in found.unread + found.messages
        assert found.shown == expected or name in found.messages


@pytest.mark.parametrize("kind", RECORDS)
@quickly
@given(name=NAMES, value=VALUES)
def test_an_unknown_key(read, kind, name, value):
    check(name, BOTH, lambda: read(jsonl(RECORDS[kind] | {name: value})))


@pytest.mark.parametrize("rival", RIVALS)
@pytest.mark.parametrize("kind", ["doccano", "prodigy", "label studio", "token lists", "Azure"])
def test_unused_annotation_stops_the_reading_until_it_is_settled(read, kind, rival):
    content = jsonl(RECORDS[kind] | {"extra": rival})
    with pytest.raises(ValueError, match=r"'extra' holds annotation.*--ignore extra"):
        read(content)
    assert read(content, ignore=["extra"]).shown == BOTH
    assert read(content, spans_key="extra").shown == "Eva [saw]ACT Lugo"


@pytest.mark.parametrize("save", [as_csv, lambda rows: workbook(one=rows)])
@pytest.mark.parametrize("kind", [kind for kind in TABLES if kind != "no header"])
@quickly
@given(name=NAMES, cells=st.lists(SCALARS.filter(bool).map(str), min_size=1, max_size=4))
def test_an_unknown_column(read, kind, save, name, cells):
    rows = [row for row in TABLES[kind] if len(row) > 1]
    wider = [[*row, cells[i % len(cells)] if i else name] for i, row in enumerate(rows)]
    check(name, read(save(rows)).shown, lambda: read(save(wider)))


def test_a_second_column_of_tags_is_asked_about(read):
    content = as_csv(
        [
            ["word", "ner", "fine"],
            *([word, tag, tag.upper() + "S" * (tag != "O")] for word, tag in PAIRS),
        ]
    )
    with pytest.raises(ValueError, match="'fine' holds annotation"):
        read(content)
    assert read(content, ignore=["fine"]).shown == read(content, spans_key="ner").shown == BOTH


NOTES = st.lists(
    st.lists(SCALARS.filter(bool).map(str), min_size=1, max_size=1), min_size=1, max_size=3
)


@quickly
@given(name=NAMES, rows=NOTES)
def test_an_unknown_sheet(read, name, rows):
    check(name, BOTH, lambda: read(workbook(one=TABLES["tokens"], **{name: rows})))


FOLDERS = {
    "brat": {"a.txt": "Eva ran", "a.ann": "T1\tPER 0 3\tEva"},
    "records": {"a.jsonl": jsonl(SOUND)},
    "Parquet": {"a.parquet": parquet({"tokens": [WORDS], "ner_tags": [TAGS]})},
    "PubTator": {"a.txt": PUBTATOR},
    "WebAnno": {"a.tsv": webanno([NAMED], "1-1 0-3 Eva _ PER", "1-2 4-7 ran _ _")},
}


@pytest.mark.parametrize("kind", FOLDERS)
@pytest.mark.parametrize("name", ["zq.txt", "zq.md", "zq.json", "zq.csv"])
@pytest.mark.parametrize(
    "content", ["", "Name: Ana\nTown: Lugo\n", '{"a": 1}', "Some notes on it."]
)
def test_an_unknown_file(read_folder, kind, name, content):
    expected, files = read_folder(FOLDERS[kind]).shown, FOLDERS[kind] | {name: content}
    check(name, expected, lambda: read_folder(files))
    assert read_folder(files, ignore=[name]).shown == expected
