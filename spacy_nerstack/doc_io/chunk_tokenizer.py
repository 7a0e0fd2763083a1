"""The tokens of spaCy's rule-based tokenizer without a Doc: it is asked once for each new chunk.

It cuts each chunk between whitespace by itself, and then looks for its special cases in the
tokens, also across spaces ("EE. UU."). Chunks whose facing tokens could be neighbours in a special
case are therefore asked about together.
"""

import threading
from collections import defaultdict
from collections.abc import Sequence
from itertools import accumulate, compress, pairwise, product
from struct import pack

import numpy as np
from spacy.attrs import IDX, LENGTH, ORTH, intify_attrs
from spacy.tokenizer import Tokenizer
from spacy.vocab import Vocab

from spacy_nerstack.doc_io.guarded_tokenizer import GuardedTokenizer, is_plain
from spacy_nerstack.text.layouts import cut_chunks, joined
from spacy_nerstack.text.scanning import CHUNKS, Scanned, scan

_REMEMBERED_CHUNKS, _REMEMBERED_LENGTH = 200_000, 100
_UNCUT = pack("3i", 1, 0, 0)


class ChunkTokenizer:
    """Has a copy of the tokenizer as it is now. Threads may share it, and its memory is bounded."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        self._tokenizer = GuardedTokenizer.like(tokenizer, Vocab())
        self._lock, self._layouts = threading.Lock(), dict[str, bytes]()
        pairs = _neighbours_in_special_cases(tokenizer)
        self._lasts, self._firsts = (
            {word: number for number, word in enumerate({pair[side] for pair in pairs}, 1)}
            for side in (0, 1)
        )
        self._may_join = np.zeros((len(self._lasts) + 1, len(self._firsts) + 1), np.bool_)
        for last, first in pairs:
            self._may_join[self._lasts[last], self._firsts[first]] = True
        self._named = {*(tokenizer.rules or ()), *self._lasts, *self._firsts}
        self._spares_plain = all(guard.spares_plain for guard in self._tokenizer.guards())
        self._asks_singly = "\n" in self._lasts or "\n" in self._firsts

    def scan(self, texts: Sequence[str]) -> Scanned:
        chunks = scan(texts, CHUNKS)
        tokens, joins = self._cut(chunks)
        return self._cut(joined(chunks, joins))[0] if np.count_nonzero(joins) else tokens

    def _cut(self, chunks: Scanned) -> tuple[Scanned, np.ndarray]:
        words, ids = chunks.word_types()
        if len(known := self._layouts) > _REMEMBERED_CHUNKS:  # Other threads may still read it.
            known = self._layouts = {}
        layouts = list(map(known.get, words))
        if None in layouts:
            new = [word for word, layout in zip(words, layouts, strict=True) if layout is None]
            found = self._lay_out(new)
            layouts = list(map(found.get, words, layouts, strict=True))
            if max(map(len, new)) > _REMEMBERED_LENGTH:
                found = {
                    word: own for word, own in found.items() if len(word) <= _REMEMBERED_LENGTH
                }
            known |= found
        return cut_chunks(chunks, ids, layouts, self._may_join)  # type: ignore[arg-type]

    def _lay_out(self, chunks: list[str]) -> dict[str, bytes]:
        found, named = dict.fromkeys(chunks, _UNCUT), self._named
        if self._spares_plain:
            chunks = [chunk for chunk in chunks if chunk in named or not is_plain(chunk)]
        # A line break would run together with a chunk's own whitespace.
        is_single = [self._asks_singly or chunk != chunk.strip() for chunk in chunks]
        groups = [[chunk] for chunk in compress(chunks, is_single)]
        groups.append(
            [chunk for chunk, single in zip(chunks, is_single, strict=True) if not single]
        )
        for group in filter(None, groups):
            with self._lock, self._tokenizer.vocab.memory_zone():
                all_cuts = _cuts(self._tokenizer, group)
            for chunk, cuts in zip(group, all_cuts, strict=True):
                first, last = (
                    self._firsts.get(chunk[: cuts[1]], 0),
                    self._lasts.get(chunk[cuts[-2] :], 0),
                )
                own = cuts if len(cuts) > 2 else ()
                found[chunk] = pack(f"{3 + len(own)}i", len(cuts) // 2, first, last, *own)
        return found


def _cuts(tokenizer: Tokenizer, chunks: Sequence[str]) -> list[list[int]]:
    """For each chunk, the start and the end of each of its tokens in turn."""
    bounds = tokenizer("\n".join(chunks)).to_array([IDX, LENGTH]).astype(np.int64).cumsum(axis=1)
    shifts = np.array([0, *accumulate(len(chunk) + 1 for chunk in chunks)])
    firsts = bounds[:, 0].searchsorted(shifts)
    firsts[-1] += 1  # As if a line break followed the last chunk too.
    flat = (bounds - shifts[shifts.searchsorted(bounds[:, :1], "right") - 1]).ravel().tolist()
    return [flat[2 * first : 2 * stop - 2] for first, stop in pairwise(firsts.tolist())]


def _neighbours_in_special_cases(tokenizer: Tokenizer) -> set[tuple[str, str]]:
    """The pairs of tokens that may stand side by side in a match, before or after a chunk's own."""
    rules = tokenizer.rules or {}
    plain = GuardedTokenizer.like(tokenizer, Vocab(), with_rules=False)
    patterns = {string: [token.text for token in plain(string)] for string in rules}
    # Within its chunk a token may have been replaced by the first or the last of a special case's.
    aliases: tuple[dict[str, set[str]], ...] = defaultdict(set), defaultdict(set)
    for (string, tokens), side in product(patterns.items(), (0, -1)):
        if len(tokens) > 1:
            aliases[side][tokens[side]].add(_orth(rules[string][side]))
    pairs = {pair for tokens in patterns.values() for pair in pairwise(tokens)}
    return {
        pair
        for last, first in pairs
        for pair in product({last, *aliases[-1][last]}, {first, *aliases[0][first]})
    }


def _orth(token: dict) -> str:
    return intify_attrs(token)[ORTH]
