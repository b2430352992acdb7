"""A table in memory, and the conventions under which its text is read."""

import unicodedata
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Literal

import numpy as np
import polars as pl

from incog.arrays import Ints
from incog.errors import InputError
from incog.table.codebook import Quotes, Variable
from incog.table.coding import Coded, code
from incog.table.limits import refuse_too_wide


@dataclass(frozen=True)
class Conventions:
    """What settles `1,234` and `03/04/2020` where the values themselves do not."""

    decimal: Literal[".", ","] | None = None
    date_order: Literal["dmy", "mdy"] | None = None


@dataclass(frozen=True)
class ReadRequest:
    """Which part of a source to read."""

    wanted: Callable[[str], bool] = lambda _: True
    separator: str | None = None
    sheet: str | None = None
    table: str | None = None  # of a database


@dataclass(frozen=True)
class Table:
    """Columns as the source typed them; all text where the source is text.

    Users' names are only ever dictionary keys, because Polars takes `*` and `^a.*$` for patterns.
    """

    source: str
    names: tuple[str, ...]  # every column of the source, loaded or not
    columns: Mapping[str, pl.Series]
    rows: int
    lines: Ints | None = None  # where each row starts in the source
    separator: str | None = None
    conventions: Conventions = field(default_factory=Conventions)
    name_in_database: str | None = None
    codebook: Mapping[str, Variable] = field(default_factory=dict)
    quotes: Quotes = field(default_factory=dict)

    def place(self, row: int) -> str:
        if self.lines is None:
            return f"{self.source}, row {row + 1}"
        return f"{self.source}, line {self.lines[row]}"

    def text(self, name: str) -> pl.Series:
        """The column as text, with "" for a missing value."""
        return as_text(self._single_values(name))

    def coded(self, name: str) -> Coded:
        """The same text, as integers."""
        column = self._single_values(name)
        if is_categorical(column):
            # One more than Polars' own code, so that 0 is free for a missing value.
            physical = (column.to_physical().cast(pl.UInt32) + 1).fill_null(0).to_numpy()
            occurs = np.zeros(int(physical.max()) + 1, bool)
            occurs[physical] = True
            present = np.flatnonzero(occurs)
            distinct = (pl.Series(present).replace(0, None) - 1).cast(column.to_physical().dtype).cat.to(column.dtype)
            texts = code(as_text(distinct))
            code_of = np.zeros(len(occurs), texts.codes.dtype)
            code_of[present] = texts.codes
            return Coded(texts.values, code_of.take(physical))
        if column.dtype.is_numeric() or column.dtype.is_temporal():
            distinct = column.unique()
            texts = code(as_text(distinct))
            return Coded(texts.values, column.replace_strict(distinct, pl.Series(texts.codes)).to_numpy())
        return code(as_text(column))

    def holds_single_values(self, name: str) -> bool:
        dtype = self.columns[name].dtype
        return not dtype.is_nested() and not isinstance(dtype, pl.Binary | pl.Object)

    def _single_values(self, name: str) -> pl.Series:
        column = self.columns[name].alias("")
        if not self.holds_single_values(name):
            raise InputError(
                f'{self.source}: column "{name}" holds {column.dtype}, not single values.\n'
                "Split it into plain columns, or leave it out."
            )
        return column

    def label(self, name: str) -> str:
        """The column's description, in formats that store one."""
        return self.variable(name).label

    def variable(self, name: str) -> Variable:
        """Codes and value labels hold only for the column that they came with, never for what took its place."""
        variable = self.codebook.get(name, Variable())
        return variable if variable.plain is self.columns.get(name) else Variable(variable.label)

    def stored(self, name: str) -> pl.Series:
        """The cells as the file holds them: codes in place of labels, and each kind of missing value apart."""
        variable = self.variable(name)
        if variable.codes is None:
            return self.columns[name].alias("")
        if variable.tags is None:
            return variable.codes
        return ("." + variable.tags).fill_null(as_text(variable.codes)).replace("", None)

    def with_columns(self, replaced: Mapping[str, pl.Series]) -> "Table":
        return replace(self, columns={**self.columns, **replaced})

    def released(self, names: Sequence[str], rows: Ints, replaced: Mapping[str, pl.Series]) -> "Table":
        """Only these columns and rows. Each replacement already has one value for each of `rows`."""
        positions = pl.Series(rows, dtype=pl.UInt32)
        columns = {name: replaced[name] if name in replaced else self.columns[name].gather(positions) for name in names}
        release = replace(self, names=tuple(names), columns=columns, rows=len(rows), lines=None, quotes={})

        @cache
        def shown(name: str) -> set[str]:
            return set(release.text(name).unique()) if name in columns else set()

        def discloses(label: str) -> bool:
            return any(value not in shown(name) for name, value in self.quotes.get(label, ()))

        def described(name: str) -> Variable:
            variable, column = self.variable(name), columns[name]
            variable = variable.recoded(column) if name in replaced else variable.gathered(positions, column)
            return variable.without_labels(discloses)

        return replace(release, codebook={name: described(name) for name in names if name in self.codebook})

    def under(self, stated: Conventions) -> "Table":
        """What the user states overrides what the format suggests."""
        return replace(self, conventions=replace(stated, decimal=stated.decimal or self.conventions.decimal))

    def renamed(self, names: tuple[str, ...]) -> "Table":
        old_names = dict(zip(names, self.columns, strict=True))
        columns = {name: self.columns[old] for name, old in old_names.items()}
        codebook = {name: self.codebook[old] for name, old in old_names.items() if old in self.codebook}
        return replace(self, names=names, columns=columns, codebook=codebook)

    def plain(self) -> "Table":
        """Without lists of categories, which would also name the values of rows that are gone."""
        columns = {
            name: column.cast(pl.String) if is_categorical(column) else column for name, column in self.columns.items()
        }
        return replace(self, columns=columns)

    def to_frame(self) -> pl.DataFrame:
        return pl.DataFrame(dict(self.columns))


def is_categorical(column: pl.Series) -> bool:
    return isinstance(column.dtype, pl.Categorical | pl.Enum)


def as_text(column: pl.Series) -> pl.Series:
    if column.dtype.is_float():
        # pandas turns whole numbers into floats as soon as one is missing.
        column = (column.fill_nan(None) + 0.0).cast(pl.String).str.strip_suffix(".0")
    elif isinstance(column.dtype, pl.Duration):
        column = column.dt.to_string()
    return column.cast(pl.String).fill_null("")


def name_key(name: str) -> str:
    """Column names match whatever their letter case and spacing, and behind a spreadsheet's apostrophe."""
    return " ".join(unicodedata.normalize("NFC", name).split()).casefold().removeprefix("'")


def tidy_names(header: Sequence[str], place: str) -> tuple[str, ...]:
    """Trim the names, number the blank ones and refuse repeats."""
    refuse_too_wide(len(header), place)
    names = tuple(name.strip() or f"column_{position}" for position, name in enumerate(header, 1))
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f'{place}: more than one column is called "{repeated[0]}".\nGive each column its own name.')
    return names


def from_frame(frame: pl.DataFrame, source: str, request: ReadRequest) -> Table:
    names = tidy_names(frame.columns, source)
    columns = {name: _stored(column) for name, column in zip(names, frame, strict=True) if request.wanted(name)}
    return Table(source, names, columns, frame.height)


def _stored(column: pl.Series) -> pl.Series:
    """Another library's own type, such as a pandas period in Parquet, is read as what it is stored as."""
    return (column.ext.storage() if isinstance(column.dtype, pl.BaseExtension) else column).alias("")
