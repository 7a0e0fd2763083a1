"""What a set of gold Docs holds, for commands to print."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
from spacy.attrs import ENT_IOB, ENT_TYPE, ORTH, SENT_START, TAG
from spacy.tokens import Doc

from spacy_nerstack.doc_io.gold import IOB_BEGIN, IOB_MISSING


def _column(docs: Sequence[Doc], attribute: int) -> np.ndarray:
    return np.concatenate([doc.to_array([attribute]) for doc in docs])


def count_entities(docs: Sequence[Doc]) -> Counter[str]:
    counts = Counter(_column(docs, ENT_TYPE)[_column(docs, ENT_IOB) == IOB_BEGIN].tolist())
    return Counter({docs[0].vocab.strings[key]: n for key, n in counts.items() if key})


def describe(docs: Sequence[Doc]) -> str:
    entities = count_entities(docs)
    parts = [f"{len(docs):,} Docs", f"{sum(map(len, docs)):,} tokens"]
    if unknown := np.count_nonzero(_column(docs, ENT_IOB) == IOB_MISSING):
        parts.append(f"{unknown:,} of them unknown")
    if n_tags := np.count_nonzero(np.unique(_column(docs, TAG))):
        parts.append(f"{n_tags:,} POS tags")
    parts.append(f"{entities.total():,} entities")
    labels = ", ".join(f"{label} {n:,}" for label, n in sorted(entities.items()))
    return ", ".join(parts) + (f" ({labels})" if labels else "")


def sentences(docs: Sequence[Doc]) -> Iterator[bytes]:
    """A key for each sentence, the same for the same words."""
    for doc in docs:
        starts = np.flatnonzero(doc.to_array([SENT_START])[1:] == 1) + 1
        for words in np.split(doc.to_array([ORTH]), starts):
            yield words.tobytes()
