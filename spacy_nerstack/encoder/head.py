"""The head: a small network from a token's features to each chain's score columns.

    hidden = relu(W1 standardised(features))
    hidden += relu(W2 [hidden before, hidden, hidden after])
    scores = W3 hidden

It knows a chain only by its name and number of columns.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple, cast

import numpy as np
from thinc.api import Linear, Model, NumpyOps, Relu, chain, expand_window, residual
from thinc.types import Floats1d, Floats2d

OPS = NumpyOps(use_blis=False)


class Head(NamedTuple):
    mean: np.ndarray  # Of each feature in the corpus.
    scale: np.ndarray  # 1 / standard deviation.
    widths: Mapping[str, int]  # How many of the outputs each chain has, in their order.
    weights: list[np.ndarray]  # W and b of each layer.

    def standardise(self, features: np.ndarray) -> np.ndarray:
        values = features.astype(np.float32)
        values -= self.mean
        values *= self.scale
        return values

    def outputs_of(self, name: str) -> slice:
        start = sum(list(self.widths.values())[: list(self.widths).index(name)])
        return slice(start, start + self.widths[name])

    def network(self, dropout: Model | None = None) -> Model:
        """A thinc model over these very arrays, which an optimizer changes in place."""
        dims, parameters = dict.fromkeys(["nO", "nI"]), dict.fromkeys("Wb")
        first: Model = Model("relu", _forward_of_first, dims=dims, params=parameters)
        layers: list[Model] = [first, Relu(), Linear()]
        for layer, weights, bias in zip(layers, self.weights[::2], self.weights[1::2], strict=True):
            layer.set_dim("nO", weights.shape[0])
            layer.set_dim("nI", weights.shape[1])
            layer.set_param("W", cast(Floats2d, weights))
            layer.set_param("b", cast(Floats1d, bias))
        _, context, output = layers
        between = [dropout] if dropout else []
        neighbours: Model = chain(expand_window(1), context)  # type: ignore[arg-type]
        network: Model = chain(first, *between, residual(neighbours), *between, output)
        for node in network.walk():
            node.ops = OPS
        return network


def _forward_of_first(model: Model, features: Floats2d, is_train: bool) -> tuple[Floats2d, Any]:
    """thinc's Relu, less the gradient of the frozen features, which is a third of its work."""
    weights, bias = cast(Floats2d, model.get_param("W")), cast(Floats1d, model.get_param("b"))
    hidden = OPS.relu(OPS.affine(features, weights, bias))

    def backprop(gradient: Floats2d) -> None:
        gradient = OPS.backprop_relu(gradient, hidden)
        model.inc_grad("b", gradient.sum(axis=0))
        model.inc_grad("W", OPS.gemm(gradient, features, trans1=True))

    return hidden, backprop


def random_layer(
    n_out: int, n_in: int, gain: float, random: np.random.Generator
) -> list[np.ndarray]:
    """Its W and b."""
    weights = random.normal(0, gain / n_in**0.5, (n_out, n_in))
    return [weights.astype(np.float32), np.zeros(n_out, np.float32)]
