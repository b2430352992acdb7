"""Re-identification risk from the sizes of a table's classes."""

from dataclasses import dataclass

import numpy as np

from incog.arrays import Bools, Ints

_BAND_STARTS = (1, 2, 3, 5, 11, 20, 50, 100)


@dataclass(frozen=True)
class Risk:
    """The prosecutor knows that the target is in the table, and picks at random from the target's class.

    The marketer tries to match everyone, and counts the share of matches that are right.
    """

    attacker: str
    max: float
    mean: float
    min: float
    marketer: float
    threshold: float
    rows_above_threshold: int
    share_above_threshold: float


@dataclass(frozen=True)
class Band:
    """The rows whose classes hold from `smallest` to `largest` people."""

    smallest: int
    largest: int | None
    rows: int


@dataclass(frozen=True)
class SensitiveColumn:
    l: int
    t: float
    distance: str


@dataclass(frozen=True)
class Profile:
    rows: int
    classes: int
    k: int
    sample_uniques: int
    risk: Risk
    distribution: tuple[Band, ...]
    sensitive: dict[str, SensitiveColumn]


def profile(rows: Ints, people: Ints, threshold: float, sensitive: dict[str, SensitiveColumn]) -> Profile:
    """`rows` and `people` count each class."""
    total = int(rows.sum())
    rows_by_size = np.bincount(people, rows)
    sizes = np.flatnonzero(rows_by_size)
    rows_by_size = rows_by_size[sizes]
    mean = float((rows_by_size / sizes).sum() / total)
    above = int(rows_by_size[1 / sizes > threshold].sum())
    in_band = np.bincount(np.searchsorted(_BAND_STARTS, sizes, "right") - 1, rows_by_size, len(_BAND_STARTS))
    largest = [*(start - 1 for start in _BAND_STARTS[1:]), None]
    return Profile(
        rows=total,
        classes=len(rows),
        k=int(sizes[0]),
        sample_uniques=int(in_band[0]),
        risk=Risk("prosecutor", 1 / int(sizes[0]), mean, 1 / int(sizes[-1]), mean, threshold, above, above / total),
        distribution=tuple(map(Band, _BAND_STARTS, largest, map(int, in_band))),
        sensitive=sensitive,
    )


@dataclass(frozen=True)
class LinkedRisk:
    """An attacker knows some of a person's rows, and can see which rows belong together. None is "not measured"."""

    known_rows: int
    people: int
    singled_out: int | None  # people for whom some such rows match no one else
    in_crowd_under_k: int | None


def linked_risk(known_rows: int, people: Ints, crowds: Ints | None, k: int) -> LinkedRisk:
    def people_with(rows: Bools) -> int:
        return int(np.count_nonzero(np.bincount(people[rows])))

    everyone = people_with(people >= 0)
    if crowds is None:
        return LinkedRisk(known_rows, everyone, None, None)
    return LinkedRisk(known_rows, everyone, people_with(crowds == 1), people_with(crowds < k))
