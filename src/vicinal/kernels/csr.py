"""The sparse layout that every kernel reads."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

# A row costs about as much as this many entries: its output, and a mispredicted loop exit.
_ENTRIES_PER_ROW = 4
_ENTRIES_PER_CHUNK = 2048
_MAX_CHUNKS = 256


@dataclass(frozen=True, eq=False)
class Csr:
    """Arcs grouped by one end. Row r owns the entries from offsets[r] up to offsets[r + 1]."""

    offsets: Tensor
    neighbours: Tensor  # each entry's other end
    arcs: Tensor | None  # each entry's position in per-arc arrays; None if it is the entry's own

    @property
    def num_rows(self) -> int:
        return self.offsets.shape[0] - 1

    @property
    def num_arcs(self) -> int:
        return self.neighbours.shape[0]

    @cached_property
    def derived(self) -> dict[str, Any]:
        """What a back end has worked out about this layout."""
        return {}

    def lay_out(self, per_arc: Tensor) -> tuple["Csr", Tensor]:
        """The same matrix with its values in entry order, where kernels read them fastest."""
        if self.arcs is None:
            return self, per_arc
        return Csr(self.offsets, self.neighbours, None), per_arc.index_select(0, self.arcs)

    @cached_property
    def entries_of_arcs(self) -> Tensor:
        """The inverse of `arcs`."""
        entries = torch.arange(
            self.num_arcs, dtype=index_dtype(self.num_arcs), device=self.offsets.device
        )
        if self.arcs is None:
            return entries
        return torch.empty_like(entries).index_put_([self.arcs], entries)

    @cached_property
    def chunks(self) -> NDArray[np.int64]:
        """Row boundaries that share out the work evenly, however skewed the degrees."""
        work = self.offsets.numpy() + _ENTRIES_PER_ROW * np.arange(self.num_rows + 1)
        return np.searchsorted(work, even_chunks(int(work[-1]), _ENTRIES_PER_CHUNK))


@lru_cache(maxsize=64)
def even_chunks(total: int, smallest: int) -> NDArray[np.int64]:
    """Boundaries of equal parts of range(total).

    They ignore the thread count, so that sums of per-chunk results do too.
    """
    count = min(1 << (max(total // smallest, 1).bit_length() - 1), _MAX_CHUNKS)
    return np.arange(count + 1) * total // count


def index_dtype(count: int) -> torch.dtype:
    """The narrowest dtype in which kernels take positions below `count`."""
    return torch.int32 if count < 2**31 else torch.int64
