"""Run any spaCy pipeline on annotated Docs, and record what `evaluation` needs."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import compress, repeat
from typing import Any

import numpy as np
from spacy import attrs
from spacy.language import Language
from spacy.tokens import Doc, Span

from spacy_nerstack.doc_io import confidence, doc_reader, gold_spans
from spacy_nerstack.doc_io.gold import without_annotation
from spacy_nerstack.doc_io.gold_spans import CharSpan
from spacy_nerstack.doc_io.retokenizing import need_tokenizing
from spacy_nerstack.doc_io.span_groups import as_settled
from spacy_nerstack.evaluation.outcome import Entity, Outcome


class GoldCorpus:
    """Annotated Docs, end to end. Tokens are numbered without the whitespace tokens."""

    def __init__(self, docs: Iterable[Doc]) -> None:
        self.docs = list(as_settled([doc for doc in docs if len(doc)]))
        if not any(not token.is_space for doc in self.docs for token in doc):
            raise ValueError("The annotated corpus has no words. Check its path.")
        confidence.register()
        self.reading = reading = doc_reader.read_docs(self.docs)
        self._shifts = np.cumsum([0, *(doc[-1].idx + len(doc[-1]) + 1 for doc in self.docs)])
        self._starts = _token_starts(self.docs, self._shifts)[reading.token_indices]
        self._ends = self._starts + reading.column(attrs.LENGTH).astype(np.int64)
        annotated = self._locate(list(map(gold_spans.gold_spans, self.docs)))
        self.entities = sorted(filter(None, annotated))

    def tokens(self) -> list[str]:
        """Each token, with a space if any whitespace follows it."""
        batch = self.reading.batch
        spaced = np.append(self._starts[1:] > self._ends[:-1], False)
        return (np.array(batch.words, object)[batch.word_ids] + np.where(spaced, " ", "")).tolist()

    def unannotated(self, nlp: Language) -> list[Doc]:
        """Fresh Docs: the pipeline's tokens of raw text, else gold tokens and sentence starts."""
        return [
            nlp.tokenizer(gold.text) if is_text else without_annotation(gold, nlp.vocab)
            for gold, is_text in zip(self.docs, need_tokenizing(self.docs, nlp), strict=True)
        ]

    def run(self, nlp: Language) -> Outcome:
        docs = self.unannotated(nlp)
        key = entities_key(nlp)
        # Another component's span group, such as that of `spancat`, may hold any spans.
        nested = repeat(count_inner_levels(nlp) > 0 or (key is not None and not _last_writer(nlp)))
        n_unreachable = sum(
            map(gold_spans.count_unreachable, self.docs, docs, nested, strict=False)
        )
        docs = list(nlp.pipe(docs))
        outcome = self.judge([doc.ents if key is None else doc.spans[key] for doc in docs], docs)
        return replace(outcome, n_unreachable=n_unreachable)

    def judge(self, spans: Sequence[Iterable[Span]], tagged: Sequence[Doc] = ()) -> Outcome:
        """Compare the entities found in each Doc, and the tags of `tagged`, with the annotation."""
        kept, values = [], []
        for gold, found in zip(self.docs, map(list, spans), strict=True):
            places = list(map(gold_spans.char_span, found))
            places = gold_spans.move_spans(places, found[0].doc, gold) if found else []
            judged = gold_spans.can_judge(gold, places)
            kept.append(list(compress(places, judged)))
            values += [span._.confidence for span in compress(found, judged)]
        rated = dict(zip(self._locate(kept), values, strict=True))
        predicted = sorted(entity for entity in rated if entity is not None)
        confidences = np.array([rated[entity] for entity in predicted], np.float64)
        sentences = self.reading.batch.sentences
        return Outcome(sentences, self.entities, predicted, confidences, *self._tags(tagged))

    def _locate(self, spans: Sequence[Iterable[CharSpan]]) -> list[Entity | None]:
        """From each Doc's characters to the corpus's tokens. None for a span of whitespace."""
        flat = [
            (shift + start, shift + end, label)
            for shift, found in zip(self._shifts.tolist(), spans, strict=False)
            for start, end, label in found
        ]
        firsts = self._ends.searchsorted([start for start, _, _ in flat], side="right").tolist()
        stops = self._starts.searchsorted([end for _, end, _ in flat]).tolist()
        return [
            Entity(
                first,
                stop,
                label,
                (start - self._starts.item(first), self._ends.item(stop - 1) - end),
            )
            if first < stop
            else None
            for first, stop, (start, end, label) in zip(firsts, stops, flat, strict=True)
        ]

    def _tags(self, tagged: Sequence[Doc]) -> tuple[list[str], list[str]]:
        """Universal tags if both sides have them, since fine-grained tag sets seldom match."""
        for attribute in (attrs.POS, attrs.TAG):
            gold = self.reading.column(attribute)
            if gold.any() and any(doc.has_annotation(attribute) for doc in tagged if len(doc)):
                starts = _token_starts(tagged, self._shifts)
                rows = starts.searchsorted(self._starts[gold != 0], side="right") - 1
                given = np.concatenate([doc.to_array(attribute) for doc in tagged])[rows]
                return _strings(gold[gold != 0], self.docs), _strings(given, tagged)
        return [], []


def evaluate(nlp: Language, gold: Iterable[Doc]) -> Outcome:
    """Tag the Docs and compare with every gold span."""
    return GoldCorpus(gold).run(nlp)


def entities_key(nlp: Language) -> str | None:
    """The span group in which the pipeline leaves all its entities, or None for `doc.ents`."""
    if component := _last_writer(nlp):
        return component.spans_key
    for name, pipe in nlp.pipeline:
        if "doc.ents" in nlp.get_pipe_meta(name).assigns or getattr(pipe, "annotate_ents", False):
            return None
    keys = [getattr(pipe, "key", None) for _, pipe in nlp.pipeline]  # As `spancat` names it.
    return next((key for key in reversed(keys) if isinstance(key, str)), None)


def count_inner_levels(nlp: Language) -> int:
    """How deep the pipeline's entities may lie inside each other."""
    component = _last_writer(nlp)
    return component.n_inner_levels if component else 0


def _last_writer(nlp: Language) -> Any:
    """The component that has the last word on entities, if it is one of ours."""
    for name, component in reversed(nlp.pipeline):
        if hasattr(component, "writer"):
            return component
        if "doc.ents" in nlp.get_pipe_meta(name).assigns:
            break
    return None


def _token_starts(docs: Sequence[Doc], shifts: np.ndarray) -> np.ndarray:
    starts = np.concatenate([doc.to_array(attrs.IDX) for doc in docs]).astype(np.int64)
    return starts + shifts[:-1].repeat([len(doc) for doc in docs])


def _strings(hashes: np.ndarray, docs: Sequence[Doc]) -> list[str]:
    stores = {id(doc.vocab): doc.vocab.strings for doc in docs}.values()
    keys = hashes.tolist()
    names = {key: next(store[key] for store in stores if key in store) for key in set(keys) - {0}}
    return [names.get(key, "") for key in keys]
