"""Where a release goes. Whatever is written is read back from there, for the verifier."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from incog.errors import InputError
from incog.table.databases.urls import Server, locate
from incog.table.files import (
    FORMATS,
    PathName,
    file_name,
    format_to_write,
    is_database,
    named_folder,
    place_of,
    split_name,
    writable_ending,
)
from incog.table.model import ReadRequest, Table
from incog.table.staging import Staging


class Destination(ABC):
    """Tables are given by name. A single one may be called "", and is then named after its source."""

    @abstractmethod
    def __str__(self) -> str: ...

    @property
    @abstractmethod
    def report_file(self) -> Path: ...

    @abstractmethod
    def files(self, tables: Mapping[str, Table]) -> list[Path]:
        """What writing these tables would create or replace."""

    @abstractmethod
    def _write(self, tables: Mapping[str, Table], staging: Staging) -> list[Table]: ...

    def holds(self, file: Path) -> bool:
        """Whether this file would be handed over with the release."""
        return False

    def write(self, tables: Mapping[str, Table], staging: Staging) -> dict[str, Table]:
        """Draft the tables, and return them as they read back, with the columns in the same order."""
        return dict(zip(tables, self._write(_named(tables), staging), strict=True))


def _named(tables: Mapping[str, Table]) -> dict[str, Table]:
    return {name or table.name_in_database or split_name(table.source)[0]: table for name, table in tables.items()}


def _drafted(table: Table, file: Path, staging: Staging) -> Table:
    format, draft = format_to_write(file), staging.draft(file)
    format.write(table, draft)
    return format.read(draft, file.name, ReadRequest())


@dataclass(frozen=True)
class _File(Destination):
    path: Path

    def __str__(self) -> str:
        return str(self.path)

    @property
    def report_file(self) -> Path:
        return self.path.with_name(f"{split_name(self.path)[0]}.report.html")

    def files(self, tables: Mapping[str, Table]) -> list[Path]:
        return [self.path]

    def _write(self, tables: Mapping[str, Table], staging: Staging) -> list[Table]:
        (table,) = tables.values()
        return [_drafted(table, self.path, staging)]


class _SqliteFile(_File):
    def _write(self, tables: Mapping[str, Table], staging: Staging) -> list[Table]:
        from incog.table.databases import sqlite

        for log in (Path(f"{self.path}-wal"), Path(f"{self.path}-journal")):
            # SQLite would apply it to the new file, and so put old rows into the release.
            if log.is_file() and log.stat().st_size:
                raise InputError(f"{log} shows that {self.path} is in use.\nClose it, or choose another name.")
        draft = staging.draft(self.path)
        names = sqlite.write_tables(tables, draft)
        with sqlite.opened(draft, self.path.name) as database:
            return [database.read(ReadRequest(table=name)) for name in names]


class _Folder(_File):
    """Each table keeps its format."""

    @property
    def report_file(self) -> Path:
        folder = named_folder(self.path)
        return folder.with_name(f"{folder.name}.report.html")

    def files(self, tables: Mapping[str, Table]) -> list[Path]:
        files = [self._file(name, table) for name, table in _named(tables).items()]
        return files if self.path.exists() else [*files, self.path]

    def holds(self, file: Path) -> bool:
        return file.parent.resolve().is_relative_to(self.path.resolve())

    def _file(self, name: str, table: Table) -> Path:
        return self.path / (file_name(name) + (".csv" if table.name_in_database else writable_ending(table.source)))

    def _write(self, tables: Mapping[str, Table], staging: Staging) -> list[Table]:
        staging.folder(self.path)
        return [_drafted(table, self._file(name, table), staging) for name, table in tables.items()]


@dataclass(frozen=True)
class _ServerDatabase(Destination):
    server: Server
    source: Server | None

    def __str__(self) -> str:
        return str(self.server)

    @property
    def report_file(self) -> Path:
        return Path(f"{file_name(self.server.database) or 'database'}.report.html")

    def files(self, tables: Mapping[str, Table]) -> list[Path]:
        return []

    def _write(self, tables: Mapping[str, Table], staging: Staging) -> list[Table]:
        from incog.table.databases import postgres

        return postgres.write_tables(tables, self.server, self.source, staging)


def destination_of(out: PathName, holds_several: bool, source: object = None) -> Destination:
    """`source` is what the job reads, so that its tables on a server are not overwritten."""
    place = locate(out)
    if isinstance(place, Server):
        origin = place_of(source)
        return _ServerDatabase(place, origin if isinstance(origin, Server) else None)
    if is_database(out):
        return _SqliteFile(place)
    if not holds_several:
        format_to_write(place)
        return _File(place)
    if not place.is_dir() and (place.exists() or split_name(place)[1] in FORMATS):
        raise InputError(f"{place} cannot hold several tables.\nGive a folder, a SQLite file or a database URL.")
    return _Folder(place)
