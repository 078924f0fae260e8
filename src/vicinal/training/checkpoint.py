"""Where a job has got to, kept so that it can stop at Ctrl-C, and go on after that or a crash."""

import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from functools import cache
from pathlib import Path

from torch import Tensor

from vicinal import scratch
from vicinal.errors import InputError
from vicinal.files import replacing
from vicinal.io import ranks
from vicinal.modelfile import DAMAGE, SavedModel, damaged, read_model, write_model
from vicinal.options import Training

SECONDS_BETWEEN_SAVES = 5.0
_MOST_TIME_SAVING = 0.02


@dataclass
class History:
    training: list[float] = field(default_factory=list)
    validation: list[float] = field(default_factory=list)
    best_epoch: int = 0  # counting from 1
    out_of_time: bool = False
    is_finished: bool = False

    def end_epoch(self, epoch: int, settings: Training, is_late: bool) -> None:
        is_stale = 0 < settings.patience <= epoch - self.best_epoch
        self.is_finished = is_stale or epoch >= settings.epochs
        self.out_of_time = is_late and not self.is_finished


@dataclass
class Run:
    """The training of one network."""

    history: History = field(default_factory=History)
    best: dict[str, Tensor] = field(default_factory=dict)
    live: dict[str, Tensor] = field(default_factory=dict)  # all that the next epoch depends on


class Checkpoint:
    """A job's networks, by name."""

    def __init__(self, path: Path | None = None, signature: Callable[[], str] = str) -> None:
        """`signature` differs for any other data or options. With no `path`, nothing is kept."""
        self.path = path
        self._signature = cache(signature)
        self.stopped_early = self._stop_wanted = False
        self._runs: dict[str, Run] = {}
        self._begun = False
        self._due = time.monotonic() + SECONDS_BETWEEN_SAVES

    def exists(self) -> bool:
        """Only rank 0 reads and writes the file, so hosts need share no disk."""
        return ranks.agreed(self.path is not None and self.path.exists())

    def load(self) -> None:
        assert self.path is not None
        (manifest, tensors), *_ = scratch.map_parts(
            lambda path: read_model(path, "checkpoint"), [self.path]
        )
        if manifest.get("signature") != self._signature():
            raise InputError(
                f"{self.path} is from other data or options. Repeat them, or drop --resume."
            )
        try:
            self._runs = {name: Run(History(**each)) for name, each in manifest["runs"].items()}
            for path, tensor in tensors.items():
                name, part, key = path.split("/", 2)
                getattr(self._runs[name], part)[key] = tensor
        except DAMAGE as error:
            raise damaged(self.path) from error

    def run(self, name: str) -> Run:
        self._begun = True
        return self._runs.setdefault(name, Run())

    def save_if_due(self) -> None:
        if ranks.rank() == 0 and time.monotonic() >= self._due:
            self._save()

    def should_stop(self) -> bool:
        """Whether to skip the work that comes next."""
        if not self.stopped_early and any(ranks.gathered(self._stop_wanted)):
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
        histories = {name: asdict(run.history) for name, run in self._runs.items()}
        manifest = {"signature": self._signature(), "runs": histories}
        tensors = {
            f"{name}/{part}/{key}": tensor
            for name, run in self._runs.items()
            for part in ("best", "live")
            for key, tensor in getattr(run, part).items()
        }
        with replacing(self.path) as file:
            write_model(SavedModel(manifest, tensors), file, "checkpoint")
        now = time.monotonic()
        self._due = now + max(SECONDS_BETWEEN_SAVES, (now - started) / _MOST_TIME_SAVING)

    @contextmanager
    def minding_ctrl_c(self) -> Iterator[None]:
        """Once training has begun, the first Ctrl-C stops at the end of an epoch."""

        def on_interrupt(*_: object) -> None:
            if self._stop_wanted or not self._begun:
                raise KeyboardInterrupt
            self._stop_wanted = True

        is_ours = threading.current_thread() is threading.main_thread()
        if not is_ours or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
            yield
            return
        signal.signal(signal.SIGINT, on_interrupt)
        try:
            yield
        finally:
            signal.signal(signal.SIGINT, signal.default_int_handler)
