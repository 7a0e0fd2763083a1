"""INCEpTION's project export, zipped or not: which of its files are the annotation.

It has `curation/DOCUMENT/` for each curated document, `annotation/DOCUMENT/USER` for each
annotator's version, and their states in `exportedproject.json`.
"""

import json
import re
from collections.abc import Collection, Mapping
from pathlib import Path

from spacy_nerstack.corpus.archives import LoadedFile
from spacy_nerstack.corpus.findings import Findings

_MANIFEST = re.compile(r"exportedproject\d*\.json")


def sort_out(files: Mapping[Path, LoadedFile]) -> tuple[set[Path], dict[Path, str | None]]:
    """The files that are finished annotation, and those not to read, each with any reason."""
    finished: set[Path] = set()
    unread: dict[Path, str | None] = {}
    for manifest in (path for path in files if _MANIFEST.fullmatch(path.name)):
        root, states = manifest.parent, _states(files[manifest])
        parts = {path: path.relative_to(root).parts for path in files if path.is_relative_to(root)}
        versions = {
            path: (own[0], own[1], Path(own[2]).stem)
            for path, own in parts.items()
            if len(own) > 2 and path.suffix == ".tsv" and own[0] in ("annotation", "curation")
        }
        _check_has_versions(versions, manifest)
        curated = {document for folder, document, _ in versions.values() if folder == "curation"}
        unread |= dict.fromkeys(parts.keys() - versions.keys())
        for path, (folder, document, user) in versions.items():
            state = states.get((document, user))
            if folder == "annotation" and (document in curated or user == "INITIAL_CAS"):
                unread[path] = None
            elif folder == "curation" or state == "FINISHED":
                finished.add(path)
            elif state is not None:
                unread[path] = (
                    "not marked as finished in INCEpTION, and skipped. To read it all the same, "
                    "unpack the export and name the file"
                )
    return finished, unread


def _states(manifest: LoadedFile) -> dict[tuple[str, str], str]:
    try:
        documents = json.loads(manifest.data).get("annotation_documents", ())
        return {(own["name"], own["user"]): own["state"] for own in documents}
    except ValueError, AttributeError, KeyError, TypeError, RecursionError:
        raise Findings(manifest.path).error(0, "INCEpTION's list of files is damaged.") from None


def _check_has_versions(versions: Collection[Path], manifest: Path) -> None:
    if not versions:
        raise Findings(manifest.parent).error(
            0,
            "this INCEpTION project has no annotation in a form that we read. Export it again, "
            "with WebAnno TSV 3 as its secondary format.",
        )
