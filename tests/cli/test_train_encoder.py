"""What `--encoder` says before it needs its extra. tests/encoder has the rest."""

import sys

import pytest

from spacy_nerstack import train
from tests.conftest import SPLITS


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(ValueError, match=r"needs .*onnxruntime.*\.\[encoder\]"):
        train(SPLITS["train"], encoder="any/name")


def test_a_model_without_an_encoder_refuses_one():
    with pytest.raises(ValueError, match="uses no encoder"):
        train(SPLITS["train"], model="stack", encoder="any/name")
