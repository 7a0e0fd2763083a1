"""Any pipeline as a function from texts to arrays of entities. Every command tags through it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from spacy.language import Language
from spacy.tokens import Doc, Span

from spacy_nerstack.corpus.overlaps import split_outermost
from spacy_nerstack.doc_io import confidence, non_words
from spacy_nerstack.pipeline.component import Component

Row = tuple[int, int, str, float]  # An entity's start, end, label and confidence.


class Entities(NamedTuple):
    """A column for each field, with the entities of each text together and in the texts' order."""

    text_index: np.ndarray
    start: np.ndarray  # In characters.
    end: np.ndarray
    label: np.ndarray
    confidence: np.ndarray  # NaN where the pipeline gives none.

    @classmethod
    def of_rows(cls, by_text: Iterable[Iterable[Row]]) -> Entities:
        rows = [(number, *row) for number, own in enumerate(by_text) for row in own]
        columns = zip(*rows, strict=True) if rows else [()] * 5
        return cls(*(np.array(own, kind) for own, kind in zip(columns, "qqqOd", strict=True)))

    def rows(self, n_texts: int) -> list[list[Row]]:
        """The entities of each text."""
        rows = list(zip(*(column.tolist() for column in self[1:]), strict=True))
        return [
            rows[a:b]
            for a, b in pairwise(self.text_index.searchsorted(range(n_texts + 1)).tolist())
        ]

    def renamed(self, rename: Callable[[str], str]) -> Entities:
        """A copy with other labels. The empty label drops an entity, and so does being a repeat."""
        labels = np.array(list(map(rename, self.label)), object)
        keys = zip(
            self.text_index.tolist(), self.start.tolist(), self.end.tolist(), labels, strict=True
        )
        firsts = {key: i for i, key in reversed(list(enumerate(keys))) if key[-1]}
        return Entities(
            *(column[sorted(firsts.values())] for column in self._replace(label=labels))
        )

    def outermost(self, n_texts: int) -> Entities:
        return Entities.of_rows(split_outermost(rows)[0] for rows in self.rows(n_texts))


class Tagger:
    def __init__(self, nlp: Language) -> None:
        self.nlp = nlp
        confidence.register()
        self.components = {name: pipe for name, pipe in nlp.pipeline if isinstance(pipe, Component)}
        writers = [name for name in nlp.pipe_names if "doc.ents" in nlp.get_pipe_meta(name).assigns]
        last = self.components.get(writers[-1]) if writers else None
        ours = [self.components.get(name) for name in writers]
        kinds = [own.kept_outside if own else non_words.INVISIBLE for own in ours or [None]]
        self._trimmed_kinds = non_words.ALL_KINDS.intersection(*kinds)
        self.n_inner_levels = last.n_inner_levels if last else 0
        # The span group in which the pipeline leaves all its entities, or None for `doc.ents`.
        self.spans_key = last.spans_key if last else None
        if not writers and not any(
            getattr(pipe, "annotate_ents", False) for _, pipe in nlp.pipeline
        ):
            keys = (
                getattr(pipe, "key", None) for _, pipe in reversed(nlp.pipeline)
            )  # As in spancat.
            self.spans_key = next((key for key in keys if isinstance(key, str)), None)
        # Another component's span group may hold any spans.
        self.may_nest = self.n_inner_levels > 0 or (self.spans_key is not None and not last)
        # The last of our components that weighs those entities, which `cutoff` applies to.
        self.deciding: Component | None = None
        for pipe in self.components.values():
            if pipe.has_probabilities and pipe.writer.spans_key in (None, self.spans_key):
                self.deciding = pipe

    def tag(self, texts: Iterable[str | Doc], cutoff: float | None = None) -> Entities:
        """The entities of the texts. `cutoff` takes the place of the saved cutoff and threshold."""
        return self.entities(self.annotate(texts, cutoff))

    def annotate(self, texts: Iterable[str | Doc], cutoff: float | None = None) -> list[Doc]:
        """As `tag`, but giving the Docs, for callers that need their tokens or parts of speech."""
        if cutoff is None:
            return list(self.nlp.pipe(texts))
        if self.deciding is None:
            raise ValueError("This pipeline has no nerstack_joint or stacker to take a cutoff.")
        name = next(name for name, pipe in self.components.items() if pipe is self.deciding)
        return list(self.nlp.pipe(texts, component_cfg={name: {"cutoff": cutoff}}))

    def entities(self, docs: Iterable[Doc]) -> Entities:
        """The entities of Docs that the pipeline has tagged."""
        return Entities.of_rows(filter(None, map(self._trimmed, self.spans(doc))) for doc in docs)

    def _trimmed(self, span: Span) -> Row | None:
        """Its row, without the invisible characters and emoji that its edge tokens hold."""
        start, end, label, value = as_row(span)
        first, last = non_words.trim(span.text, self._trimmed_kinds)
        return (start + first, end - last, label, value) if first < end - start else None

    def spans(self, doc: Doc) -> Sequence[Span]:
        return doc.ents if self.spans_key is None else doc.spans[self.spans_key]

    @contextmanager
    def cache_features(self) -> Iterator[None]:
        """Inside this context, slow work on a text is kept for when that text comes again."""
        with ExitStack() as stack:
            for component in self.components.values():
                for part in component.emission_parts:
                    stack.enter_context(part.cache_features())
            yield


def as_row(span: Span) -> Row:
    value = confidence.of_span(span)
    return span.start_char, span.end_char, span.label_, np.nan if value is None else value
