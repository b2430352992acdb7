"""Columns as integers."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from incog.arrays import Ints


@dataclass(frozen=True)
class Coded:
    """A column as its distinct values and, for each row, the position of its value among them."""

    values: pl.Series
    codes: Ints

    @cached_property
    def counts(self) -> Ints:
        return np.bincount(self.codes, minlength=len(self.values))

    @cached_property
    def missing_code(self) -> int:
        """-1 if no value is missing."""
        position = self.values.index_of("")
        return -1 if position is None else position

    def renamed(self, names: pl.Series) -> "Coded":
        """Give each value a new name. Values that get the same name become one."""
        if names.equals(self.values):
            return self
        merged = code(names)
        return Coded(merged.values, merged.codes[self.codes])

    def first_row(self, value_codes: Ints) -> int:
        return int(np.isin(self.codes, value_codes).argmax())


def code(text: pl.Series) -> Coded:
    """Values are sorted, so the codes do not depend on the order of the rows."""
    values = text.unique().sort().alias("")
    return Coded(values, text.cast(pl.Enum(values)).to_physical().to_numpy())


def positions(wanted: pl.Series, among: pl.Series) -> pl.Series:
    """Null where a value is not found. Apart from nulls, which match nothing, `among` has no repeats."""
    present = among.is_not_null().arg_true()
    return wanted.replace_strict(among.gather(present), present, default=None, return_dtype=pl.UInt32)
