"""Measuring how well the default model learns on a tokenizer's tokens, on a sample of the texts."""

import random
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial

import numpy as np
from spacy.training import Example
from spacy.vocab import Vocab

from spacy_nerstack.corpus.annotated_text import AnnotatedText
from spacy_nerstack.corpus.record import LabelledRange
from spacy_nerstack.corpus.tokens import Tokenize, Tokens
from spacy_nerstack.doc_io.doc_reader import read_examples
from spacy_nerstack.doc_io.gold import to_doc
from spacy_nerstack.joint.fit import FitSettings, Recipe, with_pos_in_order
from spacy_nerstack.joint.held_out import Fold
from spacy_nerstack.joint.schema import GraphConfig
from spacy_nerstack.kernels.cores import in_background
from spacy_nerstack.lattice.spans import winners
from spacy_nerstack.pipeline.joint_factory import entity_features, likelihood_learner
from spacy_nerstack.sequences.batch import Batch, Gold
from spacy_nerstack.sequences.document_folds import N_FOLDS, DocumentFolds, select_docs
from spacy_nerstack.tasks.train.holdout import cut_into_parts

_PART_TOKENS = 1500
_DIFFERENT = 0.03  # Tokenizers that disagree on a smaller share of the cuts differ only by luck.
_FEW_TOKENS = 1200  # A smaller sample has a model for each fold, and a larger one for each half.
_LIKELY = 0.3  # The probability from which a span counts as found.


class TokenizerTrial:
    def __init__(
        self,
        texts: Sequence[AnnotatedText],
        n_tokens: int,
        vocab: Vocab,
        tokenizers: Mapping[str, Tokenize],
    ) -> None:
        annotated = [text for text in texts if len(text.placement.unknown) < len(text.tokens)]
        random.Random(0).shuffle(annotated)
        self._sample: list[AnnotatedText] = []
        self._vocab, self._size, self.has_all = vocab, 0, True
        for part in (part for text in annotated for part in cut_into_parts(text, _PART_TOKENS)):
            if self._size >= n_tokens:
                self.has_all = False
                break
            self._sample.append(replace(part, original=None))
            self._size += len(part.tokens)
        self._tokens = cache(lambda name: [tokenizers[name](text.text) for text in self._sample])
        self._split: DocumentFolds | None = None

    def differ(self, first: str, second: str) -> bool:
        pairs = zip(self._tokens(first), self._tokens(second), strict=True)
        return sum(len({*a.starts} ^ {*b.starts}) for a, b in pairs) > _DIFFERENT * self._size

    def measure(self, names: Sequence[str]) -> dict[str, np.ndarray]:
        """For each tokenizer [documents, 3]: correct, predicted and gold entities, out of fold.

        It is empty if there is only one, or too little text to hold any out.
        """
        if len(names) < 2 or not any(text.spans for text in self._sample):
            return {}
        started = {name: self._start(self._tokens(name)) for name in names}
        return {name: wait() for name, wait in started.items() if wait}

    def _start(self, tokens: Sequence[Tokens]) -> Callable[[], np.ndarray] | None:
        texts = [text.on_tokens(own) for text, own in zip(self._sample, tokens, strict=True)]
        docs = [to_doc(text, self._vocab) for text in texts]
        config = GraphConfig(entity_features(), [], "joint")
        batch, gold = read_examples(Example(doc, doc) for doc in docs)
        gold = replace(with_pos_in_order(gold, config), inner=gold.inner[:0], chosen=None)
        self._split = split = self._split or DocumentFolds.of(batch, gold, 0)
        if split.folds.max() < N_FOLDS - 1 or not split.n_held:
            return None
        folds = split.folds if self._size <= _FEW_TOKENS else split.folds % 2
        recipe = Recipe(config, FitSettings(likelihood_learner(passes=2, rate=0.06, min_tokens=0)))
        waiting = [
            in_background(partial(_found_without, recipe, batch, gold, folds == fold))
            for fold in range(folds.max() + 1)
        ]
        return lambda: _count(texts, [span for wait in waiting for span in wait()], split.groups)


def _found_without(
    recipe: Recipe, batch: Batch, gold: Gold, is_held: np.ndarray
) -> list[tuple[int, LabelledRange]]:
    """The Doc and the words of each entity that a model of the other Docs finds in these."""
    docs, learnt = np.flatnonzero(is_held), select_docs(batch, gold, np.flatnonzero(~is_held))
    if not len(learnt[1].spans):
        return []
    model, held = recipe.fit(*learnt), select_docs(batch, gold, docs)[0]
    spans = model.tag(*Fold.of(held, model.schema, None), _LIKELY).spans
    bounds = spans.bounds[winners(spans, len(held))]
    owners = held.docs.searchsorted(bounds[:, 0], side="right") - 1
    bounds[:, :2] -= held.docs[owners, None]
    ranges = (LabelledRange(start, end, gold.labels[k]) for start, end, k in bounds.tolist())
    return list(zip(docs[owners].tolist(), ranges, strict=True))


def _count(
    texts: Sequence[AnnotatedText], found: list[tuple[int, LabelledRange]], groups: np.ndarray
) -> np.ndarray:
    """Every gold span counts, also one that the tokens cut."""
    by_text: list[list[LabelledRange]] = [[] for _ in texts]
    for number, span in found:
        by_text[number].append(span)
    counts = np.zeros((len(texts), 3), np.int64)
    for text, spans, group in zip(texts, by_text, groups.tolist(), strict=True):
        words = [i for i, word in enumerate(text.tokens.words(text.text)) if not word.isspace()]
        predicted = [
            text.tokens.in_characters(LabelledRange(words[start], words[end - 1] + 1, label))
            for start, end, label in spans
        ]
        gold = set(text.all_spans)
        counts[group] += (
            len(gold.intersection(predicted)),
            sum(text.can_judge(predicted)),
            len(gold),
        )
    return counts[np.unique(groups)]
