"""The worst-off groups: the people who share one column's value, and whose risk is highest."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from math import floor, log10

import numpy as np

from incog.arrays import Floats, Ints
from incog.risk.crowds import headcounts
from incog.table.classes import Classes

_FEWEST_NAMED = 11
_GROUPS_PER_COLUMN, _GROUPS_NAMED = 3, 10
_BANDS = 10


@dataclass(frozen=True)
class Values:
    """What a column's codes stand for."""

    labels: Sequence[str]  # "" for a missing value
    magnitudes: Floats | None = None  # for numbers, which are only ever named by band; NaN for a word among them


@dataclass(frozen=True)
class Group:
    column: str
    label: str
    people: int
    risk: float  # the mean over its rows
    unique: float  # the share of its rows that match no other person


@dataclass(frozen=True)
class WorstGroups:
    attacker: str
    risk: float  # of the whole table
    fewest_people: int  # smaller groups are never named
    groups: tuple[Group, ...]  # those above the table's risk, highest first, then largest
    rows_in_unnamed_groups: int


def worst_groups(
    columns: Mapping[str, Ints], values: Mapping[str, Values], classes: Ints, k: int, people: Ints | None = None
) -> WorstGroups:
    """`classes` holds each row's class number."""
    crowds = headcounts(Classes(classes, np.bincount(classes)), people)[classes]
    risks, is_unique, fewest = 1 / crowds, crowds == 1, max(k, _FEWEST_NAMED)
    overall, is_unnamed = float(risks.mean()), np.zeros(len(classes), np.bool_)
    worst = []
    for name, codes in columns.items():
        groups, labels = _banded(codes, values[name])
        rows = np.bincount(groups)
        sizes = headcounts(Classes(groups, rows), people)
        risk = np.bincount(groups, risks) / np.maximum(rows, 1)
        unique = np.bincount(groups[is_unique], minlength=len(rows))
        if np.any(rows[sizes < fewest]):
            is_unnamed |= (sizes < fewest)[groups]
        exposed = np.flatnonzero((sizes >= fewest) & (risk > overall * (1 + 1e-9)))
        for group in exposed[np.lexsort((-sizes[exposed], -risk[exposed]))[:_GROUPS_PER_COLUMN]].tolist():
            share = float(unique[group] / rows[group])
            worst.append(Group(name, labels[group] or "missing", int(sizes[group]), float(risk[group]), share))
    worst.sort(key=lambda group: (-group.risk, -group.people))
    return WorstGroups("prosecutor", overall, fewest, tuple(worst[:_GROUPS_NAMED]), int(is_unnamed.sum()))


def _banded(codes: Ints, values: Values) -> tuple[Ints, Sequence[str]]:
    if values.magnitudes is None:
        return codes, values.labels
    is_word = np.isnan(values.magnitudes)
    counts = np.bincount(codes, minlength=len(is_word))
    is_seen = ~is_word & (counts > 0)
    is_whole = bool(np.all(values.magnitudes[is_seen] % 1 == 0))
    cuts = _round_cuts(values.magnitudes[is_seen], counts[is_seen], is_whole)
    bands = ["any value"]
    if cuts:
        between = [
            f"{low + 0.5:.0f}" if is_whole and high - low == 1 else f"{low:.12g} to under {high:.12g}"
            for low, high in pairwise(cuts)
        ]
        bands = [f"under {cuts[0]:.12g}", *between, f"{cuts[-1]:.12g} or more"]
    groups = np.where(is_word, len(bands) + np.cumsum(is_word) - 1, np.searchsorted(cuts, values.magnitudes, "right"))
    return groups[codes], [*bands, *(values.labels[code] for code in np.flatnonzero(is_word).tolist())]


def _round_cuts(numbers: Floats, counts: Ints, is_whole: bool) -> list[float]:
    """Round numbers strictly inside the range, spaced by the bulk of the rows so that no outlier shows in them."""
    if len(numbers) < 2:
        return []
    low, high = np.quantile(numbers, [0.02, 0.98], weights=counts, method="inverted_cdf")
    if low == high:
        return []
    power = 10.0 ** floor(log10((high - low) / _BANDS))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor * _BANDS >= high - low)
    offset = 0.0
    if step <= 1 and is_whole:
        step, offset = 1.0, 0.5  # a few whole numbers are often codes, so each gets a band
    cuts = (float(f"{(floor(low / step) + index) * step + offset:.12g}") for index in range(_BANDS + 2))
    return sorted({cut for cut in cuts if low < cut < high})
