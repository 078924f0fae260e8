"""Settles the time of every table: its own, one that it inherits, or none."""

import re
from collections.abc import Mapping, Sequence
from functools import cache

import numpy as np

from vicinal.arrays import Array
from vicinal.data.database import time_search
from vicinal.data.database.joining import id_values, rows_of
from vicinal.data.database.moments import Span, TimeFormat
from vicinal.data.database.names import require_table, table_and_columns
from vicinal.data.database.schema import Key, OwnTime
from vicinal.data.table import Table
from vicinal.errors import InputError
from vicinal.notes import Notes

# A time is not that of a row's making if these shares of its children come before it.
_EARLY_FOR_OWN_TIME = 0.3
_EARLY_FOR_INHERITED_TIME = 0.02


class Dating:
    """Works out each table's times. They are NaN where a row has none."""

    def __init__(self, tables: Mapping[str, Table], keys: list[Key], notes: Notes) -> None:
        self._notes = notes
        self._tables = tables
        self._keys = keys
        self.own: dict[str, OwnTime] = {}
        self.inherited: dict[str, Key] = {}
        self.times: dict[str, Array] = {}
        self.parents = cache(self._parents)

    def settle(self, texts: Sequence[str], skipped: list[str]) -> None:
        through: dict[str, Key] = {}
        undated = set(skipped)
        for text in texts:
            name, has_equals, value = text.rpartition("=")
            if has_equals and value.strip().lower() == "none":
                undated.add(require_table(name, self._tables, "--time"))
            else:
                self._take_given(text, through)
        open_tables = [n for n in self._tables if n not in {*self.own, *through, *undated}]
        self._find_dates(open_tables)
        self._find_coarse_times(open_tables)
        self._inherit(open_tables, through)
        self._check_units()

    def _parents(self, key: Key) -> Array:
        ids = id_values(self._tables[key.table], key.columns)
        return rows_of(ids, id_values(self._tables[key.parent], key.parent_columns))

    def _take_given(self, text: str, through: dict[str, Key]) -> None:
        delayed = re.fullmatch(r"(.*)\+\s*(\d[\d.]*\s*[a-zA-Z]*)", text)
        name, columns = table_and_columns(delayed[1] if delayed else text, self._tables, "--time")
        if not columns:
            raise InputError(f"--time takes TABLE.COLUMN or TABLE=none, not {text!r}.")
        if name in self.own or name in through:
            raise InputError(f"--time names two times for {name!r}. Choose one.")
        table = self._tables[name]
        written = TimeFormat.of(table, columns[0])
        key = next((key for key in self._keys if key[:2] == (name, columns)), None)
        if key and not delayed and not (written and written.is_calendar):
            through[name] = key
        elif written:
            delay = Span.parse(delayed[2], written, "The delay in --time") if delayed else Span()
            self._take(name, OwnTime(columns, written, delay))
        else:
            raise InputError(f"--time {text}: the column holds no dates, no numbers and no key.")

    def _take(self, name: str, own: OwnTime) -> None:
        self.own[name] = own
        self.times[name] = time_search.read_own_time(self._tables[name], own)

    def _find_dates(self, names: list[str]) -> None:
        options = {name: time_search.own_time_options(name, self._tables[name]) for name in names}
        for name in filter(options.get, names):
            self._take(name, options[name].pop(0))
        for name in names:
            # A table of facts may well be named by earlier rows, as a payment is by its invoice.
            is_doubtful = name in self.own and not self._is_large(name)
            while is_doubtful and self._early_children(name) > _EARLY_FOR_OWN_TIME:
                column = f"{name}.{self.own[name].columns[0]}"
                self._notes.warn(
                    f"{column} is not taken as its table's time, since many rows that refer to "
                    f"{name} are older. If it is, give --time {column}."
                )
                del self.own[name], self.times[name]
                is_doubtful = bool(options[name])
                if is_doubtful:
                    self._take(name, options[name].pop(0))

    def _is_large(self, name: str) -> bool:
        children = [key.table for key in self._keys if key.parent == name]
        return all(len(self._tables[name]) > len(self._tables[child]) for child in children)

    def _early_children(self, name: str) -> float:
        return time_search.share_of_early_children(name, self._keys, self.times, self.parents)

    def _find_coarse_times(self, names: list[str]) -> None:
        """A film's year does not date its row, if rows with real dates refer to it."""
        with_dates = {name for name, own in self.own.items() if own.format.is_calendar}
        for name in names:
            table = self._tables[name]
            own = None if name in self.own else time_search.coarse_time(table, not with_dates)
            if own is None:
                continue
            by_dated = [k for k in self._keys if k.parent == name and k.table in with_dates]
            is_attribute = any(key.parent_columns != own.columns for key in by_dated)
            if not is_attribute and not self._inherits_within_year(name, own):
                self._take(name, own)
        if any(not own.format.is_calendar for own in self.own.values()):
            for name in [n for n in names if n in self.own and self.own[n].format.is_calendar]:
                del self.own[name], self.times[name]

    def _inherits_within_year(self, name: str, own: OwnTime) -> bool:
        """Say whether a parent's date tells the same year, and more."""
        key = time_search.key_to_inherit_through(name, self._keys, self.times, self.parents)
        if key is None or own.format.kind != "year":
            return False
        years = own.format.read(self._tables[name], own.columns[0])
        dates = time_search.inherited(key, self.times, self.parents)
        is_known = ~np.isnan(years + dates)
        own_years, parents_years = (own.format.write(each[is_known]) for each in (years, dates))
        return bool((own_years == parents_years).sum() > 0.9 * len(years))

    def _inherit(self, names: list[str], through: dict[str, Key]) -> None:
        """A table waits for its parents, any of which may still inherit a later time."""
        waiting = [name for name in [*through, *names] if name not in self.times]
        while waiting:
            blocked = {k.table for k in self._keys if k.parent in waiting and k.parent != k.table}
            name = next((each for each in waiting if each not in blocked), waiting[0])
            waiting.remove(name)
            key = through.get(name) or time_search.key_to_inherit_through(
                name, self._keys, self.times, self.parents
            )
            if key and key.parent not in self.times:
                raise InputError(f"--time {key.name}: {key.parent!r} has no time to inherit.")
            if key:
                self.inherited[name] = key
                self.times[name] = time_search.inherited(key, self.times, self.parents)
                # A customer may be older than the agent who looks after them today.
                if name not in through and self._early_children(name) > _EARLY_FOR_INHERITED_TIME:
                    del self.inherited[name], self.times[name]

    def _check_units(self) -> None:
        by_kind = {own.format.is_calendar: name for name, own in self.own.items()}
        if len(by_kind) > 1:
            raise InputError(
                f"{by_kind[True]!r} is dated by the calendar, and {by_kind[False]!r} by plain "
                "numbers. Write all times in the same way, or give --time TABLE=none."
            )
