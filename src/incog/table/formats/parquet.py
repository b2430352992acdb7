"""Parquet. Types are kept, and no metadata of the source travels along."""

from dataclasses import replace
from pathlib import Path

import polars as pl

from incog.table.limits import refuse_bomb
from incog.table.model import ReadRequest, Table, from_frame, tidy_names


def read(path: Path, source: str, request: ReadRequest) -> Table:
    with path.open("rb") as file:
        stored = list(pl.read_parquet_schema(file))
        # pandas stores a frame's index as such columns.
        positions = [index for index, name in enumerate(stored) if not name.startswith("__index_level_")]
        names = tidy_names([stored[index] for index in positions], source)
        wanted = [index for index, name in zip(positions, names, strict=True) if request.wanted(name)]
        cells = pl.scan_parquet(file).select(pl.len()).collect().item() * max(1, len(wanted))
        refuse_bomb(cells, path.stat().st_size, source)  # no cell takes less than a byte
        frame = pl.read_parquet(file, columns=wanted or [0])
    return replace(from_frame(frame, source, request), names=names)


def write(table: Table, path: Path) -> None:
    with path.open("wb") as file:
        table.plain().to_frame().write_parquet(file)
