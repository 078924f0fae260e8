"""The commonest values of a column, and their numbers."""

import polars as pl


def commonest(values: pl.Series, most: int) -> pl.DataFrame:
    """Return the columns `value` and `count`, with the commonest value first."""
    counts = values.alias("value").value_counts()
    return counts.sort("count", "value", descending=[True, False]).head(most)


def numbers_in(vocabulary: list[str], values: pl.Series) -> pl.Series:
    """Return each value's place in the vocabulary, or null."""
    return values.cast(pl.Enum(vocabulary), strict=False).to_physical().cast(pl.Int64)
