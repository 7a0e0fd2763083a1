"""spaCy's training methods for the components that are fitted by counting a whole corpus.

`initialize` fits. `update` only collects examples that are new, since counting again after every
minibatch would take quadratic time. `refit` counts them, when the pipeline next runs or is saved.
"""

import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

from spacy.attrs import ENT_IOB, ENT_TYPE, ORTH
from spacy.language import Language
from spacy.tokens import Doc
from spacy.training import Example

from spacy_nerstack.doc_io.doc_reader import read_examples
from spacy_nerstack.pipeline.component import Component
from spacy_nerstack.sequences.batch import Batch, Gold
from spacy_nerstack.sequences.bilou import allow_gold
from spacy_nerstack.sequences.line_starts import LineStarts

FitFunction = Callable[[list[Example], Batch, Gold], None]


@dataclass
class _TrainingCorpus:
    examples: list[Example]
    keys: set[int]  # One for each example, to tell the new from those seen in an earlier epoch.
    fit: FitFunction
    is_stale: bool = False

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle, like a saved model, holds no corpus."""
        return type(None), ()


class BatchFittedPipe(Component):
    """A subclass calls `fit_corpus` from its `initialize`."""

    _corpus: _TrainingCorpus | None = None

    def prepare_for_label(self, label: str) -> None:
        if self._corpus is not None:
            self._corpus.is_stale = True
        elif self.is_fitted:
            raise ValueError(
                f"'{self.name}' was loaded without its corpus, so it cannot take the new label "
                f"{label!r}. Initialize it again with all the examples."
            )

    def fit_corpus(
        self,
        get_examples: Callable[[], Iterable[Example]],
        nlp: Language | None,
        labels: Sequence[str] | None,
        fit: FitFunction,
    ) -> None:
        """Run `fit` on the examples, and keep both for `refit`."""
        labels = () if labels is None else labels
        if not isinstance(labels, list | tuple) or not all(map(_is_label, labels)):
            raise ValueError(f"labels is {labels!r}. Give a list of entity labels.")
        examples = list(get_examples())
        corpus = self.read_corpus(examples, nlp)
        if corpus is None:  # spaCy's dummy example must not replace a fit.
            for label in labels:
                self.add_label(label)
            return
        self._added_labels = list(dict.fromkeys([*self._added_labels, *labels]))
        self._fit_with_added_labels(fit, examples, *corpus)
        self._corpus = _TrainingCorpus(examples, set(map(_key, examples)), fit)

    def _fit_with_added_labels(
        self, fit: FitFunction, examples: list[Example], batch: Batch, gold: Gold
    ) -> None:
        if len(gold.inner):
            raise ValueError(
                f"'{self.name}' cannot learn nested entities, and {len(gold.inner):,} in its "
                "training data lie inside another. Train ner.cfg or joint.cfg (--model ner), or "
                "keep the outermost with --overlap longest."
            )
        # They come last, so that an ensemble and its stacker number the corpus's labels alike.
        if unseen := [label for label in self._added_labels if label not in gold.labels]:
            batch, gold = read_examples(examples, labels=[*gold.labels, *unseen])
        self.line_starts = LineStarts.learn(batch, gold)
        fit(examples, self.line_starts.apply(batch, allow_gold(batch, gold)), gold)

    def update(
        self, examples: Iterable[Example], *, losses: dict[str, float] | None = None, **unused: Any
    ) -> dict[str, float]:
        """Keep the new examples for `refit`. Counting has no loss, so this component's is 0."""
        losses = {} if losses is None else losses
        losses.setdefault(self.name, 0.0)
        if self._corpus is None:
            self.require_fit()
            warnings.warn(
                f"'{self.name}' was loaded without its corpus and learns nothing from updates. To "
                "train it, initialize it with all the examples; otherwise freeze it.",
                stacklevel=2,
            )
            return losses
        for example in examples:
            if (key := _key(example)) not in self._corpus.keys:
                self._corpus.keys.add(key)
                self._corpus.examples.append(example)
                self._corpus.is_stale = True
        return losses

    def refit(self) -> None:
        """Fit again if `update` or `add_label` brought anything new. `predict` never calls this."""
        if (corpus := self._corpus) is not None and corpus.is_stale:
            self._fit_with_added_labels(
                corpus.fit, corpus.examples, *read_examples(corpus.examples)
            )
            corpus.is_stale = False

    def __call__(self, doc: Doc) -> Doc:
        self.refit()
        return super().__call__(doc)

    def pipe(self, stream: Iterable[Doc], *, batch_size: int = 1000) -> Iterator[Doc]:
        self.refit()
        return super().pipe(stream, batch_size=batch_size)

    def to_bytes(self, *, exclude: Iterable[str] = ()) -> bytes:
        self.refit()
        return super().to_bytes(exclude=exclude)

    def from_bytes(self, data: bytes, *, exclude: Iterable[str] = ()) -> Self:
        super().from_bytes(data, exclude=exclude)
        # The corpus of an earlier fit must not be counted over the loaded model.
        self._corpus, self._added_labels = None, []
        return self


def _is_label(label: object) -> bool:
    return isinstance(label, str) and bool(label)


def _key(example: Example) -> int:
    return hash(example.reference.to_array([ORTH, ENT_IOB, ENT_TYPE]).tobytes())
