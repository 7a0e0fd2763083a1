"""What a user gives the joint tagger beside the corpus: vectors, word lists, an analyser."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from spacy.language import Language
from spacy.strings import get_string_id
from spacy.vectors import Vectors
from spacy.vocab import Vocab

from spacy_nerstack.corpus.analyses import read_analyses
from spacy_nerstack.corpus.word_lists import read_word_lists
from spacy_nerstack.features.floret import Floret
from spacy_nerstack.features.gazetteer import word_list_table
from spacy_nerstack.features.lexicon import analyser_table
from spacy_nerstack.features.tables import LookupTable
from spacy_nerstack.features.word_vectors import WordVectors


def vectors_of(vocab: Vocab) -> WordVectors | None:
    vectors = vocab.vectors
    if not isinstance(vectors, Vectors) or not vectors.size:
        return None

    def find(words: Sequence[str]) -> np.ndarray:
        rows = map(vectors.key2row.get, map(get_string_id, words), [-1] * len(words), strict=True)
        return np.fromiter(rows, np.int64, len(words))

    floret = None
    if vectors.mode == "floret":
        floret = Floret(*(getattr(vectors, setting) for setting in Floret._fields))
    return WordVectors(np.ascontiguousarray(vectors.data, np.float32), find, floret)


def load_word_lists(paths: Sequence[str | Path] | None, nlp: Language | None) -> list[LookupTable]:
    """An entry matches as the tokenizer splits it, and as its spaces do."""
    tables = []
    for name, entries in read_word_lists(paths).items():
        phrases = [entry.split() for entry in entries]
        if nlp is not None:
            phrases += [
                [t.text for t in nlp.make_doc(entry) if not t.is_space] for entry in entries
            ]
        tables.append(word_list_table(name, phrases))
    return tables


def load_analyser(path: str | Path | None) -> LookupTable | None:
    return analyser_table(read_analyses(Path(path))) if path else None
