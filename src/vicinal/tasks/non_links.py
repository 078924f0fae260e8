"""Draws the non-links that held-out links are scored against."""

from dataclasses import replace

import numpy as np

from vicinal.arrays import Array, distinct, positions
from vicinal.data import timeline
from vicinal.data.examples import Examples, Subject
from vicinal.errors import InputError
from vicinal.notes import Notes, count
from vicinal.tasks.split_table import SplitTable

_REDRAWS = 30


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


def with_false_triples(
    table: SplitTable, rows: Array, subject: Subject, seed: list[int]
) -> Examples:
    """Match each distinct triple with one that has another tail, and is in no row of the table."""
    dataset = table.dataset
    numbers = subject.triple_numbers(dataset, table.rows)
    if table.rows.time is None:
        rows = rows[np.sort(np.unique(numbers[rows], return_index=True)[1])]
    triples = replace(table.rows.take(rows), x=None)
    false = replace(triples, seeds=triples.seeds.copy(), y=np.zeros((len(rows), 1)))
    known = distinct(numbers)
    random = np.random.default_rng(seed)
    is_true = np.ones(len(rows), bool)
    for _ in range(_REDRAWS):
        false.seeds[1, is_true] = random.integers(dataset.num_nodes, size=is_true.sum())
        is_true = positions(subject.triple_numbers(dataset, false), known) >= 0
    if len(rows) and is_true.all():
        raise _all_linked(table, subject)
    return Examples.joined([triples, false.take(~is_true)])


def _all_linked(table: SplitTable, subject: Subject) -> InputError:
    return InputError(
        f"{subject.table_in(table.dataset).name}: all pairs of nodes, or all but one, are linked, "
        "so there are no non-links to tell the links from."
    )
