"""Molecules as graphs. Saved models depend on these columns keeping their names and meanings."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import polars as pl
from rdkit.Chem import rdMolDescriptors

from vicinal.data.collection import Collection, Molecules
from vicinal.data.table import Table
from vicinal.io.collections.molecules import Molecule

_ATOMS = (
    *("element", "degree", "charge", "hydrogens", "hybridisation"),
    *("aromatic", "chiral", "smallest_ring"),
)
_BONDS = "bond_type", "conjugated", "in_ring", "stereo"
_DESCRIPTORS: dict[str, Any] = {
    "logp": lambda molecule: rdMolDescriptors.CalcCrippenDescriptors(molecule)[0],
    "refractivity": lambda molecule: rdMolDescriptors.CalcCrippenDescriptors(molecule)[1],
    "polar_area": rdMolDescriptors.CalcTPSA,
    "mass": rdMolDescriptors.CalcExactMolWt,
    "donors": rdMolDescriptors.CalcNumLipinskiHBD,
    "acceptors": rdMolDescriptors.CalcNumLipinskiHBA,
    "rotatable_bonds": rdMolDescriptors.CalcNumRotatableBonds,
    "aromatic_rings": rdMolDescriptors.CalcNumAromaticRings,
    "sp3_share": rdMolDescriptors.CalcFractionCSP3,
}


def molecule_graphs(table: Table, smiles: str, molecules: Iterable[Molecule | str]) -> Collection:
    """Heavy atoms and the bonds between them, for each row of `table`."""
    atoms: list[int] = []
    bonds: list[int] = []
    problems: list[str | None] = []
    sizes = []
    descriptors = []
    for molecule in molecules:
        if isinstance(molecule, str):
            sizes.append(0)
            problems.append(molecule)
            descriptors.append([np.nan] * len(_DESCRIPTORS))
            continue
        _add_bonds(bonds, molecule, len(atoms) // len(_ATOMS))
        _add_atoms(atoms, molecule)
        sizes.append(molecule.GetNumAtoms())
        problems.append(None)
        descriptors.append([describe(molecule) for describe in _DESCRIPTORS.values()])

    rows = np.array(bonds, np.int64).reshape(-1, 2 + len(_BONDS))
    sources = rows[:, :2].T.ravel()
    destinations = rows[:, 1::-1].T.ravel()
    order = np.lexsort([sources, destinations])
    return Collection(
        table,
        np.array(sizes, np.int64),
        sources[order],
        destinations[order],
        None,
        _table("Atoms", np.array(atoms, np.int32), _ATOMS),
        _table("Bonds", rows[:, 2:], _BONDS),
        order % max(len(rows), 1),
        _ATOMS + _BONDS,
        smiles,
        Molecules(
            table[smiles],
            pl.Series("problem", problems, pl.String),
            _table("Descriptors", np.array(descriptors, float), _DESCRIPTORS),
        ),
    )


def _add_atoms(cells: list[int], molecule: Molecule) -> None:
    smallest_ring = molecule.GetRingInfo().MinAtomRingSize
    for atom in map(molecule.GetAtomWithIdx, range(molecule.GetNumAtoms())):
        cells += (
            atom.GetAtomicNum(),
            atom.GetDegree(),
            atom.GetFormalCharge(),
            atom.GetTotalNumHs(),
            int(atom.GetHybridization()),
            atom.GetIsAromatic(),
            bool(atom.GetChiralTag()),  # the tag itself depends on the order of the atoms
            min(smallest_ring(atom.GetIdx()), 8),
        )


def _add_bonds(cells: list[int], molecule: Molecule, first_atom: int) -> None:
    for bond in map(molecule.GetBondWithIdx, range(molecule.GetNumBonds())):
        cells += (
            first_atom + bond.GetBeginAtomIdx(),
            first_atom + bond.GetEndAtomIdx(),
            int(bond.GetBondType()),
            bond.GetIsConjugated(),
            bond.IsInRing(),
            int(bond.GetStereo()),
        )


def _table(name: str, cells: Any, columns: Iterable[str]) -> Table:
    columns = list(columns)
    return Table(pl.DataFrame(cells.reshape(-1, len(columns)), columns, orient="row"), name)
