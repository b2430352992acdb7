"""Reads a table literally and measures every guarantee on it."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from incog.arrays import Ints
from incog.guarantees.models import Guarantee
from incog.table.model import Table


@dataclass(frozen=True)
class Finding:
    """How one guarantee fared."""

    guarantee: str
    column: str | None
    demand: str
    required: float
    achieved: float  # in the worst class
    failing_classes: int
    failing_rows: int
    passed: bool


def literal_classes(table: Table, quasi: Sequence[str]) -> Ints:
    """Each row's class number. A blank or a `*` is a value like any other, never a wildcard."""
    cells = pl.DataFrame({f"c{index}": table.text(name) for index, name in enumerate(quasi)})
    members = cells.lazy().with_row_index("row").group_by(cells.columns).agg("row").select("row")
    rows = members.with_row_index("class").explode("row").collect()
    return pl.zeros(table.rows, pl.UInt32, eager=True).scatter(rows["row"], rows["class"]).to_numpy()


def measure(guarantee: Guarantee, classes: Ints) -> Finding:
    figures = guarantee.measure(classes)
    failing = ~guarantee.holds(figures)
    failing_rows = int(failing.gather(classes).sum()) if failing.any() else 0
    return Finding(
        guarantee.symbol,
        guarantee.column,
        guarantee.describe(),
        guarantee.bound,
        guarantee.worst(figures),
        int(failing.sum()),
        failing_rows,
        passed=failing_rows == 0,
    )
