"""Measures a node: one rung for each column."""

import math
from dataclasses import dataclass

import numpy as np

from incog.arrays import Floats, Ints, Words
from incog.compiled import kernel
from incog.guarantees.kernels import PASSES
from incog.recode import grouping
from incog.recode.grouping import Rows, Workspace
from incog.recode.packing import WORD_BITS, Packed, cost_table, leaf_matrix
from incog.recode.problem import Problem

Node = tuple[int, ...]


@dataclass(frozen=True)
class Outcome:
    loss: float  # infinite if too many rows would be suppressed, or if it cannot be the best
    penalty: float  # suppression adds at least this to the loss of every finer node


class Evaluator:
    def __init__(self, problem: Problem, packed: Packed) -> None:
        self.problem, self.packed = problem, packed
        self.costs, self.cost_starts = cost_table(packed)
        self.dearest = [ladder.costs.max(axis=1).tolist() for ladder in packed.ladders]
        self.leaves = leaf_matrix(problem)
        # Rows may be merged only if they also agree on what the rules test.
        order = _near_order(packed)
        keys = np.vstack([packed.keys.take(order, axis=1), problem.rules.values.take(order, axis=1).astype(np.uint64)])
        self.table = Rows(keys, np.ones(problem.rows, np.int32), order)

    def floor(self, node: Node) -> float:
        """The node's loss before any row is suppressed."""
        return sum([ladder.mean_costs[rung] for ladder, rung in zip(self.packed.ladders, node, strict=True)])

    def entropy(self, node: Node) -> float:
        """Its classes' entropy, were the columns independent. More entropy means more suppression."""
        return sum([ladder.entropies[rung] for ladder, rung in zip(self.packed.ladders, node, strict=True)])

    def evaluate(self, node: Node, rows: Rows, to_beat: float, space: Workspace) -> Outcome:
        problem, mask, bits = self.problem, self.packed.mask(node), grouping.table_bits(rows)
        least_rows = problem.rules.least_rows
        limit = problem.max_suppressed_rows + 0.01  # doomed rows are a sum of floats
        if least_rows > 1:
            suppressed = grouping.least_suppressed(rows, mask, least_rows, bits - 1, space)
            if suppressed > limit:
                return Outcome(math.inf, math.inf)
            dearest_row = sum([costs[rung] for costs, rung in zip(self.dearest, node, strict=True)])
            penalty = suppressed * (1 - dearest_row) / problem.rows
            if self.floor(node) + penalty >= to_beat and not len(problem.rules.tests[problem.rules.monotone :]):
                return Outcome(math.inf, penalty)
        classes = grouping.group(rows, mask, bits, space)
        grouping.judge(rows, classes, problem.rules, limit, space)
        starts = np.array([starts[rung] for starts, rung in zip(self.cost_starts, node, strict=True)])
        added, penalty = _suppression_loss(rows, classes, self.leaves, self.costs, starts, limit, space)
        if not (space.class_verdicts[:classes] == PASSES).any():
            added = math.inf  # an empty release is no release
        return Outcome(self.floor(node) + added / problem.rows, penalty / problem.rows)

    def merged(self, node: Node, rows: Rows, space: Workspace) -> Rows:
        """The rows as they are at this node, which serve for every coarser one."""
        mask: Words = np.full(len(rows.keys), np.iinfo(np.uint64).max, np.uint64)
        mask[: len(self.packed.keys)] = self.packed.mask(node)
        classes = grouping.group(rows, mask, grouping.table_bits(rows), space)
        firsts = space.class_firsts[:classes]
        return Rows(rows.keys.take(firsts, axis=1), space.class_weights[:classes].copy(), rows.origins[firsts])


def _near_order(packed: Packed) -> Ints:
    """Rows sorted by their leading bits. Only a few classes are then in use at a time, and they stay in the cache."""
    rows = packed.keys.shape[1]
    row_bits = np.uint64(rows.bit_length())
    used_bits = max(ladder.shifts[-1] for ladder in packed.ladders if ladder.word == 0)
    leading = packed.keys[0] << np.uint64(WORD_BITS - max(1, used_bits)) >> row_bits << row_bits
    leading |= np.arange(rows, dtype=np.uint64)
    leading.sort()
    order: Ints = (leading & np.uint64((1 << rows.bit_length()) - 1)).astype(np.int32)
    return order


@kernel
def _suppression_loss(
    rows: Rows, classes: int, leaves: Ints, costs: Floats, cost_starts: Ints, limit: float, space: Workspace
) -> tuple[float, float]:
    """What the failing classes add to the loss, and the part of it that no finer node escapes."""
    failing = doomed = 0.0
    for label in range(classes):
        failing += space.class_weights[label] * (space.class_verdicts[label] != PASSES)
        doomed += space.class_weights[label] * max(0.0, space.class_verdicts[label])
    if doomed > limit:
        return math.inf, math.inf
    added, penalty = math.inf if failing > limit else 0.0, 0.0
    for label in range(classes):
        if space.class_verdicts[label] != PASSES:
            row, remaining = rows.origins[space.class_firsts[label]], 1.0
            for column in range(len(cost_starts)):
                remaining -= costs[cost_starts[column] + leaves[row, column]]
            added += remaining * space.class_weights[label]
            penalty += remaining * space.class_weights[label] * space.class_verdicts[label]
    return added, penalty
