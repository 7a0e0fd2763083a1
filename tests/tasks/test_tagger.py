"""`Tagger`, against the Docs that `nlp.pipe` gives."""

import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import spacy

from spacy_nerstack import Tagger
from spacy_nerstack.doc_io import chunk_tokenizer
from spacy_nerstack.tasks.entities import Entities

ODD = ["", " ", "\n\nOslo  and\tLisbon \n", "Zoe\u0301 Holt, e.g. in Oslo :) ", "x" * 300]


def by_pipe(nlp, texts):
    return [
        [(ent.start_char, ent.end_char, ent.label_, ent._.confidence) for ent in doc.ents]
        for doc in nlp.pipe(texts)
    ]


@pytest.mark.parametrize("config, name", [("ner", "nerstack_joint"), ("stack", "nerstack_stacker")])
def test_a_cutoff_equals_the_setting_and_changes_nothing(trained, sample, config, name):
    nlp, texts = spacy.load(trained(config)), ["", *(doc.text for doc in sample["test"]), " "]
    tagger, usual = Tagger(nlp), by_pipe(nlp, texts)
    for cutoff in (0.0, 0.9):
        own = spacy.load(trained(config), config={f"components.{name}.cutoff": cutoff})
        assert tagger.find(texts, cutoff).rows(len(texts)) == by_pipe(own, texts) != usual
    assert tagger.find(texts).rows(len(texts)) == by_pipe(nlp, texts) == usual


@pytest.mark.parametrize("kind", ["joint", "stack", "hmm"])
def test_our_pipelines_make_no_doc_and_learn_no_word(trained, sample, kind, monkeypatch):
    nlp, texts = spacy.load(trained(kind)), [*ODD, *(doc.text for doc in sample["test"])]
    tagger, size = Tagger(nlp), len(nlp.vocab.strings)
    with monkeypatch.context() as patch:
        patch.setattr(tagger, "annotate", None)
        found = tagger.find(texts)
    assert len(nlp.vocab.strings) == size
    np.testing.assert_equal(found, tagger.entities(nlp.pipe(texts)))


def test_threads_share_one_while_it_forgets_chunks(trained, sample, monkeypatch):
    monkeypatch.setattr(chunk_tokenizer, "_REMEMBERED_CHUNKS", 50)
    tagger, choice = Tagger(trained("ner")), random.Random(0)
    words = [token.text for doc in sample["test"] for token in doc]
    texts = [
        " ".join(word + choice.choice(["", "", f",{i}"]) for word in choice.sample(words, 30))
        for i in range(200)
    ]
    chunks = tagger.scan.__self__
    strings = set(chunks._tokenizer.vocab.strings)
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda text: tagger.find([text]).rows(1)[0], texts))
    assert found == by_pipe(spacy.load(trained("ner")), texts)
    assert len(chunks._layouts) < 300
    assert set(chunks._tokenizer.vocab.strings) == strings


def test_tables_give_and_take_the_columns_as_they_are(trained):
    tagger, texts = Tagger(trained("ner")), [None, "Marta Velden moved to Lisbon."]
    for column in (texts, pd.Series(texts, index=[7, 3]), pl.Series(texts), pa.array(texts)):
        assert tagger.tag(column)["text_index"].tolist() == [1, 1]
    for found in (tagger.tag(texts), tagger.tag([])):
        assert list(pd.DataFrame(found)) == ["text_index", "start", "end", "label", "confidence"]
        assert pl.DataFrame(found).schema["label"] == pl.String
        assert pa.table(found)["label"].type == pa.string()
    assert tagger.tag(texts[1])["label"].tolist() == ["PER", "LOC"]
    for bad in ([3], pd.DataFrame({"text": texts})):
        with pytest.raises(ValueError, match=r"must be strings|one column"):
            tagger.tag(bad)


def test_any_pipeline_gives_columns_but_only_ours_take_a_cutoff():
    nlp = spacy.blank("xx")
    nlp.add_pipe("entity_ruler").add_patterns([{"label": "LOC", "pattern": "Oslo"}])
    *columns, confidences = Tagger(nlp).tag(["No.", "In Oslo"]).values()
    assert [column.tolist() for column in columns] == [[1], [3], [7], ["LOC"]]
    assert np.isnan(confidences).all()
    with pytest.raises(ValueError, match="to take a cutoff"):
        Tagger(nlp).tag(["Oslo"], 0.5)


def test_renaming_drops_the_empty_label_and_repeats():
    entities = Entities.of_rows(
        [[(0, 1, "A", 0.9), (0, 1, "B", 0.5)], [(0, 1, "B", 0.7), (2, 3, "C", 1)]]
    )
    renamed = entities.renamed({"A": "X", "B": "X", "C": ""}.get)
    assert renamed.rows(2) == [[(0, 1, "X", 0.9)], [(0, 1, "X", 0.7)]]
