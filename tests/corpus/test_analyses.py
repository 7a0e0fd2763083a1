import pytest

from spacy_nerstack.corpus.analyses import read_analyses


def read(tmp_path, text):
    (tmp_path / "lexicon.tsv").write_bytes(text.encode())
    return read_analyses(tmp_path / "lexicon.tsv")


def test_a_lexicon_as_people_save_it(tmp_path):
    text = '\ufeffrows\tVERB\t\r\n\r\n"rows"\t"NOUN"\r\n" PUNCT\r\nNew York\tPROPN'
    assert read(tmp_path, text) == {"rows": ["VERB", "NOUN"], '"': ["PUNCT"], "New York": ["PROPN"]}


def test_a_word_without_tags_is_named(tmp_path):
    with pytest.raises(ValueError, match="2: 'the;DET' has no tags"):
        read(tmp_path, "rows\tVERB\nthe;DET\n")
