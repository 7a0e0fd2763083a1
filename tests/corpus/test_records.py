"""Records that are read by their shape, and entities that are found by their words."""

import io
import json

import pyarrow
import pytest
from spacy.tokens import DocBin, Span

from spacy_nerstack.corpus.options import ReadOptions
from spacy_nerstack.corpus.suggestions import MARK_KEY, marks_for_doccano
from spacy_nerstack.pipeline.reader import create_corpus, read_gold
from tests.corpus.test_containers import zipped
from tests.corpus.test_entity_cells import as_csv
from tests.corpus.test_exports import BOTH, DICTS, SPANS, TEXT, jsonl
from tests.corpus.test_standoff import NAMED, webanno

WORDS, TAGS = TEXT.split(), ["B-PER", "O", "B-LOC"]
PAIRS = [list(pair) for pair in zip(WORDS, TAGS, strict=True)]


def each(make):
    return [make(start, end, label, TEXT[start:end]) for start, end, label in SPANS]


FIELDS = {
    "Presidio": each(lambda a, b, c, w: {"entity_type": c, "start": a, "end": b, "score": 0.8}),
    "Presidio's samples": each(
        lambda a, b, c, w: {
            "entity_type": c,
            "entity_value": w,
            "start_position": a,
            "end_position": b,
        }
    ),
    "Azure": each(lambda a, b, c, w: {"text": w, "category": c, "offset": a, "length": b - a}),
    "Azure's regions": [
        {
            "regionOffset": 0,
            "labels": each(lambda a, b, c, w: {"category": c, "offset": a, "length": b - a}),
        }
    ],
    "Comprehend": each(lambda a, b, c, w: {"BeginOffset": a, "EndOffset": b, "Type": c, "Text": w}),
    "uncased transformers": each(
        lambda a, b, c, w: {"entity_group": c, "word": w.lower(), "start": a, "end": b}
    ),
    "unaligned LangExtract": each(
        lambda a, b, c, w: {"extraction_class": c, "extraction_text": w, "char_interval": None}
    ),
    "Rasa": each(lambda a, b, c, w: {"entity": c, "value": w, "start": a, "end": b}),
    "BigBio": each(lambda a, b, c, w: {"id": "1", "type": c, "text": [w], "offsets": [[a, b]]}),
    "keys in Dutch": each(lambda a, b, c, w: {"woorden": w, "soort": c}),
    "wrong offsets": each(lambda a, b, c, w: {"zin": w, "type": c, "start": a + 1, "end": b + 2}),
    "inclusive ends": each(lambda a, b, c, w: {"text": w, "label": c, "start": a, "end": b - 1}),
    "label first": each(lambda a, b, c, w: [c, a, b]),
    "words first": each(lambda a, b, c, w: [w, a, b, c]),
    "words and label": each(lambda a, b, c, w: [w, c]),
    "label and words": each(lambda a, b, c, w: [c, w]),
    "an object for each": each(lambda a, b, c, w: {c: w}),
    "brackets": each(lambda a, b, c, w: f"{w} ({c})"),
    "colons": each(lambda a, b, c, w: f"{c}: {w}"),
    "labels as keys": {"PER": ["Eva"], "LOC": ["Lugo"], "ORG": []},
    "labels over offsets": {"PER": [[0, 3]], "LOC": [[8, 12]]},
    "a list for each key": {"start": [0, 8], "end": [3, 12], "label": ["PER", "LOC"]},
    "a fenced answer": "Here:\n```json\n" + json.dumps({"entities": DICTS}) + "\n```",
    "a tag for each word": TAGS,
    "tags in a string": " ".join(TAGS),
    "tagged words": PAIRS,
}


@pytest.mark.parametrize("key", ["entities", "found"])
@pytest.mark.parametrize("shape", FIELDS)
def test_a_field_is_read_by_its_shape(read, shape, key):
    assert read(jsonl({"id": 3, "text": TEXT, key: FIELDS[shape]}), strict=True).shown == BOTH


FILES = {
    "words as keys": jsonl({"text": TEXT, "entities": {"Eva": "PER", "Lugo": "LOC"}}),
    "GLiNER2": jsonl({"input": TEXT, "output": {"entities": FIELDS["labels as keys"]}}),
    "pairs": jsonl(PAIRS),
    "an array of pairs": json.dumps([PAIRS], indent=1),
    "Python pairs": f"import os\n\nDATA = [\n{list(map(tuple, PAIRS))}\n]\nprint(DATA)",
    "token objects": jsonl({"tokens": [{"token": word, "tag": tag} for word, tag in PAIRS]}),
    "Python objects": f"{ {'text': TEXT, 'entities': SPANS} }\n",
    "a chat": f"Sure, here it is:\n\n```json\n{jsonl({'text': TEXT, 'label': SPANS})}```\nEnjoy!",
    "Argilla": jsonl(
        {
            "fields": {"text": TEXT},
            "responses": {"names": [{"value": DICTS}, {"value": [], "status": "draft"}]},
            "suggestions": {"names": {"value": [{**DICTS[0], "label": "ORG"}]}},
        }
    ),
    "Argilla 1": jsonl(
        {
            "text": TEXT,
            "tokens": WORDS,
            "annotation": FIELDS["label first"],
            "prediction": [["X", 4, 7]],
        }
    ),
    "CoNLL-2003": jsonl(
        {"tokens": WORDS, "chunk_tags": ["B-NP", "B-VP", "B-NP"], "ner_tags": TAGS}
    ),
    "a sheet with an answer": as_csv([["Message", "Answer"], [TEXT, json.dumps(DICTS)]]),
}


@pytest.mark.parametrize("kind", FILES)
def test_files_of_scripts_and_tools(read, kind):
    assert read(FILES[kind], strict=True).shown == BOTH


def test_other_keys_are_named_by_the_user(read):
    content = jsonl({"body": TEXT, "who": ["Eva"], "where": "Lugo"})
    with pytest.raises(ValueError, match="--text-key body"):
        read(content)
    with pytest.raises(ValueError, match=r"no annotation found.*--spans-key who"):
        read(content, text_key="body")
    assert read(content, text_key="body", spans_key="who,where").shown == "[Eva]who saw [Lugo]where"


def test_words_are_counted_as_placed_ambiguous_or_absent(read):
    def record(text, *words):
        return {"text": text, "entities": [{"text": own, "label": "X"} for own in words]}

    reading = read(
        jsonl(
            record("May came in May to Lugo", "May", "Lugo"),
            record("Li met Li", "Li", "Li"),
            record("York Steel left York", "York Steel", "York"),
            record("Eva left", "Eve"),
        )
    )
    assert reading.shown == (
        "?May came in ?May to [Lugo]X / [Li]X met [Li]X / [York Steel]X left [York]X / ?Eva ?left"
    )
    assert "5 placed, 1 ambiguous and so unknown, 1 not in their text" in reading.messages


def test_a_doc_as_json_is_read_from_its_group(read, english):
    doc = english(TEXT)
    doc.spans["mine"] = [Span(doc, 0, 1, "PER"), Span(doc, 2, 3, "LOC")]
    doc.ents = []
    assert read(jsonl(doc.to_json())).shown == BOTH


def test_a_data_set_saved_to_disk_has_its_own_tag_names(read_folder):
    table = pyarrow.table({"tokens": [WORDS], "ner_tags": [[1, 0, 2]]})
    with pyarrow.ipc.new_stream(data := io.BytesIO(), table.schema) as stream:
        stream.write(table)
    names = {"_type": "ClassLabel", "names": ["O", "B-PER", "B-LOC"]}
    info = {"features": {"ner_tags": {"_type": "List", "feature": names}}}
    files = {"data-00000-of-00001.arrow": data.getvalue(), "dataset_info.json": json.dumps(info)}
    assert read_folder(files | {"state.json": '{"_split": null}'}).shown == BOTH


def test_an_inception_project_gives_curated_or_else_finished_work(read):
    def version(word, label):
        return webanno([NAMED], f"1-1 0-3 {word} _ {label}", "1-2 4-7 ran _ _")

    states = [("b", "one", "FINISHED"), ("b", "two", "IN_PROGRESS"), ("c", "one", "FINISHED")]
    listed = [dict(zip(("name", "user", "state"), own, strict=True)) for own in states]
    files = {
        "exportedproject.json": json.dumps({"annotation_documents": listed}),
        "source/a": "Eva ran",
        "annotation/a/one.tsv": version("Eva", "ORG"),
        "curation/a/CURATION_USER.tsv": version("Eva", "PER"),
        "annotation/b/INITIAL_CAS.tsv": version("Ana", "ORG"),
        "annotation/b/one.tsv": version("Ana", "PER"),
        "annotation/b/two.tsv": version("Ana", "LOC"),
        "annotation/c/one.tsv": version("Who", "_"),
    }
    reading = read(zipped(files), skip_empty=True)
    assert reading.shown == "[Ana]PER ran / Who ran / [Eva]PER ran"
    assert "two.tsv: not marked as finished" in reading.messages


@pytest.mark.parametrize("form", ["spans", "tags", "Docs"])
def test_labels_are_kept_and_renamed(read, english, tmp_path, form):
    content = jsonl({"text": TEXT, "entities": TAGS if form == "tags" else SPANS})
    (path := tmp_path / "a.jsonl").write_text(content)
    if form == "Docs":
        DocBin(docs=read(content).docs).to_disk(path := tmp_path / "a.spacy")

    def entities(**options):
        (example,) = create_corpus(path, **options)(english)
        assert all(token.ent_iob for token in example.reference)
        return [(ent.text, ent.label_) for ent in example.reference.ents]

    assert entities(keep_labels=["LOC"]) == entities(rename_labels={"PER": ""}) == [("Lugo", "LOC")]
    assert entities(rename_labels={"PER": "LOC", "LOC": "PER"}) == [("Eva", "LOC"), ("Lugo", "PER")]


def test_empty_texts_are_settled_file_by_file(english, tmp_path):
    def write(name, spans):
        records = ({"text": f"Eva {name} {i}", "label": spans, "Comments": []} for i in range(30))
        (tmp_path / name).write_text(jsonl(*records))
        return str(tmp_path / name)

    write("done", SPANS[:1]), write("open", [])
    options = ReadOptions(keep_empty=[write("none", [])], skip_empty=True)
    assert {doc[1].text for doc in read_gold(tmp_path, english, options)} == {"done", "none"}
    with pytest.raises(ValueError, match="open, line 1: no entities"):
        read_gold(tmp_path, english, ReadOptions(keep_empty=options.keep_empty))


def test_untouched_webanno_documents_are_asked_about(read_folder):
    def document(word, label):
        return webanno([NAMED], *(f"1-{i} {4 * i}-{4 * i + 3} {word} _ {label}" for i in range(12)))

    files = {"a.tsv": document("Eva", "PER"), "b.tsv": document("Ana", "_")}
    with pytest.raises(ValueError, match=r"b\.tsv: a text without entities"):
        read_folder(files)


def test_a_form_without_an_ann_file_is_not_read_as_columns(read_folder):
    files = {
        "a.txt": "Eva ran",
        "a.ann": "T1\tPER 0 3\tEva",
        "b.txt": "Name: Ana\nTown: Lugo\nSex: O",
    }
    assert read_folder(files | {"c.txt": "Dear all,\nno\n\xa0"}).shown == "[Eva]PER ran"


def test_a_nested_suggestion_is_known_without_its_inner_spans(read):
    spans = [(0, 12, "TITLE"), (0, 3, "PER")]
    meta = {MARK_KEY: marks_for_doccano(spans)}
    for kept in (spans, spans[:1]):
        record = {"text": TEXT, "meta": meta, "label": kept, "Comments": []}
        assert read(jsonl(record)).shown == "?Eva ?saw ?Lugo"


def test_rare_labels_that_always_nest_are_learnt(read):
    flat = ({"text": f"Eva {i}", "label": SPANS[:1]} for i in range(400))
    nested = (
        {"text": f"{i}234 Lugo", "label": [[0, 9, "ADDRESS"], [0, 4, "ZIP"]]} for i in range(3)
    )
    doc = read(jsonl(*flat, *nested)).docs[-1]
    assert {span.label_ for span in doc.spans["sc"]} == {"ADDRESS", "ZIP"}


@pytest.mark.parametrize("short", [1, 3])
def test_a_conllu_row_that_lacks_a_tab_is_named(read, short):
    rows = [f"{i}\tword\t_\tNOUN\t_\t_\t0\troot\t_\t_" for i in (1, 2, 3)]
    rows[short - 1] = rows[short - 1].replace("\t_\t_\t0", "\t_ _\t0")
    with pytest.raises(ValueError, match=f"line {short + 1}: 9 columns"):
        read("# text = word word word\n" + "\n".join(rows))


SHEETS = {
    "any name beside Label": [["Sentence", "Keyword", "Label"], [TEXT, "Eva; Lugo", "PER; LOC"]],
    "pairs": [
        ["Text", "Entity 1", "Label 1", "Entity 2", "Label 2"],
        [TEXT, "Eva", "PER", "Lugo", "LOC"],
    ],
    "pairs, label first": [
        ["Text", "Type", "Name", "Type", "Name"],
        [TEXT, "PER", "Eva", "LOC", "Lugo"],
    ],
    "pairs in Dutch": [
        ["Zin", "Naam 1", "Soort 1", "Naam 2", "Soort 2"],
        [TEXT, "Eva", "PER", "Lugo", "LOC"],
    ],
    "two sets of offsets": [
        ["Text", "Start", "End", "Label", "Start 2", "End 2", "Label 2"],
        [TEXT, *SPANS[0], *SPANS[1]],
    ],
}


@pytest.mark.parametrize("layout", SHEETS)
def test_sheets_with_several_entities_in_a_row(read, layout):
    assert read(as_csv(SHEETS[layout])).shown == BOTH


def test_a_column_that_may_hold_labels_is_asked_about(read):
    sheet = as_csv(
        [["Zin", "Naam", "Soort"], [TEXT, "Eva", "PER"], ["We left Lugo", "Lugo", "LOC"]]
    )
    with pytest.raises(ValueError, match="--spans-key 'Naam,Soort'"):
        read(sheet)
    assert read(sheet, spans_key="Naam,Soort").shown == "[Eva]PER saw Lugo / We left [Lugo]LOC"
    assert read(sheet, ignore=["Soort"]).shown == "[Eva]Naam saw Lugo / We left [Lugo]Naam"


def test_a_named_column_that_quotes_badly_is_not_taken_for_labels(read):
    rows = [["Text", "Who", "When"], ["Eva and Li left in May", "Li / Eva", "2024-05"]]
    reading = read(as_csv(rows), spans_key="Who,When")
    assert reading.shown == "[Eva]Who ?and [Li]Who ?left ?in ?May"


def test_a_language_models_slips_spoil_only_their_own_records(read):
    good = {"text": TEXT, "answer": json.dumps({"PER": ["Eva"], "LOC": ["Lugo"], "ORG": ["N/A"]})}
    slips = [{"text": "It rained", "answer": own} for own in ({"error": "busy"}, '[{"text": "Ev')]
    reading = read(jsonl(good, good, *slips))
    assert reading.shown == f"{BOTH} / ?It ?rained"
    assert "line 4: the list under 'answer' is cut short" in reading.messages
    prose = jsonl({"text": TEXT, "output": "Eva: PER; Lugo: LOC"})
    assert read(prose, spans_key="output").shown == BOTH
