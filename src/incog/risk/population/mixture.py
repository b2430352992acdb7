"""A latent-class model that predicts each class of rows from all the others.

It is fitted by collapsed variational updates, each of which first takes the class out of the counts.
The predictions are therefore held out without any refitting.
"""

from typing import NamedTuple

import numpy as np

from incog.arrays import Floats, Ints
from incog.compiled import helper, kernel
from incog.table.classes import entropy

_COMPONENT_PRIOR = 0.3


class _Model(NamedTuple):
    values: Ints  # class x column: a row of `counts`
    weights: Floats
    shares: Floats  # of each value overall, which every component is drawn towards
    strengths: Floats  # of that pull, for each column
    counts: Floats  # value x component
    totals: Floats
    memberships: Floats  # class x component
    scratch: Floats


def held_out_lifts(
    columns: list[Ints], weights: Floats, components: int, sweeps: int, pull: float, random: np.random.Generator
) -> Floats:
    """Class x column: the log of how much likelier than under independence the values up to that column are together.

    `pull` scales how strongly components are drawn towards independence.
    Classes with no weight take no part in the fit, but are predicted too.
    """
    shares = [(np.bincount(column, weights) + 0.5) / (weights.sum() + 0.5 * (column.max() + 1)) for column in columns]
    offsets = np.cumsum([0, *map(len, shares)])
    fitted = random.permutation(np.flatnonzero(weights))
    order = np.concatenate([fitted, np.flatnonzero(weights == 0)])
    model = _Model(
        (np.column_stack(columns) + offsets[:-1]).astype(np.uint32).take(order, axis=0),
        weights[order].astype(np.float32),
        np.concatenate(shares).astype(np.float32),
        np.array([pull * (3 + 0.15 * 2 ** entropy(each)) for each in shares], np.float32),
        np.zeros((offsets[-1], components), np.float32),
        np.zeros(components, np.float32),
        np.zeros((len(fitted), components), np.float32),
        np.zeros((2, components), np.float32),
    )
    lifts = np.empty((len(order), len(columns)), np.float32)
    _fit_and_predict(model, sweeps, lifts)
    result = np.empty_like(lifts)
    result[order] = lifts
    return result


@kernel
def _fit_and_predict(model: _Model, sweeps: int, log_lifts: Floats) -> None:
    fitted, components = len(model.memberships), len(model.totals)
    for index in range(min(fitted, components)):  # each component starts from one class
        model.memberships[index, index] = 1
        _count(model, index, model.weights[index])
    for sweep in range(sweeps):
        for index in range(fitted):
            if sweep or index >= components:
                _count(model, index, -model.weights[index])
                _predict(model, index, log_lifts, False)
                for component in range(components):
                    model.memberships[index, component] = model.scratch[0, component]
                _count(model, index, model.weights[index])
    for index in range(len(log_lifts)):
        if index < fitted:
            _count(model, index, -model.weights[index])
        _predict(model, index, log_lifts, True)
        if index < fitted:
            _count(model, index, model.weights[index])


@helper
def _count(model: _Model, index: int, weight: float) -> None:
    membership = model.memberships[index]
    for component in range(len(membership)):
        model.totals[component] += weight * membership[component]
    for value in model.values[index]:
        counts = model.counts[value]
        for component in range(len(membership)):
            counts[component] += weight * membership[component]


@helper
def _predict(model: _Model, index: int, log_lifts: Floats, record: bool) -> None:
    """Leaves the class's memberships in the scratch space."""
    belief, totals, zero = model.scratch[0], model.scratch[1], np.float32(0)
    for component in range(len(belief)):
        totals[component] = max(model.totals[component], zero)
        belief[component] = totals[component] + np.float32(_COMPONENT_PRIOR)
    _normalise(belief)
    log_lift = 0.0
    for column in range(model.values.shape[1]):
        value, strength = model.values[index, column], model.strengths[column]
        counts, per_share = model.counts[value], np.float32(1) / model.shares[value]
        for component in range(len(belief)):
            belief[component] *= (max(counts[component], zero) * per_share + strength) / (totals[component] + strength)
        if record:
            log_lift += np.log(_normalise(belief))
            log_lifts[index, column] = log_lift
        elif column & 3 == 3:
            _normalise(belief)
    _normalise(belief)


@helper
def _normalise(belief: Floats) -> float:
    total = np.float32(0)
    for component in range(len(belief)):
        total += belief[component]
    scale = np.float32(1) / total
    for component in range(len(belief)):
        belief[component] = belief[component] * scale + np.float32(1e-12)  # subnormal numbers are slow
    return float(total)
