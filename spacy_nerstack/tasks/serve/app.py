"""The routes: those of a Label Studio ML backend, and POST /entities."""

import json
import logging
import re
from collections.abc import Awaitable, Callable
from typing import Any

import anyio
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from spacy_nerstack.kernels.cores import usable_cores
from spacy_nerstack.tasks.annotation_tools import Json
from spacy_nerstack.tasks.serve import answers, guard
from spacy_nerstack.tasks.serve.projects import Projects

_MB = 1 << 20
_BODY_LIMIT, _PREDICT_LIMIT = 16 * _MB, 64 * _MB  # "Predict all" sends every task at once.
_PROJECT = re.compile(r"(\d{1,12})(\.\d*)?")  # Its id, and perhaps when it was made.
log = logging.getLogger("spacy_nerstack.serve")


def create_app(projects: Projects, *, key: str | None, on_loopback: bool) -> Starlette:
    tagging = anyio.CapacityLimiter(usable_cores())

    def route(
        path: str,
        answer: Callable[[Json, bool], Any],
        limit: int = _BODY_LIMIT,
        *,
        tags: bool = False,
    ) -> Route:
        """Tagging waits for a core. Other requests do not wait for it."""

        def respond(body: bytearray, is_trusted: bool) -> Response:
            try:
                result = answer(guard.parse_object(body), is_trusted)
            except ValueError as error:
                raise HTTPException(422, str(error)) from None
            return Response(json.dumps(result), media_type="application/json")

        async def endpoint(request: Request) -> Response:
            is_trusted = admit(request, needs_key=path != "/webhook")
            body = await guard.read_body(request, limit)
            limiter = tagging if tags else None
            return await anyio.to_thread.run_sync(respond, body, is_trusted, limiter=limiter)

        return Route(path, _without_tracebacks(endpoint), methods=["POST"])

    def admit(request: Request, *, needs_key: bool) -> bool:
        guard.check_origin(request, on_loopback=on_loopback)
        if not (is_trusted := guard.has_key(request, key)) and needs_key:
            raise HTTPException(401, "Send the key as a bearer token, or as a basic password.")
        return is_trusted

    async def health(request: Request) -> Response:
        admit(request, needs_key=True)
        return JSONResponse({"status": "UP", **projects.status()})

    def setup(request: Json, is_trusted: bool) -> Json:
        if isinstance(schema := request.get("schema"), str):
            answers.tags_by_field(schema)
        projects.connect(number := _project(request.get("project")))
        return {"model_version": projects.served(number).version}

    def predict(request: Json, is_trusted: bool) -> Json:
        tasks, config = request.get("tasks"), request.get("label_config")
        if not isinstance(tasks, list) or not isinstance(config, str):
            raise ValueError("Send a list of tasks, and the project's label_config.")
        if not all(isinstance(task, dict) and isinstance(task.get("data"), dict) for task in tasks):
            raise ValueError("Each task needs an object under data.")
        served = projects.served(_project(request["project"]) if request.get("project") else None)
        return {"results": answers.predictions(*served, tasks, config)}

    def webhook(request: Json, is_trusted: bool) -> Json:
        """An event may come from anybody, so all that it can do is have the export fetched."""
        project = request.get("project")
        number = _project(project.get("id") if isinstance(project, dict) else project)
        if is_trusted:
            projects.connect(number)
        projects.note_change(number)
        return {"status": "ok"}

    def entities(request: Json, is_trusted: bool) -> list[Any]:
        if (tagger := projects.served(None).tagger) is None:
            raise HTTPException(503, "There is no model yet. Submit an annotation first.")
        return answers.entities(tagger, request)

    routes = [
        Route("/", health),
        Route("/health", health),
        route("/setup", setup),
        route("/predict", predict, _PREDICT_LIMIT, tags=True),
        route("/webhook", webhook),
        route("/entities", entities, tags=True),
    ]
    return Starlette(routes=routes, exception_handlers={HTTPException: _refuse})


def _project(name: object) -> int:
    if not (match := _PROJECT.fullmatch(str(name))):
        raise ValueError("The request names no project by its number.")
    return int(match[1])


def _refuse(request: Request, error: Any) -> Response:
    return JSONResponse({"error": error.detail}, error.status_code, error.headers)


def _without_tracebacks(
    endpoint: Callable[[Request], Awaitable[Response]],
) -> Callable[[Request], Awaitable[Response]]:
    """The server would log an error's message, which may quote a text."""

    async def guarded(request: Request) -> Response:
        try:
            return await endpoint(request)
        except HTTPException:
            raise
        except Exception as error:
            log.error("%s failed with %s.", request.scope["path"], type(error).__name__)
            raise HTTPException(500, f"{type(error).__name__}: {error}") from None

    return guarded
