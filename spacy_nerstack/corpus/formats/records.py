"""The one reader of records: JSON, Python literals, Arrow rows, and sheets with a list in a cell.

A record has a text or tokens, and one field with its annotation. Tools copy the fields that they
do not use from their import to their export, so only the last tool's own is what a person left.
Any other field that holds annotation is a rival, about which `account` asks the user.
"""

from collections.abc import Iterator, Sequence
from typing import Any

from spacy_nerstack.corpus.findings import Findings
from spacy_nerstack.corpus.formats import label_studio, prodigy, token_records
from spacy_nerstack.corpus.formats.json_values import Numbered, check_unicode, first_of
from spacy_nerstack.corpus.formats.record_fields import (
    POS_KEYS,
    SPAN_KEYS,
    TAG_KEYS,
    Fields,
    FileFields,
    find_text,
    flatten,
    is_never_gold,
)
from spacy_nerstack.corpus.formats.sheets import RUNNING_TEXT
from spacy_nerstack.corpus.formats.unsupported import EXPECTED
from spacy_nerstack.corpus.options import ReadOptions, plain_name
from spacy_nerstack.corpus.record import Record
from spacy_nerstack.corpus.spanned_text import SpannedText
from spacy_nerstack.corpus.suggestions import (
    MARK_KEY,
    screen_review,
    screen_suggestion,
    suggested_from,
    was_suggested,
)

_DOCCANO, _PRODIGY, _LABEL_STUDIO = "doccano", "Prodigy", "Label Studio"
_USUAL_KEYS = (*SPAN_KEYS, *TAG_KEYS)
_ANNOTATOR_KEYS = ("annotator", "_annotator_id", "_session_id", "annotator_id", "user")
_HEEDED_KEYS = ("keep_copy", "answer", "status", "annotation_id", "_view_id", "annotator")
_RANKS = {name: _USUAL_KEYS.index(name) for name in _USUAL_KEYS}


def read_records(
    values: list[Numbered], options: ReadOptions, findings: Findings
) -> Record | list[SpannedText]:
    spelt: dict[str, str] = {}
    records = list(_with_fields(values, spelt, options, findings))
    if not records:
        return []
    asked = _asked_for(spelt, options, findings)
    held = FileFields(records, asked)
    chosen = [[*map(plain_name, asked)] or _choose(record, held) for record in records]
    pos = _pos_name(spelt, held, options)
    if not any(chosen) and not (pos and any(record.tokens_name for record in records)):
        raise _no_annotation(held, spelt, records[0], findings)
    used = {name for names in chosen for name in names}
    if not asked:
        _account_for_rivals(records, chosen, held, spelt, findings)
        for name in sorted(used - {*_USUAL_KEYS, label_studio.REGIONS}):
            if name.rpartition(".")[2] not in _USUAL_KEYS:
                findings.note(0, f"entities read from the key {spelt[name]!r}")
    if used & held.tags and used & held.spans:
        tags, spans = (spelt[min(used & kind)] for kind in (held.tags, held.spans))
        cause = f"{tags!r} holds tags and {spans!r} spans, which cannot be read from one file."
        raise findings.error(0, cause)
    parsed: Record | list[SpannedText]
    if used & held.tags or not used or (pos and not used & {*held.spans, *SPAN_KEYS}):
        parsed = token_records.read_tags(records, chosen, pos, options, findings)
        used |= {pos or "", *(r.tokens_name or r.text_name or "" for r in records)}
    else:
        parsed = _read_spans(records, chosen, held, pos, options, findings)
        used |= {"tokens" for item in parsed if item.tokens}
        is_tokenized = any(not item.is_raw for item in parsed)
        used |= {(is_tokenized and r.tokens_name) or r.text_name or "" for r in records}
        used |= {pos} if is_tokenized and pos else set()
    findings.pass_over("key", (spelt[name] for name in _outermost_unused(spelt, used)))
    return parsed


def _with_fields(
    values: list[Numbered], spelt: dict[str, str], options: ReadOptions, findings: Findings
) -> Iterator[Fields]:
    """Each record that its tool calls finished, with its text found."""
    text_key = options.text_key and plain_name(options.text_key)
    records = [(line, _as_object(value, line, findings)) for line, value in values]
    token_records.split_tagged_words(records)
    tasks = label_studio.Tasks(
        [record for _, record in records if _exporting_tool(record) == _LABEL_STUDIO], options
    )
    for line, whole in records:
        tool = _exporting_tool(whole)
        if tool == _PRODIGY and whole["answer"] != "accept":
            findings.note(line, "record not accepted, skipped")
            continue
        if str(whole.get("status")).lower() == "discarded":
            findings.note(line, "record discarded in its tool, skipped")
            continue
        is_task = tool == _LABEL_STUDIO
        for record in tasks.records(whole, line, findings) if is_task else [whole]:
            own = flatten(record, spelt, text_key)
            text, tokens = find_text(own, "text" if is_task else text_key)
            if options.ignore:
                kept = (name for name in own if not options.ignores(name))
                own = {name: own[name] for name in (*kept, text, tokens) if name}
            if text is None and tokens is None and own.get(text_key or "text", "") is None:
                findings.note(line, "empty text skipped")
                continue
            if text is None and tokens is None:
                raise _no_text(record, options, line, findings)
            yield Fields(line, record, tool, own, text, tokens)


def _as_object(value: Any, line: int, findings: Findings) -> dict:
    if isinstance(value, dict):
        return value
    if isinstance(value, list | tuple) and value and isinstance(value[0], list | tuple):
        return {"tagged_words": value}
    if isinstance(value, list | tuple) and len(value) == 2:  # spaCy's training tuples
        annotation = value[1] if isinstance(value[1], dict) else {"entities": value[1]}
        return {**annotation, "text": value[0]}
    raise findings.error(line, f"{str(value)[:40]!r} is not a record of text and spans.")


def _exporting_tool(record: dict) -> str | None:
    """The tool that wrote a record. Each adds its keys after others', so the last one tells."""
    if label_studio.is_task(record):
        return _LABEL_STUDIO
    for key in reversed(record):
        if key == "Comments" and isinstance(record[key], list):
            return _DOCCANO
        if key == "answer" and record[key] in prodigy.ANSWERS:
            return _PRODIGY
        if key == "annotation_id" and label_studio.is_flat_record(record):
            return _LABEL_STUDIO
    return None


def _asked_for(spelt: dict[str, str], options: ReadOptions, findings: Findings) -> list[str]:
    """The fields that the user has named."""
    for name in options.spans_keys:
        if plain_name(name) not in spelt:
            cause = f"--spans-key is {name}, but the records have {_listed(spelt.values())}."
            raise findings.not_annotation(0, cause)
    return options.spans_keys or [n for n in options.ner_columns if plain_name(n) in spelt]


def _choose(record: Fields, held: FileFields) -> list[str]:
    """The name of the field with the record's annotation, if it has one."""
    values = record.values
    if record.tool in (_LABEL_STUDIO, _PRODIGY):
        return [label_studio.REGIONS if record.tool == _LABEL_STUDIO else "spans"]
    filled = [n for n in values if (n in held.spans or n in held.tags) and not is_never_gold(n)]
    empty = [name for name in values if name in _RANKS and values[name] in ([], (), {})]
    if record.tool == _DOCCANO:
        name = "entities" if values.keys() & {"relations", "cats"} else "label"
        if name in filled or name in empty:
            return [name]
    # What an annotator has deleted must not come back from a field that was carried along.
    for name in ("label", "entities"):
        if name in empty and record.text_name and all(_is_carried(n, name, record) for n in filled):
            return [name]
    ranked = sorted(filled or empty, key=lambda n: (not values[n], _RANKS.get(n, len(_USUAL_KEYS))))
    own: list[str] = [name for name in ("label", "entities") if name in filled]
    return (own if own and _is_carried(ranked[0], own[0], record) else ranked)[:1]


def _is_carried(name: str, chosen: str, record: Fields) -> bool:
    """Whether a field is one that we write or import, beside an annotation tool's own."""
    if record.tool:
        return name.rpartition(".")[2] in _USUAL_KEYS
    if name == "ents":
        return not chosen.startswith("spans.")
    if name == "spans":
        return chosen in ("label", "entities")
    return chosen == "label" and name == "ner_tags" and bool(record.text_name)


def _account_for_rivals(
    records: Sequence[Fields],
    chosen: Sequence[list[str]],
    held: FileFields,
    spelt: dict[str, str],
    findings: Findings,
) -> None:
    def spans(name: str, record: Fields) -> set[str]:
        answers = record.answers(name)
        return {str(s[:4]) for own in answers for s in held.spans_in(name, record, own)}

    names = sorted(name for name in held.tags | held.spans if not is_never_gold(name))
    for record, own in zip(records, chosen, strict=True):
        for name in names if own else ():
            value = record.values.get(name)
            if not value or name == own[0] or _is_carried(name, own[0], record):
                continue
            if name in held.tags:
                is_tagged = isinstance(value, list) and any(tag not in ("O", 0) for tag in value)
                adds = is_tagged and value != record.values.get(own[0])
            else:
                adds = not spans(name, record) <= spans(own[0], record)
            if adds:
                findings.rival("key", spelt[name], record.line, spelt.get(own[0], own[0]))


def _pos_name(spelt: dict[str, str], held: FileFields, options: ReadOptions) -> str | None:
    asked = plain_name(str(options.pos_column))
    if asked == "0":
        return None
    named = (name for name in (asked, *POS_KEYS) if name in spelt and not options.ignores(name))
    return next(named, None) or next((name for name in TAG_KEYS if held.is_pos(name)), None)


def _read_spans(
    records: Sequence[Fields],
    chosen: Sequence[list[str]],
    held: FileFields,
    pos: str | None,
    options: ReadOptions,
    findings: Findings,
) -> list[SpannedText]:
    """A text for each finished annotation."""
    texts, usual = [], next(filter(None, chosen))
    for fields, names in zip(records, chosen, strict=True):
        line, record, tool = fields.line, fields.record, fields.tool
        answers = [[(name, answer) for answer in fields.answers(name)] for name in names]
        if len(names) > 1 and any(answers):
            answers = [[pair for own in answers for pair in own]]
        else:
            answers = [[pair] for own in answers for pair in own]
        if not answers and tool == _PRODIGY:
            answers = [[]]
        if not answers:
            findings.note(line, f"nothing under {(names or usual)[0]!r}, so the text is skipped")
        for parts in answers:
            broken = [n for n, own in parts if isinstance(own, str) and own.lstrip()[:1] in "[{"]
            if broken:
                findings.fault(line, f"the list under {broken[0]!r} is cut short, or is not JSON")
                continue
            spans = [span for name, own in parts for span in held.spans_in(name, fields, own)]
            check_unicode(fields.text + "".join(str(span.label) for span in spans), line, findings)
            item = SpannedText(line, fields.text, spans, prodigy.own_tokens(record, fields.text))
            item.complete = tool in (_DOCCANO, _LABEL_STUDIO) or prodigy.judges_whole_text(record)
            item.may_be_unread = tool == _DOCCANO
            # These tools export a text only with the answer of a person who saw it.
            item.is_submitted = tool in (_PRODIGY, _LABEL_STUDIO) or "responses" in names[0]
            item.document = suggested_from(record)
            item.is_chosen = was_suggested(record)
            item.keep_copy = record.get("keep_copy") is True
            if not item.is_submitted:
                is_marked = MARK_KEY in (first_of(record, ("meta",), dict) or ())
                item.counts_utf16 = tool == _DOCCANO or (is_marked and "label" in record)
            item.annotator = next((str(record[k]) for k in _ANNOTATOR_KEYS if record.get(k)), None)
            entries = parts[0][1] if parts else []
            if not (
                screen_review(item, record, entries)
                or item.is_submitted
                or options.accept_suggestions
            ):
                screen_suggestion(item, record, entries, findings)
            texts.append((fields, item))
    return token_records.with_token_spans(texts, usual[0], pos, findings)


def _outermost_unused(spelt: dict[str, str], used: set[str]) -> Iterator[str]:
    """The names of the fields of which no part was read, without those of their parts."""
    parents = {name.rsplit(".", n)[0] for name in used for n in range(name.count(".") + 1)}
    for name in spelt:
        parent = name.rpartition(".")[0]
        is_outermost = parent not in spelt or (parent in parents and parent not in used)
        if is_outermost and name not in parents and name not in _HEEDED_KEYS:
            yield name


def _no_text(record: dict, options: ReadOptions, line: int, findings: Findings) -> ValueError:
    if "paragraphs" in record:
        cause = "this looks like spaCy 2's training JSON. Make a .spacy file with `spacy convert`."
        return findings.error(line, cause)
    spelt: dict[str, str] = {}
    values = flatten(record, spelt, None)
    strings = {
        spelt[n]: len(v) for n, v in values.items() if isinstance(v, str) and RUNNING_TEXT.match(v)
    }
    longest = max(strings, key=strings.__getitem__, default=None)
    advice = f"Name the text's key, as in --text-key {longest}." if longest else EXPECTED
    return findings.not_annotation(
        line,
        f'the record has no "{options.text_key or "text"}" that is a string, and no '
        '"tokens" (its keys: '
        f"{_listed(record)}). {advice}",
    )


def _no_annotation(
    held: FileFields, spelt: dict[str, str], first: Fields, findings: Findings
) -> ValueError:
    cause = f"no annotation found: none of the keys {_listed(first.record)} holds entities' spans"
    advice = EXPECTED
    if hints := [spelt[name] for name in held.hints if name.rpartition(".")[0] not in held.hints]:
        advice = (
            f"To read {_listed(hints)} all the same, pass --spans-key {','.join(hints[:20])}. "
            "Words without a label then take the name of their key."
        )
    return findings.not_annotation(0, f"{cause} or tags with their labels. {advice}")


def _listed(names: Any) -> str:
    return ", ".join(map(repr, names))[:300]
