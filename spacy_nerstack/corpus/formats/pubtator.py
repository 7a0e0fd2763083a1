"""PubTator: an article's title (`id|t|...`) and abstract (`id|a|...`), then its mentions.

A mention is a line of `id, start, end, words, type, concept`, between tabs. Its offsets count
through the title, one space and the abstract. The title and the abstract become a text each.
"""

import re

from spacy_nerstack.corpus.findings import Findings
from spacy_nerstack.corpus.spanned_text import MarkedSpan, SpannedText

_TITLE = re.compile(r"\s*(\d+\|t\||([^\s|]+)\|t\|[^\r\n]*\s+\2\|a\|)")
_PASSAGE = re.compile(r"([^\s|]+)\|[a-z]\|(.*)")
_MENTION = re.compile(r"([^\t]+)\t(\d+)\t(\d+)\t([^\t]*)\t([^\t]*)(?:\t.*)?")
_RELATION = re.compile(r"[^\t]+\t[^\d\t][^\t]*\t[^\t]+\t.+")


def is_pubtator(text: str) -> bool:
    return bool(_TITLE.match(text))


def read_pubtator(text: str, findings: Findings) -> list[SpannedText]:
    texts: list[SpannedText] = []
    passages: list[tuple[int, SpannedText]] = []  # the current article's, each with its offset
    article = None
    for line, entry in enumerate(re.split(r"\r*\n|\r", text), 1):
        if passage := _PASSAGE.fullmatch(entry.removeprefix("\ufeff")):
            if passage[1] != article or passage[0].startswith(f"{article}|t|"):
                article, passages = passage[1], []
            offset = passages[-1][0] + len(passages[-1][1].text) + 1 if passages else 0
            passages.append((offset, SpannedText(line, passage[2], [])))
            texts.append(passages[-1][1])
        elif (mention := _MENTION.fullmatch(entry)) and mention[1] == article:
            start, end = int(mention[2]), int(mention[3])
            offset, item = next(pair for pair in reversed(passages) if pair[0] <= start)
            if offset and item.text[start - offset : end - offset] != mention[4]:
                offset = len(passages[0][1].text.rstrip()) + 1  # an editor padded the title
            span = MarkedSpan(start - offset, end - offset, mention[5], mention[4], line=line)
            item.spans.append(span)
        elif _RELATION.fullmatch(entry):
            findings.pass_over("relation", [entry.split("\t")[1]])
        elif entry.strip():
            findings.fault(line, f"{entry[:60]!r} is not a passage or a mention of this article")
            for _, item in passages:
                item.complete = False
    return [item for item in texts if item.text.strip() or item.spans]
