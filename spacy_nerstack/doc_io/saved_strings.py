"""Keeps the words of the training data out of a saved pipeline's `vocab/strings.json`.

spaCy saves every string that its Vocab has seen. A loaded pipeline needs only those that it knows
by their hashes alone: labels, and the keys of word vectors. Rulers add their patterns on loading.
"""

from collections.abc import Callable

from spacy.language import Language
from spacy.strings import StringStore
from spacy.util import registry

from spacy_nerstack.doc_io.spacy_internals import with_own_saving

OMIT_WORDS = "spacy-nerstack.OmitWords.v1"


def _needed_strings(nlp: Language) -> StringStore:
    strings = nlp.vocab.strings
    labels = [label for _, pipe in nlp.components for label in getattr(pipe, "labels", None) or ()]
    keys = getattr(nlp.vocab.vectors, "key2row", ())
    needed = [label for label in labels if isinstance(label, str)]
    needed += [strings[key] for key in keys if key in strings]
    return StringStore(needed)


def omit_words(nlp: Language) -> Language:
    """A view of the pipeline whose only use is `to_disk`. Training can go on with its Vocab."""
    return with_own_saving(nlp, lambda path: _needed_strings(nlp).to_disk(path))


@registry.callbacks(OMIT_WORDS)
def create_omit_words() -> Callable[[Language], Language]:
    return omit_words
