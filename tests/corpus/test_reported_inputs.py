"""Second tier: files modelled on public bug reports, each with its expected reading."""

import json
import os
import re
from pathlib import Path

import pytest

from spacy_nerstack.corpus.account import NOT_READ
from spacy_nerstack.corpus.options import ReadOptions
from spacy_nerstack.pipeline.reader import read_gold


def cases(variable):
    if not os.environ.get(variable):
        return []
    folder = Path(os.environ[variable])
    expected = json.loads((folder / "expected.json").read_text(encoding="utf-8"))
    return [pytest.param(folder / name, case, id=name) for name, case in expected.items()]


def check_sentences(docs, sentences, has_all_pos=True):
    assert len(docs) == len(sentences)
    for doc, sentence in zip(docs, sentences, strict=True):
        assert [token.text for token in doc] == sentence["tokens"]
        assert [[ent.start, ent.end, ent.label_] for ent in doc.ents] == sentence["entities"]
        assert [t.i for t in doc if t.ent_iob == 0] == sentence.get("unknown_tokens", [])
        if has_all_pos or "pos" in sentence:
            assert [t.tag_ or None for t in doc] == sentence.get("pos", [None] * len(doc))


@pytest.mark.parametrize(("path", "expected"), cases("NERSTACK_INPUTS"))
def test_file_gives_its_expected_result(path, expected, english):
    name, messages = path.name, []
    if "repairing" in expected.get("note", ""):
        (doc,) = read_gold(path, english, notify=messages.append)
        assert [(ent.text, ent.label_) for ent in doc.ents] == [("Mira", "PER"), ("Oslo", "LOC")]
        assert f"line {expected['error']['line']}:" in messages[0]
    elif "error" in expected:
        line = expected["error"]["line"]
        with pytest.raises(ValueError, match=f"{name}, line {line}:" if line else f"{name}:"):
            read_gold(path, english, ReadOptions(strict=True))
    else:
        docs = read_gold(path, english, ReadOptions(sentences_per_doc=1), notify=messages.append)
        check_sentences(docs, expected["sentences"])
        messages = [line for line in messages if not line.startswith(NOT_READ)]
        assert len(messages) == ("warning" in expected)
        assert all(f"line {expected['warning']['line']}:" in message for message in messages)
    if settled := dict(expected.get("with_option", {})):
        sentences = settled.pop("sentences")
        check_sentences(read_gold(path, english, ReadOptions(**settled)), sentences)


@pytest.mark.parametrize(("path", "expected"), cases("NERSTACK_MORE_INPUTS"))
def test_file_of_a_tool_or_corpus_gives_its_expected_result(path, expected, english):
    try:
        docs = read_gold(path, english, ReadOptions(sentences_per_doc=1))
    except ValueError as error:
        cause = expected["error"]["cause"] if "error" in expected else expected["or_message"]
        assert re.search(cause, str(error).removeprefix(str(path)), re.IGNORECASE)
        assert "--" not in str(error)
    else:
        check_sentences(docs, expected["sentences"], has_all_pos=False)


@pytest.mark.parametrize(("path", "expected"), cases("NERSTACK_THIRD_INPUTS"))
def test_file_of_a_language_model_or_script_gives_its_expected_result(path, expected, english):
    messages = []
    try:
        docs = read_gold(path, english, ReadOptions(sentences_per_doc=1), notify=messages.append)
    except ValueError as error:
        assert re.search(expected["or_message"], str(error).replace(str(path), ""), re.IGNORECASE)
        assert "--ner-column" not in str(error)
        return
    if "error" in expected:  # Its note allows the span to be moved.
        assert [ent.text for ent in docs[-1].ents] == ["Nia Quill", "Ghent"]
        assert f"line {expected['error']['line']}:" in messages[0]
    else:
        check_sentences(docs, expected["sentences"], has_all_pos=False)
