"""Reads SPSS, Stata and SAS files, with their labels and declared missing values."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl
import pyreadstat

from incog.table.codebook import Variable, find_quotes
from incog.table.formats import unreadable
from incog.table.formats.cells import EXACT_IN_A_FLOAT, column_of
from incog.table.limits import refuse_bomb, unpacked_limit
from incog.table.model import ReadRequest, Table, as_text, tidy_names

_TRANSPORT_RECORD = 80
_READERS = {
    "sav": ("SPSS", pyreadstat.read_sav),
    "dta": ("Stata", pyreadstat.read_dta),
    "sas7bdat": ("SAS", pyreadstat.read_sas7bdat),
    "xpt": ("SAS", pyreadstat.read_xport),
}


def read(kind: str, path: Path, source: str, request: ReadRequest) -> Table:
    try:
        cells, about = _load(kind, path, source)
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError, OverflowError, EOFError) as error:
        raise unreadable(source, error) from None
    names = tidy_names(about.column_names, source)
    rows = len(next(iter(cells.values()), ()))
    # Unwanted columns are decoded too, since a label of a wanted one may quote their values.
    variables = {
        name: _variable(cells.pop(key), key, about, _READERS[kind][0])
        for name, key in zip(names, about.column_names, strict=True)
    }
    plain = {name: variable.plain for name, variable in variables.items() if variable.plain is not None}
    columns = {name: column for name, column in plain.items() if request.wanted(name)}
    quotes = find_quotes(variables, ((name, as_text(column.unique())) for name, column in plain.items()))
    return Table(source, names, columns, rows, codebook={name: variables[name] for name in columns}, quotes=quotes)


def _load(kind: str, path: Path, source: str) -> tuple[dict[str, list[Any]], Any]:
    _, reader = _READERS[kind]
    options: dict[str, Any] = {"output_format": "dict"} | ({} if kind == "xpt" else {"user_missing": True})
    size = path.stat().st_size
    if kind == "xpt" and size % _TRANSPORT_RECORD:  # it states no number of rows, so the library would not notice
        raise EOFError("it ends in the middle of a record")
    with path.open("rb") as file:
        _, about = reader(file, metadataonly=True, **options)
        tidy_names(about.column_names, source)
        # Text is stored padded, and the padding is dropped on reading.
        row_bytes = max(1, sum(max(8, width // 8) for width in about.variable_storage_width.values()))
        refuse_bomb((about.number_rows or 0) * row_bytes, size, source)
        # The library knows only a few of the ways in which Stata can show a date.
        formats = {format for format in about.original_variable_types.values() if format}
        options["extra_date_formats"] = [format for format in formats if re.match(r"%-?t?d", format)]
        options["extra_datetime_formats"] = [format for format in formats if re.match(r"%-?t[cC](?!HH)", format)]
        if not about.number_rows:  # some files do not say how many rows they hold
            options["row_limit"] = min(unpacked_limit(size) // row_bytes + 1, 2**31 - 1)
        file.seek(0)
        cells, about = reader(file, **options)
    refuse_bomb(len(next(iter(cells.values()), ())) * row_bytes, size, source)
    return cells, about


def _variable(cells: list[Any], key: str, about: Any, program: str) -> Variable:
    storage, tags = about.readstat_variable_types[key], None
    if storage == "string":
        codes = pl.Series(cells, dtype=pl.String).replace("", None)
    else:
        if about.missing_user_values.get(key):
            tags = pl.Series([cell if isinstance(cell, str) else None for cell in cells], dtype=pl.String)
            cells = [None if isinstance(cell, str) else cell for cell in cells]
        codes = _narrowed(column_of(cells), storage)
    ranges = tuple((each["lo"], each["hi"]) for each in about.missing_ranges.get(key, ()))
    variable = Variable(
        label=about.column_names_to_labels.get(key) or "",
        value_labels=about.variable_value_labels.get(key, {}),
        format=about.original_variable_types.get(key) or "",
        missing=ranges,
        program=program,
        codes=codes,
        tags=tags,
    )
    if codes.dtype.is_temporal():
        # Dates cannot be written with labels or declarations, so they keep neither.
        plain = replace(variable, value_labels={}).decoded().plain
        return replace(variable, value_labels={}, missing=(), codes=plain, tags=None, plain=plain)
    return variable.decoded()


def _narrowed(numbers: pl.Series, storage: str) -> pl.Series:
    """These programs store whole numbers as floats, and a short float would show digits that nobody typed."""
    if numbers.null_count() == len(numbers):
        return numbers.cast(pl.Int64)
    if not numbers.dtype.is_float():
        return numbers
    numbers = numbers.fill_nan(None)
    if ((numbers == numbers.floor()) & (numbers.abs() <= EXACT_IN_A_FLOAT)).all():
        return numbers.cast(pl.Int64)
    return numbers.cast(pl.Float32).cast(pl.String).cast(pl.Float64) if storage == "float" else numbers
