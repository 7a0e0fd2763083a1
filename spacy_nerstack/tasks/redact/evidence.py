"""All that speaks for masking each token: the deciding model's probabilities, and every entity."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from spacy.attrs import IDX, LENGTH
from spacy.tokens import Doc

from spacy_nerstack.corpus.annotated_text import Spans as Ranges
from spacy_nerstack.corpus.annotated_text import move_spans
from spacy_nerstack.corpus.record import LabelledRange
from spacy_nerstack.doc_io.doc_reader import read_docs
from spacy_nerstack.lattice.spans import FLOOR, Spans
from spacy_nerstack.sequences.batch import Batch, ranges
from spacy_nerstack.tasks.entities import Entities
from spacy_nerstack.tasks.out_of_fold import IN_ENTITY_KEY
from spacy_nerstack.tasks.tagger import Tagger, Trace


class Evidence(NamedTuple):
    """Of some texts end to end. Tokens are the batch's, so none is whitespace."""

    batch: Batch
    shifts: np.ndarray  # The character at which each text starts.
    starts: np.ndarray  # Each token's characters.
    ends: np.ndarray
    labels: list[str]
    spans: Spans
    entities: np.ndarray  # [entities, 3], as in `spans`. They may overlap.

    def in_tokens(self, found: Entities) -> np.ndarray:
        """Rows of the tokens that each entity touches. Labels that are new are added."""
        names, places = np.unique(found.label, return_inverse=True)
        self.labels.extend(name for name in names.tolist() if name not in self.labels)
        numbers = np.array(list(map(self.labels.index, names.tolist())), np.int64)[places]
        shifts = self.shifts[found.text_index]
        firsts = self.ends.searchsorted(shifts + found.start, "right")
        rows = np.column_stack([firsts, self.starts.searchsorted(shifts + found.end), numbers])
        return rows[rows[:, 0] < rows[:, 1]]

    def with_entities(self) -> Spans:
        """The spans, and as certain ones the entities, since those are always masked."""
        in_entity = self.spans.in_entity.copy()
        in_entity[ranges(self.entities[:, 0], self.entities[:, 1])[0]] = 1
        probabilities = np.append(self.spans.probabilities, np.ones(len(self.entities)))
        return Spans(np.vstack([self.spans.bounds, self.entities]), probabilities, in_entity)


def gather(
    tagger: Tagger, texts: Sequence[str], docs: Sequence[Doc] = (), floor: float = FLOOR
) -> Evidence:
    """Tag the texts, or else their untagged `docs`. Call it as you would `Tagger.trace`."""
    trace = tagger.trace(docs or texts, tagger.deciding, floor)
    spans = trace.prediction.spans if trace.prediction else None
    return _located(tagger, trace, texts, spans or _unlisted(np.zeros(len(trace.reading.batch))))


def gather_out_of_fold(tagger: Tagger, texts: Sequence[str], docs: Sequence[Doc]) -> Evidence:
    """From the Docs of `out_of_fold.predict`."""
    reading = read_docs(docs)
    characters = reading.read([IDX, LENGTH]).astype(np.int64).cumsum(axis=1)
    chances = [doc.user_data.get(IN_ENTITY_KEY) or [0.0] * len(doc) for doc in docs]
    spans = _unlisted(np.concatenate(chances)[reading.token_indices])
    return _located(tagger, Trace(reading, None, characters, None, docs), texts, spans)


def as_entities(by_text: Sequence[Ranges]) -> Entities:
    return Entities.of_rows([(*span, np.nan) for span in own] for own in by_text)


def _unlisted(in_entity: np.ndarray) -> Spans:
    return Spans(np.zeros((0, 3), np.int64), np.zeros(0), in_entity)


def _located(tagger: Tagger, trace: Trace, texts: Sequence[str], spans: Spans) -> Evidence:
    batch, characters = trace.reading.batch, trace.characters[trace.reading.token_indices]
    alternatives = {pipe.writer.alternatives_key for pipe in tagger.components.values()}
    by_doc = [_all_entities(doc, alternatives) for doc in trace.docs]
    for number, (doc, text) in enumerate(zip(trace.docs, texts, strict=False)):
        if (changed := doc.text) != text:  # Some tokenizers add or drop whitespace.
            own = characters[batch.docs[number] : batch.docs[number + 1]]
            moved = move_spans([LabelledRange(a, b, "") for a, b in own.tolist()], changed, text)
            own[:] = np.reshape([span[:2] for span in moved], (-1, 2))
            by_doc[number] = move_spans(by_doc[number], changed, text)
    shifts = np.cumsum([0, *map(len, texts)])
    starts, ends = characters.T + batch.spread(shifts[:-1])
    labels = list(trace.prediction.labels) if trace.prediction else []
    evidence = Evidence(batch, shifts, starts, ends, labels, spans, spans.bounds)
    return evidence._replace(entities=evidence.in_tokens(trace.entities or as_entities(by_doc)))


def _all_entities(doc: Doc, skipped: set[Any]) -> list[LabelledRange]:
    """Whatever any component has labelled, also in span groups."""
    groups = [doc.ents, *(group for key, group in doc.spans.items() if key not in skipped)]
    found = (span for group in groups for span in group if span.label and span.text.strip())
    return [LabelledRange(span.start_char, span.end_char, span.label_) for span in found]
