"""Says which molecules are the same compound, and which share a scaffold."""

from functools import cache
from typing import Any

from rdkit import Chem, rdBase
from rdkit.Chem import SaltRemover
from rdkit.Chem.MolStandardize import rdMolStandardize

from vicinal.io.collections.molecules import Molecule


def parent_of(molecule: Molecule, smiles: str) -> Molecule:
    """Strip known counter-ions and solvents, keep the largest organic part, and neutralise it."""
    if not any(mark in smiles for mark in ".+-"):
        return molecule
    remover, chooser, uncharger = _tools()
    with rdBase.BlockLogs():
        parent = uncharger.uncharge(molecule)
        if "." in smiles:
            stripped = remover.StripMol(parent, dontRemoveEverything=True)
            if _has_carbon(stripped) or not _has_carbon(parent):
                parent = stripped  # Otherwise the "counter-ion", such as acetate, is the compound.
            parent = uncharger.uncharge(chooser.choose(parent))
    return parent


def scaffold(molecule: Molecule) -> str:
    """Return the SMILES of the Bemis-Murcko scaffold: the rings and the chains that link them."""
    copy = Chem.Mol(molecule)
    Chem.RemoveStereochemistry(copy)
    Chem.GetSymmSSSR(copy)
    with rdBase.BlockLogs():
        return Chem.MolToSmiles(Chem.MurckoDecompose(copy))


def _has_carbon(molecule: Molecule) -> bool:
    return any(atom.GetAtomicNum() == 6 for atom in molecule.GetAtoms())


@cache
def _tools() -> tuple[Any, Any, Any]:
    chooser = rdMolStandardize.LargestFragmentChooser(preferOrganic=True)
    return SaltRemover.SaltRemover(), chooser, rdMolStandardize.Uncharger()
