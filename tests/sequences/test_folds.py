from dataclasses import replace

import numpy as np

from spacy_nerstack.sequences.copies import KnownText, is_later_copy
from spacy_nerstack.sequences.documents import common_texts, number_documents
from spacy_nerstack.sequences.folds import split_folds
from tests.hmm.corpora import text

LONG = "one two three four five six seven eight nine ten eleven twelve"
FIELD = "Country : Spain"


def own_text(number):
    return " ".join(f"w{number}-{k}" for k in range(20))


def docs(*documents):
    batch = text(*(sentence for sentences in documents for sentence in sentences))
    return replace(batch, docs=batch.sentences[np.cumsum([0, *map(len, documents)])])


def by_sentence(batch, per_token):
    return per_token[batch.sentences[:-1]].tolist()


def test_copies_are_long_sentences_or_fill_their_doc():
    batch = docs([FIELD, LONG, own_text(0)], [FIELD, LONG, own_text(1)], [FIELD, "hello"])
    tags = np.zeros(len(batch), np.int32)
    assert by_sentence(batch, is_later_copy(batch, tags)) == [0, 0, 0, 0, 1, 0, 1, 0]
    assert by_sentence(batch, KnownText(text(FIELD, LONG)).copies_in(batch)) == [
        0,
        1,
        0,
        0,
        1,
        0,
        1,
        0,
    ]
    tags[batch.sentences[4]] = 4  # Another annotation is new evidence.
    assert by_sentence(batch, is_later_copy(batch, tags)) == [0, 0, 0, 0, 0, 0, 1, 0]


def test_copies_of_a_doc_join_its_fold():
    documents = [[f"short {number}", own_text(number)] for number in range(6)]
    folds = split_folds(docs(*documents, *documents[::-1]), 3)
    expected = [0, 0, 1, 1, 2, 2, 2, 2, 1, 1, 0, 0]
    assert np.argmax(folds, axis=0).tolist() == np.repeat(expected, 2).tolist()


def test_a_word_counts_once_in_each_different_document():
    batch = docs(["a b", "a"], ["a b", "a"], ["b c", "d"], ["c b"], ["d"])

    def common(ids, least):
        return common_texts(batch.words, batch.word_ids, number_documents(batch, ids), least)

    assert [common(None, least) for least in (2, 3, 4)] == [{"b", "c", "d"}, {"b"}, set()]
    assert common(np.array([5, 6, 7, 7, 8]), 2) == {"b", "d"}
