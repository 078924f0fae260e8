"""Runs `vicinal serve` until a test is done with it."""

import os
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import httpx


@contextmanager
def serving(arguments, **environment):
    """Give the process and its address, once it is healthy."""
    command = [sys.executable, "-m", "vicinal", "serve", *arguments]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, text=True, env=os.environ | environment
    ) as process:
        try:
            url = process.stdout.readline().split()[-1]
            while not _is_healthy(url):
                assert process.poll() is None
                time.sleep(0.1)
            yield process, url
        finally:
            process.terminate()


def _is_healthy(url):
    with suppress(httpx.ConnectError):
        return httpx.get(f"{url}/health", timeout=120).is_success
    return False
