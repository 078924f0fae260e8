"""The routes, and the guards in front of them."""

import asyncio
import secrets
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from typing import Annotated, Any

from fastapi import Depends, FastAPI, HTTPException, Request, Response
from fastapi.responses import JSONResponse
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from prometheus_client import CONTENT_TYPE_LATEST
from starlette.requests import ClientDisconnect

import vicinal
from vicinal.server import documenting
from vicinal.server.faults import RequestError
from vicinal.server.metrics import Metrics
from vicinal.server.service import Service

_CLIENT_LEFT = 499  # This status is counted, but nobody receives it.


class Queue:
    """One thread predicts, so that the event loop is always free to refuse and to report health."""

    def __init__(self, service: Service, metrics: Metrics) -> None:
        self._service = service
        self._metrics = metrics
        self._thread = ThreadPoolExecutor(1, "predict")
        self._turn = asyncio.Lock()
        self._in_hand = 0

    async def answer(self, request: Request) -> Response:
        text = await _body_of(request, self._service.limits.max_bytes)
        if self._in_hand >= self._service.limits.max_queue:
            raise HTTPException(503, "The service is busy. Try again.", {"Retry-After": "1"})
        body = self._service.check(text)
        self._in_hand += 1
        try:
            with self._metrics.in_hand.track_inprogress():
                async with self._turn:
                    if await request.is_disconnected():
                        raise ClientDisconnect
                    work = self._thread.submit(self._service.answer, body)
                    answer, rows = await asyncio.wrap_future(work)
        finally:
            self._in_hand -= 1
        self._metrics.predictions.inc(rows)
        self._metrics.drift.set(self._service.drifting_measures)
        return Response(answer, media_type="application/json")


async def _body_of(request: Request, most: int) -> bytes:
    """Refuse a body by its stated length, or else as soon as too much of it has arrived."""
    too_large = RequestError(413, ([], f"The body has more than the limit of {most:,} bytes."))
    if int(request.headers.get("content-length", 0)) > most:
        raise too_large
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > most:
            raise too_large
    return bytes(body)


def make_app(service: Service, token: str | None) -> FastAPI:
    """With a token, every route but /health needs it. The OpenAPI document has real ids in it."""
    record = service.model.record
    holder = service.model.holder
    metrics = Metrics()
    queue = Queue(service, metrics)
    app = FastAPI(
        title=f"Vicinal: {record['task']} predictions",
        description=f"A model from `vicinal fit {record['task']} --model {record['model']}`.",
        version=vicinal.__version__,
        openapi_url=None if token else "/openapi.json",
        redoc_url=None,
    )
    guards = [Depends(_token_check(token, metrics))] if token else []

    @app.get("/health")
    async def health() -> dict[str, Any]:
        """Say that the service is ready, what it serves, and within which limits."""
        return {
            "status": "ok",
            "task": record["task"],
            "model": record["model"],
            "hops": holder.hops if holder else None,
            "limits": asdict(service.limits),
        }

    @app.post(
        "/predict",
        dependencies=guards,
        responses=documenting.responses(service),
        openapi_extra={"requestBody": documenting.request_body(service.form)},
    )
    async def predict(request: Request) -> Response:
        """Predict ids, pairs or new rows. No request changes what the service holds."""
        start = time.perf_counter()
        status = 500
        try:
            response = await queue.answer(request)
            status = response.status_code
        except RequestError as error:
            status = error.status
            response = JSONResponse({"detail": error.detail}, status)
        except ClientDisconnect:
            status = _CLIENT_LEFT
            response = Response(status_code=status)
        except HTTPException as error:
            status = error.status_code
            raise
        finally:
            metrics.requests.labels(status).inc()
            metrics.seconds.observe(time.perf_counter() - start)
        return response

    @app.get("/metrics", dependencies=guards, include_in_schema=False)
    async def figures() -> Response:
        return Response(metrics.text(), media_type=CONTENT_TYPE_LATEST)

    if token:
        app.get("/openapi.json", dependencies=guards, include_in_schema=False)(app.openapi)
    return app


def _token_check(token: str, metrics: Metrics) -> Any:
    bearer = HTTPBearer(auto_error=False)

    async def check(given: Annotated[HTTPAuthorizationCredentials | None, Depends(bearer)]) -> None:
        if given is None or not secrets.compare_digest(given.credentials.encode(), token.encode()):
            metrics.requests.labels(401).inc()
            raise HTTPException(401, "Give the service's token.", {"WWW-Authenticate": "Bearer"})

    return check
