"""From a teacher and raw text to a fast pipeline: `spacy nerstack distill`, and `distill`."""

import json
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import spacy
from spacy.language import Language
from spacy.tokens import Doc
from spacy.util import load_meta
from thinc.api import Config

from spacy_nerstack.corpus.files import Notify, Paths, list_files
from spacy_nerstack.corpus.options import ReadOptions
from spacy_nerstack.doc_io.gold import save_docs
from spacy_nerstack.doc_io.gold_spans import is_nested
from spacy_nerstack.doc_io.saved_strings import omit_words
from spacy_nerstack.doc_io.tokenizers import FINE_TOKENIZER, FineTokenizer
from spacy_nerstack.evaluation.bootstrap import f1_difference
from spacy_nerstack.evaluation.outcome import Outcome
from spacy_nerstack.files.drafts import scratch_folder
from spacy_nerstack.files.outputs import printable
from spacy_nerstack.pipeline.component import Component
from spacy_nerstack.pipeline.reader import DEFAULT_OPTIONS, print_warning
from spacy_nerstack.tasks.distill import comparison, label_names
from spacy_nerstack.tasks.distill.comparison import Result
from spacy_nerstack.tasks.distill.raw_parts import write_parts
from spacy_nerstack.tasks.distill.student import COMPONENT, SAMPLE_CHARACTERS, train_student
from spacy_nerstack.tasks.distill.teacher_labels import TeacherLabels
from spacy_nerstack.tasks.input_files import InputFile
from spacy_nerstack.tasks.loading import SavedPipeline
from spacy_nerstack.tasks.outcomes import evaluate
from spacy_nerstack.tasks.prepare import Sources, flatten, read_data, split_data
from spacy_nerstack.tasks.raw_text import RecordReader
from spacy_nerstack.tasks.summary import describe_certainty, describe_unseen
from spacy_nerstack.tasks.tag.archive import RECEIPTS
from spacy_nerstack.tasks.tag.job import TagJob
from spacy_nerstack.tasks.tag.run import find_text, tag_to_folder
from spacy_nerstack.tasks.tag.workers import load_pipeline
from spacy_nerstack.tasks.tokenizer_choice import CHOICES, find_shortfall, has_stock_tokenizer
from spacy_nerstack.tasks.train import folder
from spacy_nerstack.tasks.train import run as training
from spacy_nerstack.tasks.train.config import files_read_by, make_config, reading_pipeline
from spacy_nerstack.tasks.train.run import PathName, as_paths
from spacy_nerstack.tasks.training_data import (
    LearntText,
    read_training_data,
    trained_taggers,
    with_tokens,
)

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
            teacher.to_disk(Path(scratch, "teacher"))
            teacher = Path(scratch, "teacher")
        place = Path(scratch, "student") if output is None else Path(output)
        distill_into(place, teacher, raw, **settings)
        nlp = spacy.load(place / "model-best")
    if output is None:
        nlp.config["paths"].update(folder.data_paths(None))
    return nlp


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
    if tokenizer not in CHOICES:
        raise ValueError(f"--tokenizer is {tokenizer!r}. Use one of {', '.join(CHOICES)}.")
    saved = SavedPipeline(str(teacher), Path(code) if code else None)
    job = TagJob(saved)
    lang = lang or load_meta(saved.folder() / "meta.json")["lang"]
    config = make_config(
        "ner", training.config_settings(lang, vectors, word_lists, overrides or {})
    )
    if tokenizer == "fine" or (tokenizer == "auto" and _has_fine_tokenizer(saved)):
        config["nlp"]["tokenizer"] = {"@tokenizers": FINE_TOKENIZER}
    raw_paths, gold_paths, dev_paths = (as_paths(paths or ()) for paths in (raw, gold, dev))
    inputs = [saved.folder(), *raw_paths, *gold_paths, *dev_paths, *files_read_by("ner", config)]
    folder.check_folder(output, inputs)
    sources = find_text(reader, raw_paths, patterns, output)

    run = _Run(output, job, config, tokenizer == "auto", lambda t: show(printable(t, keep="\n")))
    run.read_annotation(gold_paths, dev_paths, options)
    labelled = run.label(
        sources, reader, rename or {}, n_process=n_process, dask=dask, scheduler=scheduler
    )
    return run.train(labelled)


def _has_fine_tokenizer(teacher: SavedPipeline) -> bool:
    """Its training data called for those tokens, which a small sample may not show."""
    return teacher.config()["nlp"]["tokenizer"]["@tokenizers"] == FINE_TOKENIZER


@dataclass
class _Run:
    """What the steps share. They are called in this order."""

    output: Path
    job: TagJob
    config: Config
    may_refine: bool  # The fine tokenizer may still be chosen.
    show: Notify

    def __post_init__(self) -> None:
        self.reader = reading_pipeline(self.config)
        if self.reader.get_pipe(COMPONENT).config.upstream:  # type: ignore[attr-defined]
            raise ValueError(
                "The student has no earlier components, so it has no upstream features."
            )
        self.gold: list[Doc] = []
        self.dev: list[Doc] = []
        self.results: dict[str, Result] = {}
        self.teacher_caveat = ""

    def read_annotation(self, gold: list[Path], dev: list[Path], options: ReadOptions) -> None:
        """Gold without dev gives up a part of itself."""
        self.overlap = options.overlap
        self.is_annotated, self.is_dev_from_gold = bool(gold or dev), bool(gold and not dev)
        if not gold and not dev:
            return
        files = Sources(list_files(gold or dev), list_files(dev) if gold and dev else [], options)
        options.check_declared([*files.train, *files.dev])
        configured = self.reader.tokenizer
        first, second = read_data(files, self.reader, self.may_refine, self.show)
        if self.reader.tokenizer is not configured:
            self.config["nlp"]["tokenizer"] = {"@tokenizers": FINE_TOKENIZER}
        if gold:
            seed = self.config["training"]["seed"] or 0
            self.gold, self.dev = split_data(first, second, DEV_SHARE, seed, self.show)
        else:
            self.dev = flatten(first)
        # Flat annotation asks for flat answers, whatever the teacher can give.
        self.overlap = "auto" if any(map(is_nested, [*self.gold, *self.dev])) else "longest"
        if not label_names.labels_in(self.dev):
            raise ValueError(
                "The dev files have no entities. If a column holds them, pass --ner-column."
            )

    def label(
        self, sources: list[InputFile], reader: RecordReader, rename: Mapping[str, str], **how: Any
    ) -> TeacherLabels:
        """The teacher meets the dev set first, so that a mismatch shows before the slow part."""
        self._make_private(TEXT_FOLDER)
        parts = write_parts(sources, reader, self.output / TEXT_FOLDER, print_warning)
        if not self.dev:
            labelled = self._label(parts, rename, **how)
            self._hold_out(labelled)
            speed = comparison.measure_speed(self.job.pipeline.load(), self.dev)
            self.results["Teacher"] = Result(None, speed)
            return labelled
        teacher, docs = self.job.pipeline.load(), [*self.gold, *self.dev]
        found = comparison.find_entities(teacher, self.dev, nested=self.overlap == "auto")
        annotated = label_names.labels_in(docs)
        speed = comparison.measure_speed(teacher, self.dev)
        _, learnt = read_training_data(teacher, (), DEFAULT_OPTIONS)
        kinds = list(map(type, trained_taggers(teacher).values()))
        del teacher
        outcome = comparison.judge(found, self.dev, {})
        rename = label_names.match_labels(outcome, annotated, rename, self.show)
        taught = {rename.get(entity.label, entity.label) for entity in outcome.predicted}
        label_names.check_shared(taught - {""}, annotated, docs)
        labelled = self._label(parts, rename, **how)
        label_names.declare_coverage(docs, labelled.entities, self.show)
        outcome = comparison.judge(found, self.dev, rename)
        is_scored, self.teacher_caveat = self._check_teacher(outcome, learnt, kinds)
        self.results["Teacher"] = Result(outcome if is_scored else None, speed)
        return labelled

    def _check_teacher(
        self, outcome: Outcome, learnt: list[Doc], kinds: list[type]
    ) -> tuple[bool, str]:
        """Whether the teacher's score on dev may be shown, and what to say of it.

        `learnt` is its training data, if that is at hand. `kinds` are its trained components.
        """
        advice = "Pass a --dev that it has not learnt."
        if learnt:
            text = LearntText(self.dev, with_tokens(learnt, self.reader.tokenizer))
            if not (count := text.count(outcome)):
                return True, ""
            cause = f"it has learnt {count:,} of the {len(outcome.gold):,} dev entities' sentences."
            if (unseen := text.left_out(outcome)).gold:
                advice = f"On the others, its {describe_certainty(unseen)}"
            return False, f"The teacher is not scored: {cause} {advice}"
        if not kinds or not self.is_dev_from_gold:
            return True, ""
        cause = "its training data is not at hand, so it may have learnt the held-out gold."
        if any(issubclass(kind, Component) for kind in kinds):  # Ours come from users' own gold.
            return False, f"The teacher is not scored: {cause} {advice}"
        return True, f"The teacher's score may be too high: {cause} {advice}"

    def train(self, labelled: TeacherLabels) -> dict[str, Result]:
        with folder.draft_folder(self.output, self.config, _CONFIG_NOTE) as draft:
            best, last = (draft / name for name in folder.MODELS)
            save_docs(self.dev, draft / "dev.spacy")
            gold_only = self._train_on_gold(draft) if self.gold else None
            student = train_student(self.config, labelled, self.gold, self.dev, draft, self.show)
            omit_words(student).to_disk(last)
            self.results["Student"] = self._measure(last)
            if gold_only:
                self.results["Gold only"] = gold_only
            if not (is_worse := self._student_is_worse()):
                shutil.rmtree(best, ignore_errors=True)
                shutil.copytree(last, best)
        self.show(comparison.describe_results(self.results, is_gold=self.is_annotated))
        if self.teacher_caveat:
            self.show(f"\n{self.teacher_caveat}")
        if self.is_annotated and (outcome := self.results["Student"].outcome):
            verdict = describe_unseen(outcome, LearntText(self.dev, self.gold), "The student's ")
            self.show(f"\n{verdict}")
        if is_worse:
            self.show(
                "This teacher does harm. model-best is the gold-only model, model-last the student."
            )
        path = json.dumps(str(self.output / "model-best"), ensure_ascii=False)
        self.show(f"\nLoad the pipeline with:\n\n    nlp = spacy.load({path})")
        return self.results

    def _make_private(self, name: str) -> None:
        """Make a folder of the output, and close it and those around it to all but the owner."""
        (self.output / name).mkdir(parents=True, exist_ok=True)
        for part in (Path(name), *Path(name).parents[:-1]):
            (self.output / part).chmod(0o700)

    def _label(self, parts: list[Path], rename: Mapping[str, str], **how: Any) -> TeacherLabels:
        size = sum(part.stat().st_size for part in parts) / 1e6
        self.show(f"Labelling {size:,.1f} MB of text. If stopped, a new run resumes this...")
        self._make_private(f"{LABELS_FOLDER}/{RECEIPTS}")
        try:
            summary = tag_to_folder(self.job, parts, self.output / LABELS_FOLDER, **how)
        finally:
            load_pipeline.cache_clear()  # The student needs the teacher's memory.
        if len(summary.outputs) < len(parts):
            raise ValueError("Some of the text is not labelled, for the reasons above. Run again.")
        labelled = TeacherLabels(summary.outputs, rename, self.overlap, print_warning)
        counts = ", ".join(f"{label} {n:,}" for label, n in sorted(labelled.entities.items()))
        self.show(f"Teacher: {labelled.n_records:,} texts, with the entities {counts}.")
        return labelled

    def _hold_out(self, labelled: TeacherLabels) -> None:
        """Without annotation, some of the teacher's text is the dev set, and chooses the tokens."""
        may_refine = self.may_refine and has_stock_tokenizer(self.reader)
        own, self.reader.tokenizer = self.reader.tokenizer, FineTokenizer(self.reader.vocab)
        self.dev = labelled.stretches(self.reader, DEV_SHARE, SAMPLE_CHARACTERS)
        self.reader.tokenizer = own
        if may_refine and (shortfall := find_shortfall(self.dev, self.reader)):
            self.config["nlp"]["tokenizer"] = {"@tokenizers": FINE_TOKENIZER}
            self.show(f"Tokenizer: fine, since the tokens of {self.reader.lang!r} {shortfall}.")

    def _train_on_gold(self, draft: Path) -> Result:
        save_docs(self.gold, draft / "train.spacy")
        with training.collecting_garbage_rarely():
            training.run_spacy_training(self.config.copy(), draft, lambda row: None)
        shutil.rmtree(draft / "model-last")
        return self._measure(draft / "model-best")

    def _measure(self, model: Path) -> Result:
        nlp = spacy.load(model)
        return Result(evaluate(nlp, self.dev), comparison.measure_speed(nlp, self.dev))

    def _student_is_worse(self) -> bool:
        """Than the gold-only model, by more than chance, on a dev set that neither has learnt."""
        if not self.gold or self.dev is self.gold:
            return False
        student, gold_only = (self.results[name].outcome for name in ("Student", "Gold only"))
        assert student and gold_only
        return f1_difference([student], [gold_only]).high < 0
