"""The layers of a BERT-like model as an ONNX graph, built from its weights and run in int8.

Activations are rounded with a scale taken from the whole input. So the graph takes one window at
a time, and no result depends on what else is in a batch.
"""

import functools
import os
from typing import Any, NamedTuple

import numpy as np
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

_RUNTIME = "com.microsoft"  # The domain of ONNX Runtime's own fused operators.
ACTIVATIONS = {
    **dict.fromkeys(["gelu", "gelu_python"], ("Gelu", _RUNTIME)),
    # Names for one approximation by tanh.
    **dict.fromkeys(["gelu_new", "gelu_fast", "gelu_pytorch_tanh"], ("FastGelu", _RUNTIME)),
    "relu": ("Relu", ""),
}
_INPUT = "embedded"
_UNSIGNED_ZERO = np.uint8(128)

if os.environ.get("ORT_DISABLE_TELEMETRY") == "1":
    onnxruntime.disable_telemetry_events()


class Pretrained(NamedTuple):
    """All that is kept of a pretrained model. Nothing in it comes from the user's text."""

    layers: list[int]  # Those whose outputs are the features, counted from 1, in order.
    n_heads: int
    epsilon: float
    activation: str
    tokenizer: str  # As JSON, for the `tokenizers` library.
    arrays: dict[str, np.ndarray]


class Transformer:
    """Runs the pretrained layers. It starts no thread, so it survives a fork, and may be shared."""

    def __init__(self, pretrained: Pretrained) -> None:
        self._arrays = pretrained.arrays
        try:
            self._session = _start(_GraphBuilder(pretrained, unsigned=_sums_saturate()).build())
            self.width = self(np.zeros(2, np.int64)).shape[1]
        except Exception as error:  # ONNX Runtime's errors share no other base class.
            raise ValueError(f"the encoder's weights do not fit together ({error})") from error

    def __call__(self, pieces: np.ndarray) -> np.ndarray:
        """float32 [pieces, width]: the chosen layers' outputs, side by side."""
        arrays = self._arrays
        embedded = arrays["pieces"][pieces] * arrays["pieces.unit"][pieces, None]
        embedded += arrays["positions"][: len(pieces)]
        return self._session.run(None, {_INPUT: embedded[None]})[0][0]


def _start(graph: bytes) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    # The operators that higher levels would fuse these into are slower on a CPU.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.enable_mem_pattern = False  # It would keep a plan for every length of window.
    options.log_severity_level = 4  # Errors are raised, and need no log.
    return onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])


@functools.cache
def _sums_saturate() -> bool:
    """Whether 8-bit products overflow, as on x86 without VNNI. Unsigned weights avoid that."""
    arrays: dict[str, np.ndarray] = {
        "weights": np.full((64, 64), 127, np.int8),
        "unit": np.ones(64, np.float32),
    }
    inputs = [_INPUT, *arrays]
    product = helper.make_node("DynamicQuantizeMatMul", inputs, ["sums"], domain=_RUNTIME)
    session = _start(_as_model([product], arrays))
    (sums,) = session.run(None, {_INPUT: np.ones((1, 8, 64), np.float32)})
    return not np.allclose(sums, 64 * 127, rtol=0.01)


def _as_model(nodes: list[Any], arrays: dict[str, np.ndarray]) -> bytes:
    """A model whose result is that of the last node."""
    first, last = (
        helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, "pieces", None])
        for name in (_INPUT, nodes[-1].output[0])
    )
    used = sorted({name for node in nodes for name in node.input} & arrays.keys())
    weights = [numpy_helper.from_array(arrays[name], name) for name in used]
    graph = helper.make_graph(nodes, "encoder", [first], [last], weights)
    operators = [helper.make_opsetid("", 17), helper.make_opsetid(_RUNTIME, 1)]
    return helper.make_model(graph, opset_imports=operators, ir_version=8).SerializeToString()


class _GraphBuilder:
    """Each method adds nodes, and returns the name of their result: [1, pieces, features]."""

    def __init__(self, pretrained: Pretrained, *, unsigned: bool) -> None:
        self.pretrained, self.unsigned = pretrained, unsigned
        self.arrays = dict(pretrained.arrays)
        self.nodes: list[Any] = []

    def build(self) -> bytes:
        arrays, layers = self.arrays, self.pretrained.layers
        states = [self._norm("embeddings.norm", _INPUT)]
        if "embeddings.project" in arrays:
            states = [self._linear("embeddings.project", states[0])]
        for layer in range(1, layers[-1] + 1):
            states.append(self._layer(layer, states[-1]))
        self._node("Concat", *(states[layer] for layer in layers), axis=2)
        return _as_model(self.nodes, arrays)

    def _layer(self, layer: int, state: str) -> str:
        attended = self._attention(layer, self._linear(f"{layer}.attention", state))
        state = self._residual(f"{layer}.mix", attended, state)
        activation, domain = ACTIVATIONS[self.pretrained.activation]
        hidden = self._node(activation, self._linear(f"{layer}.up", state), domain=domain)
        return self._residual(f"{layer}.down", hidden, state)

    def _attention(self, layer: int, joined: str) -> str:
        """softmax(queries keys' / sqrt(size)) values, for each head."""
        n_heads = self.pretrained.n_heads
        size = len(self.pretrained.arrays[f"{layer}.attention.bias"]) // (3 * n_heads)
        by_head = self._node(
            "Transpose", self._reshape(joined, -1, 3, n_heads, size), perm=[1, 2, 0, 3]
        )
        queries, keys, values = parts = [f"{layer}.{part}" for part in "qkv"]
        self.nodes.append(helper.make_node("Split", [by_head], parts, axis=0))
        scores = self._node(
            "FusedMatMul", queries, keys, domain=_RUNTIME, transB=1, alpha=size**-0.5
        )
        attended = self._node("MatMul", self._node("Softmax", scores), values)
        by_piece = self._node("Transpose", attended, perm=[0, 2, 1, 3])
        return self._reshape(by_piece, 1, -1, n_heads * size)

    def _reshape(self, value: str, *shape: int) -> str:
        return self._node("Reshape", value, self._node("Constant", value_ints=shape))

    def _residual(self, name: str, value: str, state: str) -> str:
        return self._norm(f"{name}.norm", self._node("Add", self._linear(name, value), state))

    def _linear(self, name: str, value: str) -> str:
        """A linear layer. Each piece is scaled to a peak of 1, so large ones blur no others."""
        peaks = self._node("ReduceMax", self._node("Abs", value), axes=[2])
        peaks = self._node("Max", peaks, self._node("Constant", value_float=1e-12))
        scaled = self._node("Div", value, peaks)
        weights = [name, f"{name}.unit"]
        if self.unsigned:  # ONNX Runtime's own setting for this needs a higher optimization level.
            self.arrays[name] = self.arrays[name].view(np.uint8) ^ _UNSIGNED_ZERO
            self.arrays["zero"] = np.array(_UNSIGNED_ZERO)
            weights.append("zero")
        product = self._node("DynamicQuantizeMatMul", scaled, *weights, domain=_RUNTIME)
        return self._node("Add", self._node("Mul", product, peaks), f"{name}.bias")

    def _norm(self, name: str, value: str) -> str:
        epsilon = float(self.pretrained.epsilon)
        return self._node("LayerNormalization", value, name, f"{name}.bias", epsilon=epsilon)

    def _node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        output = f"{operator}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [output], **attributes))
        return output
