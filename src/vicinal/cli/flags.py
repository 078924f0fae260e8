"""Turns the fields of option groups into a command's flags."""

import inspect
from collections.abc import Callable
from dataclasses import Field, fields
from typing import Annotated, Any, TypeVar, get_origin

import typer

from vicinal.options import Options, flag

Command = TypeVar("Command", bound=Callable[..., None])


def with_flags(*groups: type[Options]) -> Callable[[Command], Command]:
    """Give a command a flag for each field. Its `**options` get None for those left out."""

    def decorate(command: Command) -> Command:
        *own, _options = inspect.signature(command).parameters.values()
        added = [_parameter(each, group) for group in groups for each in fields(group)]  # type: ignore[arg-type]
        command.__signature__ = inspect.Signature([*own, *added])  # type: ignore[attr-defined]
        command.__annotations__ = {each.name: each.annotation for each in [*own, *added]}
        return command

    return decorate


def _parameter(field: Field[Any], group: type[Options]) -> inspect.Parameter:
    text, name = field.metadata["help"], flag(field.name)
    if choices := field.metadata["choices"]:
        text += f" One of: {', '.join(choices)}."
    kind: Any = list[str] if get_origin(field.type) is tuple else field.type
    option = typer.Option(
        f"{name}/--no-{name[2:]}" if kind is bool else name,
        help=text,
        show_default=False if field.default in (None, ()) or kind is bool else str(field.default),
        rich_help_panel=str(group.__doc__).rstrip("."),
    )
    annotation = Annotated[kind | None, option]
    return inspect.Parameter(
        field.name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
    )
