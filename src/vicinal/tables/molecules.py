"""Molecules, through RDKit. One that cannot be read becomes the reason, as a string."""

from typing import Any, TypeAlias

from rdkit import Chem, rdBase

Molecule: TypeAlias = Any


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
