"""JSON Lines: one object a line. Polars would guess the keys and their types from the first lines."""

import io
import json
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from incog.errors import InputError
from incog.table.formats.cells import column_of, portable
from incog.table.formats.delimited import to_utf8
from incog.table.limits import refuse_bomb, refuse_too_wide
from incog.table.model import ReadRequest, Table, tidy_names


def parse(data: bytes, source: str, request: ReadRequest) -> Table:
    decoder = json.JSONDecoder(object_pairs_hook=_without_repeats)
    records, lines = [], []
    keys: dict[str, Any] = {}
    for line, text in enumerate(io.StringIO(to_utf8(data, source).decode(), newline=None), 1):
        if not text.strip(" \t\n\x1a"):
            continue
        try:
            record = decoder.decode(text)
            if not isinstance(record, dict):
                raise ValueError("this is not an object")
        except (ValueError, RecursionError) as error:
            raise InputError(
                f"{source}, line {line}: {getattr(error, 'msg', error)}.\n"
                'Put one whole JSON object on each line, such as {"age": 34}.'
            ) from None
        keys |= record
        refuse_too_wide(len(keys), f"{source}, line {line}")
        records.append(record)
        lines.append(line)
    if not keys:
        raise InputError(f"{source} is empty.\nIt needs at least one line with a key and a value.")
    refuse_bomb(len(keys) * len(records), len(data), source)  # an absent key takes memory too
    names = tidy_names(list(keys), source)
    columns = {
        name: column_of([record.get(key) for record in records])
        for name, key in zip(names, keys, strict=True)
        if request.wanted(name)
    }
    return Table(source, names, columns, len(records), np.array(lines))


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record = dict(pairs)
    if len(record) < len(pairs):
        raise ValueError("a key occurs twice in one object")
    return record


def write(table: Table, path: Path) -> None:
    columns = {
        name: column if column.dtype.is_nested() else portable(table, name) for name, column in table.columns.items()
    }
    with path.open("wb") as file:
        pl.DataFrame(columns).write_ndjson(file)
