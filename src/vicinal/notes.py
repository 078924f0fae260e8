"""Notes tell the user what was chosen, merged or ignored on their behalf."""

import logging
from enum import Enum, auto

log = logging.getLogger("vicinal")

_WARNING = "Warning: "
_KIND = "note_kind"


class Kind(Enum):
    """How much a note matters. It decides whether the command line prints it without --verbose."""

    MAIN = auto()  # It is always printed.
    MINOR = auto()  # The first few are printed, and the others are counted.
    DETAIL = auto()  # It is not printed.


class Notes:
    """This class logs each distinct note and keeps it for the report, unless it is `quiet`.

    Notes that are not `logged` are only kept.
    """

    def __init__(self, *, quiet: bool = False, logged: bool = True) -> None:
        self.lines: list[str] = []
        self.is_quiet = quiet
        self._is_logged = logged

    def say(self, text: str) -> None:
        """Record what was read, or anything that changes the user's data."""
        self._add(logging.INFO, text, text)

    def minor(self, text: str) -> None:
        """Record what became of some columns. Wide tables and databases have many such notes."""
        self._add(logging.INFO, text, text, Kind.MINOR)

    def detail(self, text: str) -> None:
        """Record how the work was done. This must never be a change to the user's data."""
        self._add(logging.INFO, text, text, Kind.DETAIL)

    def progress(self, text: str) -> None:
        """Announce the next stage of the work. This is no note, so it is not kept."""
        if self._is_logged and not self.is_quiet:
            log.info(text)

    def warn(self, text: str) -> None:
        """Record something that may be a mistake."""
        self._add(logging.WARNING, text, _WARNING + text)

    def _add(self, level: int, text: str, line: str, kind: Kind = Kind.MAIN) -> None:
        if not self.is_quiet and line not in self.lines:
            if self._is_logged:
                log.log(level, text, extra={_KIND: kind})
            self.lines.append(line)


def kind_of(record: logging.LogRecord) -> Kind:
    return getattr(record, _KIND, Kind.MAIN)


def warnings_and_rest(lines: list[str]) -> tuple[list[str], list[str]]:
    """Split notes into the warnings, without their prefix, and the others."""
    warnings = [line.removeprefix(_WARNING) for line in lines if line.startswith(_WARNING)]
    others = [line for line in lines if not line.startswith(_WARNING)]
    return warnings, others


def count(number: int, noun: str) -> str:
    """Return a phrase such as "1 edge" or "2,000 edges"."""
    plural = f"{noun}es" if noun.endswith("s") else f"{noun}s"
    return f"{number:,} {noun if number == 1 else plural}"
