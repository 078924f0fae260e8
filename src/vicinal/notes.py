"""What was chosen, merged or ignored on the user's behalf."""

import logging

log = logging.getLogger("vicinal")

_WARNING = "Warning: "


class Notes:
    """Logs each note as it is made, and keeps it for the report."""

    def __init__(self, *, quiet: bool = False) -> None:
        self.lines: list[str] = []
        self._quiet = quiet

    def say(self, text: str) -> None:
        self._add(logging.INFO, text, text)

    def warn(self, text: str) -> None:
        self._add(logging.WARNING, text, _WARNING + text)

    def _add(self, level: int, text: str, line: str) -> None:
        if not self._quiet and line not in self.lines:
            log.log(level, text)
            self.lines.append(line)


def warnings_and_rest(lines: list[str]) -> tuple[list[str], list[str]]:
    warnings = [line.removeprefix(_WARNING) for line in lines if line.startswith(_WARNING)]
    return warnings, [line for line in lines if not line.startswith(_WARNING)]


def count(number: int, noun: str) -> str:
    plural = f"{noun}es" if noun.endswith("s") else f"{noun}s"
    return f"{number:,} {noun if number == 1 else plural}"
