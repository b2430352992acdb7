"""From a dataset to a search problem, and from its solution to the table that is released."""

import time
from collections.abc import Sequence
from contextvars import copy_context
from dataclasses import replace
from importlib import import_module
from threading import Thread

import numpy as np
import polars as pl

from incog.arrays import Ints
from incog.errors import GuaranteeError, InputError
from incog.guarantees.models import Guarantee, as_rules
from incog.hierarchy.build import build_hierarchy
from incog.jobs.dataset import Dataset, for_each_column
from incog.jobs.demands import people_in, suppression_limit
from incog.jobs.results import ColumnLoss
from incog.progress import announce
from incog.recode.problem import NoSolution, Problem, Quasi, Recoding, share_of_leaves
from incog.table.model import Table
from incog.threads import in_parallel


def warm_up() -> None:
    """numba takes most of a second to start, which can pass while the table is read."""
    Thread(target=copy_context().run, args=[lambda: import_module("incog.compiled").start()]).start()


def pose_problem(dataset: Dataset, guarantees: Sequence[Guarantee]) -> Problem:
    _refuse_the_impossible(dataset, guarantees)
    quasi = for_each_column(lambda name: _generalisable(dataset, name), list(dataset.quasi))
    return Problem(quasi, as_rules(guarantees, dataset.table.rows), suppression_limit(dataset))


def _refuse_the_impossible(dataset: Dataset, guarantees: Sequence[Guarantee]) -> None:
    everyone = np.zeros(dataset.table.rows, np.uint8)
    for guarantee in guarantees:
        if guarantee.monotone and not guarantee.holds(whole := guarantee.measure(everyone)).all():
            raise GuaranteeError(
                f"Every group must have {guarantee.describe()}, but all of {dataset.table.source} "
                f"has only {whole[0]}.\nNothing was written. Add data, or lower --{guarantee.symbol}."
            )


def _generalisable(dataset: Dataset, name: str) -> Quasi:
    values, column = dataset.quasi[name], dataset.plan.columns[name]
    hierarchy = values.hierarchy
    if hierarchy is None:
        meaning = values.meaning
        if values.column is not meaning.column:
            meaning = replace(meaning, column=values.column, stated_type=meaning.type)
        hierarchy = build_hierarchy(meaning, people_in(values.column.codes, dataset.people), dataset.plan.privacy.k)
    lowest, highest = column.min_level or 0, hierarchy.top if column.max_level is None else column.max_level
    if max(lowest, highest) > hierarchy.top or lowest > highest:
        raise InputError(
            f'Column "{name}": the levels of its hierarchy run from 0 to {hierarchy.top}, '
            f"but its limits ask for {lowest} to {highest}.\nChange `min_level` or `max_level`."
        )
    return Quasi(name, hierarchy, values.column.codes, column.importance, lowest, highest)


def search(dataset: Dataset, problem: Problem, guarantees: Sequence[Guarantee]) -> tuple[Recoding, float]:
    """The recoding, and the seconds spent finding it."""
    from incog import compiled
    from incog.recode.lattice.search import recode_globally
    from incog.recode.local.search import recode_locally

    method = dataset.plan.method
    compiled.start()
    announce("Searching")
    started = time.perf_counter()
    try:
        if method.name == "global":
            recoding = recode_globally(problem, method.time_limit)
        else:
            recoding = recode_locally(problem, method.effort)
    except NoSolution as failure:
        limited = ", ".join(quasi.name for quasi in problem.quasi if quasi.max_level < quasi.hierarchy.top)
        raise GuaranteeError(
            f"{'There is no' if failure.proven else 'The search found no'} way to give every group "
            f"{' and '.join(guarantee.describe() for guarantee in guarantees)} within the level limits on {limited}, "
            f"with at most {problem.max_suppressed_rows:,} of {problem.rows:,} rows suppressed.\n"
            "Nothing was written. Raise `max_level` or `max_suppressed`, or weaken the guarantee."
        ) from None
    return recoding, time.perf_counter() - started


def released_table(dataset: Dataset, problem: Problem, recoding: Recoding, order: Ints) -> Table:
    """The rows in `order`, with labels for the quasi-identifiers and no column that may not be shared."""
    table = dataset.table

    def labels(item: tuple[Quasi, Ints]) -> pl.Series | None:
        quasi, levels = item
        is_typed = table.columns[quasi.name].dtype.is_numeric() or table.columns[quasi.name].dtype.is_temporal()
        if is_typed and _shows_values_as_they_are(dataset, quasi, levels[recoding.kept]):
            return None
        return _labels(quasi, levels, order)

    recoded = zip(problem.quasi, in_parallel(labels, zip(problem.quasi, recoding.levels, strict=True)), strict=True)
    replaced = {quasi.name: column for quasi, column in recoded if column is not None}
    return table.released(dataset.plan.named("quasi", "sensitive", "keep", "weight"), order, replaced)


def _shows_values_as_they_are(dataset: Dataset, quasi: Quasi, levels: Ints) -> bool:
    spellings = len(dataset.meaning(quasi.name).column.values)
    return not levels.any() and np.count_nonzero(dataset.quasi[quasi.name].column.counts) == spellings


def _labels(quasi: Quasi, levels: Ints, order: Ints) -> pl.Series:
    hierarchy = quasi.hierarchy.levels
    labels = pl.concat([level.values for level in hierarchy])
    labels = labels.set(labels == "", None).cast(pl.Categorical(pl.Categories.random()))
    offsets = np.cumsum([0, *(len(level.values) for level in hierarchy[:-1])])
    nodes = np.concatenate([level.codes + offset for level, offset in zip(hierarchy, offsets, strict=True)])
    return labels.gather(nodes).gather(pl.Series(_cells(quasi, levels).take(order)))


def _cells(quasi: Quasi, levels: Ints) -> Ints:
    """Each row's position in a table of level x leaf."""
    return levels.astype(np.uint32) * np.uint32(len(quasi.hierarchy.leaves)) + quasi.leaves


def column_losses(problem: Problem, recoding: Recoding) -> dict[str, ColumnLoss]:
    def lost(item: tuple[Quasi, Ints]) -> ColumnLoss:
        quasi, levels = item
        hierarchy = quasi.hierarchy
        costs = np.concatenate([share_of_leaves(hierarchy, level) for level in range(hierarchy.top + 1)])
        shares = np.bincount(_cells(quasi, levels)[recoding.kept], minlength=len(costs)) / problem.rows
        suppressed = float(np.mean(~recoding.kept))
        return ColumnLoss(
            loss=min(1.0, float((shares * costs).sum()) + suppressed),
            hierarchy=hierarchy.origin,
            top_level=hierarchy.top,
            importance=quasi.importance,
            unchanged=float(shares[costs == 0].sum()),
            hidden=float(shares[costs == 1].sum()) + suppressed,
        )

    losses = in_parallel(lost, zip(problem.quasi, recoding.levels, strict=True))
    return {quasi.name: loss for quasi, loss in zip(problem.quasi, losses, strict=True)}
