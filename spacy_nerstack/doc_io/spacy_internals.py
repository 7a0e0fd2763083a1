"""All that relies on spaCy beyond its documented API. Check this file when spaCy is upgraded.

Every `spacy.load` imports it, so it stays light.
"""

from pathlib import Path
from typing import Any

import srsly
from spacy.util import get_minor_version_range, get_package_version


def require_extra(meta: dict[str, Any], extra: str) -> None:
    """Name an extra of ours in a pipeline's meta. `spacy package` would find only the package."""
    requirements, wanted = meta.setdefault("requirements", []), f"spacy-nerstack[{extra}]"
    if not any(line.startswith(wanted) for line in requirements):
        version = get_package_version("spacy-nerstack")
        requirements.append(wanted + (get_minor_version_range(version) if version else ""))


def require_extra_of_saved(pipeline: Path, extra: str) -> None:
    """Do the same for a pipeline that is being saved, whose meta is written before its components.

    A pipeline that has sourced a component never ran its factory.
    """
    if (path := pipeline / "meta.json").is_file():
        require_extra(meta := srsly.read_json(path), extra)
        srsly.write_json(path, meta)
