"""A class's box is, for each column, the lowest label that covers all its rows.

The bits in which the rows' keys differ give the box, so its cost is one table look-up a column.
"""

from typing import NamedTuple

import numpy as np

from incog.arrays import Floats, Ints, Words
from incog.compiled import bit_length, helper
from incog.recode.packing import WORD_BITS, Packed, cost_table

FORBIDDEN = 1e6  # the cost of a label above a column's level limit


class Layout(NamedTuple):
    """Tables indexed by column and by the length in bits of the column's part of a difference."""

    first_columns: Ints  # of each word, and one past the last
    masks: Words
    costs: Floats
    cost_starts: Ints  # of the rung that covers the difference
    child_cost_starts: Ints  # of the rung below it
    child_shifts: Words  # the field that tells that rung's labels apart
    child_masks: Words
    levels: Ints


def lay_out(packed: Packed) -> Layout:
    costs, starts = cost_table(packed)
    lengths = np.arange(WORD_BITS + 1)
    tables = []
    for ladder, rung_starts in zip(packed.ladders, starts, strict=True):
        if ladder.allowed < len(ladder.levels):
            costs[rung_starts[ladder.allowed] : rung_starts[0] + ladder.costs.size] = FORBIDDEN
        shifts = np.array(ladder.shifts)
        rungs = np.searchsorted(shifts, lengths).clip(max=len(shifts) - 1)
        children = (rungs - 1).clip(min=0)
        child_masks = (1 << shifts[rungs] - shifts[children]) - 1
        levels = np.array(ladder.levels)[rungs]
        tables.append([rung_starts[rungs], rung_starts[children], shifts[children], child_masks, levels])
    cost_starts, child_cost_starts, child_shifts, child_masks, levels = np.array(tables).swapaxes(0, 1)
    words = [ladder.word for ladder in packed.ladders]
    return Layout(
        np.searchsorted(words, np.arange(len(packed.keys) + 1)).astype(np.uint32),
        np.array([ladder.mask(0) for ladder in packed.ladders], np.uint64),
        costs,
        np.ascontiguousarray(cost_starts, np.uint32),
        np.ascontiguousarray(child_cost_starts, np.uint32),
        np.ascontiguousarray(child_shifts, np.uint64),
        np.ascontiguousarray(child_masks, np.uint64),
        np.ascontiguousarray(levels, np.uint8),
    )


@helper
def box_cost(layout: Layout, word: int, difference: np.uint64, leaves: Ints, row: int | np.uint64) -> float:
    """What one word's columns cost each row of a box, given any row that lies in it."""
    cost = 0.0
    for position in range(layout.first_columns[word], layout.first_columns[word + 1]):
        column = np.uint64(position)
        start = layout.cost_starts[column, bit_length(difference & layout.masks[column])]
        cost += layout.costs[start + leaves[np.uint64(row), column]]
    return cost


@helper
def difference_among(keys: Words, start: int, end: int) -> np.uint64:
    difference = np.uint64(0)
    for position in range(start + 1, end):
        difference |= keys[np.uint64(position)] ^ keys[start]
    return difference
