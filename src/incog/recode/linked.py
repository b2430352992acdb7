"""Recoding where a person's rows stay linked, within a table or across tables.

People are first grouped on what is true of them as a whole. Each group then shows its rows' own columns as finely
as it can while any few rows of a member are still matched by k members. Larger groups leave more room for that,
so several sizes are tried.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count

import numpy as np

from incog.arrays import Bools, Floats, Ints
from incog.guarantees.linkage import LinkedRows, TooManyCombinations, smallest_crowds
from incog.guarantees.models import KAnonymity, as_rules
from incog.guarantees.rules import Rules
from incog.progress import announce
from incog.recode import grouping
from incog.recode.local.search import recode_locally
from incog.recode.packing import Ladder, pack
from incog.recode.problem import NoSolution, Problem, Quasi, Recoding
from incog.table.classes import find_classes

_ROUNDS_TO_SETTLE = 12
_WHOLE_KEY = np.array([np.iinfo(np.uint64).max], np.uint64)

Kept = dict[str, Bools]
Rungs = dict[str, Ints]  # for each column, each group's rung


@dataclass(frozen=True)
class Part:
    """One table. Those above it come before it, and the first is the one that describes people."""

    people: Ints  # -1 where a row is no one's
    ancestors: Mapping[str, Ints]  # each row's row in the tables above; -1 for none
    quasi: Sequence[Quasi]
    rules: Rules  # on its rows joined to those above
    max_suppressed_rows: int
    has_one_row_each: bool


def recode_linked(parts: Mapping[str, Part], k: int, known_rows: int, effort: float) -> dict[str, Recoding]:
    search = _Search(parts, k, known_rows)
    best, least_loss, misses = None, math.inf, 0
    for size in (min(k << doubling, len(search.first_rows)) for doubling in count()):
        announce(f"Searching with groups of {size:,} people")
        recodings, loss = search.with_groups_of(size, effort)
        misses = 0 if loss < least_loss or best is None else misses + 1
        if loss < least_loss:
            best, least_loss = recodings, loss
        if misses == 2 or size == len(search.first_rows) or not search.personal:
            break
    if best is None:
        raise NoSolution(proven=False)
    return best


class _Search:
    def __init__(self, parts: Mapping[str, Part], k: int, known_rows: int) -> None:
        self.parts, self.k, self.known_rows = parts, k, known_rows
        self.root_name, self.root = next(iter(parts.items()))
        self.everyone = max(int(part.people.max()) for part in parts.values()) + 1
        self.members, self.first_rows = np.unique(self.root.people, return_index=True)
        self.first_rows, self.members = self.first_rows[self.members >= 0], self.members[self.members >= 0]
        self.personal = [quasi for quasi in self.root.quasi if self._is_personal(quasi)]
        personal_names = {quasi.name for quasi in self.personal}
        self.own = {
            name: [each for each in part.quasi if each.name not in personal_names] for name, part in parts.items()
        }
        self.spaces = {name: grouping.new_workspace(len(part.people), part.rules) for name, part in parts.items()}
        self.ladders: dict[str, Ladder] = {
            quasi.name: pack(Problem([quasi], as_rules([KAnonymity(1)], len(quasi.leaves)), 0)).ladders[0]
            for columns in self.own.values()
            for quasi in columns
        }

    def _is_personal(self, quasi: Quasi) -> bool:
        value = np.zeros(self.everyone + 1, np.int64)
        value[self.root.people] = quasi.leaves
        return bool((value[self.root.people] == quasi.leaves)[self.root.people >= 0].all())

    def with_groups_of(self, size: int, effort: float) -> tuple[dict[str, Recoding], float]:
        try:
            group_of_person, personal_levels = self._group_people(size, effort)
        except NoSolution:
            return {}, math.inf
        groups = {name: group_of_person[part.people] for name, part in self.parts.items()}
        rungs, kept = self._refine(groups, int(group_of_person.max()) + 1)
        recodings, loss = {}, 0.0
        for name, part in self.parts.items():
            if not kept[name].any() or np.count_nonzero(~kept[name]) > part.max_suppressed_rows:
                return {}, math.inf
            levels = [
                np.array(self.ladders[quasi.name].levels, np.uint8)[rungs[quasi.name][groups[name]]]
                if quasi.name in rungs
                else personal_levels[quasi.name][part.people]
                for quasi in part.quasi
            ]
            recodings[name] = Recoding(levels, kept[name])
            for quasi, each in zip(part.quasi, levels, strict=True):
                loss += quasi.importance * float(np.where(kept[name], quasi.cell_losses(each), 1).mean())
        return recodings, loss

    def _group_people(self, size: int, effort: float) -> tuple[Ints, dict[str, Ints]]:
        """Each person's group, or -1, and levels. The last entry stands for no one."""
        group = np.zeros(self.everyone + 1, np.int64)
        levels: dict[str, Ints] = {quasi.name: np.zeros(self.everyone + 1, np.uint8) for quasi in self.personal}
        if self.personal:
            quasi = [replace(each, leaves=each.leaves[self.first_rows]) for each in self.personal]
            rules = as_rules([KAnonymity(size)], len(self.members))
            if self.root.has_one_row_each:
                values = self.root.rules.values.take(self.first_rows, axis=1)
                rules = self.root.rules._replace(least_rows=max(size, self.root.rules.least_rows), values=values)
            limit = self.root.max_suppressed_rows * len(self.members) // len(self.root.people)
            recoding = recode_locally(Problem(quasi, rules, limit), effort)
            nodes = [each.nodes(chosen) for each, chosen in zip(quasi, recoding.levels, strict=True)]
            # People who have no row in the first table form group 0.
            group[self.members] = np.where(recoding.kept, find_classes(nodes, len(self.members)).labels + 1, -1)
            for each, chosen in zip(quasi, recoding.levels, strict=True):
                levels[each.name][self.members] = chosen
        group[-1] = -1
        return group, levels

    def _refine(self, groups: Mapping[str, Ints], count: int) -> tuple[Rungs, Kept]:
        """From the coarsest labels down, one rung of one column at a time, in every group that can afford it."""
        rungs: Rungs = {name: np.full(count, ladder.allowed - 1) for name, ladder in self.ladders.items()}
        everyone = np.ones(count, bool)
        kept = self._settle(groups, rungs, everyone)
        loss, _ = self._loss(groups, rungs, kept, count)
        for column, rung in self._steps():
            able = rungs[column] == rung + 1
            if able.any():
                trial = rungs | {column: rungs[column] - able}
                trial_kept = self._settle(groups, trial, able)
                trial_loss, affordable = self._loss(groups, trial, trial_kept, count)
                better = able & affordable & (trial_loss < loss)
                rungs[column], loss = rungs[column] - better, np.where(better, trial_loss, loss)
                kept = {name: np.where(better[groups[name]], trial_kept[name], kept[name]) for name in kept}
        return rungs, kept

    def _steps(self) -> list[tuple[str, int]]:
        """Those that save the most loss for their entropy first."""
        steps = []
        for columns in self.own.values():
            for quasi in columns:
                ladder, worth = self.ladders[quasi.name], math.inf
                for rung in range(ladder.allowed - 2, -1, -1):
                    worth = min(worth, quasi.importance * ladder.saving_per_bit(rung))
                    steps.append((-worth, -rung, quasi.name))
        return [(name, -rung) for _, rung, name in sorted(steps)]

    def _loss(self, groups: Mapping[str, Ints], rungs: Rungs, kept: Kept, count: int) -> tuple[Floats, Bools]:
        """For each group: its loss, and whether it suppresses no more than its share of any table."""
        loss, affordable = np.zeros(count), np.ones(count, bool)
        for name, part in self.parts.items():
            group, rows = groups[name], len(part.people)
            lost = np.where(kept[name], 0.0, sum(quasi.importance for quasi in part.quasi) or 1.0)
            for quasi in self.own[name]:
                costs = self.ladders[quasi.name].costs[rungs[quasi.name][group], quasi.leaves]
                lost += quasi.importance * costs * kept[name]
            sizes, gone, totals = (np.bincount(group + 1, each, count + 1)[1:] for each in (None, ~kept[name], lost))
            loss += totals / rows
            affordable &= gone * rows <= sizes * (part.max_suppressed_rows - np.count_nonzero(group < 0))
        return loss, affordable

    def _settle(self, groups: Mapping[str, Ints], rungs: Rungs, active: Bools) -> Kept:
        """Suppress rows until what is left of the active groups passes. Each removal can expose other rows."""
        items: dict[str, Ints] = {}
        for name, part in self.parts.items():
            own = [
                quasi.nodes(np.array(self.ladders[quasi.name].levels)[rungs[quasi.name][groups[name]]])
                for quasi in self.own[name]
            ]
            above = [np.where(rows < 0, 0, items[table][rows] + 1) for table, rows in part.ancestors.items()]
            items[name] = find_classes([groups[name] + 1, *own, *above], len(part.people)).labels
        kept = {name: (group >= 0) & active[group] for name, group in groups.items()}
        unsettled = np.append(active, False)
        for _ in range(_ROUNDS_TO_SETTLE):
            rows = {name: np.flatnonzero(kept[name] & unsettled[group]) for name, group in groups.items()}
            try:
                failing = self._failing(rows, items)
            except TooManyCombinations:
                break
            unsettled[:] = False
            for name, each in failing.items():
                kept[name][each], unsettled[groups[name][each]] = False, True
            self._cascade(kept)
            if not unsettled.any():
                break
        return {name: kept[name] & ~unsettled[group] for name, group in groups.items()}

    def _failing(self, rows: Mapping[str, Ints], items: Mapping[str, Ints]) -> dict[str, Ints]:
        linked = {
            name: LinkedRows(
                part.people[rows[name]],
                items[name][rows[name]],
                {
                    table: each[rows[name]]
                    for table, each in part.ancestors.items()
                    if not self.parts[table].has_one_row_each
                },
            )
            for name, part in self.parts.items()
        }
        failing = {}
        for name, crowds in smallest_crowds(linked, self.known_rows, self.k).items():
            keys = linked[name].items.astype(np.uint64)[None]
            judged = grouping.Rows(keys, np.ones(len(crowds), np.int32), rows[name].astype(np.int32))
            passes = grouping.passing_rows(judged, _WHOLE_KEY, self.parts[name].rules, self.spaces[name])
            failing[name] = rows[name][(crowds < self.k) | ~passes]
        return failing

    def _cascade(self, kept: Kept) -> None:
        """A row goes with the row above it, and a person who is gone from the first table is gone from all."""
        is_gone = np.zeros(self.everyone + 1, bool)
        is_gone[self.members] = True
        is_gone[self.root.people[kept[self.root_name]]] = False
        for name, part in self.parts.items():
            kept[name] &= ~is_gone[part.people]
            for table, rows in part.ancestors.items():
                kept[name] &= kept[table][rows] | (rows < 0)
