"""The saved schema of an encoder. Every key here is part of the format.

With the joint tagger's state, under `encoder`:

    name, min_doubt
    head: {mean, scale, widths: {chain: outputs}, weights: [W, b, ...]}

The pretrained layers are large and never change, so they are a safetensors file of their own, or
without a folder the key `pretrained`: the arrays that `encoder/checkpoint.py` names, and
`description` and `tokenizer` as UTF-8 JSON.
"""

import json
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError

from spacy_nerstack.encoder.frozen import FrozenEncoder
from spacy_nerstack.encoder.head import Head
from spacy_nerstack.encoder.part import EncoderPart
from spacy_nerstack.encoder.settings import EncoderSettings
from spacy_nerstack.encoder.transformer import Pretrained
from spacy_nerstack.joint.schema import GraphSchema
from spacy_nerstack.storage.settings import check_settings

_FILE = "encoder.safetensors"
_DESCRIPTION = ("layers", "n_heads", "epsilon", "activation")


def dump(part: EncoderPart, folder: Path | None) -> dict[str, Any]:
    assert part.head is not None
    state = {"name": part.settings.name, "min_doubt": part.min_doubt, "head": part.head._asdict()}
    pretrained = part.encoder.pretrained
    description = json.dumps({key: getattr(pretrained, key) for key in _DESCRIPTION})
    texts = {"description": description, "tokenizer": pretrained.tokenizer}
    arrays = pretrained.arrays | {k: np.frombuffer(t.encode(), np.uint8) for k, t in texts.items()}
    if folder is None:
        return state | {"pretrained": safetensors.numpy.save(arrays)}
    (path := folder / _FILE).touch()
    mode = path.stat().st_mode
    try:
        safetensors.numpy.save_file(arrays, path)
    except SafetensorError as error:
        raise OSError(f"Cannot write {path}: {error}") from error
    path.chmod(mode)  # The library closes its file to other users.
    return state


def load(
    state: dict[str, Any], folder: Path | None, settings: EncoderSettings, schema: GraphSchema
) -> EncoderPart:
    head, pretrained = Head(**state["head"]), _load_pretrained(state, folder)
    width = len(head.weights[0])
    saved = {"name": state["name"], "layers": pretrained.layers, "width": width}
    layers = sorted(set(settings.layers or pretrained.layers))
    configured = {"name": settings.name, "layers": layers, "width": settings.width}
    check_settings(saved, configured, " for its encoder")
    encoder = FrozenEncoder(pretrained, settings.threads, settings.cache)
    widths = {name: columns.max() + 1 for name, columns in schema.columns.items()}
    layers_shapes = (width, encoder.width), (width, 3 * width), (sum(widths.values()), width)
    shapes = [shape for own in layers_shapes for shape in (own, own[:1])] + [(encoder.width,)] * 2
    arrays = [*head.weights, head.mean, head.scale]
    if head.widths != widths or [array.shape for array in arrays] != shapes:
        raise ValueError("its head does not match its encoder and labels")
    if not all(np.isfinite(array).all() for array in arrays):
        raise ValueError("some of its head's weights are not numbers")
    return EncoderPart(settings, encoder, head, float(state.get("min_doubt", 0)))


def _load_pretrained(state: dict[str, Any], folder: Path | None) -> Pretrained:
    try:
        if folder is None:
            arrays = safetensors.numpy.load(state["pretrained"])
        else:
            arrays = safetensors.numpy.load_file(folder / _FILE)
    except (SafetensorError, OSError) as error:
        raise ValueError(f"its encoder's file is missing or damaged ({error})") from error
    description = json.loads(arrays.pop("description").tobytes())
    tokenizer = arrays.pop("tokenizer").tobytes().decode()
    return Pretrained(**description, tokenizer=tokenizer, arrays=arrays)
