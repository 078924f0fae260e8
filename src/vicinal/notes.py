"""Notes tell the user what was chosen, merged or ignored on their behalf."""

import logging

log = logging.getLogger("vicinal")

_WARNING = "Warning: "


class Notes:
    """This class logs each distinct note and keeps it for the report, unless it is `quiet`.

    Notes that are not `logged` are only kept.
    """

    def __init__(self, *, quiet: bool = False, logged: bool = True) -> None:
        self.lines: list[str] = []
        self.is_quiet = quiet
        self._is_logged = logged

    def say(self, text: str) -> None:
        """Record something that the user may want to know."""
        self._add(logging.INFO, text, text)

    def warn(self, text: str) -> None:
        """Record something that may be a mistake."""
        self._add(logging.WARNING, text, _WARNING + text)

    def _add(self, level: int, text: str, line: str) -> None:
        if not self.is_quiet and line not in self.lines:
            if self._is_logged:
                log.log(level, text)
            self.lines.append(line)


def warnings_and_rest(lines: list[str]) -> tuple[list[str], list[str]]:
    """Split notes into the warnings, without their prefix, and the others."""
    warnings = [line.removeprefix(_WARNING) for line in lines if line.startswith(_WARNING)]
    others = [line for line in lines if not line.startswith(_WARNING)]
    return warnings, others


def count(number: int, noun: str) -> str:
    """Return a phrase such as "1 edge" or "2,000 edges"."""
    plural = f"{noun}es" if noun.endswith("s") else f"{noun}s"
    return f"{number:,} {noun if number == 1 else plural}"
