"""Redacting texts in Python: `redact` for one, and a `Redactor` for many."""

import warnings
from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from typing import Any

from spacy.language import Language

from spacy_nerstack.corpus.files import PathName
from spacy_nerstack.corpus.options import ReadOptions
from spacy_nerstack.doc_io.gold_reading import Annotation
from spacy_nerstack.pipeline.reader import DEFAULT_OPTIONS
from spacy_nerstack.tasks.redact.evidence import gather
from spacy_nerstack.tasks.redact.masks import Redacted, redacted
from spacy_nerstack.tasks.redact.promise import promise
from spacy_nerstack.tasks.redact.settings import Masking, Style
from spacy_nerstack.tasks.tagger import Tagger, text_batches


class Redactor:
    """Masks entities at a chosen recall. Threads may share one."""

    def __init__(
        self,
        pipeline: PathName | Language | Tagger,
        *,
        recall: float | None = None,
        style: str = "label",
        labels: str | Iterable[str] | None = None,
        annotated: Annotation | None = None,
        options: ReadOptions = DEFAULT_OPTIONS,
    ) -> None:
        if style not in Style:
            raise ValueError(f"style is {style!r}. Use one of {', '.join(Style)}.")
        self.tagger = pipeline if isinstance(pipeline, Tagger) else Tagger(pipeline)
        if isinstance(labels, str):
            labels = map(str.strip, labels.split(","))
        wanted = None if labels is None else tuple(labels)
        self.promise = promise(self.tagger, recall, wanted, annotated, options)
        self.recall, self.masking = (
            self.promise.recall,
            Masking(self.promise.threshold, wanted, Style(style)),
        )
        if self.recall is None or self.promise.may_be_learnt:
            warnings.warn(str(self.promise), stacklevel=2)

    def redact(self, texts: Iterable[str]) -> list[str]:
        """Each text with its masks. A missing one comes back empty."""
        batches = (redact_batch(self.tagger, own, self.masking) for own in text_batches(texts))
        return [text for batch in batches for text in batch.texts]


def redact(nlp: PathName | Language | Tagger, text: str, **settings: Any) -> str:
    """The text with its entities masked. See `Redactor` for the settings."""
    if not isinstance(text, str):
        raise ValueError(f"text is of type {type(text).__name__}. For many, use a Redactor.")
    redactor = Redactor(nlp, **settings)
    if redactor.tagger is not nlp:
        redactor.tagger.direct = (
            None  # For one text, making a Doc is quicker than preparing not to.
        )
    return redactor.redact([text])[0]


def redact_batch(tagger: Tagger, texts: Sequence[str], masking: Masking) -> Redacted:
    if not texts:
        return Redacted([], 0)
    with nullcontext() if tagger.direct else tagger.zone(texts):
        return redacted(texts, gather(tagger, texts, floor=masking.floor), masking)
