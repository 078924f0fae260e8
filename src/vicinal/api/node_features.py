"""Encodes the node columns of one graph as `fit` does, into one tensor."""

from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from vicinal.arrays import Array, Matrix
from vicinal.data.dataset import Dataset
from vicinal.errors import InputError
from vicinal.features.encoded import TrainingRows
from vicinal.features.matrices import as_floats, dense, on_the_diagonal, side_by_side
from vicinal.limits import check_dense
from vicinal.notes import Notes
from vicinal.tasks.table_encoder import fit_node_columns


def node_features(dataset: Dataset, training: TrainingRows, with_ids: bool, notes: Notes) -> Tensor:
    """Give each type channels of its own, so that one linear map is a map for each type."""
    by_type = []
    for name, columns in fit_node_columns(dataset, training, notes).items():
        nodes = dataset.nodes[name]
        matrices: list[Matrix] = [columns.encode(nodes.table, notes)]
        if with_ids:
            matrices.append(sparse.eye_array(len(nodes), dtype=np.float32, format="csr"))
        if len(dataset.nodes) > 1 or not (columns or with_ids):
            matrices.append(np.ones((len(nodes), 1), np.float32))
        by_type.append(side_by_side(matrices))
    x = on_the_diagonal(by_type)

    if with_ids:
        cells = sparse.coo_array(x)
        indices = torch.from_numpy(np.stack(cells.coords))
        values = as_floats(cells.data, "cpu")
        return torch.sparse_coo_tensor(indices, values, x.shape, check_invariants=True).coalesce()
    if sparse.issparse(x):
        check_dense(x.shape, f"{x.shape[1]:,} features")
    return as_floats(dense(x), "cpu")


def rows_by_type(dataset: Dataset, train: Any) -> dict[str, Array]:
    """Number the training nodes within their types. A type that has none of them takes all."""
    rows = {name: np.arange(size) for name, size in dataset.sizes.items()}
    if train is None:
        return rows
    given = train.numpy(force=True) if isinstance(train, Tensor) else np.asarray(train)
    nodes = dataset.num_nodes
    if given.dtype == bool and given.shape == (nodes,):
        given = np.flatnonzero(given)
    are_numbers = given.ndim == 1 and given.size > 0 and given.dtype.kind in "iu"
    if not are_numbers or given.min() < 0 or given.max() >= nodes:
        raise InputError(f"train must list some of the {nodes:,} nodes by number, or mask them.")
    for name, start in dataset.starts.items():
        own = rows[name][np.isin(rows[name] + start, given)]
        rows[name] = own if len(own) else rows[name]
    return rows
