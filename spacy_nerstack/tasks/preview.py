"""The first sentence as it was understood, so that a user sees a misreading before training."""

from collections.abc import Sequence

from spacy_nerstack.corpus.annotated_text import AnnotatedText
from spacy_nerstack.files.outputs import printable

MOST_TOKENS = 40


def first_sentence(texts: Sequence[AnnotatedText]) -> str:
    """A line to print, as in `First sentence (a.conll, line 1): [Ana Paz]PER left ?Lugo .`

    If that sentence shows no entity, a second line has the first one that does.
    """
    line, end = _show("First sentence", texts[0], 0)
    text = next((text for text in texts if text.placement.outermost), None)
    if text is None or (text is texts[0] and text.placement.outermost[0].start < end):
        return line
    start = first = text.placement.outermost[0].start
    while start > max(0, first - MOST_TOKENS // 4) and not _starts_sentence(text, start):
        start -= 1
    return f"{line}\n{_show('First entity', text, start)[0]}"


def _starts_sentence(text: AnnotatedText, token: int) -> bool:
    marks = text.tokens.sentence_marks
    return token == len(text.tokens) or (marks is not None and marks[token] == 1)


def _show(title: str, text: AnnotatedText, start: int) -> tuple[str, int]:
    """The line of the sentence from a token on, and where it ends. `?` marks an unknown token."""
    (outermost, inner, _, unknown), limit = text.placement, start + MOST_TOKENS
    end = next((i for i in range(start + 1, limit) if _starts_sentence(text, i)), limit)
    shown = enumerate(text.tokens.between(start, end, 0).words(text.text), start)
    words = [f"?{word[:60]}" if i in unknown else word[:60] for i, word in shown]
    for first, stop, label in reversed([*outermost, *inner]):
        if start <= first < end:
            words[first - start] = "[" + words[first - start]
            words[min(stop, end) - 1 - start] += f"]{label}"
    if not _starts_sentence(text, end):
        words.append("...")
    source = f" ({text.source.at(text.tokens.starts[start])})" if text.source else ""
    return printable(f"{title}{source}: {' '.join(words)}"), end
