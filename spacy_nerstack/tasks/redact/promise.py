"""The recall that a pipeline can promise, from its own record or from annotated files."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from spacy.tokens import Doc
from spacy.vocab import Vocab

from spacy_nerstack.corpus.options import ReadOptions
from spacy_nerstack.doc_io.gold_reading import Annotation, list_origins
from spacy_nerstack.doc_io.tokenizers import FineTokenizer
from spacy_nerstack.lattice.recall_record import RecallRecord, highest_recall, threshold_for
from spacy_nerstack.lattice.spans import FLOOR
from spacy_nerstack.tasks.loading import declared_labels
from spacy_nerstack.tasks.outcomes import GoldCorpus
from spacy_nerstack.tasks.prepare import prepare
from spacy_nerstack.tasks.redact.evidence import as_entities, gather
from spacy_nerstack.tasks.tagger import Tagger
from spacy_nerstack.tasks.training_data import LearntText, read_training_data, trained_taggers

_SUPPLY = "Name annotated texts that the model has not learnt with --annotated"


class Promise(NamedTuple):
    recall: float | None  # None if no held-out entity shows any.
    threshold: float
    n_entities: int  # On which it was measured.
    may_be_learnt: bool = False  # They are the user's, and the training data is not at hand.

    def __str__(self) -> str:
        if self.recall is None:
            return (
                f"No recall can be promised from {self.n_entities:,} held-out entities. Entities "
                f"are masked, and words with a chance of {FLOOR:.0%} to be one. {_SUPPLY}."
            )
        if self.may_be_learnt:
            return (
                f"Recall: {self.recall:g}, set on {self.n_entities:,} annotated entities. It "
                "holds only if the model has not learnt them, which cannot be checked here."
            )
        return (
            f"Recall: {self.recall:g} on text like that of {self.n_entities:,} held-out entities."
        )


def promise(
    tagger: Tagger,
    recall: float | None,
    labels: Collection[str] | None,
    annotated: Annotation | None,
    options: ReadOptions,
) -> Promise:
    """The threshold for a recall, or for None for the highest that the record supports."""
    if recall is not None and not 0 < recall <= 1:
        raise ValueError(f"--recall is {recall:g}. Give a share above 0 and below 1, such as 0.99.")
    learnt = read_training_data(tagger.nlp, (), options)[1] if annotated else []
    record = _measure(tagger, annotated, learnt, options) if annotated else saved_record(tagger)
    if record is None:
        raise ValueError(
            "This pipeline has no record of how many entities it finds, as an earlier version or "
            f"another library made it. {_SUPPLY}, or train it again."
        )
    known = set(declared_labels(tagger.nlp))
    if labels is not None and (not labels or (known and set(labels) - known)):
        raise ValueError(
            f"--labels is {','.join(labels)!r}. The pipeline has {', '.join(sorted(known))}."
        )
    thresholds = record.thresholds(labels)
    wanted = recall or highest_recall(thresholds)
    if wanted is None:
        return Promise(None, FLOOR, len(thresholds))
    if (threshold := threshold_for(wanted, thresholds)) is None:
        highest = highest_recall(thresholds)
        raise ValueError(
            f"The {len(thresholds):,} held-out entities cannot support --recall {wanted:g}. "
            + (f"They support {highest:g}. " if highest else "")
            + f"Train on more texts. Or: {_SUPPLY[0].lower()}{_SUPPLY[1:]}."
        )
    may_be_learnt = bool(annotated and not learnt and trained_taggers(tagger.nlp))
    return Promise(wanted, threshold, len(thresholds), may_be_learnt)


def saved_record(tagger: Tagger) -> RecallRecord | None:
    """That of the component whose entities the pipeline gives."""
    components = [tagger.deciding] if tagger.deciding else list(tagger.components.values())
    for component in components[-1:]:
        component.refit()
        return component.recall_record
    return None


def _measure(
    tagger: Tagger, annotated: Annotation, learnt: Sequence[Doc], options: ReadOptions
) -> RecallRecord:
    origins, vocab = list_origins(annotated)[0], Vocab()
    docs = GoldCorpus(prepare(origins, vocab, FineTokenizer(vocab), options).docs()).docs
    corpus = LearntText(docs, learnt).new_docs(docs)
    if not corpus:
        raise ValueError(f"The model has learnt these texts, so they show no recall. {_SUPPLY}.")
    gold = GoldCorpus(corpus).texts
    with tagger.zone(texts := [text.text for text in gold]):
        evidence = gather(tagger, texts)
    entities = evidence.in_tokens(as_entities([text.all_spans for text in gold]))
    return RecallRecord.measure(evidence.with_entities(), evidence.batch, entities, evidence.labels)
