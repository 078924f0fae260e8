"""Says what a command's help holds. `--help` and the manual's reference are both made from it."""

import inspect
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from vicinal.options import Heading

_EXAMPLE_WIDTH = 74


@dataclass(frozen=True)
class OptionHelp:
    flag: str  # A switch has both its spellings, as in "--directed / --no-directed".
    placeholder: str  # It is empty for a switch.
    text: str
    default: str  # It is empty if there is none, or if the text explains it.
    is_required: bool


@dataclass(frozen=True)
class CommandHelp:
    summary: str  # This is the opening paragraph.
    paragraphs: list[str]  # These follow the example.
    arguments: str  # This follows the command's name in its usage, as in "MODEL [OPTIONS]".
    example: str  # Its lines are joined by backslashes, so that it can be pasted.
    options: dict[str, list[OptionHelp]]  # The keys are the headings, in order.
    commands: dict[str, dict[str, str]]  # Each heading has the names and summaries of subcommands.


def every_command(command: Any, name: str = "vicinal") -> Iterator[tuple[str, Any]]:
    """Yield a command and all those below it, with their full names, in the order of the help.

    The topmost command is `typer.main.get_command(vicinal.cli.commands.app)`.
    """
    yield name, command
    for words in _subcommands(command).values():
        for word in words:
            yield from every_command(command.commands[word], f"{name} {word}")


def sections(command: Any) -> CommandHelp:
    """Return a command's description, its example, and its options and subcommands by heading."""
    summary, paragraphs = _description(command)
    return CommandHelp(
        summary=summary,
        paragraphs=paragraphs,
        arguments=_arguments(command),
        example=_wrapped_command(command.epilog),
        options=_options(command),
        commands=_subcommands(command),
    )


def _description(command: Any) -> tuple[str, list[str]]:
    blocks = inspect.cleandoc(command.help).split("\n\n")
    summary, *paragraphs = (" ".join(block.split()) for block in blocks)
    return summary, paragraphs


def _arguments(command: Any) -> str:
    if hasattr(command, "commands"):
        return command.subcommand_metavar
    names = [
        each.metavar if each.required else f"[{each.metavar}]"
        for each in command.params
        if each.param_type_name == "argument"
    ]
    return " ".join([*names, "[OPTIONS]"])


def _wrapped_command(line: str) -> str:
    """Break a long command before its flags, so that each stays beside its value."""
    first, *flags = re.split(r" (?=--)", shlex.join(shlex.split(line)))
    lines = [first]
    for flag in flags:
        if len(f"{lines[-1]} {flag}") <= _EXAMPLE_WIDTH:
            lines[-1] += f" {flag}"
        else:
            lines.append(f"    {flag}")
    return " \\\n".join(lines)


def _options(command: Any) -> dict[str, list[OptionHelp]]:
    by_heading: dict[str, list[OptionHelp]] = {heading.value: [] for heading in Heading}
    for parameter in command.params:
        if parameter.param_type_name == "option":
            by_heading.setdefault(parameter.rich_help_panel, []).append(_option(parameter))
    return {heading: options for heading, options in by_heading.items() if options}


def _option(parameter: Any) -> OptionHelp:
    default = ""
    if isinstance(parameter.show_default, str):
        default = parameter.show_default
    elif not (parameter.is_flag or parameter.required or parameter.default is None):
        default = str(parameter.default)
    return OptionHelp(
        flag=" / ".join([*parameter.opts, *parameter.secondary_opts]),
        placeholder="" if parameter.is_flag else parameter.metavar,
        text=parameter.help,
        default=default,
        is_required=parameter.required,
    )


def _subcommands(command: Any) -> dict[str, dict[str, str]]:
    by_heading: dict[str, dict[str, str]] = {}
    for name, subcommand in getattr(command, "commands", {}).items():
        summary, _ = _description(subcommand)
        first_sentence = re.split(r"(?<=\.) ", summary)[0]
        by_heading.setdefault(subcommand.rich_help_panel, {})[name] = first_sentence
    return by_heading
