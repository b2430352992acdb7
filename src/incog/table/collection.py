"""Sources that hold several tables: a folder, a database or a dictionary of frames."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from incog.errors import InputError
from incog.table.files import FORMATS, Data, path_of, read_table
from incog.table.model import ReadRequest, Table


@dataclass(frozen=True)
class ForeignKey:
    table: str
    column: str
    parent: str
    parent_column: str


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
    else:
        return None
    if not members:
        raise InputError(f"{source} holds no table.\nIts files must end in one of {', '.join(FORMATS)}.")
    readers = {name: partial(_read_member, name, member) for name, member in members.items()}
    return Collection(source, readers, files=tuple(filter(None, map(path_of, members.values()))))


def _files_in(folder: Path) -> dict[str, Data]:
    files: dict[str, Data] = {}
    for file in sorted(folder.iterdir()):
        is_table = file.suffix.lower() in FORMATS and not file.name.startswith((".", "~$"))
        if is_table and files.setdefault(file.stem, file) != file:
            raise InputError(f"{folder} holds two tables called {file.stem}.\nMove one of them away.")
    return files


def _read_member(name: str, member: Data, request: ReadRequest) -> Table:
    table = read_table(member, request)
    return table if path_of(member) else replace(table, source=name)
