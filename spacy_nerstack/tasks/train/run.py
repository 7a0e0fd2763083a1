"""From annotation files to a trained pipeline: `spacy nerstack train`, and `train` in Python."""

import gc
import io
import json
import re
import shlex
import sys
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

import spacy
from spacy.language import Language
from spacy.tokens import Doc
from spacy.training.initialize import init_nlp
from spacy.training.loop import train as run_training_loop
from spacy.util import get_sourced_components
from thinc.api import Config

from spacy_nerstack.corpus.files import Notify, Paths, list_files
from spacy_nerstack.corpus.options import ReadOptions
from spacy_nerstack.doc_io.gold import save_docs
from spacy_nerstack.doc_io.saved_strings import save_needed_strings
from spacy_nerstack.doc_io.scoring import UnreachableSpansWarning
from spacy_nerstack.doc_io.tokenizers import FINE_TOKENIZER
from spacy_nerstack.evaluation.outcome import Outcome
from spacy_nerstack.files.drafts import scratch_folder
from spacy_nerstack.files.outputs import printable
from spacy_nerstack.pipeline.reader import DEFAULT_OPTIONS, print_warning
from spacy_nerstack.tasks.loading import SavedPipeline
from spacy_nerstack.tasks.outcomes import evaluate
from spacy_nerstack.tasks.prepare import Sources, read_data, split_data
from spacy_nerstack.tasks.summary import describe_scores, describe_unseen
from spacy_nerstack.tasks.tokenizer_choice import CHOICES
from spacy_nerstack.tasks.train import folder
from spacy_nerstack.tasks.train.config import files_read_by, make_config, reading_pipeline
from spacy_nerstack.tasks.training_data import (
    LearntText,
    read_configured_data,
    trained_taggers,
    with_tokens,
)

PathName = str | PathLike[str]


def train(files: Paths, output: PathName | None = None, **settings: Any) -> Language:
    """Train a pipeline on annotation files, and return it. See `train_into` for the settings.

    The pipeline is loaded afresh, so its Vocab has no word of the data. Without `output`, nothing
    is kept on disk.
    """
    with scratch_folder() as scratch:
        place = scratch / "trained" if output is None else Path(output)
        train_into(place, files, **settings)
        nlp = spacy.load(place / "model-best")
    if output is None:
        nlp.config["paths"].update(folder.data_paths(None))
    return nlp


@contextmanager
def collecting_garbage_rarely() -> Iterator[None]:
    """Every copy of a corpus is many small objects, which the collector would scan many times."""
    usual = gc.get_threshold()
    gc.set_threshold(500_000)
    try:
        yield
    finally:
        gc.set_threshold(*usual)


@collecting_garbage_rarely()
def train_into(
    output: Path,
    files: Paths,
    *,
    lang: str | None = None,
    model: PathName = "joint",
    tokenizer: str = "auto",
    dev: Paths | None = None,
    dev_share: float = 0.1,
    vectors: PathName | None = None,
    encoder: PathName | None = None,
    word_lists: Paths = (),
    overrides: Mapping[str, Any] | None = None,
    options: ReadOptions = DEFAULT_OPTIONS,
    show: Notify = print,
) -> None:
    """Write the models, their config and their data. `show` gets each line of the account."""
    if tokenizer not in CHOICES:
        raise ValueError(f"--tokenizer is {tokenizer!r}. Use one of {', '.join(CHOICES)}.")
    if not 0 < dev_share <= 0.5:
        raise ValueError(f"--dev-share is {dev_share}. Use more than 0, and at most 0.5.")
    settings = config_settings(lang, vectors, word_lists, overrides or {})
    config = make_config(str(model), settings, encoder)
    config.setdefault("paths", {}).update(folder.data_paths(output))
    if tokenizer == "fine":
        config["nlp"]["tokenizer"] = {"@tokenizers": FINE_TOKENIZER}
    paths, dev_paths = as_paths(files), as_paths(dev or ())
    folder.check_folder(output, [*paths, *dev_paths, *files_read_by(str(model), config)])
    sources = Sources(list_files(paths), list_files(dev_paths) if dev_paths else [], options)
    options.check_declared([*sources.train, *sources.dev])

    def tell(text: str) -> None:
        show(printable(text, keep="\n"))

    reader = reading_pipeline(config)
    configured = reader.tokenizer
    # A sourced component has learnt from the config's tokens.
    may_refine = tokenizer == "auto" and not get_sourced_components(config)
    documents = read_data(sources, reader, may_refine, tell)
    if reader.tokenizer is not configured:
        config["nlp"]["tokenizer"] = {"@tokenizers": FINE_TOKENIZER}
    seed = reader.config.interpolate()["training"]["seed"] or 0
    train_docs, dev_docs = split_data(*documents, dev_share, seed, tell)
    learnt = LearntText(dev_docs, [*train_docs, *_learnt_by_sources(config, reader)])
    with folder.draft_folder(output, config) as draft:
        save_docs(train_docs, draft / "train.spacy")
        save_docs(dev_docs, draft / "dev.spacy")
        del documents, train_docs
        tell("Training...")
        # The shipped configs take a few steps, whose rows add nothing to the closing table.
        nlp = run_spacy_training(config, draft, tell if Path(model).is_file() else lambda row: None)
    # With an encoder's features, the saved pipeline need not encode the dev set again.
    caches = {n: p.feature_cache for n, p in nlp.pipeline if hasattr(p, "feature_cache")}
    del nlp
    if caches:
        gc.collect()  # Frees the trained pipeline's encoder before the saved one is loaded.
    saved: Any = spacy.load(output / "model-best")
    for name, cache in caches.items():
        saved.get_pipe(name).feature_cache = cache
    _show_result(output, evaluate(saved, dev_docs), learnt, tell)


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
        docs += with_tokens(own, reader.tokenizer)
    return docs


def as_paths(paths: Paths) -> list[Path]:
    return list(map(Path, [paths] if isinstance(paths, str | PathLike) else paths))


def config_settings(
    lang: str | None, vectors: PathName | None, word_lists: Paths, overrides: Mapping[str, Any]
) -> dict[str, Any]:
    """The overrides, with the options that stand for a setting."""
    for key in overrides.keys() & {"paths.train", "paths.dev"}:
        raise ValueError(f"--{key} is set by this command. Name the files, and use --dev.")
    given = {
        "nlp.lang": lang,
        "paths.vectors": str(Path(vectors).resolve())
        if vectors and Path(vectors).exists()
        else vectors,
        "paths.word_lists": [str(path.resolve()) for path in as_paths(word_lists)],
    }
    return {**overrides, **{key: value for key, value in given.items() if value}}


def run_spacy_training(config: Config, draft: Path, show: Notify) -> Language:
    config["paths"].update(folder.data_paths(draft))
    with warnings.catch_warnings(category=UnreachableSpansWarning, action="ignore"):
        nlp = init_nlp(config)
        run_training_loop(nlp, draft, stdout=_ProgressRows(show), stderr=sys.stderr)
    for model in folder.MODELS:  # A user's own config need not name our callback.
        save_needed_strings(nlp, draft / model / "vocab")
    return nlp


class _ProgressRows(io.StringIO):
    """Passes on the logger's rows, but not spaCy's remarks on its optimizer and on our draft."""

    _REMARK = re.compile("Pipeline: |Initial learn rate|Saved pipeline|Aborting and saving")
    _COLOUR = re.compile(r"\x1b\[[\d;]*m")

    def __init__(self, show: Notify) -> None:
        super().__init__()
        self.show = show

    def write(self, text: str) -> int:
        if text.strip() and not self._REMARK.search(text):
            self.show(self._COLOUR.sub("", text).rstrip())
        return len(text)


def _show_result(output: Path, outcome: Outcome, learnt: LearntText, show: Notify) -> None:
    best = output / "model-best"
    show(describe_scores(outcome))
    show(f"\n{describe_unseen(outcome, learnt)}")
    model, data = shlex.quote(str(output)), shlex.quote(str(output / "dev.spacy"))
    show(f"\nSee its errors:  spacy nerstack report {model} {data}")
    show(f"Tag new text:    spacy nerstack tag {model} FILES --output entities.xlsx")
    show(f"In Python:       nlp = spacy.load({json.dumps(str(best), ensure_ascii=False)})")
