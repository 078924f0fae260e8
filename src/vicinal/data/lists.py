"""These functions read cells that hold several values: a vector of numbers or a set of items."""

import re
import uuid
from contextlib import suppress

import polars as pl

from vicinal.data.cells import are_few, filled, narrowed
from vicinal.data.table import literal_name, repeated_names
from vicinal.errors import InputError, quoted

_BRACKETED = r"^\s*\[.*\]\s*$"
_ITEM = r""""[^"]*"|'[^']*'|[^,\s\[\]][^,\[\]]*"""
# Neo4j declares a column of vectors in its header.
_VECTOR_HEADER = re.compile(r"(.*):(?:float|double|int|long|short)\[\]")
_WRITTEN_VECTOR = (
    r"(?s)^(?:[a-z.]*(?:array|tensor)\()?\[\[?\s*(?:np\.|[-+.\d]).*\][^\[\]]*$"
    r"|^\{[-+.\d].*\}$|^\([-+.\de]+(?:, [-+.\de]+)+\)$"
    r"|^(?:[-+]?\d*\.\d+(?:e[-+]?\d+)?[ ;]+){2,}[-+.\de]+$"
)
# These surround the numbers in what NumPy and PyTorch print.
_AROUND_NUMBERS = r"[a-z][\w.]*\(|\w+=[^,)]*"
_SAMPLED_CELLS = 20
_UUID_BYTES = 16


def plain_types(frame: pl.DataFrame) -> pl.DataFrame:
    """Turn rare column types into common ones, and split vectors and records into columns."""
    columns = frame.get_columns()
    converted = [_plain_columns(_with_literal_name(column)) for column in columns]
    pairs = zip(columns, converted, strict=True)
    if all(len(new) == 1 and new[0] is old for old, new in pairs):
        return frame
    columns = [column for group in converted for column in group]
    if repeated := repeated_names(column.name for column in columns):
        raise InputError(
            f"Splitting a column of vectors or records gives {quoted(repeated)}, "
            "which the table already has. Rename one of them."
        )
    return pl.DataFrame(columns)


def _plain_columns(cells: pl.Series) -> list[pl.Series]:
    dtype = cells.dtype
    if isinstance(dtype, pl.BaseExtension):
        return _plain_columns(cells.ext.storage())
    if dtype in (pl.Int128, pl.UInt128):  # NumPy has no such type.
        return [narrowed(cells.cast(pl.String))]
    if dtype.is_numeric():
        return [cells]
    if dtype in (pl.Categorical, pl.Enum, pl.Null, pl.Time):
        return [cells.cast(pl.String)]
    if dtype == pl.Binary:
        return [_decoded(cells)]
    if dtype == pl.Struct:
        fields = (field.alias(f"{cells.name}.{field.name}") for field in cells.struct.unnest())
        return [column for field in fields for column in _plain_columns(field)]
    if dtype.is_nested():
        lists = _flat_lists(cells)
        return _components(lists, cells.name) if _are_vectors(lists) else [lists]
    return _text_columns(cells) if dtype == pl.String else [cells]


def _with_literal_name(cells: pl.Series) -> pl.Series:
    name = literal_name(cells.name)
    return cells if name == cells.name else cells.alias(name)


def _text_columns(cells: pl.Series) -> list[pl.Series]:
    parsed = _parse_lists(cells) if _are_lists(cells) else cells
    if parsed is not cells and _are_vectors(parsed):
        return _components(parsed, cells.name)
    vectors = _parse_vectors(cells)
    if vectors is None or vectors.null_count() > filled(cells).null_count():
        return [parsed]
    typed = _VECTOR_HEADER.fullmatch(cells.name)
    if not typed and not cells.str.contains(".", literal=True).any():
        vectors = vectors.cast(pl.List(pl.Int64), strict=False)
    if not _are_vectors(vectors):
        return [parsed]
    # Models of format 1 took such a column as text, so it stays. See `Table.set_aside`.
    return [parsed, *_components(vectors, typed[1] if typed else cells.name)]


def _components(vectors: pl.Series, name: str) -> list[pl.Series]:
    length = max(vectors.list.len().drop_nulls(), default=0)
    return [vectors.list.get(k, null_on_oob=True).alias(f"{name}[{k}]") for k in range(length)]


def _flat_lists(cells: pl.Series) -> pl.Series:
    """Return a list of plain values for each cell. A matrix gives its entries row by row."""
    while True:
        if isinstance(cells.dtype, pl.Array):
            cells = cells.arr.to_list()
        if not isinstance(cells.dtype, pl.List):  # It is a map, which is stored as its entries.
            cells = cells.to_physical()
        assert isinstance(cells.dtype, pl.List)
        if cells.dtype.inner == pl.Struct:
            return cells.list.eval(pl.element().struct.json_encode())
        if not cells.dtype.inner.is_nested():
            return cells
        cells = cells.list.eval(pl.element().explode(empty_as_null=False))


def _decoded(cells: pl.Series) -> pl.Series:
    """Return bytes as text if they are UUIDs or UTF-8, and otherwise as they are."""
    with suppress(pl.exceptions.ComputeError):  # They are not UTF-8.
        text = cells.cast(pl.String)
        if not text.str.contains(r"[\x00-\x08]").any():
            return text
    if not (cells.bin.size() == _UUID_BYTES).all():
        return cells
    uuids = [value and str(uuid.UUID(bytes=value)) for value in cells]
    return pl.Series(cells.name, uuids, pl.String)


def _parse_vectors(cells: pl.Series) -> pl.Series | None:
    """Read vectors as programs print them, with null for any other cell.

    Return None unless most of the first cells look like vectors.
    """
    sample = filled(cells[: 5 * _SAMPLED_CELLS]).drop_nulls()[:_SAMPLED_CELLS]
    looks_so = sample.str.contains(_WRITTEN_VECTOR).sum() > len(sample) / 2
    if not looks_so and not _VECTOR_HEADER.fullmatch(cells.name):
        return None
    words = filled(cells).str.replace_all(_AROUND_NUMBERS, " ").str.extract_all(r"[^\s,;\[\](){}]+")
    numbers = words.cast(pl.List(pl.Float64), strict=False)
    is_read = numbers.list.drop_nulls().list.len() == words.list.len()
    return pl.select(pl.when(is_read).then(numbers)).to_series().alias(cells.name)


def unreadable_vectors(cells: pl.Series) -> pl.Series | None:
    """Mark the cells that are not vectors, or return None if the column does not look like them."""
    vectors = _parse_vectors(cells)
    return None if vectors is None else vectors.is_null() & filled(cells).is_not_null()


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


def shares_items(text: pl.Series, separators: str) -> bool:
    """Return whether some item occurs in different cells, as b does in a|b and b|c.

    In a name such as "Food | Drink", the parts never occur apart.
    """
    items = text.drop_nulls().unique().str.extract_all(f"[^{separators}]+")
    items = items.list.eval(pl.element().str.strip_chars()).list.unique()
    return items.explode(empty_as_null=False).is_duplicated().any()


def holds_joined_items(text: pl.Series, separators: str) -> bool:
    """Return whether more than a few cells are lists, with any of these between their items."""
    joined = int(text.str.contains(rf"\S\s*[{separators}]\s*\S").sum())
    return joined > 0 and not are_few(joined, text.count()) and shares_items(text, separators)


def as_items(cells: pl.Series) -> pl.Series:
    """Return a list of text for each cell. Text is split at each |."""
    if cells.dtype != pl.List:
        cells = cells.cast(pl.String).str.strip_chars().replace("", None).str.split("|")
    item = pl.element().cast(pl.String).str.strip_chars()
    return cells.list.eval(item.filter(item != ""))
