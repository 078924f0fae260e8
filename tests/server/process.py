"""Runs `vicinal serve` until a test is done with it."""

import os
import subprocess
import sys
from contextlib import contextmanager

import httpx


@contextmanager
def serving(arguments, **environment):
    """Give the process and its address, which must be healthy as soon as it is printed."""
    command = [sys.executable, "-m", "vicinal", "serve", *arguments]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, text=True, env=os.environ | environment
    ) as process:
        try:
            url = process.stdout.readline().split()[-1]
            assert httpx.get(f"{url}/health", timeout=60).is_success
            yield process, url
        finally:
            process.terminate()
