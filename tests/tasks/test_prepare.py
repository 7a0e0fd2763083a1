"""Annotation from Python, and what `train` reads and builds on the way to a model."""

import json
import random

import numpy as np
import pytest
import spacy
from spacy.language import Language
from spacy.tokens import DocBin

from spacy_nerstack import read_gold, train
from spacy_nerstack.corpus.annotated_text import AnnotatedText, Source
from spacy_nerstack.corpus.formats import detection
from spacy_nerstack.corpus.record import LabelledRange
from spacy_nerstack.corpus.tokens import join_words
from spacy_nerstack.doc_io.gold import from_doc, to_doc
from spacy_nerstack.tasks.train.run import train_into

QUIETLY = {"model": "hmm", "show": lambda line: None}


def model_of(data, **settings):
    return train(data, **QUIETLY, **settings).get_pipe("nerstack_hmm").to_bytes()


@pytest.fixture
def pairs(sample):
    return [(d.text, [(e.start_char, e.end_char, e.label_) for e in d.ents]) for d in sample["dev"]]


@pytest.fixture
def export(pairs, tmp_path):
    lines = (json.dumps({"text": text, "label": spans}) for text, spans in pairs)
    (path := tmp_path / "a.jsonl").write_text("\n".join(lines))
    return path


def test_pairs_train_as_their_file_does(pairs, export):
    as_in_spacy = (
        (text, {"entities": [(np.int64(a), b, c) for a, b, c in spans]}) for text, spans in pairs
    )
    assert model_of(pairs) == model_of(as_in_spacy) == model_of(export)
    assert model_of(pairs[3:], dev=pairs[:3]) != model_of(pairs)


def test_docs_train_as_their_file_does_and_are_not_changed(sample, tmp_path):
    DocBin(docs=sample["dev"], store_user_data=True).to_disk(tmp_path / "a.spacy")
    before = [doc.to_bytes() for doc in sample["dev"]]
    assert model_of(iter(sample["dev"])) == model_of(tmp_path / "a.spacy")
    assert [doc.to_bytes() for doc in sample["dev"]] == before


@pytest.mark.parametrize(
    "bad", [("Oslo",), (None, []), ("Oslo", [(0, 4)]), ("Oslo", {}), "a.conll", 5]
)
def test_a_bad_pair_is_named(pairs, bad):
    with pytest.raises(ValueError, match=r"the given texts, pair 2: it is not \(text"):
        train([pairs[0], bad], **QUIETLY)


def test_a_pairs_faulty_span_is_reported_as_a_files_is(pairs, capsys):
    train([*pairs, ("Oslo", [(0, 9, "LOC")])], **QUIETLY)
    assert f"pair {len(pairs) + 1}: span 0-9 is empty or outside" in capsys.readouterr().err


def test_train_parses_a_file_once_and_builds_two_pipelines(export, tmp_path, monkeypatch):
    calls, parse, build = [], detection.open_inputs, Language.__init__
    monkeypatch.setattr(detection, "open_inputs", lambda *a: calls.append("file") or parse(*a))
    monkeypatch.setattr(Language, "__init__", lambda *a, **k: calls.append("nlp") or build(*a, **k))
    train_into(tmp_path / "out", export, lang="en", **QUIETLY)
    assert calls == ["nlp", "file", "nlp"]


def test_other_annotation_of_docs_reaches_the_training_files(tmp_path):
    doc = spacy.blank("xx")(" ".join(f"Eva ran {i} miles ." for i in range(40)))
    doc.ents, doc.cats = (
        [spacy.tokens.Span(doc, i, i + 1, "PER", kb_id="Q1") for i in range(0, 200, 5)],
        {"sport": 1},
    )
    doc.spans["verbs"] = [doc[i : i + 1] for i in range(1, 200, 5)]
    for token in doc:
        token.lemma_ = token.text.upper()
    train_into(tmp_path, [doc], **QUIETLY)
    parts = read_gold(tmp_path / "train.spacy", spacy.blank("xx"))
    assert len(parts) > 2 and all(part.cats == {"sport": 1} for part in parts)
    assert {token.lemma_ == token.text.upper() for part in parts for token in part} == {True}
    assert [span.text for part in parts for span in part.spans["verbs"]] == ["ran"] * 40
    assert [ent.kb_id_ for part in parts for ent in part.ents] == ["Q1"] * 40


@pytest.mark.parametrize("seed", range(20))
def test_a_text_keeps_its_annotation_through_cutting_and_docs(seed):
    choice, vocab = random.Random(seed), spacy.vocab.Vocab()
    text, tokens = join_words([f"w{i}" for i in range(30)], None)
    inside_words = [
        at
        for start, end in zip(tokens.starts, tokens.ends, strict=True)
        for at in (start, start + 1)
    ]
    starts = sorted(choice.sample(inside_words[::7], 4))
    spans = [
        LabelledRange(
            start, tokens.ends[tokens.touching(LabelledRange(start, start + 1, "")).start + 1], "X"
        )
        for start in starts
    ]
    lines = [(start, number) for number, start in enumerate(tokens.starts)]
    whole = AnnotatedText(text, tokens, spans, source=Source("a", "line", lines), weight=2)
    parts = [
        from_doc(to_doc(part, vocab)) for part in whole.split(sorted(choice.sample(range(30), 8)))
    ]
    assert "".join(part.text for part in parts) == text and len(parts) > 1
    assert [part.text[a:b] for part in parts for a, b, _ in part.all_spans] == [
        text[a:b] for a, b, _ in spans
    ]
    assert [part.source.at(start).number for part in parts for start in part.tokens.starts] == list(
        range(30)
    )
    assert {part.weight for part in parts} == {2}
