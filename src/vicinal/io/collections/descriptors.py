"""Describes a molecule by a row of numbers. Saved models depend on these keeping their meanings."""

import warnings
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from typing import Any

import numpy as np
from rdkit import Chem, rdBase
from rdkit.Chem import rdFingerprintGenerator, rdMolDescriptors

from vicinal.arrays import Array
from vicinal.errors import InputError, quoted
from vicinal.io.collections.molecules import Molecule
from vicinal.io.collections.stereo import stereo_of

BASIC: dict[str, Any] = {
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
FINGERPRINT_SIZE = 2048
_STEREO_BINS = 128
_MORGAN = rdFingerprintGenerator.GetMorganGenerator(radius=2, fpSize=FINGERPRINT_SIZE)
# Of two equal environments, the usual generator keeps one, by the order of the atoms.
_EVERY_ENVIRONMENT = rdFingerprintGenerator.GetMorganGenerator(
    radius=2, fpSize=FINGERPRINT_SIZE, includeRedundantEnvironments=True
)
_OVERFLOWING = "Ipc", "AvgIpc"
_MOST_ATOMS = 200  # The time of some descriptors grows with the cube of the atoms.
_LARGEST = 1e9
_UNDEFINED = -2 * _LARGEST  # Trees can tell this from any value.


def fingerprint(molecule: Molecule | str) -> Array:
    """Return the Morgan count fingerprint of radius 2, or zeros for an unreadable molecule."""
    if isinstance(molecule, str):
        return np.zeros(FINGERPRINT_SIZE, np.uint8)
    return _MORGAN.GetCountFingerprintAsNumPy(molecule).clip(max=255).astype(np.uint8)


def stereo_fingerprint(molecule: Molecule | str) -> Array:
    """Count the Morgan environments of R centres and Z bonds, and then those of S and E."""
    counts = np.zeros((2, _STEREO_BINS), np.float32)
    if isinstance(molecule, str) or not any(stereo := stereo_of(molecule)):
        return counts.ravel()
    named = list(stereo.atoms.items())
    for index, name in stereo.bonds.items():
        bond = molecule.GetBondWithIdx(index)
        named += [(bond.GetBeginAtomIdx(), name), (bond.GetEndAtomIdx(), name)]
    environments = rdFingerprintGenerator.AdditionalOutput()
    environments.AllocateAtomToBits()

    _EVERY_ENVIRONMENT.GetCountFingerprint(molecule, additionalOutput=environments)
    bits = environments.GetAtomToBits()
    for atom, name in named:
        np.add.at(counts[int(name.upper() in "SEP")], np.array(bits[atom]) % _STEREO_BINS, 1)
    return counts.ravel()


def full_names() -> list[str]:
    """List the descriptors that this version of RDKit has."""
    return [name for name in _every_descriptor() if name not in _OVERFLOWING]


def require_descriptors(names: Sequence[str]) -> None:
    if missing := [name for name in names if name not in _every_descriptor()]:
        raise InputError(
            f"The model needs the descriptors {quoted(missing)}, which this RDKit lacks. "
            "Upgrade RDKit."
        )


def full_descriptors(molecule: Molecule | str, names: Sequence[str]) -> Array:
    values = np.full(len(names), np.nan)
    if not isinstance(molecule, str) and molecule.GetNumAtoms() <= _MOST_ATOMS:
        functions = _every_descriptor()
        with rdBase.BlockLogs(), warnings.catch_warnings(action="ignore"):
            # A few descriptors depend on the order of the atoms.
            canonical = Chem.MolFromSmiles(Chem.MolToSmiles(molecule)) or molecule
            for place, name in enumerate(names):
                with suppress(ValueError, RuntimeError, ArithmeticError, KeyError):
                    values[place] = functions[name](canonical)
    return np.nan_to_num(values.clip(-_LARGEST, _LARGEST), nan=_UNDEFINED).astype(np.float32)


@cache
def _every_descriptor() -> dict[str, Any]:
    from rdkit.Chem import Descriptors

    return dict(Descriptors.descList)
