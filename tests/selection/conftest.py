import pytest

from vicinal.training import loop


@pytest.fixture
def epoch_clock(monkeypatch):
    """A clock that stands still, except that each epoch of a network takes a second."""
    now, real = [0.0], loop._epoch

    def epoch(*arguments):
        now[0] += 1
        return real(*arguments)

    monkeypatch.setattr(loop, "_epoch", epoch)
    monkeypatch.setattr("time.monotonic", lambda: now[0])
    return lambda: now[0]
