"""Grouping, selecting and watching indices."""

import torch
from torch import Tensor

from vicinal.kernels.csr import Csr, index_dtype


def group_by(index: Tensor, size: int) -> tuple[Tensor, Tensor]:
    """Offsets of the groups 0 to size - 1, and the stable order that sorts `index`."""
    counts = torch.bincount(index, minlength=size)
    offsets = torch.cat([counts.new_zeros(1), counts.cumsum(0)])
    return offsets, index.argsort(stable=True).to(index_dtype(len(index)))


def grouped(rows: Tensor, neighbours: Tensor, num_rows: int) -> Csr:
    """Arcs by their rows, and otherwise in the order given."""
    offsets, order = group_by(rows, num_rows)
    if bool((rows[1:] >= rows[:-1]).all()):
        return Csr(offsets, neighbours, None)
    return Csr(offsets, neighbours.index_select(0, order), order)


def with_loops(csr: Csr, count: int, is_single: bool) -> tuple[Csr, Tensor]:
    """End each of the first `count` rows with a self-loop. Also say which arc each entry is.

    Row v's new loop is the arc `num_arcs + v`. If `is_single`, a row loses its other loops, and the
    last of them, if it had any, stands for the new one.
    """
    rows, neighbours = ends_of(csr)
    nodes = torch.arange(count, device=rows.device)
    arcs = torch.arange(csr.num_arcs, device=rows.device)
    loops = nodes + csr.num_arcs
    if is_single:
        is_loop = rows == neighbours
        loops.scatter_reduce_(0, rows[is_loop], arcs[is_loop], "amax", include_self=False)
        arcs = arcs[~is_loop]
    ends = torch.cat([rows[arcs], nodes]), torch.cat([neighbours[arcs], nodes]).to(csr.neighbours)
    origin = torch.cat([arcs, loops]).to(index_dtype(csr.num_arcs + count))
    return grouped(*ends, csr.num_rows).lay_out(origin)


def fingerprint(tensor: Tensor) -> object:
    """A value that differs once the tensor has been written to."""
    if tensor.is_inference():
        return object()  # such tensors count no versions, so they never look unchanged
    return tensor.data_ptr(), tensor._version


def compress(matrix: Tensor) -> tuple[Csr, Tensor]:
    """Where a dense matrix is not zero, row by row, and its values there."""
    rows, columns = matrix.nonzero().unbind(1)
    offsets, _ = group_by(rows, len(matrix))
    return Csr(offsets, columns.to(index_dtype(matrix.shape[1])), None), matrix[rows, columns]


def gather_rows(x: Tensor, rows: Tensor) -> Tensor:
    """out[k] = x[rows[k]]."""
    return x.index_select(0, rows)


def ends_of(csr: Csr) -> tuple[Tensor, Tensor]:
    """Each arc's row and neighbour."""
    rows = torch.repeat_interleave(csr.offsets.diff(), output_size=csr.num_arcs)
    if csr.arcs is None:
        return rows, csr.neighbours.long()
    entry_of_arc = csr.arcs.argsort()
    return rows[entry_of_arc], csr.neighbours[entry_of_arc].long()
