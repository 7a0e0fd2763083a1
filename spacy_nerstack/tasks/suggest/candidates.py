"""Tag unannotated texts, whole or in sentences, and note what the model is unsure of in each."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from spacy.tokens import Doc

from spacy_nerstack.corpus.record import LabelledRange
from spacy_nerstack.doc_io import doc_reader
from spacy_nerstack.doc_io.doc_reader import Reading
from spacy_nerstack.doc_io.doc_writer import Prediction
from spacy_nerstack.evaluation.selection import Candidate, sureness
from spacy_nerstack.pipeline.component import Component
from spacy_nerstack.pipeline.stacker import TableStacker
from spacy_nerstack.sequences.batch import LINE_BREAK, NOTHING, Batch
from spacy_nerstack.tasks.annotation_tools import Task
from spacy_nerstack.tasks.entities import Row
from spacy_nerstack.tasks.tagger import Tagger

WHOLE_LINE_TOKENS = 100
LONGEST_SENTENCE, PIECE_TOKENS = 200, 60  # In tokens. A longer one is offered in such pieces.


class Passage(NamedTuple):
    """A tagged sentence or whole text. It holds no Doc, so it outlives a memory zone."""

    candidate: Candidate
    doc_number: int
    start_char: int  # In its Doc.
    text: str
    tokens: np.ndarray  # [tokens, 2]: character offsets in `text`, with whitespace tokens.
    entities: list[Row]  # Likewise.
    meta: dict[str, Any]  # For the output: where it comes from, and its score.

    def with_meta(self, **more: Any) -> Passage:
        return self._replace(meta={**self.meta, **more})

    def as_task(self) -> Task:
        entities = [LabelledRange(*row[:3]) for row in self.entities]
        values = [None if math.isnan(row[3]) else round(row[3], 4) for row in self.entities]
        certainty = round(sureness(self.candidate), 4)
        return Task(self.text, entities, self.meta, self.tokens.tolist(), values, certainty)


def ranking_component(tagger: Tagger) -> Component:
    """The last component that can say what it is unsure of."""
    for component in reversed(tagger.components.values()):
        component.refit()
        component.require_fit()
        return component
    nlp = tagger.nlp
    raise ValueError(
        f"This pipeline ({', '.join(nlp.pipe_names) or 'empty'}) cannot say what it is unsure of. "
        "Use one with nerstack_joint or nerstack_stacker; the stacker can take it as a member."
    )


def read_passages(
    tagger: Tagger, texts: Sequence[str] | Sequence[Doc], *, whole: bool = False
) -> Iterator[Passage]:
    """Tag the texts, and give each `whole` or in sentences. None of those ends inside an entity."""
    component = ranking_component(tagger) if tagger.nlp.pipeline else None
    reading, prediction, characters, found, docs = tagger.trace(texts, component)
    batch, found = reading.batch, found or tagger.entities(docs)
    bounds, probabilities = np.zeros((0, 2), np.int64), np.zeros(0)
    if component and prediction:
        bounds, probabilities = _guesses(component, prediction)
    words = np.array(batch.words, object)[batch.word_ids].tolist()
    guesses = [
        (" ".join(words[start:end]), probability)
        for (start, end), probability in zip(bounds.tolist(), probabilities.tolist(), strict=True)
    ]
    guess_at = bounds[:, 0].searchsorted(np.arange(len(batch) + 1))
    keep_lines = component is None or component.reads_across_sentences
    all_cuts = np.unique(batch.docs) if whole else sentence_cuts(batch, keep_lines=keep_lines)
    for number, rows in enumerate(found.rows(len(texts))):
        text = reading.docs[number].text if reading.docs else str(texts[number])
        entities = sorted(rows, key=lambda entity: (entity[0], -entity[1]))
        low, high = all_cuts.searchsorted(batch.docs[number : number + 2])
        cuts = all_cuts[low : high + 1]
        openings = characters[reading.token_indices[cuts[:-1]], 0]
        # A cut is inside an entity if more entities have started before it than have ended.
        n_started = np.searchsorted([entity[0] for entity in entities], openings)
        is_kept = n_started == np.searchsorted(
            sorted(entity[1] for entity in entities), openings, "right"
        )
        entity_at = [*n_started[is_kept].tolist(), len(entities)]
        token_at = [*cuts[:-1][is_kept].tolist(), int(cuts[-1])]
        for (first, end), (low, high) in zip(pairwise(token_at), pairwise(entity_at), strict=True):
            tokens = characters[reading.token_indices[first] : reading.token_indices[end - 1] + 1]
            if whole:
                tokens = characters[reading.offsets[number] : reading.offsets[number + 1]]
            shift = int(tokens[0, 0])
            yield Passage(
                Candidate(words[first:end], guesses[guess_at[first] : guess_at[end]], whole),
                number,
                shift,
                text if whole else text[shift : tokens[-1, 1]],
                tokens - shift,
                [(a - shift, b - shift, label, value) for a, b, label, value in entities[low:high]],
                {},
            )


def sentence_cuts(batch: Batch, *, keep_lines: bool) -> np.ndarray:
    """The sentence offsets at which text may be handed to an annotator in pieces.

    A full stop with no space after it is inside a number or an address. With `keep_lines` a short
    line stays whole, since a model that learnt from its pieces would never see past "Dr.".
    """
    lines = np.union1d(batch.segments, np.flatnonzero(batch.gaps == LINE_BREAK))
    guessed = np.setdiff1d(batch.sentences, lines)
    is_stop = np.array([word == "." for word in batch.words], np.bool_)
    is_kept = (batch.gaps[guessed] != NOTHING) | ~is_stop[batch.word_ids[guessed - 1]]
    if keep_lines:
        is_kept &= np.diff(lines)[lines.searchsorted(guessed) - 1] > WHOLE_LINE_TOKENS
    cuts = np.union1d(np.intersect1d(lines, batch.sentences), guessed[is_kept])
    return np.union1d(cuts, _cuts_in_long(cuts, batch.gaps))


def _cuts_in_long(cuts: np.ndarray, gaps: np.ndarray) -> np.ndarray:
    """More cuts, where text has no sentence ends. They lie at spaces if there are any nearby."""
    more = []
    for number in np.flatnonzero(np.diff(cuts) > LONGEST_SENTENCE).tolist():
        start, end = cuts[number : number + 2]
        for at in range(start + PIECE_TOKENS, end - PIECE_TOKENS // 2, PIECE_TOKENS):
            more.append(at + int((gaps[at : at + PIECE_TOKENS // 4] != NOTHING).argmax()))
    return np.array(more, cuts.dtype)


def sentence_words(docs: Sequence[Doc], *, whole: bool = False) -> list[list[str]]:
    """The words of each sentence, or of each `whole` Doc."""
    if not docs:
        return []
    batch = doc_reader.read_docs(docs).batch
    words = np.array(batch.words, object)[batch.word_ids].tolist()
    return [words[start:end] for start, end in pairwise(batch.docs if whole else batch.sentences)]


def _guesses(component: Component, prediction: Prediction) -> tuple[np.ndarray, np.ndarray]:
    """Token offsets in order of start, and probabilities."""
    spans = prediction.spans
    if spans is None or prediction.calibration is None:
        raise ValueError(
            f"'{component.name}' has no probabilities to rank by. Train stack.cfg or ner.cfg."
        )
    bounds, probabilities = spans.bounds, prediction.calibration.confidence(spans.probabilities)
    if isinstance(component, TableStacker):
        bounds, probabilities = _votes(component, prediction.reading)
    order = bounds[:, 0].argsort(kind="stable")
    return bounds[order, :2], probabilities[order]


def _votes(stacker: TableStacker, reading: Reading) -> tuple[np.ndarray, np.ndarray]:
    """Each entity that a member proposes, and its share of the members.

    A member that cannot name the label, or has other labels, backs the span's commonest one.
    """
    members, labels = stacker.member_spans(reading).values(), set(stacker.labels)
    ballots: defaultdict[tuple[int, int], list[str | None]] = defaultdict(list)
    for start, end, label in (entity for member in members for entity in member):
        ballots[start, end].append(label if label in labels else None)
    bounds, counts = [], []
    for span, ballot in ballots.items():
        named = sorted(map(ballot.count, set(ballot) - {None})) or [0]
        named[-1] += ballot.count(None)
        bounds += [span] * len(named)
        counts += named
    return np.array(bounds, np.int64).reshape(-1, 2), np.array(counts) / len(members)
