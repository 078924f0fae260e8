"""Draws the non-links that held-out links are scored against."""

import numpy as np

from vicinal.arrays import Array, distinct
from vicinal.data import timeline
from vicinal.data.examples import Examples, Subject
from vicinal.errors import InputError
from vicinal.notes import Notes, count
from vicinal.tasks.split_table import SplitTable


def held_out_without_time(
    table: SplitTable, subject: Subject, seed: int, notes: Notes
) -> tuple[Examples, Examples]:
    """Give each part its distinct links and as many non-links. No non-link serves both parts."""
    space = subject.pair_space(table.dataset)
    numbers = space.numbers(table.rows.seeds)
    validation = distinct(numbers[table.split.validation])
    test = distinct(numbers[table.split.test])
    wanted = len(validation) + len(test)
    random = np.random.default_rng([seed, 1])
    non_links = space.non_links(max(wanted, 1), distinct(numbers), random)
    if len(non_links) < (2 if len(validation) and len(test) else 1):
        raise _all_linked(table, subject)
    for_validation = len(validation)
    if len(non_links) < wanted:
        notes.warn(f"There are only {count(len(non_links), 'non-link')} to score against.")
        for_validation = max(len(non_links) * len(validation) // wanted, min(len(validation), 1))

    def examples(links: Array, others: Array) -> Examples:
        is_link = np.repeat([1.0, 0.0], [len(links), len(others)])
        return Examples(space.pairs(np.r_[links, others]), is_link[:, None])

    return (
        examples(validation, non_links[:for_validation]),
        examples(test, non_links[for_validation:wanted]),
    )


def held_out_with_time(
    past: SplitTable, whole: SplitTable, subject: Subject, seed: int
) -> tuple[Examples, Examples]:
    """Match each link with a pair that is not linked by the end of its part's period."""

    def examples(table: SplitTable, rows: Array, stream: int) -> Examples:
        linked = distinct(subject.pair_space(table.dataset).numbers(table.rows.seeds))
        random = np.random.default_rng([seed, stream])
        found = timeline.with_non_links(
            table.dataset, subject, table.rows.take(rows), linked, random
        )
        if len(found) == len(rows) > 0:
            raise _all_linked(table, subject)
        return found

    return examples(past, past.split.validation, 1), examples(whole, whole.split.test, 2)


def _all_linked(table: SplitTable, subject: Subject) -> InputError:
    return InputError(
        f"{subject.table_in(table.dataset).name}: all pairs of nodes, or all but one, are linked, "
        "so there are no non-links to tell the links from."
    )
