"""Lays out a command's help as plain text, since Rich would more than double its time."""

import textwrap

from vicinal.cli.help import CommandHelp, OptionHelp

_WIDTH = 79
_INDENT = "  "
_OPTION_COLUMN = 27  # The options' texts start here.
_COMMAND_COLUMN = 11


def render_help(name: str, parts: CommandHelp) -> str:
    blocks = [_filled(parts.summary), f"Example:\n{textwrap.indent(parts.example, _INDENT)}"]
    blocks += map(_filled, parts.paragraphs)
    blocks.append(f"Usage: {name} {parts.arguments}")
    for heading, summaries in parts.commands.items():
        entries = [_entry(word, summary, _COMMAND_COLUMN) for word, summary in summaries.items()]
        blocks.append("\n".join([f"{heading}:", *entries]))
    for heading, options in parts.options.items():
        blocks.append("\n".join([f"{heading}:", *map(_option_entry, options)]))
    return "\n\n".join(blocks) + "\n"


def _option_entry(option: OptionHelp) -> str:
    text = option.text
    if option.is_required:
        text += " Required."
    if option.default:
        text += f" Default:\N{NO-BREAK SPACE}{option.default}."
    entry = _entry(f"{option.flag} {option.placeholder}".strip(), text, _OPTION_COLUMN)
    return entry.replace("\N{NO-BREAK SPACE}", " ")


def _entry(term: str, text: str, column: int) -> str:
    """Put the text beside the term, or below it if the term is too long."""
    lead = f"{_INDENT}{term}"
    body = _filled(text, indent=" " * column)
    if len(lead) + 2 > column:
        return f"{lead}\n{body}"
    return lead + body[len(lead) :]


def _filled(text: str, indent: str = "") -> str:
    return textwrap.fill(
        text,
        _WIDTH,
        initial_indent=indent,
        subsequent_indent=indent,
        break_on_hyphens=False,
        break_long_words=False,
    )
