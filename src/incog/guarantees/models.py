"""The privacy models. Each gives the searches a rule, and measures classes itself, in plain Polars."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np
import polars as pl

from incog.arrays import Floats, Ints
from incog.errors import counted
from incog.guarantees.rules import DISTINCT, EQUAL_DISTANCE, ORDERED_DISTANCE, Rule, Rules, pack_rules

_ROUNDING = 1e-9


class Guarantee(ABC):
    """A demand on every class of one table."""

    symbol: ClassVar[str]
    is_minimum: ClassVar[bool]  # whether the measure must reach the bound, or stay under it
    monotone: ClassVar[bool]  # whether every part of a failing class fails too
    column: str | None
    bound: float

    @abstractmethod
    def describe(self) -> str:
        """What every class must have, as the end of a sentence."""

    @abstractmethod
    def measure(self, classes: Ints) -> pl.Series:
        """One figure for each class, in the order of the class numbers, given each row's class number."""

    @abstractmethod
    def rule(self) -> Rule | None:
        """None if the number of rows is all that matters."""

    def least_rows(self) -> int:
        return 1

    def holds(self, measures: pl.Series) -> pl.Series:
        return measures >= self.bound if self.is_minimum else measures <= self.bound + _ROUNDING

    def worst(self, measures: pl.Series) -> float:
        figure: float = (measures.to_numpy().min() if self.is_minimum else measures.to_numpy().max()).item()
        return figure


@dataclass(frozen=True)
class KAnonymity(Guarantee):
    symbol, is_minimum, monotone = "k", True, True
    bound: int
    column: str | None = None
    people: Ints | None = None  # each row's person; without it, each row is one

    def describe(self) -> str:
        return f"at least {counted(self.bound, 'person', 'people')}"

    def measure(self, classes: Ints) -> pl.Series:
        if self.people is None:
            return pl.Series("class", classes).value_counts().sort("class")["count"]
        return _count_distinct(classes, self.people)

    def rule(self) -> Rule | None:
        return None if self.people is None else Rule(DISTINCT, self.bound, self.people)

    def least_rows(self) -> int:
        return self.bound


@dataclass(frozen=True)
class DistinctDiversity(Guarantee):
    symbol, is_minimum, monotone = "l", True, True
    bound: int
    column: str
    values: Ints  # negative where missing, which adds no diversity

    def describe(self) -> str:
        return f"at least {counted(self.bound, 'different value')} of {self.column}"

    def measure(self, classes: Ints) -> pl.Series:
        return _count_distinct(classes, self.values)

    def rule(self) -> Rule:
        return Rule(DISTINCT, self.bound, self.values)

    def least_rows(self) -> int:
        return self.bound


@dataclass(frozen=True)
class Closeness(Guarantee):
    symbol, is_minimum, monotone = "t", False, False
    bound: float
    column: str
    values: Ints  # ranks, where the distance is ordered
    shares: Floats  # of each value in the input
    distance: Literal["equal", "ordered"]

    def describe(self) -> str:
        return f"a spread of {self.column} within {self.bound:g} of the whole table's ({self.distance} distance)"

    def measure(self, classes: Ints) -> pl.Series:
        cells = (
            pl.LazyFrame({"class": classes, "value": self.values.astype(np.int64)})
            .group_by("class", "value")
            .agg(rows=pl.len().cast(pl.Int64))
        )
        distances = self._equal(cells) if self.distance == "equal" else self._ordered(cells)
        return distances.sort("class").collect()["distance"].clip(0, 1)

    def _equal(self, cells: pl.LazyFrame) -> pl.LazyFrame:
        overall = pl.lit(pl.Series(self.shares)).gather(pl.col("value"))
        excess = (pl.col("rows") / pl.col("rows").sum().over("class") - overall).clip(lower_bound=0)
        return cells.with_columns(excess=excess).group_by("class").agg(distance=pl.col("excess").sum())

    def _ordered(self, cells: pl.LazyFrame) -> pl.LazyFrame:
        """Moves each cell's slice of the class's quantiles to the same slice of the whole table's."""
        edges = np.append(0, np.cumsum(self.shares))
        area = np.append(0, np.cumsum(self.shares * np.arange(len(self.shares))))  # under the quantile function
        rows = pl.col("rows")
        slices = cells.sort("class", "value").with_columns(
            high=rows.cum_sum().over("class") / rows.sum().over("class"), share=rows / rows.sum().over("class")
        )
        frame = slices.collect()
        value, high = frame["value"].to_numpy(), frame["high"].to_numpy()
        low = high - frame["share"].to_numpy()
        middle = np.clip(edges[value], low, high)
        at_low, at_middle, at_high = (np.interp(point, edges, area) for point in (low, middle, high))
        moved = value * (2 * middle - low - high) + at_low + at_high - 2 * at_middle
        steps = max(1, len(self.shares) - 1)
        return frame.lazy().with_columns(moved=moved / steps).group_by("class").agg(distance=pl.col("moved").sum())

    def rule(self) -> Rule:
        test = EQUAL_DISTANCE if self.distance == "equal" else ORDERED_DISTANCE
        return Rule(test, self.bound, self.values, self.shares)


def _count_distinct(classes: Ints, values: Ints) -> pl.Series:
    pairs = pl.LazyFrame({"class": classes, "value": values}).unique()
    return pairs.group_by("class").agg(count=(pl.col("value") >= 0).sum()).sort("class").collect()["count"]


def as_rules(guarantees: Sequence[Guarantee], rows: int) -> Rules:
    rules = [(guarantee.monotone, rule) for guarantee in guarantees if (rule := guarantee.rule())]
    return pack_rules(
        max(guarantee.least_rows() for guarantee in guarantees),
        [rule for monotone, rule in rules if monotone],
        [rule for monotone, rule in rules if not monotone],
        rows,
    )
