"""Which columns the risk comes from: each on its own, each left out, and the most telling sets of each size."""

from collections.abc import Mapping
from dataclasses import dataclass
from statistics import median

import numpy as np

from incog.arrays import Ints
from incog.progress import announce
from incog.risk.crowds import headcounts, without_each
from incog.table.classes import Classes, find_classes
from incog.threads import in_parallel

_TARGETS = (("unique", 0.5), ("unique", 0.9), ("distinction", 0.5), ("distinction", 0.9), ("separation", 0.999))
# Work is counted in rows split by one column, so that results do not depend on the computer.
_USUAL_WORK = 20_000_000
_MOST_WORK = 300_000_000
_WIDEST_BEAM = 20  # enough for every set of six columns
_FEWEST_ORDERS, _MOST_ORDERS = 5, 21


@dataclass(frozen=True)
class Exposure:
    """What some columns give away. All are shares."""

    risk: float  # the mean chance of picking out a known person
    unique: float  # rows that match no other person
    distinction: float  # classes over rows
    separation: float  # pairs of rows that differ


@dataclass(frozen=True)
class ColumnContribution:
    alone: Exposure
    left_out: Exposure  # of all the other columns


@dataclass(frozen=True)
class Knowledge:
    """The attacker knows `size` columns."""

    size: int
    worst_columns: tuple[str, ...]
    worst: Exposure  # the highest risk found
    typical_risk: float  # the median over random sets, which ranged from `typical_low` to `typical_high`
    typical_low: float
    typical_high: float


@dataclass(frozen=True)
class KeySet:
    """The smallest set found whose `measure` reaches `target`."""

    measure: str
    target: float
    columns: tuple[str, ...]
    exposure: Exposure


@dataclass(frozen=True)
class ColumnRisk:
    attacker: str
    all_columns: Exposure
    contributions: dict[str, ColumnContribution]
    knowledge: tuple[Knowledge, ...]
    key_sets: tuple[KeySet, ...]  # for the targets that all the columns together reach
    sets_measured: int
    exhaustive: bool  # if not, a worse or smaller set may exist
    random_sets: int  # of each size


@dataclass(frozen=True)
class _Partition:
    """Classes without the rows that are already alone, since no further column changes those."""

    known: frozenset[str]
    rows: Ints
    labels: Ints


@dataclass(frozen=True)
class _Splitter:
    columns: Mapping[str, Ints]
    people: Ints | None
    rows: int

    def start(self) -> _Partition:
        return _Partition(frozenset(), np.arange(self.rows), np.zeros(self.rows, np.int32))

    def classes(self, partition: _Partition, name: str) -> Classes:
        if not len(partition.rows):
            return Classes(partition.labels, partition.labels)
        return find_classes([partition.labels, self._among(partition, self.columns[name])], len(partition.rows))

    def exposure(self, partition: _Partition, classes: Classes) -> Exposure:
        alone, sizes = self.rows - len(partition.rows), classes.sizes
        crowds = sizes
        if self.people is not None and len(sizes):
            crowds = headcounts(classes, self._among(partition, self.people))
        return Exposure(
            risk=(alone + float((sizes / crowds).sum())) / self.rows,
            unique=(alone + int(sizes[crowds == 1].sum())) / self.rows,
            distinction=(alone + len(sizes)) / self.rows,
            separation=1 - int(sizes @ (sizes - 1)) / max(1, self.rows * (self.rows - 1)),
        )

    def narrowed(self, partition: _Partition, name: str, classes: Classes) -> _Partition:
        known = partition.known | {name}
        if np.count_nonzero(classes.sizes == 1) * 8 < len(partition.rows):  # too few to repay the copy
            return _Partition(known, partition.rows, classes.labels)
        in_company = (classes.sizes > 1)[classes.labels]
        return _Partition(known, partition.rows[in_company], classes.labels[in_company])

    def _among(self, partition: _Partition, codes: Ints) -> Ints:
        return codes if len(partition.rows) == self.rows else codes[partition.rows]


def column_risk(columns: Mapping[str, Ints], people: Ints | None = None, seed: int = 0) -> ColumnRisk:
    names = list(columns)
    splitter = _Splitter(columns, people, len(columns[names[0]]))
    start, everything = splitter.start(), frozenset(names)
    measured = _beam_search(splitter)
    others = without_each(list(columns.values()), find_classes([], splitter.rows))
    left_out = {name: splitter.exposure(start, classes) for name, classes in zip(names, others, strict=True)}
    measured |= {everything - {name}: exposure for name, exposure in left_out.items() if len(names) > 1}

    generator = np.random.default_rng(seed)
    count = min(_MOST_ORDERS, max(_FEWEST_ORDERS, _USUAL_WORK // (splitter.rows * len(names))))
    orders = [[names[index] for index in generator.permutation(len(names))] for _ in range(count)]
    for along in in_parallel(lambda order: _measure_along(splitter, order[:-2]), orders):
        measured |= along

    def in_order(known: frozenset[str]) -> tuple[str, ...]:
        return tuple(name for name in names if name in known)

    def knowledge(size: int) -> Knowledge:
        worst = max((known for known in measured if len(known) == size), key=lambda known: measured[known].risk)
        risks = [measured[frozenset(order[:size])].risk for order in orders]
        return Knowledge(size, in_order(worst), measured[worst], median(risks), min(risks), max(risks))

    def key_set(measure: str, target: float) -> KeySet:
        reached = {known: figure for known, each in measured.items() if (figure := getattr(each, measure)) >= target}
        best = min(reached, key=lambda known: (len(known), -reached[known]))
        return KeySet(measure, target, in_order(best), measured[best])

    whole = measured[everything]
    return ColumnRisk(
        attacker="prosecutor",
        all_columns=whole,
        contributions={name: ColumnContribution(measured[frozenset([name])], left_out[name]) for name in names},
        knowledge=tuple(map(knowledge, range(1, len(names) + 1))),
        key_sets=tuple(key_set(measure, target) for measure, target in _TARGETS if getattr(whole, measure) >= target),
        sets_measured=len(measured),
        exhaustive=len(measured) == 2 ** len(names) - 1,
        random_sets=count,
    )


def _measure_along(splitter: _Splitter, order: list[str]) -> dict[frozenset[str], Exposure]:
    partition, measured = splitter.start(), {}
    for name in order:
        classes = splitter.classes(partition, name)
        measured[partition.known | {name}] = splitter.exposure(partition, classes)
        partition = splitter.narrowed(partition, name, classes)
    return measured


def _beam_search(splitter: _Splitter) -> dict[frozenset[str], Exposure]:
    """Extends the riskiest sets of each size by every column; once the work is spent, by the next most telling."""
    names = list(splitter.columns)
    cost_of_call = 5_000  # in rows: what a split costs however few there are
    width = min(_WIDEST_BEAM, max(1, 2 * _USUAL_WORK // ((splitter.rows + cost_of_call) * len(names) ** 2)))
    measured: dict[frozenset[str], Exposure] = {}
    beam, work = [splitter.start()], 0
    for size in range(len(names)):
        announce("Finding the most telling columns", size / len(names))
        steps = {each.known | {name}: (each, name) for each in beam for name in names if name not in each.known}
        if work > _MOST_WORK or not len(beam[0].rows):
            steps = dict([max(steps.items(), key=lambda step: measured[frozenset([step[1][1]])].risk)])
        work += sum(len(partition.rows) + cost_of_call for partition, _ in steps.values())
        exposures = in_parallel(lambda step: splitter.exposure(step[0], splitter.classes(*step)), steps.values())
        measured.update(zip(steps, exposures, strict=True))
        best = sorted(steps, key=lambda known: -measured[known].risk)[:width]
        beam = [splitter.narrowed(*steps[known], splitter.classes(*steps[known])) for known in best]
    return measured
