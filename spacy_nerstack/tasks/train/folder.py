"""The output folder of a run. It changes only once training has ended well."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from spacy.util import load_config
from thinc.api import Config

from spacy_nerstack.files import drafts
from spacy_nerstack.files.outputs import atomic_output, check_output, is_unedited

MODELS = ("model-best", "model-last")
_CONFIG, _DATA = "config.cfg", ("train.spacy", "dev.spacy", "predictions.spacy")
LEARNT_DEV_NOTE = (
    "\n# dev.spacy is learnt too, so the scores that `spacy train` prints are too high."
)


def data_paths(folder: Path | None) -> dict[str, str | None]:
    """The config's `paths` for the data in a folder."""
    names = ("train", "dev")
    return {name: str(folder.resolve() / f"{name}.spacy") if folder else None for name in names}


def check_folder(output: Path, inputs: Sequence[Path]) -> None:
    """Refuse a folder unless all that training would replace in it is as an earlier run left it."""
    if output.is_file():
        raise ValueError(f"--output {output} is a file. Name a folder.")
    replaced = [output / name for name in (_CONFIG, *_DATA, *MODELS)]
    for path in inputs:
        if output.resolve().is_relative_to(path.resolve()):
            raise ValueError(f"--output {output} lies in the input {path}. Choose another folder.")
        if any(path.resolve().is_relative_to(place.resolve()) for place in replaced):
            raise ValueError(f"{path} is an input and would be replaced. Choose another --output.")
    for path in replaced:
        if path.exists() and not is_unedited(path):
            raise ValueError(
                f"{path} is not from this command, or was changed since. Move it, or choose "
                "another --output."
            )
        check_output(path, is_ours=Path.exists)


@contextmanager
def draft_folder(output: Path, config: Config, note: str = "") -> Iterator[Path]:
    """Yield a folder to fill with the data and the models, which then take their places.

    `note` follows the config's first sentence. Data that only an earlier run had is removed.
    """
    output.mkdir(parents=True, exist_ok=True)
    drafts.remove_dead_drafts(output)
    with drafts.draft_folder(output) as draft:
        yield draft
        heading = (
            f"# Written by spacy nerstack train.{note}\n#   spacy train config.cfg --output DIR"
        )
        text = pointing_to(output, config).to_str(interpolate=False)
        (draft / _CONFIG).write_bytes(f"{heading}\n\n{text}\n".encode())
        for saved in (draft / name / _CONFIG for name in MODELS):
            pointing_to(output, load_config(saved)).to_disk(saved, interpolate=False)
        names = [name for name in (_CONFIG, *_DATA, *MODELS) if (draft / name).exists()]
        unused = [output / name for name in _DATA if name not in names]
        with ExitStack() as stack:  # All are checked before any is replaced.
            for name in names:
                replacing = atomic_output(output / name, is_ours=is_unedited, private=name in _DATA)
                shutil.move(draft / name, stack.enter_context(replacing))
            for path in unused:
                check_output(path, is_ours=is_unedited)
            for path in unused:
                path.unlink(missing_ok=True)


def pointing_to(folder: Path | None, config: Config) -> Config:
    """A copy of the config that reads its data from a folder."""
    config = config.copy()
    config.setdefault("paths", {}).update(data_paths(folder))
    return config
