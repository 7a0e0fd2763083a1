"""Any pipeline as a function from texts to arrays of entities. Every command tags through it."""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from spacy.attrs import IDX, LENGTH
from spacy.language import Language
from spacy.tokens import Doc, Span

from spacy_nerstack.corpus.files import PathName
from spacy_nerstack.doc_io import confidence, non_words
from spacy_nerstack.doc_io.chunk_tokenizer import ChunkTokenizer
from spacy_nerstack.doc_io.doc_reader import Reading, read_docs, read_scanned
from spacy_nerstack.doc_io.doc_writer import DocWriter, Prediction
from spacy_nerstack.doc_io.tokenizers import FineTokenizer
from spacy_nerstack.lattice.spans import FLOOR
from spacy_nerstack.pipeline.component import Component
from spacy_nerstack.tasks.entities import Entities, Row, trimmed
from spacy_nerstack.tasks.loading import SavedPipeline
from spacy_nerstack.tasks.streaming import PLAIN_TOKENIZERS, VocabLimit
from spacy_nerstack.text.scanning import Scanned

_BATCH_CHARACTERS = 300_000  # About one of the components' batches.
_TEXT_COST = 10  # An empty text weighs as much as this many characters.


class Trace(NamedTuple):
    """A pipeline's work on some texts, for callers that need more than its entities."""

    reading: Reading
    prediction: Prediction | None  # That of the component which was asked about.
    characters: np.ndarray  # [tokens, 2]: where each lies in its text, whitespace tokens too.
    entities: Entities | None  # If the pipeline needs no Docs,
    docs: Sequence[Doc]  # and else those, tagged.


class Tagger:
    """Finds the entities that `nlp.pipe` would. Threads may share one.

    Make a new one after changing the pipeline's components or its tokenizer.
    """

    def __init__(self, pipeline: PathName | Language, *, takes_over: bool = False) -> None:
        """`takes_over` says that nothing else uses the pipeline, as with one that is named."""
        self._source: Language | str
        if isinstance(pipeline, Language):
            nlp = self._source = pipeline
        else:
            saved = SavedPipeline(str(pipeline)).absolute()
            nlp, self._source = saved.load(), saved.name
        self.nlp, self._limit = nlp, VocabLimit(nlp) if takes_over or nlp is not pipeline else None
        self._lock = threading.RLock()  # Threads cannot share a memory zone.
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

        active = [pipe for _, pipe in nlp.pipeline if not getattr(pipe, "is_idle", False)]
        # The one component that finds all the entities, if it can do so without Docs.
        self.direct: Component | None = None
        is_usual = type(nlp.tokenizer) in PLAIN_TOKENIZERS
        if is_usual and type(nlp).make_doc is Language.make_doc and active == [last] and last:
            self.direct = None if last.needs_docs else last

    def __reduce__(self) -> tuple:
        """Another process loads the pipeline for itself, if it was given by name."""
        return Tagger, (self._source,)

    def tag(self, texts: Iterable[str], cutoff: float | None = None) -> dict[str, np.ndarray]:
        """A row for each entity, in the columns text_index, start, end, label and confidence.

        `cutoff` takes the place of the saved cutoff and threshold. A missing text has no entities.
        """
        return self.find(texts, cutoff)._asdict()

    def find(self, texts: Iterable[str], cutoff: float | None = None) -> Entities:
        """As `tag`, but giving `Entities`."""
        if cutoff is not None:
            self._deciding_name()
        parts, n_texts = list[Entities](), 0
        for batch in text_batches(texts):
            if self.direct and max(map(len, batch)) <= self.nlp.max_length:
                writer = self.direct.writer.with_cutoff(cutoff)
                found = self._decide(*self._predict(batch, writer.floor), writer)
            else:
                with self.zone(batch):
                    found = self.entities(self.annotate(batch, cutoff))
            parts.append(found._replace(text_index=found.text_index + n_texts) if parts else found)
            n_texts += len(batch)
        return Entities.joined(parts)

    def trace(
        self, texts: Sequence[Any], component: Component | None, floor: float = FLOOR
    ) -> Trace:
        """Tag a batch of texts or Docs, and keep the spans of `component` down to `floor`.

        Unless the pipeline is `direct`, call it inside a `zone`.
        """
        if self.direct is not None and isinstance(texts[0], str):
            tokens, own = self._predict(texts, min(floor, self.direct.writer.floor))
            shifts = tokens.shifts[:-1].repeat(np.diff(tokens.offsets))
            characters = np.column_stack([tokens.starts - shifts, tokens.ends - shifts])
            entities = self._decide(tokens, own, self.direct.writer)
            return Trace(own.reading, own if component else None, characters, entities, ())
        names, prediction = self.nlp.pipe_names, None
        place = next((i for i, (_, pipe) in enumerate(self.nlp.pipeline) if pipe is component), 0)
        docs = list(self.nlp.pipe(texts, disable=names[place:]))
        if component is not None:
            component.refit()
            prediction, place = (
                component.predict(docs, min(floor, component.writer.floor)),
                place + 1,
            )
            component.set_annotations(docs, prediction)
        reading = prediction.reading if prediction else read_docs(docs)
        characters = reading.read([IDX, LENGTH]).astype(np.int64).cumsum(axis=1)
        docs = list(self.nlp.pipe(docs, disable=names[:place]))
        return Trace(reading, prediction, characters, None, docs)

    def _predict(self, texts: Sequence[str], floor: float) -> tuple[Scanned, Prediction]:
        assert self.direct is not None
        self.direct.refit()
        scanned = self.scan(texts)
        return scanned, self.direct.predict_reading(read_scanned(scanned), floor)

    def _decide(self, scanned: Scanned, prediction: Prediction, writer: DocWriter) -> Entities:
        """The entities that the writer would give to Docs."""
        assert prediction.spans is not None
        places = prediction.reading.token_indices
        spans, confidences, won = writer.decide(prediction, prediction.spans)
        firsts, stops, labels = spans.bounds[won].T
        firsts, confidences = places[firsts], confidences[won]
        numbers = scanned.offsets.searchsorted(firsts, "right") - 1
        shifts, names = scanned.shifts[numbers], np.array(prediction.labels)[labels]
        if prediction.calibration is None and writer.spans_key is None:
            confidences[:] = np.nan
        starts, ends = scanned.starts[firsts] - shifts, scanned.ends[places[stops - 1]] - shifts
        found = Entities(numbers, starts, ends, names, confidences)
        if not self._trimmed_kinds or not non_words.has_any(scanned.text):
            return found
        texts = [scanned.text[start:end] for start, end in pairwise(scanned.shifts.tolist())]
        return found.trimmed(texts, self._trimmed_kinds)

    @cached_property
    def tags_pos(self) -> bool:
        (doc,) = self.annotate(["a"])
        return bool(doc[0].tag or doc[0].pos)

    @cached_property
    def scan(self) -> Callable[[Sequence[str]], Scanned]:
        tokenizer: Any = self.nlp.tokenizer
        return (
            tokenizer if isinstance(tokenizer, FineTokenizer) else ChunkTokenizer(tokenizer)
        ).scan

    @contextmanager
    def zone(self, texts: Sequence[str]) -> Iterator[None]:
        """Make these texts' Docs inside this, and do not use them afterwards."""
        with self._lock, self._limit.zone(texts) if self._limit else nullcontext():
            yield

    def annotate(self, texts: Iterable[str | Doc], cutoff: float | None = None) -> list[Doc]:
        """The tagged Docs, for callers that need their tokens or parts of speech."""
        if cutoff is None:
            return list(self.nlp.pipe(texts))
        return list(self.nlp.pipe(texts, component_cfg={self._deciding_name(): {"cutoff": cutoff}}))

    def _deciding_name(self) -> str:
        if self.deciding is None:
            raise ValueError("This pipeline has no nerstack_joint or stacker to take a cutoff.")
        return next(name for name, pipe in self.components.items() if pipe is self.deciding)

    def entities(self, docs: Iterable[Doc]) -> Entities:
        """The entities of Docs that the pipeline has tagged."""
        return Entities.of_rows(filter(None, map(self._trimmed, self.spans(doc))) for doc in docs)

    def _trimmed(self, span: Span) -> Row | None:
        return trimmed(as_row(span), span.text, self._trimmed_kinds)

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


def text_batches(texts: Any) -> Iterator[list[str]]:
    """The texts of any column or stream, with "" for those that are missing."""
    if isinstance(texts, str):
        texts = [texts]
    elif hasattr(texts, "columns"):
        raise ValueError("Give one column of the table, such as table['text'].")
    elif hasattr(texts, "to_pylist"):  # Arrow's arrays hold scalars of their own.
        texts = texts.to_pylist()
    batch, size = [], 0
    for text in texts:
        if not isinstance(text, str):
            if str(text) not in ("None", "nan", "<NA>"):
                raise ValueError(
                    f"Texts must be strings, and one is of type {type(text).__name__}."
                )
            text = ""
        batch.append(text)
        if (size := size + len(text) + _TEXT_COST) >= _BATCH_CHARACTERS:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def as_row(span: Span) -> Row:
    value = confidence.of_span(span)
    return span.start_char, span.end_char, span.label_, np.nan if value is None else value
