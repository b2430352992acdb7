"""Where a release goes. Whatever is written is read back from there, for the verifier."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from incog.table.files import FORMATS, PathName, format_to_write
from incog.table.model import ReadRequest, Table
from incog.table.staging import Staging


@dataclass(frozen=True)
class Destination:
    """A file for one table, or a folder for several."""

    path: Path
    holds_several: bool

    def __str__(self) -> str:
        return str(self.path)

    @property
    def report_file(self) -> Path:
        return self.path.with_name(f"{self.path.stem}.report.html")

    def files(self, tables: Mapping[str, Table]) -> list[Path]:
        """What writing these tables would create or replace. In a folder, each keeps its format."""
        if not self.holds_several:
            return [self.path]
        endings = [Path(table.source).suffix.lower() for table in tables.values()]
        return [
            self.path / (name + (ending if ending in FORMATS else ".csv"))
            for name, ending in zip(tables, endings, strict=True)
        ]

    def write(self, tables: Mapping[str, Table], staging: Staging) -> dict[str, Table]:
        """Draft the tables, and return them as they read back, with the columns in the same order."""
        written = {}
        for (name, table), file in zip(tables.items(), self.files(tables), strict=True):
            format, draft = format_to_write(file), staging.draft(file)
            format.write(table, draft)
            written[name] = format.read(draft, file.name, ReadRequest())
        return written


def destination_of(out: PathName, holds_several: bool) -> Destination:
    if not holds_several:
        format_to_write(Path(out))
    return Destination(Path(out), holds_several)
