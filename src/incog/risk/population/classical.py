"""Estimators that use only the numbers of classes of each size. Each counts the uniques in the whole population."""

from collections.abc import Callable

import numpy as np
from scipy import optimize, special

from incog.arrays import Floats, Ints


class NoEstimate(Exception):
    """The estimator does not apply to this file. The message says why."""


def _size_counts(sizes: Ints) -> tuple[Ints, Ints]:
    distinct, counts = np.unique(sizes, return_counts=True)
    if distinct[0] != 1:
        raise NoEstimate("no row of the file is unique, and the model starts from those that are")
    return distinct, counts


def zayatz(sizes: Ints, population: float) -> float:
    distinct, counts = _size_counts(sizes)
    people = int(sizes.sum())
    # The chance of drawing exactly one of j, relative to that for j = 1, as a running product.
    steps = np.arange(distinct[-1] - 1)
    none_of_the_rest = np.append(
        1, np.cumprod(np.maximum(population - people - steps, 0) / np.maximum(population - 1 - steps, 1))
    )
    return float(counts[0] ** 2 / (counts * distinct * none_of_the_rest[distinct - 1]).sum() * population / people)


def pitman(sizes: Ints, population: float) -> float:
    distinct, counts = _size_counts(sizes)
    people, classes = int(sizes.sum()), len(sizes)
    if classes == people:
        raise NoEstimate("every row is unique, so its likelihood has no maximum")
    # The terms for 1 ... classes - 1 change slowly, so the later ones are summed in blocks, by their middles.
    edges = np.unique(np.geomspace(1, classes, 50_000).round())
    earlier, repeats = (edges[:-1] + edges[1:] - 1) / 2, np.diff(edges)

    def slopes(theta: float, alpha: float) -> tuple[float, float]:
        """Of the log likelihood."""
        inverse = repeats / (theta + alpha * earlier)
        by_theta = inverse.sum() - special.digamma(theta + people) + special.digamma(theta + 1)
        by_alpha = (earlier * inverse).sum() - (
            counts * (special.digamma(distinct - alpha) - special.digamma(1 - alpha))
        ).sum()
        return float(by_theta), float(by_alpha)

    def best_theta(alpha: float) -> float:
        least = max(-alpha, -alpha * (classes - 1), -1) + 1e-9
        return least + float(
            np.exp(_root(lambda log: slopes(least + np.exp(log), alpha)[0], -20, 2 * np.log(people) + 2))
        )

    alpha = _root(lambda alpha: slopes(best_theta(alpha), alpha)[1], -20, 1 - 1e-9)
    theta = best_theta(alpha)
    return float(np.exp(special.gammaln(theta + 1) - special.gammaln(theta + alpha) + alpha * np.log(population)))


def slide_negative_binomial(sizes: Ints, population: float) -> float:
    """Chen and Keller-McNulty: class sizes less one are negative binomial, fitted to the classes of one and of two."""
    distinct, counts = _size_counts(sizes)
    fraction = int(sizes.sum()) / population
    if 2 not in distinct:
        raise NoEstimate("no class has two rows, and the model is fitted to those")
    classes = _classes_in_population(distinct, counts, fraction)

    def misfit(point: Floats) -> Floats:
        shape, beta = np.exp(point[0]), special.expit(point[1])
        rest = (1 - fraction) * (1 - beta)
        base = classes * fraction * (beta / (1 - rest)) ** shape
        ones = base * (shape * rest / (1 - rest) + 1)
        twos = base * shape * fraction * (1 - beta) * (2 - (1 - shape) * rest) / (2 * (1 - rest) ** 2)
        return np.log(np.maximum([ones, twos], 1e-300) / counts[:2])

    for start in ((-1, -3), (0, 0), (-3, -6)):
        solution = optimize.least_squares(misfit, start, bounds=(-25, 12))
        if solution.cost < 1e-10:
            return float(classes * special.expit(solution.x[1]) ** np.exp(solution.x[0]))
    raise NoEstimate("no negative binomial gives these numbers of classes of one and of two rows")


def _classes_in_population(distinct: Ints, counts: Ints, fraction: float) -> float:
    """Haas and Stokes's form of Shlosser's estimator."""
    missed = (1 - fraction) ** distinct
    if fraction >= 1:
        return float(counts.sum())
    with np.errstate(all="ignore"):
        first = (distinct * fraction**2 * (1 - fraction**2) ** (distinct - 1) * counts).sum()
        first /= (((1 - fraction**2) ** distinct - missed) * counts).sum()
        second = (missed * counts).sum() / (distinct * fraction * (1 - fraction) ** (distinct - 1) * counts).sum()
    return float(counts.sum() + np.nan_to_num(counts[0] * first * second**2))


def dankar(sizes: Ints, population: float) -> float:
    """Pitman up to a 10% sample, and above it the lower of Zayatz and SNB. Zayatz stands in for one that fails."""
    try:
        if sizes.sum() <= 0.1 * population * (1 + 1e-12):
            return pitman(sizes, population)
        return min(zayatz(sizes, population), slide_negative_binomial(sizes, population))
    except NoEstimate:
        return zayatz(sizes, population)


def _root(function: Callable[[float], float], low: float, high: float) -> float:
    if not function(low) > 0 > function(high):
        raise NoEstimate("its likelihood has no maximum on this file")
    return float(optimize.brentq(function, low, high, xtol=1e-13))


ESTIMATORS = {"pitman": pitman, "zayatz": zayatz, "snb": slide_negative_binomial, "dankar": dankar}
