"""These functions read and describe molecules with RDKit.

A molecule that cannot be read is represented by a string that gives the reason.
"""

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
from vicinal.notes import Notes, count

Molecule: TypeAlias = Any

_SDF_FIELD = re.compile(r"(?m)^>[^<\n]*<(.+)>.*\n((?:.*\S.*\n)*)")
_FINGERPRINT_SIZE = 2048
_MORGAN = rdFingerprintGenerator.GetMorganGenerator(radius=2, fpSize=_FINGERPRINT_SIZE)


def from_smiles(text: str | None) -> Molecule | str:
    """Return the molecule that a SMILES string spells, or the reason why it cannot be read."""
    text = (text or "").strip()
    if not text:
        return "no SMILES"
    with rdBase.BlockLogs():
        settings: Any = Chem.SmilesParserParams()
        settings.parseName = False  # Otherwise "C C" would be read as methane with the name C.
        molecule = Chem.MolFromSmiles(text, settings) if text.isascii() else None
        if molecule is None:
            return _first_problem(Chem.MolFromSmiles(text, sanitize=False), "not valid SMILES")
        return molecule


def _first_problem(unsanitised: Molecule | None, default: str) -> str:
    """Describe the first chemical problem in a molecule, or return `default` if none is found."""
    problems = [] if unsanitised is None else Chem.DetectChemistryProblems(unsanitised)
    return " ".join(problems[0].Message().split()) if problems else default


def read_sdf(path: Path, encoding: str) -> Iterator[tuple[Molecule | str, dict[str, str]]]:
    """Yield each record's molecule and data fields. A broken record keeps its fields."""
    with open_text(path, encoding) as file:
        record: list[str] = []
        for line in chain(file, ["$$$$"]):
            if not line.startswith("$$$$"):
                record.append(line)
                continue
            text = "".join(record)
            if text.strip():
                fields = {name: value.strip() for name, value in _SDF_FIELD.findall(text + "\n\n")}
                yield _from_molfile(text), {"title": record[0].strip()} | fields
                record = []


def _from_molfile(text: str) -> Molecule | str:
    with rdBase.BlockLogs():
        molecule = Chem.MolFromMolBlock(text)
        if molecule is None:
            return _first_problem(Chem.MolFromMolBlock(text, sanitize=False), "not a valid molfile")
    return molecule if molecule.GetNumAtoms() else "no atoms"


def to_smiles(molecule: Molecule | str) -> str | None:
    """Return the canonical SMILES, or None for a molecule that could not be read."""
    return None if isinstance(molecule, str) else Chem.MolToSmiles(molecule)


def warn_of_lookalikes(canonical: list[str], notes: Notes) -> None:
    """Warn of different SMILES that a model cannot tell apart, or that are the same compound."""
    distinct = sorted(set(canonical))
    chiral = [from_smiles(smiles) for smiles in distinct if "@" in smiles]
    flat = [
        Chem.MolToSmiles(each, isomericSmiles=False) for each in chiral if not isinstance(each, str)
    ]
    if stereoisomers := len(flat) - len(set(flat)):
        notes.warn(
            f"There are other stereoisomers of {count(stereoisomers, 'molecule')}. "
            "Mirror images get one prediction, since the models do not see a centre's handedness."
        )
    parents = [max(smiles.split("."), key=len) for smiles in distinct]
    if salts := len(parents) - len(set(parents)):
        notes.warn(
            f"The parent compound of {count(salts, 'salt')} is in another row too. They may fall "
            "on both sides of the split, which flatters the scores. A --group-column prevents that."
        )


def scaffold(molecule: Molecule | str) -> str | None:
    """Return the SMILES of the Bemis-Murcko scaffold: the rings and the chains that link them."""
    if isinstance(molecule, str):
        return None
    copy = Chem.Mol(molecule)
    Chem.RemoveStereochemistry(copy)
    with rdBase.BlockLogs():
        return Chem.MolToSmiles(Chem.MurckoDecompose(copy))


def fingerprint(molecule: Molecule | str) -> NDArray[np.uint8]:
    """Return the Morgan count fingerprint of radius 2, or zeros for an unreadable molecule."""
    if isinstance(molecule, str):
        return np.zeros(_FINGERPRINT_SIZE, np.uint8)
    return _MORGAN.GetCountFingerprintAsNumPy(molecule).clip(max=255).astype(np.uint8)


def with_each_atom_unknown(smiles: str) -> Iterator[tuple[str, str]]:
    """Yield each atom's element, and the SMILES in which the wildcard * replaces that atom."""
    molecule: Molecule = from_smiles(smiles)
    for atom in molecule.GetAtoms():
        changed = Chem.RWMol(molecule)
        unknown = changed.GetAtomWithIdx(atom.GetIdx())
        unknown.SetAtomicNum(0)
        unknown.SetFormalCharge(0)
        unknown.SetNumExplicitHs(0)
        yield atom.GetSymbol(), Chem.MolToSmiles(changed)
