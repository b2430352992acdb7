"""How well predictions of who is unique in the population match the truth."""

import numpy as np
import polars as pl
from scipy.stats import rankdata


def classification(predicted: np.ndarray, truth: np.ndarray) -> dict:
    """None where a score is undefined. With uniques to find, predicting none scores an F1 of 0."""
    hits, claimed, real = int((predicted & truth).sum()), int(predicted.sum()), int(truth.sum())
    return {
        "precision": hits / claimed if claimed else None,
        "recall": hits / real if real else None,
        "f1": 2 * hits / (claimed + real) if real else None,
    }


def auc(scores: np.ndarray, truth: np.ndarray) -> float | None:
    if truth.all() or not truth.any():
        return None
    return float((rankdata(scores)[truth].mean() - (truth.sum() + 1) / 2) / (~truth).sum())


def calibration_error(chances: np.ndarray, truth: np.ndarray) -> float | None:
    """The gap between predicted and real shares in ten equal bands of probability, weighted by their rows."""
    bands = np.minimum((chances * 10).astype(int), 9)
    return float(np.abs(np.bincount(bands, chances - truth)).sum() / len(truth)) if len(truth) else None


def print_table(table: pl.DataFrame) -> None:
    def cell(value: object) -> str:
        return "" if value is None else f"{value:.3f}" if isinstance(value, float) else str(value)

    for row in [table.columns, ["---"] * table.width, *table.rows()]:
        print("| " + " | ".join(map(cell, row)) + " |")
    print()
