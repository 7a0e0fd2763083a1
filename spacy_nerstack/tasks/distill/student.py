"""Making the student: an ordinary pipeline, initialized on a sample and trained on the stream."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryFile

import numpy as np
from spacy.language import Language
from spacy.tokens import Doc
from spacy.training import Example
from spacy.training.initialize import init_nlp
from thinc.api import Config
from tqdm import tqdm

from spacy_nerstack.corpus.files import Notify
from spacy_nerstack.doc_io.doc_reader import read_docs, read_examples
from spacy_nerstack.doc_io.gold import to_doc
from spacy_nerstack.doc_io.retokenizing import offsets_by, on_own_tokens
from spacy_nerstack.doc_io.spacy_internals import save_docs
from spacy_nerstack.joint.cross_validation import CrossValidation
from spacy_nerstack.joint.fit import with_pos_in_order
from spacy_nerstack.joint.model import Model
from spacy_nerstack.joint.student import StudentCorpus, fit_student
from spacy_nerstack.joint.tune import DevSet
from spacy_nerstack.joint.updates import Updates
from spacy_nerstack.lattice.recall_record import EMPTY_RECORD
from spacy_nerstack.pipeline.joint import JointTagger
from spacy_nerstack.pipeline.word_resources import vectors_of
from spacy_nerstack.sequences import bilou
from spacy_nerstack.sequences.batch import Batch, Gold
from spacy_nerstack.sequences.copies import KnownText
from spacy_nerstack.sequences.document_folds import DocumentFolds
from spacy_nerstack.tasks.distill.teacher_labels import TeacherLabels
from spacy_nerstack.tasks.train import folder
from spacy_nerstack.tasks.train.config import reading_pipeline

COMPONENT = "nerstack_joint"
SAMPLE_CHARACTERS = 200_000


def train_student(
    config: Config,
    labelled: TeacherLabels,
    gold: Sequence[Doc],
    dev: Sequence[Doc],
    folds: DocumentFolds | None,
    draft: Path,
    show: Notify,
    *,
    is_dev_true: bool,
) -> Language:
    """Train the student, and calibrate it on `dev` or on the gold's `folds`.

    Unless `is_dev_true`, `dev` has the teacher's labels or is learnt, and shows no recall.
    """
    reader = reading_pipeline(config)
    reader.remove_pipe(COMPONENT)
    nlp = _initialize(config, labelled, gold, reader, draft)
    tagger = nlp.get_pipe(COMPONENT)
    assert isinstance(tagger, JointTagger) and tagger.updates
    fitting, labels, vectors = tagger.updates.fitting, tagger.labels, vectors_of(nlp.vocab)

    def read(docs: Sequence[Doc]) -> tuple[Batch, Gold]:
        examples = [Example(doc, doc) for doc in on_own_tokens(docs, reader.tokenizer, reader.lang)]
        batch, own = read_examples(examples, labels=labels)
        return batch, with_pos_in_order(own, tagger.config)

    def fit_fold(batch: Batch, gold: Gold) -> Model:
        return fit_student(text.for_fold(batch, gold), fitting.schema, fitting.settings, vectors)

    annotation = read(gold) if gold else None
    annotated, n_copied = KnownText(read_docs([*gold, *dev]).batch), 0
    with TemporaryFile(dir=draft) as scratch:
        text = StudentCorpus(scratch, labels, np.isin(labels, list(labelled.entities)), annotation)
        for part in labelled.on_tokens(reader, labels):
            anything = bilou.allow_any(len(part.batch), bilou.count_tags(len(labels)))
            part.batch = fitting.schema.resources.line_starts.apply(part.batch, anything)
            # The student would score too well on dev text, and the teacher may contradict the gold.
            is_copy = annotated.copies_in(part.batch, partial=True)
            text.append(part.without_spans_across(part.batch.segments).only(~is_copy))
            n_copied += int(is_copy.sum())
        if not text.n_tokens:
            raise ValueError("All the raw text is also in the gold or dev set. Give more of it.")
        show(
            f"Student: {text.passes} passes over {text.n_tokens:,} tokens. Left out, as they "
            f"are also in {'gold or dev' if gold else 'dev'}: {n_copied:,} tokens."
        )
        held_out: DevSet | CrossValidation
        if folds and annotation:
            held_out = CrossValidation(*annotation, folds, fit_fold)
            held_out.start_folds()
        else:
            held_out = DevSet(*read(dev))
        total = text.passes * text.n_tokens
        with tqdm(total=total, unit=" tokens", unit_scale=True, disable=None, leave=False) as bar:
            model = fit_student(text, fitting.schema, fitting.settings, vectors, bar.update)
        model = held_out.tuned(model, vectors)
    tagger.fitted = model if is_dev_true else replace(model, recall_record=EMPTY_RECORD)
    tagger.updates = Updates(fitting, held_out, tagger.fitted)
    return nlp


def _initialize(
    config: Config, labelled: TeacherLabels, gold: Sequence[Doc], reader: Language, draft: Path
) -> Language:
    """Initialize a pipeline on the gold and a sample of the teacher's text, as its corpus."""
    tokenize = offsets_by(reader.tokenizer)
    sample = labelled.stretches(tokenize, 1.0, SAMPLE_CHARACTERS) + labelled.examples_of_labels(
        tokenize
    )
    paths = [draft / "sample.spacy", *([draft / "train.spacy"] if gold else [])]
    save_docs([to_doc(text, reader.vocab) for text in sample], paths[0])
    config = folder.pointing_to(draft, config)
    config["paths"]["train"] = list(map(str, paths))
    config["initialize"]["components"][COMPONENT]["labels"] = sorted(labelled.entities)
    return init_nlp(config)
