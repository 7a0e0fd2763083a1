"""A corpus as it is tagged by models that have not learnt it, and the file that keeps that.

`predictions.spacy` has the tagged Docs, in the order of `dev.spacy`. The keys below are in
their user data.
"""

import filecmp
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack
from pathlib import Path

import numpy as np
from spacy.tokens import Doc, DocBin
from spacy.vocab import Vocab

from spacy_nerstack.doc_io.spacy_internals import unpack_docs
from spacy_nerstack.evaluation.outcome import Outcome
from spacy_nerstack.files.outputs import is_unedited
from spacy_nerstack.tasks.entities import Entities
from spacy_nerstack.tasks.outcomes import GoldCorpus
from spacy_nerstack.tasks.tagger import Tagger

FILE = "predictions.spacy"
FOLD_KEY = "nerstack_fold"
CANDIDATES_KEY = "nerstack_candidates"  # (start, end, label, confidence), at a cutoff of 0.
IN_ENTITY_KEY = "nerstack_in_entity"  # For each token, its probability of lying in any entity.


class Trial:
    """A pipeline as it would be if it had learnt only some Docs. The fitting starts at once."""

    def __init__(self, tagger: Tagger, learnt: np.ndarray) -> None:
        self._tagger = tagger
        self._contexts: list[AbstractContextManager[None]] = [
            component.having_learnt(learnt) for component in tagger.components.values()
        ]

    def run[T](self, work: Callable[[Tagger], T]) -> T:
        """Do the work with that pipeline. A trial runs once."""
        with ExitStack() as stack:
            for context in self._contexts:
                stack.enter_context(context)
            return work(self._tagger)


def predict(tagger: Tagger, unannotated: Sequence[Doc]) -> list[Doc]:
    """The tagged Docs, with the candidates and the tokens' probabilities where there are such."""
    trace = tagger.trace([doc.copy() for doc in unannotated], tagger.deciding)
    if trace.prediction and trace.prediction.spans:
        lowest = tagger.entities(tagger.annotate((doc.copy() for doc in unannotated), 0.0))
        reading, chances = trace.reading, np.zeros(len(trace.characters))
        chances[reading.token_indices] = trace.prediction.spans.in_entity.clip(0, 1)
        by_doc = lowest.rows(len(unannotated)), np.split(chances, reading.offsets[1:-1])
        for doc, rows, own in zip(trace.docs, *by_doc, strict=True):
            doc.user_data[CANDIDATES_KEY], doc.user_data[IN_ENTITY_KEY] = rows, own.tolist()
    return list(trace.docs)


def predict_out_of_fold(
    tagger: Tagger, corpus: GoldCorpus, folds: np.ndarray, held: np.ndarray
) -> list[Doc]:
    """Tag `corpus`, which is the training Docs marked in `held`. `folds` has each one's fold."""
    docs, numbers = corpus.unannotated(tagger.nlp), folds[held]
    for fold in np.unique(numbers).tolist():
        places = np.flatnonzero(numbers == fold).tolist()
        own = [docs[place] for place in places]
        tagged = Trial(tagger, folds != fold).run(lambda tagger, own=own: predict(tagger, own))  # type: ignore[misc]
        for place, doc in zip(places, tagged, strict=True):
            docs[place], doc.user_data[FOLD_KEY] = doc, fold
    return docs


def judge(
    tagger: Tagger,
    corpus: GoldCorpus,
    docs: Sequence[Doc],
    cutoff: float | None = None,
    rename: Callable[[str], str] = str,
) -> Outcome:
    """As `GoldCorpus.run`, from the Docs of `predict`."""
    if cutoff is None:
        entities = tagger.entities(docs)
    else:
        by_text = (doc.user_data[CANDIDATES_KEY] for doc in docs)
        entities = Entities.of_rows(
            [row for row in rows if not row[3] < cutoff] for rows in by_text
        )
    return corpus.judge_tagged(entities.renamed(rename), docs, tagger.may_nest)


def read_predictions(model: Path, gold: Path, vocab: Vocab) -> list[Doc] | None:
    """The predictions that `train` left beside this model, if `gold` is the texts of those."""
    file, dev = model.parent / FILE, model.parent / "dev.spacy"
    if not all(path.exists() and is_unedited(path) for path in (file, model, dev)):
        return None
    if not (gold.is_file() and filecmp.cmp(gold, dev, shallow=False)):
        return None
    return unpack_docs(DocBin(store_user_data=True).from_disk(file), vocab)
