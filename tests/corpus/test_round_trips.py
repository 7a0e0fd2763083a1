"""Random sentences are written in each format, by code that shares nothing with the readers."""

import csv
import io
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

WORDS = st.text("aZñ中#|,;\"'-_=1.🎨", min_size=1, max_size=4) | st.sampled_from(
    ["O", "word", "B-X"]
)
LABELS = st.sampled_from([None, None, "PER", "art-work"])
CHUNK = st.tuples(st.lists(WORDS, min_size=1, max_size=3), LABELS)
CORPUS = st.lists(st.lists(CHUNK, min_size=1, max_size=4), min_size=1, max_size=4)
OPENING = [(["Eva", "Paz"], "PER"), (["ran", "far"], None)]
SCHEMES = {"iob2": "BBII", "bioes": "SBIE", "bilou": "UBIL"}


def tagged(sentence, scheme):
    single, begin, inside, last = SCHEMES[scheme]
    for words, label in sentence:
        letters = begin + inside * (len(words) - 2) + last if len(words) > 1 else single
        for word, letter in zip(words, letters, strict=True):
            yield word, f"{letter}-{label}" if label else "O"


def lines(template):
    return lambda corpus: "\n".join(
        "".join(template.format(i, *token) + "\n" for i, token in enumerate(sentence, 1))
        for sentence in corpus
    )


def spreadsheet(delimiter):
    def write(corpus):
        text = io.StringIO()
        rows = [(i, *token) for i, sentence in enumerate(corpus) for token in sentence]
        csv.writer(text, delimiter=delimiter).writerows([("sentence_id", "word", "tag"), *rows])
        return text.getvalue()

    return write


def token_lists(corpus):
    columns = (zip(*sentence, strict=True) for sentence in corpus)
    return "\n".join(json.dumps({"tokens": words, "ner_tags": tags}) for words, tags in columns)


WRITERS = {
    "spaces": lines("{1} {2}"),
    "tabs": lines("{1}\t{2}"),
    "conllu": lines("{0}\t{1}\t_\tX\t_\t_\t_\t_\t_\tNE={2}"),
    "csv": spreadsheet(","),
    "semicolons": spreadsheet(";"),
    "pipes": lambda corpus: "\n".join(" ".join(map("|".join, sentence)) for sentence in corpus),
    "token lists": token_lists,
}


def expected(corpus):
    return " / ".join(
        " ".join(f"[{' '.join(words)}]{label}" if label else " ".join(words) for words, label in s)
        for s in corpus
    )


@pytest.mark.parametrize("form", WRITERS)
@settings(derandomize=True, deadline=None, max_examples=60)
@given(corpus=CORPUS, scheme=st.sampled_from(list(SCHEMES)))
def test_token_formats(read, form, corpus, scheme):
    corpus = [OPENING, *corpus]
    reading = read(WRITERS[form]([list(tagged(sentence, scheme)) for sentence in corpus]))
    assert (reading.shown, reading.messages) == (expected(corpus), "")


@settings(derandomize=True, deadline=None, max_examples=60)
@given(corpus=CORPUS, gap=st.sampled_from([" ", "  ", "\n"]))
def test_span_formats(read, corpus, gap):
    records = []
    for sentence in corpus:
        text, spans = "", []
        for words, label in sentence:
            phrase = " ".join(words)
            spans += [[len(text), len(text) + len(phrase), label]] * bool(label)
            text += phrase + gap
        records.append({"text": text, "label": spans, "keep_copy": True})
    docs = read("\n".join(map(json.dumps, records)), strict=True).docs
    found = [[[e.start_char, e.end_char, e.label_] for e in doc.ents] for doc in docs]
    assert [doc.text for doc in docs] == [record["text"] for record in records]
    assert found == [record["label"] for record in records]
