"""The error that bad input raises."""

from collections.abc import Collection, Iterable
from itertools import islice

_MAX_LISTED = 8


class InputError(ValueError):
    """The input cannot be used. The message names the cause and, where there is one, the remedy."""


class ConvergenceError(InputError):
    """An iteration stopped short of its tolerance."""


def check_choice(name: str, value: object, choices: Collection[object]) -> None:
    if value not in list(choices):
        options = ", ".join(map(repr, choices))
        raise InputError(f"Unknown {name} {value!r}. Choose from {options}.")


def quoted(values: Iterable[object]) -> str:
    """The first few values, for a message. `repr` keeps control characters out of the terminal."""
    first = [repr(value) for value in islice(values, _MAX_LISTED + 1)]
    return ", ".join(first if len(first) <= _MAX_LISTED else [*first[:-1], "and more"])
