"""Turns a plan's privacy settings into guarantees on a table, and measures a table's risk with them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from decimal import Decimal

import numpy as np
import polars as pl

from incog.arrays import Floats, Ints
from incog.errors import InputError
from incog.guarantees.models import Closeness, DistinctDiversity, Guarantee, KAnonymity
from incog.jobs.dataset import Dataset, for_each_column
from incog.plan.model import Distance, Plan
from incog.risk.crowds import headcounts
from incog.risk.profile import Profile, SensitiveColumn, profile
from incog.table.classes import Classes
from incog.table.coding import code
from incog.table.meaning import Meaning
from incog.table.model import Table
from incog.threads import in_parallel


@dataclass(frozen=True)
class Sensitive:
    """A sensitive column, with its spellings merged so that they add no diversity."""

    name: str
    ranks: Ints  # in order of size, where the values have one; a missing value comes first
    has_missing: bool
    distance: Distance
    reference_shares: Floats

    def diversity(self, l: int) -> DistinctDiversity:
        return DistinctDiversity(l, self.name, self.ranks - self.has_missing)

    def closeness(self, t: float) -> Closeness:
        return Closeness(t, self.name, self.ranks, self.reference_shares, self.distance)

    def on_its_own(self) -> "Sensitive":
        """As it would be read with no other table to compare it with."""
        counts = np.bincount(self.ranks)
        ranks = (np.cumsum(counts > 0, dtype=np.int32) - 1)[self.ranks]
        shares = counts[counts > 0] / len(ranks)
        return replace(self, ranks=ranks, has_missing=self.has_missing and bool(counts[0]), reference_shares=shares)


def read_sensitive(reference: Dataset, release: Table | None = None) -> list[Sensitive]:
    """The sensitive columns of a release, ranked among the reference's values; or the reference's own."""

    def read(name: str) -> Sensitive:
        meaning = reference.meaning(name)
        reference_codes = codes = meaning.column.codes
        if release is not None:
            released = release.coded(name)
            both = code(pl.concat([meaning.column.values, released.values]))
            reference_codes = both.codes[: len(meaning.column.values)][codes]
            codes = both.codes[len(meaning.column.values) :][released.codes]
            meaning = replace(meaning, column=replace(both, codes=reference_codes), stated_type=meaning.type)
        distance = _distance(reference.plan, meaning)
        ranks, has_missing = _ranks(meaning)
        counts = np.bincount(ranks, meaning.column.counts)
        return Sensitive(name, ranks[codes], has_missing, distance, counts / len(reference_codes))

    return for_each_column(read, reference.plan.named("sensitive"))


def _distance(plan: Plan, meaning: Meaning) -> Distance:
    has_order = meaning.type in ("number", "date")
    stated = plan.columns[meaning.name].distance
    if stated == "ordered" and not has_order:
        raise InputError(f"{meaning.name} holds neither numbers nor dates, so it has no order.\nUse distance = equal.")
    return stated or ("ordered" if has_order else "equal")


def _ranks(meaning: Meaning) -> tuple[Ints, bool]:
    """Each distinct text's rank. Among numbers or dates, a word such as "N" or "refused" counts as missing."""
    if meaning.type == "number":
        keys = meaning.numbers.values
    elif meaning.type == "date":
        keys = meaning.dates.days
    else:
        keys = meaning.keys.set(meaning.keys == "", None)
    has_missing = keys.has_nulls()
    return (keys.rank("dense").fill_null(0).cast(pl.Int32) - (not has_missing)).to_numpy(), has_missing


def guarantees_for(dataset: Dataset, sensitive: Sequence[Sensitive], people: Ints | None) -> list[Guarantee]:
    plan = dataset.plan
    guarantees: list[Guarantee] = [KAnonymity(plan.privacy.k, people=people)]
    for column in sensitive:
        if plan.l_of(column.name) > 1:
            guarantees.append(column.diversity(plan.l_of(column.name)))
        if (t := plan.t_of(column.name)) is not None:
            if column.distance == "ordered":
                dataset.meaning(column.name).magnitudes()  # refuses values whose order is in doubt
            guarantees.append(column.closeness(t))
        elif plan.columns[column.name].distance:
            raise InputError(f'Column "{column.name}": `distance` applies to t-closeness.\nAdd --t, or remove it.')
    return guarantees


def suppression_limit(dataset: Dataset) -> int:
    """In rows. The share is taken as written, since 0.29 x 100 is just under 29 in floats."""
    return int(Decimal(str(dataset.plan.privacy.max_suppressed)) * dataset.table.rows)


def people_in(classes: Ints, people: Ints | None) -> Ints:
    return headcounts(Classes(classes, np.bincount(classes)), people)


def risk_profile(plan: Plan, classes: Ints, sensitive: Sequence[Sensitive], people: Ints | None) -> Profile:
    tests = [test for column in sensitive for test in (column.diversity(1), column.on_its_own().closeness(0))]
    worst = in_parallel(lambda test: test.worst(test.measure(classes)), tests)
    columns = {
        column.name: SensitiveColumn(int(l), t, column.distance)
        for column, l, t in zip(sensitive, worst[::2], worst[1::2], strict=True)
    }
    return profile(np.bincount(classes), people_in(classes, people), plan.privacy.risk_threshold, columns)
