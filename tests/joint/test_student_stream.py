"""The arrays of a student's stream, against the Doc reader and against plain string search."""

import random

import numpy as np
import spacy
from spacy.tokens import Doc
from spacy.training import Example

from spacy_nerstack.doc_io.doc_reader import read_docs, read_examples
from spacy_nerstack.features.lexicon import CorpusCounts
from spacy_nerstack.joint.training.labelled_text import LabelledText
from spacy_nerstack.sequences.copies import KnownText

LABELS = ("LOC", "MISC", "ORG", "PER")


def read(docs):
    return read_examples([Example(doc, doc) for doc in docs], labels=LABELS)


def as_text(docs):
    return LabelledText.of_gold(*read(docs), np.ones(len(docs), np.int64))


def contents(text):
    batch = text.batch
    arrays = batch.docs, batch.sentences, batch.segments, text.spans, text.known
    return [batch.words[i] for i in batch.word_ids], *(array.tolist() for array in arrays)


def test_joined_parts_equal_the_whole(sample):
    docs = sample["train"]
    parts = [as_text(docs[start : start + 3]) for start in range(0, len(docs), 3)]
    assert contents(LabelledText.joined(parts)) == contents(as_text(docs))


def test_leaving_out_sentences_equals_never_having_had_them(sample):
    choice, docs, kept = random.Random(0), [], []
    for doc in sample["train"]:
        chosen = [s for i, s in enumerate(doc.sents) if not i or choice.random() < 0.5]
        kept += [token.sent in chosen for token in doc]
        docs.append(Doc.from_docs([sentence.as_doc() for sentence in chosen]))
    assert contents(as_text(sample["train"]).only(np.array(kept))) == contents(as_text(docs))


def test_an_entity_across_a_cut_is_unknown():
    doc = Doc(spacy.blank("en").vocab, list("abcd"), ents=["O", "B-PER", "I-PER", "B-LOC"])
    text = as_text([doc]).without_spans_across(np.array([0, 2, 3, 4]))
    assert (text.spans.tolist(), text.known.tolist()) == ([[3, 4, 0]], [True, False, False, True])


def test_the_commonest_words_keep_their_counts(sample):
    batch, gold = read(sample["train"])
    counts = CorpusCounts.of(batch, gold, 1 + np.arange(len(gold.covered)) % 10)
    whole = counts.table(LABELS, gold.pos_labels)
    counts.keep_commonest(50)
    cut = counts.table(LABELS, gold.pos_labels)
    assert cut.index.size == 50 < whole.index.size
    for layer in range(11):
        assert (cut.look_up(cut.index.keys, layer) == whole.look_up(cut.index.keys, layer)).all()


def test_copies_are_found_across_tokens_case_and_scripts():
    nlp = spacy.blank("en")
    long = "The ferry from Porto , it seems , did n't reach Aveiro before the storm ."
    chinese = "浙商银行企业信贷部叶老桂博士则从另一个角度进行了解读。"
    annotated = KnownText(
        read_docs([nlp(f"{long} Country : Spain ."), nlp("play jazz"), nlp(chinese)]).batch
    )
    texts = {
        "Rain fell. The ferry from Porto, it seems, DIDN'T reach Aveiro before the storm. Go.": [
            False,
            True,
            False,
        ],
        "The ferry from Porto, it seems, didn't reach Aveiro before the wedding.": [False],
        "Country: Spain. The patient came in on a Monday with a cough.": [False, False],
        "Play jazz!": [True],
        f"今天 。 {' '.join(chinese)}": [False, True],
        "!": [False],
    }
    for text, expected in texts.items():
        batch = read_docs([nlp(text)]).batch
        assert (
            annotated.copies_in(batch, partial=True)[batch.sentences[:-1]].tolist() == expected
        ), text
