"""The settings of an encoder. Unlike the rest of this package, it needs no extra to import."""

from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any

_READING_MODULES = ("huggingface_hub", "safetensors", "tokenizers")
_EXTRA_MODULES = (*_READING_MODULES, "onnx", "onnxruntime")


def embeddings_class() -> Any:
    """`Embeddings`, or an error that names its extra."""
    if missing := [module for module in _READING_MODULES if find_spec(module) is None]:
        raise ValueError(
            f"Embeddings need {', '.join(missing)}. Install spacy-nerstack with its extra "
            '`embeddings`: run `pip install -e ".[embeddings]"` in its folder'
        )
    from spacy_nerstack.encoder.embeddings import Embeddings

    return Embeddings


@dataclass(frozen=True)
class EncoderSettings:
    """The value of the setting `encoder`. docs/encoder.md says what each field does."""

    name: str
    revision: str | None = None
    layers: list[int] | None = None
    width: int = 128
    dropout: float = 0.2
    epochs: int = 5
    skip_cost: float = 0.02
    threads: int | None = None
    cache: str | None = None
    key = "encoder"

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
        if missing := [module for module in _EXTRA_MODULES if find_spec(module) is None]:
            raise ValueError(
                f"An encoder needs {', '.join(missing)}. Install spacy-nerstack with its extra "
                '`encoder`, on Python 3.14: run `pip install -e ".[encoder]"` in its folder.'
            )

    def untrained(self) -> Any:
        """The `EncoderPart` of the pretrained model, without a head."""
        from spacy_nerstack.encoder.checkpoint import read_checkpoint
        from spacy_nerstack.encoder.frozen import FrozenEncoder
        from spacy_nerstack.encoder.hub import ModelFiles
        from spacy_nerstack.encoder.part import EncoderPart

        pretrained = read_checkpoint(ModelFiles(self.name, self.revision), self.layers)
        return EncoderPart(self, FrozenEncoder(pretrained, self.threads, self.cache))
