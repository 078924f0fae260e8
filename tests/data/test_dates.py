"""Times that are written as text keep their fractions of a second."""

from datetime import datetime

import polars as pl
import pytest

from vicinal.data.dates import as_moments, date_format
from vicinal.data.table import Table


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2024-03-31 10:20:30", "2024-03-31 10:20:30"),
        ("2024-03-31 10:20:30.5", "2024-03-31 10:20:30.500000"),
        ("2024-03-31T10:20:30.012Z", "2024-03-31 10:20:30.012000"),
        ("2024-03-31 10:20:30.000001", "2024-03-31 10:20:30.000001"),
        ("2024-03-31 10:20:30.123456789", "2024-03-31 10:20:30.123456"),
        ("2024-03-31T10:20:30.25-00:30", "2024-03-31 10:50:30.250000"),
        ("31/03/2024 1:20:30.75 pm", "2024-03-31 13:20:30.750000"),
        ("31 March 2024 12:20:30.1 am", "2024-03-31 00:20:30.100000"),
        ("2024-03-31 10:20.5", "2024-03-31 10:20:00"),
    ],
)
def test_fractions_of_a_second_are_kept(text, expected):
    table = Table(pl.DataFrame({"time": [text, None]}), "times")
    moments = as_moments(table, "time", date_format(table, "time"))
    assert moments.to_list() == [datetime.fromisoformat(expected), None]
