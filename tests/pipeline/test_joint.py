"""Training and explaining the joint tagger from plain Python."""

import numpy as np
import pytest
import spacy
from spacy.cli.train import train
from spacy.tokens import Doc
from spacy.training import Example
from spacy.util import minibatch
from spacy.vectors import Vectors

from spacy_nerstack.doc_io.doc_reader import read_docs
from spacy_nerstack.doc_io.spacy_internals import save_docs
from spacy_nerstack.joint.emissions import ENTITIES, Inputs
from spacy_nerstack.pipeline.explanation import explain
from spacy_nerstack.sequences import bilou
from tests.conftest import ROOT, UNCALIBRATED

pytestmark = pytest.mark.slow

NAME = "nerstack_joint"


def examples(nlp, docs, ents=lambda token, tag: tag, tags=lambda token: token.tag_, covers=None):
    """Copies of gold Docs, with each token's annotation passed through a function."""
    made = []
    for doc in docs:
        text = {"words": [t.text for t in doc], "sent_starts": [t.is_sent_start for t in doc]}
        iob = [ents(t, f"{t.ent_iob_}-{t.ent_type_}".rstrip("-")) for t in doc]
        gold = Doc(nlp.vocab, **text, ents=iob, tags=[tags(token) for token in doc])
        if covers:
            gold.user_data["nerstack_labels"] = covers
        made.append(Example(Doc(nlp.vocab, **text), gold))
    return made


def fit(nlp, data, config=None, steps=4, **settings):
    pipe = nlp.add_pipe(NAME, config=config or {})
    pipe.initialize(lambda: data, nlp=nlp, **UNCALIBRATED | settings)
    for _ in range(steps):
        nlp.update(data)
    return nlp


def only(*labels):
    return lambda token, tag: tag if token.ent_type_ in labels else "O"


@pytest.fixture
def nlp():
    return spacy.blank("xx")


@pytest.mark.parametrize("coupling", ["joint", "cascade", "independent"])
@pytest.mark.parametrize("learner", ["Likelihood", "SampleRank"])
def test_it_overfits_in_minibatches(nlp, sample, coupling, learner):
    data = examples(nlp, sample["train"][:6])
    config = {"model": {"coupling": coupling}, "learner": {"@misc": f"spacy-nerstack.{learner}.v1"}}
    nlp.add_pipe(NAME, config=config)
    nlp.initialize(lambda: data)
    losses = [nlp.update(batch)[NAME] for _ in range(10) for batch in minibatch(data, 2)]
    scores = nlp.evaluate(data)
    assert sum(losses[-3:]) < sum(losses[:3]) / 3
    assert min(scores["ents_f"], scores["tag_acc"]) > 0.95
    graph = nlp.get_pipe(NAME).fitted.trained.graph
    same, before, after = graph.schema.layout.tables(graph.factors.weights)[1:4]
    assert all(table.any() == (coupling != "independent") for table in (same, before, after))


def test_the_seed_decides_the_model(sample):
    def model(seed):
        nlp = spacy.blank("xx", config={"training": {"seed": seed}})
        return fit(nlp, examples(nlp, sample["dev"]), steps=1).get_pipe(NAME).to_bytes()

    assert model(1) == model(1) != model(2)


def test_one_word_examples_from_offsets(nlp):
    texts = {"I like Oslo.": [(7, 11, "CITY")], "Tom likes New York": [(10, 18, "CITY")]}
    data = [Example.from_dict(nlp.make_doc(t), {"entities": e}) for t, e in texts.items()]
    doc = fit(nlp, data, steps=10)("Tom likes New York")
    assert [(ent.text, ent.label_) for ent in doc.ents] == [("New York", "CITY")]
    assert not doc.has_annotation("TAG")


def test_it_learns_on_the_tokenizers_tokens_where_gold_differs(nlp):
    words, spaces = ["U.S", ".", "likes", "Rio-Mar"], [False, True, True, False]
    gold = Doc(nlp.vocab, words, spaces, tags=list("NPVN"), ents=["O", "O", "O", "B-LOC"])
    fit(nlp, [Example(nlp.make_doc(gold.text), gold)], steps=10)
    assert [len(ent) for ent in nlp(gold.text).ents] == [3]


def test_a_stray_tag_leaves_the_others_universal(nlp, sample):
    fit(nlp, examples(nlp, sample["dev"], tags=lambda t: "odd" if t.text == "." else t.tag_))
    assert [(token.tag_, token.pos_) for token in nlp("The.")] == [("DET", "DET"), ("odd", "")]


def test_pos_is_written_only_for_universal_tags(nlp, sample, trained):
    fit(nlp, examples(nlp, sample["dev"], tags=lambda token: token.tag_[0] + "x"))
    assert [(token.tag_, token.pos_) for token in nlp("The")] == [("Dx", "")]
    doc = spacy.load(trained("joint"))("The  end")
    assert [(t.tag_, t.pos_) for t in doc[:2]] == [("DET", "DET"), ("_SP", "SPACE")]


def test_hundreds_of_pos_tags(nlp, sample):
    data = examples(nlp, sample["train"], tags=lambda token: token.tag_ + token.lower_[-2:])
    assert fit(nlp, data).evaluate(data)["tag_acc"] > 0.9
    assert len(nlp.get_pipe(NAME).pos_labels) > 300


def test_unknown_tokens_are_not_learnt_as_outside(nlp, sample):
    def hidden(token, tag):
        entity = next((e for e in token.doc.ents if e.start <= token.i < e.end), None)
        return tag if (entity.start if entity else token.i) % 3 == 0 else ""

    fit(nlp, examples(nlp, sample["train"], ents=hidden))
    naive = spacy.blank("xx")
    fit(naive, examples(naive, sample["train"], ents=lambda *given: hidden(*given) or "O"))
    ours, theirs = (n.evaluate(examples(n, sample["dev"]))["ents_r"] for n in (nlp, naive))
    assert ours > max(0.6, 2 * theirs)


def test_one_corpus_of_pos_and_one_of_entities(nlp, sample):
    data = examples(nlp, sample["train"][::2], ents=lambda token, tag: "")
    data += examples(nlp, sample["train"][1::2], tags=lambda token: "")
    scores = fit(nlp, data).evaluate(examples(nlp, sample["train"]))
    assert min(scores["ents_f"], scores["tag_acc"]) > 0.75


def test_files_that_cover_different_labels(nlp, sample):
    rest = ["LOC", "MISC", "ORG"]
    people = examples(nlp, sample["train"][::2], ents=only("PER"), covers=["PER"])
    others = examples(nlp, sample["train"][1::2], ents=only(*rest), covers=rest)
    undeclared = examples(nlp, sample["train"][::2], ents=only("PER"))
    undeclared += examples(nlp, sample["train"][1::2], ents=only(*rest))
    half = examples(nlp, sample["train"][::2])  # As many entities of each label, all in one half.
    models = fit(nlp, people + others), *(fit(spacy.blank("xx"), d) for d in (undeclared, half))
    ours, naive, full = (m.evaluate(examples(m, sample["dev"] + sample["test"])) for m in models)
    assert ours["ents_r"] > 1.5 * naive["ents_r"]
    assert ours["ents_f"] > 0.85 * full["ents_f"]
    assert set(nlp.evaluate(people)["ents_per_type"]) == {"PER"}


def test_a_sourced_model_learns_a_new_label_without_forgetting(nlp, sample, tmp_path):
    old = ["LOC", "MISC", "ORG"]
    fit(nlp, examples(nlp, sample["train"], ents=only(*old), covers=old)).to_disk(tmp_path / "old")
    before = nlp.evaluate(examples(nlp, sample["dev"]))["ents_per_type"]
    new = examples(nlp, sample["test"] + sample["train"], ents=only("PER"), covers=["PER"])
    save_docs([example.reference for example in new], tmp_path / "new.spacy")
    config = spacy.util.load_config(ROOT / "configs" / "joint.cfg")
    config["components"][NAME] = {"source": str(tmp_path / "old")}
    config["nlp"]["lang"] = "xx"
    config["paths"]["train"] = config["paths"]["dev"] = str(tmp_path / "new.spacy")
    config.to_disk(tmp_path / "config.cfg")
    train(tmp_path / "config.cfg", tmp_path)
    resumed = spacy.load(tmp_path / "model-last")
    after = resumed.evaluate(examples(resumed, sample["dev"]))["ents_per_type"]
    assert before["PER"]["f"] == 0
    assert after["PER"]["f"] > 0.7
    assert after["LOC"]["f"] > before["LOC"]["f"] - 0.1


def name_corpus(nlp):
    """Made-up names, whose label only an outside resource can tell."""
    rng = np.random.default_rng(0)
    names = ["".join(rng.choice(list("abcdefgh"), 7)).title() for _ in range(300)]
    texts = [["See", name, "now"] for name in names]
    gold = [Doc(nlp.vocab, w, ents=["O", "B-" + "AB"[i % 2], "O"]) for i, w in enumerate(texts)]
    return names, [Example(Doc(nlp.vocab, w), doc) for w, doc in zip(texts, gold, strict=True)]


def unseen_f1(nlp, data, tmp_path):
    nlp.to_disk(tmp_path / "model")
    return spacy.load(tmp_path / "model").evaluate(data[240:])["ents_f"]


def test_word_lists_are_used_and_saved(nlp, tmp_path):
    names, data = name_corpus(nlp)
    (tmp_path / "firms.txt").write_text("\n".join(names[::2]))
    fit(nlp, data[:240], word_lists=[str(tmp_path / "firms.txt")])
    (tmp_path / "firms.txt").unlink()
    assert unseen_f1(nlp, data, tmp_path) > 0.9
    assert "listed=U-firms" in nlp.get_pipe(NAME).describe()


def test_vectors_are_used_and_missed(nlp, tmp_path):
    names, data = name_corpus(nlp)
    for i, name in enumerate(names):
        nlp.vocab.set_vector(name, np.random.default_rng(i).normal(i % 2 * 4 - 2, 1, 8).astype("f"))
    assert unseen_f1(fit(nlp, data[:240]), data, tmp_path) > 0.9
    with pytest.raises(ValueError, match="word vectors that the pipeline lacks"):
        spacy.load(tmp_path / "model", exclude=["vocab"])("See Oslo now")


def test_floret_vectors_are_used(nlp, tmp_path):
    names, data = name_corpus(nlp)
    table = np.zeros((50_000, 8), "f")
    vectors = nlp.vocab.vectors = Vectors(data=table, mode="floret", minn=8, maxn=8, hash_count=1)
    for i, name in enumerate(names):
        row = vectors._get_ngram_hashes(f"<{name}>")[0] % len(table)
        table[row] = np.random.default_rng(i).normal(i % 2 * 4 - 2, 1, 8)
    assert unseen_f1(fit(nlp, data[:240]), data, tmp_path) > 0.9


@pytest.mark.parametrize("source", ["LEMMA", "spans:ruler"])
def test_upstream_annotation_is_used(nlp, tmp_path, source):
    _, data = name_corpus(nlp)
    for example in data[::2]:
        example.predicted[1].lemma_ = "firm"
        example.predicted.spans["ruler"] = [example.predicted[1:2]]
    config = {"model": {"entity_features": {"upstream": [source]}}}
    assert unseen_f1(fit(nlp, data[:240], config), data, tmp_path) > 0.9


@pytest.mark.parametrize("dev_is_train", [False, True])
def test_without_new_dev_data_folds_calibrate_and_all_is_learnt(nlp, dev_is_train):
    data = [Example(e.reference, e.reference) for e in name_corpus(nlp)[1]]
    fit(nlp, data, steps=3, held_out=(lambda nlp: data) if dev_is_train else None)
    assert nlp.evaluate(examples(nlp, [e.reference for e in data]))["ents_f"] > 0.9
    # The labels are noise, which only text that was not learnt can show.
    assert nlp.get_pipe(NAME).fitted.calibration.confidence(np.array([0.99])) < 0.9


@pytest.mark.parametrize("config", ["joint", "ner"])
def test_evidence_adds_up_to_the_lattices_score_difference(trained, sample, config):
    nlp = spacy.load(trained(config))
    pipe = nlp.get_pipe(NAME)
    graph = pipe.fitted.trained.graph

    def score(doc, entities):
        batch = read_docs([doc], keep_entities=False).batch
        spans = [(span.start, span.end, pipe.labels.index(span.label_)) for span in entities]
        tags = bilou.encode(np.array(spans, np.int64).reshape(-1, 3), len(doc))
        pos = [pipe.pos_labels.index(token.tag_) + 1 if token.tag else 0 for token in doc]
        emissions = graph.emissions(Inputs(batch))(ENTITIES, 0, len(doc))
        e, p = np.pad(tags, 1), np.pad(pos, 1)
        move, *links = graph.schema.layout.tables(graph.factors.weights)[:4]
        pairs = (p[1:], e[1:]), (p[:-1], e[1:]), (p[1:], e[:-1])
        total = sum(table[pair].sum() for table, pair in zip(links, pairs, strict=False))
        return total + move[e[:-1], e[1:]].sum() + emissions[range(len(doc)), tags].sum()

    n_explained = 0
    for sentence in (sentence.text for doc in sample["dev"][:3] for sentence in doc.sents):
        doc, found = nlp(sentence), explain(nlp, sentence)
        assert [one.confidence for one in found] == [ent._.confidence for ent in doc.ents]
        for one in found:
            gone = {token.i for span in (one.entity, one.runner_up or []) for token in span}
            other = [ent for ent in doc.ents if gone.isdisjoint(token.i for token in ent)]
            other += [one.runner_up] if one.runner_up else []
            difference = score(doc, doc.ents) - score(doc, other)
            assert sum(w for _, w in one.evidence) == pytest.approx(difference, abs=1e-3)
            assert not any("(rare)" in text for text, _ in one.evidence)
            n_explained += 1
    assert n_explained > 20


def test_a_saved_model_names_the_features_of_common_words_only(trained):
    description = spacy.load(trained("joint")).get_pipe(NAME).describe(5000)
    assert "lower[-1]=in\n" in description
    assert "lower=(rare)" in description


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"model": {"coupling": "loose"}}, "Choose from joint"),
        ({"model": {"entity_features": {"families": ["colour"]}}}, "no feature family 'colour'"),
        ({"learner": {"dropout": 1.0}}, "dropout is 1.0"),
        ({"threshold": 90}, "from 0 to 1"),
        ({"cutoff": -1}, "cutoff is -1"),
    ],
)
def test_bad_settings(nlp, config, message):
    with pytest.raises(ValueError, match=message):
        nlp.add_pipe(NAME, config=config)


@pytest.mark.parametrize(
    ("annotation", "message"),
    [
        ({"ents": [f"B-{i}" for i in range(3001)]}, "3001 entity labels, and the limit is 255"),
        ({"ents": ["B-A"] * 3001, "tags": list(map(str, range(3001)))}, "limit is 3000"),
    ],
)
def test_limits(nlp, annotation, message):
    doc = Doc(nlp.vocab, ["word"] * 3001, **annotation)
    with pytest.raises(ValueError, match=message):
        fit(nlp, [Example(doc, doc)])
