"""This module reads one graph with its labels, for the Weisfeiler-Lehman test."""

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
    """Read a graph from a SMILES string, a file or a frame of edges."""
    # Unlike Path.exists, this accepts a SMILES string that is too long for a file name.
    if isinstance(source, str) and not os.path.exists(source):  # noqa: PTH110
        from vicinal.io.collections.molecules import from_smiles

        molecule = from_smiles(source)
        if isinstance(molecule, str):
            raise InputError(f"{source!r} is neither a file nor a molecule ({molecule}).")
        return _molecule_graph(molecule)

    if suffix_of(source) in SDF_SUFFIXES:
        from vicinal.io.collections.molecules import read_sdf

        with reading(str(source), encoding):
            molecule, _ = _only(list(read_sdf(Path(source), encoding)), source)
        if isinstance(molecule, str):
            raise InputError(f"{source}: {molecule}.")
        return _molecule_graph(molecule)
    if suffix_of(source) in GRAPH6_SUFFIXES:
        nodes, edges = _only(read_graph6(Path(source)), source)
        return LabelledGraph(_undirected_graph(edges, nodes))
    dataset = read_dataset(None, source, ColumnRoles(encoding=encoding), notes)
    if list(dataset.edges) != [ORDINARY]:
        raise InputError("The Weisfeiler-Lehman test takes one table of edges, without types.")
    arcs = merged_arcs(dataset, ORDINARY, dataset.is_directed(directed, notes), notes)
    ends = torch.from_numpy(np.stack([arcs.sources, arcs.destinations]))
    graph = Graph.from_edge_index(ends, dataset.sizes["node"])
    return LabelledGraph(graph, node_labels=None, edge_labels=arcs.weights)


def _only(graphs: list[Any], source: Source) -> Any:
    if len(graphs) != 1:
        raise InputError(f"{source} holds {len(graphs):,} graphs, but exactly one is needed.")
    return graphs[0]


def _molecule_graph(molecule: Any) -> LabelledGraph:
    atoms = [
        (atom.GetSymbol(), atom.GetFormalCharge(), atom.GetIsotope())
        for atom in molecule.GetAtoms()
    ]
    bonds = list(molecule.GetBonds())
    edges = [(bond.GetBeginAtomIdx(), bond.GetEndAtomIdx()) for bond in bonds]
    bond_types = [str(bond.GetBondType()) for bond in bonds]
    graph = _undirected_graph(edges, len(atoms))
    return LabelledGraph(graph, node_labels=atoms, edge_labels=bond_types + bond_types)


def _undirected_graph(edges: Any, nodes: int) -> Graph:
    """Return a graph whose arcs are the edges, followed by the same edges reversed."""
    arcs = torch.tensor(edges, dtype=torch.long).view(-1, 2).T
    return Graph.from_edge_index(torch.cat([arcs, arcs.flip(0)], dim=1), nodes)
