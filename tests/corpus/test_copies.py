"""Copies of one text, and suggestions that come back from a tool."""

import json

import pytest

from spacy_nerstack.corpus.suggestions import MARK_KEY, suggestion_mark
from tests.conftest import gold_spans

TEXT = "Eva saw Lugo"
EVA, LUGO = (0, 3, "PER"), (8, 12, "LOC")
BOTH, UNKNOWN = "[Eva]PER saw [Lugo]LOC", "?Eva ?saw ?Lugo"


def doccano(*spans, text=TEXT, **carried):
    return json.dumps({"id": 1, "text": text, **carried, "label": spans, "Comments": []}) + "\n"


def question(span, answer="accept"):
    spans = [dict(zip(("start", "end", "label"), span, strict=True))]
    return json.dumps({"text": TEXT, "spans": spans, "_view_id": "ner", "answer": answer}) + "\n"


def test_an_empty_copy_never_outvotes_an_annotated_one(read_folder):
    empty = doccano() + doccano(text="It rained")
    files = {"a.jsonl": empty, "b.jsonl": empty, "c.jsonl": doccano(EVA, LUGO), "d.jsonl": ""}
    reading = read_folder(files, strict=True)
    assert reading.shown == f"{BOTH} / It rained"
    assert reading.sources == ["c.jsonl, line 1", "a.jsonl, line 2"]
    assert "merged" in reading.messages


@pytest.mark.parametrize(
    ("other", "shown"),
    [
        ([EVA], "[Eva]PER saw ?Lugo"),
        ([EVA, (8, 12, "ORG")], "[Eva]PER saw ?Lugo"),
        ([(0, 7, "PER"), LUGO], "?Eva ?saw [Lugo]LOC"),
    ],
)
def test_disagreements_are_reported_and_are_not_gold(read_folder, other, shown):
    files = {"a.jsonl": doccano(EVA, LUGO), "b.jsonl": doccano(*other)}
    reading = read_folder(files)
    assert reading.shown == shown
    assert len(gold_spans(reading.docs[0])) == 1
    assert "a.jsonl, line 1: copies of this text disagree" in reading.messages
    with pytest.raises(ValueError, match=r"disagree.*b\.jsonl, line 1"):
        read_folder(files, strict=True)


def test_copies_are_merged_across_formats(read_folder):
    files = {"a.txt": TEXT, "a.ann": "", "b.jsonl": doccano((0, 4, "PER"), LUGO)}
    assert read_folder(files | {"c.jsonl": doccano(EVA, LUGO)}).shown == BOTH


def test_the_annotations_of_a_label_studio_task_are_copies(read):
    def annotation(*spans, **more):
        values = [{"start": a, "end": b, "labels": [c]} for a, b, c in spans]
        return {"result": [{"value": value} for value in values], **more}

    def shown(*annotations):
        return read(json.dumps([{"data": {"text": TEXT}, "annotations": annotations}])).shown

    assert shown(annotation(EVA, LUGO), annotation(), annotation()) == "?Eva saw ?Lugo"
    assert shown(annotation(EVA, LUGO), annotation(EVA)) == "[Eva]PER saw ?Lugo"
    assert shown(annotation(EVA, ground_truth=True), annotation(LUGO)) == "[Eva]PER saw Lugo"


def test_answers_to_yes_or_no_questions_add_up(read):
    content = question(EVA) + question(LUGO) + question((4, 7, "PER"), "reject")
    assert read(content).shown == "[Eva]PER ?saw [Lugo]LOC"
    assert read(content + doccano(EVA, LUGO)).shown == BOTH


def test_files_that_cover_different_labels_do_not_disagree(read_folder):
    files = {"a.jsonl": doccano(EVA), "b.jsonl": doccano(LUGO)}
    reading = read_folder(files, labels={"a.jsonl": ["PER"], "b.jsonl": ["LOC"]})
    assert (reading.shown, reading.messages) == ("[Eva]PER saw Lugo / Eva saw [Lugo]LOC", "")


def test_copies_can_be_kept(read):
    assert len(read(doccano(EVA, keep_copy=True) * 2).docs) == 2


META = {"score": 0.1, MARK_KEY: suggestion_mark([EVA, LUGO])}


def test_an_unchanged_suggestion_is_not_gold(read, read_folder):
    unchanged = doccano(LUGO, EVA, meta=META)
    assert read(unchanged).shown == UNKNOWN
    assert "unchanged suggestion" in read(unchanged).messages
    assert read(unchanged, accept_suggestions=True).shown == BOTH
    assert read_folder({"a.jsonl": doccano(meta=META), "b.jsonl": unchanged}).shown == UNKNOWN
    assert read(unchanged + doccano(EVA, meta=META)).shown == "[Eva]PER saw Lugo"
    assert read(doccano(meta=META)).shown == "Eva saw Lugo"
    answered = {"text": TEXT, "spans": [EVA, LUGO], "meta": META, "answer": "accept"}
    assert read(json.dumps(answered)).shown == BOTH


def test_a_suggestion_is_known_in_utf16_units(read):
    meta = {MARK_KEY: suggestion_mark([(2, 5, "PER")])}
    assert read(doccano((3, 6, "PER"), text="🎨 Eva", meta=meta)).shown == "?🎨 ?Eva"


def test_gold_with_a_score_and_spaced_tokens_is_gold(read):
    tokens = [{"start": a, "end": b, "ws": True} for a, b in ((0, 3), (4, 7), (8, 12))]
    record = {"text": TEXT, "spans": [EVA, LUGO], "meta": {"score": 0.1}, "tokens": tokens}
    reading = read(json.dumps(record))
    assert (reading.shown, reading.messages) == (BOTH, "")
