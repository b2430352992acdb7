"""Risk from survey weights, as sdcMicro computes it."""

from dataclasses import dataclass, field

import numpy as np

from incog.arrays import Floats, Ints


@dataclass(frozen=True)
class RiskOfRows:
    max: float
    mean: float
    expected_matches: float  # the sum over the rows
    by_row: Floats = field(repr=False, compare=False)


def summarised(risks: Floats) -> RiskOfRows:
    return RiskOfRows(float(risks.max()), float(risks.mean()), float(risks.sum()), risks)


def individual_risk(sizes: Ints, weight_sums: Floats) -> Floats:
    """The expected 1 / F under Benedetti and Franconi's negative binomial. Each weight must be at least 1."""
    drawn = sizes / weight_sums
    # Near a census the formulas cancel badly, and all tend to 1 / f.
    is_census = drawn > 1 - 1e-5
    drawn = np.where(is_census, 0.5, drawn)
    odds, log = drawn / (1 - drawn), -np.log(drawn)
    return np.select(
        [is_census, sizes == 1, sizes == 2], [1 / sizes, odds * log, odds - odds**2 * log], drawn / (sizes - 1 + drawn)
    )


def household_risk(risks: Floats, households: Ints, counts_once: Ints) -> Floats:
    """The chance that at least one member is found. `counts_once` has one row for each member."""
    with np.errstate(divide="ignore"):
        log_unfound = np.bincount(households[counts_once], np.log1p(-risks[counts_once]), int(households.max()) + 1)
    of_rows: Floats = -np.expm1(log_unfound[households])
    return of_rows
