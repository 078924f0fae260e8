"""These functions read cells that hold several values: a vector of numbers or a set of items."""

import polars as pl

_BRACKETED = r"^\s*\[.*\]\s*$"
_ITEM = r""""[^"]*"|'[^']*'|[^,\s\[\]][^,\[\]]*"""


def plain_types(frame: pl.DataFrame) -> pl.DataFrame:
    """Turn rare column types into common ones, and split vectors and records into columns."""
    columns = frame.get_columns()
    converted = [_plain_columns(column) for column in columns]
    pairs = zip(columns, converted, strict=True)
    if all(len(new) == 1 and new[0] is old for old, new in pairs):
        return frame
    return pl.DataFrame([column for group in converted for column in group])


def _plain_columns(cells: pl.Series) -> list[pl.Series]:
    dtype = cells.dtype
    if dtype.is_numeric():
        return [cells]
    if dtype in (pl.Categorical, pl.Enum, pl.Null, pl.Time):
        return [cells.cast(pl.String)]
    if dtype == pl.Struct:
        fields = (field.alias(f"{cells.name}.{field.name}") for field in cells.struct.unnest())
        return [column for field in fields for column in _plain_columns(field)]
    if dtype == pl.String and _are_lists(cells):
        cells = _parse_lists(cells)
    elif isinstance(dtype, pl.Array):
        cells = cells.arr.to_list()
    if isinstance(cells.dtype, pl.List) and _are_vectors(cells):
        length = max(cells.list.len().drop_nulls(), default=0)
        return [
            cells.list.get(k, null_on_oob=True).alias(f"{cells.name}[{k}]") for k in range(length)
        ]
    return [cells]


def _are_lists(text: pl.Series) -> bool:
    """Return whether the cells are written like [1, 2] or ['a', 'b']."""
    sample = text[:5].drop_nulls()
    if sample.is_empty():
        sample = text.drop_nulls()[:1]
    if sample.is_empty() or "[" not in sample[0][:2]:
        return False
    # One bare item in brackets may be the SMILES of an ion, so some cell must show more.
    return text.str.contains(_BRACKETED).all() and text.str.contains(r"[,'\"]|\d\s+[-\d]").any()


def _parse_lists(text: pl.Series) -> pl.Series:
    if not text.str.contains(r"[,'\"]").any():  # NumPy prints arrays without commas.
        text = text.str.replace_all(r"([\d.])\s+([-\d])", "$1,$2")
    items = text.str.extract_all(_ITEM).list.eval(pl.element().str.strip_chars(" '\""))
    for dtype in (pl.Int64, pl.Float64):
        numbers = items.cast(pl.List(dtype), strict=False)
        if numbers.list.drop_nulls().list.len().equals(items.list.len()):
            return numbers
    return items


def _are_vectors(lists: pl.Series) -> bool:
    """Return whether lists are vectors, as opposed to sets of items.

    Lists of floats are. Lists of integers are if all are equally long and most repeat a value.
    """
    inner = lists.dtype.inner  # type: ignore[attr-defined]
    if not (inner.is_integer() or inner == pl.Boolean):
        return inner.is_float()
    lengths = lists.drop_nulls().list.len()
    rows_with_repeats = int((lists.drop_nulls().list.n_unique() < lengths).sum())
    return lengths.n_unique() == 1 and rows_with_repeats > len(lengths) / 2


def as_items(cells: pl.Series) -> pl.Series | None:
    """Return lists of text if the cells are lists or are written a|b, and otherwise None."""
    if cells.dtype == pl.String and cells.str.contains(r"\S\s*\|\s*\S").any():
        cells = cells.str.strip_chars().replace("", None).str.split("|")
    if cells.dtype != pl.List:
        return None
    item = pl.element().cast(pl.String).str.strip_chars()
    return cells.list.eval(item.filter(item != ""))
