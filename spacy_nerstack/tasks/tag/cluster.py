"""Share out the files of an archive on a Dask cluster."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from spacy_nerstack.tasks.tag.archive import RECEIPTS, FileTask, run_tasks
from spacy_nerstack.tasks.tag.receipts import FileResult

# A cluster runs code for whoever can connect, and other users of this machine can reach loopback.
# So ours admits only those who have its temporary certificate.
_PRIVATE: dict[str, Any] = {"host": "127.0.0.1", "security": True, "dashboard_address": None}
_NO_WEB_PAGES: dict[str, list[str]] = {
    f"distributed.{server}.http.routes": [] for server in ("scheduler", "worker")
}


def run_on_dask(
    tasks: Sequence[FileTask], folder: Path, scheduler: str | None, n_workers: int | None
) -> Iterator[tuple[FileTask, FileResult]]:
    """Yield tasks as they finish. Without a `scheduler`, start a cluster on this machine.

    A marker file lies in the output folder while this runs. A worker that cannot see it does not
    share the folder, or is working for a run that has ended, and so writes nothing.
    """
    try:
        import dask
        from distributed import Client, KilledWorker, LocalCluster, as_completed
    except ImportError:
        raise ValueError("Dask is missing. Install spacy-nerstack with its [dask] extra.") from None
    if not tasks:
        return
    with ExitStack() as stack:
        if not scheduler:
            stack.enter_context(dask.config.set(_NO_WEB_PAGES))
        cluster = scheduler or stack.enter_context(
            LocalCluster(n_workers=n_workers, threads_per_worker=1, **_PRIVATE)
        )
        client = stack.enter_context(Client(cluster))
        (receipts := folder.resolve() / RECEIPTS).mkdir(parents=True, exist_ok=True)
        marker = stack.enter_context(tempfile.NamedTemporaryFile(dir=receipts, prefix="running-"))
        futures = client.map(_run_task, tasks, marker=Path(marker.name), pure=False)
        task_of = dict(zip((future.key for future in futures), tasks, strict=True))
        for future in as_completed(futures):
            task = task_of[future.key]
            try:
                result = future.result()
            except KilledWorker:
                result = FileResult.failure(f"{task.source.path}: every worker that tried it died.")
            future.release()  # Dask would compute it again if the worker that holds it died.
            yield task, result


def _run_task(task: FileTask, marker: Path) -> FileResult:
    def check_marker(n_bytes: int = 0) -> None:
        if not marker.exists():
            raise ValueError(
                f"A worker cannot see the output folder {marker.parents[1]}. Mount it at that "
                "path on every worker."
            )

    check_marker()
    # A worker may have finished this file, and died before it could say so.
    if result := task.settled():
        return result
    ((_, result),) = run_tasks([task], 1, check_marker)
    return result
