"""Says which molecules are the same compound, and which share a scaffold."""

from functools import cache
from typing import Any

from rdkit import Chem, rdBase
from rdkit.Chem import SaltRemover
from rdkit.Chem.MolStandardize import rdMolStandardize

from vicinal.io.collections.molecules import Molecule

# RDKit's own list lacks these, which are often larger than the drug that they come with.
_LARGE_COUNTER_IONS = [
    "OS(=O)(=O)c1ccccc1 besylate",
    "OS(=O)(=O)c1ccc2ccccc2c1 napsylate",
    "CC1(C)C2CCC1(CS(O)(=O)=O)C(=O)C2 camsylate",
    "OS(=O)(=O)CCS(O)(=O)=O edisylate",
    "OCCS(O)(=O)=O isethionate",
    "OC(=O)c1cc2ccccc2c(Cc2c(O)c(C(O)=O)cc3ccccc23)c1O pamoate",
    "OC(=O)c1ccc2ccccc2c1O xinafoate",
    "OC(=O)CC(O)(CC(O)=O)C(O)=O citrate",
    "OC(=O)CCC(O)=O succinate",
    "OC(=O)CC(O)C(O)=O malate",
    "CC(O)C(O)=O lactate",
    "OCC(O)C(O)C(O)C(O)C(O)=O gluconate",
    "CCCCCCCCCCCCCCCCCC(O)=O stearate",
    "CNCC(O)C(O)C(O)C(O)CO meglumine",
    "NC(CO)(CO)CO tromethamine",
]
_MOST_ATOMS = 300  # The time to find a scaffold grows with the cube of the atoms.


def parent_of(molecule: Molecule, smiles: str) -> Molecule:
    """Strip known counter-ions and solvents, keep the largest organic part, and neutralise it."""
    if not any(mark in smiles for mark in ".+-"):
        return molecule
    removers, chooser, uncharger = _tools()
    with rdBase.BlockLogs():
        parent = uncharger.uncharge(molecule)
        if "." in smiles:
            stripped = parent
            for remover in removers:
                stripped = remover.StripMol(stripped, dontRemoveEverything=True)
            if _has_carbon(stripped) or not _has_carbon(parent):
                parent = stripped  # Otherwise the "counter-ion", such as acetate, is the compound.
            parent = uncharger.uncharge(chooser.choose(parent))
    return parent


def scaffold(molecule: Molecule) -> str:
    """Return the SMILES of the Bemis-Murcko scaffold: the rings and the chains that link them.

    A huge molecule with rings is its own scaffold.
    """
    copy = Chem.Mol(molecule)
    Chem.RemoveStereochemistry(copy)
    if len(Chem.GetSymmSSSR(copy)) == 0:
        return ""
    if copy.GetNumAtoms() > _MOST_ATOMS:
        return Chem.MolToSmiles(copy)
    with rdBase.BlockLogs():
        return Chem.MolToSmiles(Chem.MurckoDecompose(copy))


def _has_carbon(molecule: Molecule) -> bool:
    return any(atom.GetAtomicNum() == 6 for atom in molecule.GetAtoms())


@cache
def _tools() -> tuple[Any, Any, Any]:
    chooser = rdMolStandardize.LargestFragmentChooser(preferOrganic=True)
    more = SaltRemover.SaltRemover(defnData="\n".join(_LARGE_COUNTER_IONS), defnFormat="smiles")
    return (SaltRemover.SaltRemover(), more), chooser, rdMolStandardize.Uncharger()
