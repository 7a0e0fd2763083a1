"""spaCy's training methods for the components that are fitted by counting a whole corpus.

`initialize` fits. `update` only collects examples that are new or corrected, since counting again
after every minibatch would take quadratic time. `refit` counts them.
"""

import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import compress
from pathlib import Path
from typing import Any, Self

import numpy as np
from spacy.attrs import ENT_IOB, ENT_TYPE, ORTH
from spacy.language import Language
from spacy.training import Example

from spacy_nerstack.doc_io.doc_reader import read_examples
from spacy_nerstack.doc_io.gold import COVERAGE_KEY
from spacy_nerstack.doc_io.non_words import kinds_outside
from spacy_nerstack.pipeline.component import Component
from spacy_nerstack.sequences.batch import Batch, Gold
from spacy_nerstack.sequences.bilou import allow_gold
from spacy_nerstack.sequences.line_starts import LineStarts

FitFunction = Callable[[list[Example], Batch, Gold], None]


@dataclass
class _TrainingCorpus:
    fit: FitFunction
    is_stale: bool = False
    # In the corpus's order, by the hashes of their text and their annotation, and a copy's number.
    examples: dict[tuple[int, int, int], Example] = field(default_factory=dict)
    _keys_by_text: dict[int, list[tuple[int, int, int]]] = field(default_factory=dict)

    def append(self, example: Example) -> None:
        text, annotation = _key(example)
        keys = self._keys_by_text.setdefault(text, [])
        keys.append((text, annotation, len(keys)))
        self.examples[keys[-1]] = example

    def update(self, examples: Iterable[Example]) -> None:
        """An annotation that is new for its text replaces that text's earlier ones."""
        given: dict[int, dict[int, Example]] = defaultdict(dict)
        for example in examples:
            text, annotation = _key(example)
            given[text][annotation] = example
        for text, annotations in given.items():
            if annotations.keys() - {key[1] for key in self._keys_by_text.get(text, ())}:
                for key in self._keys_by_text.pop(text, ()):
                    del self.examples[key]
                for example in annotations.values():
                    self.append(example)
                self.is_stale = True

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle, like a saved model, holds no corpus."""
        return type(None), ()


class BatchFittedPipe(Component):
    """A subclass calls `fit_corpus` from its `initialize`."""

    _corpus: _TrainingCorpus | None = None
    is_trial = False  # It is being fitted, or is tagging, without some of its corpus.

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
        self._corpus = _TrainingCorpus(fit)
        for example in examples:
            self._corpus.append(example)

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
        self._corpus.update(examples)
        return losses

    def refit(self) -> None:
        if (corpus := self._corpus) is not None and corpus.is_stale:
            examples = list(corpus.examples.values())
            batch, gold = read_examples(examples)
            self.kept_outside = kinds_outside(batch, gold)
            self._fit_with_added_labels(corpus.fit, examples, batch, gold)
            corpus.is_stale = False

    @contextmanager
    def having_learnt(self, docs: np.ndarray) -> Iterator[None]:
        assert self._corpus is not None
        usual, labels = (self.fitted, self.line_starts), self.labels
        examples = list(compress(self._corpus.examples.values(), docs))
        self.is_trial = True
        try:
            self._fit_with_added_labels(
                self._corpus.fit, examples, *read_examples(examples, labels=labels)
            )
            yield
        finally:
            (self.fitted, self.line_starts), self.is_trial = usual, False

    def _unpack(self, data: bytes, folder: Path | None) -> Self:
        super()._unpack(data, folder)
        # The corpus of an earlier fit must not be counted over the loaded model.
        self._corpus, self._added_labels = None, []
        return self


def _is_label(label: object) -> bool:
    return isinstance(label, str) and bool(label)


def _key(example: Example) -> tuple[int, int]:
    """Hashes of the text and of its annotation. One for other labels, or none, corrects nothing."""
    gold = example.reference
    tags, covered = gold.to_array([ENT_IOB, ENT_TYPE]), gold.user_data.get(COVERAGE_KEY, ())
    text = gold.to_array(ORTH).tobytes(), frozenset(covered), bool(tags.any())
    return hash(text), hash(tags.tobytes())
