"""Guarantees as flat arrays, the only form in which a kernel can take them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from incog.arrays import Floats, Ints

DISTINCT, EQUAL_DISTANCE, ORDERED_DISTANCE = range(3)


@dataclass(frozen=True)
class Rule:
    """A test on the values that one column takes in a class."""

    test: int
    bound: float
    values: Ints  # for each row; DISTINCT does not count a negative one
    shares: Floats = field(default_factory=lambda: np.zeros(0))  # what the distances are measured from


class Rules(NamedTuple):
    least_rows: int
    monotone: int  # this many rules, which come first, fail in every part of a class in which they fail
    tests: Ints
    bounds: Floats
    values: Ints  # rule x row
    distinct: Ints  # each rule's number of values
    shares: Floats  # rule x value; cumulative for ORDERED_DISTANCE
    share_sums: Floats  # the sums of the shares before each value


class Tally(NamedTuple):
    """Scratch space for one thread. The weights are all zero between uses."""

    weights: Floats
    seen: Ints


def pack_rules(least_rows: int, monotone: Sequence[Rule], others: Sequence[Rule], rows: int) -> Rules:
    rules = [*monotone, *others]
    distinct = np.array([max(len(rule.shares), int(rule.values.max()) + 1) for rule in rules], np.int64)
    shares = np.zeros((len(rules), max((len(rule.shares) for rule in rules), default=0) + 1))
    for index, rule in enumerate(rules):
        shares[index, : len(rule.shares)] = np.cumsum(rule.shares) if rule.test == ORDERED_DISTANCE else rule.shares
    return Rules(
        least_rows,
        len(monotone),
        np.array([rule.test for rule in rules], np.int64),
        np.array([rule.bound for rule in rules], np.float64),
        np.array([rule.values for rule in rules], np.int32).reshape(len(rules), rows),
        distinct,
        shares,
        np.cumsum(shares, axis=1) - shares,
    )


def new_tally(rules: Rules) -> Tally:
    size = int(rules.distinct.max(initial=0)) + 1
    return Tally(np.zeros(size), np.zeros(size, np.int64))
