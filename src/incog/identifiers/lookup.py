"""Random pseudonyms, which say nothing about a value, and the private file that remembers them."""

import secrets
from pathlib import Path

import polars as pl

from incog.errors import InputError
from incog.identifiers.keys import read_private
from incog.identifiers.pseudonyms import as_tokens
from incog.table.formats import delimited
from incog.table.meaning import fold
from incog.table.model import ReadRequest, from_frame

# The first column's name carries the format's version.
_COLUMNS = ("incog_lookup_1_pseudonym", "domain", "value")


class Lookup:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.as_read = read_private(path) if path.exists() else None
        self.entries = pl.DataFrame(schema=dict.fromkeys(("pseudonym", "domain", "value"), pl.String))
        if self.as_read is not None:
            table = delimited.parse(self.as_read, path.name, ReadRequest())
            if table.names != _COLUMNS:
                raise InputError(f"{path} is not a lookup file of this version of incog.\nName another, or upgrade.")
            self.entries = pl.DataFrame(dict(zip(self.entries.columns, map(table.text, _COLUMNS), strict=True)))

    def pseudonyms(self, values: pl.Series, domain: str) -> pl.Series:
        """Values that are new get new pseudonyms. Two spellings of a value get the same one."""
        known = self.entries.filter(pl.col("domain") == domain)
        found = fold(values).replace_strict(
            fold(known["value"]), known["pseudonym"], default=None, return_dtype=pl.String
        )
        new = found.is_null().arg_true()
        drawn = as_tokens("N", secrets.token_bytes(16 * len(new)))
        added = pl.DataFrame({"pseudonym": drawn, "value": values.gather(new)}).with_columns(domain=pl.lit(domain))
        self.entries = pl.concat([self.entries, added.select(self.entries.columns)])
        return found.scatter(new, drawn)

    def values(self, pseudonyms: pl.Series) -> pl.Series:
        """Null for a pseudonym that is not in the file."""
        originals = self.entries["value"].str.replace(r"^'([=+\-@])", "${1}")
        return pseudonyms.replace_strict(self.entries["pseudonym"], originals, default=None, return_dtype=pl.String)

    def write(self, draft: Path) -> None:
        if (self.path.read_bytes() if self.path.exists() else None) != self.as_read:
            raise InputError(f"{self.path} changed during this run, so nothing was written.\nRun one job at a time.")
        frame = self.entries.rename(dict(zip(self.entries.columns, _COLUMNS, strict=True)))
        delimited.write(from_frame(frame, self.path.name, ReadRequest()), draft, ",")
