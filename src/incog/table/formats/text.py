"""Stores a text format in a file, as it is or packed with gzip."""

import gzip
import io
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from incog.table.formats import unreadable
from incog.table.limits import refuse_bomb
from incog.table.model import ReadRequest, Table

_CHUNK = 1 << 24


@dataclass(frozen=True)
class Text:
    parse: Callable[[bytes, str, ReadRequest], Table]
    write: Callable[[Table, Path], None]

    def read(self, path: Path, source: str, request: ReadRequest) -> Table:
        data = path.read_bytes()
        # Browsers unpack a download and leave its ending, so the first bytes decide.
        return self.parse(_unpacked(data, source) if data.startswith(b"\x1f\x8b") else data, source, request)

    def write_packed(self, table: Table, path: Path) -> None:
        self.write(table, path)
        path.write_bytes(gzip.compress(path.read_bytes(), compresslevel=6, mtime=0))


def _unpacked(data: bytes, source: str) -> bytes:
    text = io.BytesIO()
    try:
        with gzip.open(io.BytesIO(data)) as file:
            while text.write(file.read(_CHUNK)):
                refuse_bomb(text.tell(), len(data), source)
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise unreadable(source, error) from None
    return text.getvalue()
