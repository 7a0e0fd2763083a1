"""The saved schema of an encoder. Every key here is part of the format.

With the joint tagger's state, under `encoder`:

    name, min_doubt, weights: {sparse, entities, pos}
    head: {mean, scale, widths: {chain: outputs}, weights: [W, b, ...]}

The pretrained layers are large and never change, so they are a safetensors file of their own:
the arrays that `encoder/checkpoint.py` names, and `description` and `tokenizer` as UTF-8 JSON.
"""

import json
from collections.abc import Callable
from typing import Any

import numpy as np
from safetensors import SafetensorError

from spacy_nerstack.encoder.frozen import FrozenEncoder
from spacy_nerstack.encoder.head import Head
from spacy_nerstack.encoder.model import EncoderModel
from spacy_nerstack.encoder.settings import EncoderSettings
from spacy_nerstack.encoder.transformer import Pretrained
from spacy_nerstack.joint.schema import GraphSchema
from spacy_nerstack.joint.weighting import Weights
from spacy_nerstack.storage.settings import check_settings

Arrays = dict[str, np.ndarray]
_DESCRIPTION = ("layers", "n_heads", "epsilon", "activation")


def dump(model: EncoderModel) -> dict[str, Any]:
    assert model.head is not None
    return {
        "name": model.settings.name,
        "weights": model.weights._asdict(),
        "min_doubt": model.min_doubt,
        "head": model.head._asdict(),
    }


def load(
    state: dict[str, Any], pretrained: Pretrained, settings: EncoderSettings, schema: GraphSchema
) -> EncoderModel:
    head, weights = Head(**state["head"]), Weights(**state["weights"])
    width = len(head.weights[0])
    saved = {"name": state["name"], "layers": pretrained.layers, "width": width}
    layers = sorted(set(settings.layers or pretrained.layers))
    configured = {"name": settings.name, "layers": layers, "width": settings.width}
    check_settings(saved, configured, " for its encoder")
    encoder = FrozenEncoder(pretrained, settings.threads)
    widths = {name: columns.max() + 1 for name, columns in schema.columns.items()}
    layers_shapes = (width, encoder.width), (width, 3 * width), (sum(widths.values()), width)
    shapes = [shape for own in layers_shapes for shape in (own, own[:1])] + [(encoder.width,)] * 2
    arrays = [*head.weights, head.mean, head.scale]
    if head.widths != widths or [array.shape for array in arrays] != shapes:
        raise ValueError("its head does not match its encoder and labels")
    numbers: list[Any] = [*arrays, weights]
    if not all(np.isfinite(values).all() for values in numbers):
        raise ValueError("some of its head's weights are not numbers")
    return EncoderModel(
        encoder, settings, head=head, weights=weights, min_doubt=float(state.get("min_doubt", 0))
    )


def dump_pretrained(pretrained: Pretrained) -> Arrays:
    description = json.dumps({key: getattr(pretrained, key) for key in _DESCRIPTION})
    texts = {"description": description, "tokenizer": pretrained.tokenizer}
    return pretrained.arrays | {k: np.frombuffer(t.encode(), np.uint8) for k, t in texts.items()}


def load_pretrained(read: Callable[[], Arrays]) -> Pretrained:
    try:
        arrays = read()
    except (SafetensorError, OSError) as error:
        raise ValueError(f"its encoder's file is missing or damaged ({error})") from error
    description = json.loads(arrays.pop("description").tobytes())
    tokenizer = arrays.pop("tokenizer").tobytes().decode()
    return Pretrained(**description, tokenizer=tokenizer, arrays=arrays)
