"""Says when new tables are unlike those that a model was trained on."""

from collections import defaultdict
from math import sqrt
from typing import NamedTuple

from vicinal.data.profile import BLANK, OUTSIDE, RANK, UNSEEN, Observed, Profile, sample_of
from vicinal.errors import quoted

NEW_NODES = "new nodes"
DEGREE = "degree"
OUT_OF_DOMAIN = "out of domain"

# A mean must move this far to be worth a warning. A rank's 0.15 is half a standard deviation.
_LEAST_CHANGES = {
    BLANK: 0.25,
    UNSEEN: 0.2,
    RANK: 0.15,
    OUTSIDE: 0.2,
    NEW_NODES: 0.4,
    OUT_OF_DOMAIN: 0.3,
}
_STANDARD_ERRORS = 4  # It must also be this sure, since there are many columns.
_LEAST_DEVIATION = 0.2
_DEVIATION_OF_RANKS = 0.29
_LEAST_ROWS = 10
_SPARSER = 0.45  # A table that stops listing each edge both ways has half of the rows.

_FINDINGS = {
    BLANK: "{title}: {columns} is blank in {share:.0%} of the rows. Training had {usual:.0%}.",
    UNSEEN: "{title}: {columns} has values that training never had, in {share:.0%} of the rows.",
    RANK: "{title}: the numbers in {columns} are {direction} than in training.",
    OUTSIDE: "{title}: {columns} is outside the range of training, in {share:.0%} of the rows.",
    NEW_NODES: "At least {share:.0%} of the nodes of type {title!r} were not in training.",
    OUT_OF_DOMAIN: "{title}: {share:.0%} of the molecules are unlike any in training.",
    DEGREE: "{title} is much sparser than in training: {share:.3g} edges a node, not {usual:.3g}.",
}


class Watched(NamedTuple):
    """One mean that is compared with training's."""

    measure: str
    title: str
    column: str
    usual: float
    training_rows: int = 0  # If it was measured on a sample, that had this size.


class Tally(NamedTuple):
    total: float = 0.0
    rows: float = 0.0


class Drift:
    """Tallies the tables that it is shown. If it has a `memory`, it weighs about so many rows."""

    def __init__(self, profile: Profile, memory: float | None = None) -> None:
        self._profile = profile
        self._memory = memory
        self._tallies: dict[Watched, Tally] = defaultdict(Tally)

    def see(self, observed: Observed) -> None:
        profile = self._profile
        for each in profile.columns:
            table = observed.tables.get(each.table)
            if table is None or (column := table.find(each.column)) is None:
                continue
            for measure, values in each.measures(table[column]):
                if len(values) and measure in each.usual:
                    watched = Watched(
                        measure, table.name, each.column, each.usual[measure], each.rows
                    )
                    self.add(
                        watched, values.mean(), min(len(values), observed.groups or len(values))
                    )
        for name, keys in observed.node_keys.items():
            if name in profile.nodes and len(keys):
                is_new = profile.nodes[name].lacks(sample_of(keys))
                self.add(Watched(NEW_NODES, name, "", 0.0), is_new.mean(), len(is_new))
        for name, (title, edges, nodes) in observed.degrees.items():
            if name in profile.degrees and nodes:
                watched = Watched(DEGREE, title, "", profile.degrees[name])
                self.add(watched, edges / nodes, observed.groups or nodes)

    def add(self, watched: Watched, mean: float, rows: float) -> None:
        earlier = self._tallies[watched]
        kept = 1.0
        if self._memory and earlier.rows:
            kept = min(max(self._memory - rows, 0) / earlier.rows, 1)
        self._tallies[watched] = Tally(
            kept * earlier.total + mean * rows, kept * earlier.rows + rows
        )

    def absorb(self, other: "Drift") -> None:
        for watched, (total, rows) in other._tallies.items():
            self.add(watched, total / rows, rows)

    def unusual(self) -> dict[Watched, float]:
        """Return the means that have moved too far."""
        return {
            watched: total / rows
            for watched, (total, rows) in self._tallies.items()
            if rows >= _LEAST_ROWS and _has_moved(watched, total / rows, rows)
        }

    def findings(self) -> list[str]:
        """Describe each kind of change in a sentence for each table."""
        unusual = self.unusual()
        shifted = {watched[1:3] for watched in unusual if watched.measure == RANK}
        groups = defaultdict(list)
        for watched, mean in unusual.items():
            if watched.measure != OUTSIDE or watched[1:3] not in shifted:
                direction = "higher" if mean > watched.usual else "lower"
                groups[watched.measure, watched.title, direction].append((watched, mean))
        sentences = []
        for (measure, title, direction), group in groups.items():
            (first, share), *others = group
            text = _FINDINGS[measure].format(
                title=title,
                columns=repr(first.column),
                direction=direction,
                share=share,
                usual=first.usual,
            )
            if others:
                text += f" The same goes for {quoted(watched.column for watched, _ in others)}."
            sentences.append(text)
        return sentences


def _has_moved(watched: Watched, mean: float, rows: float) -> bool:
    if watched.measure == DEGREE:
        return mean < _SPARSER * watched.usual
    change = mean - watched.usual
    deviation = max(sqrt(abs(watched.usual * (1 - watched.usual))), _LEAST_DEVIATION)
    if watched.measure == RANK:
        change, deviation = abs(change), _DEVIATION_OF_RANKS
    of_training = 1 / watched.training_rows if watched.training_rows > 0 else 0
    error = deviation * sqrt(1 / rows + of_training)
    return change > max(_LEAST_CHANGES[watched.measure], _STANDARD_ERRORS * error)
