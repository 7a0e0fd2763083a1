"""The mark by which a suggestion that nobody changed is known when it comes back from a tool.

`suggest` writes the mark into each record's `meta`, which annotation tools carry through to their
exports. The readers compute it again from the exported spans.
"""

import hashlib
from collections.abc import Iterable

MARK_KEY = "nerstack_suggested"


def suggestion_mark(spans: Iterable[tuple[object, object, object]]) -> str:
    """A short digest of (start, end, label) triples, with offsets as the file writes them."""
    lines = sorted({f"{start} {end} {label}" for start, end, label in spans})
    return hashlib.sha256("\n".join(lines).encode(errors="replace")).hexdigest()[:12]
