"""From annotation to a trained pipeline: `spacy nerstack train`, and `train` in Python.

The data is read and split once, and written to the output folder. spaCy then trains on those files
by the config, just as `spacy train` does when the user repeats the run.
"""

import gc
import io
import json
import shlex
import shutil
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import spacy
from spacy.language import Language
from spacy.scorer import Scorer
from spacy.tokens import Doc
from spacy.training import Example
from spacy.training.initialize import init_nlp
from spacy.util import get_sourced_components
from thinc.api import Config

from spacy_nerstack.corpus.files import Notify, PathName
from spacy_nerstack.corpus.options import ReadOptions
from spacy_nerstack.doc_io.gold_reading import Annotation, list_origins
from spacy_nerstack.doc_io.saved_strings import omit_words
from spacy_nerstack.doc_io.scoring import UnreachableSpansWarning
from spacy_nerstack.doc_io.spacy_internals import run_training_loop, run_updates, save_docs
from spacy_nerstack.evaluation.outcome import Outcome
from spacy_nerstack.files.drafts import scratch_folder
from spacy_nerstack.files.outputs import printable
from spacy_nerstack.pipeline.reader import DEFAULT_OPTIONS, print_warning
from spacy_nerstack.sequences.document_folds import DocumentFolds
from spacy_nerstack.tasks import out_of_fold
from spacy_nerstack.tasks.loading import SavedPipeline
from spacy_nerstack.tasks.outcomes import GoldCorpus
from spacy_nerstack.tasks.summary import describe_scores, describe_unseen
from spacy_nerstack.tasks.tagger import Tagger
from spacy_nerstack.tasks.train import folder
from spacy_nerstack.tasks.train.config import (
    Plan,
    files_read_by,
)
from spacy_nerstack.tasks.train.cross_validation import (
    Scores,
    Scoring,
    can_cross_validate,
    describe_cross_validation,
    without_dev_set,
)
from spacy_nerstack.tasks.train.data import DEV_SHARE, read_data, split_data
from spacy_nerstack.tasks.training_data import LearntText, read_configured_data, trained_taggers


def train(files: Annotation, output: PathName | None = None, **settings: Any) -> Language:
    """Train a pipeline on files, Docs or (text, spans) pairs. See `train_into` for the settings."""
    return load_result(output, lambda place: train_into(place, files, **settings))


def load_result(output: PathName | None, write: Callable[[Path], object]) -> Language:
    """Have a run write its folder, and load the best model, whose Vocab has no word of the data.

    Without `output`, nothing is kept on disk.
    """
    with scratch_folder() as scratch:
        write(place := scratch / "trained" if output is None else Path(output))
        nlp = spacy.load(place / "model-best")
    if output is None:
        nlp.config["paths"].update(folder.data_paths(None))
    return nlp


@contextmanager
def collecting_garbage_rarely() -> Iterator[None]:
    """Run the collector less often, since it would scan a corpus's many objects again and again."""
    usual = gc.get_threshold()
    gc.set_threshold(500_000)
    try:
        yield
    finally:
        gc.set_threshold(*usual)


@collecting_garbage_rarely()
def train_into(
    output: Path,
    files: Annotation,
    *,
    model: PathName = "joint",
    dev: Annotation | None = None,
    dev_share: float | None = None,
    options: ReadOptions = DEFAULT_OPTIONS,
    show: Notify = print,
    **settings: Any,
) -> str:
    """Write the models, their config and their data, and return the score in words.

    `settings` are those of `Plan.of`. `show` gets each line of the account.
    """

    def tell(text: str) -> None:
        show(printable(text, keep="\n"))

    if dev_share is not None and not 0 < dev_share <= 0.5:
        raise ValueError(f"--dev-share is {dev_share}. Use more than 0, and at most 0.5.")
    plan = Plan.of(model=model, **settings)
    config, reader = folder.pointing_to(output, plan.config), plan.reader
    origins, paths = list_origins(files)
    dev_origins, dev_paths = list_origins(dev) if dev else ([], [])
    folder.check_folder(output, [*paths, *dev_paths, *files_read_by(str(model), config)])

    data, dev_texts = read_data(origins, dev_origins, plan, options, tell)
    config = data.choice.applied_to(config)
    if dev_share is None and not can_cross_validate(config, reader):
        dev_share = DEV_SHARE
    train_docs, dev_docs, folds = split_data(data, dev_texts, dev_share, plan.seed, tell)
    config = without_dev_set(config) if folds else config

    with folder.draft_folder(output, config, folder.LEARNT_DEV_NOTE if folds else "") as draft:
        save_docs(train_docs, draft / "train.spacy")
        save_docs(dev_docs, draft / "dev.spacy")
        tell("Training...")
        if folds:
            del data, train_docs
            scores = train_on_all(config, draft, dev_docs, folds)
            outcome, verdict = scores.outcome, describe_cross_validation(scores, folds)
        else:
            learnt = LearntText(dev_docs, [*train_docs, *_learnt_by_sources(config, reader)])
            del data, train_docs
            # The shipped configs take a few steps, whose rows add nothing to the closing table.
            log = tell if Path(model).is_file() else None
            outcome = train_by_config(config, draft, dev_docs, log)
            verdict = describe_unseen(outcome, learnt)

    tell(describe_scores(outcome))
    tell(f"\n{verdict}")
    quoted, best = (
        shlex.quote(str(output)),
        json.dumps(str(output / "model-best"), ensure_ascii=False),
    )
    tell(f"\nSee its errors:  spacy nerstack report {quoted}")
    tell(f"Tag new text:    spacy nerstack tag {quoted} FILES --output entities.xlsx")
    tell(f"In Python:       nlp = spacy.load({best})")
    tell("To share it, copy model-best alone: the folder around that holds your texts.")
    return verdict


def train_by_config(
    config: Config, draft: Path, dev: Sequence[Doc], show: Notify | None
) -> Outcome:
    """Train on the data in a folder, and save the models there. Returns how the best does."""
    best, last = (draft / name for name in folder.MODELS)
    corpus, outcomes = GoldCorpus(dev), list[Outcome]()

    def save(nlp: Language, is_best: bool) -> None:
        omit_words(nlp).to_disk(last)  # A user's own config need not name this callback.
        if is_best:
            shutil.rmtree(best, ignore_errors=True)
            shutil.copytree(last, best)
            outcomes[:] = [corpus.run(Tagger(trained))]

    with warnings.catch_warnings(category=UnreachableSpansWarning, action="ignore"):
        trained = init_nlp(folder.pointing_to(draft, config))
        run_training_loop(trained, _Lines(show), save)
    return outcomes[0]


def train_on_all(
    config: Config,
    draft: Path,
    dev: Sequence[Doc],
    folds: DocumentFolds,
    *,
    with_curve: bool = True,
) -> Scores:
    """As `train_by_config`, for a dev set that is learnt too and so is scored out of fold."""
    nlp = init_nlp(folder.pointing_to(draft, config))
    scoring = Scoring(nlp, GoldCorpus(dev), folds, with_curve=with_curve)
    with_scores, scores = run_updates(nlp), scoring.scores()
    with warnings.catch_warnings(category=UnreachableSpansWarning, action="ignore"):
        performance = Scorer(nlp).score(list(map(Example, scores.docs, dev, strict=True)))
    best, last = (draft / name for name in folder.MODELS)
    omit_words(with_scores(performance)).to_disk(last)
    shutil.copytree(last, best)
    save_docs(scores.docs, draft / out_of_fold.FILE)
    return scores


class _Lines(io.StringIO):
    """A stream that passes each line on to a function, if there is one."""

    def __init__(self, show: Notify | None) -> None:
        super().__init__()
        self._show = show

    def write(self, text: str) -> int:
        if self._show and text.strip():
            self._show(text.rstrip())
        return len(text)


def _learnt_by_sources(config: Config, reader: Language) -> list[Doc]:
    """The training data of the config's sourced taggers, which a held-out part may repeat."""
    blocks, docs = get_sourced_components(config.interpolate()), []
    names = blocks.keys() & trained_taggers(reader).keys()
    for source in sorted({blocks[name]["source"] for name in names}):
        saved = SavedPipeline(source)
        _, own = read_configured_data(saved.config(), saved.folder(), reader, ["train"])
        if not own:
            print_warning(
                f"the training data of {source} is not at hand. If it holds texts of the dev set, "
                "the scores below are too high."
            )
        docs += own
    return docs
