"""Rows cut into short segments, so that several programs share the work of a long row."""

from typing import NamedTuple

import torch
from torch import Tensor

from vicinal.kernels.csr import Csr, index_dtype

LONGEST = 128


class Segments(NamedTuple):
    """Longest first, so that those which one program takes are alike."""

    starts: Tensor
    lengths: Tensor
    rows: Tensor
    slots: Tensor  # where a part of a hub leaves its result; -1 for a whole row
    hubs: Tensor
    parts: Csr  # each hub's slots


def segments_of(csr: Csr) -> Segments:
    if "segments" not in csr.derived:
        with torch.inference_mode(False):
            csr.derived["segments"] = _cut(csr)
    return csr.derived["segments"]


def rows_of_entries(csr: Csr) -> Tensor:
    if "rows" not in csr.derived:
        with torch.inference_mode(False):
            rows = torch.repeat_interleave(csr.offsets.diff(), output_size=csr.num_arcs)
            csr.derived["rows"] = rows.to(index_dtype(csr.num_rows))
    return csr.derived["rows"]


def _cut(csr: Csr) -> Segments:
    counts = (csr.offsets.diff() + LONGEST - 1).div(LONGEST, rounding_mode="floor").clamp(min=1)
    rows = torch.repeat_interleave(counts)
    place = torch.arange(len(rows), device=rows.device) - (counts.cumsum(0) - counts)[rows]
    starts = csr.offsets[rows] + LONGEST * place
    lengths = (csr.offsets[rows + 1] - starts).clamp(max=LONGEST).int()
    is_part, hubs = counts[rows] > 1, (counts > 1).nonzero()[:, 0]
    slots = torch.where(is_part, is_part.cumsum(0) - 1, -1)
    parts = Csr(torch.cat([counts.new_zeros(1), counts[hubs].cumsum(0)]), slots[is_part], None)
    order = lengths.argsort(descending=True, stable=True)
    return Segments(starts[order], lengths[order], rows[order], slots[order], hubs, parts)
