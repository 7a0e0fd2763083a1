"""Finding a pretrained model's files, in a folder or on the Hugging Face hub.

Only data is read: a config, a vocabulary and safetensors weights. No code and no pickle. A model
that is in the hub's cache is read from there, with no use of the network.
"""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from huggingface_hub import constants, errors, hf_hub_download, try_to_load_from_cache
from safetensors import SafetensorError

CONFIG, WEIGHTS, TOKENIZER, PIECES = (
    "config.json",
    "model.safetensors",
    "tokenizer.json",
    "vocab.txt",
)
SAVE_AGAIN = "Load it with transformers, call `save_pretrained(FOLDER)`, and name that folder."
_LFS_POINTER = b"version https://git-lfs"
_LONGEST_WAIT = 24 * 3600  # In seconds.

constants.HF_HUB_DISABLE_TELEMETRY |= os.environ.get("HF_HUB_DISABLE_TELEMETRY") == "1"
# Users of slow mirrors set these to years, on which the client's wait for a connection overflows.
constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, _LONGEST_WAIT)
constants.HF_HUB_DOWNLOAD_TIMEOUT = min(constants.HF_HUB_DOWNLOAD_TIMEOUT, _LONGEST_WAIT)


class UnavailableError(ValueError):
    """A model, or a file that it must have, cannot be had."""


@contextmanager
def naming_faults(what: str) -> Iterator[None]:
    """Turn a fault in a model's files into a message on that model."""
    try:
        yield
    except UnavailableError:
        raise
    except KeyError as error:
        raise ValueError(f"Cannot use {what}: it lacks {error}.") from error
    except (ValueError, SafetensorError) as error:
        raise ValueError(f"Cannot use {what}: {error}.") from error


class ModelFiles:
    def __init__(self, name: str, revision: str | None = None) -> None:
        self.name, self.revision = name, revision
        local = Path(name).expanduser()
        self._folder = local if local.is_dir() else self._cached_folder()
        self._is_on_hub = False  # The hub has given one of its files.

    def find(self, file: str) -> Path | None:
        """The file's path on this machine, or None if the model has no such file."""
        path = self._folder / file if self._folder else self._download(file)
        if path is None or not path.is_file():
            return None
        with path.open("rb") as start:
            if start.read(len(_LFS_POINTER)) == _LFS_POINTER:
                raise UnavailableError(
                    f"The {file} of the model {self.name!r} is a Git LFS pointer. Get the real "
                    "file with `git lfs pull`."
                )
        return path

    def require(self, file: str, advice: str) -> Path:
        if (path := self.find(file)) is None:
            raise UnavailableError(f"The model {self.name!r} has no {file}. {advice}")
        return path

    def _cached_folder(self) -> Path | None:
        """The model's folder in the hub's cache, if that has all the files which a model needs."""
        try:
            config = try_to_load_from_cache(self.name, CONFIG, revision=self.revision)
        except errors.HFValidationError as error:
            raise self._unknown() from error
        if not isinstance(config, str):
            return None
        names = {path.name for path in Path(config).parent.iterdir() if path.is_file()}
        return Path(config).parent if WEIGHTS in names and names & {TOKENIZER, PIECES} else None

    def _download(self, file: str) -> Path | None:
        try:
            path = Path(hf_hub_download(self.name, file, revision=self.revision))
        except errors.LocalEntryNotFoundError as error:
            self._check_refusal(file, error.__cause__)
            return None
        except errors.EntryNotFoundError:
            return None
        except errors.HfHubHTTPError as error:
            self._check_refusal(file, error)
            return None
        self._is_on_hub = True
        return path

    def _check_refusal(self, file: str, cause: BaseException | None) -> None:
        """Raise an error, unless this is a mirror's way to say that the model lacks the file."""
        status = cause.response.status_code if isinstance(cause, errors.HfHubHTTPError) else None
        if status not in (400, 401, 403, 404):
            raise UnavailableError(
                f"Cannot reach the Hugging Face hub, and {file} of the model {self.name!r} is "
                "not in its cache here. Check the network and HF_HUB_OFFLINE, or download the "
                "model elsewhere and name its folder."
            ) from cause
        if not self._is_on_hub or status == 401 or isinstance(cause, errors.GatedRepoError):
            raise self._unknown() from cause

    def _unknown(self) -> UnavailableError:
        revision = f" at revision {self.revision!r}" if self.revision else ""
        return UnavailableError(
            f"The model {self.name!r}{revision} is not a folder, and the Hugging Face hub gives "
            "no model of that name. Check the spelling, as in FacebookAI/xlm-roberta-base. A "
            "private or gated model needs `hf auth login`."
        )


def read_json(path: Path) -> dict[str, Any]:
    """A file's settings, without those that are null and so ask for their default."""
    try:
        settings = json.loads(path.read_bytes())
    except ValueError:
        settings = None
    if not isinstance(settings, dict):
        raise ValueError(f"its {path.name} is not a JSON object")
    return {key: value for key, value in settings.items() if value is not None}
