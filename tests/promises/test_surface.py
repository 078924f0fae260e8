"""The public surface is what surface.txt says. Run this module to rewrite that file."""

import inspect
from pathlib import Path

import typer.main

import vicinal
from tools.public import is_built_by_users, public_things
from vicinal.cli import main
from vicinal.cli.commands import app

SNAPSHOT = Path(__file__).with_name("surface.txt")


def python_lines():
    """A line for each name and parameter, so that an addition changes no other line."""
    for name, thing in public_things("vicinal", vicinal):
        yield name
        if inspect.isclass(thing):
            if is_built_by_users(thing):
                yield from parameter_lines(name, thing.__init__)
        elif callable(thing):
            yield from parameter_lines(name, thing)


def parameter_lines(name, function):
    parameters = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
    for position, parameter in enumerate(parameters):
        place = position if parameter.kind <= parameter.POSITIONAL_OR_KEYWORD else "keyword"
        yield f"{name}({place}: {parameter.replace(annotation=parameter.empty)})"


def command_lines(name, command):
    for parameter in command.params:
        yield from (f"$ {name} {flag}" for flag in parameter.opts + parameter.secondary_opts)
    for word, subcommand in getattr(command, "commands", {}).items():
        yield from command_lines(f"{name} {word}", subcommand)


def surface():
    commands = command_lines("vicinal", typer.main.get_command(app))
    return sorted({*python_lines(), *commands, f"vicinal.cli.{main.__name__}"})


def test_surface():
    released = set(SNAPSHOT.read_text().splitlines())
    assert released - set(surface()) == set(), "Programs may depend on these."
    assert set(surface()) - released == set(), "If these are to be public for ever, record them."


if __name__ == "__main__":
    SNAPSHOT.write_text("".join(f"{line}\n" for line in surface()))
