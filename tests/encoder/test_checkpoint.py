"""Reading pretrained models: against a plain reference, against transformers, and bad folders."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from ml_dtypes import bfloat16
from safetensors.numpy import load_file, save_file
from tokenizers import Tokenizer

from spacy_nerstack.encoder import transformer
from spacy_nerstack.encoder.checkpoint import read_checkpoint
from spacy_nerstack.encoder.frozen import FrozenEncoder
from spacy_nerstack.encoder.hub import ModelFiles
from spacy_nerstack.encoder.transformer import Transformer
from tests.encoder.tiny import PIECES, reference_states

LFS_POINTER = "version https://git-lfs.github.com/spec/v1"
SOME_PIECES = np.random.default_rng(0).integers(4, len(PIECES), 40)


def read(folder, layers=None):
    return read_checkpoint(ModelFiles(str(folder)), layers)


def relative_error(found, expected):
    return np.linalg.norm(found - expected) / np.linalg.norm(expected)


@pytest.fixture
def copy(tiny, tmp_path):
    return shutil.copytree(tiny, tmp_path / "copy")


@pytest.mark.parametrize("unsigned", [False, True])
def test_the_graph_computes_bert(tiny, monkeypatch, unsigned):
    if unsigned:
        monkeypatch.setattr(transformer, "_sums_saturate", lambda: True)
    states = reference_states(tiny, SOME_PIECES)
    found = Transformer(read(tiny, [3, 1]))(SOME_PIECES)
    assert relative_error(found, np.hstack([states[1], states[3]])) < 0.03


@pytest.mark.parametrize("kind", ["bert", "distilbert", "electra", "roberta", "xlm-roberta"])
def test_the_graph_agrees_with_transformers(copy, kind):
    shutil.copytree(Path(__file__).parent / "checkpoints" / kind, copy, dirs_exist_ok=True)
    reference = np.load(copy / "reference.npz")
    found = Transformer(read(copy, [2, 3]))(reference["pieces"])
    assert relative_error(found, np.hstack(reference["states"][2:])) < 0.03


@pytest.mark.parametrize("dtype", [np.float16, bfloat16])
def test_half_precision_and_old_names(tiny, copy, dtype):
    def old(name):
        return name.replace("Norm.weight", "Norm.gamma").replace("Norm.bias", "Norm.beta")

    saved = load_file(tiny / "model.safetensors")
    save_file({old(k): v.astype(dtype) for k, v in saved.items()}, copy / "model.safetensors")
    found, expected = (Transformer(read(folder))(SOME_PIECES) for folder in (copy, tiny))
    assert relative_error(found, expected) < 0.04


@pytest.mark.parametrize("start, newline", [(b"\xef\xbb\xbf", b"\n"), (b"", b"\r\n")])
def test_text_files_as_editors_save_them(tiny, copy, start, newline):
    for name in ("vocab.txt", "config.json", "tokenizer_config.json"):
        (copy / name).write_bytes(start + (tiny / name).read_bytes().replace(b"\n", newline))
    assert read(copy)[:5] == read(tiny)[:5]


@pytest.mark.parametrize(
    "file, content, message",
    [
        ("config.json", None, "no config.json"),
        ("config.json", "[", "not a JSON object"),
        ("config.json", {"model_type": "gpt2"}, "model_type is 'gpt2'"),
        ("config.json", {"auto_map": {"AutoModel": "code.Model"}}, "never run"),
        ("config.json", {"num_hidden_layers": 12}, "lacks 'encoder.layer.3"),
        ("config.json", {"num_hidden_layers": "3"}, "num_hidden_layers is '3'"),
        ("config.json", {"num_attention_heads": 5}, "do not fit"),
        ("model.safetensors", None, "Pickled or split weights are not read"),
        ("model.safetensors", "not weights", "Cannot use"),
        ("model.safetensors", LFS_POINTER, "model.safetensors .* Git LFS pointer"),
        ("vocab.txt", LFS_POINTER, "vocab.txt .* Git LFS pointer"),
        ("tokenizer.json", LFS_POINTER, "tokenizer.json .* Git LFS pointer"),
        ("tokenizer_config.json", {"tokenizer_class": "BertJapaneseTokenizer"}, "BertJapanese"),
        ("config.json", {"tokenizer_class": "PhobertTokenizer"}, "class is PhobertTokenizer"),
        ("vocab.txt", None, "no tokenizer.json either"),
        ("vocab.txt", "\n".join([*PIECES, "more"]), "more pieces than its weights"),
        ("tokenizer.json", "{}", "tokenizer is damaged"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_folder_is_named(copy, file, content, message):
    if isinstance(content, dict):
        content = json.dumps(json.loads((copy / file).read_text()) | content)
    (copy / file).unlink() if content is None else (copy / file).write_text(content)
    with pytest.raises(ValueError, match=message):
        FrozenEncoder(read(copy))


def test_a_layer_past_the_last(tiny):
    with pytest.raises(ValueError, match="3 layers, and layer 4"):
        read(tiny, [4])


def with_settings(folder, file="config.json", **settings):
    (folder / file).write_text(json.dumps(json.loads((folder / file).read_text()) | settings))
    return read(folder)


def test_a_null_setting_has_its_default(copy):
    expected = Transformer(with_settings(copy, model_type="roberta", pad_token_id=1))(SOME_PIECES)
    found = Transformer(with_settings(copy, pad_token_id=None, layer_norm_eps=None))(SOME_PIECES)
    assert np.array_equal(found, expected)


@pytest.mark.parametrize("name", ["gelu_new", "gelu_fast", "gelu_pytorch_tanh"])
def test_gelu_by_tanh_under_each_of_its_names(copy, name):
    found = Transformer(with_settings(copy, hidden_act=name))(SOME_PIECES)
    assert relative_error(found, reference_states(copy, SOME_PIECES)[2]) < 0.03


def pieces_of(pretrained, text):
    tokenizer = Tokenizer.from_str(pretrained.tokenizer).compile()
    return list(map(tokenizer.id_to_token, tokenizer.encode(text, add_special_tokens=False).ids))


def test_without_settings_the_vocabulary_tells_whether_it_has_case(copy):
    assert pieces_of(with_settings(copy, "tokenizer_config.json", do_lower_case=True), "Ab") == [
        "a",
        "##b",
    ]
    (copy / "tokenizer_config.json").unlink()
    assert pieces_of(read(copy), "Ab") == ["A", "##b"]
    uncased = [p for p in PIECES if p.startswith("[") or p == p.lower() or p == "##Q"]
    (copy / "vocab.txt").write_text("\n".join(uncased))
    assert pieces_of(read(copy), "Ab") == ["a", "##b"]
