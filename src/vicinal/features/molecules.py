"""Rows of numbers for molecules. Each is computed once in a job, however many models take it."""

from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

from vicinal.arrays import Array
from vicinal.features.encoded import EncodedGraphs


def described(
    data: EncodedGraphs, kind: Hashable, describe: Callable[[Any], Array], rows: Any = slice(None)
) -> list[Array]:
    """Return a matrix for each column of SMILES. `kind` names what `describe` makes of one."""
    from vicinal.io.collections.molecules import from_smiles

    assert data.graphs.molecules is not None
    known = data.of_smiles.setdefault(kind, {})
    matrices = []
    for column in data.graphs.molecules.columns:
        cells = column[rows].fill_null("").to_list()
        for smiles in {*cells, ""} - known.keys():
            known[smiles] = describe(from_smiles(smiles))
        matrices.append(np.array([known[""], *map(known.__getitem__, cells)])[1:])
    return matrices


def fingerprints(data: EncodedGraphs, rows: Any = slice(None)) -> list[Array]:
    from vicinal.io.collections.descriptors import fingerprint

    return described(data, "fingerprint", fingerprint, rows)


def stereo_fingerprints(data: EncodedGraphs) -> list[Array]:
    from vicinal.io.collections.descriptors import stereo_fingerprint

    return described(data, "stereo", stereo_fingerprint)


def full_descriptors(data: EncodedGraphs, names: list[str]) -> list[Array]:
    from vicinal.io.collections import descriptors

    descriptors.require_descriptors(names)
    return described(data, tuple(names), lambda each: descriptors.full_descriptors(each, names))
