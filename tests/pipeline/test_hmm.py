import pytest
import spacy
from spacy.tokens import Span
from spacy.training import Example

from spacy_nerstack.doc_io.gold import without_annotation
from spacy_nerstack.hmm.transformation import Transformation
from spacy_nerstack.storage import container
from tests.pipeline.stacks import respelt

TEXT = "Mira Holt flew  to New York."
KNOWN = "Marta Velden flew  to New York."  # The sample has these names.


def fit(sample, initialize=None, **config):
    nlp = spacy.blank("en")
    examples = [Example(without_annotation(doc), doc) for doc in sample["train"]]
    nlp.add_pipe("nerstack_hmm", config=config).initialize(lambda: examples, **initialize or {})
    return nlp


def test_it_leaves_docs_alone_until_asked(sample):
    nlp = fit(sample)
    doc = nlp(TEXT)
    assert not doc.has_annotation("ENT_IOB")
    assert not doc.user_data
    tags = nlp.get_pipe("nerstack_hmm").member_tags(doc)
    assert tags["suffixes"] == ["B-PER", "L-PER", "O", "", "O", "B-LOC", "L-LOC", "O"]
    assert [d._.member_tags for d in fit(sample, store_tags=True).pipe([TEXT])] == [tags]


def test_one_member_sets_entities_around_presets(trained):
    nlp = spacy.load(trained("hmm"))
    assert [(e.text, e.label_) for e in nlp(TEXT).ents] == [
        ("Mira Holt", "PER"),
        ("New York", "LOC"),
    ]
    assert [doc.ents for doc in nlp.pipe(["", " "])] == [(), ()]
    doc = nlp.make_doc(TEXT)
    doc.set_ents([Span(doc, 6, 7, "X", kb_id="Q1")], default="unmodified")
    assert [(ent.text, ent.kb_id_) for ent in nlp(doc).ents] == [("Mira Holt", ""), ("York", "Q1")]


def test_a_member_for_one_label_sets_only_that_label(sample):
    nlp = fit(sample, members=["per_label"], entities_from="per_label:LOC")
    assert [(ent.text, ent.label_) for ent in nlp(TEXT).ents] == [("New York", "LOC")]


def test_a_registered_transformation_of_words_and_tags(sample, tmp_path):
    @spacy.registry.misc("tests.Reversed.v1")
    def make():
        return Transformation(words=lambda w: w[::-1], tags=lambda _, tags: [t[::-1] for t in tags])

    mine = {"mine": {"@misc": "tests.Reversed.v1"}}
    fit(sample, members=["mine", "prefixes"], transformations=mine, entities_from="mine").to_disk(
        tmp_path
    )
    nlp = spacy.load(tmp_path)
    for gold in sample["test"]:
        tags = nlp.get_pipe("nerstack_hmm").member_tags(gold)
        assert [tag[::-1] for tag in tags["mine"]] == tags["prefixes"]
    assert "New York" in [ent.text for ent in nlp(TEXT).ents]


@pytest.mark.parametrize("rewrite", [str.lower, str.upper])
def test_a_doc_in_one_case_is_tagged_as_in_its_usual_case(sample, rewrite):
    nlp = fit(sample, entities_from="suffixes")
    mixed = "Marta Velden flew to new york."
    texts = ["", KNOWN, rewrite(KNOWN), mixed, "42", rewrite(KNOWN)]
    found = [[(e.start, e.end, e.label_) for e in doc.ents] for doc in nlp.pipe(texts)]
    assert found[1] == found[2] == found[5] == [(0, 2, "PER"), (5, 7, "LOC")]
    plain = fit(sample, {"restore_case": False}, entities_from="suffixes")
    assert found[3] == [(e.start, e.end, e.label_) for e in plain(mixed).ents] == [(0, 2, "PER")]
    assert [(e.start, e.end, e.label_) for e in plain(rewrite(KNOWN)).ents] != found[1]


def test_a_corpus_in_lower_case_reads_capitals_and_leaves_lower_case_alone(sample):
    docs = [respelt(doc, str.lower) for doc in sample["train"]]
    nlp = fit({"train": docs}, entities_from="suffixes")
    assert not nlp.get_pipe("nerstack_hmm").ensemble.truecaser.lower_case
    assert [ent.text for ent in nlp(KNOWN.upper()).ents] == ["MARTA VELDEN", "NEW YORK"]


def test_word_lists_are_saved_with_the_model(sample, tmp_path):
    towns = [ent.text for doc in sample["train"] for ent in doc.ents if ent.label_ == "LOC"]
    file = tmp_path / "towns.txt"
    file.write_text("\r\n".join([*towns, "", "Qwzx"]), "utf-8-sig")
    fit(sample, {"word_lists": [str(file)]}, entities_from="suffixes").to_disk(tmp_path / "model")
    file.unlink()
    nlp = spacy.load(tmp_path / "model")
    assert nlp("I like Qwzx.")[2].ent_type_ == "LOC" != nlp("I like Vwzx.")[2].ent_type_
    with pytest.raises(ValueError, match="Cannot read the word list"):
        fit(sample, {"word_lists": [str(file)]})


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"members": []}, "at least one"),
        ({"members": ["identity + smooth"]}, "uses 'smooth'"),
        ({"members": ["a = bilou", "a = shapes"]}, "Two members"),
        ({"entities_from": "nobody"}, "the members are suffixes"),
        ({"members": ["per_label"], "entities_from": "per_label:GENE"}, "per_label:LOC"),
        ({"transformations": {"mine": {"@misc": "spacy-nerstack.Identity.v1"}}}, "No member uses"),
        ({"beam": 0.5}, "beam is 0.5"),
        ({"train_share": 85}, "train_share is 85"),
        ({"transformations": {"smoothed": {"affix_length": 99}}}, "affix length is 99"),
    ],
)
def test_bad_settings(sample, config, message):
    with pytest.raises(ValueError, match=message):
        fit(sample, **config)


def make_chain(parents):
    parents[:] = range(-1, len(parents) - 1)


def test_counts_that_do_not_fit_are_refused(trained):
    pipe = spacy.load(trained("hmm")).get_pipe("nerstack_hmm")
    saved = pipe.to_bytes()
    for damage in (
        lambda state, member: state["trees"].pop(),
        lambda state, member: state["trees"][0]["keys"].fill(1),
        lambda state, member: state["trees"][0]["parents"].fill(0),
        lambda state, member: state["trees"][0]["parents"].fill(-1),
        lambda state, member: state["trees"][0].update(keys=None),
        lambda state, member: make_chain(state["trees"][0]["parents"]),
        lambda state, member: state["truecaser"]["states"].fill(20),
        lambda state, member: state["fingerprints"].clear(),
        lambda state, member: state.update(lower_case_keys=["the"]),
        lambda state, member: member["emissions"][:, 0].fill(len(state["trees"][0]["keys"])),
        lambda state, member: state["labels"].pop(),
        lambda state, member: state["members"].append(member),
        lambda state, member: member["tags"].pop(),
        lambda state, member: member["trigrams"].fill(4000),
        lambda state, member: member["emissions"].fill(-1),
        lambda state, member: member.update(states=member["states"][:5]),
        lambda state, member: member.update(emissions=member["emissions"].astype("f")),
        lambda state, member: member.update(trigrams=None),
    ):
        state, _ = container.unpack(pipe.kind, saved)
        damage(state, state["members"][0])
        with pytest.raises(ValueError, match="Cannot load the model"):
            pipe.from_bytes(container.pack(pipe.kind, state))
    assert pipe.to_bytes() == saved
