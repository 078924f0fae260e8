"""Names stereocentres and double bonds by the rules of Cahn, Ingold and Prelog.

RDKit's own tags depend on the file format, on its settings, and on the order of the atoms. These
names do not.
"""

from contextlib import suppress
from typing import Any, NamedTuple

from rdkit import Chem
from rdkit.Chem import rdCIPLabeler

_MOST_RANKING_STEPS = 1_000_000


class Stereo(NamedTuple):
    """The names by atom and by bond, such as R, s or E. Any that has none is left out."""

    atoms: dict[int, str]
    bonds: dict[int, str]


def stereo_of(molecule: Any) -> Stereo:
    atoms = map(molecule.GetAtomWithIdx, range(molecule.GetNumAtoms()))
    bonds = map(molecule.GetBondWithIdx, range(molecule.GetNumBonds()))
    if not any(atom.GetChiralTag() for atom in atoms) and not any(b.GetStereo() for b in bonds):
        return Stereo({}, {})
    labelled = Chem.Mol(molecule)
    with suppress(RuntimeError):  # The ranking of a very symmetric molecule may not end.
        rdCIPLabeler.AssignCIPLabels(labelled, maxRecursiveIterations=_MOST_RANKING_STEPS)
    return Stereo(_names(labelled.GetAtoms()), _names(labelled.GetBonds()))


def _names(parts: Any) -> dict[int, str]:
    return {part.GetIdx(): part.GetProp("_CIPCode") for part in parts if part.HasProp("_CIPCode")}
