"""One graph with its labels, from a SMILES string, a file or a frame."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import torch

from vicinal.data.arcs import merged_arcs
from vicinal.errors import InputError
from vicinal.files import reading
from vicinal.graph import Graph
from vicinal.graph.graph import ORDINARY
from vicinal.io.collections.reading import SDF_SUFFIXES
from vicinal.io.formats.graph6 import GRAPH6_SUFFIXES, read_graph6
from vicinal.io.graphs.assembling import read_dataset
from vicinal.io.reading import Source, suffix_of
from vicinal.notes import Notes
from vicinal.options import ColumnRoles
from vicinal.wl import LabelledGraph


def read_single_graph(
    source: Source, directed: bool | None, encoding: str, notes: Notes
) -> LabelledGraph:
    # Unlike Path.exists, this takes a SMILES string that is too long for a file name.
    if isinstance(source, str) and not os.path.exists(source):  # noqa: PTH110
        from vicinal.io.collections.molecules import from_smiles

        molecule = from_smiles(source)
        if isinstance(molecule, str):
            raise InputError(f"{source!r} is neither a file nor a molecule ({molecule}).")
        return _molecule(molecule)

    if suffix_of(source) in SDF_SUFFIXES:
        from vicinal.io.collections.molecules import read_sdf

        with reading(str(source), encoding):
            molecule, _ = _only(list(read_sdf(Path(source), encoding)), source)
        if isinstance(molecule, str):
            raise InputError(f"{source}: {molecule}.")
        return _molecule(molecule)
    if suffix_of(source) in GRAPH6_SUFFIXES:
        nodes, edges = _only(read_graph6(Path(source)), source)
        return LabelledGraph(_both_ways(edges, nodes))
    dataset = read_dataset(None, source, ColumnRoles(encoding=encoding), notes)
    arcs = merged_arcs(dataset, ORDINARY, dataset.is_directed(directed, notes), notes)
    ends = torch.from_numpy(np.stack([arcs.sources, arcs.destinations]))
    return LabelledGraph(Graph.from_edge_index(ends, dataset.sizes["node"]), None, arcs.weights)


def _only(graphs: list[Any], source: Source) -> Any:
    if len(graphs) != 1:
        raise InputError(f"{source} holds {len(graphs):,} graphs, and this takes one.")
    return graphs[0]


def _molecule(molecule: Any) -> LabelledGraph:
    atoms = [(a.GetSymbol(), a.GetFormalCharge(), a.GetIsotope()) for a in molecule.GetAtoms()]
    bonds = list(molecule.GetBonds())
    edges = [(bond.GetBeginAtomIdx(), bond.GetEndAtomIdx()) for bond in bonds]
    types = [str(bond.GetBondType()) for bond in bonds]
    return LabelledGraph(_both_ways(edges, len(atoms)), atoms, 2 * types)


def _both_ways(edges: Any, nodes: int) -> Graph:
    arcs = torch.tensor(edges, dtype=torch.long).view(-1, 2).T
    return Graph.from_edge_index(torch.cat([arcs, arcs.flip(0)], dim=1), nodes)
