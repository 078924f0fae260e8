"""This module turns molecules into graphs.

Saved models depend on the columns here keeping their names and meanings.
"""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import polars as pl

from vicinal.data.collection import PLACE, Collection, Molecules
from vicinal.data.table import Table
from vicinal.io.collections.descriptors import BASIC
from vicinal.io.collections.molecules import Molecule
from vicinal.io.collections.stereo import Stereo, stereo_of

HANDEDNESS = "handedness"
_ATOM_COLUMNS = (
    "element",
    "degree",
    "charge",
    "hydrogens",
    "hybridisation",
    "aromatic",
    "chiral",
    "smallest_ring",
    HANDEDNESS,
    PLACE,
)
_BOND_COLUMNS = ("bond_type", "conjugated", "in_ring", "stereo")
_STEREO_CODES = {"Z": 2, "E": 3}
_HANDEDNESS_CODES = {"R": 1, "S": 2, "r": 3, "s": 4}


def molecule_graphs(
    table: Table, columns: Sequence[str], rows: Iterable[Sequence[Molecule | str]]
) -> Collection:
    """Return a graph of heavy atoms and their bonds for each row of `table`.

    Each of the `rows` has a molecule from each of the `columns`. One that could not be read is
    given as the reason, and makes its row an empty graph.
    """
    is_single = len(columns) == 1
    prefixes = [""] if is_single else [f"molecule {k + 1}'s " for k in range(len(columns))]
    descriptor_names = [prefix + name for prefix in prefixes for name in BASIC]
    atom_cells: list[int] = []
    bond_cells: list[int] = []
    problems: list[str | None] = []
    sizes = []
    descriptors = []
    for molecules in rows:
        reasons = [
            each if is_single else f"{column}: {each}"
            for column, each in zip(columns, molecules, strict=True)
            if isinstance(each, str)
        ]
        problems.append("; ".join(reasons) or None)
        if reasons:
            sizes.append(0)
            descriptors.append([np.nan] * len(descriptor_names))
            continue
        atoms_before = len(atom_cells) // len(_ATOM_COLUMNS)
        for place, molecule in enumerate(molecules):
            stereo = stereo_of(molecule)
            _add_bonds(bond_cells, molecule, stereo, len(atom_cells) // len(_ATOM_COLUMNS))
            _add_atoms(atom_cells, molecule, stereo, place)
        sizes.append(len(atom_cells) // len(_ATOM_COLUMNS) - atoms_before)
        descriptors.append([describe(each) for each in molecules for describe in BASIC.values()])

    atoms = _table("Atoms", np.array(atom_cells, np.int32), _ATOM_COLUMNS)
    bonds = np.array(bond_cells, np.int64).reshape(-1, 2 + len(_BOND_COLUMNS))
    # Each bond is two arcs, one in each direction.
    sources = np.concatenate([bonds[:, 0], bonds[:, 1]])
    destinations = np.concatenate([bonds[:, 1], bonds[:, 0]])
    bond_of_arc = np.tile(np.arange(len(bonds)), 2)
    order = np.lexsort([sources, destinations])
    return Collection(
        table=table,
        sizes=np.array(sizes, np.int64),
        sources=sources[order],
        destinations=destinations[order],
        weights=None,
        nodes=atoms.with_frame(atoms.frame.drop(PLACE)) if is_single else atoms,
        edges=_table("Bonds", bonds[:, 2:], _BOND_COLUMNS),
        row_of_arc=bond_of_arc[order],
        categorical=_ATOM_COLUMNS + _BOND_COLUMNS,
        key=columns[0],
        molecules=Molecules(
            columns=[table[column] for column in columns],
            problems=pl.Series("problem", problems, pl.String),
            descriptors=_table("Descriptors", np.array(descriptors, float), descriptor_names),
        ),
    )


def _add_atoms(cells: list[int], molecule: Molecule, stereo: Stereo, place: int) -> None:
    """Append the values of `_ATOM_COLUMNS` for each atom."""
    smallest_ring = molecule.GetRingInfo().MinAtomRingSize
    for atom in map(molecule.GetAtomWithIdx, range(molecule.GetNumAtoms())):
        cells += (
            atom.GetAtomicNum(),
            atom.GetDegree(),
            atom.GetFormalCharge(),
            atom.GetTotalNumHs(),
            int(atom.GetHybridization()),
            atom.GetIsAromatic(),
            bool(atom.GetChiralTag()),  # The tag itself depends on the order of the atoms.
            min(smallest_ring(atom.GetIdx()), 8),
            _HANDEDNESS_CODES.get(stereo.atoms.get(atom.GetIdx(), ""), 0),
            place,
        )


def _add_bonds(cells: list[int], molecule: Molecule, stereo: Stereo, first_atom: int) -> None:
    """Append the two atoms and the values of `_BOND_COLUMNS` for each bond."""
    for bond in map(molecule.GetBondWithIdx, range(molecule.GetNumBonds())):
        cells += (
            first_atom + bond.GetBeginAtomIdx(),
            first_atom + bond.GetEndAtomIdx(),
            int(bond.GetBondType()),
            bond.GetIsConjugated(),
            bond.IsInRing(),
            _STEREO_CODES.get(stereo.bonds.get(bond.GetIdx(), "").upper(), 0),
        )


def _table(name: str, cells: Any, columns: Iterable[str]) -> Table:
    columns = list(columns)
    return Table(pl.DataFrame(cells.reshape(-1, len(columns)), columns, orient="row"), name)
