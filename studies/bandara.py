"""Bandara's comparison of resampling with a log-linear model, on the three public tables of the paper.

Writes its four figures as one page, and prints the numbers behind them.
"""

import argparse
from pathlib import Path

import numpy as np
import polars as pl
from populations import SHARED, WORK
from scoring import classification, print_table

from incog.report.html import document
from incog.report.page import Bars, Page, Section
from incog.risk.population.estimator import estimate
from incog.risk.population.loglinear import fit_loglinear
from incog.risk.population.resampling import SAMPLE_ROWS, resampled_sizes
from incog.risk.population.sample import simple_sample
from incog.table.classes import find_classes

KEYS = {
    "insurance": ["age", "sex", "children", "smoker", "region"],
    "car_data": ["Gender", "Age", "AnnualSalary", "Purchased"],
    "student_performance": ["Age", "Gender", "Ethnicity", "ParentalEducation", "Tutoring", "ParentalSupport"],
}
SEEDS = 5
FIGURES = ("accuracy", "precision", "recall", "f1")


def compare(table: pl.DataFrame, sample_rows: int, seed: int) -> list[dict]:
    """The table is the population, and the rows of one sample of it are scored."""
    columns = [(column.rank("dense") - 1).to_numpy() for column in table]
    population, random = find_classes(columns, table.height), np.random.default_rng(seed)
    rows = random.choice(table.height, sample_rows, replace=False)
    truth = population.sizes[population.labels[rows]] == 1
    sample, labels = simple_sample(
        [column[rows] for column in columns], [each.dtype.is_numeric() for each in table], table.height
    )

    def resampled(skip_absent: bool) -> np.ndarray:
        return (
            resampled_sizes(population.labels, random, rows=sample_rows, skip_absent=skip_absent)[
                population.labels[rows]
            ]
            == 1
        )

    model = fit_loglinear(sample)
    predictions = {
        "resampling": resampled(False),
        "resampling, absences skipped": resampled(True),
        "log-linear, 1/L": model.population_rates[labels] <= 1,
        "log-linear, Skinner-Shlomo": model.risks.unique[labels] >= 0.5,
        "incog": estimate(sample, seed).risks.unique[labels] >= 0.5,
    }
    return [
        {"method": name, "accuracy": float((predicted == truth).mean()), **classification(predicted, truth)}
        for name, predicted in predictions.items()
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shared", type=Path, default=SHARED)
    parser.add_argument("--out", type=Path, default=WORK / "bandara.html")
    options = parser.parse_args()
    rows, shares = [], {}
    for name, keys in KEYS.items():
        table = pl.read_csv(options.shared / "data" / "uniqueness" / f"{name}.csv", infer_schema_length=None).select(
            keys
        )
        shares[name] = table.is_unique().mean()
        for design, size in (("1,000 rows", min(SAMPLE_ROWS, table.height)), ("a tenth", table.height // 10)):
            rows += [
                {"samples": design, "table": name} | each
                for seed in range(SEEDS)
                for each in compare(table, size, seed)
            ]
    means = (
        pl.DataFrame(rows)
        .group_by("samples", "table", "method", maintain_order=True)
        .mean()
        .sort("samples", maintain_order=True)
    )
    print_table(pl.DataFrame({"table": list(shares), "unique rows": list(shares.values())}))
    print_table(means)

    published = means.filter(samples="1,000 rows").fill_null(0)
    methods = {"Resampling": "resampling", "Log-linear": "log-linear, 1/L", "incog": "incog"}
    sections = [
        Section(
            figure.capitalize(),
            [
                Bars(
                    f"Mean of {SEEDS} draws.",
                    list(KEYS),
                    {title: published.filter(method=method)[figure].to_list() for title, method in methods.items()},
                )
            ],
        )
        for figure in FIGURES
    ]
    sections.append(
        Section("Unique rows", [Bars("Share of each table.", list(KEYS), {"Share": list(shares.values())})])
    )
    options.out.parent.mkdir(exist_ok=True)
    options.out.write_text(
        document(
            Page("Resampling against log-linear", "neutral", "Ten samples of 1,000 rows, as published.", [], sections)
        )
    )


if __name__ == "__main__":
    main()
