"""Every estimator of population uniqueness, on samples of populations in which the truth is known."""

import argparse
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import numpy as np
import polars as pl
from populations import DEVELOPMENT, FRACTIONS, HELD_OUT, KEY_COUNTS, SHARED, WORK, Population, load
from scoring import auc, calibration_error, classification, print_table

from incog.risk.population.classical import ESTIMATORS, NoEstimate
from incog.risk.population.estimator import estimate
from incog.risk.population.loglinear import fit_loglinear
from incog.risk.population.resampling import resampled_sizes
from incog.table.classes import find_classes

MANY_UNIQUES = 20


def scores(population: Population, keys: int, fraction: float, seed: int) -> Iterator[dict]:
    """Rows are scored among the file's uniques, since no other row can be unique in the population."""
    random = np.random.default_rng([seed, keys, round(100 * fraction)])
    sample, rows, labels, true_sizes = population.draw(keys, fraction, random)
    alone = sample.sizes == 1
    truth = true_sizes[alone] == 1

    def scored(name: str, count: float | None, chances: np.ndarray | None, ranks: np.ndarray | None = None) -> dict:
        result = {"estimator": name, "truth": int(truth.sum()), "count": count}
        if chances is None:
            return result
        ranking = auc(chances if ranks is None else ranks, truth)
        return (
            result
            | classification(chances >= 0.5, truth)
            | {"auc": ranking, "calibration": calibration_error(chances, truth)}
        )

    ours, matches = estimate(sample, seed), (sample.sizes / true_sizes).sum()
    yield scored("incog", ours.uniques.estimate, ours.risks.unique[alone]) | {
        "covered": bool(ours.uniques.low <= truth.sum() <= ours.uniques.high),
        "marketer_covered": bool(ours.matches.low <= matches <= ours.matches.high),
    }
    model = fit_loglinear(sample)
    yield scored(
        "log-linear", float(model.risks.unique.sum()), model.risks.unique[alone], -model.population_rates[alone]
    )
    for name, estimator in ESTIMATORS.items():
        try:
            count = estimator(sample.sizes, len(population.columns[0])) * sample.fraction
        except NoEstimate:
            yield scored(name, None, None)
        else:
            # These give only a total, and so the same chance to each of the file's uniques.
            yield scored(name, count, np.full(len(truth), min(1, count / len(truth))))
    # Which uniques fall into a sample is partly luck. This shows how much, by knowing the population's true total.
    yield scored("(true total)", float((population.sizes(keys) == 1).sum() * sample.fraction), None)
    # Resampling is handed the population itself, and draws samples as large as the file.
    everyone = find_classes(population.columns[:keys], len(population.columns[0])).labels
    predicted = np.zeros(len(alone), bool)
    predicted[labels] = resampled_sizes(everyone, random, rows=len(rows))[everyone[rows]] == 1
    yield scored("resampling", float(sample.sizes[predicted].sum()), predicted[alone].astype(float))


def summary(results: pl.DataFrame, *by: str) -> pl.DataFrame:
    error = (pl.col("count") - pl.col("truth")).abs() / pl.col("truth")
    return results.group_by(*by, maintain_order=True).agg(
        pl.col("count").null_count().alias("failed"),
        error.filter(pl.col("truth") > 0).mean().alias("count error"),
        error.filter(pl.col("truth") >= MANY_UNIQUES).mean().alias(f"with {MANY_UNIQUES}+ uniques"),
        pl.col("precision", "recall", "f1", "auc", "calibration", "covered", "marketer_covered").mean(),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shared", type=Path, default=SHARED)
    parser.add_argument("--populations", nargs="+", default=[*HELD_OUT, *DEVELOPMENT])
    parser.add_argument("--seeds", type=int, default=5)
    options = parser.parse_args()
    rows = []
    for name in options.populations:
        population, part = load(name, options.shared), "development" if name in DEVELOPMENT else "held out"
        for keys, fraction, seed in product(KEY_COUNTS, FRACTIONS, range(options.seeds)):
            case = {"part": part, "population": name, "keys": keys, "fraction": fraction, "seed": seed}
            rows += [case | each for each in scores(population, keys, fraction, seed)]
    results = pl.DataFrame(rows, infer_schema_length=None)
    WORK.mkdir(exist_ok=True)
    results.write_csv(WORK / "uniqueness.csv")
    leaders = results.filter(pl.col("estimator").is_in(["incog", "log-linear"]))
    print_table(summary(results, "part", "estimator"))
    print_table(summary(leaders, "population", "estimator"))
    print_table(summary(leaders.filter(part="held out"), "fraction", "estimator"))


if __name__ == "__main__":
    main()
