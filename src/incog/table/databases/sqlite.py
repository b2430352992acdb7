"""SQLite files."""

import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import ClassVar

import polars as pl

from incog.errors import InputError
from incog.table.databases.base import Database, ForeignKey, quoted
from incog.table.formats import first_line, unreadable
from incog.table.model import ReadRequest, Table

_RELATIONS = """
SELECT name, type = 'table' FROM sqlite_master WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*'
"""
# A key that names no parent column means the parent's primary key, and names match in any letter case.
_FOREIGN_KEYS = """
SELECT child.name, key."from", parent.name, target.name
FROM sqlite_master AS child
JOIN pragma_foreign_key_list(child.name) AS key
JOIN sqlite_master AS parent ON parent.type = 'table' AND parent.name = key."table" COLLATE NOCASE
JOIN pragma_table_info(parent.name) AS target
    ON target.name = key."to" COLLATE NOCASE OR (key."to" IS NULL AND target.pk > 0)
WHERE child.type = 'table'
GROUP BY child.name, key.id HAVING count(*) = 1
"""


class Sqlite(Database):
    NAME_BYTES = 1_000
    TYPES: ClassVar = {pl.Int64: "INTEGER", pl.Float64: "REAL", pl.Boolean: "BOOLEAN", pl.Binary: "BLOB"}

    def relations(self) -> dict[str, bool]:
        return dict(self.connection.execute(_RELATIONS))

    def foreign_keys(self) -> list[ForeignKey]:
        return [ForeignKey(*row) for row in self.connection.execute(_FOREIGN_KEYS)]

    def insert(self, name: str, columns: Sequence[pl.Series]) -> None:
        places = ", ".join("?" * len(columns))
        self.connection.executemany(f"INSERT INTO {quoted(name)} VALUES ({places})", zip(*columns, strict=True))


@contextmanager
def opened(path: Path, source: str) -> Iterator[Sqlite]:
    """For reading only."""
    try:
        # SQLite cannot open a draft, which has no name. For a file that is absent, reading its bytes says so.
        has_name = path.resolve().is_file()
        content = b"" if has_name else path.read_bytes()
        address = f"{path.resolve().as_uri()}?mode=ro" if has_name else ":memory:"
        with closing(sqlite3.connect(address, uri=True)) as connection:
            if content:
                connection.deserialize(content)
            yield Sqlite(connection, source)
    except sqlite3.Error as error:
        raise unreadable(source, error) from None


def read(path: Path, source: str, request: ReadRequest) -> Table:
    with opened(path, source) as database:
        return database.read(request)


def write_tables(tables: Mapping[str, Table], path: Path) -> list[str]:
    """Returns the name that each table got."""
    try:
        with closing(sqlite3.connect(":memory:")) as connection:
            database = Sqlite(connection, "")
            names = database.legal(tables)
            for name, table in zip(names, tables.values(), strict=True):
                database.create(name, table)
            connection.commit()
            path.write_bytes(connection.serialize())
    except sqlite3.Error as error:
        raise InputError(f"SQLite cannot hold this table: {first_line(error)}.\nWrite CSV or Parquet.") from None
    return names


def write(table: Table, path: Path) -> None:
    write_tables({"data": table}, path)
