"""WebAnno TSV 3, which INCEpTION and WebAnno export: a token a row, with a column for each feature.

Header lines declare the layers: `#T_SP=webanno.custom.Drug|kind`. A row is `sentence-token`, its
offsets in UTF-16 units, the token and the features. `_` is no annotation and `*` one without a
value. `PER[3]` joins the rows of one annotation, and `|` parts those that share a row. A row such
as `1-3.1` is the part of a token at which an annotation starts or ends.
"""

import re
from collections import defaultdict
from itertools import pairwise
from typing import NamedTuple

from spacy_nerstack.corpus.findings import Findings
from spacy_nerstack.corpus.options import ReadOptions
from spacy_nerstack.corpus.spanned_text import MarkedSpan, SpannedText, code_points

_HEADER = re.compile(r'\s*"?#FORMAT=WebAnno TSV 3')
_ROW_START = re.compile(r"(\d+)-\d+(\.\d+)?\t(\d+)-(\d+)\t *[^\t ]")
_VALUE = re.compile(r"((?:\\.|[^\\|\[])+)(?:\[(\d+)\])?")
_ESCAPE = re.compile(r"\\(.)")
_ESCAPED_BLANKS = {"t": "\t", "n": "\n", "r": "\r", "f": "\f"}
_BUILT_IN = "de.tudarmstadt.ukp.dkpro.core.api."
_USUAL_LABEL_FEATURES = ("value", "label", "type", "tag")


class _Feature(NamedTuple):
    layer: str  # the last part of its name
    name: str  # empty if the layer has no features: it then has one column, of `*`
    column: int
    may_hold_entities: bool

    @property
    def title(self) -> str:
        return f"{self.layer}.{self.name}".rstrip(".")


class _TokenRow(NamedTuple):
    line: int
    start: int  # characters in the rebuilt text
    end: int
    cells: list[str]


def is_webanno(text: str) -> bool:
    return bool(_HEADER.match(text))


def read_webanno(content: str, options: ReadOptions, findings: Findings) -> SpannedText:
    """Read the file as one text, rebuilt from its tokens with at most a space between them."""
    lines = re.split(r"\r*\n|\r", content)
    features = _span_features(lines)
    others = (line[6:].partition("|")[0] for line in lines if line.startswith(("#T_RL=", "#T_CH=")))
    findings.pass_over("layer", (name.strip().rpartition(".")[2] for name in others))
    width = features[-1].column + 1 if features else 3
    pieces: list[str] = []
    rows: list[_TokenRow] = []
    sentence_lines: dict[int, int] = {}  # by first character
    length, sentence, token_offset, reach = 0, None, 0, 0
    for line, entry in enumerate(lines, 1):
        if not entry.strip() or entry.startswith(("#", '"#')):
            continue
        cells = entry.split("\t")
        if not (match := _ROW_START.match(entry)) or len(cells) < width:
            cause = f"not a WebAnno row of id, offsets, token and {width - 3} features."
            raise findings.error(line, cause)
        begin, end = int(match[3]), int(match[4])
        if match[2] and pieces:
            first, last = (code_points(pieces[-1], at - token_offset) for at in (begin, end))
            token_start = length - len(pieces[-1])
            rows.append(_TokenRow(line, token_start + first, token_start + last, cells))
            continue
        if pieces and begin != reach:
            pieces.append(" ")
            length += 1
        if match[1] != sentence:
            sentence_lines[length] = line
        # A token that is as long as its offsets say has no escapes.
        word = cells[2].strip(" ")
        pieces.append(word if len(word) == end - begin else _unescape(word))
        rows.append(_TokenRow(line, length, length + len(pieces[-1]), cells))
        length, sentence, token_offset, reach = rows[-1].end, match[1], begin, end

    text = "".join(pieces)
    chosen = _choose(features, rows, options, findings)
    findings.pass_over("feature", (f.title for f in _in_use(features, rows) if f not in chosen))
    spans = [span for feature in chosen for span in _spans(feature, rows)]
    cuts = sorted({at for row in rows for at in (row.start, row.end)})
    tokens = [(start, end) for start, end in pairwise(cuts) if text[start:end] != " "]
    sentences = [(i, sentence_lines[a]) for i, (a, _) in enumerate(tokens) if a in sentence_lines]
    return SpannedText(0, text, spans, tokens, sentences, may_be_unread=True)


def _span_features(lines: list[str]) -> list[_Feature]:
    """The features of the span layers, whose columns follow the token's in this order."""
    features: list[_Feature] = []
    for line in lines:
        if line.startswith("#T_SP="):
            layer, *names = line.strip().removeprefix("#T_SP=").split("|")
            short = layer.rpartition(".")[2]
            is_grammar = layer.startswith(_BUILT_IN) and short != "NamedEntity"
            for name in list(filter(None, names)) or [""]:
                # A slot takes two columns, both named with dots. An identifier is a link.
                is_label = not is_grammar and "." not in name and name != "identifier"
                features.append(_Feature(short, name, 3 + len(features), is_label))
    return features


def _in_use(features: list[_Feature], rows: list[_TokenRow]) -> list[_Feature]:
    return [f for f in features if any(row.cells[f.column] != "_" for row in rows)]


def _choose(
    features: list[_Feature], rows: list[_TokenRow], options: ReadOptions, findings: Findings
) -> list[_Feature]:
    """The features with the labels: those named, one, or else every layer without features."""
    used = [f for f in _in_use(features, rows) if not options.ignores(f.title)]
    if asked := {name.lower() for name in options.ner_columns or options.spans_keys}:
        chosen = [
            f
            for f in features
            if asked & {f.title.lower(), f.name.lower(), str(f.column + 1)}
            or (f.layer.lower() in asked and f.may_hold_entities)
        ]
        if not chosen and any(f.may_hold_entities for f in used):
            known = ", ".join(f.title for f in features)
            raise findings.error(0, f"it has {known}, and not {min(asked)}, which was asked for.")
        if len(asked) > 1:
            return chosen
    else:
        chosen = [f for f in used if f.may_hold_entities]
    if len({f.layer for f in chosen}) == 1:
        usual = [f for f in chosen if f.name.lower() in _USUAL_LABEL_FEATURES]
        filled = [f for f in chosen if any(row.cells[f.column][:1] not in "_*" for row in rows)]
        chosen = usual[:1] or filled or chosen[:1]
    if len(chosen) > 1 and any(f.name for f in chosen):
        raise findings.error(
            0,
            f"{' and '.join(f.title for f in chosen)} may each hold the labels. Choose one, as in "
            f"--ner-column {chosen[0].title}.",
        )
    return chosen


def _spans(feature: _Feature, rows: list[_TokenRow]) -> list[MarkedSpan]:
    annotations: dict[object, list[tuple[_TokenRow, str]]] = defaultdict(list)
    for row in rows:
        if (cell := row.cells[feature.column].strip()) != "_" and row.start < row.end:
            for value, number in _VALUE.findall(cell):
                annotations[number or (row.line, value)].append((row, value))
    spans = []
    for parts in annotations.values():
        first, value = parts[0]
        label = feature.layer if not feature.name else "" if value == "*" else _unescape(value)
        start, end = min(row.start for row, _ in parts), max(row.end for row, _ in parts)
        spans.append(MarkedSpan(start, end, label, line=first.line))
    return spans


def _unescape(text: str) -> str:
    return _ESCAPE.sub(lambda match: _ESCAPED_BLANKS.get(match[1], match[1]), text)
