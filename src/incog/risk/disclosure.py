"""Attribute disclosure: what a row's class gives away about a sensitive column, with no one picked out."""

from dataclasses import dataclass, field

import numpy as np

from incog.arrays import Floats, Ints
from incog.risk.crowds import headcounts
from incog.table.classes import Classes, find_classes, representatives


@dataclass(frozen=True)
class Spread:
    """A figure of each row's class."""

    min: float
    mean: float
    max: float
    by_row: Floats = field(repr=False, compare=False)


@dataclass(frozen=True)
class AttributeDisclosure:
    """A missing value adds no diversity and is never guessed. A class with nothing else has an l of 0."""

    homogeneous_rows: int  # whose class has one value
    homogeneous_rows_in_company: int  # those of them whose class holds several people
    right_guesses: float  # the share of values found by guessing the commonest in the class
    right_guesses_without_class: float  # and by guessing the commonest in the table
    homogeneity: Spread  # the share of the class's commonest value
    skew: Spread  # t-closeness's distance from the table's spread
    distinct_l: Spread
    entropy_l: Spread
    recursive_l: Spread
    recursive_c: float


@dataclass(frozen=True)
class Disclosure:
    attacker: str
    rows: int
    sensitive: dict[str, AttributeDisclosure]


def attribute_disclosure(
    classes: Ints, values: Ints, skews: Floats, people: Ints | None = None, c: float = 2.0
) -> AttributeDisclosure:
    """`classes` and `values` are by row, with a negative value where it is missing. `skews` is by class."""
    sizes = np.bincount(classes)
    cells = find_classes([classes, values.astype(np.int64) + 1], len(classes))
    members = representatives(cells)
    is_present = values[members] >= 0
    # Each class's counts, from the commonest value down.
    span = len(classes) + 1
    ordered = np.sort(classes[members[is_present]].astype(np.int64) * span + (span - 1 - cells.sizes[is_present]))
    owners, counts = ordered // span, span - 1 - ordered % span

    def by_class(amounts: Ints | Floats | None) -> Floats:
        return np.bincount(owners, amounts, len(sizes)).astype(np.float64)

    def spread(figures: Floats) -> Spread:
        return Spread(
            float(figures.min()), float((figures * sizes).sum() / len(classes)), float(figures.max()), figures[classes]
        )

    distinct, present = by_class(None), by_class(counts)
    is_first = np.diff(owners, prepend=-1) > 0
    commonest = by_class(counts * is_first)
    from_here_down = np.cumsum(present)[owners] - np.cumsum(counts) + counts
    shares = counts / present[owners]
    is_homogeneous, in_company = distinct == 1, headcounts(Classes(classes, sizes), people) > 1
    answered = max(1, int(counts.sum()))
    return AttributeDisclosure(
        homogeneous_rows=int(sizes[is_homogeneous].sum()),
        homogeneous_rows_in_company=int(sizes[is_homogeneous & in_company].sum()),
        right_guesses=float(commonest.sum() / answered),
        right_guesses_without_class=float(np.bincount(values[values >= 0]).max(initial=0) / answered),
        homogeneity=spread(commonest / np.maximum(present, 1)),
        skew=spread(skews),
        distinct_l=spread(distinct),
        entropy_l=spread(np.exp(-by_class(shares * np.log(shares))) * (distinct > 0)),
        recursive_l=spread(by_class(is_first | (commonest[owners] < c * from_here_down))),
        recursive_c=c,
    )
