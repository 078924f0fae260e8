"""Finds the molecules that must stay together in a split."""

from typing import NamedTuple

import polars as pl

from vicinal.arrays import Array
from vicinal.data.collection import Molecules
from vicinal.data.splits import SCAFFOLD_SPLITS
from vicinal.notes import count
from vicinal.options import SplitOptions
from vicinal.training import Run


class Groups(NamedTuple):
    identities: Array | None = None
    scaffolds: Array | None = None


class _Names(NamedTuple):
    written: str = ""
    parent: str = ""
    scaffold: str = ""


def groups_of(molecules: Molecules | None, options: SplitOptions, run: Run) -> Groups:
    """Rows are one compound if all their parents are. The first column gives the scaffold."""
    if molecules is None:
        return Groups()
    wants_scaffolds = options.split in SCAFFOLD_SPLITS
    # Such a checkpoint has learnt from the split that was made without parents.
    wants_parents = not run.checkpoint.is_from_format_1
    names = {
        smiles: _names_of(smiles, wants_parents, wants_scaffolds)
        for smiles in pl.concat(molecules.columns).unique()
    }
    rows = [[names[smiles] for smiles in row] for row in zip(*molecules.columns, strict=True)]
    written = [" ".join(each.written for each in row) for row in rows]
    parents = [" ".join(each.parent for each in row) for row in rows]

    if not options.time_column:
        is_readable = molecules.problems.is_null()
        distinct = pl.Series(written).filter(is_readable).n_unique()
        if repeats := is_readable.sum() - distinct:
            run.notes.say(f"Repeats of a molecule, in {count(int(repeats), 'row')}, stay with it.")
        if forms := distinct - pl.Series(parents).filter(is_readable).n_unique():
            run.notes.say(f"Salts and charged forms stay with their parents ({forms:,} in all).")
    scaffolds = [row[0].scaffold for row in rows]
    return Groups(_numbered(parents), _numbered(scaffolds) if wants_scaffolds else None)


def _names_of(smiles: str | None, wants_parent: bool, wants_scaffold: bool) -> _Names:
    from vicinal.io.collections.compounds import parent_of, scaffold
    from vicinal.io.collections.molecules import from_smiles, to_smiles

    molecule = from_smiles(smiles)
    if isinstance(molecule, str):
        return _Names()
    written = str(to_smiles(molecule))
    parent = parent_of(molecule, written) if wants_parent else molecule
    of_parent = written if parent is molecule else str(to_smiles(parent))
    return _Names(written, of_parent, scaffold(parent) if wants_scaffold else "")


def _numbered(texts: list[str]) -> Array:
    return pl.Series(texts, dtype=pl.String).rank("dense").to_numpy()
