"""From the evidence on each token to masks, and from those to redacted text."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from spacy_nerstack.corpus.options import UNTYPED_LABEL
from spacy_nerstack.lattice.recall_record import are_words, token_scores
from spacy_nerstack.lattice.spans import Spans
from spacy_nerstack.sequences.batch import TAB, ranges
from spacy_nerstack.tasks.redact.evidence import Evidence
from spacy_nerstack.tasks.redact.settings import Masking, Style

_BLOCK = "█"
_NOT_A_LINE_BREAK = re.compile(r"[^\r\n]")

# Its text, its start and end there, its label, and the start and end of the entity at its core.
Mask = tuple[int, int, int, str, int, int]


class Redacted(NamedTuple):
    texts: list[str]
    n_masked: int  # In characters.


def redacted(texts: Sequence[str], evidence: Evidence, masking: Masking) -> Redacted:
    masks, results = find_masks(evidence, masking), list(texts)
    numbers = np.array([mask[0] for mask in masks])
    for first, stop in pairwise([*np.flatnonzero(np.diff(numbers, prepend=-1)), len(masks)]):
        number = masks[first][0]
        results[number] = _apply(texts[number], masks[first:stop], masking.style)
    return Redacted(results, sum(mask[2] - mask[1] for mask in masks))


def _apply(text: str, masks: Sequence[Mask], style: Style) -> str:
    pieces, reach, counts, tags = list[str](), 0, Counter[str](), dict[str, str]()
    for _, start, end, label, first, last in masks:
        if style == Style.label:
            tag = f"[{label}]"
        elif style == Style.block:
            tag = _NOT_A_LINE_BREAK.sub(_BLOCK, text[start:end])
        elif not (tag := tags.get(words := " ".join(text[first:last].casefold().split()), "")):
            counts[label] += 1
            tag = tags[words] = f"[{label}_{counts[label]}]"
        pieces += text[reach:start], tag
        reach = end
    return "".join([*pieces, text[reach:]])


def find_masks(evidence: Evidence, masking: Masking) -> list[Mask]:
    """A mask is a run of doubtful tokens of one label, around at most one entity."""
    batch, spans = evidence.batch, evidence.spans
    is_wanted = None if masking.labels is None else np.isin(evidence.labels, masking.labels)
    entities = _outermost(evidence.entities, is_wanted)
    owners = np.full(len(batch), -1)
    inside, offsets = ranges(entities[:, 0], entities[:, 1])
    owners[inside] = np.arange(len(entities)).repeat(np.diff(offsets))
    is_doubtful = (token_scores(spans, is_wanted) >= masking.threshold) & (owners < 0)
    labels = _likeliest_labels(spans, is_doubtful, is_wanted)
    labels[inside] = entities[owners[inside], 2]

    tokens = np.flatnonzero(is_doubtful | (owners >= 0))
    owners, labels = owners[tokens], labels[tokens]
    texts = batch.docs.searchsorted(tokens, "right") - 1
    goes_on = (np.diff(tokens) == 1) & (np.diff(texts) == 0) & (batch.gaps[tokens[1:]] < TAB)
    goes_on &= (labels[1:] == labels[:-1]) | (np.minimum(labels[1:], labels[:-1]) < 0)
    opens_entity = (owners >= 0) & (np.diff(owners, prepend=-1) != 0)
    opens = np.append(True, ~goes_on)[: len(tokens)] & (opens_entity | (owners < 0))
    openings = np.flatnonzero(opens_entity)
    opens[openings[1:][np.diff(opens.cumsum()[openings]) == 0]] = True

    is_solid = owners >= 0  # Punctuation at a mask's edges stays, unless it is an entity's.
    is_solid[~is_solid] = are_words(batch, tokens[~is_solid])
    runs, tokens, texts = opens.cumsum()[is_solid], tokens[is_solid], texts[is_solid]
    if not len(tokens):
        return []
    firsts = np.flatnonzero(np.diff(runs, prepend=0))
    bounds = tokens[firsts], np.maximum.reduceat(tokens, firsts) + 1
    owners, labels = (np.maximum.reduceat(own[is_solid], firsts) for own in (owners, labels))
    cores = np.column_stack([*bounds, labels])
    cores[owners >= 0] = entities[owners[owners >= 0]]
    texts, names = texts[firsts], np.array([*evidence.labels, UNTYPED_LABEL], object)[cores[:, 2]]

    def characters(first: np.ndarray, stop: np.ndarray) -> list[list[int]]:
        return ([evidence.starts[first], evidence.ends[stop - 1]] - evidence.shifts[texts]).tolist()

    columns = texts.tolist(), *characters(*bounds), names.tolist(), *characters(*cores.T[:2])
    return list(zip(*columns, strict=True))


def _outermost(entities: np.ndarray, is_wanted: np.ndarray | None) -> np.ndarray:
    """One row for each group of entities that overlap, if any of them is wanted."""
    if not len(entities):
        return entities
    entities = entities[np.lexsort((-entities[:, 1], entities[:, 0]))]
    reach = np.maximum.accumulate(entities[:, 1])
    firsts = np.flatnonzero(entities[:, 0] >= np.append(0, reach[:-1]))
    groups = entities[firsts]
    groups[:, 1] = np.maximum.reduceat(reach, firsts)
    if is_wanted is None:
        return groups
    return groups[np.logical_or.reduceat(is_wanted[entities[:, 2]], firsts)]


def _likeliest_labels(
    spans: Spans, is_asked: np.ndarray, is_wanted: np.ndarray | None
) -> np.ndarray:
    """For each token that is asked about, the label of the likeliest span on it, or -1."""
    n_asked = np.append(0, is_asked.cumsum())
    is_kept = n_asked[spans.bounds[:, 0]] < n_asked[spans.bounds[:, 1]]
    spans = spans.only(is_kept if is_wanted is None else is_kept & is_wanted[spans.bounds[:, 2]])
    bounds = spans.bounds[spans.probabilities.argsort()]
    tokens, offsets = ranges(bounds[:, 0], bounds[:, 1])
    likeliest = np.full(len(is_asked), -1)
    np.maximum.at(likeliest, tokens, np.arange(len(bounds)).repeat(np.diff(offsets)))
    return np.append(bounds[:, 2], -1)[likeliest]
