"""These functions read and write molecules with RDKit.

A molecule that cannot be read is represented by a string that gives the reason.
"""

import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any, TypeAlias

from rdkit import Chem, rdBase

from vicinal.files import open_text

Molecule: TypeAlias = Any

_SDF_FIELD = re.compile(r"(?m)^>[^<\n]*<(.+)>.*\n((?:.*\S.*\n)*)")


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
