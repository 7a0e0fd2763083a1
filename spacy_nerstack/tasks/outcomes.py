"""Run any spaCy pipeline on annotated Docs, and record what `evaluation` needs."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import compress, zip_longest

import numpy as np
from spacy import attrs
from spacy.language import Language
from spacy.tokens import Doc

from spacy_nerstack.corpus.annotated_text import Spans
from spacy_nerstack.corpus.record import LabelledRange
from spacy_nerstack.doc_io import doc_reader
from spacy_nerstack.doc_io.gold import from_doc, tokens_of, without_annotation
from spacy_nerstack.doc_io.retokenizing import need_tokenizing
from spacy_nerstack.doc_io.scoring import in_gold_text
from spacy_nerstack.doc_io.spacy_internals import strings_of
from spacy_nerstack.doc_io.stored_docs import with_entities_of_groups
from spacy_nerstack.evaluation.metrics import count_phrases
from spacy_nerstack.evaluation.outcome import Entity, Outcome
from spacy_nerstack.tasks.entities import Entities
from spacy_nerstack.tasks.tagger import Tagger


class GoldCorpus:
    """Annotated Docs, end to end. Tokens are numbered without the whitespace tokens."""

    def __init__(self, docs: Iterable[Doc]) -> None:
        self.docs = list(with_entities_of_groups([doc for doc in docs if len(doc)]))
        if not any(not token.is_space for doc in self.docs for token in doc):
            raise ValueError("The annotated corpus has no words. Check its path.")
        self.texts = list(map(from_doc, self.docs))
        self.reading = reading = doc_reader.read_docs(self.docs)
        self._shifts = np.cumsum([0, *(doc[-1].idx + len(doc[-1]) + 1 for doc in self.docs)])
        self._starts = _token_starts(self.docs, self._shifts)[reading.token_indices]
        self._ends = self._starts + reading.column(attrs.LENGTH).astype(np.int64)
        annotated = self._locate([text.all_spans for text in self.texts])
        self.entities = sorted(filter(None, annotated))

    def tokens(self) -> list[str]:
        """Each token, with a space if any whitespace follows it."""
        batch = self.reading.batch
        spaced = np.append(self._starts[1:] > self._ends[:-1], False)
        return (np.array(batch.words, object)[batch.word_ids] + np.where(spaced, " ", "")).tolist()

    def unannotated(self, nlp: Language) -> list[Doc]:
        """Fresh Docs: the pipeline's tokens of raw text, else gold tokens and sentence starts."""
        needs = need_tokenizing(self.texts, nlp.tokenizer, nlp.lang)
        return [
            nlp.tokenizer(text.text) if need else without_annotation(gold, nlp.vocab)
            for gold, text, need in zip(self.docs, self.texts, needs, strict=True)
        ]

    def run(
        self, tagger: Tagger, cutoff: float | None = None, rename: Callable[[str], str] = str
    ) -> Outcome:
        """Tag the texts and judge the entities. `rename` gives them the annotation's labels."""
        nlp, texts = tagger.nlp, [gold.text for gold in self.texts]
        has_tags = any(gold.tokens.tags or gold.tokens.pos for gold in self.texts)
        if (
            tagger.direct
            and not has_tags
            and all(need_tokenizing(self.texts, nlp.tokenizer, nlp.lang))
        ):
            pairs = zip(self.texts, tagger.scan(texts).by_text(), strict=True)
            n_unreachable = sum(gold.count_unreachable(own, tagger.may_nest) for gold, own in pairs)
            outcome = self.judge(tagger.find(texts, cutoff).renamed(rename), ())
            return replace(outcome, n_unreachable=n_unreachable)
        docs = tagger.annotate(self.unannotated(nlp), cutoff)
        return self.judge_tagged(tagger.entities(docs).renamed(rename), docs, tagger.may_nest)

    def judge_tagged(self, entities: Entities, docs: Sequence[Doc], nested: bool) -> Outcome:
        """As `judge`, and count the gold spans that these Docs' tokens cannot give."""
        pairs = zip(self.texts, docs, strict=True)
        n_unreachable = sum(t.count_unreachable(tokens_of(doc, t.text), nested) for t, doc in pairs)
        return replace(self.judge(entities, docs), n_unreachable=n_unreachable)

    def counts(self, outcome: Outcome, groups: np.ndarray) -> np.ndarray:
        """[groups, 3]: the correct, predicted and gold entities, given the group of each Doc."""
        by_doc = count_phrases(replace(outcome, sentences=self.reading.batch.docs), outcome.labels)
        counts = np.zeros((groups.max() + 1, 3), np.int64)
        np.add.at(counts, groups, by_doc.sum(axis=1))
        return counts[np.unique(groups)]

    def judge(self, entities: Entities, tagged: Sequence[Doc]) -> Outcome:
        """Compare the entities, and the tags of any tagged Docs, with the annotation."""
        kept, values = [], []
        for gold, doc, rows in zip_longest(self.texts, tagged, entities.rows(len(self.texts))):
            places = in_gold_text([LabelledRange(*row[:3]) for row in rows], doc, gold)
            judged = gold.can_judge(places)
            kept.append(list(compress(places, judged)))
            values += [row[3] for row in compress(rows, judged)]
        rated = dict(zip(self._locate(kept), values, strict=True))
        predicted = sorted(entity for entity in rated if entity is not None)
        confidences = np.array([rated[entity] for entity in predicted], np.float64)
        sentences = self.reading.batch.sentences
        n_unjudged = len(entities.start) - len(predicted)
        return Outcome(
            sentences,
            self.entities,
            predicted,
            confidences,
            *self._tags(tagged),
            n_unjudged=n_unjudged,
        )

    def _locate(self, spans: Sequence[Spans]) -> list[Entity | None]:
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
        """The gold and predicted POS: universal if both have them, as other tags seldom match."""
        for attribute in (attrs.POS, attrs.TAG):
            gold = self.reading.column(attribute)
            if gold.any() and any(doc.has_annotation(attribute) for doc in tagged if len(doc)):
                starts = _token_starts(tagged, self._shifts)
                rows = starts.searchsorted(self._starts[gold != 0], side="right") - 1
                known = _names(self.docs, attribute)[self.reading.token_indices][gold != 0]
                return known.tolist(), _names(tagged, attribute)[rows].tolist()
        return [], []


def evaluate(nlp: Language, gold: Iterable[Doc]) -> Outcome:
    """Tag the Docs and compare with every gold span."""
    return GoldCorpus(gold).run(Tagger(nlp))


def _names(docs: Sequence[Doc], attribute: int) -> np.ndarray:
    return np.array(
        [name for doc in docs for name in strings_of(doc.to_array(attribute), doc.vocab)], object
    )


def _token_starts(docs: Sequence[Doc], shifts: np.ndarray) -> np.ndarray:
    starts = np.concatenate([doc.to_array(attrs.IDX) for doc in docs]).astype(np.int64)
    return starts + shifts[:-1].repeat([len(doc) for doc in docs])
