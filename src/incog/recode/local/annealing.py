"""Simulated annealing on a block of similar classes: rows move to, or swap with, a nearby class.

Each class holds a few rows in play, in slots that record what its box would be without them,
so a proposal is priced without looking at the other rows.
"""

import math
from typing import NamedTuple

import numpy as np

from incog.arrays import Floats, Ints, Words
from incog.compiled import helper, kernel, random_share
from incog.guarantees.kernels import PASSES, judge_class
from incog.guarantees.rules import Rules, Tally, new_tally
from incog.recode.local.boxes import Layout, box_cost
from incog.recode.local.partition import Space

_NEIGHBOURS = 8
_ALL = ~np.uint64(0)
_ROWS_JUDGED_PER_TRY = 64  # larger classes are tried less often, where each try must read all their rows


class Block(NamedTuple):
    # By class. `any` and `all` are the OR and the AND of keys; they differ exactly where the rows do.
    sizes: Ints
    in_play: Ints
    resting_starts: Ints
    resting_any: Words
    resting_all: Words
    class_any: Words
    class_all: Words
    costs: Floats
    least_costs: Floats  # after losing the row that shrinks it most
    neighbours: Ints
    distances: Floats
    # By slot.
    rows: Ints
    keys: Words
    leaves: Ints
    others_any: Words
    others_all: Words
    others_costs: Floats
    # For judging a class against the rules.
    members: Ints
    ones: Ints
    tally: Tally
    random: Words


def new_block(space: Space, classes: int, rows: int, seed: int) -> Block:
    words, columns = len(space.keys), len(space.layout.masks)
    slots = classes * min(3 * space.rules.least_rows + 3, 48)

    def keys_for(count: int) -> Words:
        return np.empty((count, words), np.uint64)

    neighbours = min(_NEIGHBOURS, classes - 1)
    return Block(
        sizes=np.empty(classes, np.int64),
        in_play=np.empty(classes, np.int64),
        resting_starts=np.empty(classes, np.int64),
        resting_any=keys_for(classes),
        resting_all=keys_for(classes),
        class_any=keys_for(classes),
        class_all=keys_for(classes),
        costs=np.empty(classes),
        least_costs=np.empty(classes),
        neighbours=np.empty((classes, neighbours), np.int64),
        distances=np.empty((classes, neighbours)),
        rows=np.empty(slots, np.int32),
        keys=keys_for(slots),
        leaves=np.empty((slots, columns), np.uint32),
        others_any=keys_for(slots),
        others_all=keys_for(slots),
        others_costs=np.empty(slots),
        members=np.empty(rows + slots, np.int32),
        ones=np.ones(rows + slots, np.int32),
        tally=new_tally(space.rules),
        random=np.array([seed], np.uint64),
    )


@kernel
def anneal(
    layout: Layout,
    keys: Words,
    leaves: Ints,
    rules: Rules,
    rows: Ints,
    starts: Ints,
    block: Block,
    temperatures: Floats,
    new_rows: Ints,
    new_sizes: Ints,
) -> None:
    """One sweep at each temperature. It is scaled by the cost of the class, so fine classes are disturbed less."""
    capacity = len(block.rows) // len(block.sizes)
    for label in range(len(block.sizes)):
        _load(keys, leaves, rows, starts, block, label, capacity)
        _refresh(layout, block, label, capacity)
    _find_neighbours(layout, block, capacity)
    for temperature in temperatures:
        for label in range(len(block.sizes)):
            position = 0
            while position < block.in_play[label] and block.costs[label] > 0:
                _try_row(layout, rules, rows, block, label, label * capacity + position, capacity, temperature)
                position += 1
    position = starts[0]
    for label in range(len(block.sizes)):
        new_sizes[label] = _list_members(rows, block, label, -1, capacity, new_rows[position:])
        position += new_sizes[label]


@helper
def _load(keys: Words, leaves: Ints, rows: Ints, starts: Ints, block: Block, label: int, capacity: int) -> None:
    size = block.sizes[label] = starts[label + 1] - starts[label]
    in_play = block.in_play[label] = min(size, capacity * 2 // 3)
    block.resting_starts[label] = starts[label]
    first_in_play = starts[label + 1] - in_play
    for word in range(len(keys)):
        resting_any, resting_all = np.uint64(0), _ALL
        for position in range(starts[label], first_in_play):
            resting_any |= keys[word, rows[position]]
            resting_all &= keys[word, rows[position]]
        block.resting_any[label, word], block.resting_all[label, word] = resting_any, resting_all
    for position in range(in_play):
        slot, row = label * capacity + position, rows[first_in_play + position]
        block.rows[slot] = row
        for word in range(len(keys)):
            block.keys[slot, word] = keys[word, row]
        for column in range(leaves.shape[1]):
            block.leaves[slot, column] = leaves[row, column]


@kernel
def _refresh(layout: Layout, block: Block, label: int, capacity: int) -> None:
    first, end = np.uint64(label * capacity), np.uint64(label * capacity + block.in_play[label])
    block.costs[label] = 0
    for slot in range(first, end):
        block.others_costs[slot] = 0
    for word in range(block.keys.shape[1]):
        any_so_far, all_so_far = block.resting_any[label, word], block.resting_all[label, word]
        for slot in range(first, end):
            block.others_any[slot, word], block.others_all[slot, word] = any_so_far, all_so_far
            any_so_far |= block.keys[slot, word]
            all_so_far &= block.keys[slot, word]
        block.class_any[label, word], block.class_all[label, word] = any_so_far, all_so_far
        difference = any_so_far ^ all_so_far
        cost = box_cost(layout, word, difference, block.leaves, first)
        block.costs[label] += cost
        any_so_far, all_so_far = np.uint64(0), _ALL
        for offset in range(block.in_play[label]):
            backwards = end - np.uint64(offset + 1)
            block.others_any[backwards, word] |= any_so_far
            block.others_all[backwards, word] &= all_so_far
            any_so_far |= block.keys[backwards, word]
            all_so_far &= block.keys[backwards, word]
            smaller = block.others_any[backwards, word] & ~block.others_all[backwards, word]
            if smaller == difference or block.in_play[label] == 1:
                block.others_costs[backwards] += cost if block.sizes[label] > 1 else 0.0
            else:
                other = first + np.uint64(backwards == first)
                block.others_costs[backwards] += box_cost(layout, word, smaller, block.leaves, other)
    block.least_costs[label] = block.costs[label]
    for slot in range(first, end):
        block.least_costs[label] = min(block.least_costs[label], block.others_costs[slot])


@helper
def _cost_with(layout: Layout, block: Block, any_keys: Words, all_keys: Words, index: int, slot: int) -> float:
    """The cost of a box once it covers the row in a slot as well."""
    cost = 0.0
    for word in range(block.keys.shape[1]):
        key = block.keys[np.uint64(slot), word]
        difference = (any_keys[np.uint64(index), word] | key) ^ (all_keys[np.uint64(index), word] & key)
        cost += box_cost(layout, word, difference, block.leaves, slot)
    return cost


@helper
def _find_neighbours(layout: Layout, block: Block, capacity: int) -> None:
    classes, wanted = block.neighbours.shape
    for label in range(classes):
        for rank in range(wanted):
            block.distances[label, rank] = math.inf
    for label in range(classes):
        for other in range(label):
            together = 0.0
            for word in range(block.keys.shape[1]):
                any_key = block.class_any[label, word] | block.class_any[other, word]
                all_key = block.class_all[label, word] & block.class_all[other, word]
                together += box_cost(layout, word, any_key ^ all_key, block.leaves, label * capacity)
            _offer(block, label, other, together - block.costs[other] / 2)
            _offer(block, other, label, together - block.costs[label] / 2)


@helper
def _offer(block: Block, label: int, other: int, distance: float) -> None:
    rank = block.neighbours.shape[1] - 1
    if distance < block.distances[label, rank]:
        while rank and block.distances[label, rank - 1] > distance:
            block.distances[label, rank] = block.distances[label, rank - 1]
            block.neighbours[label, rank] = block.neighbours[label, rank - 1]
            rank -= 1
        block.distances[label, rank], block.neighbours[label, rank] = distance, other


@helper
def _try_row(
    layout: Layout, rules: Rules, rows: Ints, block: Block, label: int, slot: int, capacity: int, temperature: float
) -> None:
    """Make the best move or swap of one row, if it is within what the temperature allows."""
    size, cost = block.sizes[label], block.costs[label]
    best = -temperature * math.sqrt(cost / block.leaves.shape[1]) * math.log(random_share(block.random)) - 1e-12
    target = partner = -1
    may_leave = size > rules.least_rows and block.in_play[label] > 1
    shrinkage = block.others_costs[slot] - cost
    for other in block.neighbours[label]:
        other_size, other_cost = block.sizes[other], block.costs[other]
        joined = _cost_with(layout, block, block.class_any, block.class_all, other, slot)
        change = (size - 1) * shrinkage + other_size * (joined - other_cost) + joined - cost
        if may_leave and change < best and block.in_play[other] < capacity:
            best, target, partner = change, other, -1
        hope = size * shrinkage + other_size * (joined - 2 * other_cost + block.least_costs[other])
        if hope >= best:
            continue
        for other_slot in range(other * capacity, other * capacity + block.in_play[other]):
            relief = other_size * (block.others_costs[other_slot] - block.least_costs[other])
            if hope + relief >= best:
                continue
            change = size * (_cost_with(layout, block, block.others_any, block.others_all, slot, other_slot) - cost)
            if change + hope - size * shrinkage + relief >= best:
                continue
            swapped = _cost_with(layout, block, block.others_any, block.others_all, other_slot, slot)
            change += other_size * (swapped - other_cost)
            if change < best and (change != 0 or random_share(block.random) < 0.3):
                best, target, partner = change, other, other_slot
    if target < 0 or (
        len(rules.tests) and not _keeps_rules(rules, rows, block, label, slot, target, partner, capacity)
    ):
        return
    if partner < 0:
        _exchange(block, slot, target * capacity + block.in_play[target])
        _exchange(block, slot, label * capacity + block.in_play[label] - 1)
        block.sizes[label], block.in_play[label] = size - 1, block.in_play[label] - 1
        block.sizes[target], block.in_play[target] = block.sizes[target] + 1, block.in_play[target] + 1
    else:
        _exchange(block, slot, partner)
    _refresh(layout, block, label, capacity)
    _refresh(layout, block, target, capacity)


@helper
def _keeps_rules(
    rules: Rules, rows: Ints, block: Block, label: int, slot: int, target: int, partner: int, capacity: int
) -> bool:
    if random_share(block.random) * (block.sizes[label] + block.sizes[target]) > _ROWS_JUDGED_PER_TRY:
        return False
    for owner, leaving, arriving in ((label, slot, partner), (target, partner, slot)):
        count = _list_members(rows, block, owner, leaving, capacity, block.members)
        if arriving >= 0:
            block.members[count] = block.rows[arriving]
            count += 1
        if judge_class(rules, block.members[:count], block.ones, block.tally) != PASSES:
            return False
    return True


@helper
def _list_members(rows: Ints, block: Block, label: int, except_slot: int, capacity: int, members: Ints) -> int:
    """Rows in play come first, so that the next round puts others in play."""
    count = 0
    for slot in range(label * capacity, label * capacity + block.in_play[label]):
        if slot != except_slot:
            members[count] = block.rows[slot]
            count += 1
    for offset in range(block.sizes[label] - block.in_play[label]):
        members[count] = rows[block.resting_starts[label] + offset]
        count += 1
    return count


@helper
def _exchange(block: Block, slot: int, other: int) -> None:
    block.rows[slot], block.rows[other] = block.rows[other], block.rows[slot]
    for word in range(block.keys.shape[1]):
        block.keys[slot, word], block.keys[other, word] = block.keys[other, word], block.keys[slot, word]
    for column in range(block.leaves.shape[1]):
        block.leaves[slot, column], block.leaves[other, column] = (
            block.leaves[other, column],
            block.leaves[slot, column],
        )
