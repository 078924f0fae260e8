"""Prints whatever the console's encoding, and whether or not anyone is still reading."""

import codecs
import io
import logging
import os
import sys
from typing import TextIO

_IN_ASCII = {"→": "->", "±": "+/-", "×": "x", "²": "2", "−": "-"}
_ERROR_HANDLER = "vicinal-ascii"


class NotePrinter(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = "Warning: " if record.levelno >= logging.WARNING else ""
        print_note(prefix + record.getMessage())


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
