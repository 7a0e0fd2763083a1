"""What becomes of annotated spans that overlap: they nest, give way to the longest, or are faults.

A span is a tuple that starts with its start and its end, in characters or in tokens alike.
"""

import heapq
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from spacy_nerstack.corpus.findings import Findings
from spacy_nerstack.corpus.record import LabelledRange

MIN_NESTED_SHARE = 0.01


class ResolvedSpans(NamedTuple):
    kept: list[LabelledRange]
    left_over: list[LabelledRange]


def choose_overlap(
    asked: str, texts: Iterable[Iterable[tuple[Any, ...]]], flat: Mapping[str, int] | None = None
) -> str:
    """What "auto" means for the spans of these texts. `flat` counts other entities by label.

    Rare nesting is taken for slips, unless giving it up would take most of a recurring label.
    """
    if asked != "auto":
        return asked
    n_inner, totals, nesting = 0, Counter(flat), Counter[str]()
    for spans in texts:
        outermost, inner = split_outermost(spans)
        n_inner += len(inner)
        totals.update(span[2] for span in (*outermost, *inner))
        ends = [span[1] for span in outermost]
        holders = {outermost[bisect_left(ends, span[1])] for span in inner}
        nesting.update(span[2] for span in (*holders, *inner))
    is_common = n_inner and n_inner >= MIN_NESTED_SHARE * totals.total()
    is_needed = any(n > 1 and 2 * n > totals[label] for label, n in nesting.items())
    return "nested" if is_common or is_needed else "unknown"


def split_outermost[AnySpan: tuple[Any, ...]](
    spans: Iterable[AnySpan],
) -> tuple[list[AnySpan], list[AnySpan]]:
    """The spans that lie inside no other, and the rest. On the same words, the first is outer."""
    outermost: list[AnySpan] = []
    inner: list[AnySpan] = []
    for span in _outer_first(spans):
        (inner if outermost and span[1] <= outermost[-1][1] else outermost).append(span)
    return outermost, inner


def crossing[AnySpan: tuple[Any, ...]](spans: Iterable[AnySpan]) -> dict[AnySpan, AnySpan]:
    """Each span that overlaps another without either holding the other, with one such other."""
    spans, found = list(spans), {}
    # The sweep finds the later span of each pair, and in the mirrored text the earlier one.
    for places in ([s[:2] for s in spans], [(-s[1], -s[0]) for s in spans]):
        open_ends: list[tuple[int, int]] = []
        for start, end, i in _outer_first((*place, i) for i, place in enumerate(places)):
            while open_ends and open_ends[0][0] <= start:
                heapq.heappop(open_ends)
            if open_ends and open_ends[0][0] < end:
                found[spans[i]] = spans[open_ends[0][1]]
            heapq.heappush(open_ends, (end, i))
    return found


def resolve_overlaps(
    lines: Mapping[LabelledRange, int], overlap: str, findings: Findings
) -> ResolvedSpans:
    """Apply `--overlap` to spans, each given with its line, and report those that are given up."""
    kept: list[LabelledRange] = []
    for group in overlapping_groups(lines):
        line = lines[group[0]]
        if len(group) == 1:
            kept += group
        elif overlap == "nested":
            crossed = crossing(group)
            kept += [span for span in group if span not in crossed]
            for pair in sorted({tuple(sorted(pair)) for pair in crossed.items()}):
                cause = f"spans {_names(pair)} cross: they overlap, and neither holds the other"
                findings.fault(lines[pair[0]], cause)
        elif overlap == "longest":
            findings.note(line, "overlapping spans: the longest is kept")
            kept += _longest_first(group)
        else:
            findings.fault(line, f"spans {_names(group[:2])} overlap (see --overlap)")
    return ResolvedSpans(_outer_first(kept), sorted(lines.keys() - kept))


def _outer_first[AnySpan: tuple[Any, ...]](spans: Iterable[AnySpan]) -> list[AnySpan]:
    return sorted(spans, key=lambda span: (span[0], -span[1]))


def _names(spans: Sequence[LabelledRange]) -> str:
    return " and ".join(f"{start}-{end} {label}" for start, end, label in spans)


def overlapping_groups(spans: Iterable[LabelledRange]) -> Iterator[list[LabelledRange]]:
    group: list[LabelledRange] = []
    reach = 0
    for span in _outer_first(spans):
        if group and span.start >= reach:
            yield group
            group = []
        group.append(span)
        reach = max(reach, span.end)
    if group:
        yield group


def _longest_first(group: list[LabelledRange]) -> list[LabelledRange]:
    kept, taken = [], set[int]()
    for span in sorted(group, key=lambda span: span.start - span.end):
        if span.start not in taken and span.end - 1 not in taken:
            kept.append(span)
            taken.update(range(span.start, span.end))
    return sorted(kept)
