"""How many people each class should have in the file, judging only by the other classes.

The probability of a class is built up column by column. Each step blends three kinds of prediction, by their
held-out likelihood: the column's own distribution, latent-class mixtures, and counts given one earlier column.
The last catch what mixtures cannot, such as a town that follows from a postcode.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from incog.arrays import Floats, Ints
from incog.progress import announce
from incog.risk.population.mixture import held_out_lifts
from incog.risk.population.sample import Sample, totals
from incog.threads import in_parallel

_MOST_FITTED = 100_000
_MOST_BLENDED = 8_000
_MOST_PARENTS = 12
_SWEEPS = 8
_BINNED_FROM = 15


@dataclass(frozen=True)
class Rates:
    log_expected: Floats
    log_lift: Floats  # the part of it that comes from the columns' dependence
    rare_values: Floats  # how little evidence there is: grows with each of its values that few others have
    rare_pairs: Floats  # the same for pairs of its values

    @property
    def dependence(self) -> float:
        return float(np.sqrt(np.mean(self.log_lift**2)))


def held_out_rates(sample: Sample, random: np.random.Generator) -> Rates:
    order = sorted(range(len(sample.values)), key=lambda column: int(sample.values[column].max()))
    columns, ordered = [sample.values[each] for each in order], [sample.ordered[each] for each in order]
    sizes = sample.sizes.astype(float)
    marginals = [_marginal(column, has_order, sizes) for column, has_order in zip(columns, ordered, strict=True)]
    shares, rarities = zip(*marginals, strict=True)
    mixed = _mixture_lifts(columns, ordered, sample.sizes, random)
    judged = random.permutation(len(sizes))[:_MOST_BLENDED]

    def step(index: int) -> tuple[Floats, Floats]:
        """The log of the column's share given the earlier ones, and the rarity of its pairs with them."""
        column, parents = columns[index], columns[:index][-_MOST_PARENTS:]
        pairs = [totals([column, parent], sizes) for parent in parents]
        lifts = [
            np.ones(len(sizes)),
            *(np.exp(each[:, index] - (each[:, index - 1] if index else 0)) for each in mixed),
        ]
        lifts += [_lift_given(parent, pair, sizes, shares[index]) for parent, pair in zip(parents, pairs, strict=True)]
        stacked = np.array(lifts, np.float32)
        lift = _blend(stacked[:, judged], np.minimum(sizes[judged], 3)) @ stacked
        return np.log(shares[index] * lift), sum((1 / (pair - sizes + 1) for pair in pairs), np.zeros(len(sizes)))

    log_shares, rare_pairs = np.sum(in_parallel(step, range(len(columns))), axis=0)
    log_lift = log_shares - np.sum(np.log(shares), axis=0)
    return Rates(np.log(sample.people) + log_shares, log_lift, np.sum(rarities, axis=0), rare_pairs)


def _marginal(column: Ints, has_order: bool, sizes: Floats) -> tuple[Floats, Floats]:
    """Each class's value's share, from the other classes, and how little evidence stands behind it.

    Where a value's count follows its neighbours', as with ages, they lend it strength.
    """
    counts = np.bincount(column, sizes).astype(float)
    once, twice = (np.count_nonzero(counts == times) for times in (1, 2))
    unseen = min(1.0, (2 * twice + 3) / (once + 5))  # Good and Turing's count for a value that no one else has
    others = counts[column] - sizes
    strength, nearby = _pull_of_neighbours(counts, has_order)
    expected = (others + max(unseen, strength)) / (1 + strength / nearby[column])
    return expected / (sizes.sum() - sizes + 1), 1 / (others + 1 + strength)


def _pull_of_neighbours(counts: Floats, has_order: bool) -> tuple[float, Floats]:
    """The gamma prior, centred on the counts nearby, under which the values that occur are likeliest."""
    places, running = np.arange(len(counts)), np.append(0, np.cumsum(counts))
    best: tuple[float, float, Floats] = (-np.inf, 0.0, counts)
    for reach in (*((2, 5) if has_order else ()), len(counts)) if len(counts) >= _BINNED_FROM else ():
        low, high = (places - reach).clip(0), (places + reach + 1).clip(max=len(counts))
        seen = np.maximum((running[high] - running[low] - counts) / (high - low - 1), 1.02)
        # Values that do not occur are not in the average, so undo that: a Poisson mean from its mean given one or more.
        nearby = seen + special.lambertw(-seen * np.exp(-seen)).real
        judged = slice(None, None, len(counts) // 2000 + 1)
        for strength in (0.5, 1, 2, 4, 8, 16, 50):
            likelihood = _truncated_negative_binomial(counts[judged], nearby[judged], strength)
            best = max(best, (likelihood, strength * (strength > 1), nearby), key=lambda option: option[0])
    return best[1], best[2]


def _truncated_negative_binomial(counts: Floats, means: Floats, shape: float) -> float:
    """The log likelihood of counts that are known to be at least 1, up to a constant."""
    log_zero = -shape * np.log1p(means / shape)
    ways = special.gammaln(counts + shape) - special.gammaln(shape)
    return float((ways - counts * np.log1p(shape / means) + log_zero - np.log(-np.expm1(log_zero))).sum())


def _mixture_lifts(columns: list[Ints], ordered: list[bool], sizes: Ints, random: np.random.Generator) -> list[Floats]:
    """One averaged ensemble for each kind of mixture."""
    people = int(sizes.sum())
    weights = random.binomial(sizes, min(1, _MOST_FITTED / people)).astype(float)
    fitted = int(np.count_nonzero(weights))
    members = int(np.clip(60_000 // fitted, 2, 10))
    largest = int(np.clip(np.sqrt(fitted) * 0.1, 2, 8)) * 8

    def member(job: tuple[int, float, np.random.Generator]) -> Floats:
        components, pull, random = job
        announce("Estimating who is unique in the population")
        binned = [
            _binned(column, sizes, random) if has_order else column
            for column, has_order in zip(columns, ordered, strict=True)
        ]
        return held_out_lifts(binned, weights, components, _SWEEPS, pull, random)

    ensembles = []
    # A weak pull finds hard rules, such as that no child is married, which matters where rows are few.
    for components, pull in [
        (largest // 4, 1.0),
        (largest, 1.0),
        *[(largest // 2, 0.1)] * (fitted < _MOST_FITTED // 4),
    ]:
        lifts = in_parallel(member, [(components, pull, each) for each in random.spawn(members)])
        highest = np.max(lifts, axis=0)
        ensembles.append(highest + np.log(np.mean([np.exp(each - highest) for each in lifts], axis=0)))
    return ensembles


def _binned(column: Ints, sizes: Ints, random: np.random.Generator) -> Ints:
    """Neighbouring values share their strength. Each member cuts elsewhere, so the average is smooth."""
    counts = np.bincount(column, sizes)
    if len(counts) < _BINNED_FROM:
        return column
    room = np.sqrt(counts)  # the thin tails get narrower bins than quantiles would give them
    bins = sizes.sum() ** 0.25 * random.uniform(1, 2.5)
    positions = ((np.cumsum(room) - room / 2) / room.sum() * bins + random.random()).astype(np.int64)
    return np.unique(positions, return_inverse=True)[1][column]


def _lift_given(parent: Ints, together: Floats, sizes: Floats, share: Floats) -> Floats:
    """Witten and Bell's smoothing: the more different values follow the parent's, the less its counts are trusted."""
    variety = np.bincount(parent, sizes / together)[parent] - (together == sizes)
    context = np.bincount(parent, sizes)[parent] - sizes
    lift: Floats = ((together - sizes) / share + variety + 0.5) / (context + variety + 0.5)
    return lift


def _blend(lifts: Floats, weights: Floats) -> Floats:
    """The shares of the predictions whose sum has the highest likelihood, by EM."""
    blend = np.full(len(lifts), 1 / len(lifts), np.float32)
    weights = (weights / weights.sum()).astype(np.float32)
    for _ in range(40):
        blend *= lifts @ (weights / (blend @ lifts))
    return blend
