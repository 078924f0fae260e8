"""What the service is started with."""

from dataclasses import dataclass, field
from typing import Any

TOKEN_VARIABLE = "VICINAL_TOKEN"


@dataclass(frozen=True, kw_only=True)
class Limits:
    max_bytes: int = 4_000_000  # This is the size of a request's body.
    max_rows: int = 10_000  # This bounds the rows of a request, and those of its answer.
    max_queue: int = 32  # Each worker has at most this many requests in hand.


@dataclass(frozen=True, kw_only=True)
class ServiceOptions:
    """Every value can be written as JSON, which is how the workers get them."""

    model: str
    nodes: list[str] | None = None
    edges: list[str] | None = None
    database: str | None = None
    # These are the other arguments of `Predictor.hold`, with the columns' names under "columns".
    holding: dict[str, Any] = field(default_factory=dict)
    limits: Limits = Limits()
    workers: int = 1
