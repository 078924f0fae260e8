"""Cells that hold several values: a vector of numbers, or a bag of items."""

import polars as pl

_BRACKETED = r"^\s*\[.*\]\s*$"
_ITEM = r""""[^"]*"|'[^']*'|[^,\s\[\]][^,\[\]]*"""


def plain_types(frame: pl.DataFrame) -> pl.DataFrame:
    """Fewer types to deal with, and a column for each part of a vector or record."""
    columns = frame.get_columns()
    plain = [_plain(column) for column in columns]
    if all(len(new) == 1 and new[0] is old for old, new in zip(columns, plain, strict=True)):
        return frame
    return pl.DataFrame([column for each in plain for column in each])


def _plain(cells: pl.Series) -> list[pl.Series]:
    dtype = cells.dtype
    if dtype.is_numeric():
        return [cells]
    if dtype in (pl.Categorical, pl.Enum, pl.Null, pl.Time):
        return [cells.cast(pl.String)]
    if dtype == pl.Struct:
        fields = (each.alias(f"{cells.name}.{each.name}") for each in cells.struct.unnest())
        return [column for field in fields for column in _plain(field)]
    if dtype == pl.String and _are_lists(cells):
        cells = _parsed(cells)
    elif isinstance(dtype, pl.Array):
        cells = cells.arr.to_list()
    if isinstance(cells.dtype, pl.List) and _are_vectors(cells):
        parts = range(max(cells.list.len().drop_nulls(), default=0))
        return [cells.list.get(k, null_on_oob=True).alias(f"{cells.name}[{k}]") for k in parts]
    return [cells]


def _are_lists(text: pl.Series) -> bool:
    """Such as [1, 2] or ['a', 'b']. One bare item in brackets may be a salt's SMILES."""
    first = text[:5].drop_nulls()
    first = first if len(first) else text.drop_nulls()[:1]
    return (
        len(first) > 0
        and "[" in first[0][:2]
        and text.str.contains(_BRACKETED).all()
        and text.str.contains(r"[,'\"]|\d\s+[-\d]").any()
    )


def _parsed(text: pl.Series) -> pl.Series:
    text = (
        text.str.replace_all(r"([\d.])\s+([-\d])", "$1,$2")
        if not text.str.contains(r"[,'\"]").any()
        else text
    )
    items = text.str.extract_all(_ITEM).list.eval(pl.element().str.strip_chars(" '\""))
    for dtype in pl.Int64, pl.Float64:
        numbers = items.cast(pl.List(dtype), strict=False)
        if numbers.list.drop_nulls().list.len().equals(items.list.len()):
            return numbers
    return items


def _are_vectors(lists: pl.Series) -> bool:
    """Floats are. Integers are if all rows are equally long, and most repeat a value."""
    inner = lists.dtype.inner  # type: ignore[attr-defined]
    if not (inner.is_integer() or inner == pl.Boolean):
        return inner.is_float()
    lengths = lists.drop_nulls().list.len()
    repeats = int((lists.drop_nulls().list.n_unique() < lengths).sum())
    return lengths.n_unique() == 1 and repeats > len(lengths) / 2


def as_items(cells: pl.Series) -> pl.Series | None:
    """Lists of text, if the cells are lists or are written a|b."""
    if cells.dtype == pl.String and cells.str.contains(r"\S\s*\|\s*\S").any():
        cells = cells.str.strip_chars().replace("", None).str.split("|")
    if cells.dtype != pl.List:
        return None
    item = pl.element().cast(pl.String).str.strip_chars()
    return cells.list.eval(item.filter(item != ""))
