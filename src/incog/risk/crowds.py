"""What the analyses of risk share: counting the people in classes, and the classes without one column."""

from collections.abc import Iterator, Sequence

import numpy as np

from incog.arrays import Ints
from incog.table.classes import Classes, find_classes, representatives


def headcounts(classes: Classes, people: Ints | None) -> Ints:
    """The number of people in each class. `people` gives each row's person; without it, each row is one."""
    if people is None:
        return classes.sizes
    visits = representatives(find_classes([classes.labels, people], len(people)))
    return np.bincount(classes.labels[visits], minlength=len(classes.sizes))


def chance_of_agreeing(codes: Ints) -> float:
    """Of two random rows. The lower it is, the more telling the column."""
    return float(np.square(np.bincount(codes) / len(codes)).sum())


def without_each(columns: Sequence[Ints], known: Classes) -> Iterator[Classes]:
    """For each column in turn, the classes of `known` split by all the other columns. Halving shares the work."""
    if len(columns) < 2:
        yield from [known] * len(columns)
        return
    first, second = columns[: len(columns) // 2], columns[len(columns) // 2 :]
    for left_out, kept in ((first, second), (second, first)):
        yield from without_each(left_out, find_classes([known.labels, *kept], len(known.labels)))
