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
    """Give a command a flag for each field. Its `**options` get None for those left out."""

    def decorate(command: Command) -> Command:
        *own, _options = inspect.signature(command).parameters.values()
        family = task.family if task else None
        added = [_parameter(each, task) for group in groups for each in fields_for(family, group)]
        command.__signature__ = inspect.Signature([*own, *added])  # type: ignore[attr-defined]
        command.__annotations__ = {each.name: each.annotation for each in [*own, *added]}
        return command

    return decorate


def _parameter(field: Field[Any], task: TaskSpec | None) -> inspect.Parameter:
    text = field.metadata["help"]
    name = flag(field.name)
    default = field.default
    choices = field.metadata["choices"]
    if task:
        default = task.defaults.get(field.name, default)
        choices = models_for(task.family) if field.name == "model" else choices
    if choices:
        text += f" One of: {', '.join(choices)}."
    kind: Any = list[str] if get_origin(field.type) is tuple else field.type
    is_switch = kind in (bool, bool | None)
    option = typer.Option(
        f"{name}/--no-{name[2:]}" if is_switch else name,
        help=text,
        show_default=False if default in (None, ()) or default is False else str(default),
    )
    annotation = Annotated[kind | None, option]
    return inspect.Parameter(
        field.name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
    )
