import pytest
import spacy
from spacy.tokens import Doc

from spacy_nerstack.doc_io.doc_reader import read_docs

VOCAB = spacy.blank("xx").vocab
WHITESPACE = {"_": " ", "¶": "\n\n"}


def make_doc(text, starts=None, ents=None):
    words = [WHITESPACE.get(word, word) for word in text.split()]
    marks = starts and [{"1": True, "0": False, "?": None}[mark] for mark in starts]
    return Doc(VOCAB, words, sent_starts=marks, ents=ents and ents.split())


def shown(batch):
    """The words, with ‖ before each segment and | before each other sentence."""
    bars = dict.fromkeys(batch.sentences.tolist(), "|") | dict.fromkeys(
        batch.segments.tolist(), "‖"
    )
    return " ".join(bars.get(t, "") + batch.words[word] for t, word in enumerate(batch.word_ids))


@pytest.mark.parametrize(
    ("doc", "expected"),
    [
        (make_doc("a . b ! ? c 。 d"), "‖a . |b ! ? |c 。 |d"),
        (make_doc("_ a . _ b"), "‖a . |b"),
        (make_doc("a . b c", "1001"), "‖a . b ‖c"),
        (make_doc("a . b . c", "1?0??"), "‖a . b . |c"),
        (make_doc("a _ b", "110"), "‖a ‖b"),
        (make_doc("a ¶ _ b _ c", "100000"), "‖a ‖b c"),
        (make_doc("a b c", "111", "B-X I-X O"), "‖a b ‖c"),
        (make_doc("a _ b", None, "O B-X O"), "‖a ‖b"),
    ],
)
def test_where_sentences_start(doc, expected):
    assert shown(read_docs([doc]).batch) == expected


def test_entities_that_will_be_overwritten_move_no_start():
    doc = make_doc("a b _ c", "1100", "B-X I-X B-X O")
    assert shown(read_docs([doc], keep_entities=False).batch) == "‖a ‖b c"


def test_docs_without_words_keep_their_place():
    reading = read_docs([make_doc(text) for text in ("", "a _ .", "_ ¶", "b", "")])
    assert reading.batch.docs.tolist() == [0, 0, 2, 2, 3, 3]
    assert reading.token_indices.tolist() == [0, 2, 5]
    assert shown(reading.batch) == "‖a . ‖b"
