"""How an option is declared and checked."""

import math
from collections.abc import Collection, Mapping
from dataclasses import Field, field, fields
from numbers import Integral, Real
from typing import Any, ClassVar, TypeAlias, TypeVar

from vicinal.errors import InputError, check_choice
from vicinal.options.headings import Heading

# Values for some of the options, by name.
Recipe: TypeAlias = Mapping[str, Any]

# Each range includes its lower end and excludes its upper end.
RATE = 0, 1
COUNT = 1, math.inf
AMOUNT = 0, math.inf

# These families of tasks take graphs, and not a database.
OF_GRAPHS = "node edge link graph"
OF_ALL = f"{OF_GRAPHS} future"


def option(
    default: Any,
    text: str,
    *,
    choices: Collection[str] = (),
    within: tuple[float, float] | None = None,
    tasks: str = "",
    placeholder: str | None = None,
    heading: Heading | None = None,
    usual_in: str = "",
) -> Any:
    """Declare an option, with `text` as its help.

    within: A number must be at least the first of these, and below the second.
    tasks: This names the families of tasks that take the option, if not all do.
    placeholder: This stands for the value in `--help`. By default, the option's type decides.
    heading: `--help` lists the option under this. By default, it is its class's heading.
    usual_in: `fit --help` lists it among the usual options for these families of tasks.
    """
    metadata = {
        "help": text,
        "choices": choices,
        "within": within,
        "tasks": tasks.split(),
        "placeholder": placeholder,
        "heading": heading,
        "usual_in": usual_in.split(),
    }
    return field(default=default, metadata=metadata)


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def no_effect(name: str, reason: str) -> str:
    """Word the warning for an option that was given in vain."""
    return f"{flag(name)} has no effect {reason}."


class Options:
    """A dataclass whose `option` fields are checked when it is created."""

    heading: ClassVar[Heading]

    def __post_init__(self) -> None:
        for each in fields_for(None, type(self)):
            value = getattr(self, each.name)
            if value is not None or each.default is not None:
                object.__setattr__(self, each.name, _checked(each, value))


def _checked(declared: Field[Any], value: Any) -> Any:
    if choices := declared.metadata["choices"]:
        check_choice(flag(declared.name), value, choices)
        return value
    if declared.metadata["within"]:
        return _number(declared, value)
    if declared.type in (bool, bool | None):
        check_choice(flag(declared.name), value, [True, False])
        return bool(value)
    is_repeatable = declared.default == ()
    if is_repeatable:
        values = [value] if isinstance(value, str | int) else value
        return tuple(dict.fromkeys(map(str, values)))
    return str(value)


def _number(declared: Field[Any], value: Any) -> float:
    low, high = declared.metadata["within"]
    is_whole = declared.type in (int, int | None)
    has_right_type = isinstance(value, Integral if is_whole else Real)
    if not has_right_type or not low <= float(value) < high:
        kind = "a whole number" if is_whole else "a number"
        bounds = f"at least {low} and below {high}" if high < math.inf else f"at least {low}"
        raise InputError(f"{flag(declared.name)} must be {kind}, {bounds}, not {value!r}.")
    return int(float(value)) if is_whole else float(value)


Group = TypeVar("Group", bound=Options)


def take(group: type[Group], given: Recipe, **more: Any) -> Group:
    """Build one group from those given options that belong to it. None stands for no value."""
    names = option_names(group)
    chosen = {name: given[name] for name in names if given.get(name) is not None}
    return group(**chosen, **more)


def fields_for(family: str | None, group: type[Options]) -> list[Field[Any]]:
    """List the options that a family of tasks takes, or for None all of them."""
    declared = [each for each in fields(group) if each.metadata]  # type: ignore[arg-type]
    if family is None:
        return declared
    return [each for each in declared if _is_taken_by(family, each)]


def _is_taken_by(family: str, declared: Field[Any]) -> bool:
    families = declared.metadata["tasks"]
    return not families or family in families


def field_of(group: type[Options], name: str) -> Field[Any]:
    return next(each for each in fields_for(None, group) if each.name == name)


def help_of(group: type[Options], name: str) -> str:
    """Return the help text of one option."""
    return field_of(group, name).metadata["help"]


def heading_of(group: type[Options], name: str, family: str | None = None) -> Heading:
    """Return the heading that an option is listed under, for one family of tasks if it is given."""
    declared = field_of(group, name).metadata
    if family in declared["usual_in"]:
        return Heading.USUAL
    return declared["heading"] or group.heading


def option_names(*groups: type[Options], family: str | None = None) -> list[str]:
    return [each.name for group in groups for each in fields_for(family, group)]
