"""Feature and label columns."""

import datetime
import json

import numpy as np
import polars as pl
import pytest

from vicinal import InputError
from vicinal.data.cells import as_numbers
from vicinal.data.dates import as_moments, date_format
from vicinal.data.labels import read_label
from vicinal.data.table import Table
from vicinal.features.columns import ColumnEncoders
from vicinal.notes import Notes


def table(**columns):
    return Table(pl.DataFrame(columns), "nodes.csv")


def fitted(source, rows=None):
    """Encoders that have been through JSON."""
    rows = np.arange(len(source)) if rows is None else np.array(rows)
    encoders = ColumnEncoders.fit(source, source.columns, rows, Notes())
    return ColumnEncoders.load(json.loads(json.dumps(encoders.state(), allow_nan=False)))


def test_blanks_and_unseen_values_are_filled_from_training_rows():
    encoders = fitted(
        table(age=["10", "", "30", "900"], colour=["red", "", "blue", "pink"]), [0, 1, 2]
    )
    numbers, colours = encoders.encoders
    assert (numbers.fill, sorted(colours.values)) == ([20], ["", "blue", "red"])
    x = encoders.encode(table(colour=["green", "RED"], age=["", "20"]), Notes())
    assert x.tolist() == [[0, 1, 0, 0, 0], [0, 0, 0, 0, 1]]


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        ([True, False, None], "number"),
        (["yes", "No", ""], "number"),
        (["1.5", "NA", "?"], "number"),
        ([5, 5, 5], "number"),
        ([1e300, -1e300, float("nan")], "number"),
        (["01234", "90210", "01234"], "category"),
        (["red", "blue", None], "category"),
        (["2024-02-29", None, "2023-12-31T10:00:00Z"], "date"),
        ([datetime.date(2020, 1, 1), None], "date"),
        (["the cat sat", "the dog ran", None], "text"),
        (["drama|crime", "drama", "comedy"], "text"),
        ([[1, 5], [], None], "text"),
    ],
)
def test_each_kind_of_column_gives_finite_numbers(cells, kind):
    source = table(column=cells)
    encoders = fitted(source)
    assert [encoder.kind for encoder in encoders.encoders] == [kind]
    assert np.isfinite(encoders.encode(source, Notes())).all()


@pytest.mark.parametrize(
    ("cells", "reason"),
    [
        (list(range(30)), "row numbers"),
        ([f"user{k}" for k in range(30)], "identifiers"),
        (["train", "test"], "--split-column"),
    ],
)
def test_columns_left_out_are_named(cells, reason, caplog):
    assert fitted(table(column=cells)).encoders == []
    assert reason in caplog.text


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,5", "1.200,25", "3"], [1.5, 1200.25, 3]),
        (["1,200.5", "1,200", "−2"], [1200.5, 1200, -2]),
        (["5%", " 1e2 "], [5, 100]),
        (["１．５", "2.5-"], [1.5, -2.5]),
    ],
)
def test_numbers_as_people_write_them(cells, expected):
    assert as_numbers(table(x=cells), "x", "").tolist() == expected


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ([*map(str, range(5, 45)), "4O"], "row 41, column 'x': '4O' is not a number"),
        ([1.0, float("inf")], "row 2, column 'x': inf is not a finite"),
        (["1,200", "3"], "could be a decimal or thousands"),
        (["01/02/2020", "03/04/2021"], "could be day or month first"),
        (["2020-01-31", "2020-02-31"], "'2020-02-31' is not a date"),
    ],
)
def test_doubtful_cells_are_refused(cells, message):
    with pytest.raises(InputError, match=message):
        fitted(table(x=cells))


@pytest.mark.parametrize(
    "cells", [["31/01/2020", "02/03/2020 1:30 pm"], ["1/31/20", "2020-03-02T14:30:00+01:00"]]
)
def test_a_column_settles_the_order_of_its_dates(cells):
    source = table(x=cells)
    moments = as_moments(source, "x", date_format(source, "x")).to_list()
    assert moments == [datetime.datetime(2020, 1, 31), datetime.datetime(2020, 3, 2, 13, 30)]


@pytest.mark.parametrize(
    ("cells", "stated", "classes"),
    [
        (["b", "a", "", "NA"], None, ["a", "b"]),
        (["Yes", "yes", "Yes", "no"], None, ["Yes", "no"]),
        (["\u00e9", "\u00e9", "e\u0301", "a"], None, ["a", "\u00e9"]),
        (["10", "2", "2.0", None], None, [2, 10]),
        ([0.0, 1.0, float("nan")], None, [0, 1]),
        (["01", "1", "01"], None, ["01", "1"]),
        ([True, False, None], None, [False, True]),
        ([0.5, 1.5, 2.5], None, None),
        ([0.5, 1.5, 2.5], "class", [0.5, 1.5, 2.5]),
        ([1, 2, 3] * 9, "number", None),
        (list(range(7, 700, 7)), None, None),
    ],
)
def test_classes_or_numbers(cells, stated, classes):
    assert read_label(table(y=cells), "y", stated, Notes()).classes == classes


@pytest.mark.parametrize(
    ("cells", "message"),
    [(["", "NA"], "is blank"), (["a", "a"], "one class"), (list("abcdefghijklmnopqrstu"), "many")],
)
def test_labels_that_cannot_be_learnt(cells, message):
    with pytest.raises(InputError, match=message):
        read_label(table(y=cells), "y", None, Notes())


def test_month_names_and_spaced_thousands():
    days = ["5 Jan 2021", "05-jan-21", "January 5th, 2021", "Jan. 5, 2021 0:00", "2021-01-05"]
    amounts = ["1 234,5", "1\u00a0234,5", "1'234,5", "1234,5", "1\u202f234,50"]
    table = Table(pl.DataFrame({"day": days, "amount": amounts}), "t")
    moments = as_moments(table, "day", date_format(table, "day"))
    assert set(moments.dt.strftime("%F %R")) == {"2021-01-05 00:00"}
    assert set(as_numbers(table, "amount", "")) == {1234.5}
