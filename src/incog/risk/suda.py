"""SUDA: a row is at risk in proportion to how few columns single it out, and in how many ways."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from heapq import nlargest
from math import comb, factorial

import numpy as np

from incog.arrays import Floats, Ints
from incog.errors import InputError
from incog.risk.crowds import chance_of_agreeing, headcounts
from incog.risk.unique_sets import SHARED, minimal_sets
from incog.table.classes import find_classes, representatives

_MOST_BITS = 1 << 32  # one for each column set and distinct row, which bounds both memory and time
_MOST_SETS = 1 << 17
_MOST_COLUMNS = 150  # factorials soon outgrow a float
_SETS_NAMED = 10


@dataclass(frozen=True)
class SetSize:
    size: int
    sets: int  # minimal unique sets of this size, over all rows
    rows: int  # whose smallest set has this size


@dataclass(frozen=True)
class UniqueSet:
    columns: tuple[str, ...]
    rows: int  # for which it is minimal


@dataclass(frozen=True)
class Dis:
    """The chance that a unique match with someone from the population is the right person."""

    attacker: str
    sampling_fraction: float  # assumed, not measured
    total: float
    max: float
    scores: Floats = field(repr=False, compare=False)


@dataclass(frozen=True)
class Suda:
    attacker: str
    rows: int
    unique_rows: int  # on all the columns
    scored_rows: int  # on at most `largest_size` of them
    largest_size: int
    complete: bool  # if not, larger sets were not searched, and scores are lower bounds
    total_score: float
    max_score: float
    by_size: tuple[SetSize, ...]
    commonest_sets: tuple[UniqueSet, ...]
    contributions: dict[str, float]  # the share of the total score from sets that hold the column
    dis: Dis | None  # None unless the search is complete
    scores: Floats = field(repr=False, compare=False)
    smallest_set: Ints = field(repr=False, compare=False)  # 0 for a row with none


def suda(
    columns: Mapping[str, Ints],
    people: Ints | None = None,
    sampling_fraction: float = 0.01,
    largest_size: int | None = None,
) -> Suda:
    """A row is unique on some columns if no other person has its values. `largest_size` tightens the bound."""
    if len(columns) > _MOST_COLUMNS:
        raise InputError(
            f"SUDA takes at most {_MOST_COLUMNS} quasi-identifiers, and there are {len(columns)}.\n"
            "Name fewer with --quasi, or leave this analysis out."
        )
    rows = len(next(iter(columns.values())))
    # Splitting by the most telling columns first leaves the fewest records for the many sets below them.
    names = sorted(columns, key=lambda name: chance_of_agreeing(columns[name]))
    classes = find_classes([columns[name] for name in names], rows)
    crowds = headcounts(classes, people)
    order = np.argsort(crowds > 1, kind="stable")
    records = representatives(classes)[order]
    owners = np.where(crowds[order] > 1, SHARED, records if people is None else people[records]).astype(np.int32)
    largest = min(_affordable_size(len(names), len(records)), largest_size or len(names))
    score_by_size = np.array([float(factorial(len(names) - size)) for size in range(largest + 1)])
    found = minimal_sets(
        [columns[name][records].astype(np.uint32) for name in names], owners, classes.sizes[order], score_by_size
    )

    class_scores, class_smallest = np.zeros(len(order)), np.zeros(len(order), np.int32)
    owned = order[: len(found.scores)]
    class_scores[owned], class_smallest[owned] = found.scores, found.smallest
    scores, smallest = class_scores[classes.labels], class_smallest[classes.labels]
    total = float(scores.sum())
    sets_by_size, from_column = [0] * (largest + 1), dict.fromkeys(columns, 0.0)
    for members, count in found.records.items():
        sets_by_size[len(members)] += count
        for member in members:
            from_column[names[member]] += count * float(score_by_size[len(members)]) / total
    rows_by_size = np.bincount(smallest, minlength=largest + 1)
    return Suda(
        attacker="prosecutor",
        rows=rows,
        unique_rows=int(classes.sizes[owned].sum()),
        scored_rows=int(rows_by_size[1:].sum()),
        largest_size=largest,
        complete=largest == len(names),
        total_score=total,
        max_score=float(scores.max()),
        by_size=tuple(SetSize(size, sets_by_size[size], int(rows_by_size[size])) for size in range(1, largest + 1)),
        commonest_sets=tuple(
            UniqueSet(tuple(name for name in columns if names.index(name) in members), count)
            for members, count in nlargest(_SETS_NAMED, found.records.items(), key=lambda each: each[1])
        ),
        contributions={name: min(1.0, share) for name, share in from_column.items()},
        dis=_dis(class_scores, classes.labels, crowds, len(names), sampling_fraction)
        if largest == len(names)
        else None,
        scores=scores,
        smallest_set=smallest,
    )


def _affordable_size(columns: int, records: int) -> int:
    size, sets = 1, columns
    while size < columns and (sets := sets + comb(columns, size + 1)) <= min(_MOST_SETS, _MOST_BITS // records):
        size += 1
    return size


def _dis(scores: Floats, labels: Ints, crowds: Ints, columns: int, fraction: float) -> Dis:
    """Elliot's calibration: the false matches that the pairs predict are shared out, fewest to the highest scores."""
    exponent = 1 + (8 - columns) / 20  # positive, since the search is complete only for fewer than 18 columns
    false_matches = 2 * np.count_nonzero(crowds == 2) * (1 - fraction) / fraction
    is_scored = scores > 0
    ordinariness = scores[is_scored] ** -exponent
    chances = np.zeros(len(scores))
    chances[is_scored] = 1 / (1 + false_matches * ordinariness / ordinariness.sum())
    by_row = chances[labels]
    return Dis("journalist", fraction, float(by_row.sum()), float(by_row.max()), by_row)
