"""The service's figures, for Prometheus."""

import os

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    ProcessCollector,
    generate_latest,
    multiprocess,
)

# If this names a folder, the client library adds up the figures of several workers there.
FOLDER_VARIABLE = "PROMETHEUS_MULTIPROC_DIR"

_SECONDS = 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 30


class Metrics:
    def __init__(self) -> None:
        self._registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.requests = Counter(
            "vicinal_requests", "Requests to /predict, by status.", ["status"], registry=registry
        )
        self.seconds = Histogram(
            "vicinal_request_seconds",
            "The time to answer a request to /predict, with its wait in the queue.",
            buckets=_SECONDS,
            registry=registry,
        )
        self.predictions = Counter("vicinal_predictions", "Rows predicted.", registry=registry)
        self.in_hand = Gauge(
            "vicinal_requests_in_hand",
            "Requests that are waiting or being answered.",
            multiprocess_mode="livesum",
            registry=registry,
        )
        self.drift = Gauge(
            "vicinal_drifting_measures",
            "The ways in which recent requests are unlike the training tables.",
            multiprocess_mode="livemax",
            registry=registry,
        )

    def text(self) -> bytes:
        if FOLDER_VARIABLE not in os.environ:
            return generate_latest(self._registry)
        of_all_workers = CollectorRegistry()
        multiprocess.MultiProcessCollector(of_all_workers)
        return generate_latest(of_all_workers)
