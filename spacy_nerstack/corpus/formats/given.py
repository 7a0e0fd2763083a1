"""Texts with spans that a Python program gives in place of a file."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from numbers import Integral
from typing import Any

from spacy_nerstack.corpus.findings import Findings
from spacy_nerstack.corpus.formats.json_values import check_unicode
from spacy_nerstack.corpus.options import ReadOptions
from spacy_nerstack.corpus.spanned_text import MarkedSpan, SpannedText


@dataclass(eq=False)
class GivenTexts:
    pairs: Iterable[Any]  # (text, [(start, end, label)]), or with spaCy's {"entities": [...]}.

    def parse(self, options: ReadOptions) -> tuple[Findings, list[SpannedText]]:
        findings, texts = Findings("the given texts", strict=options.strict, unit="pair"), []
        for number, pair in enumerate(self.pairs, 1):
            try:
                text, spans = pair
                spans = spans["entities"] if isinstance(spans, Mapping) else spans
                marked = [MarkedSpan(_offset(a), _offset(b), label) for a, b, label in spans]
                check_unicode(text + "", number, findings)
            except TypeError, ValueError, KeyError:
                raise findings.error(number, "it is not (text, [(start, end, label)]).") from None
            texts.append(SpannedText(number, text, marked))
        return findings, texts


def _offset(value: Any) -> Any:
    """A NumPy integer as Python's. What is no integer is reported later, as in a file."""
    return int(value) if isinstance(value, Integral) else value
