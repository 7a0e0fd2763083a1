import json

import pytest

TEXT = "Eva saw Lugo"
BOTH = "[Eva]PER saw [Lugo]LOC"
SPANS = [[0, 3, "PER"], [8, 12, "LOC"]]
DICTS = [{"start": start, "end": end, "label": label} for start, end, label in SPANS]
SOUND = {"text": TEXT, "label": SPANS}


def jsonl(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def task(text, *spans, **annotation):
    values = [dict(zip(("start", "end", "labels", "text"), s, strict=False)) for s in spans]
    result = [{"type": "labels", "value": value} for value in values]
    result.append({"type": "choices", "value": {"choices": ["news"]}})
    return {"id": 1, "data": {"body": text}, "annotations": [{"result": result, **annotation}]}


EXPORTS = {
    "doccano": jsonl(SOUND),
    "doccano after a suggestion": jsonl({**SOUND, "spans": DICTS[:1]}),
    "old doccano": jsonl({"data": TEXT, "labels": SPANS}),
    "doccano with categories": jsonl({"text": TEXT, "label": ["news"], "entities": SPANS}),
    "doccano relations": jsonl(
        {
            "text": TEXT,
            "entities": [{"start_offset": a, "end_offset": b, "label": c} for a, b, c in SPANS],
        }
    ),
    "prodigy": jsonl({"text": TEXT, "spans": DICTS, "answer": "accept"}),
    "label studio": json.dumps([task(TEXT, (0, 3, ["PER"]), (8, 12, ["LOC"]))], indent=2),
    "label studio min": json.dumps(
        [{"text": TEXT, "ner": [{"start": a, "end": b, "labels": [c]} for a, b, c in SPANS]}]
    ),
    "tuples": json.dumps([[TEXT, {"entities": SPANS}]]),
    "tuples, one a line": jsonl([TEXT, {"entities": SPANS}]),
    "python tuples": f"TRAIN_DATA = [\n    {(TEXT, {'entities': SPANS})!r},\n]\n",
    "wrapped tuples": json.dumps(
        {"classes": [], "annotations": [[TEXT, {"entities": SPANS}], None]}
    ),
    "token lists": jsonl({"tokens": TEXT.split(), "ner_tags": ["B-PER", "O", "B-LOC"]}),
    "dataturks": jsonl(
        {
            "content": TEXT,
            "annotation": [
                {"label": [c], "points": [{"start": a, "end": b - 1, "text": TEXT[a:b]}]}
                for a, b, c in SPANS
            ],
        }
    ),
    "cluener": jsonl({"text": TEXT, "label": {c: {TEXT[a:b]: [[a, b - 1]]} for a, b, c in SPANS}}),
    "records under one key": json.dumps(
        {"schema": {"tags": [{"name": "PER"}]}, "examples": [SOUND]}
    ),
    "gliner": json.dumps([{"tokenized_text": TEXT.split(), "ner": [[0, 0, "PER"], [2, 2, "LOC"]]}]),
    "spert": jsonl(
        {
            "tokens": TEXT.split(),
            "entities": [
                {"type": "PER", "start": 0, "end": 1},
                {"type": "LOC", "start": 2, "end": 3},
            ],
        }
    ),
    "keys that tools also use": jsonl(
        {"text": TEXT, "spans": DICTS, "annotation_id": 7, "Comments": "ok", "answer": "Lugo"}
    ),
    "repeated span": jsonl({"text": TEXT, "label": SPANS + SPANS}),
}


@pytest.mark.parametrize("tool", EXPORTS)
def test_every_export_gives_the_same_doc(read, tool):
    for content in (EXPORTS[tool], "\ufeff" + EXPORTS[tool].replace("\n", "\r\n\r\n")):
        reading = read(content)
        assert (reading.shown, reading.messages) == (BOTH, "")


@pytest.mark.parametrize(
    ("spans", "shown", "cause"),
    [
        ([[8, 11, "LOC"]], "Eva saw ?Lugo", "ends inside token 'Lugo'"),
        ([[9, 12, "LOC"]], "Eva saw ?Lugo", "starts inside token 'Lugo'"),
        ([[0, 7, "ORG"], [4, 12, "PER"]], "?Eva ?saw ?Lugo", "0-7 ORG and 4-12 PER overlap"),
        ([[0, 3, ""]], "?Eva saw Lugo", "empty label"),
        ([[0, 3, 4]], "?Eva saw Lugo", "numeric id"),
        ([[0, 3, "B-PER"]], "?Eva saw Lugo", "token tag"),
        ([[3, 4, "GAP"]], "Eva saw Lugo", "only whitespace"),
        ([[0, 3, "PER"], [8, 40, "LOC"]], "[Eva]PER ?saw ?Lugo", "outside its text"),
        ([{**DICTS[0], "text": "Ana"}], "?Eva ?saw ?Lugo", "'Ana' is not in its text"),
        ([{**DICTS[0], "start": "/p[1]"}], "?Eva ?saw ?Lugo", "HTML paths"),
    ],
)
def test_a_faulty_span_is_unknown_or_an_error(read, spans, shown, cause):
    content = jsonl({**SOUND, "text": TEXT + " "}, {"text": TEXT, "label": spans})
    reading = read(content)
    assert reading.shown == f"{BOTH} / {shown}"
    assert "line 2: " in reading.messages and cause in reading.messages
    with pytest.raises(ValueError, match=f"line 2: .*{cause}"):
        read(content, strict=True)


@pytest.mark.parametrize(
    ("record", "shown", "note"),
    [
        ({"text": TEXT, "label": [[0, 4, "PER"], [7, 12, "LOC"]]}, BOTH, "spaces trimmed"),
        ({"text": "🎨🎨 Eva", "label": [[5, 8, "PER"]]}, "🎨 🎨 [Eva]PER", "UTF-16"),
        ({"text": "🎨🎨 Eva", "label": [[3, 6, "PER"]]}, "🎨 🎨 [Eva]PER", ""),
        (task("A\r\nEva", (2, 5, ["PER"], "Eva")), "A \r\n [Eva]PER", "CRLF"),
        (task("Eva  Paz", (0, 8, ["PER"], "Eva Paz")), "[Eva   Paz]PER", ""),
        (
            {"text": TEXT, "spans": [DICTS[0], {**DICTS[1], "answer": "reject"}]},
            "[Eva]PER saw ?Lugo",
            "",
        ),
        ({"text": TEXT, "spans": DICTS[:1], "_view_id": "ner"}, "[Eva]PER ?saw ?Lugo", ""),
        ({"text": "No one", "answer": "accept"}, "No one", ""),
        (
            {"text": TEXT, "spans": [{**DICTS[0], "score": 0.5}], "answer": "accept"},
            "[Eva]PER ?saw ?Lugo",
            "",
        ),
        (
            {"text": "🎨🎨🎨🎨 Eva and Ana", "label": [[9, 12, "PER"]], "Comments": []},
            "🎨 🎨 🎨 🎨 [Eva]PER and Ana",
            "",
        ),
        (
            {"text": "🎨🎨🎨🎨 Eva and Ana", "label": [[9, 12, "PER"]]},
            "🎨 🎨 🎨 🎨 Eva [and]PER Ana",
            "fit both",
        ),
        (
            {"text": TEXT, "ents": [{**span, "confidence": 0.5} for span in DICTS]},
            BOTH,
            "model-labelled",
        ),
        (
            {
                "text": "exEva",
                "tokens": [{"start": 0, "end": 2}, {"start": 2, "end": 5}],
                "spans": [[2, 5, "PER"]],
            },
            "ex [Eva]PER",
            "",
        ),
    ],
)
def test_what_tools_really_write(read, record, shown, note):
    reading = read(jsonl(record))
    assert reading.shown == shown
    assert note in reading.messages and bool(note) == bool(reading.messages)


@pytest.mark.parametrize(
    "record",
    [
        {"text": TEXT, "spans": DICTS, "answer": "reject"},
        {"text": TEXT, "answer": "ignore"},
        {"text": TEXT},
        {"text": TEXT, "annotation_id": None, "spans": DICTS},
        {"content": TEXT, "annotation": None},
        task(TEXT, was_cancelled=True),
        {"data": {"text": TEXT}, "annotations": [], "predictions": [{"result": []}]},
    ],
)
def test_unfinished_records_are_not_read_as_having_no_entities(read, record):
    reading = read(jsonl(SOUND, record))
    assert reading.shown == BOTH
    assert "line 2" in reading.messages and "skipped" in reading.messages


def test_the_longest_of_overlapping_spans_can_be_kept(read):
    content = jsonl({"text": TEXT, "label": [[0, 7, "ORG"], [0, 3, "PER"], [8, 12, "LOC"]]})
    assert read(content, overlap="longest").shown == "[Eva saw]ORG [Lugo]LOC"


def test_token_lists_with_ids_and_a_missing_tag(read):
    content = jsonl(
        {"tokens": ["Eva", "ran"], "ner_tags": [1, 0]}, {"tokens": ["a"], "ner_tags": []}
    )
    with pytest.raises(ValueError, match="--tag-names"):
        read(content)
    reading = read(content, tag_names=["O", "B-PER"])
    assert reading.shown == "[Eva]PER ran / ?a"
    assert "line 2: 0 tags for 1 tokens" in reading.messages


@pytest.mark.parametrize(
    ("content", "error"),
    [
        (jsonl(SOUND) + '{"text": "Eva", ', "line 2: not valid JSON"),
        ("[" + json.dumps(SOUND) + ",\n", "cut short"),
        (jsonl(SOUND, {"text": "a \ud83c", "label": []}), "line 2: unpaired surrogate U.D83C"),
        (jsonl(SOUND, {"body": TEXT}), 'line 2: the record has no "text"'),
        (jsonl(SOUND, 5), "line 2: '5' is not a record"),
        (jsonl({"text": TEXT, "label": [[0, 2, "PER"], [8, 11, "LOC"]]}), "Faults are the rule"),
    ],
)
def test_unusable_exports_are_refused(read, content, error):
    with pytest.raises(ValueError, match=error):
        read(content)


GUESSES = {
    "ents": {"ents": DICTS},
    "spans": {"spans": DICTS},
    "tags": {"tokens": TEXT.split(), "ner_tags": ["B-PER", "O", "B-LOC"]},
    "doccano's": {"label": SPANS, "Comments": []},
}
REGION = {"start": 0, "end": 3, "labels": ["ORG"]}
OWN_FIELDS = [
    ({"label": [[0, 3, "ORG"]], "Comments": []}, {"label": [], "Comments": []}),
    ({"label": [[0, 3, "ORG"]]}, {"label": []}),
    (
        {"entities": [[0, 3, "ORG"]], "relations": [], "Comments": []},
        {"entities": [], "relations": [], "Comments": []},
    ),
    ({"spans": [[0, 3, "ORG"]], "answer": "accept"}, {"spans": [], "answer": "accept"}),
    ({"names": [REGION], "annotation_id": 1}, {"annotator": 1, "annotation_id": 1}),
]


@pytest.mark.parametrize("carried", GUESSES)
@pytest.mark.parametrize(("corrected", "deleted"), OWN_FIELDS)
def test_carried_fields_never_outrank_the_annotators_own(read, carried, corrected, deleted):
    imported = {"text": TEXT, **GUESSES[carried]}
    assert read(jsonl(imported | corrected)).shown == "[Eva]ORG saw Lugo"
    assert read(jsonl(imported | deleted)).shown == "Eva saw Lugo"


def test_a_region_without_its_label_is_unknown(read):
    record = task(TEXT, (0, 3, ["PER"]), (8, 12))
    assert read(jsonl(record)).shown == "[Eva]PER saw ?Lugo"


def test_records_on_one_line_are_counted(read):
    content = json.dumps([SOUND, {"text": "Ana", "label": [[0, 9, "PER"]]}])
    assert "record 2: span 0-9" in read(content).messages


def test_token_spans_show_whether_their_ends_are_inclusive(read):
    def reading(key, *spans):
        return read(jsonl({"tokens": ["La", "Paz", "grew"], key: spans})).shown

    assert reading("ner", [0, 1, "LOC"]) == reading("entities", [0, 2, "LOC"]) == "[La Paz]LOC grew"
    assert reading("ner", [1, 3, "LOC"]) == "La [Paz grew]LOC"
    assert reading("entities", [1, 1, "LOC"]) == "La [Paz]LOC grew"
    assert reading("ner", [0, 0, "LOC"], [2, 7, "LOC"]) == "[La]LOC ?Paz ?grew"
    with pytest.raises(ValueError, match="nothing shows"):
        reading("spans", [0, 1, "LOC"])


def test_a_token_lists_tags_are_chosen_by_key(read):
    content = jsonl({"tokens": ["Eva", "ran"], "ner_tags": ["PER", "O"], "fine": ["RUNNER", "O"]})
    assert read(content, ner_column="fine").shown == "[Eva]RUNNER ran"
