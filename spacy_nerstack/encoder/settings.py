"""The settings of an encoder. Unlike the rest of this package, it needs no extra to import."""

from dataclasses import dataclass
from importlib.util import find_spec

_EXTRA_MODULES = ("huggingface_hub", "onnx", "onnxruntime", "safetensors", "tokenizers")


@dataclass(frozen=True)
class EncoderSettings:
    """docs/encoder.md says what each does."""

    name: str
    revision: str | None
    layers: list[int] | None
    width: int
    dropout: float
    epochs: int
    skip_cost: float
    threads: int | None
    cache: str | None

    def __post_init__(self) -> None:
        layers_count_up = self.layers is None or (len(self.layers) and min(self.layers) >= 1)
        for name, holds, rule in (
            ("name", bool(self.name), "a model on the Hugging Face hub, or a folder"),
            ("layers", layers_count_up, "a list of layers, counted from 1"),
            ("width", self.width >= 1, "at least 1"),
            ("dropout", 0 <= self.dropout < 1, "at least 0 and below 1"),
            ("epochs", self.epochs >= 1, "at least 1"),
            ("skip_cost", 0 <= self.skip_cost <= 1, "from 0 to 1"),
            ("threads", self.threads is None or self.threads >= 1, "at least 1"),
        ):
            if not holds:
                value = getattr(self, name)
                raise ValueError(f"The encoder's {name} is {value!r}. Make it {rule}.")


def check_encoder(setting: object) -> None:
    """Before anything that needs the extra is imported."""
    if not isinstance(setting, EncoderSettings):
        raise ValueError(
            f"The setting `encoder` is {setting!r}. Make it null, or a block such as "
            '{"@misc": "spacy-nerstack.Encoder.v1", "name": "FacebookAI/xlm-roberta-base"}.'
        )
    if missing := [module for module in _EXTRA_MODULES if find_spec(module) is None]:
        raise ValueError(
            f"An encoder needs {', '.join(missing)}. Install spacy-nerstack with its extra "
            '`encoder`, on Python 3.14: run `pip install -e ".[encoder]"` in its folder.'
        )
