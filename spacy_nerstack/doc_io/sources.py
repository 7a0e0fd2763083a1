"""Where a gold Doc's text stands in its annotation file."""

from spacy.tokens import Doc

from spacy_nerstack.corpus.annotated_text import Source
from spacy_nerstack.corpus.record import SourceLine
from spacy_nerstack.doc_io.gold import SOURCE_KEY


def source_of(gold: Doc, character: int = 0) -> SourceLine | None:
    """The line on which this character's sentence or record starts, if one of our readers read it.

    As a string, it reads "train.conll, line 12".
    """
    saved = gold.user_data.get(SOURCE_KEY)
    return saved and Source(*saved).at(character)
