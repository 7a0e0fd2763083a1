"""Training the head by itself: AdamW on each token's likelihood of the tags that it may have."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from thinc.api import Adam, Model
from tqdm import tqdm

from spacy_nerstack.encoder.head import OPS, Head, random_layer
from spacy_nerstack.encoder.settings import EncoderSettings
from spacy_nerstack.sequences.bilou import Allowed

_STEP_TOKENS = 400
_MIN_STEPS, _MAX_EPOCHS = 800, 30  # A small corpus gets more epochs, up to the second figure.
_MORE_DROPOUT = 0.5  # With the most epochs, so many of the remaining inputs are dropped too.
_RATE, _WEIGHT_DECAY, _WARM_UP = 4e-3, 0.05, 0.05
# The first gradients are huge, since nearly all tokens are O. Adam must forget their size soon.
_SQUARES_DECAY = 0.95
_SAMPLED_WINDOWS = 300  # For the features' means and deviations.


class LabelledWindow(NamedTuple):
    key: bytes  # Of its features in the cache.
    right: Mapping[str, Allowed]  # By chain: the tags that agree with the annotation.
    weights: np.ndarray  # How much each token counts.


def train_head(
    windows: Sequence[LabelledWindow],
    features_of: Callable[[bytes], Any],
    columns: Mapping[str, np.ndarray],
    settings: EncoderSettings,
    seed: int,
    start: Head | None,
) -> Head:
    """Train a head, from `start` if there is one. `columns` has each chain's `tag_columns`."""
    random = np.random.default_rng(seed)
    widths = {name: int(own.max()) + 1 for name, own in columns.items()}
    if start is None:
        sample = windows[:: len(windows) // _SAMPLED_WINDOWS + 1]
        start = _untrained([features_of(window.key) for window in sample], settings.width, random)
    head = _widened(start, widths, random)
    epochs, input_dropout = _schedule(sum(len(window.weights) for window in windows), settings)
    network = head.network(_dropout(settings.dropout, random))
    optimizer = Adam(
        _RATE, beta2=_SQUARES_DECAY, L2=_WEIGHT_DECAY, grad_clip=0.0, use_averages=False
    )
    to_tags = {name: _tag_matrix(own) for name, own in columns.items()}
    steps = list(_steps(windows, epochs, random))
    for number, step in enumerate(tqdm(steps, "Training the head", leave=False, disable=None)):
        done = (number + 1) / (len(steps) + 1)
        optimizer.learn_rate = _RATE * min(done / _WARM_UP, (1 - done) / (1 - _WARM_UP))
        values = head.standardise(np.concatenate([features_of(window.key) for window in step]))
        values *= _keep_mask(values.shape, input_dropout, random)
        outputs, backprop = network(values, is_train=True)
        for name, matrix in to_tags.items():
            own = outputs[:, head.outputs_of(name)]
            bonus = np.concatenate([_bonus(w, name, matrix.shape[1]) for w in step])
            own[:] = likelihood_gradient(own @ matrix, bonus) @ matrix.T
        outputs *= np.concatenate([window.weights for window in step])[:, None] / _STEP_TOKENS
        backprop(outputs)
        network.finish_update(optimizer)
    layers = [node for node in network.walk(order="dfs_pre") if node.param_names]
    weights = [np.asarray(layer.get_param(name)) for layer in layers for name in "Wb"]
    return head._replace(weights=weights)


def likelihood_gradient(scores: np.ndarray, bonus: np.ndarray) -> np.ndarray:
    """The gradient of -log P(a tag whose bonus is 0): zero where nothing is known of a token."""
    return OPS.softmax(scores) - OPS.softmax(scores + bonus)


def _bonus(window: LabelledWindow, chain: str, n_tags: int) -> np.ndarray:
    """The right tags' bonus, [tokens, tags]. Nothing is known of a chain newer than the window."""
    if chain not in window.right:
        return np.zeros((len(window.weights), n_tags), np.float32)
    sets, bonus = window.right[chain]
    if bonus.shape[1] == n_tags:
        return bonus[sets]
    # Tags that came later are allowed only where more than one was.
    later = np.where((bonus[sets] == 0).sum(axis=1, keepdims=True) > 1, 0, -np.inf)
    return np.hstack([bonus[sets], later.repeat(n_tags - bonus.shape[1], axis=1)], dtype=np.float32)


def _tag_matrix(columns: np.ndarray) -> np.ndarray:
    """[outputs, tags]: a tag's score is the sum of its two columns, each less column 0."""
    matrix = np.zeros((columns.max() + 1, len(columns)), np.float32)
    for side in columns.T:
        matrix[side, np.arange(len(columns))] += 1
    matrix[0] -= 2
    return matrix


def _schedule(n_tokens: int, settings: EncoderSettings) -> tuple[int, float]:
    """The epochs, and the inputs' dropout, which keeps a small corpus from being learnt by heart.

    The hidden units get no more, since a head with many labels needs them all.
    """
    wanted = round(_MIN_STEPS / max(n_tokens / _STEP_TOKENS, 1))
    epochs = max(settings.epochs, min(wanted, _MAX_EPOCHS))
    extra = (epochs - settings.epochs) / max(_MAX_EPOCHS - settings.epochs, 1)
    more = _MORE_DROPOUT * extra * (1 - settings.dropout) if settings.dropout else 0.0
    return epochs, settings.dropout + more


def _steps(
    windows: Sequence[LabelledWindow], epochs: int, random: np.random.Generator
) -> Iterator[list[LabelledWindow]]:
    sizes = np.array([len(window.weights) for window in windows])
    for _ in range(epochs):
        order = random.permutation(len(windows))
        step_of = (sizes[order].cumsum() - sizes[order]) // _STEP_TOKENS
        for step in np.split(order, np.flatnonzero(np.diff(step_of)) + 1):
            yield [windows[number] for number in step]


def _untrained(sample: Sequence[np.ndarray], width: int, random: np.random.Generator) -> Head:
    features = np.concatenate(sample)
    mean = features.mean(axis=0, dtype=np.float32)
    squares = sum(np.square(some - mean).sum(axis=0) for some in sample)
    scale = (1 / np.sqrt(squares / len(features) + 1e-4)).astype(np.float32)
    shapes = (width, len(mean)), (width, 3 * width), (0, width)
    return Head(mean, scale, {}, [a for shape in shapes for a in random_layer(*shape, 0.5, random)])


def _widened(head: Head, widths: Mapping[str, int], random: np.random.Generator) -> Head:
    """A copy with random weights for the outputs that it lacks."""
    *hidden, matrix, bias = head.weights
    outputs = random_layer(sum(widths.values()), matrix.shape[1], 1.0, random)
    wider = head._replace(widths=widths, weights=[*map(np.copy, hidden), *outputs])
    for name in head.widths:
        for old, new in zip((matrix, bias), outputs, strict=True):
            new[wider.outputs_of(name)][: head.widths[name]] = old[head.outputs_of(name)]
    return wider


def _dropout(rate: float, random: np.random.Generator) -> Model:
    """A dropout layer. thinc's own draws from NumPy's global generator, which is the user's."""

    def forward(model: Model, values: np.ndarray, is_train: bool) -> tuple[Any, Any]:
        mask = _keep_mask(values.shape, rate, random)
        return values * mask, lambda gradient: gradient * mask

    return Model("dropout", forward)


def _keep_mask(shape: tuple[int, ...], rate: float, random: np.random.Generator) -> np.ndarray:
    draws = np.frombuffer(random.bytes(shape[0] * shape[1]), np.uint8).reshape(shape)
    dropped = min(round(256 * rate), 255)
    return (draws >= dropped) * np.float32(256 / (256 - dropped))
