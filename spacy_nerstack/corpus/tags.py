"""From a column of tags in any scheme (IOB1, IOB2, BIOES, BILOU, bare labels) to entities."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import compress, count

from spacy_nerstack.corpus.findings import Findings
from spacy_nerstack.corpus.options import UNTYPED_LABEL, ReadOptions
from spacy_nerstack.corpus.record import LabelledRange

NOT_ANNOTATED = frozenset({"", "-", "_"})
# The 17 Universal Dependencies tags, with the two more that spaCy allows in `token.pos_`.
UD_TAGS = frozenset(
    re.findall(
        r"\w+",
        "ADJ ADP ADV AUX CCONJ DET INTJ NOUN NUM PART PRON PROPN PUNCT SCONJ SYM VERB X CONJ SPACE",
    )
)
PHRASE_CHUNK = re.compile(r"[BI]-(NP|VP|PP|ADJP|ADVP|SBAR|PRT|NC|VC|PC)")

# Every scheme's letters, as Begin, Inside, End or Single.
_ROLES = {"B": "B", "I": "I", "M": "I", "E": "E", "L": "E", "S": "S", "U": "S", "1": "S"}
_PREFIXED = re.compile(r"(?P<role>[BIMELSU1])[-_](?P<label>[^\s-].*)", re.IGNORECASE)
_SUFFIXED = re.compile(r"(?P<label>[^\s-].*)[-_](?P<role>[BIELSU])")
_SURE_PREFIX = re.compile(r"[BIbi][-_][^\s-].*|[SU]-\w.*")
_BEGIN_OR_INSIDE_LAST = re.compile(r"\w.*[-_][BI]")
_PENN_TAGS = frozenset({"NN", "NNS", "NNP", "DT", "VBD", "VBZ"})
_SEVERAL_TAGS = re.compile(r"[ ,;|+](O\b|[BI]-)")


def is_entity_tag(cell: str) -> bool:
    """Whether a cell is O, or a label with the letter of some scheme."""
    return cell == "O" or bool(_PREFIXED.fullmatch(cell) or _SUFFIXED.fullmatch(cell))


def label_key(label: str) -> str:
    """The same for labels that differ only in case, width, blanks or dashes."""
    return re.sub(r"[\s._-]", "", unicodedata.normalize("NFKC", label).lower())


def has_scheme(tags: Iterable[str]) -> bool:
    """Whether the tags have scheme letters. PARTY_B beside PLACE is a bare label."""
    kinds = set(tags) - NOT_ANNOTATED - {"O"}
    if any(map(_SURE_PREFIX.fullmatch, kinds)):
        return True
    suffixed = set(filter(_BEGIN_OR_INSIDE_LAST.fullmatch, kinds))
    has_both = len({tag[:-1] for tag in suffixed}) < len(suffixed)
    return has_both or (bool(suffixed) and all(map(_SUFFIXED.fullmatch, kinds)))


def are_entity_tags(counts: Counter[str]) -> bool:
    """Whether values with these counts are tags of a scheme, or bare labels among Os."""
    if any(map(PHRASE_CHUNK.fullmatch, counts)):
        return False
    n_tags = sum(n for tag, n in counts.items() if is_entity_tag(tag))
    return bool(counts) and (2 * n_tags > counts.total() or 5 * counts["O"] >= counts.total())


def are_parts_of_speech(counts: Counter[str]) -> bool:
    """Whether the values are universal or Penn Treebank tags."""
    is_known = counts.keys() <= UD_TAGS or counts.keys() & _PENN_TAGS
    return bool(counts and is_known) and "O" not in counts


def _parse(tag: str, *, bare: bool, untyped: bool) -> tuple[str, str] | str:
    """A tag's role and label, or what is wrong with it."""
    if tag in _ROLES and not tag.isdigit():
        if untyped:
            return _ROLES[tag], UNTYPED_LABEL
        if not bare:
            return f"tag {tag!r} has no entity type, and continues no entity"
        return f"tag {tag!r} has no entity type (--untyped reads such tags)"
    if tag.isdigit():
        return f"tag {tag} is a numeric id, not a name (--tag-names O,B-PER,... names the ids)"
    if _SEVERAL_TAGS.search(tag):
        return f"{tag[:40]!r} is several tags, where one token has one"
    if bare and tag != "o" and tag[0].isalpha():
        return "I", tag
    if match := _PREFIXED.fullmatch(tag) or _SUFFIXED.fullmatch(tag):
        return _ROLES[match["role"].upper()], match["label"]
    return f"{tag!r} is not an entity tag"


def decode_tags(
    tags: Sequence[str],
    sentence_starts: Iterable[int],
    lines: Sequence[int],
    options: ReadOptions,
    findings: Findings,
) -> tuple[list[LabelledRange], list[int]]:
    """The entities that `tags` mark, and the positions of the tokens left unknown."""
    if options.tag_names:
        names = {str(number): name for number, name in enumerate(options.tag_names)}
        tags = [names.get(tag, tag) for tag in tags]
    kinds = set(tags) - NOT_ANNOTATED - {"O"}
    bare = not has_scheme(kinds)
    parsed = {tag: _parse(tag, bare=bare, untyped=options.untyped) for tag in kinds}
    starts = set(sentence_starts)

    # Some files name the type on an entity's first token alone: B-PER, then I.
    continuing = (
        {} if bare else {t: r for t in kinds if (r := _ROLES.get(t.rstrip("-_"))) in ("I", "E")}
    )

    entities: list[LabelledRange] = []
    unknown: list[int] = []
    opened_inside: list[int] = []  # entities, by number, whose first tag is I- or E-
    still_open = False
    marks_beginnings = False  # IOB1 writes B- only between two entities of one type
    for i in compress(count(), map("O".__ne__, tags)):
        meaning = parsed.get(tags[i])
        if tags[i] in continuing and still_open and entities[-1].end == i and i not in starts:
            meaning = continuing[tags[i]], entities[-1].label
        if not isinstance(meaning, tuple):
            if meaning:
                findings.fault(lines[i], meaning)
            elif not tags[i]:
                findings.note(lines[i], "no entity tag; left unknown")
            unknown.append(i)
            continue
        role, label = meaning
        adjoins = bool(entities) and entities[-1][1:] == (i, label) and i not in starts
        if role in "IE" and adjoins and still_open:
            entities[-1] = LabelledRange(entities[-1].start, i + 1, label)
        else:
            if role in "IE":
                opened_inside.append(len(entities))
            marks_beginnings |= role == "B" and not adjoins
            entities.append(LabelledRange(i, i + 1, label))
        still_open = role in "BI"

    if marks_beginnings and opened_inside:
        gaps = set(unknown)
        headless = set()
        for number in opened_inside:
            start, end, label = entities[number]
            if start - 1 in gaps and start not in starts:
                message = "continues an entity whose start is unknown; left unknown"
                unknown.extend(range(start, end))
                headless.add(number)
            else:
                opens_sentence = start > 0 and start in starts
                where = " after a sentence break or empty row" if opens_sentence else ""
                message = f"starts an entity{where}; read as B-{label}"
            findings.note(lines[start], f"{tags[start]} {message}")
        entities = [entity for number, entity in enumerate(entities) if number not in headless]
    return entities, unknown
