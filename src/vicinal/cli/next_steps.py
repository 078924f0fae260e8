"""Tells the user what to do after `fit`."""

import re
import shlex
import sys
from pathlib import Path
from typing import Any

from vicinal.options import ColumnRoles, flag, option_names
from vicinal.registry import MODELS, TaskSpec

_TABLES = "nodes", "edges", "graphs"
# A model of these families is asked a question, as well as given its tables.
_QUESTIONS = {"link": ["--top", "10"]}
# A password can be in many places of a URL, so only one of this plain form is ever shown.
_PLAIN_URL = re.compile(r"[\w+]+://([\w.-]+@)?[\w.-]*(:\d+)?/[\w./-]*")
_URL_VARIABLE = "DATABASE_URL"


def next_steps(task: TaskSpec, out: Path, options: dict[str, Any]) -> str:
    """Name the files, and give a `vicinal predict` command for the tables that were fitted."""
    words = [*_program(), "predict", str(out / "model.vicinal")]
    for name in *_TABLES, *option_names(ColumnRoles):
        words += _flag_words(name, options.get(name))
    words += _QUESTIONS.get(task.family, [])

    database = options.get("database")
    is_secret = database is not None and "://" in database and not _PLAIN_URL.fullmatch(database)
    if is_secret:
        opening = f"To predict, set {_URL_VARIABLE} to the database's URL, and run:"
        command = f'{shlex.join(words)} --database "${_URL_VARIABLE}"'
    else:
        opening = "To predict, run this on the same tables or on newer ones:"
        command = shlex.join([*words, *_flag_words("database", database)])
    lines = [
        f"Wrote model.vicinal, predictions.csv, metrics.json and report.html in {out}",
        f"Next, open {out / 'report.html'} for all the scores, the charts and the notes.",
        opening,
        f"  {command} --out {shlex.quote(str(out / 'new-predictions.csv'))}",
    ]
    return "\n".join(lines)


def _program() -> list[str]:
    """A model of the user's own can be loaded only by the script that registers it."""
    has_own_models = any(spec.registered_as for spec in MODELS.values())
    return ["python", sys.argv[0]] if has_own_models else ["vicinal"]


def _flag_words(name: str, given: object) -> list[str]:
    """Repeat the flag before each value that it was given."""
    if given is None:
        return []
    values = given if isinstance(given, list) else [given]
    return [word for value in values for word in (flag(name), str(value))]
