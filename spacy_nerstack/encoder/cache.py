"""The features of windows of text, computed once and kept on disk."""

import sqlite3
import threading
from pathlib import Path

import numpy as np

_APPLICATION_ID = 0x6E657273  # Marks a database as one of these.


class FeatureCache:
    """Features by key, in SQLite. Without a path its file vanishes however the process ends."""

    def __init__(self, width: int, path: str | None = None) -> None:
        self.width, self.path = width, path
        self._lock = threading.Lock()  # Windows are encoded on many threads.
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

    def put(self, key: bytes, features: np.ndarray) -> None:
        try:
            with self._lock:
                row = key, features.tobytes()
                self._database.execute("INSERT OR IGNORE INTO windows VALUES (?, ?)", row)
                self._database.commit()
        except sqlite3.Error as error:
            raise ValueError(
                f"Cannot write the encoder's features to {self.path or 'a temporary file'}: "
                f"{error}. They take {2 * self.width} bytes a word. TMPDIR chooses the "
                "folder of temporary files."
            ) from error

    def get(self, key: bytes) -> np.ndarray | None:
        with self._lock:
            found = self._database.execute("SELECT features FROM windows WHERE key = ?", [key])
            row = found.fetchone()
        return row and np.frombuffer(row[0], np.float16).reshape(-1, self.width)
