"""This module turns molecules into graphs.

Saved models depend on the columns here keeping their names and meanings.
"""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import numpy as np
import polars as pl
from rdkit import Chem
from rdkit.Chem import rdCIPLabeler, rdMolDescriptors

from vicinal.data.collection import Collection, Molecules
from vicinal.data.table import Table
from vicinal.io.collections.molecules import Molecule

_ATOM_COLUMNS = (
    "element",
    "degree",
    "charge",
    "hydrogens",
    "hybridisation",
    "aromatic",
    "chiral",
    "smallest_ring",
)
_BOND_COLUMNS = ("bond_type", "conjugated", "in_ring", "stereo")
_STEREO_CODES = {"Z": 2, "E": 3}
_MOST_RANKING_STEPS = 1_000_000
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
    """Return a graph of heavy atoms and their bonds for each row of `table`.

    A molecule that could not be read is given as the reason, and becomes an empty graph.
    """
    atom_cells: list[int] = []
    bond_cells: list[int] = []
    problems: list[str | None] = []
    sizes = []
    descriptors = []
    for molecule in molecules:
        if isinstance(molecule, str):
            sizes.append(0)
            problems.append(molecule)
            descriptors.append([np.nan] * len(_DESCRIPTORS))
            continue
        _add_bonds(bond_cells, molecule, first_atom=len(atom_cells) // len(_ATOM_COLUMNS))
        _add_atoms(atom_cells, molecule)
        sizes.append(molecule.GetNumAtoms())
        problems.append(None)
        descriptors.append([describe(molecule) for describe in _DESCRIPTORS.values()])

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
        nodes=_table("Atoms", np.array(atom_cells, np.int32), _ATOM_COLUMNS),
        edges=_table("Bonds", bonds[:, 2:], _BOND_COLUMNS),
        row_of_arc=bond_of_arc[order],
        categorical=_ATOM_COLUMNS + _BOND_COLUMNS,
        key=smiles,
        molecules=Molecules(
            smiles=table[smiles],
            problems=pl.Series("problem", problems, pl.String),
            descriptors=_table("Descriptors", np.array(descriptors, float), _DESCRIPTORS),
        ),
    )


def _add_atoms(cells: list[int], molecule: Molecule) -> None:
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
        )


def _add_bonds(cells: list[int], molecule: Molecule, first_atom: int) -> None:
    """Append the two atoms and the values of `_BOND_COLUMNS` for each bond."""
    bonds = list(map(molecule.GetBondWithIdx, range(molecule.GetNumBonds())))
    stereo = _stereo_codes(molecule) if any(bond.GetStereo() for bond in bonds) else {}
    for bond in bonds:
        cells += (
            first_atom + bond.GetBeginAtomIdx(),
            first_atom + bond.GetEndAtomIdx(),
            int(bond.GetBondType()),
            bond.GetIsConjugated(),
            bond.IsInRing(),
            stereo.get(bond.GetIdx(), 0),
        )


def _stereo_codes(molecule: Molecule) -> dict[int, int]:
    """Number the double bonds that are Z or E.

    RDKit's own code depends on the file format, on its settings, and on the order of the atoms.
    """
    labelled = Chem.Mol(molecule)
    with suppress(RuntimeError):  # The ranking of a very symmetric molecule may not end.
        rdCIPLabeler.AssignCIPLabels(labelled, maxRecursiveIterations=_MOST_RANKING_STEPS)
    bonds = [bond for bond in labelled.GetBonds() if bond.HasProp("_CIPCode")]
    return {bond.GetIdx(): _STEREO_CODES.get(bond.GetProp("_CIPCode").upper(), 0) for bond in bonds}


def _table(name: str, cells: Any, columns: Iterable[str]) -> Table:
    columns = list(columns)
    return Table(pl.DataFrame(cells.reshape(-1, len(columns)), columns, orient="row"), name)
