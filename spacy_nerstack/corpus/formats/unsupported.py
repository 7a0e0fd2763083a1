"""For a file in no format that we read: what it looks like, and what to do about it."""

import re
from statistics import median

from spacy_nerstack.corpus.tags import is_entity_tag

EXPECTED = (
    "We expect a token and its tag on each line, or texts with spans, such as JSON Lines of "
    '{"text": "Ana left", "label": [[0, 3, "PER"]]}. The page docs/formats.md lists every format.'
)
SAMPLE_CHARACTERS = 20_000

_BINARY = {
    rb"%PDF-": "a PDF document.",
    rb"\xd0\xcf\x11\xe0": "an old or encrypted Office file. Save a workbook as .xlsx or CSV.",
    rb"PK\x03\x04": "a Word or OpenDocument file. Save a spreadsheet as .xlsx or CSV.",
    rb"\x1f\x8b|\x28\xb5\x2f\xfd": "a compressed file. Its name must end in .gz or .zst.",
    rb"BZh\d1AY|\xfd7zXZ|7z\xbc\xaf|Rar!\x1a|.{257}ustar": (
        "an archive of a kind other than .zip, .gz and .zst. Unpack it first."
    ),
    rb"SQLite format 3\0": "an SQLite database. Export the annotation from its tool.",
    rb"ARROW1|\xff\xff\xff\xff": "an Arrow file.",
    rb"\x80[\x02-\x05]": "a Python pickle, which is not safe to open. Save it as JSON Lines.",
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a": "an image.",
    rb"\x78\x9c": "a .spacy file. It must end in .spacy, and not be inside an archive.",
}
_CONTROL_BYTE = re.compile(rb"[\x01-\x08\x0e-\x1a\x1c-\x1f]")
_TEXTUAL = {
    r"\A\s*<[^\0]*<xmi:XMI": "UIMA XMI. In INCEpTION or WebAnno, export WebAnno TSV 3 instead.",
    r"\A\s*<(\?xml|!DOCTYPE|html)": "XML or HTML.",
    r"\A\{\\rtf": "an RTF document. Save it as plain text.",
    r"\Aversion https://git-lfs": "a Git LFS pointer. Get the real file with `git lfs pull`.",
    r"\A\s*#FORMAT=WebAnno": "an old WebAnno format. Export WebAnno TSV 3 instead.",
    r"(?m)^nlu:\s*$|^## intent:": "Rasa training data, with entities marked inline.",
    r'\A"?File"?,("?Line"?,)?"?Begin Offset': (
        "offsets without their texts, as Amazon Comprehend keeps them. Add a column Text to it, "
        "and rows without offsets for the texts that have no entities."
    ),
    r"\AT\d+\t\S+ \d+ \d+": "brat annotation. Name it NAME.ann, with its text in NAME.txt.",
}
_INLINE = {
    r"<(\w+)[^<>\n]{0,200}>[^<>\n]{1,200}</\1>|<START:\w+>": "text with inline XML tags.",
    r"\[[^\[\]\n]{1,200}\][({][\w\"]|\[\w+ : [^\[\]\n]{1,200}\]": "text with inline markup.",
    r"\S/[\w-]{1,40} \S{1,80}/[\w-]{1,40} \S{1,80}/[\w-]": "word/TAG text. Write word|TAG instead.",
}


def binary_kind(data: bytes) -> str | None:
    """What a file's first bytes say that it is. Text may start like one of these by chance."""
    return next((kind for sign, kind in _BINARY.items() if re.match(sign, data, re.DOTALL)), None)


def describe_binary(data: bytes) -> str | None:
    """A message for bytes that are text in no encoding, else None."""
    if kind := binary_kind(data):
        return _message(kind)
    sample = data[:SAMPLE_CHARACTERS]
    is_utf16 = sample.startswith((b"\xff\xfe", b"\xfe\xff"))
    if not is_utf16 and 25 * len(_CONTROL_BYTE.findall(sample)) > len(sample):
        return _message("binary data, not text.")
    return None


def describe_by_signature(text: str) -> str | None:
    """A message for text that says what it is, and that might pass for columns by chance."""
    return _first_match(_TEXTUAL, text)


def describe_untagged(text: str) -> str | None:
    """A message for text that failed as columns and that no option would help, else None."""
    lines = [line for line in text[:SAMPLE_CHARACTERS].splitlines() if line.strip()]
    lines = [line for line in lines if not line.startswith("#")] or lines
    tagged = sum(any(map(is_entity_tag, re.split(r'[\s,;|"]+', line))) for line in lines)
    is_conllu = any(line.count("\t") == 9 and line[0].isdigit() for line in lines)
    if not lines or 2 * tagged > len(lines) or is_conllu:
        return None
    if message := _first_match(_INLINE, text):
        return message
    # Columns have one delimiter, the same number of times on nearly every line.
    for delimiter in "\t,; ":
        counts = [line.strip().count(delimiter) for line in lines]
        usual = median(counts)
        if usual and 4 * counts.count(int(usual)) >= 3 * len(counts):
            cells = [cell for line in lines for cell in line.split(delimiter)]
            has_phrases = 4 * sum(cell.strip().count(" ") > 2 for cell in cells) > len(lines)
            ends_sentences = delimiter == " " and all(re.search(r"\w[.!?]$", n) for n in lines)
            if not has_phrases and not ends_sentences:
                return None
    return _message("text without entity tags or spans.")


def _first_match(kinds: dict[str, str], text: str) -> str | None:
    sample = text[:SAMPLE_CHARACTERS]
    return next((_message(kind) for sign, kind in kinds.items() if re.search(sign, sample)), None)


def _message(kind: str) -> str:
    return f"this looks like {kind} {EXPECTED}"
