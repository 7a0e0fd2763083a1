"""Attributes of a token's surroundings: its sentence, its run of capitalised words, its Doc."""

from itertools import accumulate

import numpy as np

from spacy_nerstack.features.spelling import (
    ALL_LOWER,
    EDGE,
    FIRST_VALUE,
    KIND,
    LENGTH,
    LOWER_FORM,
    MIXED,
    NO_VALUE,
    NUMBER,
    OTHER,
    STEM,
    WordRows,
    hash_texts,
)
from spacy_nerstack.kernels.index import KeyIndex
from spacy_nerstack.kernels.jit import kernel
from spacy_nerstack.sequences.batch import NOTHING, SPACE, Batch

# Each attribute with its values, or with the word attribute whose value it copies.
ATTRIBUTES: dict[str, tuple[str, ...] | str] = {
    "position": ("first", "after punctuation", "inner"),
    "enclosed": ("in quotes", "in brackets"),
    "run_place": ("alone", "first of 2", "last of 2", "first", "middle", "last"),
    "run_first": "lower",
    "run_last": "lower",
    "run_before": "lower",
    "run_after": "lower",
    "chain_first": "lower",  # A chain is runs joined by one or two short words: Bank of Chad.
    "mention_first": "lower",  # Of the longest other run in the Doc that has this word.
    "mention_last": "lower",
    "mention_before": "lower",
    "mention_after": "lower",
    "doc_case": ("only here", "lower elsewhere", "capitalised elsewhere", "both elsewhere"),
    "stems_before": "stem",  # Several columns each: the words around the run, in no order.
    "stems_after": "stem",
    "gap": ("no space", "tab", "line break"),  # What stands before the token, unless a space does.
    "quotation": ("opens", "inside", "closes"),  # Of any length, within a segment.
    # Masking hides which number a token is, but not that its Doc repeats it.
    "repeated": ("first time", "again", "last time"),
}
N_NEARBY = 7
# The stems three to seven tokens away in the segment, in no order. They are laid out apart.
WIDE_ATTRIBUTES, WIDE_DISTANCES = ("far_before", "far_after"), range(3, 8)
WIDTHS = {name: N_NEARBY if name.startswith("stems_") else 1 for name in ATTRIBUTES}
_COLUMNS = dict(zip(WIDTHS, accumulate(WIDTHS.values(), initial=0), strict=False))
POSITION, ENCLOSED, GAP, QUOTATION, REPEATED = map(
    _COLUMNS.__getitem__, ("position", "enclosed", "gap", "quotation", "repeated")
)
# The four run_* words and the four mention_* ones lie side by side, in the same order.
RUN_PLACE, RUN_FIRST, MENTION_FIRST = map(
    _COLUMNS.__getitem__, ("run_place", "run_first", "mention_first")
)
CHAIN_FIRST, DOC_CASE = _COLUMNS["chain_first"], _COLUMNS["doc_case"]
STEMS_BEFORE, STEMS_AFTER = _COLUMNS["stems_before"], _COLUMNS["stems_after"]
# Only capitalised words and the joiners in chains have these.
OF_NAMES = tuple(
    name
    for name in ATTRIBUTES
    if name.startswith(("run_", "chain_", "mention_", "doc_case", "stems_"))
)
OF_LAYOUT = ("gap", "quotation")
_FIRST, _AFTER_PUNCTUATION, _INNER = range(FIRST_VALUE, FIRST_VALUE + 3)
_QUOTES, _OPENERS, _CLOSERS = '"«»“”„', "([", ")]"
_FIRST_OPENER, _FIRST_CLOSER = len(_QUOTES), len(_QUOTES + _OPENERS)
_FIRST_TIME, _AGAIN, _LAST_TIME = range(FIRST_VALUE, FIRST_VALUE + 3)
_MAX_ENCLOSED = 12
_NEAREST, _N_DISTANCES = WIDE_DISTANCES.start, len(WIDE_DISTANCES)
_SHORT = FIRST_VALUE + 3
# What `_in_doc` remembers of a word.
_DOC, _LONGEST_RUN, _SECOND_RUN, _N_LOWER, _N_CAPITALISED = range(5)


def describe_context(
    batch: Batch, words: WordRows, common: np.ndarray, caseless: np.ndarray, values: np.ndarray
) -> None:
    """Fill the first columns of each token's zeroed row.

    `common` words are mostly lower case. Capitals mean nothing in the `caseless` tokens.
    """
    run_lengths = np.zeros(len(batch), np.int32)
    _in_sentence(batch.sentences, words, batch.gaps, _MARKS, values)
    _in_quotations(batch.segments, words, batch.gaps, _QUOTATION_MARKS, values)
    _in_runs(batch.sentences, words, common, caseless, run_lengths, values)
    lower_ids = KeyIndex(capacity=len(common)).add(words.rows[:, LOWER_FORM].astype(np.int64))
    _in_doc(batch.docs, words, lower_ids, caseless, run_lengths, values)
    _mark_repeated_numbers(batch.docs, words, values)


@kernel
def describe_wide_context(
    segments: np.ndarray, word_rows: WordRows, column: int, values: np.ndarray
) -> None:
    """Fill the columns of WIDE_ATTRIBUTES, which start at `column`."""
    word_ids, words = word_rows
    for s in range(len(segments) - 1):
        for t in range(segments[s], segments[s + 1]):
            stem = words[word_ids[t], STEM]
            for i in range(_N_DISTANCES):
                distance = _NEAREST + i
                if t + distance < segments[s + 1]:
                    values[t + distance, column + i] = stem
                if t - distance >= segments[s]:
                    values[t - distance, column + _N_DISTANCES + i] = stem


@kernel
def _in_sentence(
    sentences: np.ndarray,
    word_rows: WordRows,
    gaps: np.ndarray,
    marks: np.ndarray,
    values: np.ndarray,
) -> None:
    word_ids, words = word_rows
    for s in range(len(sentences) - 1):
        position, quote, bracket = _FIRST, -1, -1
        for t in range(sentences[s], sentences[s + 1]):
            is_punctuation = words[word_ids[t], KIND] == OTHER
            values[t, POSITION] = position
            values[t, GAP] = FIRST_VALUE + gaps[t] - NOTHING if gaps[t] != SPACE else NO_VALUE
            position = _AFTER_PUNCTUATION if is_punctuation else _INNER
            for mark in range(len(marks) if is_punctuation else 0):
                if marks[mark] != words[word_ids[t], LOWER_FORM]:
                    continue
                if mark < _FIRST_OPENER:
                    opened, quote = quote, t if quote < 0 else -1
                else:
                    opened, bracket = (-1, t) if mark < _FIRST_CLOSER else (bracket, -1)
                if opened >= 0 and t - opened <= _MAX_ENCLOSED:
                    for inner in range(opened + 1, t):
                        values[inner, ENCLOSED] = FIRST_VALUE + (mark >= _FIRST_OPENER)


@kernel
def _in_quotations(
    segments: np.ndarray,
    word_rows: WordRows,
    gaps: np.ndarray,
    marks: np.ndarray,
    values: np.ndarray,
) -> None:
    """Marks pair up in turn, but one that touches a word on one side only faces that way."""
    word_ids, words = word_rows
    for s in range(len(segments) - 1):
        opened, end = -1, segments[s + 1]
        for t in range(segments[s], end):
            found = -1
            for mark in range(len(marks) if words[word_ids[t], KIND] == OTHER else 0):
                found = mark if marks[mark] == words[word_ids[t], LOWER_FORM] else found
            if found < 0:
                continue
            touches_before = gaps[t] == NOTHING
            touches_after = t + 1 < end and gaps[t + 1] == NOTHING
            if found >= _FIRST_OPENER:  # These come in pairs, and face one way whatever they touch.
                touches_after = (found - _FIRST_OPENER) % 2 == 0
                touches_before = not touches_after
            if opened >= 0 and (touches_before or not touches_after):
                for inner in range(opened, t + 1):
                    values[inner, QUOTATION] = FIRST_VALUE + (inner > opened) + (inner == t)
                opened = -1
            elif touches_after or not touches_before:
                opened = t


@kernel
def _in_runs(
    sentences: np.ndarray,
    word_rows: WordRows,
    common: np.ndarray,
    caseless: np.ndarray,
    run_lengths: np.ndarray,
    values: np.ndarray,
) -> None:
    word_ids, words = word_rows
    for s in range(len(sentences) - 1):
        start, end = sentences[s], sentences[s + 1]
        first, chain_first, chain_end = start + common[word_ids[start]], 0, -9
        while first < end and not caseless[start]:
            last = first
            while last < end and words[word_ids[last], KIND] <= MIXED:
                last += 1
            if last == first:
                first += 1
                continue
            chained = first - chain_end <= 2
            for t in range(chain_end if chained else first, first):
                joiner = word_ids[t]
                chained &= words[joiner, KIND] == ALL_LOWER and words[joiner, LENGTH] <= _SHORT
            for t in range(chain_end if chained else last, last):
                values[t, CHAIN_FIRST] = chain_first
            for t in range(first, last):
                run_lengths[t] = length = last - first
                place = 3 + (t > first) + (t == last - 1) if length > 2 else length - 1 + t - first
                values[t, RUN_PLACE] = FIRST_VALUE + place
                for i, near in enumerate((first, last - 1, first - 1, last)):
                    inside = start <= near < end
                    values[t, RUN_FIRST + i] = words[word_ids[near], LOWER_FORM] if inside else EDGE
                for i in range(min(N_NEARBY, first - start)):
                    values[t, STEMS_BEFORE + i] = words[word_ids[first - 1 - i], STEM]
                for i in range(min(N_NEARBY, end - last)):
                    values[t, STEMS_AFTER + i] = words[word_ids[last + i], STEM]
            chain_first = chain_first if chained else values[first, RUN_FIRST]
            first = chain_end = last


@kernel
def _in_doc(
    docs: np.ndarray,
    word_rows: WordRows,
    lower_ids: np.ndarray,
    caseless: np.ndarray,
    run_lengths: np.ndarray,
    values: np.ndarray,
) -> None:
    word_ids, words = word_rows
    memory = np.zeros((len(words), 5), np.int32)
    for doc in range(len(docs) - 1):
        for t in range(docs[doc], docs[doc + 1]):
            word = lower_ids[word_ids[t]]
            if memory[word, _DOC] != doc + 1:
                memory[word, _DOC] = doc + 1
                memory[word, _LONGEST_RUN] = memory[word, _SECOND_RUN] = -1
                memory[word, _N_LOWER] = memory[word, _N_CAPITALISED] = 0
            memory[word, _N_LOWER] += words[word_ids[t], KIND] == ALL_LOWER and not caseless[t]
            if run_lengths[t]:
                memory[word, _N_CAPITALISED] += values[t, POSITION] != _FIRST
                longest, second = memory[word, _LONGEST_RUN], memory[word, _SECOND_RUN]
                if longest < 0 or run_lengths[t] > run_lengths[longest]:
                    memory[word, _LONGEST_RUN], memory[word, _SECOND_RUN] = t, longest
                elif second < 0 or run_lengths[t] > run_lengths[second]:
                    memory[word, _SECOND_RUN] = t
        for t in range(docs[doc], docs[doc + 1]):
            if words[word_ids[t], KIND] > MIXED or caseless[t]:
                continue
            word = lower_ids[word_ids[t]]
            capitalised = memory[word, _N_CAPITALISED] > (values[t, POSITION] != _FIRST)
            values[t, DOC_CASE] = FIRST_VALUE + (memory[word, _N_LOWER] > 0) + 2 * capitalised
            other = memory[word, _SECOND_RUN if memory[word, _LONGEST_RUN] == t else _LONGEST_RUN]
            for i in range(4 if other >= 0 else 0):
                values[t, MENTION_FIRST + i] = values[other, RUN_FIRST + i]


@kernel
def _mark_repeated_numbers(docs: np.ndarray, word_rows: WordRows, values: np.ndarray) -> None:
    """Mark each number that its Doc repeats. Numbers that are masked alike still differ here."""
    word_ids, words = word_rows
    latest = np.full(len(words), -1)
    for doc in range(len(docs) - 1):
        for t in range(docs[doc], docs[doc + 1]):
            word = word_ids[t]
            if words[word, KIND] != NUMBER or words[word, LENGTH] < FIRST_VALUE + 2:
                continue
            before = latest[word]
            if before >= docs[doc]:
                values[before, REPEATED] = _AGAIN if values[before, REPEATED] else _FIRST_TIME
                values[t, REPEATED] = _LAST_TIME
            latest[word] = t


_MARKS = hash_texts(_QUOTES + _OPENERS + _CLOSERS)
_QUOTATION_MARKS = hash_texts(_QUOTES + "《》「」『』")
