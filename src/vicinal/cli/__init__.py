"""The command line. It only parses and prints, and imports PyTorch only once a command runs."""

import gc
import io
import logging
import os
import sys
from contextlib import redirect_stdout

from vicinal.cli.commands import app
from vicinal.cli.console import allow_any_character, print_note, printer
from vicinal.errors import InputError
from vicinal.io import launch


def main() -> None:
    """Run the command line on `sys.argv`. A script may call this after it registers its models."""
    # PyTorch and Numba create a million long-lived objects. Scanning them for garbage, during the
    # imports and again at exit, would take a fifth of a small job's time.
    gc.set_threshold(200_000)
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")  # PyTorch then asks for huge pages.
    allow_any_character()
    log = logging.getLogger("vicinal")
    log.addHandler(printer)
    is_silent = not launch.is_main_process()  # It would repeat what the main process prints.
    log.setLevel(logging.ERROR if is_silent else logging.INFO)
    try:
        with redirect_stdout(io.StringIO() if is_silent else sys.stdout):
            app(prog_name="vicinal")
    except InputError as error:
        print_note(f"Error: {error}")
        sys.exit(2)
    finally:
        log.removeHandler(printer)
        gc.freeze()
