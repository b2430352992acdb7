"""Tells database URLs from paths, and keeps their passwords out of sight."""

import re
from dataclasses import dataclass, field
from os import PathLike, fspath
from pathlib import Path
from urllib.parse import unquote

from incog.errors import InputError

# A URL that has been through Path has lost a slash.
_SERVER = re.compile(r"postgres(?:ql)?(?:\+\w+)?://?(.*)", re.IGNORECASE | re.DOTALL)
_PARTS = re.compile(
    r"(?:[^@/]*@)?(?P<host>(?:(?:\[[^\]]*\]|[^@/?:,]*)(?::\d+)?,?)*+)(?:/(?P<name>[^@?]*))?(?:\?[^@]*)?"
)
_SQLITE = "sqlite:///"


@dataclass(frozen=True)
class Server:
    url: str = field(repr=False)
    host: str
    database: str

    def __str__(self) -> str:
        return f"postgresql://{self.host}/{self.database}"


def locate(name: str | PathLike[str]) -> Path | Server:
    text = fspath(name)
    if server := _SERVER.fullmatch(text):
        # The driver would take part of such a password for the host, and quote it in its message.
        if (parts := _PARTS.fullmatch(server[1])) is None:
            raise malformed_url()
        return Server(f"postgresql://{server[1]}", parts["host"], unquote(parts["name"] or ""))
    if is_sqlite_url(text) and len(text) > len(_SQLITE):
        return Path(text[len(_SQLITE) :])
    if scheme := re.match(r"(?i)[a-z][a-z0-9+]+(?=://|:/[^/]*@)|sqlite(?=:/)", text):
        raise InputError(
            f"incog cannot use this {scheme[0]} URL.\nGive a file, sqlite:///FILE or postgresql://USER@HOST/DATABASE."
        )
    return Path(text)


def is_sqlite_url(name: object) -> bool:
    return isinstance(name, str) and name.lower().startswith(_SQLITE)


def malformed_url() -> InputError:
    return InputError(
        "The database URL is malformed.\n"
        "Write postgresql://USER:PASSWORD@HOST:PORT/DATABASE, with %40 for @, %2F for / and %25 for % in a password."
    )
