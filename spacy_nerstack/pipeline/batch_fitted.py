"""`update` for the components that are fitted by counting a whole corpus."""

import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from spacy.attrs import ENT_IOB, ENT_TYPE, ORTH
from spacy.training import Example

from spacy_nerstack.pipeline.component import Component


@dataclass
class _Corpus:
    examples: list[Example]
    refit: Callable[[list[Example]], None]
    keys: set[int]
    is_stale: bool = False

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle, like a saved model, holds no corpus."""
        return type(None), ()


class BatchFittedPipe(Component):
    """Keeps its corpus. Examples that `update` adds are counted with it before the next use."""

    _corpus: _Corpus | None = None

    def remember(self, examples: list[Example], refit: Callable[[list[Example]], None]) -> None:
        self._corpus = _Corpus(examples, refit, set(map(_key, examples)))

    def update(self, examples: Iterable[Example], **unused: Any) -> None:
        if self._corpus is None:
            self.require_fit()
            warnings.warn(
                f"'{self.name}' was loaded without its corpus and learns nothing from updates. To "
                "train it, initialize it with all the examples; otherwise freeze it.",
                stacklevel=2,
            )
            return
        for example in examples:
            if (key := _key(example)) not in self._corpus.keys:
                self._corpus.keys.add(key)
                self._corpus.examples.append(example)
                self._corpus.is_stale = True

    def require_fit(self) -> None:
        if self._corpus is not None and self._corpus.is_stale:
            self._corpus.is_stale = False
            self._corpus.refit(self._corpus.examples)
        super().require_fit()


def _key(example: Example) -> int:
    return hash(example.reference.to_array([ORTH, ENT_IOB, ENT_TYPE]).tobytes())
