"""Checking the options of `serve`, and running the server."""

import logging
import socket
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import uvicorn

from spacy_nerstack.corpus.files import list_files
from spacy_nerstack.tasks.loading import SavedPipeline
from spacy_nerstack.tasks.serve.app import create_app, log
from spacy_nerstack.tasks.serve.guard import is_loopback
from spacy_nerstack.tasks.serve.label_studio import LabelStudio
from spacy_nerstack.tasks.serve.projects import Projects
from spacy_nerstack.tasks.serve.retraining import Retraining
from spacy_nerstack.tasks.train import folder
from spacy_nerstack.tasks.train.config import Plan


def plan_retraining(
    given: SavedPipeline | None,
    output: Path,
    server: LabelStudio,
    files: Sequence[Path],
    settings: dict[str, Any],
) -> Retraining:
    """Find now whatever would make every round fail."""
    if given:
        places = output.resolve(), given.folder().resolve()
        if places[0].is_relative_to(places[1]) or places[1].is_relative_to(places[0]):
            raise ValueError(f"--output {output} overlaps MODEL, which is never written to.")
    folder.check_folder(output, files)
    if files:
        list_files(files)
    Plan.of(**{key: value for key, value in settings.items() if key not in ("options", "dev")})
    return Retraining(server, files, settings)


def serve(
    given: SavedPipeline | None,
    output: Path | None,
    how: Retraining | None,
    *,
    host: str,
    port: int,
    key: str | None,
) -> None:
    if not (key or is_loopback(host)):
        raise ValueError(f"Others may reach {host}. Set NERSTACK_KEY, or pass --key.")
    log.setLevel(logging.INFO)
    log.addHandler(logging.StreamHandler())
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    with socket.create_server((host, port), family=family) as listener:
        projects = Projects(given, output, how)
        app = create_app(projects, key=key or None, on_loopback=is_loopback(host))
        name = f"[{host}]" if ":" in host else host
        log.info("Listening on http://%s:%d", name, listener.getsockname()[1])
        # Accepted sockets inherit this. Without it, each answer would wait for an acknowledgement.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        config = uvicorn.Config(app, log_level="warning", access_log=False, proxy_headers=False)
        with suppress(KeyboardInterrupt):
            uvicorn.Server(config).run([listener])
