"""What is the same for every SQL database."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import polars as pl

from incog.errors import InputError, did_you_mean
from incog.table.formats.cells import column_of, legal_names, portable
from incog.table.model import ReadRequest, Table, tidy_names


@dataclass(frozen=True)
class ForeignKey:
    table: str
    column: str
    parent: str
    parent_column: str


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


class Database(ABC):
    """An open connection."""

    NAME_BYTES: ClassVar[int]
    TYPES: ClassVar[dict[type[pl.DataType], str]]  # any other type is stored as text

    def __init__(self, connection: Any, source: str) -> None:
        self.connection = connection
        self.source = source

    @abstractmethod
    def relations(self) -> dict[str, bool]:
        """Everything that can be read, and whether it is a table in its own right, unlike a view."""

    @abstractmethod
    def foreign_keys(self) -> list[ForeignKey]:
        """Those of a single column."""

    @abstractmethod
    def insert(self, name: str, columns: Sequence[pl.Series]) -> None: ...

    def qualified(self, name: str) -> str:
        return quoted(name)

    def tables(self) -> list[str]:
        """Those that hold rows, or all if none does."""
        names = sorted(name for name, is_table in self.relations().items() if is_table)
        query = "SELECT 1 FROM {} LIMIT 1"
        return [
            name for name in names if self.connection.execute(query.format(self.qualified(name))).fetchall()
        ] or names

    def read(self, request: ReadRequest) -> Table:
        name = self._chosen(request.table)
        source = f"{self.source}/{name}"
        described = self.connection.execute(f"SELECT * FROM {self.qualified(name)} LIMIT 0").description
        stored = [column[0] for column in described or ()]
        names = tidy_names(stored, source)
        wanted = {tidy: key for tidy, key in zip(names, stored, strict=True) if request.wanted(tidy)}
        selected = ", ".join(map(quoted, wanted.values())) or "1"
        rows = self.connection.execute(f"SELECT {selected} FROM {self.qualified(name)}").fetchall()
        columns = {tidy: column_of([row[position] for row in rows]) for position, tidy in enumerate(wanted)}
        return Table(source, names, columns, len(rows), name_in_database=name)

    def _chosen(self, choice: str | None) -> str:
        if choice is None:
            if len(tables := self.tables()) == 1:
                return tables[0]
            if not tables:
                raise InputError(f"{self.source} holds no table.\nCheck that it is the right database.")
            raise InputError(f"{self.source} holds several tables: {', '.join(tables)}.\nChoose one with --table.")
        known = self.relations()
        alike = [name for name in known if name.casefold() == choice.casefold()]
        if choice not in known and len(alike) != 1:
            raise InputError(
                f'{self.source} has no table "{choice}".{did_you_mean(choice, known)}\n'
                f"Give --table with one of: {', '.join(sorted(known))}."
            )
        return choice if choice in known else alike[0]

    def legal(self, names: Iterable[str]) -> list[str]:
        return legal_names(names, self.NAME_BYTES)

    def create(self, name: str, table: Table) -> None:
        columns = [self._storable(table, column) for column in table.columns]
        definitions = [
            f"{quoted(legal)} {self.TYPES.get(column.dtype.base_type(), 'TEXT')}"
            for legal, column in zip(self.legal(table.columns), columns, strict=True)
        ]
        self.connection.execute(f"CREATE TABLE {self.qualified(name)} ({', '.join(definitions)})")
        self.insert(name, columns)

    def _storable(self, table: Table, name: str) -> pl.Series:
        column = table.columns[name]
        if not (isinstance(column.dtype, pl.Binary | pl.Decimal) and column.dtype.base_type() in self.TYPES):
            column = portable(table, name)
        return column if column.dtype.base_type() in self.TYPES else column.cast(pl.String)
