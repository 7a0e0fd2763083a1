"""Column names: finding a header row, and knowing what its names stand for."""

import re
from collections.abc import Sequence

from spacy_nerstack.corpus.options import ReadOptions
from spacy_nerstack.corpus.tags import has_scheme, is_entity_tag

CONLLU_NAMES = ("ID", "FORM", "LEMMA", "UPOS", "XPOS", "FEATS", "HEAD", "DEPREL", "DEPS", "MISC")
TITLE_LINES = 30
SAMPLE_ROWS = 2000

# Matched against a name's letters in lower case, without a namespace: "Sentence #" is
# "sentence" and "CONLL:NER" is "ner".
_ROLE_NAMES = {
    "token": r"(word|token|form)s?|tokentext|wordform|orth",
    "text": r"text",
    "upos": r"upos(tags?)?",
    "pos": r"x?pos(tags?)?|partofspeech",
    "ner": r"(ner?|entity|entities|ent|bio|iob)(tags?|labels?|type)?|necoarselit",
    "label": r"(tag|label)s?|class|category",
    "sentence": r"sent(ence)?(id|idx|index|no|nr|num|number)?",
    "document": r"doc(ument)?(id|idx|index|no|nr|num|number)?",
    "id": r"id",
    "misc": r"misc",
}
_ROLE = re.compile("|".join(f"(?P<{role}>{names})" for role, names in _ROLE_NAMES.items()))


def role_of(name: str) -> str | None:
    match = _ROLE.fullmatch(re.sub(r"^\w+:(?=\w)|[\W\d_]", "", name.lower()))
    return match.lastgroup if match else None


def find_header(
    rows: Sequence[list[str]], options: ReadOptions, *, spreadsheet: bool
) -> int | None:
    """The row that names the columns, if one comes before the first tagged row."""
    chosen = (options.token_column, options.pos_column, *options.ner_columns)
    asked = {name.lower() for name in chosen if isinstance(name, str) and not name.isdigit()}
    above = None
    for i, row in enumerate(rows[:TITLE_LINES]):
        cells = [cell.strip() for cell in row]
        if cells[:1] == ["#"] and len(cells) != len(rows[min(i + 1, len(rows) - 1)]):
            continue  # a comment
        roles = set(map(role_of, cells))
        if roles & {"token", "text"} and roles & {"upos", "pos", "ner", "label"}:
            # "word POS O" is a token with the Penn tag POS.
            if "O" not in cells and not any(cell[:2] in ("B-", "I-") for cell in cells):
                return i
        elif asked and asked <= {cell.lower() for cell in cells}:
            return i
        if any(map(is_entity_tag, cells[1:])) or cells[:1] == ["O"] or has_scheme(cells[:1]):
            break
        if len(cells) > 1 and all(cells[1:]) and above is None:
            above = i
    if above is None:
        return None
    # A header may be in any language: its cells then recur in no column. Without entity tags to
    # set it apart, that is enough only in a spreadsheet, and a word in capitals is one more label.
    names, below = rows[above], rows[above + 1 :]
    if not has_scheme(cell for row in below[:SAMPLE_ROWS] for cell in row[-1:]):
        if names[-1].isupper() if spreadsheet else role_of(names[0]) != "token":
            return None
    elif not spreadsheet and not _could_be_names(names, below):
        return None
    pairs = (zip(names[1:], row[1:], strict=False) for row in below)
    return None if any(name == cell for pair in pairs for name, cell in pair) else above


def _could_be_names(names: list[str], below: Sequence[list[str]]) -> bool:
    """Whether a row is as wide as the next, and is neither a comment nor a row with a junk tag."""
    following = next((row for row in below if any(row) and not row[0].startswith("#")), [])
    is_mark = names[0].startswith(("#", "-"))
    return len(names) == len(following) and not is_mark and sum(map(str.isalpha, names[-1])) > 1
