"""Reads a label column as classes or numbers."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import polars as pl

from vicinal.arrays import Array
from vicinal.data.bounds import with_sides, without_signs
from vicinal.data.cells import (
    BLANK_MARKERS,
    are_classes_with_units,
    are_few,
    as_numbers,
    as_text,
    filled,
    holds_codes,
    is_mostly_numbers,
    is_numeric,
    narrowed,
    try_numbers,
    units_in,
)
from vicinal.data.doubts import warn_if_nearly_numbers
from vicinal.data.giveaways import warn_of_giveaways
from vicinal.data.lists import as_items, holds_joined_items, shares_items
from vicinal.data.table import Table
from vicinal.errors import InputError, quoted
from vicinal.notes import Notes, count

Key = TypeVar("Key")

_ALWAYS_CLASSES = 20
_CLASSES_IF_CONSECUTIVE = 100
_MAX_CLASSES = 10_000
_MAX_ITEMS = 1000
_MAX_CHECKED = 20
_WIDE_RANGE = 1000


@dataclass(frozen=True)
class Label:
    """One thing to predict. Its values are class numbers or plain numbers, with NaN for blanks."""

    column: str
    classes: list[Any] | None
    values: Array
    item_of: tuple[str, str] | None = None  # For one item of a list: the column, and the item.
    has_bounds: bool = False  # Whether the values carry their sides, as `data.bounds` says.


def labelled_table(tables: Mapping[Key, Table], names: Sequence[str]) -> Key:
    """Find which of several tables holds the labels."""
    if not names:
        raise InputError("Name the column to predict with --label.")
    having = [key for key, table in tables.items() if table.find(names[0])]
    if len(having) > 1:
        places = " and ".join(tables[key].name for key in having)
        raise InputError(f"{places} both have {names[0]!r}. Rename one of those columns.")
    return having[0] if having else max(tables, key=lambda key: len(tables[key].columns))


def read_labels(
    table: Table,
    names: Sequence[str],
    id_columns: Sequence[str | None],
    stated: str | None,
    notes: Notes,
) -> list[Label]:
    """Read the named columns. `id_columns` say what each row is, so they cannot be labels."""
    columns = list(dict.fromkeys(table.require(name, "--label") for name in names))
    for column in columns:
        if column in id_columns:
            raise InputError(f"{column!r} identifies the rows, so it cannot be the --label.")
    return [label for column in columns for label in _labels_in(table, column, stated, notes)]


def _labels_in(table: Table, column: str, stated: str | None, notes: Notes) -> list[Label]:
    """A column of lists is a yes-or-no label for each item."""
    if not _holds_lists(table, column, stated, notes):
        return [read_label(table, column, stated, notes)]
    lists = as_items(table[column])
    items = narrowed(lists.explode().drop_nulls().unique()).sort().cast(pl.String)
    if not 0 < len(items) <= _MAX_ITEMS:
        raise InputError(
            f"{table.name}: {column!r} lists {len(items):,} items, not 1 to {_MAX_ITEMS:,}."
        )
    alternative = (
        "" if stated or table[column].dtype == pl.List else " (or give --label-type class)"
    )
    notes.say(
        f"Predicting which of {count(len(items), 'item')} {column!r} lists{alternative}: "
        f"{quoted(items)}."
    )
    return [
        Label(f"{column}_{item}", [False, True], _lists_item(lists, item), (column, item))
        for item in items
    ]


def _holds_lists(table: Table, column: str, stated: str | None, notes: Notes) -> bool:
    cells = table[column]
    if cells.dtype == pl.List or stated == "list":
        return True
    if cells.dtype != pl.String or stated or not cells.str.contains("|", literal=True).any():
        return False
    if holds_joined_items(cells, "|"):
        return True
    joined = cells.filter(cells.str.contains("|", literal=True))
    tell = notes.warn if shares_items(cells, "|") else notes.say
    tell(
        f"{table.name}: {column!r} has a | in {count(len(joined), 'cell')}, such as {joined[0]!r}, "
        "which is read as one class. For lists of labels, give --label-type list."
    )
    return False


def warn_of_leaks(
    table: Table, columns: list[str], labels: list[Label], rows: Array, notes: Notes
) -> None:
    for label in labels[:_MAX_CHECKED]:
        y = np.full(len(table), np.nan)
        y[rows] = label.values[rows]
        warn_of_giveaways(table, columns, label.column, y, label.classes is not None, notes)


def read_label(table: Table, column: str, stated: str | None, notes: Notes) -> Label:
    cells = table[column]
    if filled(cells).null_count() == len(cells):
        raise InputError(f"{table.name}: column {column!r} is blank, so there is nothing to learn.")
    if stated != "class" and (bounded := _with_bounds(table, column, stated, notes)):
        return bounded
    if stated == "number" or _holds_numbers(cells, stated):
        values = as_numbers(table, column, "Correct it, or give --label-type class.")
        if stated is None:
            _warn_if_type_is_doubtful(values, f"{table.name}: {column!r}", notes)
        if stated == "number" or (stated is None and not _looks_like_classes(values)):
            notes.say(f"Predicting {column!r}, a number (or give --label-type class).")
            return Label(column, None, values)
        if cells.dtype == pl.String:
            _warn_of_merged_fractions(cells, values, f"{table.name}: {column!r}", notes)
        if cells.dtype.is_float() or cells.dtype == pl.String:
            cells = pl.Series(values, nan_to_null=True)
            if (cells == cells.round()).all() and cells.abs().lt(2**53).all():
                cells = cells.cast(pl.Int64)
    elif cells.dtype != pl.Boolean:
        if stated is None:
            warn_if_nearly_numbers(table, column, "read as classes", notes)
        cells = _one_spelling(as_text(cells), f"{table.name}, column {column!r}", notes)

    classes = cells.drop_nulls().unique().sort()
    if len(classes) == 1:
        raise InputError(
            f"{table.name}: every label in {column!r} is {classes[0]!r}, which is one class."
        )
    if len(classes) > _MAX_CLASSES or _ALWAYS_CLASSES < len(classes) == cells.count():
        raise InputError(
            f"{table.name}: {column!r} has {len(classes):,} different values in {cells.count():,} "
            "rows, too many to learn as classes. Check --label and --label-type."
        )
    alternative = (
        " (or give --label-type number)" if classes.dtype.is_numeric() and len(classes) > 2 else ""
    )
    notes.say(
        f"Predicting {column!r}, one of {len(classes)} classes{alternative}: {quoted(classes)}."
    )
    if len(lone := cells.filter(cells.is_unique()).drop_nulls().sort()):
        notes.warn(f"{count(len(lone), 'class')} of {column!r} with one member: {quoted(lone)}.")
    return Label(column, classes.to_list(), (cells.rank("dense") - 1).cast(pl.Float64).to_numpy())


def _with_bounds(table: Table, column: str, stated: str | None, notes: Notes) -> Label | None:
    """Read numbers among which are bounds such as >1000. In a few classes, those are names."""
    bare, sides = without_signs(table[column])
    if not sides.any() or not (stated or _holds_numbers(bare, None)):
        return None
    plain = table.with_frame(table.frame.with_columns(bare))
    if not stated:
        exact = try_numbers(bare)[0].filter(sides == 0).drop_nulls().to_numpy()
        if len(exact) == 0 or _looks_like_classes(exact):
            return None
    values = as_numbers(plain, column, "Correct it, or give --label-type class.")
    table.refuse(column, pl.Series((sides != 0) & np.isnan(values)), "is a sign without a number.")
    example = table[column].filter(sides != 0)[0]
    notes.say(
        f"Predicting {column!r}, a number that is only bounded in "
        f"{count(int(np.count_nonzero(sides)), 'row')}, as by {example!r}. "
        "A prediction on the right side of a bound counts as exact."
    )
    if 0 < _WIDE_RANGE * np.nanmin(values) < np.nanmax(values):
        notes.warn(
            f"{column!r} spans over three orders of magnitude, so its largest values decide the "
            "fit, and predictions may be negative. Give its logarithm, keeping the signs."
        )
    return Label(column, None, with_sides(values, sides), has_bounds=True)


def values_of(table: Table, label: Label, notes: Notes) -> Array:
    """Read a label's values from another table. A table without its column is all blank."""
    column = table.find(label.item_of[0] if label.item_of else label.column)
    if column is None:
        return np.full(len(table), np.nan)
    cells = table[column]
    if label.item_of:
        return _lists_item(as_items(cells), label.item_of[1])

    bounded = without_signs(cells) if label.has_bounds else None
    if label.classes is None:
        values = try_numbers(bounded.bare if bounded else cells)[0]
        values = values.set(values.is_infinite().fill_null(False), None)
    elif isinstance(label.classes[0], str):
        values = _class_numbers(_folded(as_text(cells)), _folded(pl.Series(label.classes)))
    else:
        values = _class_numbers(try_numbers(cells)[0], map(float, label.classes))
    if unknown := int((values.is_null() & filled(cells).is_not_null()).sum()):
        kind = "a number" if label.classes is None else "among the classes that the model knows"
        notes.warn(
            f"{table.name}: {column!r} is not {kind} in {count(unknown, 'row')}. "
            "Those labels are neither used nor scored."
        )
    return with_sides(values.to_numpy(), bounded.sides) if bounded else values.to_numpy()


def _class_numbers(cells: pl.Series, classes: Iterable[Any]) -> pl.Series:
    numbers = {value: number for number, value in enumerate(classes)}
    return cells.replace_strict(numbers, default=None, return_dtype=pl.Float64)


def _lists_item(lists: pl.Series, item: str) -> Array:
    return lists.list.contains(pl.lit(item)).cast(float).to_numpy()


def stack_values(labels: list[Label]) -> Array:
    return np.column_stack([label.values for label in labels])


def _holds_numbers(cells: pl.Series, stated: str | None) -> bool:
    if cells.dtype != pl.String:
        return is_numeric(cells) and cells.dtype != pl.Boolean
    if holds_codes(cells) or not cells.str.contains(r"\d").any():
        return False
    if are_classes_with_units(cells) or (stated and units_in(cells)):
        return False
    return not try_numbers(cells)[1].any() if stated else is_mostly_numbers(cells)


def _looks_like_classes(values: Array) -> bool:
    """Say whether these are whole numbers that repeat, and are few or run on from 0 or 1."""
    known = values[~np.isnan(values)]
    distinct = np.unique(known)
    if len(distinct) <= 2:
        return True
    is_numbering = distinct[0] in (0, 1) and distinct[-1] - distinct[0] == len(distinct) - 1
    most = _CLASSES_IF_CONSECUTIVE if is_numbering else min(_ALWAYS_CLASSES, len(known) / 2)
    return bool((distinct == distinct.round()).all() and len(distinct) <= most)


def _warn_if_type_is_doubtful(values: Array, place: str, notes: Notes) -> None:
    """Warn if a few cells decide between classes and numbers, or the values suggest the other."""
    known = values[~np.isnan(values)]
    distinct, counts = np.unique(known, return_counts=True)
    are_classes = _looks_like_classes(known)
    rare = distinct[counts <= 2]
    is_rare = np.isin(known, rare)
    is_whole = bool((distinct == distinct.round()).all())
    span = distinct[-1] - distinct[0] + 1
    if (
        not are_classes
        and are_few(is_rare.sum(), len(known))
        and _looks_like_classes(known[~is_rare])
    ):
        doubt = f"is read as a number, only because of the rare values {quoted(rare.tolist())}"
    elif are_classes and len(distinct) > _ALWAYS_CLASSES:
        doubt = f"is read as {len(distinct)} classes, though it could be a count"
    elif are_classes and len(distinct) > 2 and span > 2 * len(distinct):
        doubt = "is read as classes, though its values are spread out like amounts"
    elif not are_classes and is_whole and span > 3 * len(distinct) and np.median(counts) >= 10:
        doubt = f"is read as a number, though its {len(distinct):,} values repeat like codes"
    else:
        return
    notes.warn(f"{place} {doubt}. Settle it with --label-type class or --label-type number.")


def _warn_of_merged_fractions(cells: pl.Series, values: Array, place: str, notes: Notes) -> None:
    """As numbers, the sections 1.1 and 1.10 are one class."""
    is_fraction = values % 1 > 0
    if as_text(cells).filter(is_fraction).n_unique() > len(np.unique(values[is_fraction])):
        notes.warn(f"{place} has classes such as 1.1 and 1.10, which are read as the same number.")


def _folded(text: pl.Series) -> pl.Series:
    return text.str.normalize("NFKC").str.to_lowercase()


def _one_spelling(text: pl.Series, place: str, notes: Notes) -> pl.Series:
    """Blank out markers of no value, and spell each class in its commonest letter case."""
    folded = _folded(text)
    if (is_marker := folded.is_in(BLANK_MARKERS).fill_null(False)).any():
        markers = quoted(text.filter(is_marker).unique().sort())
        notes.warn(f"{place}: read {markers} as a blank in {count(int(is_marker.sum()), 'row')}.")
        text = text.set(is_marker, None)
        folded = folded.set(is_marker, None)
    if text.n_unique() == folded.n_unique():
        return text
    commonest = pl.col("text").mode().sort().first().over("folded")
    merged = pl.DataFrame({"text": text, "folded": folded}).select(commonest).to_series()
    others = quoted(text.filter(text != merged).unique().sort())
    notes.warn(
        f"{place}: merged {others} with the same label in another letter case or Unicode form."
    )
    return merged
