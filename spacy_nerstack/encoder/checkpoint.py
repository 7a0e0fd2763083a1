"""Reading the first layers of a BERT-like checkpoint, and rounding their weights to int8."""

import re
from collections.abc import Callable, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open

from spacy_nerstack.encoder.hub import (
    CONFIG,
    SAVE_AGAIN,
    WEIGHTS,
    ModelFiles,
    UnavailableError,
    read_json,
)
from spacy_nerstack.encoder.pieces import read_tokenizer
from spacy_nerstack.encoder.transformer import ACTIVATIONS, Pretrained

_ROBERTA_LIKE = ("roberta", "xlm-roberta", "camembert")  # Positions start after the padding's id.
_MODEL_TYPES = ("bert", "distilbert", "electra", *_ROBERTA_LIKE)
# BERT's names for those of DistilBERT and of old checkpoints.
_CONFIG_NAMES = {
    "n_layers": "num_hidden_layers",
    "n_heads": "num_attention_heads",
    "activation": "hidden_act",
}
_WEIGHT_NAMES = {
    "transformer.layer": "encoder.layer",
    "q_lin": "self.query",
    "k_lin": "self.key",
    "v_lin": "self.value",
    "out_lin": "output.dense",
    "sa_layer_norm": "attention.output.LayerNorm",
    "ffn.lin1": "intermediate.dense",
    "ffn.lin2": "output.dense",
    "output_layer_norm": "output.LayerNorm",
    "gamma": "weight",
    "beta": "bias",
}
_PIECES = "embeddings.word_embeddings.weight"
_ROWS_AT_A_TIME = 2048  # That table is never in memory as floats.
Arrays = dict[str, np.ndarray]


def read_checkpoint(files: ModelFiles, layers: Sequence[int] | None) -> Pretrained:
    """Read a model up to the last of `layers`, by default those 5/12 and 8/12 of the way up."""
    config_file = files.require(CONFIG, "Name a model that transformers has saved.")
    try:
        config = _read_config(config_file)
        depth = config["num_hidden_layers"]
        layers = sorted(set(layers or (-(-depth * 5 // 12), -(-depth * 8 // 12))))
        if layers[-1] > depth:
            raise ValueError(f"it has {depth} layers, and layer {layers[-1]} is asked for")
        tokenizer = read_tokenizer(files, config)
        advice = f"Pickled or split weights are not read. {SAVE_AGAIN}"
        arrays = _read_weights(files.require(WEIGHTS, advice), config, layers[-1])
        heads, epsilon = config["num_attention_heads"], config.get("layer_norm_eps", 1e-12)
    except UnavailableError:
        raise
    except KeyError as error:
        raise ValueError(f"Cannot use the encoder {files.name!r}: it lacks {error}.") from error
    except (ValueError, SafetensorError) as error:
        raise ValueError(f"Cannot use the encoder {files.name!r}: {error}.") from error
    return Pretrained(layers, heads, epsilon, config["hidden_act"], tokenizer, arrays)


def _read_config(path: Path) -> dict[str, Any]:
    config = {_CONFIG_NAMES.get(key, key): value for key, value in read_json(path).items()}
    for key, default, known in (
        ("model_type", "bert", _MODEL_TYPES),
        ("hidden_act", "gelu", tuple(ACTIVATIONS)),
        ("position_embedding_type", "absolute", ("absolute",)),
    ):
        if config.setdefault(key, default) not in known:
            raise ValueError(f"its {key} is {config[key]!r}, and must be {' or '.join(known)}")
    for key in ("num_hidden_layers", "num_attention_heads"):
        if not isinstance(config[key], int) or config[key] < 1:
            raise ValueError(f"its {key} is {config[key]!r}, and must be a whole number")
    if "auto_map" in config or config.get("is_decoder"):
        raise ValueError("it is a decoder or needs its repository's code, which is never run")
    return config


def _read_weights(path: Path, config: dict[str, Any], depth: int) -> Arrays:
    with safe_open(path, "numpy") as saved:
        names = {_as_in_bert(name): name for name in saved.keys()}  # noqa: SIM118 (not a dict)
        n_pieces = saved.get_slice(names[_PIECES]).get_shape()[0]

    def read(name: str, rows: slice = slice(None)) -> np.ndarray:
        # The file is mapped anew each time, or all of it would come to count as our memory.
        with safe_open(path, "numpy") as saved:
            return saved.get_slice(names[name])[rows].astype(np.float32, copy=False)

    is_roberta = config["model_type"] in _ROBERTA_LIKE
    first_position = config.get("pad_token_id", 1) + 1 if is_roberta else 0
    positions = read("embeddings.position_embeddings.weight")[first_position:]
    if (segments := "embeddings.token_type_embeddings.weight") in names:
        positions = positions + read(segments)[0]
    arrays = {"positions": positions, **_norm(read, "embeddings.norm", "embeddings.LayerNorm")}
    bounds = pairwise([*range(0, n_pieces, _ROWS_AT_A_TIME), n_pieces])
    parts = [_round_rows(read(_PIECES, slice(*some))) for some in bounds]
    arrays["pieces"], arrays["pieces.unit"] = map(np.concatenate, zip(*parts, strict=True))
    if "embeddings_project.weight" in names:
        arrays |= _linear(read, "embeddings.project", "embeddings_project")
    for layer in range(1, depth + 1):
        theirs = f"encoder.layer.{layer - 1}"
        attention = [f"{theirs}.attention.self.{part}" for part in ("query", "key", "value")]
        arrays |= _linear(read, f"{layer}.attention", *attention)
        arrays |= _linear(read, f"{layer}.mix", f"{theirs}.attention.output.dense")
        arrays |= _norm(read, f"{layer}.mix.norm", f"{theirs}.attention.output.LayerNorm")
        arrays |= _linear(read, f"{layer}.up", f"{theirs}.intermediate.dense")
        arrays |= _linear(read, f"{layer}.down", f"{theirs}.output.dense")
        arrays |= _norm(read, f"{layer}.down.norm", f"{theirs}.output.LayerNorm")
    return arrays


def _as_in_bert(name: str) -> str:
    for theirs, berts in _WEIGHT_NAMES.items():
        name = name.replace(theirs, berts)
    return re.sub(r"^\w+\.(?=embeddings|encoder\.layer)", "", name)


def _norm(read: Callable[[str], np.ndarray], name: str, source: str) -> Arrays:
    return {name: read(f"{source}.weight"), f"{name}.bias": read(f"{source}.bias")}


def _linear(read: Callable[[str], np.ndarray], name: str, *sources: str) -> Arrays:
    """The sources' outputs side by side, as int8 [inputs, outputs] with a unit for each output."""
    weights, bias = (
        np.concatenate([read(f"{source}.{part}") for source in sources])
        for part in ("weight", "bias")
    )
    rounded, units = _round_rows(weights)
    return {name: rounded.T.copy(), f"{name}.unit": units, f"{name}.bias": bias}


def _round_rows(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row as int8 multiples of its own unit."""
    units = np.maximum(np.abs(rows).max(axis=1), 1e-12) / 127
    return np.rint(rows / units[:, None]).astype(np.int8), units
