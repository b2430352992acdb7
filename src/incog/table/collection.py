"""Sources that hold several tables: a folder, a database or a dictionary of frames."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from incog.errors import InputError
from incog.table.databases.base import ForeignKey
from incog.table.files import FORMATS, Data, is_database, open_database, path_of, place_of, read_table, split_name
from incog.table.model import ReadRequest, Table

__all__ = ["Collection", "ForeignKey", "open_collection"]


@dataclass(frozen=True)
class Collection:
    source: str
    readers: Mapping[str, Callable[[ReadRequest], Table]]  # by table name
    foreign_keys: tuple[ForeignKey, ...] = ()  # those that the source declares
    files: tuple[Path, ...] = ()


def open_collection(data: "Data | Mapping[str, Data]", request: ReadRequest) -> Collection | None:
    """None if the source is a single table, or if the request picks one."""
    if isinstance(data, Mapping):
        members, source = dict(data), "the tables"
    elif (folder := path_of(data)) and folder.is_dir():
        members, source = _files_in(folder), folder.resolve().name
    elif is_database(data) and request.table is None:
        return _tables_in(data)
    else:
        return None
    if not members:
        raise InputError(f"{source} holds no table.\nIts files must end in one of {', '.join(FORMATS)}.")
    readers = {name: partial(_read_member, name, member) for name, member in members.items()}
    return Collection(source, readers, files=tuple(filter(None, map(path_of, members.values()))))


def _tables_in(data: Data) -> Collection | None:
    place = place_of(data)
    assert place is not None
    with open_database(place) as database:
        names = database.tables()
        keys = tuple(key for key in database.foreign_keys() if key.table in names and key.parent in names)
    if len(names) < 2:
        return None
    readers = {name: partial(_read_from_database, name, data) for name in names}
    return Collection(database.source, readers, keys, (place,) if isinstance(place, Path) else ())


def _read_from_database(name: str, data: Data, request: ReadRequest) -> Table:
    return read_table(data, replace(request, table=name))


def _files_in(folder: Path) -> dict[str, Data]:
    files: dict[str, Data] = {}
    for file in sorted(folder.iterdir()):
        stem, ending = split_name(file)
        is_table = ending in FORMATS and file.is_file() and not file.name.startswith((".", "~$"))
        if is_table and files.setdefault(stem, file) != file:
            raise InputError(f"{folder} holds two tables called {stem}.\nMove one of them away.")
    return files


def _read_member(name: str, member: Data, request: ReadRequest) -> Table:
    table = read_table(member, request)
    return table if path_of(member) else replace(table, source=name)
