"""What templates read, checked by name."""

import numpy as np
import pytest
import spacy
from spacy.tokens import Doc
from spacy.training import Example
from spacy.vectors import Vectors

from spacy_nerstack.doc_io.doc_reader import read_examples
from spacy_nerstack.features import templates
from spacy_nerstack.features.attributes import Attributes
from spacy_nerstack.features.feature_names import FeatureNamer
from spacy_nerstack.features.floret import Floret, sum_vectors
from spacy_nerstack.features.gazetteer import word_list_table
from spacy_nerstack.features.lexicon import analyser_table
from spacy_nerstack.features.resources import Resources
from spacy_nerstack.joint.emissions import MAX_POS, tag_columns
from spacy_nerstack.sequences.line_starts import LineStarts


def fired(template, *texts, ents=None, leave_out=False, **resources):
    """For each token, the values of the features that the template makes."""
    vocab = spacy.blank("xx").vocab
    docs = [Doc(vocab, text.split(), ents=ents) for text in texts]
    batch, gold = read_examples(Example(doc, doc) for doc in docs)
    resources = Resources.count(batch, gold, line_starts=LineStarts.SEGMENT, **resources)
    attributes = Attributes(templates.attribute_names([template]), resources)
    values = attributes.of_batch(batch, None, resources.doc_folds.of(batch) if leave_out else None)
    plan = templates.make_plans([template], attributes, caseless=False).whole
    keys, starts = templates.active_features((plan, plan), *values[:2], values.caseless)
    namer = FeatureNamer([template], batch.words, resources)
    names = [namer.name(key) for key in keys.tolist()]
    names = ["&".join(part.partition("=")[2] for part in name.split(" & ")) for name in names]
    return [" ".join(part) for part in np.split(names, starts[1:-1])]


@pytest.mark.parametrize(
    ("template", "text", "expected"),
    [
        ("lower", "Ελλάς İZMİR", ["ελλάσ", "izmir"]),
        ("shape", "Żółć ПРИВЕТ 3,14 हिन्दी カタかな 🚣", ["Xx", "X", "d,d", "a", "アあ", "☺"]),
        ("long_shape", "McDonald", ["XxXxxxx"]),
        (
            "kind",
            "Oslo UN iPod of 東京 4x4 ,",
            ["Title", "UPPER", "MiXed", "lower", "uncased", "number", "other"],
        ),
        ("suffix3", "Rowing an", ["ing", ""]),
        ("ngram3", "Rowing", ["owi win"]),
        (
            "lower[-1]+shape+kind[1]",
            "in Oslo",
            ["(sentence edge)&x&Title", "in&Xx&(sentence edge)"],
        ),
        ("run_last", "at New York Times now", ["", "times", "times", "times", ""]),
        ("chain_first", "at Bank of Chad", ["", "", "bank", "bank"]),
        ("mention_first", "see Mira Holt or Holt", ["", "", "holt", "", "mira"]),
        ("quotation", 'a " b . c " d "', ["", "opens", *["inside"] * 3, "closes", "", ""]),
        ("quotation", "「 读 《 梦 》 」", ["", "", "opens", "inside", "closes", ""]),
        ("enclosed", 'a " b " ( c )', ["", "", "in quotes", "", "", "in brackets", ""]),
    ],
)
def test_attribute_values(template, text, expected):
    assert fired(template, text) == expected


def test_a_masked_number_is_still_known_to_be_repeated_in_its_doc():
    texts = "9.50 1 7.25 9.50 1 9.50", "7.25 due due"
    assert len(set(fired("lower", *texts)[2:4])) == 1
    assert fired("repeated", *texts) == ["first time", "", "", "again", "", "last time", "", "", ""]


def test_a_doc_is_never_described_by_its_own_annotation():
    corpus = {"ents": ["O", "B-LOC"]}
    texts = "in Oslo", "to Oslo", "in Bergen"
    assert fired("usual_entity", *texts, **corpus)[5] == "mostly LOC"
    left_out = fired("usual_entity", *texts, **corpus, leave_out=True)
    assert left_out == ["never", "mostly LOC", "unseen", "mostly LOC", "never", "unseen"]


def test_word_lists_match_the_longest_phrase_in_any_case():
    table = word_list_table("cities", [["New", "York"], ["New", "York", "City", "Hall"], ["Oslo"]])
    found = fired("listed", "NEW YORK City and oslo New", word_lists=[table])
    assert found == ["B-cities", "L-cities", *["not in cities"] * 2, "U-cities", "not in cities"]


def test_an_analyser_gives_candidate_tags():
    table = analyser_table({"rows": ["VERB", "NOUN"]})
    assert fired("analysis", "Rows on", analyser=table) == ["NOUN VERB", ""]
    assert fired("analyses", "Rows on", analyser=table) == ["NOUN|VERB", "no analysis"]


@pytest.mark.parametrize("template", ["lower[3]", "colour", "lower+", "kind+kind+kind+kind"])
def test_bad_templates_are_named(template):
    with pytest.raises(ValueError, match="feature template"):
        templates.parse([template])


def test_every_pos_tag_has_its_own_pair_of_columns():
    assert len(np.unique(tag_columns(MAX_POS + 1, shared=True), axis=0)) == MAX_POS + 1


@pytest.mark.parametrize("hash_count", [1, 2, 4])
def test_floret_kernel_agrees_with_spacy(hash_count):
    table = np.random.default_rng(0).normal(size=(997, 16)).astype("f")
    settings = Floret(3, 5, hash_count, 2166136261, "<", ">")
    vectors = Vectors(data=table, mode="floret", **settings._asdict())
    words = [
        "a",
        "Oslo",
        "fourteen-bytes",
        "東京都渋谷区",
        "megszentségteleníthetetlenségeskedéseitekért",
    ]
    ours, theirs = sum_vectors(words, table, settings), vectors.get_batch(words)
    unit = [rows / np.linalg.norm(rows, axis=1, keepdims=True) for rows in (ours, theirs)]
    np.testing.assert_allclose(*unit, atol=1e-5)
