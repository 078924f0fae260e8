"""A column's kind follows most of its cells, and a doubtful guess is named in a warning."""

import datetime

import numpy as np
import polars as pl
import pytest
import torch

from vicinal import InputError
from vicinal.data.cells import as_numbers
from vicinal.data.dates import as_moments, date_format
from vicinal.data.labels import read_labels
from vicinal.data.lists import plain_types
from vicinal.data.table import Table
from vicinal.features.columns import ColumnEncoders, kind_of
from vicinal.notes import Notes, warnings_and_rest

VECTORS = np.random.default_rng(0).normal(size=(30, 12)).round(4)
AGES = [str(20 + 7 * k % 50) for k in range(100)]


def table(cells, name="x"):
    return Table(plain_types(pl.DataFrame({name: cells})), "t.csv", is_text=True)


def kind_and_warnings(cells, name="x"):
    notes = Notes()
    return kind_of(table(cells, name), name, notes), " ".join(warnings_and_rest(notes.lines)[0])


def labels_and_warnings(cells, stated=None):
    notes = Notes()
    labels = read_labels(table(cells), ["x"], [], stated, notes)
    return labels, " ".join(warnings_and_rest(notes.lines)[0])


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["12 kg", "3.5kg", "1,200.5 KG", "7"], [12, 3.5, 1200.5, 7]),
        (["$1,200.50", "-$3", "($4.25)", "$-5"], [1200.5, -3, -4.25, -5]),
        (["1.200,50 €", "3,5 €"], [1200.5, 3.5]),
        (["EUR 12", "EUR 1 500"], [12, 1500]),
        (["$172,000", "$95,500"], [172_000, 95_500]),
        (["1,250 kg", "980 kg"], [1250, 980]),
        (["1 day", "12 days"], [1, 12]),
        (["45 m2", "80 m2"], [45, 80]),
        (["-3 °C", "21.5 °C"], [-3, 21.5]),
    ],
)
def test_amounts_with_a_unit_are_numbers(cells, expected):
    assert kind_and_warnings(cells) == ("number", "")
    assert as_numbers(table(cells), "x", "").tolist() == expected


@pytest.mark.parametrize(
    "cells",
    [["p1", "p2"], ["1st", "2nd"], ["5k", "7k", "900"], ["3A", "3B"], ["3G", "4G"], ["(1)", "(2)"]],
)
def test_other_letters_beside_digits_are_no_unit(cells):
    assert kind_and_warnings(cells)[0] == "category"
    assert "units" not in kind_and_warnings(cells)[1]


def test_new_tables_are_read_as_the_training_table_was():
    def encoded(trained, given):
        notes = Notes()
        encoders = ColumnEncoders.fit(table(trained), ["x"], np.arange(2), Notes(quiet=True))
        x = ColumnEncoders.load(encoders.state()).encode(table(given), notes)
        return x[:, 0].tolist(), " ".join(notes.lines)

    assert encoded(["700.000,0", "900.000,0"], ["900.000"]) == ([1], "")
    assert encoded(["0,125", "0,375"], ["0.375"]) == ([1], "")
    assert encoded(["70%", "90%"], ["90%"]) == ([1], "")
    assert "percent sign" in encoded(["70%", "90%"], [0.9])[1]
    assert "percent sign" in encoded([0.7, 0.9], ["90%"])[1]


def test_units_are_never_mixed():
    mixed = [f"{age} {'km' if k % 3 else 'mi'}" for k, age in enumerate(AGES)]
    assert "mixes the units 'km', 'mi'" in kind_and_warnings(mixed)[1]
    encoders = ColumnEncoders.fit(table(["1 km", "2 km"]), ["x"], np.arange(2), Notes())
    with pytest.raises(InputError, match="is in 'mi', but the model learnt it in 'km'"):
        ColumnEncoders.load(encoders.state()).encode(table(["3 mi"]), Notes())


@pytest.mark.parametrize(
    ("cells", "kind", "warning"),
    [
        ([*AGES, "07"], "number", ""),
        ([str(10_000 + 7 * k % 50) for k in range(100)] + ["02134"], "category", ""),
        (["red", "blue"] * 50 + ["red;blue"], "category", ""),
        (["red", "blue", "red;blue"] * 30, "text", ""),
        (["1", "2", "3"] * 30 + ["five"], "category", "'five' in row 91"),
        (AGES + ["<5"] * 20, "category", "but for 20 cells"),
    ],
)
def test_a_few_odd_cells_do_not_flip_a_kind_unannounced(cells, kind, warning):
    found, said = kind_and_warnings(cells)
    assert (found, warning in said, bool(said)) == (kind, True, bool(warning))


@pytest.mark.parametrize("name", ["constructorId", "circuit_id", "driverid", "zip_code"])
def test_numbers_that_name_things_are_categories(name):
    assert kind_and_warnings(AGES, name)[0] == "category"


@pytest.mark.parametrize(
    "name", ["paid", "amount_paid", "is_valid", "lipid", "highest_bid", "LinesOfCode"]
)
def test_words_that_end_in_id_are_not_keys(name):
    assert kind_and_warnings(AGES, name)[0] == "number"


@pytest.mark.parametrize(
    "written",
    [
        str,
        repr,
        lambda v: str(list(v)),
        lambda v: str(v[None]),
        lambda v: repr(torch.tensor(v)),
        lambda v: str(tuple(v.tolist())),
        lambda v: "{" + ",".join(map(str, v)) + "}",
        lambda v: " ".join(map(str, v)),
        lambda v: ";".join(map(str, v)),
    ],
)
def test_vectors_as_programs_print_them(written):
    source = table([*map(written, VECTORS), "NA"])
    components = source.frame.select(source.without([])).to_numpy()
    np.testing.assert_allclose(components[:-1], VECTORS)
    assert np.isnan(components[-1]).all()
    assert source.without(source.find_all(["x"])) == []


def test_a_shortened_vector_is_named():
    assert (
        "'[0.1 ... 0.2]' in row 31" in kind_and_warnings([*map(str, VECTORS), "[0.1 ... 0.2]"])[1]
    )


def test_a_model_that_took_vectors_as_text_still_finds_them():
    as_text = Table(pl.DataFrame({"x": list(map(str, VECTORS))}), "t.csv")
    encoders = ColumnEncoders.fit(as_text, ["x"], np.arange(30), Notes(quiet=True))
    then, now = (encoders.encode(each, Notes()) for each in (as_text, table(as_text["x"])))
    assert then.shape[1] > 0
    assert abs(then - now).max() == 0


@pytest.mark.parametrize("pattern", ["%m/%d/%y", "%d.%m.%y", "%d-%b-%y", "%y-%m-%d"])
@pytest.mark.parametrize(("first_year", "step"), [(1995, 36), (1941, 61), (2021, 11)])
def test_two_digit_years_get_their_century(pattern, first_year, step):
    days = [datetime.datetime(first_year, 1, 13) + datetime.timedelta(step * k) for k in range(90)]
    source = table([day.strftime(pattern) for day in days])
    assert as_moments(source, "x", date_format(source, "x")).to_list() == days


def test_a_bar_in_one_name_makes_no_lists():
    (label,), said = labels_and_warnings(["News", "Sport", "Arts", "Food | Drink"] * 10)
    assert (label.classes, said) == (["Arts", "Food | Drink", "News", "Sport"], "")


def test_one_list_among_classes_is_asked_about():
    cells = ["a", "b", "c"] * 20 + ["a|b"]
    labels, said = labels_and_warnings(cells)
    assert (len(labels), "--label-type list" in said) == (1, True)
    assert [each.column for each in labels_and_warnings(cells, "list")[0]] == ["x_a", "x_b", "x_c"]


@pytest.mark.parametrize(
    ("cells", "warning"),
    [
        (["0", "1", "2"] * 40 + ["1.5"], "only because of the rare values 1.5"),
        ([str(k % 60) for k in range(300)], "could be a count"),
        (["10", "250", "1000"] * 20, "spread out like amounts"),
        ([str(100 + 37 * (k % 30)) for k in range(600)], "repeat like codes"),
        (["0", "1"] * 40 + ["unknown"], "'unknown' in row 81"),
    ],
)
def test_a_doubtful_type_of_label_gets_a_warning(cells, warning):
    assert warning in labels_and_warnings(cells)[1]
    assert warning not in labels_and_warnings(cells, "class")[1]


@pytest.mark.parametrize("cells", [["0", "1", "2"] * 20, AGES, ["1 star", "2 stars"] * 9])
def test_a_plain_label_gets_no_warning(cells):
    assert labels_and_warnings(cells)[1] == ""


def test_labels_with_a_unit():
    (price,), _ = labels_and_warnings([f"${age}.50" for age in AGES])
    (stars,), _ = labels_and_warnings(["1 star", "2 stars"] * 9)
    assert (price.values[0], stars.classes) == (20.5, ["1 star", "2 stars"])
