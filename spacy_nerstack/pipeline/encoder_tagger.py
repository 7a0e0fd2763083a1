"""`nerstack_joint` with its `encoder` setting: starting, saving and loading the encoder too."""

import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self, SupportsIndex

import safetensors.numpy
import srsly
from spacy.util import get_minor_version_range, get_package_version

from spacy_nerstack.encoder.cache import FeatureCache
from spacy_nerstack.encoder.checkpoint import read_checkpoint
from spacy_nerstack.encoder.frozen import FrozenEncoder
from spacy_nerstack.encoder.hub import ModelFiles
from spacy_nerstack.encoder.model import EncoderModel
from spacy_nerstack.encoder.part import EncoderEmissions
from spacy_nerstack.encoder.settings import EncoderSettings
from spacy_nerstack.joint.schema import GraphSchema
from spacy_nerstack.pipeline.joint import JointTagger
from spacy_nerstack.pipeline.word_resources import vectors_of
from spacy_nerstack.storage import container
from spacy_nerstack.storage import encoder as storage

_PRETRAINED_FILE = "encoder.safetensors"
_EXTRA = "spacy-nerstack[encoder]"


class EncoderTagger(JointTagger):
    def __init__(self, *arguments: Any, encoder: EncoderSettings, **settings: Any) -> None:
        super().__init__(*arguments, **settings)
        self.encoder_settings = encoder
        self._folder: Path | None = None  # While loading from one.

    @property
    def encoder(self) -> EncoderModel:
        """With the head and the weights that go with `fitted`."""
        return self._finish_training()

    @property
    def feature_cache(self) -> FeatureCache | None:
        """What training has encoded. A loaded copy may be given it before it first tags."""
        return self._encoder_as_it_is().cache

    @feature_cache.setter
    def feature_cache(self, cache: FeatureCache | None) -> None:
        self._encoder_as_it_is().cache = cache

    def _encoder_as_it_is(self) -> EncoderModel:
        assert self.training and isinstance(self.training.encoder, EncoderModel)
        return self.training.encoder

    def _finish_training(self) -> EncoderModel:
        self.require_fit()
        assert self.training
        self.training.model(vectors_of(self.vocab))
        return self._encoder_as_it_is()

    @contextmanager
    def cache_features(self) -> Iterator[None]:
        (part,) = (part for part in self.graph.parts if isinstance(part, EncoderEmissions))
        part.remembered = {}
        try:
            yield
        finally:
            part.remembered = None

    def start_encoder(self, seed: int) -> EncoderModel:
        settings = self.encoder_settings
        pretrained = read_checkpoint(ModelFiles(settings.name, settings.revision), settings.layers)
        return EncoderModel(FrozenEncoder(pretrained, settings.threads), settings, seed)

    def load_encoder(self, state: dict[str, Any] | None, schema: GraphSchema) -> EncoderModel:
        if state is None:
            raise ValueError("it was trained without an encoder. Load it so, or train it again")
        pretrained = storage.load_pretrained(self._reader(state))
        return storage.load(state, pretrained, self.encoder_settings, schema)

    def _reader(self, state: dict[str, Any]) -> Callable[[], storage.Arrays]:
        if (folder := self._folder) is None:
            return lambda: safetensors.numpy.load(state["pretrained"])
        return lambda: safetensors.numpy.load_file(folder / _PRETRAINED_FILE)

    def describe(self, count: int = 15) -> str:
        weights = self.encoder.weights
        return (
            f"The encoder {self.encoder_settings.name} has the weight {weights.entities}, and the "
            f"features below have {weights.sparse}.\n\n{super().describe(count)}"
        )

    def get_state(self) -> dict[str, Any]:
        state = self._state_without_pretrained()
        state["encoder"]["pretrained"] = safetensors.numpy.save(self._pretrained_arrays())
        return state

    def to_disk(self, path: str | Path, *, exclude: Iterable[str] = ()) -> None:
        if not self.is_fitted:
            return super().to_disk(path)
        model, pretrained = Path(path, "model"), Path(path, _PRETRAINED_FILE)
        model.parent.mkdir(parents=True, exist_ok=True)
        model.write_bytes(container.pack(self.kind, self._state_without_pretrained()))
        try:
            safetensors.numpy.save_file(self._pretrained_arrays(), pretrained)
        except safetensors.SafetensorError as error:
            raise OSError(f"Cannot write {pretrained}: {error}") from error
        shutil.copymode(model, pretrained)  # The library closes its file to other users.
        # A pipeline that sourced this component never ran its factory. Its meta is saved by now.
        if (meta_file := model.parent.with_name("meta.json")).is_file():
            require_extra(meta := srsly.read_json(meta_file))
            srsly.write_json(meta_file, meta)

    def from_disk(self, path: str | Path, *, exclude: Iterable[str] = ()) -> Self:
        self._folder = Path(path)
        try:
            return super().from_disk(path)
        finally:
            self._folder = None

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        if self.is_fitted:
            self._finish_training()  # The features that the head needs are not pickled.
        return super().__reduce_ex__(protocol)

    def _state_without_pretrained(self) -> dict[str, Any]:
        return {**super().get_state(), "encoder": storage.dump(self.encoder)}

    def _pretrained_arrays(self) -> storage.Arrays:
        return storage.dump_pretrained(self.encoder.encoder.pretrained)


def require_extra(meta: dict[str, Any]) -> None:
    """Name our extra in a pipeline's meta. `spacy package` would find only the package itself."""
    requirements = meta.setdefault("requirements", [])
    if not any(line.startswith(_EXTRA) for line in requirements):
        version = get_package_version("spacy-nerstack")
        requirements.append(_EXTRA + (get_minor_version_range(version) if version else ""))
