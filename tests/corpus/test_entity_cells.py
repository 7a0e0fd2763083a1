"""Sheets that quote their entities, and texts that nobody has annotated yet."""

import csv
import io
import json

import openpyxl
import pytest

MAILS = ["Ana Paz called from Lugo .", "The printer is broken .", "Ask Li or Tom Berg in York ."]
SHOWN = (
    "[Ana Paz]Person called from [Lugo]City . / The printer is broken . / "
    "Ask [Li]Person or [Tom Berg]Person in [York]City ."
)
ENTITIES = [(0, "Ana Paz", "Person"), (0, "Lugo", "City"), (1, "", "")]
ENTITIES += [(2, "Li", "Person"), (2, "Tom Berg", "Person"), (2, "York", "City")]
LAYOUTS = {
    "a column for each label": [
        ["Mails of 2026"],
        [],
        ["Nr", "Message", "Person", "City", "Checked by"],
        [1, MAILS[0], "Ana Paz", "lugo", "JB"],
        [2, MAILS[1], "-", "", "JB"],
        [3, MAILS[2], "Li, Tom  Berg;", " York", "JB"],
    ],
    "a row for each entity": [
        ["Sentence", "Entity", "Type"],
        *([MAILS[i], words, label] for i, words, label in ENTITIES),
    ],
    "merged cells, in Dutch": [
        ["Zin", "Entiteit", "Soort"],
        *(
            [MAILS[i] * (words in ("Ana Paz", "", "Li")), words, label]
            for i, words, label in ENTITIES
        ),
    ],
    "offsets": [
        ["Text", "Start", "End", "Label"],
        *(
            [MAILS[i], *([at := MAILS[i].index(w), at + len(w)] if w else ["", ""]), label]
            for i, w, label in ENTITIES
        ),
    ],
    "a row for each word": [
        ["Sentence", "Word", "Category"],
        *(
            [n, word, next((label for _, w, label in ENTITIES if word in w.split()), "")]
            for n, mail in enumerate(MAILS, 1)
            for word in mail.split()
        ),
    ],
}


def workbook(rows):
    book, data = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append([cell if cell != "" else None for cell in row])
    book.save(data)
    return data.getvalue()


def as_csv(rows, delimiter=";"):
    csv.writer(text := io.StringIO(), delimiter=delimiter).writerows(rows)
    return text.getvalue()


@pytest.mark.parametrize("save", [workbook, as_csv, lambda rows: as_csv(rows, ",")])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(read, layout, save):
    assert read(save(LAYOUTS[layout])).shown == SHOWN


def test_the_columns_are_reported_and_can_be_chosen(read):
    sheet = workbook(LAYOUTS["a column for each label"])
    assert "entities from 'Person', 'City'" in read(sheet).messages
    assert read(sheet).unread == "Not read: the columns 'Nr', 'Checked by'."
    assert read(sheet, ner_column="City").shown.startswith("Ana Paz called from [Lugo]City")


def test_every_whole_mention_is_marked_but_not_inside_a_longer_one(read):
    rows = [
        ["Text", "Firm", "City"],
        ["York Steel , Inc left York for Yorkshire and York", "York Steel , Inc", "York"],
    ]
    shown = "[York Steel , Inc]Firm left [York]City for Yorkshire and [York]City"
    assert read(workbook(rows)).shown == shown


def test_slips_of_typing_change_nothing(read):
    rows = [["Text", "Entity", "Label"], [MAILS[0], "Ana Paz", "Person"], [" "]]
    rows += [[MAILS[0].replace(" ", "\xa0"), "Lugo", "City"]]
    rows += [["So José left", "Jose\u0301", "person."]]
    assert read(as_csv(rows)).shown == SHOWN.split(" / ")[0] + " / So [José]Person left"


def test_a_misspelt_entity_leaves_its_text_unknown(read):
    rows = [*LAYOUTS["a column for each label"], [4, "Eva left Oslo", "Eve", "Oslo"]]
    reading = read(workbook(rows))
    assert reading.shown.endswith("?Eva ?left [Oslo]City")
    assert "row 7: 'Eve' is not in its text" in reading.messages


def test_a_sheet_of_texts_alone_is_told_the_layouts(read):
    with pytest.raises(ValueError, match="give each label a column"):
        read(workbook([["Nr", "Message"], *enumerate(MAILS)]))


def brat(name, n_sentences, n_marked):
    lines = (f"T{i}\tPER {10 * i} {10 * i + 3}\tAna\n" for i in range(n_marked))
    return {f"{name}.txt": "Ana left. " * n_sentences + name, f"{name}.ann": "".join(lines)}


def test_only_the_user_knows_whether_long_texts_without_entities_are_annotated(read_folder):
    files = brat("a", 12, 12) | brat("b", 20, 0) | brat("c", 20, 0) | brat("d", 2, 0)
    with pytest.raises(ValueError, match=r"b\.ann: .*c\.ann.*--keep-empty.*--skip-empty"):
        read_folder(files)
    assert [doc[-1].text for doc in read_folder(files, skip_empty=True).docs] == ["a"]
    assert len(read_folder(files, keep_empty=True).docs) == 4


@pytest.mark.parametrize(
    "marked, asks, n_kept",
    [
        ("x.x" + "." * 30, True, 3),
        ("x.x...", False, 3),
        ("x" + "." * 20 + "x" + "." * 30, False, 22),
    ],
)
def test_only_an_unusually_long_empty_tail_of_doccano_is_asked_about(read, marked, asks, n_kept):
    content = "\n".join(
        json.dumps(
            {"text": f"Ana left {i:02}", "label": [[0, 3, "PER"]] * (m == "x"), "Comments": []}
        )
        for i, m in enumerate(marked)
    )
    assert len(read(content, skip_empty=True).docs) == n_kept
    if asks:
        with pytest.raises(ValueError, match="line 4: no entities from here to the end, in 30"):
            read(content)
    assert len(read(content, keep_empty=asks).docs) == len(marked)


def test_spans_that_cut_tokens_take_four_lines_however_many_the_files(read_folder):
    files = {}
    for i in range(9):
        files[f"{i}.txt"] = f"Ana Li DrPaz {i}"
        files[f"{i}.ann"] = "T1\tP 0 3\tAna\nT2\tP 4 6\tLi\nT3\tP 9 12\tPaz\n"
    messages = read_folder(files).messages
    assert len(messages.splitlines()) == 4 and "6 more spans that cut a token" in messages
    assert "--lang" not in messages
