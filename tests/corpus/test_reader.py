import gc
import weakref

import pytest
import spacy
from spacy.tokens import Doc, DocBin, Span

from spacy_nerstack.corpus.options import ReadOptions
from spacy_nerstack.doc_io.spacy_internals import save_docs
from spacy_nerstack.pipeline.reader import read_gold
from tests.conftest import hold_out

TEXT = "Eva PROPN B-PER\nran VERB O\n\nLugo PROPN B-LOC\ngrew VERB -\n"


def corpus(path, **options):
    config = {"@readers": "spacy-nerstack.Corpus.v1", "path": path, **options}
    return spacy.registry.resolve({"corpus": config})["corpus"]


@pytest.fixture
def file(tmp_path):
    (tmp_path / "a.conll").write_text(TEXT)
    return tmp_path / "a.conll"


def test_predicted_docs_have_gold_tokens_and_sentences_only(file, english):
    (example,) = corpus([str(file)], labels=["PER", "LOC"])(english)
    assert [sentence.text for sentence in example.predicted.sents] == ["Eva ran", "Lugo grew"]
    assert not any(map(example.predicted.has_annotation, ("ENT_IOB", "TAG", "POS")))
    assert [token.pos_ for token in example.reference] == ["PROPN", "VERB"] * 2
    assert example.get_aligned_ner() == ["U-PER", "O", "U-LOC", None]
    assert example.reference.user_data["nerstack_labels"] == ["LOC", "PER"]


def test_a_file_is_read_once_for_each_pipeline_until_it_changes(file):
    nlp = spacy.blank("xx")
    first, second = corpus(str(file))(nlp)[0], corpus(str(file))(nlp)[0]
    assert first.reference is second.reference
    assert first.predicted is not second.predicted
    assert corpus(str(file), untyped=True)(nlp)[0].reference.ents[0].label_ == "ENT"
    file.write_text("Ana B-PER\n")
    gold = corpus(str(file))(nlp)[0].reference
    assert gold[0].text == "Ana"
    alive = weakref.ref(gold)
    del nlp, gold
    gc.collect()
    gc.collect()
    assert alive() is None


def test_a_missing_path_is_explained(english):
    with pytest.raises(ValueError, match=r"--paths\.train"):
        corpus(None)(english)


def test_folders_are_read_in_order_without_their_readme(file, english):
    (file.parent / "sub").mkdir()
    (file.parent / "sub" / "b.jsonl").write_text('{"text": "Ana", "label": [[0, 3, "PER"]]}')
    (file.parent / "README.txt").write_text("About these files.")
    options = ReadOptions(labels={str(file.parent / "sub"): ["PER"]})
    docs = read_gold([file.parent, file], english, options)
    assert [(doc[0].text, doc.user_data.get("nerstack_labels")) for doc in docs] == [
        ("Eva", None),
        ("Ana", ["PER"]),
    ]


def test_label_declarations_are_checked(file, english):
    with pytest.raises(ValueError, match="has LOC entities"):
        read_gold(file, english, ReadOptions(labels={str(file): ["PER"]}))
    with pytest.raises(ValueError, match="not among the files"):
        read_gold(file, english, ReadOptions(labels={"b.conll": ["PER"]}))


def test_spacy_files_agree_with_docbin_both_ways(tmp_path, english):
    rich = Doc(
        english.vocab,
        words=["Eva", "ran", "."],
        spaces=[True, False, False],
        heads=[1, 1, 1],
        deps=["nsubj", "ROOT", "punct"],
        morphs=["Number=Sing", "", ""],
        lemmas=["Eva", "run", "."],
        ents=["B-PER", "O", None],
    )
    rich.cats, rich.user_data["source"] = {"news": 1.0}, "diary"
    grouped = english("Lugo grew")
    grouped.spans["sc"] = [Span(grouped, 0, 1, "TOWN")]
    docs = [rich, grouped, Doc(english.vocab, words=["Ana"])]
    DocBin(docs=docs, store_user_data=True).to_disk(tmp_path / "theirs.spacy")
    save_docs(docs, tmp_path / "ours.spacy")

    def content(docs):
        return [(doc.to_json(), doc.user_data, doc.has_unknown_spaces) for doc in docs]

    assert content(read_gold(tmp_path / "theirs.spacy", spacy.blank("en"))) == content(docs)
    stored = DocBin().from_disk(tmp_path / "ours.spacy")
    assert content(stored.get_docs(spacy.blank("en").vocab)) == content(docs)


def numbered(n, label="PER"):
    return "".join(f"Eva B-{label}\nran O\n{i} O\n\n" for i in range(n))


def test_whole_documents_are_held_out_and_copies_stay_together(read):
    documents = [[doc] for doc in read(numbered(50) * 2 + "Lugo B-LOC\n").docs]
    for seed in range(10):
        train, dev, how = hold_out(documents, 0.2, seed)
        assert how == "whole documents"
        assert len(train) + len(dev) == 101 and 20 <= len(dev) <= 22
        assert not {doc.text for doc in train} & {doc.text for doc in dev}
        assert "Lugo " in {doc.text for doc in train}


@pytest.mark.parametrize("n", [2, 7, 200])
def test_one_document_is_held_out_in_parts(read, n):
    train, dev, _ = hold_out([read(numbered(n), sentences_per_doc=10).docs], 0.1, 0)
    assert 1 <= sum(len(doc.ents) for doc in dev) <= max(1, 0.15 * n)
    numbers = [int(sentence[2].text) for doc in train + dev for sentence in doc.sents]
    assert sorted(numbers) == list(range(n))


def test_one_long_text_is_cut_between_sentences(english):
    doc = english(" ".join(f"Eva ran {i} miles." for i in range(40)))
    doc.ents = [Span(doc, i, i + 1, "PER") for i in range(0, len(doc), 5)]
    doc.user_data["nerstack_labels"] = ["PER"]
    train, dev, _ = hold_out([[doc]], 0.1, 0)
    assert dev and sum(len(part.ents) for part in train + dev) == 40
    assert all(part[0].text == "Eva" and part.user_data["nerstack_labels"] for part in train + dev)
