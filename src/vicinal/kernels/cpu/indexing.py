"""Builds and checks index structures. `kernels.reference` specifies each function."""

import numba
import numpy as np
import torch
from torch import Tensor

from vicinal.kernels.cpu.jit import helper
from vicinal.kernels.cpu.launch import ahead, arc_of, entries, launch, launch_serial, launch_untiled
from vicinal.kernels.cpu.vector import Array, Tile, load, prefetch, store
from vicinal.kernels.csr import Csr, even_chunks, index_dtype
from vicinal.kernels.memory import empty

_WORDS_PER_BLOCK = 512
_BLOCKS_PER_CHUNK = 16
_KEYS = torch.from_numpy(np.random.default_rng(0).integers(2**63, size=_WORDS_PER_BLOCK))
_ROWS_PER_CHUNK = 64


def group_by(index: Tensor, size: int) -> tuple[Tensor, Tensor]:
    offsets = torch.zeros(size + 2, dtype=torch.int64, device="cpu")
    order = index.new_empty(len(index), dtype=index_dtype(len(index)))
    launch_serial(_counting_sort, len(index), index, offsets, order)
    return offsets[:-1], order


@helper
def _counting_sort(start: int, stop: int, index: Array, offsets: Array, order: Array) -> None:
    # Counted two places along, each group's cursor ends where the next group starts.
    for position in range(start, stop):
        offsets[index[position] + 2] += 1
    for group in range(2, len(offsets)):
        offsets[group] += offsets[group - 1]
    for position in range(start, stop):
        order[offsets[index[position] + 1]] = position
        offsets[index[position] + 1] += 1


def grouped(rows: Tensor, neighbours: Tensor, num_rows: int) -> Csr:
    offsets, order = group_by(rows, num_rows)
    index = rows.numpy()  # NumPy's calls cost less, and a batch of small graphs makes many.
    if (index[1:] >= index[:-1]).all():
        return Csr(offsets, neighbours, None)
    return Csr(offsets, neighbours.index_select(0, order), order)


def with_loops(csr: Csr, count: int, is_single: bool) -> tuple[Csr, Tensor]:
    most = csr.num_arcs + count
    offsets = torch.empty_like(csr.offsets)
    neighbours = csr.neighbours.new_empty(most)
    origin = neighbours.new_empty(most, dtype=index_dtype(most))
    given = csr.offsets, csr.neighbours, csr.arcs, count, is_single
    launch_serial(_add_loops, csr.num_rows, *given, offsets, neighbours, origin)
    if is_single:
        kept = int(offsets[-1])
        neighbours, origin = neighbours[:kept], origin[:kept]
    return Csr(offsets, neighbours, None), origin


@helper
def _add_loops(
    start: int,
    stop: int,
    offsets: Array,
    neighbours: Array,
    arcs: Array,
    count: int,
    is_single: bool,
    new_offsets: Array,
    new_neighbours: Array,
    origin: Array,
) -> None:
    place = new_offsets[0] = 0
    for row in range(start, stop):
        loop = len(neighbours) + row
        for entry in entries(offsets, row):
            if is_single and neighbours[entry] == row:
                loop = arc_of(arcs, entry)
            else:
                new_neighbours[place] = neighbours[entry]
                origin[place] = arc_of(arcs, entry)
                place += 1
        if row < count:
            new_neighbours[place] = row
            origin[place] = loop
            place += 1
        new_offsets[row + 1] = place


def compress(matrix: Tensor) -> tuple[Csr, Tensor]:
    matrix, chunks = matrix.contiguous(), even_chunks(len(matrix), _ROWS_PER_CHUNK)
    offsets = matrix.new_zeros(len(matrix) + 1, dtype=torch.int64)
    launch_untiled(_count_nonzero, chunks, matrix, offsets)
    values = matrix.new_empty(int(offsets.cumsum_(0)[-1]))
    columns = torch.empty_like(values, dtype=index_dtype(matrix.shape[1]))
    launch_untiled(_copy_nonzero, chunks, matrix, offsets, columns, values)
    return Csr(offsets, columns, None), values


@helper
def _count_nonzero(start: int, stop: int, matrix: Array, offsets: Array) -> None:
    for row in range(start, stop):
        count = 0
        for column in range(matrix.shape[1]):
            count += matrix[row, column] != 0
        offsets[row + 1] = count


@helper
def _copy_nonzero(
    start: int, stop: int, matrix: Array, offsets: Array, columns: Array, values: Array
) -> None:
    for row in range(start, stop):
        entry = offsets[row]
        for column in range(matrix.shape[1]):
            if matrix[row, column] != 0 and entry < offsets[row + 1]:
                columns[entry], values[entry] = column, matrix[row, column]
                entry += 1


def gather_rows(x: Tensor, rows: Tensor) -> Tensor:
    out = empty(len(rows), x.shape[1], x)
    launch(_gather, even_chunks(len(rows), _ROWS_PER_CHUNK**2), x, 1, x, rows, out)
    return out


@helper
def _gather(start: int, stop: int, tile: Tile, x: Array, rows: Array, out: Array) -> None:
    for row in range(start, stop):
        prefetch(x, ahead(rows, row), tile)
        store(out, row, tile, load(x, rows[row], tile))


def fingerprint(tensor: Tensor) -> object:
    """Reads every byte, since writes through `.data` or NumPy leave no other trace."""
    in_memory_order = sorted(range(tensor.ndim), key=tensor.stride, reverse=True)
    flat = tensor.detach().permute(in_memory_order).contiguous().view(-1)
    raw = flat.view(torch.uint8).numpy() if len(flat) > 1 else np.array(flat.tolist()).view("u1")
    blocks, extra = divmod(len(raw), 8 * _WORDS_PER_BLOCK)
    digests = flat.new_empty(blocks, dtype=torch.int64)
    if blocks:
        words = torch.from_numpy(raw[: len(raw) - extra].view(np.int64)).view(blocks, -1)
        launch_untiled(_digest, even_chunks(blocks, _BLOCKS_PER_CHUNK), words, _KEYS, digests)
    content = digests.numpy().tobytes(), raw[len(raw) - extra :].tobytes()
    return tensor.shape, tensor.stride(), tensor.dtype, content


@helper
def _digest(start: int, stop: int, words: Array, keys: Array, digests: Array) -> None:
    """The NH hash of each block: two different blocks agree with probability about 2⁻³²."""
    for block in range(start, stop):
        total = numba.uint64(0)
        for position in range(_WORDS_PER_BLOCK):
            keyed = numba.uint64(words[block, position] + keys[position])
            total += (keyed >> numba.uint64(32)) * (keyed & numba.uint64(0xFFFFFFFF))
        digests[block] = total
