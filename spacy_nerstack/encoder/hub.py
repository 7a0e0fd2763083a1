"""Finding a pretrained model's files, in a folder or on the Hugging Face hub.

Only data is read: a config, a vocabulary and safetensors weights. No code and no pickle.
"""

from pathlib import Path

from huggingface_hub import errors, hf_hub_download


class UnavailableError(ValueError):
    """A model, or a file that it must have, cannot be had."""


class ModelFiles:
    def __init__(self, name: str, revision: str | None = None) -> None:
        self.name, self.revision = name, revision

    def find(self, file: str) -> Path | None:
        """The file's path on this machine, or None if the model has no such file."""
        if (folder := Path(self.name).expanduser()).is_dir():
            return folder / file if (folder / file).is_file() else None
        try:
            return Path(hf_hub_download(self.name, file, revision=self.revision))
        except errors.LocalEntryNotFoundError as error:
            if _was_refused(error.__cause__):
                raise self._unknown() from error
            raise UnavailableError(
                f"Cannot reach the Hugging Face hub, and {file} of the encoder {self.name!r} is "
                "not in its cache here. Check the network and HF_HUB_OFFLINE, or download the "
                "model elsewhere and name its folder."
            ) from error
        except errors.EntryNotFoundError:
            return None
        except (errors.HFValidationError, errors.HfHubHTTPError) as error:
            raise self._unknown() from error

    def require(self, file: str, advice: str) -> Path:
        if (path := self.find(file)) is None:
            raise UnavailableError(f"The encoder {self.name!r} has no {file}. {advice}")
        return path

    def _unknown(self) -> UnavailableError:
        revision = f" at revision {self.revision!r}" if self.revision else ""
        return UnavailableError(
            f"The encoder {self.name!r}{revision} is not a folder, and the Hugging Face hub gives "
            "no model of that name. Check the spelling, as in FacebookAI/xlm-roberta-base. A "
            "private or gated model needs `hf auth login`."
        )


def _was_refused(cause: BaseException | None) -> bool:
    """The hub's client reports a refusal as it does a failed connection."""
    return isinstance(cause, errors.HfHubHTTPError) and cause.response.status_code < 500
