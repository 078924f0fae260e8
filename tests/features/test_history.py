"""Running sums of events agree with sums over the events themselves."""

import numpy as np
import pytest

from vicinal.features.history import EventStream


def test_totals_against_their_definition():
    random = np.random.default_rng(0)
    keys = 3 * random.integers(5, size=80)
    times = random.permutation(80).astype(float)
    values = random.normal(size=(80, 2))
    asked = random.integers(16, size=200)
    limits = random.integers(-2, 90, size=200).astype(float)
    totals = EventStream(keys, times, values, span=80).totals(asked, limits)

    for query, (key, limit) in enumerate(zip(asked, limits, strict=True)):
        own = np.flatnonzero((keys == key) & (times <= limit))
        weights = np.exp((times[own] - limit) / np.array([[np.inf], [20], [2], [0.2]]))
        assert totals.counts[query] == pytest.approx(weights.sum(1), abs=1e-5)
        assert totals.sums[query] == pytest.approx(weights @ values[own], abs=1e-5)
        last = values[own[times[own].argmax()]] if len(own) else [0, 0]
        assert totals.last_values[query] == pytest.approx(last)
        assert (totals.recency[query] > 0) == (len(own) > 0)


def test_a_stream_with_no_events():
    stream = EventStream(np.empty(0, int), np.empty(0), np.empty((0, 1)), span=1)
    assert not stream.features(np.arange(3), np.ones(3)).any()
