"""Prints whatever the console's encoding, and whether or not anyone is still reading."""

import codecs
import io
import logging
import os
import sys
from typing import TextIO

from vicinal.notes import Kind, count, kind_of

_IN_ASCII = {"→": "->", "±": "+/-", "×": "x", "²": "2", "−": "-"}
_ERROR_HANDLER = "vicinal-ascii"
_MINOR_NOTES_PRINTED = 3


class NotePrinter(logging.Handler):
    """Prints the warnings and the main notes, or with --verbose, every note."""

    def __init__(self) -> None:
        super().__init__()
        self.start(is_verbose=False)

    def start(self, *, is_verbose: bool) -> None:
        """Begin a command."""
        self.is_verbose = is_verbose
        self._minor_notes = 0

    def emit(self, record: logging.LogRecord) -> None:
        kind = Kind.MAIN if self.is_verbose else kind_of(record)
        if kind is Kind.DETAIL:
            return
        if kind is Kind.MINOR:
            self._minor_notes += 1
            if self._minor_notes > _MINOR_NOTES_PRINTED:
                return
        prefix = "Warning: " if record.levelno >= logging.WARNING else ""
        print_note(prefix + record.getMessage())

    def finish(self) -> None:
        """Say how many minor notes were not printed."""
        unprinted = self._minor_notes - _MINOR_NOTES_PRINTED
        self._minor_notes = 0
        if unprinted > 0:
            notes = count(unprinted, "more note")
            print_note(
                f"--verbose prints {notes} on columns that are unused, filled in or encoded."
            )


printer = NotePrinter()


def print_note(text: str) -> None:
    """Print to standard error. If its reader has gone, the work goes on."""
    # The stream is looked up each time, since a progress bar replaces it while shown.
    try:
        print(text, file=sys.stderr, flush=True)
    except BrokenPipeError:
        discard_output(sys.stderr)


def discard_output(stream: TextIO) -> None:
    """Send what is still written to a closed pipe to the null device."""
    null = os.open(os.devnull, os.O_WRONLY)
    os.dup2(null, stream.fileno())
    os.close(null)


def allow_any_character() -> None:
    """Spell out the characters that the console's encoding lacks."""
    codecs.register_error(_ERROR_HANDLER, _spelt_in_ascii)
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors=_ERROR_HANDLER)


def _spelt_in_ascii(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeEncodeError)
    lacking = error.object[error.start : error.end]
    spelt = "".join(_IN_ASCII.get(character, character) for character in lacking)
    return spelt.encode("ascii", "backslashreplace").decode(), error.end
