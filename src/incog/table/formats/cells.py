"""Between columns and the cells of formats that have their own few types."""

import json
import re
from collections.abc import Iterable, Sequence
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any

import polars as pl

from incog.errors import InputError
from incog.table.model import Table, as_text

EXACT_IN_A_FLOAT = 2**53
_TYPES: dict[type, type[pl.DataType]] = {
    str: pl.String,
    bool: pl.Boolean,
    float: pl.Float64,
    bytes: pl.Binary,
    date: pl.Date,
    time: pl.Time,
    datetime: pl.Datetime,
}


def column_of(cells: Sequence[Any]) -> pl.Series:
    """Typed if one type holds every cell exactly, and text otherwise."""
    present = [cell for cell in cells if cell is not None]
    types = set(map(type, present))
    if types and types <= {int, float}:
        largest = max((abs(cell) for cell in present if type(cell) is int), default=0)
        if types == {int} and largest < 2**63:
            return pl.Series(cells, dtype=pl.Int64)
        if largest <= EXACT_IN_A_FLOAT:
            return pl.Series(cells, dtype=pl.Float64, strict=False)
    elif types == {Decimal}:
        scales = {cell.as_tuple().exponent for cell in present}
        if len(scales) == 1 and all(cell.is_finite() and len(f"{cell:f}") <= 38 for cell in present):
            return pl.Series(cells, dtype=pl.Decimal(38, max(0, -scales.pop())))
    elif types & {time, datetime} and any(getattr(cell, "tzinfo", None) for cell in present):
        pass  # a Polars column has one time zone, and converting to it could move a date
    elif len(types) == 1 and (kind := types.pop()) in _TYPES:
        return pl.Series(cells, dtype=_TYPES[kind])
    return pl.Series([None if cell is None else _cell_text(cell) for cell in cells], dtype=pl.String)


def _cell_text(cell: Any) -> str:
    if isinstance(cell, bool | list | dict):
        return json.dumps(cell, ensure_ascii=False, default=str)
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    return cell.hex() if isinstance(cell, bytes) else str(cell)


def text_or_null(column: pl.Series) -> pl.Series:
    return as_text(column).replace("", None)


def portable(table: Table, name: str, largest_integer: int = 2**63 - 1) -> pl.Series:
    """The column as Int64, Float64, Boolean, Date, Time or zoneless Datetime if that loses nothing, else as text."""
    column, dtype = table.columns[name].alias(""), table.columns[name].dtype
    if dtype.is_integer() and column.cast(pl.Int128).is_between(-largest_integer, largest_integer).all():
        return column.cast(pl.Int64)
    if dtype.is_float() and not column.is_infinite().any():
        # By way of text, 0.1 as a short float stays 0.1.
        return (column if dtype == pl.Float64 else column.cast(pl.String).cast(pl.Float64)).fill_nan(None)
    if isinstance(dtype, pl.Decimal) and (as_text(column).str.count_matches(r"\d") <= 15).all():
        return column.cast(pl.String).cast(pl.Float64)
    if isinstance(dtype, pl.Boolean | pl.Date | pl.Time) or (isinstance(dtype, pl.Datetime) and not dtype.time_zone):
        return column
    return table.text(name).set(column.is_null(), None)


def refuse_long_text(name: str, lengths: pl.Series, limit: int, format: str) -> None:
    if (lengths > limit).any():
        raise InputError(
            f'Column "{name}" holds text longer than the {limit:,} characters that {format} can store.\n'
            "Write CSV or Parquet, or leave the column out."
        )


def legal_names(names: Iterable[str], max_bytes: int, illegal: str = r"\x00", reserved: str = "(?!)") -> list[str]:
    """Names that a format can hold, distinct whatever their letter case. Both arguments are patterns.

    A name that is legal already is never given to another column.
    """

    def cut(name: str, suffix: str = "") -> str:
        return name.encode()[: max_bytes - len(suffix)].decode(errors="ignore") + suffix

    def mended(name: str) -> str:
        name = re.sub(illegal, "_", name)
        return cut("v" + name if re.match(reserved, name) else name)

    names = list(names)
    chosen, taken = {}, set()
    for position in sorted(range(len(names)), key=lambda position: mended(names[position]) != names[position]):
        name, number = mended(names[position]), 1
        while name.casefold() in taken:
            number += 1
            name = cut(mended(names[position]), f"_{number}")
        chosen[position] = name
        taken.add(name.casefold())
    return [chosen[position] for position in range(len(names))]
