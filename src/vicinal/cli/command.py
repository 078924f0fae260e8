"""What every command does beside its own work."""

import sys
from collections.abc import Callable
from typing import Any

import typer
from typer.core import TyperCommand, TyperGroup

from vicinal.cli.console import discard_output
from vicinal.cli.flags import with_verbose
from vicinal.cli.help import sections
from vicinal.cli.help_text import render_help
from vicinal.errors import InputError, quoted
from vicinal.notes import Notes


class _PlainHelp:
    def format_help(self, ctx: Any, formatter: Any) -> None:
        formatter.write(render_help(ctx.command_path, sections(self)))

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        """An error's line of usage is the same as the help's."""
        return [sections(self).arguments]


class Group(_PlainHelp, TyperGroup):
    """A command that only chooses among others."""


class Command(_PlainHelp, TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Warn of a flag that is repeated with another value, since only the last one counts."""
        given = list(args)
        rest = super().parse_args(ctx, args)
        for parameter in self.params:
            *earlier, last = _values_of(parameter, given) or [""]
            dropped = [value for value in earlier if value != last]
            if dropped and parameter.name == "database":  # A URL may hold a password.
                raise InputError("--database takes one value.")
            if dropped and not parameter.multiple:
                Notes().warn(
                    f"{parameter.opts[0]} takes one value, so {last!r} is used, "
                    f"and {quoted(dropped)} has no effect."
                )
        return rest

    def invoke(self, ctx: Any) -> Any:
        """End quietly if the reader of standard output has gone, as `head` does."""
        try:
            super().invoke(ctx)
            sys.stdout.flush()
        except BrokenPipeError:
            discard_output(sys.stdout)


class App(typer.Typer):
    """A group of commands. Each example travels as Typer's epilog, and each heading as a panel."""

    def __init__(self, text: str, *, example: str, arguments: str) -> None:
        super().__init__(
            cls=Group,
            help=text,
            epilog=example,
            subcommand_metavar=arguments,
            no_args_is_help=True,
            add_completion=False,
            pretty_exceptions_enable=False,
            rich_markup_mode=None,
        )

    def add_command(
        self,
        function: Callable[..., None],
        heading: str,
        example: str,
        *,
        name: str | None = None,
        text: str | None = None,
    ) -> None:
        """Add a command with --verbose. By default, its name and its text are the function's."""
        declare = self.command(
            name, cls=Command, help=text, epilog=example, rich_help_panel=heading
        )
        declare(with_verbose(function))


def _values_of(parameter: Any, arguments: list[str]) -> list[str]:
    """List what was given for a flag, in order. A switch's values are its own spellings."""
    values = []
    for place, argument in enumerate(arguments):
        name, has_equals, value = argument.partition("=")
        if not name.startswith("--") or name not in [*parameter.opts, *parameter.secondary_opts]:
            continue
        if parameter.is_flag:
            value = name
        elif not has_equals:
            value = " ".join(arguments[place + 1 : place + 1 + parameter.nargs])
        values.append(value)
    return values
