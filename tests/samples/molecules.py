"""Small molecules with a property that a network can learn."""

import itertools

import polars as pl

_RINGS = ["c1ccccc1", "C1CCCCC1", "c1ccncc1", "C1CCC1", "c1ccsc1", "C1CCOC1", "C1CC1", "C1CCNC1"]
_HEADS = ["O", "N", "Cl", "OC(=O)", "C=C"]


def molecules():
    rows = [
        (head + "C" * chain + ring, "O" in head, chain + 2.5 * ring.startswith("c"))
        for ring, head, chain in itertools.product(_RINGS, _HEADS, range(1, 5))
    ]
    return pl.DataFrame(rows, ["SMILES", "polar", "score"], orient="row")
