"""The compiled searches and summaries of streams, against plain versions."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from vicinal.data.database.moments import DAY
from vicinal.data.database.streams import Stream
from vicinal.features.database.statistics import OF_ROWS, OF_VALUES, Histories

WINDOW = 5 * DAY


def plain_statistics(ages, values):
    """`ages` are in windows, from the oldest entry on."""
    found = {f"count {span}": (ages < span).sum() for span in (0.25, 1, 2, 3, 6, 12, 48)}
    found |= {f"faded {span}": np.exp(-ages / span).sum() for span in (0.5, 2, 8)}
    found |= {"count all": len(ages), "count a year ago": ((ages >= 72.05) & (ages < 73.05)).sum()}
    for back in 1, 2, 5:
        found[f"age {back}"] = np.log1p(10 * ages[-back] if len(ages) >= back else 1e5)
    known = values[~np.isnan(values)]
    for name, span in {"1": 1, "3": 3, "12": 12, "all": np.inf}.items():
        within = values[(ages < span) & ~np.isnan(values)]
        found |= {
            f"sum {name}": within.sum(),
            f"mean {name}": within.mean() if len(within) else np.nan,
        }
    if len(known) == 0:
        return found | dict.fromkeys(["last", "most", "decayed 2"], np.nan)
    for half_life in 2, 6, 20:
        weights = 0.5 ** (np.arange(len(known)) / half_life)
        found[f"decayed {half_life}"] = np.average(known[::-1], weights=weights)
    recent = np.r_[values[-10:], known[-1]]
    found |= {"recent least": np.nanmin(recent), "recent most": np.nanmax(recent)}
    return found | {"last": known[-1], "most": known.max(), "deviation": known.std()}


@given(seed=st.integers(0, 999), rows=st.integers(0, 120))
def test_statistics(seed, rows):
    random = np.random.default_rng(seed)
    owners = random.integers(-1, 4, rows)
    times = DAY * random.integers(400, size=rows)
    values = np.where(random.random(rows) < 0.3, np.nan, random.normal(size=rows))
    asked = np.repeat(np.arange(-1, 5), 3)
    now = DAY * np.sort(random.integers(420, size=(6, 3))).ravel()

    histories = Histories(Stream.of(owners, times, 5), asked, now, WINDOW)
    found = dict(
        zip(OF_VALUES, histories.of_values(values[histories.rows], OF_VALUES), strict=True)
    )
    found |= {name: histories.of_rows(name) for name in OF_ROWS}
    for place, (owner, time) in enumerate(zip(asked, now, strict=True)):
        own = np.flatnonzero((owners == owner) & (owner >= 0) & (times <= time))
        own = own[times[own].argsort(kind="stable")]
        for name, value in plain_statistics((time - times[own]) / WINDOW, values[own]).items():
            np.testing.assert_allclose(found[name][place], value, atol=1e-4, err_msg=name)
