"""Keeps the words of the training data out of a saved pipeline's `vocab/strings.json`.

spaCy saves every string that its Vocab has seen. A loaded pipeline needs only those that it knows
by their hashes alone: labels, and the keys of word vectors. Rulers add their patterns on loading.
"""

import copy
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from spacy.language import Language
from spacy.strings import StringStore
from spacy.util import registry

OMIT_WORDS = "spacy-nerstack.OmitWords.v1"


def save_needed_strings(nlp: Language, vocab_folder: Path) -> None:
    strings = nlp.vocab.strings
    labels = [label for _, pipe in nlp.components for label in getattr(pipe, "labels", None) or ()]
    keys = getattr(nlp.vocab.vectors, "key2row", ())
    needed = [label for label in labels if isinstance(label, str)]
    needed += [strings[key] for key in keys if key in strings]
    StringStore(needed).to_disk(vocab_folder / "strings.json")


class _VocabWithoutWords:
    """Stands in for a pipeline's Vocab while it is saved, since training goes on with the Vocab."""

    def __init__(self, nlp: Language) -> None:
        self._nlp = nlp

    def __getattr__(self, name: str) -> Any:
        return getattr(self._nlp.vocab, name)

    def to_disk(self, path: Path, *, exclude: Iterable[str] = ()) -> None:
        self._nlp.vocab.to_disk(path, exclude=[*exclude, "strings"])
        save_needed_strings(self._nlp, path)


def omit_words(nlp: Language) -> Language:
    """A view of the pipeline whose only use is `to_disk`."""
    view = copy.copy(nlp)
    view.vocab = _VocabWithoutWords(nlp)  # type: ignore[assignment]
    return view


@registry.callbacks(OMIT_WORDS)
def create_omit_words() -> Callable[[Language], Language]:
    return omit_words
