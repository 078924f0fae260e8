"""How --time-column splits the rows, and what it tells the user."""

import datetime

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import vicinal
from tests.samples.market import KNOWS, PAID, market
from tests.samples.molecules import molecules
from vicinal import InputError

NODES, EDGES = market(is_typed=True)
QUICK = {"model": "sage", "epochs": 1, "hidden": 8, "baselines": False, "time_column": "day"}
LABELS = {"node": {"label": "risky"}, "edge": {"label": "disputed"}, "link": {}}


def fit(task, nodes=NODES, edges=EDGES, **options):
    return vicinal.fit(task, nodes=nodes, edges=edges, **LABELS[task] | QUICK | options)


def days_by_part(result, table):
    parts = result.predictions["split"][: len(table)]
    return [table["day"].filter(parts == name) for name in ("train", "validation", "test")]


def as_dates(tables):
    dates = pl.lit(datetime.date(2024, 1, 1)) + pl.duration(days="day")
    return {name: table.with_columns(day=dates) for name, table in tables.items()}


@pytest.mark.parametrize("task", LABELS)
def test_each_part_is_later_than_the_last_and_its_dates_are_printed(task):
    nodes, edges = as_dates(NODES), as_dates(EDGES)
    result = fit(task, nodes, edges)
    train, validation, test = days_by_part(
        result, nodes["person"] if task == "node" else edges[PAID]
    )
    assert train.max() < validation.min()
    assert validation.max() < test.min()
    for name, days in ("train", train), ("validation", validation), ("test", test):
        assert f"The {name} rows run from {days.min()} to {days.max()}." in result.notes


def test_unix_times_are_printed_as_dates_too():
    edges = EDGES[KNOWS].with_columns(day=1_700_000_000 + 86_400 * pl.col("day"))
    notes = " ".join(fit("link", None, edges).notes)
    assert "run from 1700000000 (Unix time for 2023-11-14) to" in notes


def test_the_hidden_rows_of_every_table_are_counted():
    result = fit("edge")
    end = days_by_part(result, EDGES[PAID])[1].max()
    counts = [int(note.split(" hid ")[1].split()[0]) for note in result.notes if " hid " in note]
    assert counts == [(table["day"] > end).sum() for table in [*NODES.values(), *EDGES.values()]]


def test_a_table_without_times_gets_a_warning():
    assert not any("no time" in note for note in fit("edge").notes)
    notes = fit("edge", edges=EDGES | {KNOWS: EDGES[KNOWS].drop("day")}).notes
    (warning,) = (note for note in notes if "no time" in note)
    assert "knows" in warning
    assert "could leak" in warning


def test_dates_in_one_table_and_numbers_in_another_are_refused():
    with pytest.raises(InputError, match="Write the times of all tables in the same way"):
        fit("edge", nodes=as_dates(NODES))


def test_a_given_split_is_kept_and_a_warning_says_if_it_runs_against_time():
    paid = EDGES[PAID]
    in_order = np.repeat(["train", "validation", "test"], [20, 20, 20])[paid["day"]]
    for parts, is_warned in (in_order, False), (in_order[::-1], True):
        result = fit(
            "edge", edges=EDGES | {PAID: paid.with_columns(part=parts)}, split_column="part"
        )
        assert result.predictions["split"].to_list() == parts.tolist()
        assert any("learns from later rows" in note for note in result.notes) == is_warned


@pytest.mark.parametrize("task", ["node", "edge"])
def test_a_saved_model_repeats_the_predictions_of_the_fit(task, tmp_path):
    result = fit(task, out=tmp_path)
    again = vicinal.load(tmp_path / "model.vicinal").predict(nodes=NODES, edges=EDGES)
    assert_frame_equal(again, result.predictions.drop("split"), abs_tol=1e-5)


@pytest.mark.parametrize("task", LABELS)
def test_a_prepared_graph_gives_the_same_fit(task, tmp_path):
    nodes, edges = as_dates(NODES), as_dates(EDGES)
    vicinal.prepare(nodes=nodes, edges=edges, out=tmp_path / "market")
    prepared = fit(task, None, tmp_path / "market")
    assert_frame_equal(prepared.predictions, fit(task, nodes, edges).predictions, abs_tol=1e-5)


def test_whole_graphs_are_split_by_time():
    graphs = molecules().with_columns(day=pl.int_range(pl.len()).shuffle(0) // 4)
    result = vicinal.fit("graph", graphs=graphs, label="polar", **QUICK)
    train, validation, test = days_by_part(result, graphs)
    assert train.max() < validation.min()
    assert validation.max() < test.min()
    assert f"The test rows run from {test.min()} to {test.max()}." in result.notes


@pytest.mark.parametrize("years", [3, 5, 10])
def test_each_part_gets_a_time_though_there_are_few(years):
    edges = EDGES[KNOWS].with_columns(day=2000 + pl.int_range(pl.len()) * years // pl.len())
    _, validation, test = days_by_part(fit("link", None, edges), edges)
    assert (set(validation), set(test)) == ({1998 + years}, {1999 + years})


@pytest.mark.parametrize("pattern", ["%d%m%Y", "%d%m%y", "%m.%Y"])
def test_dates_that_would_sort_as_numbers_get_a_warning(pattern):
    edges = as_dates(EDGES)[KNOWS].with_columns(pl.col("day").dt.strftime(pattern))
    assert "ordered as plain numbers" in " ".join(fit("link", None, edges).notes)


def test_a_repeat_without_the_time_column_gets_a_warning(tmp_path):
    fit("edge", out=tmp_path)
    notes = " ".join(fit("edge", repeat=tmp_path / "metrics.json", time_column=None).notes)
    assert "The repeated run had --time-column day" in notes
