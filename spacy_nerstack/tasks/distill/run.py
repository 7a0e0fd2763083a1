"""From a teacher and raw text to a fast pipeline: `spacy nerstack distill`, and `distill`."""

import json
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import spacy
from spacy.language import Language
from spacy.tokens import Doc
from spacy.util import load_meta
from thinc.api import Config

from spacy_nerstack.corpus.files import Notify, PathName, Paths, as_paths, list_files
from spacy_nerstack.corpus.options import ReadOptions
from spacy_nerstack.doc_io.gold import is_nested, to_doc
from spacy_nerstack.doc_io.retokenizing import offsets_by
from spacy_nerstack.doc_io.saved_strings import omit_words
from spacy_nerstack.doc_io.spacy_internals import save_docs
from spacy_nerstack.doc_io.tokenizers import FINE_TOKENIZER, FineTokenizer
from spacy_nerstack.evaluation.bootstrap import f1_difference
from spacy_nerstack.files.drafts import scratch_folder
from spacy_nerstack.files.outputs import printable
from spacy_nerstack.pipeline.reader import DEFAULT_OPTIONS, print_warning
from spacy_nerstack.tasks.distill import label_names
from spacy_nerstack.tasks.distill.comparison import (
    Result,
    TeacherTrial,
    describe_results,
    measure_speed,
)
from spacy_nerstack.tasks.distill.raw_parts import write_parts
from spacy_nerstack.tasks.distill.student import COMPONENT, SAMPLE_CHARACTERS, train_student
from spacy_nerstack.tasks.distill.teacher_labels import TeacherLabels
from spacy_nerstack.tasks.loading import SavedPipeline
from spacy_nerstack.tasks.outcomes import evaluate
from spacy_nerstack.tasks.raw_text import RecordReader
from spacy_nerstack.tasks.summary import describe_unseen
from spacy_nerstack.tasks.tag.archive import RECEIPTS
from spacy_nerstack.tasks.tag.job import TagJob
from spacy_nerstack.tasks.tag.run import find_text, tag_to_folder
from spacy_nerstack.tasks.tag.workers import load_pipeline
from spacy_nerstack.tasks.tokenizer_choice import find_shortfall, has_stock_tokenizer
from spacy_nerstack.tasks.train import folder
from spacy_nerstack.tasks.train.config import (
    files_read_by,
    make_config,
    reading_pipeline,
    with_fine_tokenizer,
)
from spacy_nerstack.tasks.train.data import read_data, split_data
from spacy_nerstack.tasks.train.run import collecting_garbage_rarely, load_result, train_by_config
from spacy_nerstack.tasks.training_data import LearntText

TEXT_FOLDER, LABELS_FOLDER = "labelling/text", "labelling/labels"
DEV_SHARE = 0.1
_LINES = RecordReader()
_CONFIG_NOTE = " The student is from distill: this trains on the gold alone."


def distill(
    teacher: PathName | Language, raw: Paths, output: PathName | None = None, **settings: Any
) -> Language:
    """Train a fast pipeline on a teacher's labels, and return it. See `distill_into`.

    Without `output`, nothing is kept on disk, so the labelling cannot be resumed.
    """
    with scratch_folder() as scratch:
        if isinstance(teacher, Language):
            teacher.to_disk(scratch / "teacher")
        saved = scratch / "teacher" if isinstance(teacher, Language) else teacher
        return load_result(output, lambda place: distill_into(place, saved, raw, **settings))


def distill_into(
    output: Path,
    teacher: PathName,
    raw: Paths,
    *,
    gold: Paths | None = None,
    dev: Paths | None = None,
    lang: str | None = None,
    rename: Mapping[str, str] | None = None,
    tokenizer: str = "auto",
    vectors: PathName | None = None,
    word_lists: Paths = (),
    overrides: Mapping[str, Any] | None = None,
    options: ReadOptions = DEFAULT_OPTIONS,
    reader: RecordReader = _LINES,
    patterns: Sequence[str] = (),
    code: PathName | None = None,
    n_process: int | None = None,
    dask: bool = False,
    scheduler: str | None = None,
    show: Notify = print,
) -> dict[str, Result]:
    """Write the student and the teacher's labels. Returns the rows of the closing table."""

    def tell(text: str) -> None:
        show(printable(text, keep="\n"))

    def label(renamed: Mapping[str, str], overlap: str) -> TeacherLabels:
        how = {"n_process": n_process, "dask": dask, "scheduler": scheduler}
        return TeacherLabels(_run_teacher(job, parts, output, tell, **how), renamed, overlap, tell)

    job = TagJob(saved := SavedPipeline(str(teacher), Path(code) if code else None))
    lang = lang or load_meta(saved.folder() / "meta.json")["lang"]
    # The teacher's training data called for its tokens, which a small sample may not show.
    if tokenizer == "auto" and saved.config()["nlp"]["tokenizer"]["@tokenizers"] == FINE_TOKENIZER:
        tokenizer = "fine"
    config = make_config("ner", lang, tokenizer, vectors, word_lists, overrides or {})
    raw_paths, gold_paths, dev_paths = (as_paths(paths or ()) for paths in (raw, gold, dev))
    inputs = [saved.folder(), *raw_paths, *gold_paths, *dev_paths, *files_read_by("ner", config)]
    folder.check_folder(output, inputs)
    sources, nlp = find_text(reader, raw_paths, patterns, output), reading_pipeline(config)
    if nlp.get_pipe(COMPONENT).upstream:  # type: ignore[attr-defined]
        raise ValueError("The student has no earlier components, so it has no upstream features.")
    may_refine = tokenizer == "auto" and has_stock_tokenizer(nlp)

    if is_annotated := bool(gold_paths or dev_paths):
        gold_docs, dev_docs, is_fine = _read_annotation(
            gold_paths, dev_paths, nlp, options, may_refine, tell
        )
    parts = write_parts(sources, reader, _private_folder(output, TEXT_FOLDER), print_warning)
    if is_annotated:  # The teacher meets the dev set first, so that a mismatch shows early.
        docs = [*gold_docs, *dev_docs]
        # Flat annotation asks for flat answers, whatever the teacher can give.
        overlap = "auto" if any(map(is_nested, docs)) else "longest"
        trial = TeacherTrial(saved.load(), dev_docs, nested=overlap == "auto")
        renamed = label_names.match_labels(trial.judge({}), docs, rename or {}, tell)
        labelled = label(renamed, overlap)
        label_names.declare_coverage(docs, labelled.entities, tell)
        of_teacher = trial.result(renamed, is_dev_from_gold=not dev_paths)
    else:
        labelled, gold_docs = label(rename or {}, options.overlap), []
        dev_docs, is_fine = _hold_out(labelled, nlp, may_refine, tell)
        of_teacher = Result(None, measure_speed(saved.load(), dev_docs))

    config = with_fine_tokenizer(config) if is_fine else config
    results = {"Teacher": of_teacher, **_train(output, config, labelled, gold_docs, dev_docs, tell)}
    tell(describe_results(results, is_gold=is_annotated))
    if is_annotated and (outcome := results["Student"].outcome):
        tell("\n" + describe_unseen(outcome, LearntText(dev_docs, gold_docs), "The student's "))
    if dev_docs is not gold_docs and _student_is_worse(results):
        tell("This teacher does harm. model-best is the gold-only model, model-last the student.")
    path = json.dumps(str(output / "model-best"), ensure_ascii=False)
    tell(f"\nLoad the pipeline with:\n\n    nlp = spacy.load({path})")
    return results


def _read_annotation(
    gold: list[Path],
    dev: list[Path],
    nlp: Language,
    options: ReadOptions,
    may_refine: bool,
    show: Notify,
) -> tuple[list[Doc], list[Doc], bool]:
    """The gold and dev Docs, and if they chose the fine tokenizer. Without dev, gold is split."""
    origins = list_files(gold or dev), list_files(dev) if gold and dev else []
    data, dev_texts = read_data(*origins, nlp, options, may_refine, show)
    seed = nlp.config["training"]["seed"] or 0
    gold_docs, dev_docs = (
        split_data(data, dev_texts, DEV_SHARE, seed, show)[:2] if gold else ([], data.docs())
    )
    if not label_names.labels_in(dev_docs):
        raise ValueError(
            "The dev files have no entities. If a column holds them, pass --ner-column."
        )
    return gold_docs, dev_docs, bool(data.shortfall)


def _hold_out(
    labelled: TeacherLabels, nlp: Language, may_refine: bool, show: Notify
) -> tuple[list[Doc], bool]:
    """Some of the teacher's text as the dev set, and if it chose the fine tokenizer."""
    fine = offsets_by(FineTokenizer(nlp.vocab))
    texts = labelled.stretches(fine, DEV_SHARE, SAMPLE_CHARACTERS)
    if shortfall := may_refine and find_shortfall(texts, offsets_by(nlp.tokenizer), fine):
        show(f"Tokenizer: fine, since the tokens of {nlp.lang!r} {shortfall}.")
    return [to_doc(text, nlp.vocab) for text in texts], bool(shortfall)


def _private_folder(output: Path, name: str) -> Path:
    """Make a folder of the output, and close it and those around it to all but the owner."""
    (output / name).mkdir(parents=True, exist_ok=True)
    for part in (Path(name), *Path(name).parents[:-1]):
        (output / part).chmod(0o700)
    return output / name


def _run_teacher(
    job: TagJob, parts: list[Path], output: Path, show: Notify, **how: Any
) -> list[Path]:
    """Label the parts that no earlier run has, and return the files of all their labels."""
    size = sum(part.stat().st_size for part in parts) / 1e6
    show(f"Labelling {size:,.1f} MB of text. If stopped, a new run resumes this...")
    labels = _private_folder(output, f"{LABELS_FOLDER}/{RECEIPTS}").parent
    try:
        summary = tag_to_folder(job, parts, labels, say_readings=False, **how)
    finally:
        load_pipeline.cache_clear()  # The student needs the teacher's memory.
    if len(summary.outputs) < len(parts):
        raise ValueError("Some of the text is not labelled, for the reasons above. Run again.")
    return summary.outputs


def _train(
    output: Path,
    config: Config,
    labelled: TeacherLabels,
    gold: list[Doc],
    dev: list[Doc],
    show: Notify,
) -> dict[str, Result]:
    """Save the student and, if it does better, a model of the gold alone."""

    def measure(model: Path) -> Result:
        nlp = spacy.load(model)
        return Result(evaluate(nlp, dev), measure_speed(nlp, dev))

    with folder.draft_folder(output, config, _CONFIG_NOTE) as draft:
        best, last = (draft / name for name in folder.MODELS)
        save_docs(dev, draft / "dev.spacy")
        if gold:
            save_docs(gold, draft / "train.spacy")
            with collecting_garbage_rarely():
                train_by_config(config, draft, dev, None)
            shutil.rmtree(last)
        omit_words(train_student(config, labelled, gold, dev, draft, show)).to_disk(last)
        results = {"Student": measure(last)} | ({"Gold only": measure(best)} if gold else {})
        if dev is gold or not _student_is_worse(results):
            shutil.rmtree(best, ignore_errors=True)
            shutil.copytree(last, best)
    return results


def _student_is_worse(results: Mapping[str, Result]) -> bool:
    """Whether the gold-only model beats it by more than chance."""
    student, gold_only = (
        results["Student"].outcome,
        results.get("Gold only", Result(None, 0)).outcome,
    )
    return bool(student and gold_only and f1_difference([student], [gold_only]).high < 0)
