"""`Tagger`, against the Docs that `nlp.pipe` gives."""

import numpy as np
import pytest
import spacy

from spacy_nerstack.tasks.tagger import Entities, Tagger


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
        assert tagger.tag(texts, cutoff).rows(len(texts)) == by_pipe(own, texts) != usual
    assert tagger.tag(texts).rows(len(texts)) == by_pipe(nlp, texts) == usual


def test_any_pipeline_gives_columns_but_only_ours_take_a_cutoff():
    nlp = spacy.blank("xx")
    nlp.add_pipe("entity_ruler").add_patterns([{"label": "LOC", "pattern": "Oslo"}])
    entities = Tagger(nlp).tag(["No.", "In Oslo"])
    assert [column.tolist() for column in entities[:4]] == [[1], [3], [7], ["LOC"]]
    assert np.isnan(entities.confidence).all()
    assert [len(column) for column in Tagger(nlp).tag([])] == [0] * 5
    with pytest.raises(ValueError, match="to take a cutoff"):
        Tagger(nlp).tag(["Oslo"], 0.5)


def test_renaming_drops_the_empty_label_and_repeats():
    entities = Entities.of_rows(
        [[(0, 1, "A", 0.9), (0, 1, "B", 0.5)], [(0, 1, "B", 0.7), (2, 3, "C", 1)]]
    )
    renamed = entities.renamed({"A": "X", "B": "X", "C": ""}.get)
    assert renamed.rows(2) == [[(0, 1, "X", 0.9)], [(0, 1, "X", 0.7)]]
