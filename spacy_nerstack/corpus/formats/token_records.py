"""Records whose annotation goes by tokens: a tag for each, or spans that count them.

GLiNER writes `"ner": [[first, last, label]]`, whose end is the entity's last token. SpERT writes
`"entities": [{"start", "end", "type"}]`, whose end is the token after it.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from spacy_nerstack.corpus.findings import Findings
from spacy_nerstack.corpus.formats.columns import read_columns
from spacy_nerstack.corpus.formats.header import role_of
from spacy_nerstack.corpus.formats.json_values import TEXT_KEYS, check_unicode, first_of
from spacy_nerstack.corpus.formats.record_fields import Fields
from spacy_nerstack.corpus.formats.table import TokenTable
from spacy_nerstack.corpus.options import ReadOptions
from spacy_nerstack.corpus.quotes import cuts_word, same_words
from spacy_nerstack.corpus.record import Record
from spacy_nerstack.corpus.spanned_text import MarkedSpan, SpannedText
from spacy_nerstack.corpus.tags import are_entity_tags
from spacy_nerstack.corpus.tokens import infer_spaces, is_unspaced, join_words

_SAMPLE = 200
_NAMES_BY_WIDTH = {2: ("tokens", "ner_tags"), 3: ("tokens", "pos", "ner_tags")}
_NAMES_BY_WIDTH[4] = ("tokens", "pos", "chunks", "ner_tags")


def split_tagged_words(records: Sequence[tuple[int, dict]]) -> None:
    """Turn a field of `[word, tag]` pairs, or of such objects, into a list for each column."""
    tags: dict[Any, Counter[str]] = defaultdict(Counter)
    for _, record in records[:_SAMPLE]:
        for key, value in record.items():
            columns, text = _columns(value), first_of(record, TEXT_KEYS, str)
            if columns and (not text or same_words("".join(columns["tokens"]), text)):
                names = (n for n in columns if n == "ner_tags" or role_of(n) in ("ner", "label"))
                tags[key].update(map(str, columns.get(next(names, ""), ())))
    for key in [key for key in tags if key == "tagged_words" or are_entity_tags(tags[key])]:
        for _, record in records:
            if columns := _columns(record.get(key)):
                del record[key]
                record |= {n if n not in record else f"{key}.{n}": columns[n] for n in columns}


def _columns(rows: Any) -> dict[str, list] | None:
    if not isinstance(rows, list | tuple) or not rows:
        return None
    if all(isinstance(row, dict) for row in rows):
        word = next((key for key in rows[0] if role_of(str(key)) in ("token", "text")), None)
        if word is None or "start" in rows[0]:
            return None
        columns = {"tokens" if k == word else str(k): [row.get(k) for row in rows] for k in rows[0]}
    elif all(isinstance(row, list | tuple) and len(row) == len(rows[0]) for row in rows):
        names = _NAMES_BY_WIDTH.get(len(rows[0]), ())
        columns = dict(zip(names, map(list, zip(*rows, strict=True)), strict=False))
    else:
        return None
    return columns if set(map(type, columns.get("tokens", ()))) == {str} else None


def read_tags(
    records: Sequence[Fields],
    chosen: Sequence[list[str]],
    pos: str | None,
    options: ReadOptions,
    findings: Findings,
) -> Record:
    """One sentence to a record. `chosen` names each record's lists of entity tags."""
    n_layers = max(map(len, chosen))
    table = TokenTable(names=["token", "pos", *["ner"] * n_layers])
    for record, names in zip(records, chosen, strict=True):
        words, lists = record.words, [record.values.get(name or "") for name in (pos, *names)]
        lists = [tags if isinstance(tags, list | tuple) else None for tags in lists]
        if not record.tokens_name and len(words) != len(lists[-1] or ()) == len(record.text):
            words = list(record.text)
        columns = [words]
        for place, tags in enumerate(lists + [None] * (n_layers - len(names))):
            if tags is not None and len(tags) != len(words):
                findings.fault(record.line, f"{len(tags)} tags for {len(words)} tokens")
                tags = None
            elif tags is None and place:
                findings.note(record.line, "the record has no list of tags; left unknown")
            kinds = (str, int) if place else str  # Numbered parts of speech are no use.
            if tags and set(map(type, tags)) != {str}:
                tags = [str(tag) if isinstance(tag, kinds) else "_" for tag in tags]
            columns.append(list(tags or ["_"] * len(words)))
        check_unicode("".join(map("".join, columns)), record.line, findings)
        table.sentence_starts.append(len(table.rows))
        table.rows += map(list, zip(*columns, strict=True))
        table.lines += [record.line] * len(words)
    layers = ",".join(str(3 + layer) for layer in range(n_layers))
    has_pos = any(row[1] != "_" for row in table.rows)
    options = replace(
        options,
        token_column=1,
        pos_column=2 if has_pos else 0,
        ner_column=layers if layers and str(options.ner_column) != "0" else 0,
        spans_key=None,
        ignore=(),
    )
    return read_columns(table, options, findings)


def with_token_spans(
    texts: Sequence[tuple[Fields, SpannedText]], name: str, pos: str | None, findings: Findings
) -> list[SpannedText]:
    """The texts, made anew from their tokens if the spans under `name` count those."""
    tokenized = [(record, item) for record, item in texts if record.tokens_name]
    if not tokenized:
        return [item for _, item in texts]
    inclusive = exclusive = in_tokens = in_characters = 0
    for record, item in tokenized:
        words, text = record.words, item.text
        for start, end, _, copy, *_ in item.spans:
            if type(start) is not int or type(end) is not int:
                continue
            if isinstance(copy, str):
                before, up_to = (same_words(copy, "".join(words[start:e])) for e in (end, end + 1))
                inclusive, exclusive = inclusive + (up_to and not before), exclusive + before
                in_tokens += before or up_to
                in_characters += same_words(copy, text[start:end])
            else:
                # Only an inclusive end can equal its start, and only an exclusive one the length.
                inclusive, exclusive = inclusive + (start == end), exclusive + (end == len(words))
                in_tokens += end <= len(words)
                is_cut = cuts_word(text, start) or cuts_word(text, end)
                in_characters += start < end <= len(text) and not is_cut
    has_texts = all(record.text_name for record, _ in tokenized)
    if in_characters > in_tokens or (in_characters == in_tokens and has_texts and name != "ner"):
        return [item for _, item in texts]
    has_offsets = any(span.start is not None for _, item in tokenized for span in item.spans)
    if inclusive == exclusive and name not in ("ner", "entities") and has_offsets:
        raise findings.error(
            tokenized[0][0].line,
            'nothing shows whether a span\'s end is its last token. Name the list "ner" if it '
            'is, as GLiNER does, or "entities" if it is the token after, as SpERT does.',
        )
    shift = name == "ner" if inclusive == exclusive else inclusive > exclusive
    unspaced = is_unspaced([word for record, _ in tokenized for word in record.words])
    return [
        _joined(record, item.spans, pos, shift, unspaced, findings) if record.tokens_name else item
        for record, item in texts
    ]


def _joined(
    record: Fields,
    spans: list[MarkedSpan],
    pos: str | None,
    shift: int,
    unspaced: bool,
    findings: Findings,
) -> SpannedText:
    """The tokens as a text, and the spans in its characters."""
    words, line = record.words, record.line
    text, joined = join_words(words, infer_spaces(words) if unspaced and words else None)
    starts, ends = joined.starts, joined.ends
    tokens = [(start, end) for start, end in zip(starts, ends, strict=True) if start < end]
    item = SpannedText(line, text, [], tokens, [(0, line)], is_raw=False, has_spacing=unspaced)
    tags = first_of(record.values, (pos or "",), list) or ()
    if len(tags) == len(words) and set(map(type, tags)) == {str}:
        item.tags = [tag for tag, word in zip(tags, words, strict=True) if word]
    check_unicode(text + "".join(item.tags or ()), line, findings)
    for span in spans:
        start, end = span.start, span.end
        if type(start) is int and type(end) is int and 0 <= start < end + shift <= len(words):
            item.spans.append(span._replace(start=starts[start], end=ends[end + shift - 1]))
        elif isinstance(span.text, str):
            item.spans.append(span._replace(start=None, end=None))
        else:
            findings.fault(line, f"span {start}-{end} is empty or outside its {len(words)} tokens")
            item.complete = False
    return item
