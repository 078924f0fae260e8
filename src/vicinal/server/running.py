"""Starts the service in one process or several, and stops it."""

import gc
import ipaddress
import json
import multiprocessing
import os
import signal
import socket
import sys
import tempfile
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from dataclasses import asdict
from typing import Any

import torch
import uvicorn
from fastapi import FastAPI

from vicinal.errors import InputError
from vicinal.notes import log
from vicinal.registry import MODELS
from vicinal.server.app import make_app
from vicinal.server.metrics import FOLDER_VARIABLE
from vicinal.server.options import TOKEN_VARIABLE, Limits, ServiceOptions
from vicinal.server.service import Service

_OPTIONS_VARIABLE = "VICINAL_SERVICE_OPTIONS"
_SECONDS_TO_FINISH = 60  # After SIGTERM, requests in hand have this long.
_SECONDS_TO_ANSWER_PARENT = 300  # A worker that is loading a large graph may be slow to.


def serve(options: ServiceOptions, host: str, port: int) -> None:
    """Return once a signal has stopped the service. It listens only after it is warm."""
    token = _token()
    address, port = _free_address(host, port)
    if token is None and not ipaddress.ip_address(address).is_loopback:
        log.warning(
            f"Anyone who can reach {host} can use this model and read its predictions. "
            f"To require a token, set {TOKEN_VARIABLE}."
        )
    # uvicorn finishes its requests and then raises the signal again, which this makes a clean exit.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    service = Service(options)  # Even with workers, bad tables are thus refused once and clearly.
    shown = f"[{host}]" if ":" in host else host
    announcement = f"Serving {options.model} on http://{shown}:{port}"
    threading.Thread(target=_announce, args=(announcement, address, port), daemon=True).start()
    settings: dict[str, Any] = {
        "host": address,
        "port": port,
        "access_log": False,
        "log_level": "warning",
        "timeout_graceful_shutdown": _SECONDS_TO_FINISH,
    }
    if options.workers == 1:
        uvicorn.run(_settled(make_app(service, token)), **settings)
        return
    _check_registered_in_workers(service)
    del service
    gc.collect()
    with tempfile.TemporaryDirectory() as folder:
        os.environ[FOLDER_VARIABLE] = folder
        os.environ[_OPTIONS_VARIABLE] = json.dumps(asdict(options))
        uvicorn.run(
            f"{__name__}:worker_app",
            factory=True,
            workers=options.workers,
            timeout_worker_healthcheck=_SECONDS_TO_ANSWER_PARENT,
            **settings,
        )


def _check_registered_in_workers(service: Service) -> None:
    """A worker is a new process, which has only what importing the main script registers."""
    members = service.model.ensemble.members
    specs = [member.estimator.settings.spec for member in members]
    for name in {spec.name for spec in specs if spec.registered_as}:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as trial:
            is_known = trial.submit(_is_registered, name).result()
        if not is_known:
            raise InputError(
                f"The workers would not know the model {name!r}. Each imports your script, so "
                'register it outside `if __name__ == "__main__"`.'
            )


def _is_registered(name: str) -> bool:
    return name in MODELS


def worker_app() -> FastAPI:
    """Each worker loads its own copy, and takes its share of the cores."""
    given = json.loads(os.environ[_OPTIONS_VARIABLE])
    options = ServiceOptions(**given | {"limits": Limits(**given["limits"])})
    torch.set_num_threads(max(torch.get_num_threads() // options.workers, 1))
    log.disabled = True  # The parent has said all that loading says.
    service = Service(options)
    log.disabled = False
    return _settled(make_app(service, _token()))


def _announce(text: str, address: str, port: int) -> None:
    """Print once the service takes a connection, which with workers is well after it starts."""
    own = ipaddress.ip_address(address)
    if own.is_unspecified:
        address = "127.0.0.1" if own.version == 4 else "::1"
    while True:
        with suppress(OSError), socket.create_connection((address, port), timeout=1):
            break
        time.sleep(0.05)
    print(text, flush=True)


def _settled(app: FastAPI) -> FastAPI:
    """Collect the garbage of requests promptly, and never look at what was loaded again."""
    gc.collect()
    gc.freeze()
    gc.set_threshold(2000)
    return app


def _token() -> str | None:
    token = os.environ.get(TOKEN_VARIABLE)
    if token is not None and not (token.strip() and token.isascii()):
        raise InputError(f"{TOKEN_VARIABLE} is blank, or is not ASCII. Correct it, or unset it.")
    return token and token.strip()


def _free_address(host: str, port: int) -> tuple[str, int]:
    """Try the address before the slow work of loading. Port 0 is any free one."""
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        with socket.create_server(address, family=family) as trial:
            return trial.getsockname()[:2]
    except OSError as error:
        raise InputError(f"Cannot listen on {host}, port {port}: {error.strerror}.") from error
