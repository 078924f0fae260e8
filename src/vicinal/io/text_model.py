"""The pretrained encoder that turns a job's texts into vectors."""

import hashlib
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any

import numpy as np
import torch

from vicinal.arrays import Array
from vicinal.errors import InputError
from vicinal.io import sentence_encoders
from vicinal.io.progress import progress_bar
from vicinal.io.text_cache import TextCache
from vicinal.kernels import clock
from vicinal.notes import Notes
from vicinal.store.checking import DamagedError
from vicinal.store.records import TextModelRecord

# Model files hold this text's vector, so it must never change. It is long enough to be cut short
# by most encoders, so that their limits count too.
_CHECK_TEXT = " ".join(f"Graph {k} has {k * k} edges, and Zoë's café sells tea." for k in range(60))
_TOLERANCE = 1e-3  # This is a distance between unit vectors. Devices differ by far less.
_TEXTS_AT_ONCE = 256

_of_file: ContextVar["TextModel | None"] = ContextVar("text model", default=None)


class TextModel:
    """It holds no weights until it is opened."""

    def __init__(self, record: TextModelRecord) -> None:
        self.record = record
        self.has_columns = False  # Whether a fit has found any prose for it.
        self.texts_encoded = 0
        self.seconds = 0.0
        self._encoder: Any = None
        self._opened_as: tuple[str | None, str] | None = None

    @classmethod
    def named(cls, name: str, device: torch.device, notes: Notes) -> "TextModel":
        """Open the model that the user asked for."""
        with clock.stopped() as timer:
            found = sentence_encoders.find(name)
            encoder = sentence_encoders.load(found, str(device))
            check = torch.from_numpy(_encoded(encoder, [_CHECK_TEXT])[0])
            model = cls({"name": found.name, "revision": found.revision, "check": check})
            model._take(encoder, notes)
        model.seconds = timer.seconds
        return model

    @classmethod
    def of_file(cls) -> "TextModel":
        """Return that of the model file that is being loaded."""
        model = _of_file.get()
        if model is None:
            raise DamagedError("A column needs a text model, and none is named.")
        return model

    @property
    def width(self) -> int:
        return len(self.record["check"])

    def open(self, elsewhere: str | None, device: torch.device, notes: Notes) -> None:
        """Load the recorded encoder, from `elsewhere` if that is given, and check it."""
        if self._opened_as == (elsewhere, str(device)):
            return
        name = self.record["name"]
        is_recorded = elsewhere in (None, name)
        revision = self.record["revision"] if is_recorded else None
        found = sentence_encoders.find(elsewhere or name, revision)
        encoder = sentence_encoders.load(found, str(device))
        (check,) = _encoded(encoder, [_CHECK_TEXT])
        expected = self.record["check"].numpy()
        if check.shape != expected.shape or not np.linalg.norm(check - expected) < _TOLERANCE:
            at = f" at revision {self.record['revision']}" if self.record["revision"] else ""
            raise InputError(
                f"The model was trained with the text model {name}{at}, but {found.name} now "
                "gives other vectors. Give --text-model a folder that holds the original."
            )
        self._take(encoder, notes)
        self._opened_as = elsewhere, str(device)

    def vectors(self, texts: list[str]) -> Array:
        """Return a unit vector for each of these distinct texts. No time budget counts this."""
        vectors = np.empty((len(texts), self.width), np.float32)
        missing = self._cache.fill(texts, vectors)
        if not missing:
            return vectors
        missing.sort(key=lambda row: -len(texts[row]))  # Batches of like lengths waste least.
        with clock.stopped() as timer, progress_bar("Encoding texts", len(missing)) as advance:
            for start in range(0, len(missing), _TEXTS_AT_ONCE):
                rows = missing[start : start + _TEXTS_AT_ONCE]
                own = [texts[row] for row in rows]
                vectors[rows] = _encoded(self._encoder, own)
                self._cache.add(own, vectors[rows])
                advance(len(rows), "")
        self.texts_encoded += len(missing)
        self.seconds += timer.seconds
        return vectors

    def _take(self, encoder: Any, notes: Notes) -> None:
        from huggingface_hub import cached_assets_path

        self._encoder = encoder
        name = hashlib.sha256(bytes(self.record["check"].numpy())).hexdigest()[:24] + ".sqlite"
        try:
            self._cache = TextCache(cached_assets_path("vicinal", "texts", "vectors") / name)
        except (OSError, sqlite3.Error) as error:
            notes.warn(f"The texts' vectors cannot be kept for later runs ({error}).")
            self._temporary = tempfile.TemporaryDirectory()
            self._cache = TextCache(Path(self._temporary.name) / name)


@contextmanager
def loading_with(model: TextModel | None) -> Iterator[None]:
    """Give this text model to every column encoder that is loaded meanwhile."""
    token = _of_file.set(model)
    try:
        yield
    finally:
        _of_file.reset(token)


def _encoded(encoder: Any, texts: list[str]) -> Array:
    return encoder.encode(texts, normalize_embeddings=True, show_progress_bar=False)
