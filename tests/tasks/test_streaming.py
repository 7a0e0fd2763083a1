from pathlib import Path

import pytest
import spacy
from spacy.training import Example

from spacy_nerstack.doc_io.gold import without_annotation
from spacy_nerstack.doc_io.tokenizers import FINE_TOKENIZER
from spacy_nerstack.tasks.tagger import Tagger

ODD_TEXT = "Dr. O'Neil didn't e-mail ZORBLAT-9 (qux@example.org)\n\nin İzmir 😀 :) for $3,000."


def answers(nlp, texts):
    return [(doc.to_json(), [ent._.confidence for ent in doc.ents]) for doc in nlp.pipe(texts)]


def check(path, sample, *, is_bare):
    texts = [ODD_TEXT, *(doc.text for doc in sample["test"])]
    nlp = Tagger(path).nlp
    assert (nlp.make_doc("Unheardof")[0].shape_ == "") == is_bare
    assert answers(nlp, texts) == answers(spacy.load(path), texts)


@pytest.mark.parametrize("kind", ["ner", "joint", "stack", "hmm"])
def test_a_bare_vocab_changes_no_answer(trained, sample, kind):
    check(trained(kind), sample, is_bare=True)


def test_a_bare_vocab_changes_no_answer_of_the_fine_tokenizer(trained, sample, tmp_path):
    config = {"nlp": {"tokenizer": {"@tokenizers": FINE_TOKENIZER}}}
    spacy.load(trained("ner"), config=config, exclude=["tokenizer"]).to_disk(tmp_path)
    check(tmp_path, sample, is_bare=True)


def test_the_vocab_stays_whole_for_another_component(trained, sample, tmp_path):
    nlp = spacy.load(trained("ner"))
    ruler = nlp.add_pipe("entity_ruler", first=True)
    ruler.add_patterns([{"label": "MAIL", "pattern": [{"LIKE_EMAIL": True}]}])
    nlp.to_disk(tmp_path)
    check(tmp_path, sample, is_bare=False)


def test_the_vocab_stays_whole_for_a_lexical_upstream_feature(sample, tmp_path):
    config = spacy.util.load_config(Path(__file__).parents[2] / "configs/ner.cfg")
    model = config["components"]["nerstack_joint"]["model"]
    model["entity_features"]["upstream"] = ["NORM"]
    nlp = spacy.blank("en")
    nlp.add_pipe("nerstack_joint", config={"model": model})
    examples = [Example(without_annotation(doc), doc) for doc in sample["dev"]]
    nlp.initialize(lambda: examples)
    nlp.update(examples)
    nlp.to_disk(tmp_path)
    check(tmp_path, sample, is_bare=False)


def test_documents_are_tokenized_alike_and_from_the_cache(sample):
    text = "\n".join([ODD_TEXT, *(s.text for doc in sample["train"] for s in doc.sents)])
    nlp, searched = spacy.blank("en"), []
    find_infixes = nlp.tokenizer.infix_finditer
    nlp.tokenizer.infix_finditer = lambda word: searched.append(word) or find_infixes(word)
    with Tagger(nlp, takes_over=True).zone([text, "\n\ud83d"]):
        searched.clear()
        assert nlp(text).to_json() == spacy.blank("en")(text).to_json()
    assert len(searched) < len(text.split()) / 10
