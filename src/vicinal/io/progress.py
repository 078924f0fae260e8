"""A progress bar, for a person who is watching."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from vicinal.io import ranks


@contextmanager
def progress_bar(title: str, total: int, done: int = 0) -> Iterator[Callable[[int, str], None]]:
    """Yield a function that takes the number of further steps, and a status to show."""
    if ranks.rank() or not (sys.stderr.isatty() or "ipykernel" in sys.modules):
        yield lambda _steps, _status: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

    console = Console(stderr=True)
    columns = (
        BarColumn(),
        MofNCompleteColumn(),
        TimeElapsedColumn(),
        TextColumn("{task.description}"),
    )
    with Progress(title, *columns, console=console, transient=True) as bar:
        task = bar.add_task("", total=total, completed=done)
        yield lambda steps, status: bar.update(task, advance=steps, description=status)
