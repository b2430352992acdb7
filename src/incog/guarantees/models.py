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
            return pl.Series(classes).sort().rle().struct.field("len")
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
        cells = _cells(classes, self.values)
        sizes = _sum_by_class(cells, cells["rows"]).cast(pl.Int64)
        size = sizes.gather(cells["class"])
        value, share = cells["value"].to_numpy(), (cells["rows"] / size).to_numpy()
        if self.distance == "equal":
            moved = np.maximum(share - self.shares[value], 0)
        else:
            rows_before_class = (sizes.cum_sum() - sizes).gather(cells["class"])
            high = ((cells["rows"].cum_sum() - rows_before_class) / size).to_numpy()
            moved = self._moved_in_order(value, high - share, high)
        return _sum_by_class(cells, pl.Series(moved)).clip(0, 1)

    def _moved_in_order(self, value: Ints, low: Floats, high: Floats) -> Floats:
        """The work of moving each cell's slice of its class's quantiles to the same slice of the whole table's."""
        edges = np.append(0, np.cumsum(self.shares))
        area = np.append(0, np.cumsum(self.shares * np.arange(len(self.shares))))  # under the quantile function
        middle = np.clip(edges[value], low, high)
        at_low, at_middle, at_high = (np.interp(point, edges, area) for point in (low, middle, high))
        steps: Floats = value * (2 * middle - low - high) + at_low + at_high - 2 * at_middle
        return steps / max(1, len(self.shares) - 1)

    def rule(self) -> Rule:
        test = EQUAL_DISTANCE if self.distance == "equal" else ORDERED_DISTANCE
        return Rule(test, self.bound, self.values, self.shares)


def _cells(classes: Ints, values: Ints) -> pl.DataFrame:
    """The number of rows with each class and value, in that order. One sort is faster here than a hash table."""
    span = int(values.max()) + 2
    runs = (
        (pl.Series(classes).cast(pl.Int64) * span + pl.Series(values).cast(pl.Int64) + 1).sort().rle().struct.unnest()
    )
    return pl.DataFrame(
        {"class": (runs["value"] // span).set_sorted(), "value": runs["value"] % span - 1, "rows": runs["len"]}
    )


def _sum_by_class(cells: pl.DataFrame, amounts: pl.Series) -> pl.Series:
    totals = cells.lazy().select("class", amount=amounts).group_by("class", maintain_order=True).sum()
    return totals.collect(engine="in-memory")["amount"]


def _count_distinct(classes: Ints, values: Ints) -> pl.Series:
    cells = _cells(classes, values)
    return _sum_by_class(cells, (cells["value"] >= 0).cast(pl.UInt32))


def as_rules(guarantees: Sequence[Guarantee], rows: int) -> Rules:
    rules = [(guarantee.monotone, rule) for guarantee in guarantees if (rule := guarantee.rule())]
    return pack_rules(
        max(guarantee.least_rows() for guarantee in guarantees),
        [rule for monotone, rule in rules if monotone],
        [rule for monotone, rule in rules if not monotone],
        rows,
    )
