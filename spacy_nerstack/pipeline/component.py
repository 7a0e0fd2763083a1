"""What the three components share: batching, writing, scoring and saving."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar, Self, SupportsIndex

import numpy as np
from spacy.language import Language
from spacy.pipeline import Pipe
from spacy.tokens import Doc
from spacy.training import Example

from spacy_nerstack.doc_io import confidence, non_words
from spacy_nerstack.doc_io.doc_reader import Reading, read_docs, read_examples
from spacy_nerstack.doc_io.doc_writer import DocWriter, Prediction
from spacy_nerstack.doc_io.gold import NESTED_KEY, UNPLACED_KEY, from_doc
from spacy_nerstack.doc_io.tokenizers import TOKENIZER_ADVICE
from spacy_nerstack.joint.parts import EmissionPart
from spacy_nerstack.lattice.recall_record import EMPTY_RECORD, RecallRecord
from spacy_nerstack.pipeline.defaults import Scorer
from spacy_nerstack.sequences import bilou
from spacy_nerstack.sequences.batch import Batch, Gold
from spacy_nerstack.sequences.line_starts import LineStarts
from spacy_nerstack.storage import container
from spacy_nerstack.storage.recall_record import dump_recall_record, load_recall_record

BATCH_TOKENS = 60_000  # Enough to share work between words, and few enough to stay in the cache.


class Component(Pipe):
    """spaCy's contract. A subclass gives its kind, labels and state, `refit` and `predict_reading`.

    `update` only learns. What it has learnt becomes `fitted` by `refit`, which is called when the
    pipeline next runs, is saved or is pickled. `predict` changes nothing.
    """

    kind: ClassVar[str]
    has_probabilities: ClassVar[bool] = False
    fitted: Any = None  # The model that tags.
    line_starts = LineStarts.NOTHING  # Set with the model.
    kept_outside = non_words.ALL_KINDS  # The kinds of character that it puts in no entity.
    recall_record: RecallRecord | None = EMPTY_RECORD  # None if an earlier version trained it.

    def __init__(self, name: str, *, writer: DocWriter, scorer: Scorer | None) -> None:
        self.name = name
        self.writer = writer
        self.scorer = scorer
        self._added_labels: list[str] = []
        confidence.register()

    @property
    def is_fitted(self) -> bool:
        return self.fitted is not None

    @property
    def fitted_labels(self) -> tuple[str, ...]:
        raise NotImplementedError

    @property
    def labels(self) -> tuple[str, ...]:
        """Those that it has learnt, and any added since."""
        return tuple(dict.fromkeys([*self.fitted_labels, *self._added_labels]))

    def add_label(self, label: str) -> int:
        """Returns 1 if the label is new, else 0. Labels that examples have need no adding."""
        if not isinstance(label, str) or not label:
            raise ValueError(f"A label must be a string with some text, not {label!r}.")
        if label in self.labels:
            return 0
        bilou.count_tags(len(self.labels) + 1)
        self.prepare_for_label(label)
        self._added_labels.append(label)
        return 1

    def prepare_for_label(self, label: str) -> None:
        """Raises ValueError if the component cannot take a new label."""

    @property
    def n_inner_levels(self) -> int:
        """How deep its entities may lie inside each other. 0 if they never do."""
        return 0

    @property
    def reads_across_sentences(self) -> bool:
        """Whether a token's context goes on over a sentence start that was only guessed."""
        return False

    @property
    def upstream(self) -> Sequence[str]:
        """The attributes and span groups that it reads, beside words, sentences and entities."""
        return ()

    @property
    def needs_docs(self) -> bool:
        """Whether it reads or writes more than words and entities."""
        return bool(self.upstream)

    @property
    def is_idle(self) -> bool:
        """Whether it leaves Docs as they are."""
        return False

    @property
    def emission_parts(self) -> Sequence[EmissionPart]:
        return ()

    @property
    def spans_key(self) -> str | None:
        """The span group that gets all its entities, or None if `doc.ents` does."""
        return self.writer.spans_key or (NESTED_KEY if self.n_inner_levels else None)

    def refit(self) -> None:
        """Bring `fitted` up to date, if anything was learnt since it was made."""
        raise NotImplementedError

    def predict(self, docs: Sequence[Doc], floor: float | None = None) -> Prediction:
        """Tag the Docs without changing them. `floor` is the least probability of a listed span."""
        return self.predict_reading(self.read(docs), floor or self.writer.floor)

    def predict_reading(self, reading: Reading, floor: float) -> Prediction:
        raise NotImplementedError

    def having_learnt(self, docs: np.ndarray) -> AbstractContextManager[None]:
        """A context in which it has learnt only the marked Docs of those given to `initialize`."""
        raise NotImplementedError

    def get_state(self, folder: Path | None = None) -> dict[str, Any]:
        raise NotImplementedError

    def set_state(self, state: dict[str, Any], version: int, folder: Path | None = None) -> None:
        """Load the model. Kernels check no bounds, so arrays that do not fit raise ValueError."""
        raise NotImplementedError

    def set_annotations(
        self, docs: Sequence[Doc], prediction: Prediction, cutoff: float | None = None
    ) -> None:
        """Write the prediction to its Docs, or to others that have the same tokens."""
        old = prediction.reading
        if docs is not old.docs:
            reading = read_docs(docs, keep_entities=self.writer.keeps_entities)
            if not reading.has_tokens_of(old):
                raise ValueError(f"'{self.name}' made this prediction for other words than these.")
            prediction = replace(prediction, reading=reading)
        self.writer.with_cutoff(cutoff).write(prediction)

    def __call__(self, doc: Doc) -> Doc:
        try:
            self._annotate([doc])
        except Exception as error:
            self.get_error_handler()(self.name, self, [doc], error)
        return doc

    def pipe(
        self, stream: Iterable[Doc], *, batch_size: int = 1000, cutoff: float | None = None
    ) -> Iterator[Doc]:
        """Tag a stream of Docs. `cutoff` takes the place of the saved cutoff and threshold."""
        for docs in _batches(stream, batch_size):
            try:
                self._annotate(docs, cutoff)
            except Exception as error:
                self.get_error_handler()(self.name, self, docs, error)
            else:
                yield from docs

    def _annotate(self, docs: Sequence[Doc], cutoff: float | None = None) -> None:
        self.refit()
        self.require_fit()
        self.set_annotations(
            docs, self.predict(docs, self.writer.with_cutoff(cutoff).floor), cutoff
        )

    def require_fit(self) -> Any:
        """The fitted model. Raises ValueError if there is none."""
        if not self.is_fitted:
            raise ValueError(
                f"The component '{self.name}' has not been trained. Load a trained pipeline, run "
                "`spacy train`, or call its `initialize(lambda: examples, nlp=nlp)` with annotated "
                "examples and then `nlp.update(examples)`."
            )
        return self.fitted

    def constrain(self, reading: Reading, labels: Sequence[str]) -> bilou.Allowed:
        """The tags that preset entities leave each token. It sets the batch's line starts."""
        outside = non_words.tokens_of_kinds(reading.batch, self.kept_outside)
        allowed = reading.allowed(labels, self.writer.keeps_entities, outside)
        reading.batch = self.line_starts.apply(reading.batch, allowed)
        return allowed

    def read(self, docs: Sequence[Doc]) -> Reading:
        return read_docs(docs, upstream=self.upstream, keep_entities=self.writer.keeps_entities)

    def read_corpus(
        self,
        examples: Sequence[Example],
        nlp: Language | None,
        upstream: Sequence[str] = (),
        labels: Sequence[str] = (),
    ) -> tuple[Batch, Gold] | None:
        """The corpus given to `initialize`, or None for the dummy that spaCy passes without one."""
        if nlp is not None and nlp.config["training"].get("max_epochs") == -1:
            raise ValueError(
                f"The component '{self.name}' needs the whole corpus at the start, but with "
                "training.max_epochs = -1 spaCy shows it only 100 examples. Set it to 0."
            )
        batch, gold = read_examples(examples, labels=labels, upstream=upstream)
        if len(batch.docs) == 2 and batch.words == ["x", "y", "z"] and not gold.known.any():
            return None
        texts = (from_doc(e.reference) for e in examples if e.reference.user_data.get(UNPLACED_KEY))
        n_cut = sum(not text.tokens.fits(span) for text in texts for span in text.all_spans)
        if n_cut > len(gold.all_spans):
            raise ValueError(
                f"The component '{self.name}' cannot learn {n_cut:,} of the "
                f"{n_cut + len(gold.all_spans):,} spans in its training data, since they start or "
                f"end inside a token. To reach them, {TOKENIZER_ADVICE}"
            )
        if not len(gold.spans):
            raise ValueError(
                f"The component '{self.name}' found no entities in its training data. Check that "
                "the reference Docs have `ents`; `spacy nerstack convert` reports what it reads."
            )
        self.kept_outside = non_words.kinds_outside(batch, gold)
        return batch, gold

    def score(self, examples: Iterable[Example], **kwargs: Any) -> dict[str, Any]:
        if self.scorer is None:
            return {}
        nested = {"nested": True} if self.n_inner_levels else {}
        return self.scorer(examples, **{**kwargs, "spans_key": self.spans_key, **nested})

    def to_bytes(self, *, exclude: Iterable[str] = ()) -> bytes:
        return self._pack(None)

    def from_bytes(self, data: bytes, *, exclude: Iterable[str] = ()) -> Self:
        return self._unpack(data, None)

    def to_disk(self, path: str | Path, *, exclude: Iterable[str] = ()) -> None:
        Path(path).mkdir(parents=True, exist_ok=True)
        Path(path, "model").write_bytes(self._pack(Path(path)))

    def from_disk(self, path: str | Path, *, exclude: Iterable[str] = ()) -> Self:
        return self._unpack(Path(path, "model").read_bytes(), Path(path))

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        self.refit()  # A pickle leaves the training data behind.
        return super().__reduce_ex__(protocol)

    def _pack(self, folder: Path | None) -> bytes:
        self.refit()
        shared = {
            "kept_outside": sorted(self.kept_outside),
            "recall_record": dump_recall_record(self.recall_record),
        }
        return container.pack(
            self.kind, self.get_state(folder) | shared if self.is_fitted else None
        )

    def _unpack(self, data: bytes, folder: Path | None) -> Self:
        try:
            state, version = container.unpack(self.kind, data)
            if state is not None:
                self.set_state(state, version, folder)
                self.kept_outside = non_words.ALL_KINDS.intersection(state.get("kept_outside", ()))
                self.recall_record = load_recall_record(state.get("recall_record"))
        except (ValueError, KeyError, TypeError, IndexError) as error:
            raise ValueError(f"Cannot load the model of '{self.name}': {error}.") from error
        return self


def _batches(stream: Iterable[Doc], max_docs: int) -> Iterator[list[Doc]]:
    docs, n_tokens = [], 0
    for doc in stream:
        docs.append(doc)
        n_tokens += len(doc)
        if len(docs) >= max_docs or n_tokens >= BATCH_TOKENS:
            yield docs
            docs, n_tokens = [], 0
    if docs:
        yield docs
