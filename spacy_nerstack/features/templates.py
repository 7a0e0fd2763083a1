"""Feature templates such as "lower[-1]+shape[0]", and the keys of the features that they make.

A key packs the template's number with the hashed values of its one to three parts. Nothing else
is mixed in, so a feature's name can be read back from its key.
"""

import itertools
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable

from spacy_nerstack.features import attributes, context, outer_span, spelling
from spacy_nerstack.features.attributes import REACH, WINDOW, Attributes
from spacy_nerstack.features.context import CHAIN_FIRST, DOC_CASE
from spacy_nerstack.features.spelling import VALUE_BITS
from spacy_nerstack.kernels.jit import kernel
from spacy_nerstack.kernels.simd import MAX_INT8_TERMS

MAX_TEMPLATES = 255
CASELESS = "caseless:"  # Marks a template that holds only in text without case.
WIDE = "wide:"  # Marks one that holds only if the corpus called for `Resources.wide_context`.
_FULL, _HALF = (1 << VALUE_BITS) - 1, (1 << VALUE_BITS // 2) - 1
_SECOND_MASKS = {1: 0, 2: _FULL, 3: _HALF}  # By the number of parts. A lone part is packed twice.
_WHOLE_WORD = spelling.FIXED[: spelling.STEM + 1]
_PART = re.compile(r"([^\[\]+]+)(?:\[([+-]?\d+)\])?")


class Part(NamedTuple):
    attribute: str
    offset: int


class Plan(NamedTuple):
    """Templates as the kernel reads them, in groups whose features are listed apart."""

    # uint32 [features, 8]: template number, mask, and three times (window slot, column).
    features: np.ndarray
    groups: np.ndarray
    n_of_names: int  # So many features at the end fire only in and between capitalised words.


class Plans(NamedTuple):
    whole: Plan
    by_word: Plan  # What reads a single word, by its offset: tagging sums it once a word type.
    by_token: Plan  # The rest.

    def only(self, numbers: np.ndarray) -> Plans:
        """With just the templates of these numbers."""
        plans = []
        for features, groups, n_of_names in self:
            kept = np.isin(features[:, 0], numbers)
            before = np.append(0, kept.cumsum())
            plans.append(
                Plan(features[kept], before[groups], int(kept[len(kept) - n_of_names :].sum()))
            )
        return Plans(*plans)


class ActiveFeatures(NamedTuple):
    """The keys of list i are keys[starts[i] : starts[i + 1]]."""

    keys: np.ndarray
    starts: np.ndarray


def parse(templates: Sequence[str]) -> list[tuple[Part, ...]]:
    if len(templates) > MAX_TEMPLATES:
        raise ValueError(f"{len(templates)} feature templates are over the {MAX_TEMPLATES} limit.")
    return list(map(_parse_one, templates))


def attribute_names(templates: Sequence[str]) -> set[str]:
    return {part.attribute for parts in parse(templates) for part in parts}


def _parse_one(template: str) -> tuple[Part, ...]:
    bare = template.removeprefix(CASELESS).removeprefix(WIDE)
    matches = [_PART.fullmatch(text) for text in re.split(r"(?<!\[)\+", bare)]
    parts = tuple(Part(match[1], int(match[2] or 0)) for match in matches if match)
    if len(parts) != len(matches) or len(parts) > 3 or any(abs(p.offset) > REACH for p in parts):
        raise ValueError(
            f"Cannot read the feature template {template!r}. Write one to three parts such as "
            f"'lower[-1]+shape[0]', with offsets from -{REACH} to {REACH}."
        )
    known = (*attributes.WORD_ATTRIBUTES, *attributes.TOKEN_ATTRIBUTES)
    for name, offset in parts:
        if name in outer_span.ATTRIBUTES and not offset:  # Only the inner layer has these.
            continue
        if not (name in known or spelling.slices_of(name) or attributes.upstream_names([name])):
            raise ValueError(
                f"The feature template {template!r} names no attribute {name!r}. Choose from "
                f"prefixN, suffixN, ngramN, upstream:NAME, {', '.join(known)}."
            )
    return parts


def make_plans(templates: Sequence[str], layout: Attributes, *, caseless: bool) -> Plans:
    """Plans for the templates that hold in text with case, or in text without.

    After training on a corpus without case, all templates hold.
    """
    by_offset: list[list[list[int]]] = [[] for _ in range(WINDOW)]
    others: list[list[int]] = []
    of_names: list[list[int]] = []
    barred = attributes.CASE_DEPENDENT if caseless else ()
    for number, parts in enumerate(parse(templates)):
        if any(part.attribute in barred for part in parts):
            continue
        if templates[number].startswith(CASELESS) and layout.resources.case_model and not caseless:
            continue
        if templates[number].startswith(WIDE) and not layout.resources.wide_context:
            continue
        choices = []
        for name, offset in parts:
            slot = REACH + offset
            choices.append(
                [(slot, column) for column in layout.word_columns.get(name, ())]
                + [(WINDOW + slot, column) for column in layout.token_columns.get(name, ())]
            )
        for places in itertools.product(*choices):
            slots = {slot for slot, _ in places}
            group = by_offset[min(slots)] if len(slots) == 1 and min(slots) < WINDOW else others
            group = others if len(group) >= MAX_INT8_TERMS else group
            if any(name in context.OF_NAMES and offset == 0 for name, offset in parts):
                group = of_names
            padded = itertools.chain(*places, *[places[0]] * (3 - len(places)))
            group.append([number, _SECOND_MASKS[len(places)], *padded])
    by_word = _plan(by_offset, [])
    by_word.features[:, 2::2] = 0
    return Plans(
        _plan([[*itertools.chain(*by_offset), *others]], of_names),
        by_word,
        _plan([others], of_names),
    )


def _plan(groups: list[list[list[int]]], of_names: list[list[int]]) -> Plan:
    groups = [*groups[:-1], groups[-1] + of_names]
    features = np.array(list(itertools.chain(*groups)), np.uint32).reshape(-1, 8)
    return Plan(features, np.cumsum([0, *map(len, groups)]), len(of_names))


def active_features(
    plans: tuple[Plan, Plan], flat: np.ndarray, windows: np.ndarray, caseless: np.ndarray
) -> ActiveFeatures:
    """One list of keys for each window, by the second plan where it is `caseless`."""
    keys = np.empty(len(windows) * max(len(plan.features) for plan in plans) + 1, np.int64)
    starts = np.zeros(len(windows) + 1, np.int64)
    list_by_case(plans, flat, windows, caseless, 0, 0, keys, starts)
    return ActiveFeatures(keys[: starts[-1]], starts)


def unpack(key: Any, n_parts: int) -> list[tuple[Any, int]]:
    """For each part of a key, or of an array of them, the bits of its value and their mask."""
    first, rest = key >> VALUE_BITS & _FULL, key & _FULL
    halves = [(rest & _HALF, _HALF), (rest >> VALUE_BITS // 2, _HALF)]
    parts = [(first, _FULL), *(halves if n_parts == 3 else [(rest, _FULL)])]
    return parts[:n_parts]


def joins_words(keys: np.ndarray, templates: Sequence[str], words: Sequence[str]) -> np.ndarray:
    """For each key, whether its feature names two tokens that are both among these words."""
    values = spelling.fixed_values(words)[:, : len(_WHOLE_WORD)].ravel()
    numbers, found = template_number(keys), np.zeros(len(keys), np.bool_)
    for number, parts in enumerate(parse(templates)):
        if len({offset for name, offset in parts if name in _WHOLE_WORD}) > 1:
            own = zip(parts, unpack(keys[numbers == number], len(parts)), strict=True)
            hits = (np.isin(bits, values & mask) for p, (bits, mask) in own if p[0] in _WHOLE_WORD)
            found[numbers == number] = sum(hits) > 1
    return found


@register_jitable
def template_number(key: Any) -> Any:
    """The number of the template that made a key, or each of an array of keys."""
    return key >> 2 * VALUE_BITS & 255


@kernel
def list_by_case(
    plans: tuple[Plan, Plan],
    flat: np.ndarray,
    windows: np.ndarray,
    caseless: np.ndarray,
    dropped: int,
    seed: int,
    keys: np.ndarray,
    starts: np.ndarray,
) -> None:
    first = 0
    for last in range(1, len(windows) + 1):
        if last == len(windows) or caseless[last] != caseless[first]:
            plan = plans[1] if caseless[first] else plans[0]
            list_keys(plan, flat, windows[first:last], dropped, seed + first, keys, starts[first:])
            first = last


@kernel
def list_keys(
    plan: Plan,
    flat: np.ndarray,
    windows: np.ndarray,
    dropped: int,
    seed: int,
    keys: np.ndarray,
    starts: np.ndarray,
) -> None:
    """Write a list for each window and group from keys[starts[0]] on, and their ends to `starts`.

    A feature is dropped by a chance of `dropped` in 2 ** 16.
    """
    features, groups, n_of_names = plan
    count, n_groups = np.uint64(starts[0]), len(groups) - 1
    for item in range(len(windows)):
        skipped = 0
        if n_of_names:
            row = windows[item, WINDOW + REACH]
            skipped = 0 if flat[row + DOC_CASE] or flat[row + CHAIN_FIRST] else n_of_names
        for group in range(n_groups):
            for f in range(np.uint64(groups[group]), np.uint64(groups[group + 1] - skipped)):
                a = np.int64(flat[windows[item, features[f, 2]] + features[f, 3]])
                mask, rest, fires = np.int64(features[f, 1]), a, a != 0
                if mask:
                    b = np.int64(flat[windows[item, features[f, 4]] + features[f, 5]])
                    c = np.int64(flat[windows[item, features[f, 6]] + features[f, 7]])
                    rest = b & mask | c << VALUE_BITS // 2 & _FULL & ~mask
                    fires = min(a, b, c) != 0
                keys[count] = (np.int64(features[f, 0]) << VALUE_BITS | a) << VALUE_BITS | rest
                if dropped:
                    seed = seed * 6364136223846793005 + 1442695040888963407
                    fires &= (seed >> 40) & 0xFFFF >= dropped
                # No branch: a feature that does not fire is overwritten by the next.
                count += np.uint64(fires)
            starts[item * n_groups + group + 1] = count
