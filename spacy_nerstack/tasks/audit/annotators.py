"""Where several annotators have the same texts: how far they agree, and every dispute."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations
from pathlib import Path

from wasabi import table

from spacy_nerstack.corpus.annotated_text import AnnotatedText, Spans, Version
from spacy_nerstack.corpus.overlaps import overlapping_groups

Readings = dict[str, Spans]  # Each annotator's spans.


def shared_texts(texts: Sequence[AnnotatedText]) -> dict[int, Readings]:
    """By the place of each text that several have annotated."""
    copies: dict[str, dict[str, int]] = defaultdict(dict)  # Readers merge no files of tokens.
    for place, text in enumerate(texts):
        if text.source and not (text.versions or text.unknown or text.labels):
            copies[text.text].setdefault(text.source.file, place)
    shared = {place: text.versions for place, text in enumerate(texts) if text.versions}
    for files in (own for own in copies.values() if len(own) > 1):
        versions = [Version(None, file, texts[place].all_spans) for file, place in files.items()]
        shared[min(files.values())] = versions
    return {
        place: dict(zip(_names(versions), (own.spans for own in versions), strict=True))
        for place, versions in sorted(shared.items())
    }


def _names(versions: Sequence[Version]) -> list[str]:
    """The tool's names for the annotators, or else the part in which their files' paths differ."""
    paths = [Path(version.file).parts for version in versions]
    for side, rest in ((0, slice(1, None)), (-1, slice(-1))):
        while all(len(path) > 1 and path[side] == paths[0][side] for path in paths):
            paths = [path[rest] for path in paths]
    names = [v.annotator or "/".join(path) for v, path in zip(versions, paths, strict=True)]
    return [
        f"{name} ({names[: i + 1].count(name)})" if names.count(name) > 1 else name
        for i, name in enumerate(names)
    ]


def find_disputes(shared: dict[int, Readings]) -> Iterator[tuple[int, Readings]]:
    """Each stretch on which the annotators differ, with the place of its text."""
    for place, readings in shared.items():
        sets = list(map(set, readings.values()))
        for group in overlapping_groups(sorted(set.union(*sets) - set.intersection(*sets))):
            yield (place, {n: [s for s in group if s in own] for n, own in readings.items()})


def describe_agreement(shared: dict[int, Readings]) -> str:
    """For each pair and label, the F1 of one annotator against the other on their shared texts."""
    n_texts, n_alike, n_marked = Counter[tuple](), Counter[tuple](), Counter[tuple]()
    for readings in shared.values():
        for pair in combinations(sorted(readings), 2):
            first, second = (set(readings[name]) for name in pair)
            n_texts[pair] += 1
            for counts, spans in ((n_alike, first & second), (n_marked, [*first, *second])):
                counts.update((pair, label) for span in spans for label in ("", span.label))
    rows = [
        (
            "" if label else f"{' and '.join(pair)}, {n_texts[pair]:,} texts",
            label or "all",
            f"{200 * n_alike[pair, label] / count:.1f}",
            f"{n_alike[pair, label]:,}",
            f"{count - 2 * n_alike[pair, label]:,}",
        )
        for (pair, label), count in sorted(n_marked.items())
    ]
    header = "Annotators", "Label", "Agreement (F1)", "Both marked", "Only one"
    return table(rows, header=header, divider=True, aligns=("l", "l", "r", "r", "r"), max_col=200)
