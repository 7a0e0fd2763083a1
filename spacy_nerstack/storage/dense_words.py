"""The saved schema of a joint tagger's word vectors. Every key here is part of the format.

vectors: {fingerprint, mean, axes}
embeddings: {name, tokenizer (UTF-8 JSON), rows (int8), units}
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from spacy_nerstack.encoder.settings import embeddings_class
from spacy_nerstack.features.resources import Resources
from spacy_nerstack.features.word_vectors import ProjectedVectors, Projection
from spacy_nerstack.kernels.simd import LANES


def dump_dense_words(resources: Resources) -> dict[str, Any]:
    state: dict[str, Any] = {}
    if vectors := resources.vectors:
        state["vectors"] = {"fingerprint": vectors.fingerprint, **vectors.projection._asdict()}
    if embeddings := resources.embeddings:
        names = "name", "tokenizer", "rows", "units"
        state["embeddings"] = {name: getattr(embeddings, name) for name in names}
    return state


def load_dense_words(state: Mapping[str, Any]) -> dict[str, Any]:
    """The fields of `Resources` of the same names."""
    fields: dict[str, Any] = {}
    if saved := state.get("vectors"):
        mean, axes = (saved[key].astype(np.float32, order="C") for key in Projection._fields)
        size = saved["fingerprint"][1]
        if mean.shape != (size,) or axes.shape[:-1] != (size,) or axes.shape[1] % LANES:
            raise ValueError("its projection does not match its vectors")
        fields["vectors"] = ProjectedVectors(saved["fingerprint"], Projection(mean, axes))
    if saved := state.get("embeddings"):
        arrays = saved["rows"].astype(np.int8, order="C"), saved["units"].astype(np.float32)
        fields["embeddings"] = embeddings_class()(saved["name"], saved["tokenizer"], *arrays)
    return fields
