"""Derive _BIAS and _LOG_SPREAD in risk/population/estimator.py from the development populations alone."""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from populations import DEVELOPMENT, FRACTIONS, KEY_COUNTS, SHARED, Population, load
from scipy import optimize, special

from incog.risk.population.estimator import grouped
from incog.risk.population.rates import held_out_rates

UNSEEN_COUNTED_UP_TO = 3
COUNT_WEIGHT = 0.5
RIDGE = 1.0
STEP = 1e-5


def development_samples(shared: Path) -> Iterator[tuple]:
    """Random sets of keys, two sizes, and independent columns; each with its rates and true sizes."""
    random = np.random.default_rng(5)
    for name in DEVELOPMENT:
        whole = load(name, shared)
        for variant in range(5):
            rows = random.permutation(len(whole.columns[0]))[: 30_000 if variant in (2, 3) else None]
            for count in KEY_COUNTS:
                keys = random.permutation(9)[:count] if variant % 2 else range(count)
                population = Population(
                    [whole.columns[key][rows] for key in keys], [whole.ordered[key] for key in keys]
                )
                if variant == 4:
                    for column in population.columns[1:]:
                        random.shuffle(column)
                for fraction in FRACTIONS:
                    sample, *_, truth = population.draw(count, fraction, random)
                    yield sample, held_out_rates(sample, random), truth


def fit_prior(samples: list[tuple]) -> list[np.ndarray]:
    """Fit the small classes' sizes, in the file and outside it, and each file's number of uniques.

    Every file has about the same say, whatever its size.
    """
    cases = []
    for sample, rates, truth in samples:
        unseen = np.minimum(truth - sample.sizes, UNSEEN_COUNTED_UP_TO)
        groups = grouped(sample, rates, unseen)
        unseen = (np.bincount(groups.of_class, unseen) / groups.counts)[:, None]
        weights = groups.counts * special.expit(-2 * (groups.log_expected - 0.5))
        cases.append((groups, unseen, weights / (weights.sum() + 300), np.count_nonzero(truth == 1)))

    def misfit(point: np.ndarray) -> tuple[float, np.ndarray]:
        steps = np.zeros((3, len(point)))
        steps[1, 0] = steps[2, len(point) // 2] = STEP
        total, slope = RIDGE * (point - start) @ (point - start) / 2, RIDGE * (point - start)
        for groups, unseen, weights, uniques in cases:
            (fit, unique), *moved = (predictions(groups, unseen, *np.split(point + step, 2)) for step in steps)
            estimate = groups.counts @ unique + 0.5
            error = np.log(estimate / (uniques + 0.5))
            distance = np.hypot(error, 0.02 + 0.5 / np.sqrt(uniques + 1))  # a smoothed absolute error
            total += COUNT_WEIGHT * distance - weights @ fit
            by_unique = COUNT_WEIGHT * error / distance / estimate * groups.counts
            slope += (
                np.concatenate(
                    [(by_unique * (each[1] - unique) - weights * (each[0] - fit)) @ groups.terms for each in moved]
                )
                / STEP
            )
        return total, slope

    start = np.zeros(2 * cases[0][0].terms.shape[1])
    start[len(start) // 2] = -0.7
    return np.split(
        optimize.minimize(
            misfit, start, jac=True, method="L-BFGS-B", options={"maxiter": 120, "maxcor": 30, "ftol": 1e-7}
        ).x,
        2,
    )


def predictions(groups, unseen: np.ndarray, bias: np.ndarray, log_spread: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each group's log likelihood, and its chance of being unique in the population."""
    rates = groups.rates(bias, log_spread)
    inside, mean = groups.size_likelihood(rates), rates * groups.unseen_ratio[:, None]
    none = np.exp(-mean)
    few = [none, none * mean, none * mean**2 / 2]
    outside = np.select([unseen == 0, unseen == 1, unseen == 2], few, 1 - sum(few))
    unique = (inside * none).sum(axis=1) / inside.sum(axis=1) * (groups.sizes == 1)
    return groups.log_likelihood(rates, inside * outside.clip(1e-30)), unique


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shared", type=Path, default=SHARED)
    bias, log_spread = fit_prior(list(development_samples(parser.parse_args().shared)))
    print(f"_BIAS = np.array({bias.round(3).tolist()})\n_LOG_SPREAD = np.array({log_spread.round(3).tolist()})")
