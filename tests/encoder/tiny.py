"""A BERT with random weights, small enough to build in a test, and a plain reference for it."""

import json
import math
import string

import numpy as np
from safetensors.numpy import load_file, save_file

WIDTH, HEADS, LAYERS, POSITIONS = 32, 2, 3, 64
CHARACTERS = string.ascii_letters + string.digits
PIECES = [
    *("[PAD]", "[UNK]", "[CLS]", "[SEP]", "the", "in", "of", "and", *string.punctuation),
    *(prefix + character for prefix in ("", "##") for character in CHARACTERS),
]


def write_tiny_bert(folder):
    random, weights = np.random.default_rng(0), {}
    tables = {"word": len(PIECES), "position": POSITIONS, "token_type": 2}
    for name, rows in tables.items():
        spread = 1 if name == "word" else 0.2
        weights[f"embeddings.{name}_embeddings.weight"] = random.normal(0, spread, (rows, WIDTH))
    linear = dict.fromkeys(
        ["attention.self.query", "attention.self.key", "attention.self.value"], (WIDTH, WIDTH)
    )
    linear["attention.output.dense"] = WIDTH, WIDTH
    linear |= {"intermediate.dense": (2 * WIDTH, WIDTH), "output.dense": (WIDTH, 2 * WIDTH)}
    norms = ["embeddings.LayerNorm"]
    for layer in (f"encoder.layer.{number}" for number in range(LAYERS)):
        norms += [f"{layer}.attention.output.LayerNorm", f"{layer}.output.LayerNorm"]
        for name, shape in linear.items():
            weights[f"{layer}.{name}.weight"] = random.normal(0, 0.15, shape)
            weights[f"{layer}.{name}.bias"] = random.normal(0, 0.1, shape[0])
    for name in norms:
        weights[f"{name}.weight"], weights[f"{name}.bias"] = random.normal(
            [[1], [0]], 0.1, (2, WIDTH)
        )
    named = {f"bert.{name}": array.astype(np.float32) for name, array in weights.items()}
    save_file(named, folder / "model.safetensors")
    config = {"model_type": "bert", "num_hidden_layers": LAYERS, "num_attention_heads": HEADS}
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "vocab.txt").write_text("\n".join(PIECES) + "\n")
    (folder / "tokenizer_config.json").write_text('{"do_lower_case": false}')
    return folder


def reference_states(folder, pieces):
    """Each layer's output, by the formulas of Devlin et al. in floating point."""
    saved = load_file(folder / "model.safetensors")

    def dense(name, x):
        return x @ saved[f"bert.{name}.weight"].T + saved[f"bert.{name}.bias"]

    def norm(name, x):
        x = (x - x.mean(1, keepdims=True)) / x.std(1, keepdims=True)
        return x * saved[f"bert.{name}.LayerNorm.weight"] + saved[f"bert.{name}.LayerNorm.bias"]

    rows = {"word": pieces, "position": np.arange(len(pieces)), "token_type": 0}
    x = sum(saved[f"bert.embeddings.{name}_embeddings.weight"][at] for name, at in rows.items())
    states = [x := norm("embeddings", x)]
    for layer in (f"encoder.layer.{number}" for number in range(LAYERS)):
        parts = (dense(f"{layer}.attention.self.{part}", x) for part in ("query", "key", "value"))
        heads = []
        for query, key, value in zip(*(np.hsplit(part, HEADS) for part in parts), strict=True):
            attention = np.exp(query @ key.T / math.sqrt(WIDTH / HEADS))
            heads.append(attention / attention.sum(1, keepdims=True) @ value)
        mixed = dense(f"{layer}.attention.output.dense", np.hstack(heads))
        x = norm(f"{layer}.attention.output", x + mixed)
        inner = dense(f"{layer}.intermediate.dense", x)
        inner = inner * (1 + np.vectorize(math.erf)(inner / math.sqrt(2))) / 2
        states.append(x := norm(f"{layer}.output", x + dense(f"{layer}.output.dense", inner)))
    return states
