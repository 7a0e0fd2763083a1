import numpy as np
import pytest
import spacy
from hypothesis import given, settings
from hypothesis import strategies as st
from spacy.tokens import Doc

from spacy_nerstack.doc_io.doc_reader import read_docs
from spacy_nerstack.encoder.checkpoint import read_checkpoint
from spacy_nerstack.encoder.frozen import FrozenEncoder
from spacy_nerstack.encoder.hub import ModelFiles
from tests.encoder.tiny import PIECES, POSITIONS

VOCAB = spacy.blank("xx").vocab
WORDS = ["the", "Oslo", ".", "\n", "\u200b", "北", "😀", "[SEP]", "x" * 5000, "a-b-c-d-e-f-g-h"]


@pytest.fixture(scope="module")
def encoder(tiny):
    return FrozenEncoder(read_checkpoint(ModelFiles(str(tiny)), None))


def windows_of(encoder, texts):
    batch = read_docs([Doc(VOCAB, words) for words in texts]).batch
    return batch, encoder.windows(batch)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.lists(st.sampled_from(WORDS), max_size=80), min_size=1, max_size=3))
def test_each_token_is_in_one_window_whatever_the_other_docs(encoder, texts):
    batch, windows = windows_of(encoder, texts)
    assert [t for w in windows for t in range(w.start, w.end)] == list(range(len(batch)))
    for window in windows:
        assert len(window.pieces) <= POSITIONS
        assert (np.diff([0, *window.bounds, len(window.pieces)]) > 0).all()
        assert (window.pieces == PIECES.index("[SEP]")).sum() == 1
        assert np.isfinite(encoder.features(window)).all()
    alone = [window for words in texts for window in windows_of(encoder, [words])[1]]
    assert list(map(encoder.key, alone)) == list(map(encoder.key, windows))


def test_a_word_has_its_own_pieces(encoder):
    (window,) = windows_of(encoder, [["in", "Rio", "北"]])[1]
    shown = [PIECES[piece] for piece in window.pieces]
    assert shown == ["[CLS]", "in", "R", "##i", "##o", "[UNK]", "[SEP]"]
    assert window.bounds.tolist() == [1, 2, 5, 6]


def test_windows_end_with_sentences_and_a_long_sentence_gets_context(encoder):
    _, windows = windows_of(encoder, [(["the"] * 9 + ["."]) * 20])
    assert len(windows) == 4 and all(window.end % 10 == 0 for window in windows)
    middle = windows_of(encoder, [["the"] * 200])[1][1]
    assert middle.bounds[0] > 5 and len(middle.pieces) - middle.bounds[-1] > 5
