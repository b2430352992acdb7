"""Moves all of a person's dates by the same secret number of days."""

from datetime import date

import numpy as np
import polars as pl

from incog.arrays import Ints
from incog.errors import InputError
from incog.identifiers.keys import Key
from incog.table.meaning import Meaning

# Stand-ins for "unknown" and "never" stay as they are: moving one would give the person's shift away.
_STAND_INS = [date(1899, 12, 30), date(1899, 12, 31), date(1900, 1, 1), date(1753, 1, 1), date(1800, 1, 1)]
_REAL_YEARS = (1000, 2900)
_TIME_OF_DAY = r"^\d{1,2}[:h]\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[ap]\.?m\b\.?)?(?:z$)?"


def shifts(ids: pl.Series, most_days: int, key: Key) -> Ints:
    """For each id, a number of days that is never 0."""
    digests = np.frombuffer(b"".join(key.sign(ids.cast(pl.Binary).to_list())), "<u8")[::4]
    days: Ints = (digests % np.uint64(2 * most_days)).astype(np.int64) - most_days
    days[days >= 0] += 1
    return days


def shifted(meaning: Meaning, days: Ints) -> pl.Series:
    """`days` has one number for each row. Typed dates keep their type; text becomes ISO, with its time as written."""
    dates, codes = meaning.magnitudes(), meaning.column.codes
    if len(unread := (dates.is_null() & (meaning.folded != "")).arg_true()):
        row = meaning.column.first_row(unread.to_numpy())
        raise InputError(
            f'{meaning.table.place(row)}: {meaning.name} "{meaning.column.values[int(codes[row])]}" is not a date, '
            "so it cannot be shifted.\nCorrect it, or make it blank."
        )
    moves = (dates.dt.year().is_between(*_REAL_YEARS) & ~dates.is_in(_STAND_INS)).fill_null(False).to_numpy()
    offsets = pl.Series(days * moves[codes] * 86_400_000).cast(pl.Duration("ms"))
    original = meaning.table.columns[meaning.name]
    if isinstance(original.dtype, pl.Date | pl.Datetime):
        return (original + offsets).cast(original.dtype)
    # What follows the time is dropped: a zone shows whether it was summer, and so part of the shift; a remark may name.
    times = meaning.dates.times.str.extract(_TIME_OF_DAY, 0).fill_null("").str.to_uppercase()
    times = (pl.Series(["T"]) + times).set(times == "", "")
    return (dates.gather(codes) + offsets).cast(pl.Date).cast(pl.String) + times.gather(codes)
