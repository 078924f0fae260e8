"""Turns the fields of option groups into a command's flags."""

import inspect
from collections.abc import Callable
from dataclasses import Field
from typing import Annotated, Any, TypeVar, get_origin

import typer

from vicinal.options import Options, fields_for, flag
from vicinal.registry import TaskSpec, models_for

Command = TypeVar("Command", bound=Callable[..., None])


def with_flags(
    *groups: type[Options], task: TaskSpec | None = None
) -> Callable[[Command], Command]:
    """Give a command a flag for each field. Its `**options` hold None for each flag not given."""

    def decorate(command: Command) -> Command:
        *own, _options = inspect.signature(command).parameters.values()
        family = task.family if task else None
        added = [_parameter(each, task) for group in groups for each in fields_for(family, group)]
        parameters = [*own, *added]
        command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        command.__annotations__ = {each.name: each.annotation for each in parameters}
        return command

    return decorate


def _parameter(field: Field[Any], task: TaskSpec | None) -> inspect.Parameter:
    """Return the keyword parameter that Typer turns into this field's flag."""
    value_type: Any = list[str] if get_origin(field.type) is tuple else field.type
    name = flag(field.name)
    text = _help_text(field, task)
    if value_type in (bool, bool | None):
        option = typer.Option(f"{name}/{flag('no_' + field.name)}", help=text)
    else:
        option = typer.Option(name, metavar=_placeholder(field), help=text)
    annotation = Annotated[value_type | None, option]
    return inspect.Parameter(
        field.name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
    )


def _help_text(field: Field[Any], task: TaskSpec | None) -> str:
    """Return the field's help, followed by its choices and its default for this task."""
    default = field.default
    choices = field.metadata["choices"]
    if task:
        default = task.defaults.get(field.name, default)
        if field.name == "model":
            choices = models_for(task.family)

    text = field.metadata["help"]
    if choices:
        text += f" The choices are: {', '.join(choices)}."
    # Typer sees None as every default, and would put any other that it is told of in parentheses.
    if default is True:
        text += "  [default: on]"
    elif default is not False and default not in (None, ()):
        text += f"  [default: {default}]"
    return text


def _placeholder(field: Field[Any]) -> str:
    if field.metadata["placeholder"]:
        return field.metadata["placeholder"]
    if field.type in (int, int | None):
        return "N"
    if field.type in (float, float | None):
        return "NUMBER"
    return "NAME"
