"""A hierarchy: nested groupings of a column's values, from the values themselves up to `*`."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from incog.arrays import Ints
from incog.table.coding import Coded, code

ANY = "*"


@dataclass(frozen=True)
class Hierarchy:
    """Each level maps every leaf to a label. Level 0 holds the leaves, and the last level a single label."""

    levels: tuple[Coded, ...]
    origin: str  # a file name, or how it was built

    @property
    def leaves(self) -> pl.Series:
        return self.levels[0].values

    @property
    def top(self) -> int:
        return len(self.levels) - 1

    def leaves_under(self, level: int) -> Ints:
        """For each leaf, the number of leaves that share its label."""
        return self.levels[level].counts[self.levels[level].codes]


def from_levels(leaves: pl.Series, groupings: Sequence[Coded], origin: str) -> Hierarchy:
    levels = [Coded(leaves, np.arange(len(leaves))), *groupings]
    if len(levels) == 1 or len(levels[-1].values) > 1:
        levels.append(code(pl.repeat(ANY, len(leaves), eager=True)))
    return Hierarchy(tuple(levels), origin)
