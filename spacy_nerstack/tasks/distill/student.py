"""Making the student: an ordinary pipeline, initialized on a sample and trained on the stream."""

from collections.abc import Sequence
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
from spacy_nerstack.joint.fit import with_pos_in_order
from spacy_nerstack.joint.student import StudentCorpus, fit_student
from spacy_nerstack.joint.tune import tune
from spacy_nerstack.pipeline.joint import JointTagger
from spacy_nerstack.pipeline.word_resources import vectors_of
from spacy_nerstack.sequences import bilou
from spacy_nerstack.sequences.copies import KnownText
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
    draft: Path,
    show: Notify,
) -> Language:
    """Train the student. `draft` holds the dev set, which calibrates it, and any gold."""
    reader = reading_pipeline(config)
    reader.remove_pipe(COMPONENT)
    nlp = _initialize(config, labelled, gold, reader, draft)
    tagger = nlp.get_pipe(COMPONENT)
    assert isinstance(tagger, JointTagger) and tagger.updates and tagger.updates.held_out
    fitting, held_out, vectors = (
        tagger.updates.fitting,
        tagger.updates.held_out,
        vectors_of(nlp.vocab),
    )
    labels, annotation = tagger.labels, None
    if gold:
        examples = [Example(doc, doc) for doc in on_own_tokens(gold, reader.tokenizer, reader.lang)]
        batch, own = read_examples(examples, labels=labels)
        annotation = batch, with_pos_in_order(own, tagger.config)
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
        total = text.passes * text.n_tokens
        with tqdm(total=total, unit=" tokens", unit_scale=True, disable=None, leave=False) as bar:
            model = fit_student(text, fitting.schema, fitting.settings, vectors, bar.update)
    tagger.fitted, tagger.updates = tune(model, held_out.for_tagging(model.schema, vectors)), None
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
