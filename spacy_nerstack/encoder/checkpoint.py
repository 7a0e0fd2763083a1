"""Reading the first layers of a BERT-like checkpoint, and rounding their weights to int8."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from spacy_nerstack.encoder.hub import (
    CONFIG,
    ModelFiles,
    naming_faults,
    read_json,
)
from spacy_nerstack.encoder.pieces import read_tokenizer
from spacy_nerstack.encoder.transformer import ACTIVATIONS, Pretrained
from spacy_nerstack.encoder.weights import Weights, round_rows

_ROBERTA_LIKE = ("roberta", "xlm-roberta", "camembert")  # Positions start after the padding's id.
_MODEL_TYPES = ("bert", "distilbert", "electra", *_ROBERTA_LIKE)
# BERT's names for those of DistilBERT.
_CONFIG_NAMES = {
    "n_layers": "num_hidden_layers",
    "n_heads": "num_attention_heads",
    "activation": "hidden_act",
}
Arrays = dict[str, np.ndarray]


def read_checkpoint(files: ModelFiles, layers: Sequence[int] | None) -> Pretrained:
    """Read a model up to the last of `layers`, by default those 5/12 and 8/12 of the way up."""
    config_file = files.require(CONFIG, "Name a model that transformers has saved.")
    with naming_faults(f"the encoder {files.name!r}"):
        config = _read_config(config_file)
        depth = config["num_hidden_layers"]
        layers = sorted(set(layers or (-(-depth * 5 // 12), -(-depth * 8 // 12))))
        if layers[-1] > depth:
            raise ValueError(f"it has {depth} layers, and layer {layers[-1]} is asked for")
        tokenizer = read_tokenizer(files, config)
        arrays = _read_weights(Weights(files), config, layers[-1])
        heads, epsilon = config["num_attention_heads"], config.get("layer_norm_eps", 1e-12)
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


def _read_weights(weights: Weights, config: dict[str, Any], depth: int) -> Arrays:
    read, names = weights.read, weights.names
    is_roberta = config["model_type"] in _ROBERTA_LIKE
    first_position = config.get("pad_token_id", 1) + 1 if is_roberta else 0
    positions = read("embeddings.position_embeddings.weight")[first_position:]
    if (segments := "embeddings.token_type_embeddings.weight") in names:
        positions = positions + read(segments)[0]
    arrays = {"positions": positions, **_norm(read, "embeddings.norm", "embeddings.LayerNorm")}
    arrays["pieces"], arrays["pieces.unit"] = round_rows(weights.piece_rows())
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


def _norm(read: Callable[[str], np.ndarray], name: str, source: str) -> Arrays:
    return {name: read(f"{source}.weight"), f"{name}.bias": read(f"{source}.bias")}


def _linear(read: Callable[[str], np.ndarray], name: str, *sources: str) -> Arrays:
    """The sources' outputs side by side, as int8 [inputs, outputs] with a unit for each output."""
    weights, bias = (
        np.concatenate([read(f"{source}.{part}") for source in sources])
        for part in ("weight", "bias")
    )
    rounded, units = round_rows([weights])
    return {name: rounded.T.copy(), f"{name}.unit": units, f"{name}.bias": bias}
