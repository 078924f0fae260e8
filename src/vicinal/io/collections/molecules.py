"""Molecules, through RDKit. One that cannot be read becomes the reason, as a string."""

import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from rdkit import Chem, rdBase
from rdkit.Chem import rdFingerprintGenerator

from vicinal.files import open_text

Molecule: TypeAlias = Any

_SDF_FIELD = re.compile(r"(?m)^>[^<\n]*<(.+)>.*\n((?:.*\S.*\n)*)")
_FINGERPRINT_SIZE = 2048
_MORGAN = rdFingerprintGenerator.GetMorganGenerator(radius=2, fpSize=_FINGERPRINT_SIZE)


def from_smiles(text: str | None) -> Molecule | str:
    if not (text := (text or "").strip()):
        return "no SMILES"
    with rdBase.BlockLogs():
        settings: Any = Chem.SmilesParserParams()
        settings.parseName = False  # or "C C" would be methane, named C
        molecule = Chem.MolFromSmiles(text, settings) if text.isascii() else None
        if molecule is None:
            return _fault(Chem.MolFromSmiles(text, sanitize=False), "not valid SMILES")
        return molecule


def _fault(unchecked: Molecule | None, otherwise: str) -> str:
    problems = [] if unchecked is None else Chem.DetectChemistryProblems(unchecked)
    return " ".join(problems[0].Message().split()) if problems else otherwise


def read_sdf(path: Path, encoding: str) -> Iterator[tuple[Molecule | str, dict[str, str]]]:
    """Each record's molecule and data fields. A broken record keeps its fields."""
    with open_text(path, encoding) as file:
        record: list[str] = []
        for line in chain(file, ["$$$$"]):
            if not line.startswith("$$$$"):
                record.append(line)
            elif (text := "".join(record)).strip():
                fields = {name: value.strip() for name, value in _SDF_FIELD.findall(text + "\n\n")}
                yield _from_block(text), {"title": record[0].strip()} | fields
                record = []


def _from_block(text: str) -> Molecule | str:
    with rdBase.BlockLogs():
        molecule = Chem.MolFromMolBlock(text)
        if molecule is None:
            return _fault(Chem.MolFromMolBlock(text, sanitize=False), "not a valid molfile")
    return molecule if molecule.GetNumAtoms() else "no atoms"


def to_smiles(molecule: Molecule | str) -> str | None:
    return None if isinstance(molecule, str) else Chem.MolToSmiles(molecule)


def scaffold(molecule: Molecule | str) -> str | None:
    """Bemis and Murcko's: the rings and what links them."""
    if isinstance(molecule, str):
        return None
    Chem.RemoveStereochemistry(molecule := Chem.Mol(molecule))
    with rdBase.BlockLogs():
        return Chem.MolToSmiles(Chem.MurckoDecompose(molecule))


def fingerprint(molecule: Molecule | str) -> NDArray[np.uint8]:
    """Morgan counts of radius 2."""
    if isinstance(molecule, str):
        return np.zeros(_FINGERPRINT_SIZE, np.uint8)
    return _MORGAN.GetCountFingerprintAsNumPy(molecule).clip(max=255).astype(np.uint8)


def with_each_atom_unknown(smiles: str) -> Iterator[tuple[str, str]]:
    """Each atom's element, and the SMILES with * in its place."""
    molecule: Molecule = from_smiles(smiles)
    for atom in molecule.GetAtoms():
        changed = Chem.RWMol(molecule)
        unknown = changed.GetAtomWithIdx(atom.GetIdx())
        unknown.SetAtomicNum(0)
        unknown.SetFormalCharge(0)
        unknown.SetNumExplicitHs(0)
        yield atom.GetSymbol(), Chem.MolToSmiles(changed)
