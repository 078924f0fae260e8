"""What was chosen, merged or ignored on the user's behalf."""

import logging

log = logging.getLogger("vicinal")


class Notes:
    """Logs each note as it is made, and keeps it for the report."""

    def __init__(self) -> None:
        self.lines: list[str] = []

    def say(self, text: str) -> None:
        log.info(text)
        self.lines.append(text)

    def warn(self, text: str) -> None:
        log.warning(text)
        self.lines.append(f"Warning: {text}")


def count(number: int, noun: str) -> str:
    plural = f"{noun}es" if noun.endswith("s") else f"{noun}s"
    return f"{number:,} {noun if number == 1 else plural}"
