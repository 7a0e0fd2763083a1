"""What CoNLL-U adds to a table of tokens: the MISC column, multiword tokens and empty nodes."""

import re
from collections import defaultdict

import numpy as np

from spacy_nerstack.corpus.findings import Findings
from spacy_nerstack.corpus.tags import NOT_ANNOTATED, PHRASE_CHUNK, has_scheme, is_entity_tag

_ENTITY_KEY = re.compile(r"name|ner?", re.IGNORECASE)
_LIKELY_ENTITY_KEY = re.compile(r"name|ner?|entity|ent|ner_?tag|", re.IGNORECASE)
_RANGE_OR_EMPTY_NODE = re.compile(r"\d+[-.]\d+")
# The letters of a multiword token's first and last word, by its own letter. Those between get I.
_FIRST_AND_LAST = {"B": "BI", "I": "II", "E": "IE", "L": "IL", "S": "BE", "U": "BL"}


def misc_entity_tags(
    cells: list[str], key: str | None, line: int, findings: Findings
) -> list[str] | None:
    """Each token's entity tag in MISC, or "_". None if no key holds entity tags.

    `key` is the user's choice. Without one, a key counts if its name or its values say so.
    """
    values: dict[str, dict[str, str]] = defaultdict(dict)  # by key, then by whole cell
    for cell in set(cells) - NOT_ANNOTATED:
        for field in cell.split("|"):
            name, _, value = field.partition("=") if "=" in field else ("", "", field)
            if name or is_entity_tag(value):
                values[name][cell] = value
    if key is not None:
        keys = [name for name in values if name.lower() == key.lower()]
    else:
        keys = list(filter(_ENTITY_KEY.fullmatch, values))
        keys = keys or sorted(name for name in values if _holds_tags(name, values[name]))
        if len(keys) > 1 and not all(map(_LIKELY_ENTITY_KEY.fullmatch, keys)):
            raise findings.error(
                line,
                f"the MISC keys {' and '.join(keys)} each hold entity tags. Choose one, as in "
                f"--ner-column MISC:{keys[-1]}.",
            )
    tag_of = {cell: tag for name in sorted(keys) for cell, tag in values[name].items()}
    return [tag_of.get(cell, "_") for cell in cells] if tag_of else None


def _holds_tags(key: str, tag_of: dict[str, str]) -> bool:
    """Whether a key's values in MISC are entity tags.

    CorefUD has its own use for Entity=, and a gloss or transliteration may be O by chance.
    """
    values = set(tag_of.values())
    tags = set(filter(is_entity_tag, values))
    if 2 * len(tags) <= len(values) or any(map(PHRASE_CHUNK.fullmatch, tags)):
        return False
    return has_scheme(tags) or bool(_LIKELY_ENTITY_KEY.fullmatch(key))


def misc_spaces(cells: list[str]) -> list[bool] | None:
    """Whether a space follows each token, or None if the file never says that none does."""
    joined = {cell for cell in set(cells) if "SpaceAfter=No" in cell or "NoSpaceAfter" in cell}
    return [cell not in joined for cell in cells] if joined else None


def keep_only_words(
    ids: list[str], keep: np.ndarray, spaces: list[bool] | None, tags: list[str] | None
) -> None:
    """Drop ranges and empty nodes from `keep`. A range's words get its spacing and entity tag."""
    if "1" not in ids:  # ids such as 4-1 for sentence and token: every row is a word
        return
    special = set(filter(_RANGE_OR_EMPTY_NODE.fullmatch, set(ids)))
    for i in [i for i, name in enumerate(ids) if name in special]:
        keep[i] = False
        if "-" not in ids[i]:
            continue
        first, last = map(int, ids[i].split("-"))
        words = range(i + 1, i + last - first + 2)
        if len(words) < 2 or words.stop > len(ids):
            continue
        if spaces:
            spaces[words[-1]] = spaces[i]
        if tags and all(tags[word] in NOT_ANNOTATED for word in words):
            tags[words.start : words.stop] = _spread(tags[i], len(words))


def _spread(tag: str, n_words: int) -> list[str]:
    """The tags of a range's words, from that of its line: `S-LOC` on two is `B-LOC E-LOC`."""
    if tag[1:2] != "-" or tag[0] not in _FIRST_AND_LAST:
        return [tag] * n_words
    ends = _FIRST_AND_LAST[tag[0]]
    return [letter + tag[1:] for letter in ends[0] + "I" * (n_words - 2) + ends[1]]
