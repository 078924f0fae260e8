"""The command line. It only parses and prints, and imports PyTorch only once a command runs."""

import gc
import io
import logging
import os
import sys
from contextlib import redirect_stdout

from vicinal.cli.commands import app
from vicinal.errors import InputError
from vicinal.io import launch


class _NotePrinter(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = "Warning: " if record.levelno >= logging.WARNING else ""
        # The stream is looked up each time, since a progress bar replaces it while shown.
        print(prefix + record.getMessage(), file=sys.stderr)


def main() -> None:
    # PyTorch and Numba create a million long-lived objects. Scanning them for garbage, during the
    # imports and again at exit, would take a fifth of a small job's time.
    gc.set_threshold(200_000)
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")  # PyTorch then asks for huge pages.
    log = logging.getLogger("vicinal")
    handler = _NotePrinter()
    log.addHandler(handler)
    is_silent = not launch.is_main_process()  # It would repeat what the main process prints.
    log.setLevel(logging.ERROR if is_silent else logging.INFO)
    try:
        with redirect_stdout(io.StringIO() if is_silent else sys.stdout):
            app(prog_name="vicinal")
    except InputError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
    finally:
        log.removeHandler(handler)
        gc.freeze()
