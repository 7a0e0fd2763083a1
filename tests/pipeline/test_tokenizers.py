import pickle
import subprocess
import sys
import unicodedata

import pytest
import spacy
from hypothesis import given, settings
from hypothesis import strategies as st
from spacy.tokenizer import Tokenizer

from spacy_nerstack.corpus.tokens import infer_spaces, is_unspaced
from spacy_nerstack.doc_io.lexemes import speed_up_lexemes
from spacy_nerstack.doc_io.tokenizers import FINE_TOKENIZER

FINE = {"nlp": {"tokenizer": {"@tokenizers": FINE_TOKENIZER}}}
seeded = settings(derandomize=True, deadline=None, max_examples=300)
characters = st.characters(exclude_categories=["Cs"])


@pytest.fixture(scope="module")
def nlp():
    return spacy.blank("xx", config=FINE)


@pytest.mark.parametrize(
    "tokens",
    [
        "NHC|:|28|-|7863|/|A|.",
        "Suárez|Nº|Col|_|52|años",
        "ana|@|HOSPITAL|.|es|.|.|.",
        "何|远|在|IBM|的|2024|年|。",
        "ที่|บ้|า|น",
        "서|울|에|서",
        "हिन्दी|।",
        "می\u200cخواهم|؟",
        "\ufeff|𝐀𝐛|👍🏽|𠮷|𠮷",
    ],
)
def test_where_it_splits(nlp, tokens):
    assert [token.text for token in nlp(tokens.replace("|", ""))] == tokens.split("|")


@seeded
@given(st.text(characters | st.sampled_from("aÉéñǅᾈがパ한글≠ .")))
def test_it_keeps_the_text_and_decomposing_changes_no_token(nlp, text):
    composed, decomposed = (unicodedata.normalize(form, text) for form in ("NFC", "NFD"))
    assert nlp(text).text == text
    tokens = [unicodedata.normalize("NFD", token.text) for token in nlp(composed)]
    assert tokens == [token.text for token in nlp(decomposed)]


@seeded
@given(st.text("ab \n\r\t\xa0\x1c\u3000"))
def test_whitespace_is_as_in_spacy(nlp, text):
    ours, spacys = nlp(text), Tokenizer(nlp.vocab)(text)
    assert [(t.text, t.whitespace_) for t in ours] == [(t.text, t.whitespace_) for t in spacys]


def test_other_processes_and_memory_zones(nlp, tmp_path):
    texts, wanted = ["a-1", "Qx/b"], [["a", "-", "1"], ["Qx", "/", "b"]]
    for _ in range(2):
        with nlp.memory_zone():
            assert [[t.text for t in doc] for doc in nlp.pipe(texts)] == wanted
    assert len(pickle.loads(pickle.dumps(nlp))("a-1")) == 3
    assert [[t.text for t in doc] for doc in nlp.pipe(texts, n_process=2)] == wanted
    nlp.to_disk(tmp_path)
    program = f"import spacy; assert len(spacy.load({str(tmp_path)!r})('a1')) == 2"
    subprocess.run([sys.executable, "-c", program], check=True)


def test_spaces_are_inferred_only_for_scripts_without_them():
    assert not is_unspaced(["a", "b", "何"])
    assert not is_unspaced(["서울에서", "왔다"])
    assert infer_spaces([*"何远在1998年来到"]) == [False] * 10
    assert infer_spaces(["我", "在", "New", "York", "工作"]) == [False, False, True, False, False]


def test_cheaper_lexical_attributes_have_spacys_values():
    stock, cheap = spacy.blank("en"), speed_up_lexemes(spacy.blank("en"))
    getters = cheap.vocab.lex_attr_getters
    assert getters != stock.vocab.lex_attr_getters
    words = ["word", "Words", "WORD", "McCoy", "a" * 100, "x.com", "http://a", "a@b.es", "1,5"]
    marks = [chr(code) * n for code in range(1, 0x3100) for n in (1, 2)]
    for key, getter in stock.vocab.lex_attr_getters.items():
        assert list(map(getters[key], words + marks)) == list(map(getter, words + marks)), key
    assert pickle.loads(pickle.dumps(cheap))("(Hello)")[1].shape_ == "Xxxxx"
