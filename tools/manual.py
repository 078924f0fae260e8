"""The hooks with which MkDocs makes the references and the lessons' notebooks."""

import inspect
import json
import re
from importlib import import_module
from pathlib import Path
from typing import Any

import typer.main
from mkdocs.structure.files import File, Files

from tools.lessons import notebook_of
from tools.public import is_built_by_users, public_members
from vicinal.cli import help as command_help
from vicinal.cli.commands import app

# A page asks for a reference with a line such as <!-- reference: vicinal.nn -->.
_REQUEST = re.compile(r"<!-- reference: ([\w.]+) -->")
_LESSON = re.compile(r"course/\d.*\.md")


def on_files(files: Files, config: Any) -> Files:
    for page in files.documentation_pages():
        if _LESSON.fullmatch(page.src_uri):
            name = page.src_uri.removesuffix(".md") + ".ipynb"
            files.append(File.generated(config, name, content=notebook_of(Path(page.abs_src_path))))
    return files


def on_page_markdown(markdown: str, page: Any, **_: Any) -> str:
    if _LESSON.fullmatch(page.file.src_uri):
        title, rest = markdown.split("\n", 1)
        return f"{title}\n\n[Open this lesson as a notebook]({page.file.name}.ipynb).\n{rest}"
    return _REQUEST.sub(lambda asked: _reference(asked[1]), markdown)


def _reference(name: str) -> str:
    if name == "commands":
        every = command_help.every_command(typer.main.get_command(app))
        return "\n\n".join(_command(each, command_help.sections(c)) for each, c in every)
    module = import_module(name)
    things = [(f"{name}.{member}", getattr(module, member)) for member in public_members(module)]
    things.sort(key=lambda named: inspect.isclass(named[1]))  # Functions are where readers start.
    return "\n\n".join(_directive(*named) for named in things if not inspect.ismodule(named[1]))


def _directive(name: str, thing: Any) -> str:
    """Ask mkdocstrings for a name with its public members, and no internal constructor."""
    options = {}
    if inspect.isclass(thing):
        options["members"] = public_members(thing) or False
        options["merge_init_into_class"] = is_built_by_users(thing)
    return f"::: {name}\n    options: {json.dumps(options)}"


def _command(name: str, sections: command_help.CommandHelp) -> str:
    blocks = [f"## {name}", _plain(sections.summary), *map(_plain, sections.paragraphs)]
    blocks.append(f"```text\n{name} {sections.arguments}\n```")
    if sections.example:
        blocks += ["For example:", f"```sh\n{sections.example}\n```"]
    for heading, commands in sections.commands.items():
        rows = [
            f"| [`{word}`](#{name.replace(' ', '-')}-{word}) | {_plain(summary)} |"
            for word, summary in commands.items()
        ]
        blocks.append("\n".join([f"| {heading} | |", "|---|---|", *rows]))
    for heading, options in sections.options.items():
        rows = ["| Option | Meaning | Default |", "|---|---|---|", *map(_option, options)]
        blocks += [f"#### {heading}", "\n".join(rows)]
    return "\n\n".join(blocks)


def _option(option: command_help.OptionHelp) -> str:
    spellings = [
        f"`{flag} {option.placeholder}`".replace(" `", "`") for flag in option.flag.split(" / ")
    ]
    default = "required" if option.is_required else _plain(option.default)
    return f"| {'<br>'.join(spellings)} | {_plain(option.text)} | {default} |"


def _plain(text: str) -> str:
    """Help is plain text, so nothing in it may be read as Markdown, apart from its backticks."""
    parts = text.split("`")
    parts[::2] = [re.sub(r"([*_\[|])", r"\\\1", part).replace("<", "&lt;") for part in parts[::2]]
    return "`".join(parts)
