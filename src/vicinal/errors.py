"""This module holds the errors that bad input raises, and helpers for their messages."""

from collections.abc import Collection, Iterable
from itertools import islice

_MAX_LISTED = 8


class InputError(ValueError):
    """The input cannot be used.

    The message names the cause and, where there is one, the remedy. The command line prints it,
    and exits with status 2.
    """


class CellError(InputError):
    """One cell cannot be used. `place` has its table's name, its row from 0, and its column."""

    place: tuple[str, int, str]


class ConvergenceError(InputError):
    """An iteration, such as PageRank's or a fixed point's, stopped short of its tolerance."""


def check_choice(name: str, value: object, choices: Collection[object]) -> None:
    """Raise an error that lists the choices, unless `value` is one of them."""
    if value not in list(choices):
        options = ", ".join(map(repr, choices))
        raise InputError(f"Unknown {name} {value!r}. Choose from {options}.")


def quoted(values: Iterable[object]) -> str:
    """List the first few values for a message. `repr` escapes any control characters."""
    shown = [repr(value) for value in islice(values, _MAX_LISTED + 1)]
    if len(shown) > _MAX_LISTED:
        shown[-1] = "and more"
    return ", ".join(shown)
