"""One round of retraining. It runs in a process of its own, so that it never holds up an answer."""

import hashlib
import io
import json
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from itertools import compress
from pathlib import Path
from typing import Any, NamedTuple

from spacy_nerstack.corpus.files import list_files
from spacy_nerstack.doc_io.sources import source_of
from spacy_nerstack.evaluation.metrics import phrase_scores
from spacy_nerstack.files.drafts import scratch_folder
from spacy_nerstack.files.outputs import checksum
from spacy_nerstack.pipeline.reader import read_gold
from spacy_nerstack.tasks import out_of_fold
from spacy_nerstack.tasks.loading import SavedPipeline
from spacy_nerstack.tasks.outcomes import GoldCorpus
from spacy_nerstack.tasks.serve.label_studio import LabelStudio
from spacy_nerstack.tasks.tagger import Tagger
from spacy_nerstack.tasks.train.run import train_into

# Our messages put whatever is the user's between quotation marks.
_QUOTED = re.compile(r"""(?<!\w)['"].*""", re.S)
_QUOTES = re.compile(r"""(?<!\w)['"].*['"]""", re.S)


@dataclass(frozen=True)
class Retraining:
    server: LabelStudio
    files: Sequence[Path]  # More annotation.
    settings: dict[str, Any]  # Those of `train_into`.


class Round(NamedTuple):
    """What came of one. None of it quotes a text."""

    digest: str  # Of all that was to be learnt.
    lines: Sequence[str] = ()  # For the log.
    is_trained: bool = False
    beats_rival: bool = False
    can_retry: bool = False  # The export could not be had.


def retrain(
    how: Retraining, project: int, output: Path, last_digest: str, rival: SavedPipeline | None
) -> Round:
    """Fetch the export and, if it has changed, train on it. `output` changes only on success."""
    try:
        tasks = [
            task for task in map(_as_annotated, how.server.export(project)) if task["annotations"]
        ]
        extra = [checksum(path) for path in list_files(how.files)] if how.files else []
    except (ValueError, OSError) as error:
        return Round(last_digest, [f"Not trained: {without_quotes(error)}"], can_retry=True)
    export = json.dumps(tasks)
    digest = hashlib.sha256(repr((export, extra, how.settings)).encode()).hexdigest()
    if digest == last_digest or not (tasks or extra):
        return Round(last_digest)
    said = io.StringIO()
    with scratch_folder() as scratch, redirect_stderr(said), redirect_stdout(io.StringIO()):
        (file := scratch / f"project-{project}.json").write_text(export)
        try:
            files = [*[file] * bool(tasks), *how.files]
            verdict = train_into(output, files, show=lambda line: None, **how.settings)
            lines, beats = [f"Learnt {len(tasks):,} submitted texts. {verdict}"], rival is None
            if rival is not None and tasks:
                beats, comparison = _compare(output, rival, str(file))
                lines.append(comparison)
            result = Round(digest, lines, True, beats)
        except Exception as error:
            cause = (
                without_quotes(error)
                if isinstance(error, ValueError | OSError)
                else type(error).__name__
            )
            result = Round(digest, [f"Training failed, so the last model stays: {cause}"])
    warnings = (line for line in said.getvalue().splitlines() if line.startswith("Warning: "))
    lines = [*map(without_quotes, warnings), *result.lines]
    return result._replace(lines=[line.replace(f"{scratch}{os.sep}", "") for line in lines])


def without_quotes(message: object) -> str:
    """The message without all from its first quotation mark to its last."""
    text, n_replaced = _QUOTES.subn("[…]", str(message))
    return text if n_replaced else _QUOTED.sub("[…]", text)


def _as_annotated(task: dict[str, Any]) -> dict[str, Any]:
    """A task without what changes when nobody has annotated, such as its predictions."""
    kept = ("result", "ground_truth", "completed_by")
    submitted = (own for own in task.get("annotations") or () if not own.get("was_cancelled"))
    annotations = [{key: own[key] for key in kept if key in own} for own in submitted]
    return {"data": dict(_fields(task.get("data") or {})), "annotations": annotations}


def _fields(data: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """A text may lie deeper, as in $note.body, where the reader would not look."""
    for key, value in data.items():
        if isinstance(value, dict) and prefix + key != "meta":
            yield from _fields(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def _compare(output: Path, rival: SavedPipeline, export: str) -> tuple[bool, str]:
    """Whether the new model beats the rival on its dev texts, or on the submitted among those."""
    new = Tagger(output / "model-best")
    docs = read_gold(dev := output / "dev.spacy", new.nlp)
    predictions = out_of_fold.read_predictions(output / "model-best", dev, new.nlp.vocab)
    if predictions is None and checksum(dev) == checksum(output / "train.spacy"):
        return False, "There is too little text to compare it with MODEL, which stays."
    is_submitted = [
        (source := source_of(doc)) is not None and source.file == export for doc in docs
    ]
    is_scored = is_submitted if any(is_submitted) else [True] * len(docs)
    corpus = GoldCorpus(compress(docs, is_scored))
    labels = {entity.label for entity in corpus.entities}

    def rename(label: str) -> str:
        return label * (label in labels)

    if predictions is None:
        own = corpus.run(new, None, rename)
    else:
        own = out_of_fold.judge(new, corpus, list(compress(predictions, is_scored)), None, rename)
    ours, theirs = (
        phrase_scores(o).f1 for o in (own, corpus.run(Tagger(rival.load()), None, rename))
    )
    outcome = "the new model takes over" if ours > theirs else "MODEL stays"
    return (
        ours > theirs,
        f"Its F1 is {100 * ours:.1f} and MODEL's {100 * theirs:.1f}, so {outcome}.",
    )
