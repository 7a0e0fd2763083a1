"""Records with a list of tokens, and spans that count tokens.

GLiNER writes `"ner": [[first, last, label]]`, whose end is the entity's last token. SpERT writes
`"entities": [{"start", "end", "type"}]`, whose end is the token after it.
"""

from typing import Any

from spacy_nerstack.corpus.findings import Findings
from spacy_nerstack.corpus.formats.json_values import (
    TEXT_KEYS,
    TOKEN_KEYS,
    Numbered,
    check_unicode,
    first_of,
)
from spacy_nerstack.corpus.formats.records import SPAN_KEYS, marked_spans
from spacy_nerstack.corpus.spanned_text import MarkedSpan, SpannedText
from spacy_nerstack.corpus.tokens import infer_spaces, is_unspaced, join_words

_KEYS = ("ner", "entity_mentions", *SPAN_KEYS)


def has_token_spans(value: Any) -> bool:
    """Whether a record's spans count tokens. Beside a text, only those under GLiNER's key do."""
    if not isinstance(value, dict) or first_of(value, TOKEN_KEYS, list) is None:
        return False
    if first_of(value, TEXT_KEYS, str) is not None:
        return isinstance(value.get("ner"), list) and not value.keys() & {*SPAN_KEYS, "answer"}
    return first_of(value, _KEYS, list) is not None


def read_token_spans(values: list[Numbered], findings: Findings) -> list[SpannedText]:
    records = []
    for line, value in values:
        words = first_of(value, TOKEN_KEYS, list) if isinstance(value, dict) else None
        if words is None or not all(isinstance(word, str) for word in words):
            raise findings.error(line, "no list of tokens, as the first record has.")
        entries = first_of(value, _KEYS, list)
        if entries is None:
            findings.note(line, "text without a finished annotation, skipped")
        else:
            records.append((line, words, [span for e in entries for span in marked_spans(e)]))
    shift = _ends_are_inclusive(records, values[0][1], findings)
    unspaced = is_unspaced([word for _, words, _ in records for word in words])
    return [_joined(*record, shift, unspaced, findings) for record in records]


def _ends_are_inclusive(
    records: list[tuple[int, list[str], list[MarkedSpan]]], first: dict, findings: Findings
) -> bool:
    """Whether a span's end is its last token.

    Only an inclusive end can equal its start, and only an exclusive one the number of tokens.
    """
    inclusive = exclusive = 0
    for _, words, spans in records:
        for start, end, _, text, *_ in spans:
            if type(start) is int and type(end) is int:
                copy = text.split() if isinstance(text, str) else None
                inclusive += start == end or copy == words[start : end + 1] != words[start:end]
                exclusive += end == len(words) or copy == words[start:end]
    if inclusive != exclusive:
        return inclusive > exclusive
    if not first.keys() & {"ner", "entities"} and any(spans for _, _, spans in records):
        raise findings.error(
            records[0][0],
            'nothing shows whether a span\'s end is its last token. Name the list "ner" if it '
            'is, as GLiNER does, or "entities" if it is the token after, as SpERT does.',
        )
    return "ner" in first


def _joined(
    line: int,
    words: list[str],
    spans: list[MarkedSpan],
    shift: int,
    unspaced: bool,
    findings: Findings,
) -> SpannedText:
    """The tokens as a text, and the spans in its characters."""
    text, joined = join_words(words, infer_spaces(words) if unspaced else None)
    starts, ends = joined.starts, joined.ends
    tokens = [(start, end) for start, end in zip(starts, ends, strict=True) if start < end]
    item = SpannedText(line, text, [], tokens, [(0, line)], is_raw=False, has_spacing=unspaced)
    check_unicode(item.text + "".join(str(span.label) for span in spans), line, findings)
    for span in spans:
        start, end = span.start, span.end
        if type(start) is int and type(end) is int and 0 <= start < end + shift <= len(words):
            item.spans.append(span._replace(start=starts[start], end=ends[end + shift - 1]))
        else:
            findings.fault(line, f"span {start}-{end} is empty or outside its {len(words)} tokens")
            item.complete = False
    return item
