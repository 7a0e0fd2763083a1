"""From a teacher and raw text to a fast pipeline: `spacy nerstack distill`, and `distill`."""

import json
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import spacy
from spacy.language import Language
from spacy.util import load_meta
from thinc.api import Config

from spacy_nerstack.corpus.files import Notify, PathName, Paths, as_paths, list_files
from spacy_nerstack.corpus.options import ReadOptions
from spacy_nerstack.doc_io.gold import is_nested, to_doc
from spacy_nerstack.doc_io.retokenizing import offsets_by
from spacy_nerstack.doc_io.saved_strings import omit_words
from spacy_nerstack.doc_io.spacy_internals import save_docs
from spacy_nerstack.doc_io.tokenizers import FINE_TOKENIZERS, FineTokenizer
from spacy_nerstack.evaluation.bootstrap import f1_difference
from spacy_nerstack.files.drafts import scratch_folder
from spacy_nerstack.files.outputs import printable
from spacy_nerstack.pipeline.reader import DEFAULT_OPTIONS, print_warning
from spacy_nerstack.tasks import out_of_fold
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
from spacy_nerstack.tasks.outcomes import GoldCorpus, evaluate
from spacy_nerstack.tasks.raw_text import RecordReader
from spacy_nerstack.tasks.summary import describe_unseen
from spacy_nerstack.tasks.tag.archive import RECEIPTS
from spacy_nerstack.tasks.tag.job import TagJob
from spacy_nerstack.tasks.tag.run import find_text, tag_to_folder
from spacy_nerstack.tasks.tag.workers import load_pipeline
from spacy_nerstack.tasks.tokenizer_choice import (
    TokenizerChoice,
    choose_tokenizer,
)
from spacy_nerstack.tasks.train import folder
from spacy_nerstack.tasks.train.config import (
    Plan,
    files_read_by,
)
from spacy_nerstack.tasks.train.cross_validation import (
    Scoring,
    describe_cross_validation,
    without_dev_set,
)
from spacy_nerstack.tasks.train.data import DEV_SHARE, Splits, read_data, split_data
from spacy_nerstack.tasks.train.run import (
    collecting_garbage_rarely,
    load_result,
    train_by_config,
    train_on_all,
)
from spacy_nerstack.tasks.training_data import LearntText

TEXT_FOLDER, LABELS_FOLDER = "labelling/text", "labelling/labels"
_WHOSE = "The student's "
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
    embeddings: PathName | None = None,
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
    if tokenizer == "auto":
        own = {key: value for key, value in saved.config()["nlp"]["tokenizer"].items() if value}
        tokenizer = next((name for name, block in FINE_TOKENIZERS.items() if block == own), "auto")
    config, nlp, may_refine = plan = Plan.of(
        lang=lang,
        model="ner",
        tokenizer=tokenizer,
        vectors=vectors,
        embeddings=embeddings,
        word_lists=word_lists,
        overrides=overrides,
    )
    raw_paths, gold_paths, dev_paths = (as_paths(paths or ()) for paths in (raw, gold, dev))
    inputs = [saved.folder(), *raw_paths, *gold_paths, *dev_paths, *files_read_by("ner", config)]
    folder.check_folder(output, inputs)
    sources = find_text(reader, raw_paths, patterns, output)
    if nlp.get_pipe(COMPONENT).upstream:  # type: ignore[attr-defined]
        raise ValueError("The student has no earlier components, so it has no upstream features.")

    if is_annotated := bool(gold_paths or dev_paths):
        splits, choice = _read_annotation(gold_paths, dev_paths, plan, options, tell)
    parts = write_parts(sources, reader, _private_folder(output, TEXT_FOLDER), print_warning)
    if is_annotated:  # The teacher meets the dev set first, so that a mismatch shows early.
        docs = [*splits.train, *splits.dev]
        # Flat annotation asks for flat answers, whatever the teacher can give.
        overlap = "auto" if any(map(is_nested, docs)) else "longest"
        trial = TeacherTrial(saved.load(), splits.dev, nested=overlap == "auto")
        renamed = label_names.match_labels(trial.judge({}), docs, rename or {}, tell)
        labelled = label(renamed, overlap)
        label_names.declare_coverage(docs, labelled.entities, tell)
        of_teacher = trial.result(renamed, is_dev_from_gold=not dev_paths)
    else:
        labelled = label(rename or {}, options.overlap)
        splits, choice = _hold_out(labelled, nlp, may_refine, tell)
        of_teacher = Result(None, measure_speed(saved.load(), splits.dev))

    config = choice.applied_to(without_dev_set(config) if splits.folds else config)
    results, verdict = _train(output, config, labelled, splits, is_annotated, tell)
    results = {"Teacher": of_teacher, **results}
    tell(describe_results(results, is_gold=is_annotated))
    if is_annotated:
        tell(f"\n{verdict}")
    if splits.dev is not splits.train and _student_is_worse(results):
        tell("This teacher does harm. model-best is the gold-only model, model-last the student.")
    path = json.dumps(str(output / "model-best"), ensure_ascii=False)
    tell(f"\nLoad the pipeline with:\n\n    nlp = spacy.load({path})")
    return results


def _read_annotation(
    gold: list[Path],
    dev: list[Path],
    plan: Plan,
    options: ReadOptions,
    show: Notify,
) -> tuple[Splits, TokenizerChoice]:
    """The gold and dev Docs, and their tokenizer. Without dev, the gold is cross-validated."""
    origins = list_files(gold or dev), list_files(dev) if gold and dev else []
    data, dev_texts = read_data(*origins, plan, options, show)
    splits = (
        split_data(data, dev_texts, None, plan.seed, show)
        if gold
        else Splits([], data.docs(), None)
    )
    if not label_names.labels_in(splits.dev):
        raise ValueError(
            "The dev files have no entities. If a column holds them, pass --ner-column."
        )
    return splits, data.choice


def _hold_out(
    labelled: TeacherLabels, nlp: Language, may_refine: bool, show: Notify
) -> tuple[Splits, TokenizerChoice]:
    """Some of the teacher's text as the dev set, and the tokenizer that suits it."""
    texts = labelled.stretches(offsets_by(FineTokenizer(nlp.vocab)), DEV_SHARE, SAMPLE_CHARACTERS)
    choice = choose_tokenizer(texts, nlp) if may_refine else TokenizerChoice(nlp.tokenizer)
    if choice.reason:
        show(choice.reason)
    return Splits([], [to_doc(text, nlp.vocab) for text in texts], None), choice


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
    splits: Splits,
    is_annotated: bool,
    show: Notify,
) -> tuple[dict[str, Result], str]:
    """Save the student and, if it does better, a model of the gold alone.

    Returns their results, and the student's F1 in words.
    """
    gold, dev, folds = splits
    note = _CONFIG_NOTE + (folder.LEARNT_DEV_NOTE if folds else "")
    with folder.draft_folder(output, config, note) as draft:
        best, last = (draft / name for name in folder.MODELS)
        save_docs(dev, draft / "dev.spacy")
        results = {}
        if gold:
            save_docs(gold, draft / "train.spacy")
            with collecting_garbage_rarely():
                outcome = (
                    train_on_all(config, draft, dev, folds, with_curve=False).outcome
                    if folds
                    else train_by_config(config, draft, dev, None)
                )
            results["Gold only"] = Result(outcome, measure_speed(spacy.load(best), dev))
            shutil.rmtree(last)
        is_dev_true = is_annotated and dev is not gold
        nlp = train_student(
            config, labelled, gold, dev, folds, draft, show, is_dev_true=is_dev_true
        )
        omit_words(nlp).to_disk(last)
        if folds:
            scores = Scoring(nlp, GoldCorpus(dev), folds, with_curve=False).scores()
            outcome, verdict = scores.outcome, describe_cross_validation(scores, folds, _WHOSE)
        else:
            outcome = evaluate(nlp, dev)
            verdict = describe_unseen(outcome, LearntText(dev, gold), _WHOSE)
        results = {"Student": Result(outcome, measure_speed(spacy.load(last), dev)), **results}
        if dev is gold or not _student_is_worse(results):
            shutil.rmtree(best, ignore_errors=True)
            shutil.copytree(last, best)
            if folds:
                save_docs(scores.docs, draft / out_of_fold.FILE)
    return results, verdict


def _student_is_worse(results: Mapping[str, Result]) -> bool:
    """Whether the gold-only model beats it by more than chance."""
    student, gold_only = (
        results["Student"].outcome,
        results.get("Gold only", Result(None, 0)).outcome,
    )
    return bool(student and gold_only and f1_difference([student], [gold_only]).high < 0)
