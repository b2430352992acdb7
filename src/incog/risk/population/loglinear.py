"""The Poisson log-linear estimator, with Skinner and Shlomo's choice of model.

Interactions are added while their bias criterion says that the model underfits. Only decomposable models are
searched: they have closed-form fits, so the table of all cells is never built, and its size does not matter.
"""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from incog.arrays import Floats, Ints
from incog.risk.population.sample import ClassRisks, Sample, expected_inverse, totals
from incog.table.classes import entropy, find_classes

Edge = tuple[int, int]

_UNDERFITS_ABOVE = 1.96
_CELLS_DRAWN = 10_000
_TRIED_EACH_STEP = 4


@dataclass(frozen=True)
class LogLinear:
    risks: ClassRisks
    population_rates: Floats
    interactions: tuple[Edge, ...]
    criterion: float


def fit_loglinear(sample: Sample) -> LogLinear:
    gains = {edge: _dependence(sample, edge) for edge in combinations(range(len(sample.values)), 2)}
    waiting = [edge for edge in sorted(gains, key=lambda edge: -gains[edge]) if gains[edge] > 0]
    edges: list[Edge] = []
    fitted, criterion = _fit(sample, edges)
    while criterion > _UNDERFITS_ABOVE:
        options = [edge for edge in waiting if _parents(len(sample.values), [*edges, edge])][:_TRIED_EACH_STEP]
        trials = [(_fit(sample, [*edges, edge]), edge) for edge in options]
        trials = [trial for trial in trials if abs(trial[0][1]) < criterion]
        if trials:
            (fitted, criterion), edge = min(trials, key=lambda trial: abs(trial[0][1]))
            edges.append(edge)
            waiting.remove(edge)
        elif options:
            waiting = [edge for edge in waiting if edge not in options]
        else:
            break
    unseen = fitted * sample.unseen_ratio
    risks = ClassRisks(np.exp(-unseen) * (sample.sizes == 1), expected_inverse(sample.sizes, unseen))
    return LogLinear(risks, fitted + unseen, tuple(edges), criterion)


def _dependence(sample: Sample, edge: Edge) -> float:
    """The deviance that the interaction explains, less Akaike's price for its parameters."""
    first, second = (sample.values[column] for column in edge)
    cells = [
        np.bincount(find_classes(keys, len(first)).labels, sample.sizes)
        for keys in ([first], [second], [first, second])
    ]
    information = (entropy(cells[0]) + entropy(cells[1]) - entropy(cells[2])) * np.log(2)
    return float(2 * sample.people * information - 2 * max(1, len(cells[2]) - len(cells[0]) - len(cells[1]) + 1))


def _parents(columns: int, edges: list[Edge]) -> dict[int, list[int]] | None:
    """Each column's earlier neighbours, in an order in which they all interact. None if there is no such order."""
    linked = {*edges, *((second, first) for first, second in edges)}
    parents: dict[int, list[int]] = {}
    while len(parents) < columns:
        earlier = {
            each: [other for other in parents if (each, other) in linked]
            for each in range(columns)
            if each not in parents
        }
        column = max(earlier, key=lambda each: len(earlier[each]))
        if not all(pair in linked for pair in combinations(earlier[column], 2)):
            return None
        parents[column] = earlier[column]
    return parents


def _fit(sample: Sample, edges: list[Edge]) -> tuple[Floats, float]:
    """Each class's fitted count, and the standardised estimate of the bias in the number of population uniques.

    The criterion sums over all cells, empty ones too. That part is estimated from cells drawn from the model.
    """
    parents = _parents(len(sample.values), edges)
    assert parents is not None
    random, count = np.random.default_rng(0), len(sample.sizes)
    fitted, drawn_fit = np.full(count, float(sample.people)), np.full(_CELLS_DRAWN, float(sample.people))
    drawn: dict[int, Ints] = {}
    for column, given in parents.items():
        share = totals([sample.values[each] for each in (column, *given)], sample.sizes)
        contexts = find_classes(
            [np.append(sample.values[each], drawn[each]) for each in given], count + _CELLS_DRAWN
        ).labels
        people = np.bincount(contexts[:count], sample.sizes)
        share /= people[contexts[:count]]
        order = np.argsort(contexts[:count], kind="stable")
        targets = (np.cumsum(people) - people)[contexts[count:]] + random.random(_CELLS_DRAWN) * people[
            contexts[count:]
        ]
        donors = order[np.searchsorted(np.cumsum(sample.sizes[order]), targets, "right").clip(max=count - 1)]
        drawn[column] = sample.values[column][donors]
        fitted *= share
        drawn_fit *= share[donors]

    def terms(mean: Floats) -> tuple[Floats, Floats]:
        rate = mean / sample.fraction
        linear = (1 - sample.fraction) * rate * np.exp(-rate)
        return linear, linear * (1 - sample.fraction) / (2 * sample.fraction)

    sizes, (linear, square) = sample.sizes, terms(fitted)
    bias = (linear * sizes + square * sizes * (sizes - 1 - 2 * fitted)).sum()
    linear, square = terms(drawn_fit)
    bias += sample.people * (square * drawn_fit - linear).mean()
    variance = sample.people * (linear**2 + 2 * square**2 * drawn_fit).mean()
    return fitted, float(bias / np.sqrt(variance)) if variance > 1e-12 else 0.0
