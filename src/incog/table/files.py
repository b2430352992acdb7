"""Chooses the reader or the writer for a source."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import polars as pl

from incog.errors import InputError
from incog.table.formats import delimited, parquet
from incog.table.model import ReadRequest, Table, from_frame, tidy_names

if TYPE_CHECKING:
    import pandas
    import pyarrow

PathName: TypeAlias = str | PathLike[str]
Data: TypeAlias = "PathName | pl.DataFrame | pl.LazyFrame | pandas.DataFrame | pyarrow.Table"


@dataclass(frozen=True)
class Format:
    read: Callable[[Path, str, ReadRequest], Table]
    write: Callable[[Table, Path], None]


_CSV = Format(delimited.read, lambda table, path: delimited.write(table, path, ";" if table.separator == ";" else ","))
_TSV = Format(delimited.read, lambda table, path: delimited.write(table, path, "\t"))
_PARQUET = Format(parquet.read, parquet.write)
FORMATS = {".csv": _CSV, ".txt": _CSV, ".tsv": _TSV, ".tab": _TSV, ".parquet": _PARQUET, ".pq": _PARQUET}


def format_to_write(path: Path) -> Format:
    if path.suffix.lower() not in FORMATS:
        raise InputError(f"incog cannot write {path}.\nEnd its name with one of {', '.join(FORMATS)}.")
    return FORMATS[path.suffix.lower()]


def release_beside(data: PathName) -> Path:
    """Where a release goes if the user does not say."""
    path = Path(data)
    return path.parent / f"{path.stem}.anonymized{path.suffix if path.suffix.lower() in FORMATS else '.csv'}"


def path_of(data: "Data | None") -> Path | None:
    return Path(data) if isinstance(data, str | PathLike) else None


def read_table(data: Data, request: ReadRequest) -> Table:
    path = path_of(data)
    table = from_frame(_as_polars(data), "the table", request) if path is None else _read_file(path, request)
    if table.rows == 0:
        raise InputError(f"{table.source} has a header but no rows.\nGive a table with at least one row.")
    return table


def _read_file(path: Path, request: ReadRequest) -> Table:
    try:
        return FORMATS.get(path.suffix.lower(), _CSV).read(path, path.name, request)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.\nCheck the path.") from None
    except pl.exceptions.PolarsError as error:
        raise InputError(
            f"Cannot read {path}: {str(error).splitlines()[0]}\nCheck that the file is whole and its ending is right."
        ) from None


def _as_polars(data: Any) -> pl.DataFrame:
    if isinstance(data, pl.DataFrame | pl.LazyFrame):
        return data.lazy().collect()
    if "pandas" in sys.modules and isinstance(data, sys.modules["pandas"].DataFrame):
        names = tidy_names([str(name) for name in data.columns], "the table")
        return pl.DataFrame({name: _from_pandas(data.iloc[:, index]) for index, name in enumerate(names)})
    if hasattr(data, "__arrow_c_stream__"):
        tidy_names(getattr(data, "column_names", []), "the table")
        return pl.DataFrame(data)
    raise InputError(f"Cannot read a {type(data).__name__}.\nGive a path, a Polars or pandas frame or an Arrow table.")


def _from_pandas(column: Any) -> pl.Series:
    if column.dtype == object and sys.modules["pandas"].api.types.infer_dtype(column).startswith("mixed"):
        column = column.astype("string")
    try:
        return pl.from_pandas(column.to_frame("column")).to_series()
    except ImportError:
        raise InputError('Reading a pandas frame needs pyarrow.\nRun: pip install "pyarrow>=20"') from None
