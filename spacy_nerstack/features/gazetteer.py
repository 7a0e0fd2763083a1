"""Gazetteers, or word lists: where a token stands in the longest listed phrase, ignoring case."""

from collections.abc import Sequence

import numpy as np

from spacy_nerstack.features import spelling
from spacy_nerstack.features.tables import LookupTable
from spacy_nerstack.kernels.index import KeyIndex, lookup, mix
from spacy_nerstack.kernels.jit import kernel
from spacy_nerstack.sequences.bilou import BEGIN, INSIDE, LAST, UNIT, tag_names

MAX_PHRASE = 16  # In tokens. Longer phrases are left out, which keeps matching linear.


def word_list_table(name: str, phrases: Sequence[Sequence[str]]) -> LookupTable:
    """A table whose keys are the phrases, with an entry of 0, and their prefixes, with none."""
    phrases = [phrase for phrase in phrases if 0 < len(phrase) <= MAX_PHRASE]
    words = spelling.fixed_values([word for phrase in phrases for word in phrase])
    offsets, index = np.cumsum([0, *map(len, phrases)]), KeyIndex()
    keys = words[:, spelling.LOWER_FORM].astype(np.int64)
    _chain_keys(offsets, keys)
    ids = index.add(keys)
    entries = np.full((1, index.size + 1, 1), -1)
    entries[0, ids[offsets[1:] - 1]] = 0
    return LookupTable(index.keys, entries, [*tag_names([name])[1:], f"not in {name}"])


def match_phrases(table: LookupTable, lower: np.ndarray, sentences: np.ndarray) -> np.ndarray:
    """Each token's attribute value, from the hashes of the tokens' lower case."""
    positions = np.full(len(lower), len(table.terms) - 1)
    _match(table.index.slots, table.entries[0, :, 0], lower, sentences, positions)
    return table.values[positions]


@kernel
def _chain_keys(offsets: np.ndarray, keys: np.ndarray) -> None:
    for phrase in range(len(offsets) - 1):
        key = 0
        for t in range(offsets[phrase], offsets[phrase + 1]):
            key = keys[t] = mix(key + keys[t])


@kernel
def _match(
    slots: np.ndarray,
    entries: np.ndarray,
    lower: np.ndarray,
    sentences: np.ndarray,
    positions: np.ndarray,
) -> None:
    for s in range(len(sentences) - 1):
        start = sentences[s]
        while start < sentences[s + 1]:
            key, end = 0, start
            for t in range(start, min(start + MAX_PHRASE, sentences[s + 1])):
                key = mix(key + lower[t])
                phrase = lookup(slots, key)
                if phrase < 0:
                    break
                end = t + 1 if entries[phrase] == 0 else end
            for t in range(start, end):
                last = t == end - 1
                positions[t] = (UNIT if last else BEGIN) if t == start else LAST if last else INSIDE
            start = max(end, start + 1)
