"""A gold Doc's document, and where its sentences stand in their file, kept in its user data.

Places in the Doc are characters, so they hold on other tokens too, and through a .spacy file.
"""

from bisect import bisect_left
from collections.abc import Iterable

from spacy.attrs import IDX
from spacy.tokens import Doc

from spacy_nerstack.corpus.record import Record, SourceLine

SOURCE_KEY = "nerstack_source"  # (file, unit, ((first character, line), ...))
DOCUMENT_KEY = "nerstack_document"  # Docs with the same string here are parts of one document.
SENTENCES_PER_DOCUMENT = 10  # In a file that marks none.


def attach_sources(record: Record, docs: Iterable[Doc]) -> None:
    """`docs` are all of the record's, in order."""
    starts, base = record.sentence_starts or record.document_starts, 0
    for doc in docs:
        own = range(bisect_left(starts, base), bisect_left(starts, base + len(doc)))
        file, unit, _ = record.sources[own[0]]
        characters = doc.to_array(IDX).tolist()
        places = tuple((characters[starts[i] - base], record.sources[i].number) for i in own)
        doc.user_data[SOURCE_KEY] = (file, unit, places)
        base += len(doc)


def attach_documents(record: Record, documents: list[list[Doc]], sentences_per_doc: int) -> None:
    """`documents` has the Docs of each of the record's documents."""
    size = -(-SENTENCES_PER_DOCUMENT // sentences_per_doc)
    for number, docs in enumerate(documents):
        for i, doc in enumerate(docs):
            doc.user_data[DOCUMENT_KEY] = (
                record.document_names[number]
                if record.document_names
                else f"{record.sources[0].file} #{i // size + 1}"
            )


def slice_sources(gold: Doc, start: int, end: int) -> tuple:
    """The value of SOURCE_KEY for a range of the Doc's characters."""
    file, unit, places = gold.user_data[SOURCE_KEY]
    first = [number for place, number in places if place <= start][-1]
    later = ((place - start, number) for place, number in places if start < place < end)
    return file, unit, ((0, first), *later)


def source_of(gold: Doc, character: int = 0) -> SourceLine | None:
    """The line on which this character's sentence or record starts, if one of our readers read it.

    As a string, it reads "train.conll, line 12".
    """
    if SOURCE_KEY not in gold.user_data:
        return None
    file, unit, places = gold.user_data[SOURCE_KEY]
    numbers = [number for start, number in places if start <= character]
    return SourceLine(file, unit, numbers[-1])
