"""The features of a corpus, computed once and kept on disk while the head learns from them."""

import sqlite3
import threading
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from tqdm import tqdm

from spacy_nerstack.encoder.frozen import FrozenEncoder
from spacy_nerstack.encoder.windows import Window

_APPLICATION_ID = 0x6E657273  # Marks a database as one of these.


class FeatureCache:
    """Without a path, SQLite uses a temporary file that vanishes however the process ends."""

    def __init__(self, width: int, path: str | None = None) -> None:
        self.width, self.path = width, path
        self._lock = threading.Lock()  # Tagging reads on many threads.
        place = Path(path).expanduser() if path else None
        is_new = place is None or not place.exists() or not place.stat().st_size
        if place is not None and not place.exists() and place.parent.is_dir():
            place.touch(0o600)  # The text can be recovered from its features.
        try:
            self._database = sqlite3.connect(place or "", timeout=60, check_same_thread=False)
            if is_new:
                self._database.executescript(
                    f"PRAGMA page_size = 65536; PRAGMA application_id = {_APPLICATION_ID};"
                    "CREATE TABLE windows (key BLOB PRIMARY KEY, features BLOB)"
                )
            if self._database.execute("PRAGMA application_id").fetchone() != (_APPLICATION_ID,):
                raise sqlite3.DatabaseError("it is another program's database")
        except sqlite3.Error as error:
            raise ValueError(f"Cannot keep the encoder's features in {path}: {error}.") from error

    def add(self, encoder: FrozenEncoder, windows: Sequence[Window]) -> list[bytes]:
        """Encode the windows that are not here yet, with a progress bar. Returns all their keys."""
        keys = list(map(encoder.key, windows))
        new = {key: w for key, w in zip(keys, windows, strict=True) if not self._has(key)}
        sizes = [window.end - window.start for window in new.values()]
        results = encoder.map(encoder.features, list(new.values()))
        bar = tqdm(desc="Encoding", total=sum(sizes), unit=" words", leave=False, disable=None)
        try:
            with bar, self._database:
                for key, size, features in zip(new, sizes, results, strict=True):
                    row = key, features.tobytes()
                    self._database.execute("INSERT OR IGNORE INTO windows VALUES (?, ?)", row)
                    bar.update(size)
        except sqlite3.Error as error:
            raise ValueError(
                f"Cannot write the encoder's features to {self.path or 'a temporary file'}: "
                f"{error}. They take {2 * self.width} bytes a word. TMPDIR chooses the "
                "folder of temporary files."
            ) from error
        return keys

    def get(self, key: bytes) -> np.ndarray | None:
        with self._lock:
            found = self._database.execute("SELECT features FROM windows WHERE key = ?", [key])
            row = found.fetchone()
        return row and np.frombuffer(row[0], np.float16).reshape(-1, self.width)

    def _has(self, key: bytes) -> bool:
        found = self._database.execute("SELECT 1 FROM windows WHERE key = ?", [key])
        return found.fetchone() is not None
