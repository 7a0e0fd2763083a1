"""Nested annotation from each kind of file, as gold Docs and as arrays."""

import json

import pytest
import spacy
from spacy.tokens import DocBin, Span
from spacy.training import Example

from spacy_nerstack import ReadOptions, read_gold
from spacy_nerstack.corpus.record import LabelledRange
from spacy_nerstack.doc_io.doc_reader import read_examples
from spacy_nerstack.doc_io.gold import from_doc
from spacy_nerstack.doc_io.retokenizing import retokenize
from spacy_nerstack.doc_io.spacy_internals import save_docs
from spacy_nerstack.doc_io.tokenizers import FineTokenizer
from tests.conftest import gold_spans, hold_out
from tests.nested.corpus import found, parse

BANK = parse("[Bank of [Spain]LOC]ORG left")
BOTH = {("Bank of Spain", "ORG"), ("Spain", "LOC")}
COLUMNS = "Bank\tB-ORG\tO\nof\tI-ORG\tO\nSpain\tI-ORG\tB-LOC\nleft\tO\tO\n"


@pytest.fixture
def read(tmp_path):
    """Reads records, Docs or a file's text. Messages are left in `read.messages`."""

    def read_content(content, **options):
        path = tmp_path / "data.txt"
        if isinstance(content, str):
            path.write_text(content)
        elif isinstance(content[0], dict):
            path.write_text("".join(json.dumps(record) + "\n" for record in content))
        else:
            DocBin(docs=content, store_user_data=True).to_disk(path := tmp_path / "data.spacy")
        read_content.messages = []
        notify = read_content.messages.append
        return read_gold(path, spacy.blank("en"), ReadOptions(**options), notify=notify)

    return read_content


def with_group(key="sc", spans=((0, 3, "ORG"), (2, 3, "LOC"))):
    doc = spacy.blank("en")(BANK["text"])
    doc.spans[key] = [Span(doc, *span) for span in spans]
    return doc


def arrays(docs):
    return read_examples(Example(doc, doc) for doc in docs)[1]


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ([BANK], {}),
        ([{"tokens": BANK["text"].split(), "ner": [[0, 2, "ORG"], [2, 2, "LOC"]]}], {}),
        (COLUMNS, {"ner_column": "2,3"}),
        (COLUMNS, {"ner_column": "3, 2"}),
        ("word\touter\tinner\n" + COLUMNS, {"ner_column": "outer,inner"}),
        ([with_group()], {}),
        ([with_group("ner")], {}),
    ],
)
def test_every_source_gives_the_same_doc(read, content, options):
    (doc,) = read(content, **options)
    assert (found(doc.ents), found(doc.spans["sc"])) == ({("Bank of Spain", "ORG")}, BOTH)
    assert (doc[3].ent_iob_, read.messages) == ("O", [])
    gold = arrays([doc])
    assert (gold.labels, gold.inner.tolist()) == (("LOC", "ORG"), [[2, 3, 0]])
    assert gold.known_inside.all()


@pytest.mark.parametrize(("n_flat", "is_nested"), [(98, True), (99, False)])
def test_one_entity_in_a_hundred_decides(read, n_flat, is_nested):
    flat = [parse(f"[Ana]PER left {i}") for i in range(n_flat)]
    doc = read([BANK, *flat])[0]
    assert ("sc" in doc.spans, len(doc.ents), bool(read.messages)) == (
        is_nested,
        is_nested,
        not is_nested,
    )
    assert len(gold_spans(doc)) == 2
    doc = read([BANK, *flat], overlap="nested")[0]
    assert found(doc.spans["sc"]) == BOTH


@pytest.mark.parametrize("content", [[BANK], [with_group()]])
def test_the_longest_can_still_be_chosen(read, content):
    (doc,) = read(content, overlap="longest")
    assert (len(doc.ents), len(arrays([doc]).inner), len(gold_spans(doc))) == (1, 0, 2)


def test_crossing_spans_are_a_fault_and_the_rest_is_kept(read):
    record = {**BANK, "label": [[0, 18, "X"], [0, 7, "A"], [5, 13, "B"], [14, 18, "C"]]}
    (doc,) = read([record])
    assert [span.label_ for span in doc.spans["sc"]] == ["X", "C"]
    assert len(read.messages) == 1 and "line 1: spans 0-7 A and 5-13 B cross" in read.messages[0]
    assert arrays([doc]).known_inside.tolist() == [False, False, False, True]
    assert len(gold_spans(doc)) == 4
    with pytest.raises(ValueError, match="cross"):
        read([record], strict=True)


def test_the_first_column_is_outermost_on_the_same_words(read):
    (doc,) = read("Lugo\tB-ORG\tB-LOC\nwon\tO\tO\n", ner_column="2,3")
    (again,) = read([doc])
    for own in (doc, again):
        assert [span.label_ for span in (*own.ents, *own.spans["sc"])] == ["ORG", "ORG", "LOC"]


def test_what_is_not_annotated_inside_is_neither_learnt_nor_judged(read):
    (doc,) = read(COLUMNS.replace("B-ORG\tO", "B-ORG\t-"), ner_column="2,3")
    assert arrays([doc]).known_inside.tolist() == [False, True, True, True]
    predicted = [
        LabelledRange(0, 13, "ORG"),
        LabelledRange(0, 4, "LOC"),
        LabelledRange(5, 7, "LOC"),
    ]
    assert from_doc(doc).can_judge(predicted) == [True, False, True]


def test_another_components_span_group_is_left_alone(read):
    doc = with_group(spans=[(0, 4, "CLAUSE"), (2, 3, "LOC")])
    doc.ents = [Span(doc, 2, 3, "LOC")]
    (flat,) = read([doc])
    assert (found(flat.ents), len(flat.spans["sc"])) == ({("Spain", "LOC")}, 2)
    assert "--spans-key sc" in read.messages[0] and not len(arrays([flat]).inner)
    assert found(read([doc], ner_column="sc")[0].ents) == {(BANK["text"], "CLAUSE")}


def test_examples_may_have_a_span_group_alone():
    assert arrays([with_group()]).all_spans.tolist() == [[0, 3, 1], [2, 3, 0]]
    with pytest.warns(UserWarning, match="cross"):
        arrays([with_group(spans=[(0, 2, "A"), (1, 3, "B")])])


def test_nesting_survives_saving_other_tokens_and_cutting(read, tmp_path):
    (doc,) = read([parse(" ".join(f"[Bank of [Spain]LOC.x{i}]ORG left." for i in range(20)))])
    fine = spacy.blank("en")
    fine.tokenizer = FineTokenizer(fine.vocab)
    assert len(retokenize(doc, fine.make_doc(doc.text)).spans["sc"]) == 40

    (doc,) = read([parse("[Bank of [Spain]LOC]ORG left. " * 20)])
    save_docs([doc], tmp_path / "saved.spacy")
    (saved,) = read_gold(tmp_path / "saved.spacy", fine)
    assert gold_spans(saved) == gold_spans(doc)
    (doc,) = read([parse(" ".join(f"[Bank of [Spain]LOC]ORG left {i} ." for i in range(20)))])
    kept, held, _ = hold_out([[doc]], 0.2, seed=0)
    assert held and len(arrays(kept + held).inner) == 20
