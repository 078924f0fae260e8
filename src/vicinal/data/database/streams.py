"""A stream holds each owner's rows in order of time, such as each customer's orders."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from vicinal.arrays import Array


@dataclass(frozen=True, eq=False)
class Stream:
    """The entries of the owner k are those from `offsets[k]` up to `offsets[k + 1]`."""

    offsets: Array
    rows: Array
    times: Array

    @classmethod
    def of(cls, owners: Array, times: Array, owner_count: int) -> "Stream":
        """Leave out rows that have no owner or are hidden. Ties keep the order of their rows."""
        kept = np.flatnonzero((owners >= 0) & (times < np.inf)).astype(np.int32)
        frame = pl.DataFrame({"owner": owners[kept], "time": times[kept]})
        order = frame.select(pl.arg_sort_by("owner", "time", maintain_order=True))
        rows = kept[order.to_series().to_numpy()]
        sizes = np.bincount(owners[kept], minlength=owner_count)
        return cls(np.r_[0, sizes.cumsum()], rows, times[rows])

    def __len__(self) -> int:
        return len(self.rows)

    def starts(self, owners: Array) -> Array:
        """Return each owner's first entry. The owner −1 has no entries, and starts at 0."""
        return self.offsets[owners.clip(0)]

    def ends(self, owners: Array, times: Array) -> Array:
        """Return the entry after each owner's last one that is dated at its time or earlier."""
        from vicinal.kernels.cpu.streams import stream_ends

        return stream_ends(self.offsets, self.times, owners.astype(np.int64), times.astype(float))

    def latest_rows(self, owners: Array, times: Array, number: int) -> Array:
        """Return [owners, number]: each one's latest rows by its time, and then −1."""
        entries = self.ends(owners, times)[:, None] - 1 - np.arange(number)
        exists = entries >= self.starts(owners)[:, None]
        rows = np.full(entries.shape, -1)
        rows[exists] = self.rows[entries[exists]]
        return rows

    def only(self, is_kept: Array) -> "Stream":
        offsets = np.r_[0, is_kept.cumsum()][self.offsets]
        return Stream(offsets, self.rows[is_kept], self.times[is_kept])
