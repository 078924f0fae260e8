"""Keeps a job's progress, so that it can stop at Ctrl-C, and go on after that or a crash."""

import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from torch import Tensor

from vicinal import scratch
from vicinal.errors import InputError
from vicinal.io import ranks
from vicinal.options import Training
from vicinal.replacing import replacing
from vicinal.store.archive import read_checkpoint, write_checkpoint
from vicinal.store.records import CheckpointRecord, ProgressRecord

SECONDS_BETWEEN_SAVES = 5.0
_MOST_TIME_SAVING = 0.02


@dataclass
class History:
    """The losses of each epoch, and why training stopped."""

    training: list[float] = field(default_factory=list)
    validation: list[float] = field(default_factory=list)
    best_epoch: int = 0  # Epochs count from 1.
    out_of_time: bool = False
    is_finished: bool = False

    def end_epoch(self, epoch: int, settings: Training, is_late: bool) -> None:
        is_stale = 0 < settings.patience <= epoch - self.best_epoch
        self.is_finished = is_stale or epoch >= settings.epochs
        self.out_of_time = is_late and not self.is_finished


@dataclass
class Progress:
    """How far the training of one network has got."""

    history: History = field(default_factory=History)
    best: dict[str, Tensor] = field(default_factory=dict)  # These are the best epoch's weights.
    live: dict[str, Tensor] = field(default_factory=dict)  # The next epoch depends on these alone.

    def state(self, name: str) -> ProgressRecord:
        history = self.history
        return {
            "name": name,
            "history": {
                "training": history.training,
                "validation": history.validation,
                "best_epoch": history.best_epoch,
                "out_of_time": history.out_of_time,
                "is_finished": history.is_finished,
            },
            "best": self.best,
            "live": self.live,
        }

    @classmethod
    def load(cls, record: ProgressRecord) -> "Progress":
        stored = record["history"]
        history = History(
            training=stored["training"],
            validation=stored["validation"],
            best_epoch=stored["best_epoch"],
            out_of_time=stored["out_of_time"],
            is_finished=stored["is_finished"],
        )
        return cls(history, record["best"], record["live"])


class Checkpoint:
    """The progress of a job's networks, by name.

    Only rank 0 reads and writes the file, so the hosts need share no disk.
    """

    def __init__(self, path: Path | None = None, signature: Callable[[], str] = str) -> None:
        """`signature` differs for any other data or options. With no `path`, no file is kept."""
        self.path = path
        self.stopped_early = False
        self.is_from_format_1 = False  # Such a job keeps the split and the inputs that it had.
        self._signature = cache(signature)
        self._networks: dict[str, Progress] = {}
        self._has_begun = False
        self._is_stop_wanted = False
        self._next_save = time.monotonic() + SECONDS_BETWEEN_SAVES

    def exists(self) -> bool:
        return ranks.agreed(self.path is not None and self.path.exists())

    def load(self) -> None:
        assert self.path is not None
        (record,) = scratch.map_parts(read_checkpoint, [self.path])
        if record["signature"] != self._signature():
            raise InputError(
                f"{self.path} is from other data or options. Repeat them, or drop --resume."
            )
        self._networks = {each["name"]: Progress.load(each) for each in record["networks"]}
        self.is_from_format_1 = record.get("is_from_format_1", False)

    def progress(self, name: str) -> Progress:
        self._has_begun = True
        return self._networks.setdefault(name, Progress())

    def restart(self, name: str) -> Progress:
        del self._networks[name]
        return self.progress(name)

    def save_if_due(self) -> None:
        if time.monotonic() >= self._next_save:
            self._save()

    def should_stop(self) -> bool:
        """Say whether to skip the work that comes next, because of Ctrl-C."""
        if not self.stopped_early and any(ranks.gathered(self._is_stop_wanted)):
            self.stopped_early = True
            self._save()
        return self.stopped_early

    def discard(self) -> None:
        if self.path is not None:
            self.path.unlink(missing_ok=True)

    def _save(self) -> None:
        if self.path is None or ranks.rank():
            return
        started = time.monotonic()
        networks = [progress.state(name) for name, progress in self._networks.items()]
        record: CheckpointRecord = {
            "signature": self._signature(),
            "networks": networks,
            "is_from_format_1": self.is_from_format_1,
        }
        with replacing(self.path) as file:
            write_checkpoint(record, file)
        now = time.monotonic()
        self._next_save = now + max(SECONDS_BETWEEN_SAVES, (now - started) / _MOST_TIME_SAVING)

    @contextmanager
    def catching_ctrl_c(self) -> Iterator[None]:
        """Once training has begun, make the first Ctrl-C stop it at the end of an epoch."""

        def on_interrupt(*_: object) -> None:
            if self._is_stop_wanted or not self._has_begun:
                raise KeyboardInterrupt
            self._is_stop_wanted = True

        is_main_thread = threading.current_thread() is threading.main_thread()
        if not is_main_thread or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
            yield
            return
        signal.signal(signal.SIGINT, on_interrupt)
        try:
            yield
        finally:
            signal.signal(signal.SIGINT, signal.default_int_handler)
