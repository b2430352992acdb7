"""PostgreSQL servers. Only the connection's current schema is read or written."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from functools import cached_property
from typing import Any, ClassVar

import polars as pl

from incog.errors import InputError
from incog.table.databases.base import Database, ForeignKey, quoted
from incog.table.databases.urls import Server, malformed_url
from incog.table.formats import first_line
from incog.table.model import ReadRequest, Table
from incog.table.staging import Staging

try:
    import psycopg
    from psycopg.types.datetime import DateLoader, TimestampLoader
    from psycopg.types.string import TextLoader
except ImportError:
    raise InputError(
        'PostgreSQL needs a driver that is not installed.\nRun: pip install "psycopg[binary]>=3.2" '
        '(or, in a clone of incog, pip install ".[postgres]")'
    ) from None

_IN_SCHEMA = "relnamespace = (SELECT oid FROM pg_namespace WHERE nspname = current_schema())"
_RELATIONS = f"""
SELECT relname, relkind IN ('r', 'p') AND NOT relispartition FROM pg_class
WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND {_IN_SCHEMA}
"""
_FOREIGN_KEYS = f"""
SELECT child.relname, own.attname, parent.relname, target.attname
FROM pg_constraint
JOIN pg_class AS child ON child.oid = conrelid AND child.{_IN_SCHEMA}
JOIN pg_class AS parent ON parent.oid = confrelid AND parent.{_IN_SCHEMA}
JOIN pg_attribute AS own ON own.attrelid = conrelid AND own.attnum = conkey[1]
JOIN pg_attribute AS target ON target.attrelid = confrelid AND target.attnum = confkey[1]
WHERE contype = 'f' AND cardinality(conkey) = 1
ORDER BY 1, 2
"""
# One server can be reached under many names, so it is known by when it started.
_IDENTITY = "SELECT extract(epoch FROM pg_postmaster_start_time()), current_database(), current_schema()"


class Postgres(Database):
    NAME_BYTES = 63
    TYPES: ClassVar = {
        pl.Int64: "BIGINT",
        pl.Float64: "DOUBLE PRECISION",
        pl.Decimal: "NUMERIC",
        pl.Boolean: "BOOLEAN",
        pl.Binary: "BYTEA",
        pl.Date: "DATE",
        pl.Time: "TIME",
        pl.Datetime: "TIMESTAMP",
    }

    @cached_property
    def identity(self) -> tuple[Any, str, str | None]:
        started, database, schema = self.connection.execute(_IDENTITY).fetchone()
        return started, database, schema

    def qualified(self, name: str) -> str:
        if (schema := self.identity[2]) is None:
            raise InputError(f"{self.source} has no schema of the name that was asked for.\nCreate it first.")
        return f"{quoted(schema)}.{quoted(name)}"

    def relations(self) -> dict[str, bool]:
        return dict(self.connection.execute(_RELATIONS).fetchall())

    def foreign_keys(self) -> list[ForeignKey]:
        return [ForeignKey(*row) for row in self.connection.execute(_FOREIGN_KEYS)]

    def insert(self, name: str, columns: Sequence[pl.Series]) -> None:
        with self.connection.cursor().copy(f"COPY {self.qualified(name)} FROM STDIN") as copy:
            for row in zip(*columns, strict=True):
                copy.write_row(row)


def _or_text(loader: Any) -> Any:
    """Python has no dates such as "infinity"."""

    class Lenient(loader):  # type: ignore[misc]
        def load(self, data: Any) -> Any:
            try:
                return super().load(data)
            except psycopg.DataError:
                return bytes(data).decode()

    return Lenient


@contextmanager
def opened(server: Server, read_only: bool = True) -> Iterator[Postgres]:
    """Whatever has not been committed by the end is rolled back."""
    try:
        settings: dict[str, Any] = {"connect_timeout": 10, **psycopg.conninfo.conninfo_to_dict(server.url)}
    except (psycopg.Error, UnicodeError):
        raise malformed_url() from None  # the driver's message may quote the password
    settings["client_encoding"] = "utf8"
    try:
        with closing(psycopg.connect(**settings)) as connection:
            connection.read_only = read_only
            connection.adapters.register_loader("date", _or_text(DateLoader))
            connection.adapters.register_loader("timestamp", _or_text(TimestampLoader))
            for kind in ("timestamptz", "interval", "json", "jsonb"):
                connection.adapters.register_loader(kind, TextLoader)
            connection.execute("SET DateStyle = ISO")
            yield Postgres(connection, str(server))
    except psycopg.Error as error:
        raise InputError(
            f"Cannot {'read' if read_only else 'write to'} {server}: {first_line(error)}.\n"
            "Check the URL, that the server is running, and this user's rights."
        ) from None


def write_tables(tables: Mapping[str, Table], server: Server, source: Server | None, staging: Staging) -> list[Table]:
    """Write and read back in a transaction that commits when the staging ends well."""
    database = staging.resources.enter_context(opened(server, read_only=False))
    names = database.legal(tables)
    existing = [name for name in names if name in database.relations()]
    if existing and source is not None:
        with opened(source) as origin:
            if origin.identity == database.identity:
                raise InputError(
                    f'{server} holds the input\'s table "{existing[0]}", and inputs are never overwritten.\n'
                    "Write to another database, or to another schema with ?options=-csearch_path%3DNAME."
                )
    if existing and not staging.force:
        raise InputError(
            f'{server} already has a table "{existing[0]}".\nChoose another database, or add --force to replace it.'
        )
    if existing:
        database.connection.execute(f"DROP TABLE {', '.join(map(database.qualified, existing))}")
    for name, table in zip(names, tables.values(), strict=True):
        database.create(name, table)
    staging.steps.append(database.connection.commit)
    return [database.read(ReadRequest(table=name)) for name in names]
