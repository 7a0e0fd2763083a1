"""The members' tag sets: from entities to tags, and from any sequence of tags back to entities."""

import zlib
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from spacy_nerstack.kernels.index import KeyIndex
from spacy_nerstack.sequences import bilou
from spacy_nerstack.sequences.batch import Batch

NO_ENTITY, UNTYPED = -2, -1  # In place of a label's number. An UNTYPED tag has several labels.
_OTHER_LABEL = "XXX"
# Each scheme's names for the positions B, I, L and U.
_PREFIXES = {"iob": "BIIB", "bilou": "BILU", "positions": ("B", "I", "E", "BE")}
_NEIGHBOURS = ("BEF", "AFT", "BET")  # Before an entity, after one, and between two.


class TagSet(NamedTuple):
    """What each tag says about entities."""

    names: list[str]
    labels: np.ndarray  # The label's number, UNTYPED or NO_ENTITY.
    opens: np.ndarray  # bool: the token is the first of its entity.

    def entities(self, tags: np.ndarray, sentences: np.ndarray) -> np.ndarray:
        """Rows of (start, end, label). As in conlleval, a stray inside tag opens an entity."""
        labels = self.labels[tags]
        breaks = np.ones(len(tags) + 1, np.bool_)
        breaks[1:-1] = self.opens[tags[1:]] | (labels[1:] != labels[:-1])
        breaks[sentences] = True
        bounds = breaks.nonzero()[0]
        spans = np.stack([bounds[:-1], bounds[1:], labels[bounds[:-1]]], axis=1)
        return spans[spans[:, 2] != NO_ENTITY]


def bilou_tagset(labels: Sequence[str]) -> TagSet:
    return _scheme(labels, "BILU", opening="BU")


def iob_tagset(labels: Sequence[str]) -> TagSet:
    return _scheme(labels, "BI", opening="B")


def _scheme(labels: Sequence[str], positions: str, opening: str) -> TagSet:
    names = ["O", *(f"{position}-{label}" for label in labels for position in positions)]
    numbers = np.append(NO_ENTITY, np.arange(len(labels)).repeat(len(positions)))
    return TagSet(names, numbers, np.array([name[0] in opening for name in names]))


class MemberTags(NamedTuple):
    """A training corpus in one member's tags."""

    tags: np.ndarray  # For each token, a place in `tagset`, or -1 if unknown.
    tagset: TagSet


def next_to_entity(gold_tags: np.ndarray, sentences: np.ndarray) -> np.ndarray:
    """For each token: 1 before an entity's token, 2 after one, 3 between two, else 0."""
    linked = np.ones(len(gold_tags) + 1, np.bool_)
    linked[sentences] = False
    inside, sides = gold_tags > bilou.OUTSIDE, np.zeros(len(gold_tags), np.int32)
    sides[:-1] += inside[1:] & linked[1:-1]
    sides[1:] += 2 * (inside[:-1] & linked[1:-1])
    return sides


def retag(
    batch: Batch,
    gold_tags: np.ndarray,
    labels: Sequence[str],
    *,
    scheme: str = "iob",
    focus: str | None = None,
    rewrite: Callable[[list[str], list[str]], Sequence[str]] | None = None,
    shown_names: Callable[[list[str], np.ndarray], set[str]] | None = None,
) -> MemberTags:
    """Turn BILOU tags, with -1 for unknown, into a member's. No sentence affects another.

    With a `focus`, all other labels become XXX. `shown_names` gets the names from `rewrite` and
    each token's place among them. Those that it does not return are replaced by their hashes.
    """
    shown = [label if focus in (None, label) else _OTHER_LABEL for label in labels]
    names = _tag_names(shown, scheme)
    tags = np.maximum(gold_tags, bilou.OUTSIDE)
    if scheme == "positions":
        sides = next_to_entity(gold_tags, batch.sentences)
        tags = np.where((tags == bilou.OUTSIDE) & (sides > 0), len(names) - 1 + sides, tags)
        names += _NEIGHBOURS
    if rewrite is not None:
        rewritten = _rewritten(batch, np.array(names, object)[tags].tolist(), rewrite)
        names = list(dict.fromkeys(rewritten))
        tags = _places(rewritten, names)
        names = hide_rare_tags(names, shown_names(names, tags), labels) if shown_names else names
    distinct = sorted(set(names), key=lambda name: (name != "O", name))
    tags = _places(names, distinct)[tags]
    tags[gold_tags < 0] = -1
    return MemberTags(tags, _learn_meanings(distinct, tags, gold_tags))


def hide_rare_tags(names: Sequence[str], common: set[str], labels: Sequence[str]) -> list[str]:
    """Replace the rare names by hashes: a user's transformation may have put words in them."""
    shown = [*labels, _OTHER_LABEL]
    standard = {*_NEIGHBOURS, *(name for scheme in _PREFIXES for name in _tag_names(shown, scheme))}
    return [
        name if name in common or name in standard else f"#{zlib.crc32(ascii(name).encode()):08x}"
        for name in names
    ]


def _tag_names(labels: Sequence[str], scheme: str) -> list[str]:
    """The scheme's name for each BILOU tag."""
    return ["O", *(f"{prefix}-{label}" for label in labels for prefix in _PREFIXES[scheme])]


def _places(names: Sequence[str], distinct: Sequence[str]) -> np.ndarray:
    numbers = {name: number for number, name in enumerate(distinct)}
    return np.fromiter(map(numbers.__getitem__, names), np.int32)


def _rewritten(
    batch: Batch, tags: list[str], rewrite: Callable[[list[str], list[str]], Sequence[str]]
) -> list[str]:
    words = np.array(batch.words, object)[batch.word_ids].tolist()
    for start, end in pairwise(batch.sentences.tolist()):
        new_tags = list(rewrite(words[start:end], tags[start:end]))
        if len(new_tags) != end - start or not all(isinstance(tag, str) for tag in new_tags):
            raise ValueError(
                f"A transformation returned {new_tags} for the words {words[start:end]}. It must "
                "return one string for each word."
            )
        tags[start:end] = new_tags
    return tags


def _learn_meanings(names: list[str], tags: np.ndarray, gold_tags: np.ndarray) -> TagSet:
    """Give each tag the meaning of most of its tokens, and a label if it has only that one."""
    known, width = tags >= 0, bilou.count_tags(bilou.MAX_LABELS)
    index = KeyIndex(capacity=1024)
    counts = np.bincount(index.add(1 + tags[known].astype(np.int64) * width + gold_tags[known]))
    own, gold = np.divmod(index.keys - 1, width)
    inside = gold != bilou.OUTSIDE
    label, first = bilou.label_of(gold), inside & bilou.opens(gold)
    total, n_inside, n_first = (
        np.bincount(own, counts * m, len(names)) for m in (1, inside, first)
    )
    labels = np.full(len(names), NO_ENTITY)
    labels[own[inside]] = label[inside]
    labels[own[inside & (labels[own] != label)]] = UNTYPED
    labels[2 * n_inside <= total] = NO_ENTITY
    return TagSet(names, labels, 2 * n_first > n_inside)
