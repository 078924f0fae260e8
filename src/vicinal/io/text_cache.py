"""Keeps each text's vector on disk, so that no text is encoded twice."""

import hashlib
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np

from vicinal.arrays import Array

_SECONDS_TO_WAIT = 60  # Another process may be writing.


class TextCache:
    """One encoder's vectors, by the digests of their texts. The texts themselves are not kept."""

    def __init__(self, path: Path) -> None:
        self._path = path
        with self._connected() as database:
            database.execute(
                "CREATE TABLE IF NOT EXISTS vectors (digest BLOB PRIMARY KEY, vector BLOB)"
            )
            database.execute("DELETE FROM vectors WHERE 0")  # This fails now if it is read-only.

    def fill(self, texts: list[str], vectors: Array) -> list[int]:
        """Write the vectors that are known into their rows, and list the other rows."""
        missing = []
        with self._connected() as database:
            for row, text in enumerate(texts):
                query = "SELECT vector FROM vectors WHERE digest = ?"
                if found := database.execute(query, [_digest(text)]).fetchone():
                    vectors[row] = np.frombuffer(found[0], np.float32)
                else:
                    missing.append(row)
        return missing

    def add(self, texts: list[str], vectors: Array) -> None:
        rows = zip(map(_digest, texts), map(bytes, vectors.astype(np.float32)), strict=True)
        with self._connected() as database:
            database.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?)", rows)

    @contextmanager
    def _connected(self) -> Iterator[sqlite3.Connection]:
        with closing(sqlite3.connect(self._path, _SECONDS_TO_WAIT)) as database, database:
            yield database


def _digest(text: str) -> bytes:
    return hashlib.blake2b(text.encode(), digest_size=16).digest()
