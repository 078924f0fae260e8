"""Turns the fields of option groups into a command's flags."""

import inspect
from collections.abc import Callable
from dataclasses import Field
from functools import wraps
from typing import Annotated, Any, TypeVar, get_origin

import typer

from vicinal.cli.console import printer
from vicinal.options import Heading, Options, field_of, fields_for, flag, heading_of
from vicinal.registry import TaskSpec, models_for

Command = TypeVar("Command", bound=Callable[..., None])

_VERBOSE_HELP = "Print every note on how the work is done, and after training, every score."


def with_flags(
    *groups: type[Options], task: TaskSpec | None = None
) -> Callable[[Command], Command]:
    """Give a command a flag for each field. Its `**options` hold None for each flag not given."""

    def decorate(command: Command) -> Command:
        *own, _options = inspect.signature(command).parameters.values()
        added = [
            _keyword(
                each.name, Annotated[_value_type(each) | None, flag_of(group, each.name, task)]
            )
            for group in groups
            for each in fields_for(task.family if task else None, group)
        ]
        _set_parameters(command, [*own, *added])
        return command

    return decorate


def with_verbose(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the flag --verbose, whose value it finds in `console.printer`."""

    @wraps(command)
    def run(*, verbose: bool | None, **arguments: Any) -> None:
        printer.start(is_verbose=bool(verbose))
        try:
            command(**arguments)
        finally:
            printer.finish()

    option = typer.Option("--verbose", help=_VERBOSE_HELP, rich_help_panel=Heading.RUNNING.value)
    added = _keyword("verbose", Annotated[bool | None, option])
    _set_parameters(run, [*inspect.signature(command).parameters.values(), added])
    return run


def flag_of(group: type[Options], name: str, task: TaskSpec | None = None) -> Any:
    """Declare the flag for one field, with its choices and its default for this task."""
    field = field_of(group, name)
    described: dict[str, Any] = {
        "help": _help_text(field, task),
        "show_default": _default_text(field, task) or False,
        "rich_help_panel": heading_of(group, name, task.family if task else None).value,
    }
    if field.type in (bool, bool | None):
        return typer.Option(f"{flag(name)}/{flag('no_' + name)}", **described)
    return typer.Option(flag(name), metavar=_placeholder(field), **described)


def _keyword(name: str, annotation: Any) -> inspect.Parameter:
    kind = inspect.Parameter.KEYWORD_ONLY
    return inspect.Parameter(name, kind, default=None, annotation=annotation)


def _set_parameters(command: Callable[..., None], parameters: list[inspect.Parameter]) -> None:
    command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {each.name: each.annotation for each in parameters}


def _value_type(field: Field[Any]) -> Any:
    return list[str] if get_origin(field.type) is tuple else field.type


def _help_text(field: Field[Any], task: TaskSpec | None) -> str:
    choices = field.metadata["choices"]
    if task and field.name == "model":
        choices = models_for(task.family)
    text = field.metadata["help"]
    return f"{text} The choices are: {', '.join(choices)}." if choices else text


def _default_text(field: Field[Any], task: TaskSpec | None) -> str:
    default = task.defaults.get(field.name, field.default) if task else field.default
    if default is True:
        return "on"
    if default is False or default in (None, ()):
        return ""
    # A float's own text may have an exponent, as in 1e-05.
    return f"{default:f}".rstrip("0").rstrip(".") if isinstance(default, float) else str(default)


def _placeholder(field: Field[Any]) -> str:
    if field.metadata["placeholder"]:
        return field.metadata["placeholder"]
    if field.type in (int, int | None):
        return "N"
    if field.type in (float, float | None):
        return "NUMBER"
    return "NAME"
