"""The default model on text that is not tidy news: long entities, line breaks, other cases."""

import random
import textwrap

import numpy as np
import pytest
import spacy
from hypothesis import given, settings
from hypothesis import strategies as st
from spacy.tokens import Doc
from spacy.training import Example

from spacy_nerstack.doc_io.doc_reader import read_docs, read_examples
from spacy_nerstack.joint.training.sampling import PIECE_TOKENS, StepSampler
from spacy_nerstack.sequences.batch import LINE_BREAK, NOTHING, SPACE, TAB
from tests.conftest import UNCALIBRATED

pytestmark = pytest.mark.slow

NAME = "nerstack_joint"
BLANK = spacy.blank("xx")


def made_up(rng, low, high, case=str):
    syllables = [c + v for c in "bdklmnrst" for v in "aeiou"]
    words = ("".join(rng.choices(syllables, k=2)) for _ in range(rng.randint(low, high)))
    return " ".join(map(case, words))


def example(*parts):
    """From strings, and pairs of an entity's text and its label."""
    text, spans = "", []
    for part in parts:
        if isinstance(part, tuple):
            spans.append((len(text), len(text) + len(part[0]), part[1]))
        text += part if isinstance(part, str) else part[0]
    return Example.from_dict(BLANK.make_doc(text), {"entities": spans})


def f1_on_new(make, n_train=80):
    rng, nlp = random.Random(0), spacy.blank("xx")
    data = [make(rng) for _ in range(n_train + 40)]
    nlp.add_pipe(NAME).initialize(lambda: data[:n_train], nlp=nlp, **UNCALIBRATED)
    for _ in range(3):
        nlp.update(data[:n_train])
    return nlp.evaluate(data[n_train:])["ents_f"]


def test_long_entities_of_ordinary_words_with_full_stops():
    def make(rng):
        parts = [made_up(rng, 3, 20)]
        for _ in range(rng.randint(1, 2)):
            quoted = " . ".join(made_up(rng, 6, 60) for _ in range(rng.randint(1, 2)))
            parts += [' " ', (quoted, "QUOTE"), ' " ', made_up(rng, 3, 20)]
        return example(*parts)

    assert f1_on_new(make) > 0.97


@pytest.mark.parametrize("separator", ["\n", "\r\n", "\t"])
def test_a_separator_that_alone_parts_the_entities_is_learnt(separator):
    def make(rng):
        names = [(made_up(rng, 1, 3, str.title), "PER") for _ in range(rng.randint(2, 5))]
        return example("Present:", *(part for name in names for part in (separator, name)))

    assert f1_on_new(make) > 0.97


def test_a_heading_on_the_line_above_is_evidence():
    def make(rng):
        fields = rng.sample(["doctor", "patient", "town"], 3)
        lines = ((f"{name}:\n", (made_up(rng, 1, 1, str.title), name), "\n") for name in fields)
        return example(*(part for line in lines for part in line))

    assert f1_on_new(make) > 0.97


def test_entities_cross_line_breaks_if_they_do_in_training():
    def make(rng):
        address = "\n".join(made_up(rng, 1, 2, str.title) for _ in range(3))
        return example("send it to ", (address, "ADDRESS"), " today")

    assert f1_on_new(make) > 0.97


@pytest.mark.parametrize("config", ["ner", "joint", "stack"])
def test_names_listed_one_a_line_stay_apart(trained, config):
    names = ["Marta Velden", "Tomas Berg", "Mira Holt", "Owen Pryce"]
    # A name's label may be in doubt, which is no matter here.
    low = {f"components.nerstack_{'stacker' if config == 'stack' else 'joint'}.cutoff": 0.25}
    doc = spacy.load(trained(config), config=low)("Present:\n" + "\n".join(names))
    assert [ent.text for ent in doc.ents if ent.start] == names


@pytest.mark.parametrize("config", ["ner", "joint", "stack"])
def test_hard_wrapping_changes_no_entity(trained, sample, config):
    nlp, text = spacy.load(trained(config)), " ".join(t.text for doc in sample["test"] for t in doc)
    wanted = [(ent.start_char, ent.end_char, ent._.confidence) for ent in nlp(text).ents]
    for width in (60, 72, 100):
        doc = nlp(textwrap.fill(text, width, break_on_hyphens=False))
        assert [(ent.start_char, ent.end_char, ent._.confidence) for ent in doc.ents] == wanted


@settings(derandomize=True, deadline=None, max_examples=50)
@given(
    st.lists(st.sampled_from(["a", "word,", "(longer)", "é" * 25, "x" * 140]), max_size=80),
    st.integers(60, 100),
    st.sampled_from(["", "  ", "\t"]),
    st.sampled_from(["\n", "\r\n", " \n"]),
)
def test_no_break_of_a_wrapper_counts(words, width, indent, newline):
    indents = {"initial_indent": indent, "subsequent_indent": indent}
    lines = textwrap.wrap(" ".join(words), width, break_long_words=False, **indents)
    docs = [BLANK("Title\n"), BLANK(newline.join(lines)), BLANK("")]
    assert LINE_BREAK not in read_docs(docs).batch.gaps


def test_what_stands_before_each_token():
    full, unwrapped = "word " * 14, "word " * 40
    doc = BLANK(f"a, b\tc\nd\n\n{full}\ne\nf\n\n{unwrapped}\ng")
    batch = read_docs([doc]).batch
    gaps = dict(
        zip(np.array(batch.words)[batch.word_ids].tolist(), batch.gaps.tolist(), strict=True)
    )
    wanted = [SPACE, NOTHING, SPACE, TAB, LINE_BREAK, SPACE, LINE_BREAK, LINE_BREAK]
    assert [gaps[word] for word in "a,bcdefg"] == wanted


@pytest.mark.parametrize(
    "change", [str.lower, str.capitalize, str.title, str.upper], ids=lambda change: change.__name__
)
def test_case_is_judged_for_each_sentence(trained, change):
    nlp = spacy.load(trained("ner"))
    odd = change("The ministers flew from Lisbon to London on Monday.")
    for before in ("", "Mira Holt joined the Bank of Oslo. "):
        doc = nlp(before + odd)
        assert {"lisbon", "london"} <= {ent.text.lower() for ent in doc.ents}
        assert ("Mira Holt" in [ent.text for ent in doc.ents]) == bool(before)
    assert not nlp("The rain stopped and the roads were opened again.").ents


def test_a_lower_cutoff_buys_recall(trained, sample):
    def scores(**settings):
        nlp = spacy.load(trained("ner"), config={"components": {NAME: settings}})
        return nlp.evaluate([Example(nlp.make_doc(doc.text), doc) for doc in sample["test"]])

    usual, low = scores(), scores(cutoff=0.02)
    assert low["ents_r"] > usual["ents_r"]
    assert low["ents_p"] < usual["ents_p"]
    assert scores(threshold=0.01)["ents_f"] == usual["ents_f"]


@pytest.mark.parametrize("n_outside", [0, 5])
def test_training_steps_cover_each_token_once_and_cut_no_entity(n_outside):
    tags = (["B-X", *["I-X"] * 20] + ["O"] * n_outside) * 100
    doc = Doc(BLANK.vocab, ["a", "."] * (len(tags) // 2), ents=tags)
    batch, gold = read_examples([Example(doc, doc)])
    sampler, rng = StepSampler(batch, gold, np.ones(len(doc), bool)), np.random.default_rng(0)
    starts = []
    for _ in range(2):
        steps = list(sampler.one_pass(rng, 0))
        assert sorted(np.concatenate([tokens for tokens, _ in steps])) == list(range(len(doc)))
        assert max(np.diff(segments).max() for _, segments in steps) < 3 * PIECE_TOKENS
        starts.append({tokens[start] for tokens, segments in steps for start in segments[:-1]})
        assert {tags[start] for start in starts[-1] - {0}} == {"O" if n_outside else "B-X"}
    assert starts[0] != starts[1]
