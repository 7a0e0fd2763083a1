"""What `redact` would leave readable in the gold, and what else it would mask, at each recall."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from spacy.tokens import Doc

from spacy_nerstack.evaluation.outcome import Entity
from spacy_nerstack.lattice.recall_record import RecallRecord, threshold_for
from spacy_nerstack.tasks.outcomes import GoldCorpus
from spacy_nerstack.tasks.redact.evidence import as_entities, gather, gather_out_of_fold
from spacy_nerstack.tasks.redact.masks import find_masks
from spacy_nerstack.tasks.redact.promise import saved_record
from spacy_nerstack.tasks.redact.settings import Masking, Style
from spacy_nerstack.tasks.report.gold import GoldText
from spacy_nerstack.tasks.tagger import Tagger

RECALLS = (0.8, 0.9, 0.95, 0.98, 0.99)


class Leaks(NamedTuple):
    recall: float | None  # None: only the entities are masked.
    readable: list[Entity]  # Those of which a letter or a digit is left.
    n_documents: int  # That have any of those.
    other_share: float  # Of the letters and digits outside entities, which is masked.


class Trade(NamedTuple):
    rows: list[Leaks]  # For each recall that is supported.
    n_documents: int
    is_own_record: bool  # Else the thresholds were set on the gold itself.


def measure_trade(tagger: Tagger, corpus: GoldCorpus, predictions: Sequence[Doc] | None) -> Trade:
    texts = [text.text for text in corpus.texts]
    if predictions:
        evidence = gather_out_of_fold(tagger, texts, predictions)
    else:
        is_raw = tagger.direct and all(text.is_raw for text in corpus.texts)
        evidence = gather(tagger, texts, () if is_raw else corpus.unannotated(tagger.nlp))
    record = own = saved_record(tagger)
    if record is None or not len(record.scores):
        entities = evidence.in_tokens(as_entities([text.all_spans for text in corpus.texts]))
        spans = evidence.with_entities()
        record = RecallRecord.measure(spans, evidence.batch, entities, evidence.labels)
    by_recall = {recall: threshold_for(recall, record.thresholds()) for recall in RECALLS}
    thresholds = {None: np.inf} | {recall: own for recall, own in by_recall.items() if own}

    gold, shifts = GoldText(corpus.reading), evidence.shifts.tolist()
    numbers = list(map(gold.doc_number, corpus.entities))
    bounds = np.array([gold.characters(entity)[:2] for entity in corpus.entities])
    bounds += evidence.shifts[numbers, None]
    documents = [text.document or str(number) for number, text in enumerate(corpus.texts)]
    is_letter = np.strings.isalnum(np.frombuffer("".join(texts).encode("utf-32-le"), "<U1"))
    is_other = is_letter.copy()
    for shift, text in zip(shifts, corpus.texts, strict=False):
        for start, end, _ in (*text.all_spans, *text.unknown):
            is_other[shift + start : shift + end] = False
    rows = []
    for recall, threshold in thresholds.items():
        is_left = is_letter.copy()
        for number, start, end, *_ in find_masks(evidence, Masking(threshold, None, Style.block)):
            is_left[shifts[number] + start : shifts[number] + end] = False
        n_left = np.append(0, is_left.cumsum())
        places = np.flatnonzero(n_left[bounds[:, 0]] < n_left[bounds[:, 1]]).tolist()
        share = (is_other & ~is_left).sum() / max(is_other.sum(), 1)
        leaking = {documents[numbers[place]] for place in places}
        rows.append(Leaks(recall, [corpus.entities[i] for i in places], len(leaking), share))
    return Trade(rows, len(set(documents)), record is own)
