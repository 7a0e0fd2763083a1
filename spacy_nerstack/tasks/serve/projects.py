"""Which model answers for each of Label Studio's projects, and when each is retrained."""

import json
import logging
import threading
import time
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from spacy_nerstack.files.outputs import atomic_output, printable
from spacy_nerstack.tasks.loading import SavedPipeline
from spacy_nerstack.tasks.serve.retraining import Retraining, retrain
from spacy_nerstack.tasks.serve.worker import Worker
from spacy_nerstack.tasks.tagger import Tagger

STATE = "serve.json"
QUIET_SECONDS = 2.0  # Between an event and its fetch, so that a burst of events costs one.
_RETRY_SECONDS = 30.0
_MOST_PROJECTS = 100
log = logging.getLogger("spacy_nerstack.serve")


class Served(NamedTuple):
    tagger: Tagger | None = None
    version: str = "none"

    @classmethod
    def load(cls, saved: SavedPipeline) -> Served:
        tagger = Tagger(saved.load(), takes_over=True)
        tagger.find(["Warm up."])
        return cls(tagger, f"nerstack-{saved.checksum()[:10]}")


@dataclass(frozen=True)
class Progress:
    """What is kept of a project over a restart."""

    folder: str  # Within the output.
    digest: str = ""  # Of what was last learnt.
    beaten: str = ""  # The version of the given model, once a retrained one has beaten it.


class Projects:
    """The first project to be trained has the output folder, and any other a folder inside that."""

    def __init__(
        self, given: SavedPipeline | None, output: Path | None, how: Retraining | None
    ) -> None:
        self._given, self._output, self._how = given, output, how
        self._start = Served.load(given) if given else Served()
        self._progress: dict[int, Progress] = {}
        self._retrained: dict[str, Served] = {}  # By folder.
        self._due: dict[int, float] = {}  # For each project that has changed, when to fetch it.
        self._tried: dict[int, str] = {}  # The last digest of each project that is connected.
        self._changed, self._last_lines = threading.Condition(), list[str]()
        self._worker = Worker()
        if output is not None:
            self._resume(output)
            threading.Thread(target=self._keep_training, daemon=True).start()

    def served(self, project: int | None) -> Served:
        """For None, the first project's. A later project starts from the given model."""
        own = self._progress.get(project) if project is not None else None
        is_first = project is None or not self._progress
        return self._retrained.get(own.folder if own else "." if is_first else "", self._start)

    def status(self) -> dict[str, Any]:
        return {"model_version": self.served(None).version, "last_round": self._last_lines}

    def connect(self, project: int) -> None:
        with self._changed:
            if self._how and project not in self._tried and len(self._tried) < _MOST_PROJECTS:
                self._tried[project] = self._progress.get(project, Progress("")).digest
                self.note_change(project)

    def note_change(self, project: int, delay: float | None = None) -> None:
        with self._changed:
            if project in self._tried:
                due = time.monotonic() + (delay or QUIET_SECONDS)
                self._due[project] = min(self._due.get(project, due), due)
                self._changed.notify()

    def _resume(self, output: Path) -> None:
        if (output / STATE).exists():
            try:
                saved = json.loads((output / STATE).read_bytes())
                self._progress = {int(number): Progress(**own) for number, own in saved.items()}
            except ValueError, TypeError, AttributeError:
                raise ValueError(f"{output / STATE} is damaged. Remove it.") from None
        for number, own in list(self._progress.items()):
            if not (output / own.folder / "model-best").is_dir():
                self._progress[number] = own = Progress(own.folder)
            elif self._given is None or own.beaten == self._start.version:
                self._load(own.folder)
            else:  # MODEL may be another by now, so the two are compared again.
                self._progress[number] = Progress(own.folder)
            self.connect(number)
        if not (self._progress or self._given) and (output / "model-best").is_dir():
            self._load(".")

    def _load(self, folder: str) -> None:
        assert self._output and self._how
        saved = SavedPipeline(str(self._output / folder / "model-best"), self._how.settings["code"])
        self._retrained[folder] = Served.load(saved)

    def _keep_training(self) -> None:
        while True:
            project = self._wait_for_change()
            try:
                lines = self._run_round(project)
            except Exception as error:  # Whatever failed, the next round may not.
                lines = [f"The round failed with {type(error).__name__}, so the last model stays."]
            for line in lines:
                log.info("Project %d: %s", project, printable(line, keep="\n"))
            self._last_lines = lines or self._last_lines
            time.sleep(QUIET_SECONDS)

    def _wait_for_change(self) -> int:
        with self._changed:
            while True:
                project = min(self._due, key=self._due.__getitem__, default=None)
                if project is None:
                    self._changed.wait()
                elif (wait := self._due[project] - time.monotonic()) > 0:
                    self._changed.wait(wait)
                else:
                    del self._due[project]
                    return project

    def _run_round(self, project: int) -> list[str]:
        assert self._output and self._how
        own = self._progress.get(project) or Progress(
            f"project-{project}" if self._progress else "."
        )
        rival = None if own.beaten == self._start.version else self._given
        place, digest = self._output / own.folder, self._tried[project]
        result = self._worker.call(retrain, self._how, project, place, digest, rival)
        self._tried[project] = result.digest
        if result.can_retry:
            self.note_change(project, _RETRY_SECONDS)
        if result.is_trained:
            if result.beats_rival:
                self._load(own.folder)
                own = replace(own, beaten=self._start.version)
            self._progress[project] = replace(own, digest=result.digest)
            with atomic_output(self._output / STATE, (), Path.exists) as draft:
                draft.write_text(json.dumps({n: asdict(p) for n, p in self._progress.items()}))
        return list(result.lines)
