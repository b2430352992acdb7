"""How much the columns tell, in bits. Every figure but the anonymity set counts rows."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import inf, log2

import numpy as np

from incog.arrays import Floats, Ints
from incog.risk.crowds import headcounts, without_each
from incog.table.classes import Classes, entropy, find_classes, representatives


@dataclass(frozen=True)
class AnonymitySet:
    """The number of people among whom a row hides."""

    smallest: int
    median: float
    mean: float


@dataclass(frozen=True)
class Entropies:
    hartley: float
    shannon: float
    collision: float  # Renyi's, of order 2
    min: float
    normalised: float  # Shannon's over Hartley's
    relative: float  # from the even spread over the same values


@dataclass(frozen=True)
class ColumnInformation:
    entropies: Entropies
    conditional: float  # what it adds to all the other quasi-identifiers


@dataclass(frozen=True)
class Leak:
    """What the quasi-identifiers tell about a sensitive column."""

    entropies: Entropies
    conditional: float  # what stays unknown
    mutual: float
    normalised_mutual: float  # as a share of the column's entropy
    mutual_by_chance: float  # with the column shuffled: small classes give values away even with no pattern
    worst_relative: float  # of a class's spread from the table's
    asymmetric: float  # the mean over rows and values: 1 where classes mirror the table, 0 where each has one value
    mutual_by_column: dict[str, float]
    conditional_mutual_by_column: dict[str, float]  # given all the other quasi-identifiers


@dataclass(frozen=True)
class Information:
    attacker: str
    anonymity_set: AnonymitySet
    bits_to_identify: float  # that would tell every row from every other
    classes: Entropies  # of the quasi-identifiers together
    columns: dict[str, ColumnInformation]
    sensitive: dict[str, Leak]


def renyi(counts: Ints, order: float) -> float:
    """Hartley's at order 0, Shannon's at 1 and min-entropy at infinity."""
    if order == 1:
        return entropy(counts)
    shares = counts[counts > 0] / counts.sum()
    largest = float(shares.max())
    if order == inf:
        return abs(log2(largest))
    # Scaled by the largest share, so that high orders do not underflow.
    return abs((order * log2(largest) + log2(((shares / largest) ** order).sum())) / (1 - order))


def entropies(counts: Ints) -> Entropies:
    hartley, shannon, collision, least = (renyi(counts, order) for order in (0, 1, 2, inf))
    normalised = min(1.0, shannon / hartley) if hartley else 0.0
    return Entropies(hartley, shannon, collision, least, normalised, max(0.0, hartley - shannon))


def conditional_entropy(codes: Ints, given: Classes) -> float:
    return max(0.0, entropy(find_classes([given.labels, codes], len(codes)).sizes) - entropy(given.sizes))


def asymmetric_entropy(shares: Floats, peaks: Floats) -> Floats:
    """1 where a share equals its peak, and 0 where it is 0 or 1."""
    spread = shares * (1 - shares)
    terms: Floats = np.divide(spread, (1 - 2 * peaks) * shares + peaks**2, np.zeros_like(spread), where=spread > 0)
    return terms


def information(
    columns: Mapping[str, Ints], sensitive: Mapping[str, Ints], people: Ints | None = None, seed: int = 0
) -> Information:
    rows = len(next(iter(columns.values())))
    classes = find_classes(columns.values(), rows)
    crowds = headcounts(classes, people)[classes.labels]
    together = entropies(classes.sizes)
    by_column = {}
    unknown_without: dict[str, dict[str, float]] = {name: {} for name in sensitive}
    for name, others in zip(columns, without_each(list(columns.values()), find_classes([], rows)), strict=True):
        added = max(0.0, together.shannon - entropy(others.sizes))
        by_column[name] = ColumnInformation(entropies(np.bincount(columns[name])), added)
        for secret, codes in sensitive.items():
            unknown_without[secret][name] = conditional_entropy(codes, others)
    return Information(
        attacker="prosecutor",
        anonymity_set=AnonymitySet(int(crowds.min()), float(np.median(crowds)), float(crowds.mean())),
        bits_to_identify=log2(rows),
        classes=together,
        columns=by_column,
        sensitive={
            name: _leak(codes, columns, classes, unknown_without[name], seed) for name, codes in sensitive.items()
        },
    )


def _leak(
    codes: Ints, columns: Mapping[str, Ints], classes: Classes, unknown_without: dict[str, float], seed: int
) -> Leak:
    rows, counts = len(codes), np.bincount(codes)
    own, unknown = entropies(counts), conditional_entropy(codes, classes)
    cells = find_classes([classes.labels, codes], rows)
    members = representatives(cells)
    owners = classes.labels[members]
    in_class, in_table = cells.sizes / classes.sizes[owners], counts[codes[members]] / rows

    def told(left_unknown: float) -> float:
        return max(0.0, own.shannon - left_unknown)

    return Leak(
        entropies=own,
        conditional=unknown,
        mutual=told(unknown),
        normalised_mutual=told(unknown) / own.shannon if own.shannon else 0.0,
        mutual_by_chance=told(conditional_entropy(np.random.default_rng(seed).permutation(codes), classes)),
        worst_relative=float(np.bincount(owners, in_class * np.log2(in_class / in_table)).max()),
        asymmetric=float(
            (asymmetric_entropy(in_class, in_table) * classes.sizes[owners]).sum() / rows / np.count_nonzero(counts)
        ),
        mutual_by_column={
            name: told(conditional_entropy(codes, Classes(known, np.bincount(known))))
            for name, known in columns.items()
        },
        conditional_mutual_by_column={name: max(0.0, bits - unknown) for name, bits in unknown_without.items()},
    )
