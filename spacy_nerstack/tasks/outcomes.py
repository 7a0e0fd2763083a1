"""Run any spaCy pipeline on annotated Docs, and record what `evaluation` needs."""

from collections.abc import Iterable, Sequence

import numpy as np
from spacy import attrs
from spacy.language import Language
from spacy.tokens import Doc, Span

from spacy_nerstack.doc_io import confidence, doc_reader
from spacy_nerstack.doc_io.gold import IOB_MISSING, without_annotation
from spacy_nerstack.doc_io.scoring import COVERAGE_KEY
from spacy_nerstack.evaluation.outcome import Entity, Outcome


class GoldCorpus:
    """Annotated Docs, end to end. Tokens are numbered without the whitespace tokens."""

    def __init__(self, docs: Iterable[Doc]) -> None:
        self.docs = [doc for doc in docs if len(doc)]
        if not any(not token.is_space for doc in self.docs for token in doc):
            raise ValueError("The annotated corpus has no words. Check its path.")
        confidence.register()
        self.reading = reading = doc_reader.read_docs(self.docs)
        self._shifts = np.cumsum([0, *(doc[-1].idx + len(doc[-1]) + 1 for doc in self.docs)])
        self._starts = _token_starts(self.docs, self._shifts)[reading.places]
        self._ends = self._starts + reading.column(attrs.LENGTH).astype(np.int64)
        self._n_unknown = np.cumsum([0, *(reading.column(attrs.ENT_IOB) == IOB_MISSING)])
        self.entities = self._locate([doc.ents for doc in self.docs])[0]

    def tokens(self) -> list[str]:
        """Each token, with a space if any whitespace follows it."""
        batch = self.reading.batch
        spaced = np.append(self._starts[1:] > self._ends[:-1], False)
        return (np.array(batch.words, object)[batch.word_ids] + np.where(spaced, " ", "")).tolist()

    def unannotated(self, nlp: Language) -> list[Doc]:
        """Fresh Docs with the corpus's tokens and sentence starts, and nothing else."""
        return [without_annotation(gold, nlp.vocab) for gold in self.docs]

    def run(self, nlp: Language) -> Outcome:
        docs = list(nlp.pipe(self.unannotated(nlp)))
        key = entities_key(nlp)
        return self.judge([doc.ents if key is None else doc.spans[key] for doc in docs], docs)

    def judge(self, spans: Sequence[Iterable[Span]], tagged: Sequence[Doc] = ()) -> Outcome:
        """Compare the entities found in each Doc, and the tags of `tagged`, with the annotation.

        As in spaCy's scorer, an entity that touches an unannotated token is neither right nor
        wrong. Nor is one whose label the annotators were not looking for.
        """
        covered = []
        for doc, found in zip(self.docs, spans, strict=True):
            labels = doc.user_data.get(COVERAGE_KEY)
            covered.append(
                [span for span in found if labels is None or span.label_ in (*labels, "")]
            )
        predicted, values = self._locate(covered)
        return Outcome(
            self.reading.batch.sentences, self.entities, predicted, values, *self._tags(tagged)
        )

    def _locate(self, spans: Sequence[Iterable[Span]]) -> tuple[list[Entity], np.ndarray]:
        """Go by characters, since a pipeline may have merged tokens."""
        flat = [
            (shift + span.start_char, shift + span.end_char, span)
            for shift, found in zip(self._shifts.tolist(), spans, strict=False)
            for span in found
        ]
        starts = self._ends.searchsorted([start for start, _, _ in flat], side="right")
        ends = self._starts.searchsorted([end for _, end, _ in flat])
        judged = (starts < ends) & (self._n_unknown[starts] == self._n_unknown[ends])
        rated = {
            Entity(int(start), int(end), span.label_): span._.confidence
            for start, end, (_, _, span), kept in zip(starts, ends, flat, judged, strict=True)
            if kept
        }
        entities = sorted(rated)
        return entities, np.array([rated[entity] for entity in entities], np.float64)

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
    """Tag the gold tokens and sentences. To score several pipelines, share one `GoldCorpus`."""
    return GoldCorpus(gold).run(nlp)


def entities_key(nlp: Language) -> str | None:
    """The span group in which the pipeline leaves its entities, or None for `doc.ents`."""
    for name, component in reversed(nlp.pipeline):
        if hasattr(component, "writer"):
            return component.writer.spans_key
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
