"""Nested round intervals for numbers, and calendar periods for dates."""

import math
from collections.abc import Iterator
from decimal import Decimal

import numpy as np
import polars as pl

from incog.arrays import Floats
from incog.table.coding import Coded

_USEFUL_BANDS = 5_000
_MAX_BANDS = 10**13  # beyond this, a float cannot tell neighbouring edges apart


def number_bands(numbers: pl.Series, text: pl.Series) -> Iterator[Coded]:
    """Levels such as `[10, 15)`, `[10, 20)`, from fine to coarse. Text that is no number stands alone."""
    distinct = numbers.drop_nulls().unique().sort().to_numpy()
    if len(distinct) > 1:
        for width in _widths(distinct):
            yield _banded(numbers, text, width)


def calendar_periods(days: pl.Series, text: pl.Series) -> Iterator[Coded]:
    """Days (for times), months, quarters, years and spans of years.

    Months are written `2019-M03`, as in SDMX, because a spreadsheet would turn `2019-03` into a day.
    """
    years = days.dt.year().cast(pl.Float64)
    yield _labelled(days, text, pl.col("key").cast(pl.String))
    yield _labelled(days.dt.month_start(), text, pl.col("key").dt.strftime("%Y-M%m"))
    quarter = pl.format("{}-Q{}", pl.col("key").dt.strftime("%Y"), pl.col("key").dt.quarter())
    yield _labelled(days.dt.truncate("1q"), text, quarter)
    yield _labelled(days.dt.truncate("1y"), text, pl.col("key").dt.strftime("%Y"))
    for width in (5, 10, 20, 40):
        yield _banded(years, text, Decimal(width))


def _widths(distinct: Floats) -> list[Decimal]:
    """From the ladder ... 0.1, 0.2, 1, 5, 10, 20, 100, 500 ..., in which each width divides the next."""
    span, largest = float(distinct[-1] - distinct[0]), float(np.abs(distinct).max())
    if span <= 12 and (distinct % 1 == 0).all():
        return [Decimal(2), Decimal(4), Decimal(8)]
    finest = max(_finest_gap(distinct), largest / _MAX_BANDS)
    powers = range(math.floor(math.log10(finest)), math.ceil(math.log10(span)) + 1)
    ladder = [Decimal(step).scaleb(power) for power in powers for step in (1, 2 if power % 2 else 5)]
    widths = [width for width in ladder if width <= span / 2] or [ladder[0]]
    # At the top, a step of five would give one band with nearly everyone in it.
    widths += [width for width in (widths[-1] * 2, widths[-1] * 4) if width <= span * 0.75]
    return [width for width in widths if width > finest * 1.001]


def _finest_gap(distinct: Floats) -> float:
    """Bands narrower than this would hold single values, or be too many to be of use."""
    stride = len(distinct) // _USEFUL_BANDS + 1
    return float(np.quantile(np.diff(distinct[::stride]), 0.25))


def _banded(numbers: pl.Series, text: pl.Series, width: Decimal) -> Coded:
    numerator, denominator = (float(part) for part in width.as_integer_ratio())
    values = numbers.to_numpy()
    band = np.floor(values * denominator / numerator)
    # 0.3 / 0.1 falls just short of 3, so compare with the edges as they will be written.
    band += (values >= (band + 1) * numerator / denominator).astype(int) - (values < band * numerator / denominator)
    return _labelled(pl.Series(band).fill_nan(None).cast(pl.Int64), text, _interval(width))


def _interval(width: Decimal) -> pl.Expr:
    def edge(band: int) -> str:
        return f"{(band * width).normalize():f}"

    return pl.col("key").map_batches(
        lambda bands: pl.Series([f"[{edge(band)}, {edge(band + 1)})" for band in bands], dtype=pl.String), pl.String
    )


def _labelled(keys: pl.Series, text: pl.Series, label: pl.Expr) -> Coded:
    """One label for each distinct key, followed by the text of each value that has no key."""
    labels = keys.drop_nulls().unique().sort().to_frame("key").select(label).to_series().alias("")
    keyless = keys.is_null()
    codes = (keys.rank("dense") - 1).fill_null(keyless.cum_sum() + len(labels) - 1)
    return Coded(pl.concat([labels, text.filter(keyless)]), codes.to_numpy())
