"""Records with a list of tokens and a list of their tags, as in Hugging Face data sets."""

from typing import Any

from spacy_nerstack.corpus.findings import Findings
from spacy_nerstack.corpus.formats.json_values import TOKEN_KEYS, Numbered, check_unicode, first_of
from spacy_nerstack.corpus.formats.records import exporting_tool
from spacy_nerstack.corpus.formats.table import TokenTable
from spacy_nerstack.corpus.options import ReadOptions

TAG_KEYS = ("ner_tags", "ner", "tags", "labels", "ner_labels", "label", "tag")
_POS_KEYS = ("upos", "pos_tags", "pos")


def has_token_tags(value: Any) -> bool:
    """Tags that an annotation tool only carried along are not the record's annotation."""
    if not isinstance(value, dict) or exporting_tool(value):
        return False
    words, tags = first_of(value, TOKEN_KEYS, list), first_of(value, TAG_KEYS + _POS_KEYS, list)
    if words is None or tags is None or (not tags and (words or "text" in value)):
        return False
    if "text" in value and _is_span_list(value.get("label")):
        return False
    return not any(isinstance(item, dict | list) for item in words + tags)


def _is_span_list(entries: Any) -> bool:
    return isinstance(entries, list) and all(isinstance(entry, list | dict) for entry in entries)


def token_list_table(
    values: list[Numbered], options: ReadOptions, findings: Findings
) -> TokenTable:
    """One sentence to a record. `--ner-column` and `--pos-column` may name any of its lists."""
    extra = [
        name
        for name in (options.pos_column, *options.ner_columns)
        if isinstance(name, str) and isinstance(values[0][1].get(name), list)
    ]
    keys = {"pos": _POS_KEYS, "ner": TAG_KEYS} | {name: (name,) for name in extra}
    if set(options.ner_columns) & set(extra) and "ner" not in options.ner_columns:
        del keys["ner"]
    table = TokenTable(names=["token", *keys])
    for line, value in values:
        words = first_of(value, TOKEN_KEYS, list) if isinstance(value, dict) else None
        if words is None or not all(isinstance(word, str) for word in words):
            raise findings.error(line, 'no "tokens" list of strings, as the first record has.')
        columns = [words]
        for name in keys:
            tags = first_of(value, keys[name], list)
            if tags is not None and len(tags) != len(words):
                findings.fault(line, f"{len(tags)} tags for {len(words)} tokens")
                tags = None
            kinds = str if name == "pos" else object  # numbered parts of speech are no use
            tags = tags or [None] * len(words)
            columns.append(
                [str(t) if t is not None and isinstance(t, kinds) else "_" for t in tags]
            )
        check_unicode("".join(map("".join, columns)), line, findings)
        table.sentence_starts.append(len(table.rows))
        table.rows += map(list, zip(*columns, strict=True))
        table.lines += [line] * len(words)
    return table
