"""What somebody who has a saved model can learn of its training text."""

import hashlib
import json
import random
import zlib
from itertools import pairwise, product
from pathlib import Path

import numpy as np
import pytest
import spacy
from spacy.training import Example
from spacy.vectors import Vectors

from spacy_nerstack import ReadOptions, distill, explain, train
from spacy_nerstack.corpus.suggestions import MARK_KEY
from spacy_nerstack.doc_io.doc_reader import read_docs
from spacy_nerstack.features import spelling, templates
from spacy_nerstack.features.numbers import MASK, NumberMask
from spacy_nerstack.hmm.word_paths import CLASS_DEPTH, SpeltWords
from spacy_nerstack.joint import student
from spacy_nerstack.sequences.copies import fingerprints
from spacy_nerstack.sequences.documents import number_documents
from tests.conftest import ROOT, SPLITS
from tests.nested.corpus import parse
from tests.privacy.letters import columns, secrets, sentences, write_spans

pytestmark = pytest.mark.slow

JOINT = "nerstack_joint"
EVERY_NUMBER = [str(number) for number in range(10_000, 100_000)]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(student, "WANTED_TOKENS", 15_000)


def quietly(files, **settings):
    return train(files, lang="xx", show=lambda line: None, **settings)


def unpacked(nlp):
    return b"".join(zlib.decompress(pipe.to_bytes()[12:]) for _, pipe in nlp.pipeline)


def readable(nlp, pairs):
    saved = unpacked(nlp).lower()
    return [word for pair in pairs for word in pair if word.lower().encode() in saved]


def write_records(path, texts, **fields):
    Path(path).write_text("".join(json.dumps(parse(text) | fields) + "\n" for text in texts))
    return path


def write_letters(form):
    """Returns the file or folder, and the settings for reading it."""
    if form == "spans":
        return write_spans("letters.jsonl", secrets()), {}
    Path("in").mkdir()
    if form == "suggestions":
        for i, pair in enumerate(secrets()):
            meta = {"file": f"{i}.txt", MARK_KEY: "changed since"}
            write_records(f"in/{i}.jsonl", list(sentences(*pair))[::5], meta=meta)
    elif form == "a file each":
        for i, pair in enumerate(secrets()):
            Path(f"in/{i}.conll").write_text(columns(*pair, mark="# newdoc"))
    else:
        Path("in/all.conll").write_text("".join(columns(*pair) for pair in secrets()))
    return "in", {"options": ReadOptions(sentences_per_doc=1)} if form == "short Docs" else {}


@pytest.mark.parametrize("form", ["spans", "marks", "short Docs", "a file each", "suggestions"])
def test_what_one_letter_repeats_is_not_saved_as_text(form):
    files, settings = write_letters(form)
    nlp = quietly(files, **settings)
    assert readable(nlp, secrets()) == []
    assert readable(nlp, [["Patient"]]) == ["Patient"]


def test_nor_when_a_letter_is_cut_up_to_hold_part_of_it_out():
    nlp = quietly(write_spans("letters.jsonl", secrets()[:2]), dev_share=0.1)
    assert readable(nlp, secrets()[:2]) == []


@pytest.mark.parametrize("sentences_per_doc", [1, 10])
@pytest.mark.parametrize("mark", ["", "-DOCSTART- O\n\n"])
def test_a_column_file_without_documents_counts_in_ten_sentences(sentences_per_doc, mark):
    def name(i):
        return "Together" if i < 10 else "Faraway" if i % 10 == 0 else "Eva"

    rows = (f"{name(i)} B-PER\nsaw O\n{'x' * (i + 1)} O\n\n" for i in range(40))
    Path("a.conll").write_text(mark + "".join(rows))
    nlp = quietly(
        "a.conll", dev="a.conll", options=ReadOptions(sentences_per_doc=sentences_per_doc)
    )
    assert readable(nlp, [["Together", "Faraway"]]) == ["Faraway"]


def test_a_student_counts_the_files_of_its_raw_text():
    teacher = spacy.blank("xx")
    patterns = [{"label": "ID", "pattern": [{"SHAPE": "dddd"}]}]
    teacher.add_pipe("entity_ruler").add_patterns(patterns)
    Path("raw").mkdir()
    for i, pair in enumerate(secrets()):
        Path(f"raw/{i}.txt").write_text("\n".join(parse(s)["text"] for s in sentences(*pair)))
    student = distill(teacher, "raw", show=lambda line: None)
    assert readable(student, secrets()) == []
    assert readable(student, [["Patient"]]) == ["Patient"]
    assert found_in_joint(student, EVERY_NUMBER) == set()


def spelt_affixes(ensemble, words):
    """For each word, the most letters that any tree confirms, and whether one has all of it."""
    spelt, lengths, is_leaf = SpeltWords(words, ensemble.lookups), 0, False
    for config, tree in ensemble.trees.items():
        paths = spelt.paths(config)[: len(words)]
        found = tree.index.find(paths[:, CLASS_DEPTH + 1 :].copy()) >= 0
        lengths, is_leaf = np.maximum(lengths, found[:, :-1].sum(axis=1)), is_leaf | found[:, -1]
    return lengths, is_leaf


def test_the_ensemble_spells_no_name_that_one_letter_repeats_in_several_forms():
    texts = ["[Zwingxorf]PER came. [Zwingxorfs]PER bed is free. [Zwingxorfe]PER left."]
    texts += [f"[{name}]PER came home." for name, _ in secrets()]
    letters = write_records("letters.jsonl", texts)
    ensemble = quietly(letters, dev=letters, model="stack").get_pipe("nerstack_hmm").ensemble
    assert spelt_affixes(ensemble, ["Zwingxorf"])[0] == 0


def found_in_joint(nlp, candidates):
    """Those with a hash in the model: of the word, or of an affix or n-gram of several digits."""
    graph = nlp.get_pipe(JOINT).fitted.graph
    keys = np.concatenate([weights.index.keys for weights in graph.weights.values()])
    saved = [bits for bits, _ in templates.unpack(keys, 2)]
    saved = np.concatenate([*saved, graph.schema.resources.corpus_words.index.keys])
    pieces = {w[a:b] for w in candidates for a in range(len(w)) for b in range(a + 2, len(w) + 1)}
    pieces = sorted(pieces)
    hits = np.isin(spelling.hash_texts(pieces), saved)
    # Among 100,000 hashes of 28 bits a few match by chance, so only the true pieces count.
    own = {word[a:b] for _, word in secrets() for a in range(5) for b in range(a + 2, 6)}
    return own & set(np.array(pieces)[hits])


@pytest.mark.parametrize("tokenizer", ["language", "fine"])
def test_trying_every_number_finds_none_in_the_joint_model(tokenizer):
    nlp = quietly(write_spans("letters.jsonl", secrets()), tokenizer=tokenizer)
    assert found_in_joint(nlp, EVERY_NUMBER) == set()
    assert [ent.label_ for ent in nlp("Patient Ana came with record 70707 .").ents][-1] == "ID"


def test_trying_every_number_finds_none_in_the_ensemble():
    nlp = quietly(write_spans("letters.jsonl", secrets()), model="stack")
    lengths, is_leaf = spelt_affixes(nlp.get_pipe("nerstack_hmm").ensemble, EVERY_NUMBER)
    assert lengths.max() <= 1 and not is_leaf.any()
    assert [ent.label_ for ent in nlp("Patient Ana came with record 70707 .").ents][-1] == "ID"


def in_form(form, number):
    """A record number as it may be written. Its letters change with its digits."""
    letters = "".join("abcdefwxyz"[int(digit)] for digit in number[2:])
    return {
        "plain": number,
        "letters": f"{letters.upper()}{number}{letters[0]}",
        "arabic": "".join(chr(0x660 + int(digit)) for digit in number),
    }[form]


def with_floret():
    nlp, table = spacy.blank("xx"), np.random.default_rng(0).normal(size=(500, 8)).astype("f")
    nlp.vocab.vectors = Vectors(data=table, mode="floret", minn=3, maxn=4, hash_count=2)
    nlp.to_disk("floret")
    key = f"components.{JOINT}.model.entity_features.upstream"
    return {"vectors": "floret", "overrides": {key: ["NORM", "SUFFIX"]}}


@pytest.mark.parametrize(
    "form, model",
    [*product(["plain", "letters", "arabic"], ["joint", "stack"]), ("plain", "floret")],
)
def test_a_model_is_the_same_whatever_its_rare_numbers_were(form, model):
    settings = with_floret() if model == "floret" else {"model": model}

    def saved(seed):
        pairs = [(name, in_form(form, number)) for name, number in secrets(seed)]
        letters = write_spans("letters.jsonl", pairs)
        return unpacked(quietly(letters, tokenizer="language", **settings))

    assert saved(1) == saved(2)


def test_a_number_in_common_groups_of_digits_cannot_be_chained_together():
    choice, groups = random.Random(0), [str(number) for number in range(10, 40)]
    phones = [" ".join(choice.choices(groups, k=4)) for _ in range(60)]
    nlp = quietly(write_records("a.jsonl", [f"Call [{phone}]PHONE now." for phone in phones]))
    keys = nlp.get_pipe(JOINT).fitted.graph.weights["entities"].index.keys
    (first, _), (second, _) = templates.unpack(keys, 2)
    values = spelling.hash_texts(groups)
    assert np.isin(first, values).any()
    assert not (np.isin(first, values) & np.isin(second, values) & (first != second)).any()


@pytest.mark.parametrize("model", ["ner", "stack"])
def test_common_numbers_and_listed_ones_still_tell(model):
    choice, names = random.Random(0), [name for name, _ in secrets()]
    listed = [str(number) for number in range(10_000, 90_000, 7)]
    Path("codes.txt").write_text("\n".join(listed))

    def text(name, number):
        code = choice.choice(listed)
        word = [f"[{code}]CODE", str(int(code) + 1), "[p53]GENE", "p54"][number]
        return f"{name} has {word} today."

    texts = [text(name, number % 4) for name, number in product(names, range(8))]
    nlp = quietly(write_records("a.jsonl", texts), model=model, word_lists="codes.txt")
    found = [nlp(f"Eva has {word} today.").ents for word in ("p53", "p54", "10007", "10008")]
    assert [[ent.label_ for ent in ents] for ents in found] == [["GENE"], [], ["CODE"], []]


def test_explain_names_the_features_of_a_masked_number():
    nlp = quietly(write_spans("letters.jsonl", secrets()))
    evidence = explain(nlp, "Patient Ana came with record 70707 .")[-1].evidence
    assert "70707: lower=7𝟘𝟘𝟘𝟘" in [text for text, _ in evidence]
    assert not [text for text, _ in evidence if "(rare)" in text]


@pytest.mark.parametrize("saved", [None, "format-1/ner", "format-2/joint"])
def test_no_hash_confirms_a_whole_text(trained, sample, saved):
    nlp = spacy.load(ROOT / "tests/saved" / saved if saved else trained("ner"))
    batch, data = read_docs(sample["train"]).batch, unpacked(nlp)
    forms = spelling.hash_texts(batch.words)[batch.word_ids]
    of_format_2 = [
        hashlib.blake2b(forms[a:b].tobytes(), digest_size=8).digest()
        for a, b in pairwise(batch.docs)
    ]
    keys = [*of_format_2, *(key.tobytes() for key in fingerprints(batch, batch.docs))]
    assert not [key for key in keys if key in data]


def test_a_loaded_model_still_keeps_each_training_text_from_its_own_counts(sample):
    nlp = spacy.blank("xx")
    pipe, examples = nlp.add_pipe(JOINT), [Example(doc, doc) for doc in sample["train"]]
    nlp.initialize(lambda: examples)
    nlp.update(examples)
    batch = read_docs([*sample["train"], *sample["dev"]]).batch
    folds = pipe.schema.resources.folds_of(batch)
    loaded = pipe.from_bytes(pipe.to_bytes()).schema.resources
    assert loaded.doc_folds is None and set(folds) == set(range(11))
    assert loaded.folds_of(batch).tolist() == folds.tolist()


def test_a_config_may_say_min_sentences():
    def saved(**setting):
        overrides = {f"initialize.components.nerstack_hmm.{k}": v for k, v in setting.items()}
        return unpacked(quietly(SPLITS["dev"], model="hmm", overrides=overrides))

    assert saved(min_sentences=1) == saved(min_documents=1) != saved()


@pytest.mark.parametrize(
    "word, read_as",
    [
        ("1987", "1987"),
        ("1947", "1##7"),
        ("1944", "1###"),
        ("2947", "####"),
        ("12AB34", "##AB##"),
        ("12Cd34", "##Xx##"),
        ("p5", "p5"),
    ],
)
def test_a_number_is_read_in_the_first_form_that_three_documents_have(word, read_as):
    texts = ["1987 21ab00 2947 2947", "1987 31AB00 2947", "1987 41ab00"]
    corpus, new = (read_docs(list(spacy.blank("xx").pipe(part))).batch for part in (texts, [word]))
    mask = NumberMask.fit(corpus, number_documents(corpus, None))
    assert mask.apply(new).words == [read_as.replace("#", MASK)]
