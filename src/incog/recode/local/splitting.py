"""Splits classes from the top down, one column and one level at a time.

Children that cannot stand alone stay together at the parent's label, and may be split on other columns.
"""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from incog.arrays import Bools, Floats, Ints, Words
from incog.compiled import bit_length, helper, kernel, sort_front
from incog.guarantees.kernels import PASSES, judge_class
from incog.guarantees.rules import Rules, Tally, new_tally
from incog.recode.local.boxes import Layout, difference_among
from incog.recode.local.partition import Partition, Space
from incog.threads import WORKERS, in_parallel

_PIECES = 16
_PRICE_OF_A_SPLIT = 0.7  # in nats; without it, many tiny gains would be preferred to one large one


class _Work(NamedTuple):
    """Indexed by position among the rows, so threads on different classes share it."""

    rows: Ints
    keys: Words
    opens_class: Bools
    ones: Ints
    targets: Ints
    spare: Words


class _Scratch(NamedTuple):
    counts: Ints  # by child; all zero between uses
    firsts: Ints
    children: Ints
    scores: Floats  # by column
    words: Ints
    lengths: Words
    tally: Tally


def split(space: Space, partition: Partition) -> Partition:
    count, columns = len(partition.rows), len(space.layout.masks)
    work = _Work(
        partition.rows.copy(),
        space.keys.take(partition.rows, axis=1),
        np.zeros(count + 1, bool),
        np.ones(count, np.int32),
        np.empty(count, np.int32),
        np.empty(count, np.uint64),
    )
    work.opens_class[partition.starts] = True
    children = int(space.layout.child_masks.max()) + 2

    def split_between(span: tuple[int, int], smallest: int = 0) -> None:
        scratch = _Scratch(
            np.zeros(children, np.int64),
            np.zeros(children, np.int64),
            np.zeros(children, np.int64),
            np.zeros(columns),
            np.zeros(columns, np.int64),
            np.zeros(columns, np.uint64),
            new_tally(space.rules),
        )
        _split_all(space.layout, space.leaves, space.rules, work, scratch, *span, smallest)

    split_between((0, count), count // (2 * WORKERS))
    starts = np.flatnonzero(work.opens_class)
    cuts = np.unique(starts[np.searchsorted(starts, np.linspace(0, count, _PIECES + 1))]).tolist()
    in_parallel(split_between, pairwise(cuts))
    return Partition(work.rows, np.flatnonzero(work.opens_class))


@kernel
def _split_all(
    layout: Layout, leaves: Ints, rules: Rules, work: _Work, scratch: _Scratch, start: int, stop: int, smallest: int
) -> None:
    while start < stop:
        end = start + 1
        while not work.opens_class[end]:
            end += 1
        was_split = False
        if end - start >= max(smallest, 2 * rules.least_rows):
            _score_columns(layout, leaves, rules.least_rows, work, scratch, start, end)
            while not was_split:
                column = 0
                for other in range(len(scratch.scores)):
                    column = other if scratch.scores[other] > scratch.scores[column] else column
                if scratch.scores[column] <= 0:
                    break
                scratch.scores[column] = 0
                was_split = _split_on(layout, rules, work, scratch, column, start, end)
        if not was_split:
            start = end


@helper
def _count_children(layout: Layout, work: _Work, scratch: _Scratch, column: int, start: int, end: int) -> int:
    length, keys = scratch.lengths[column], work.keys[scratch.words[column]]
    shift, mask = layout.child_shifts[column, length], layout.child_masks[column, length]
    children = 0
    for position in range(start, end):
        child = keys[np.uint64(position)] >> shift & mask
        if scratch.counts[child] == 0:
            scratch.children[children], scratch.firsts[child] = child, position
            children += 1
        scratch.counts[child] += 1
    return children


@helper
def _score_columns(
    layout: Layout, leaves: Ints, least_rows: int, work: _Work, scratch: _Scratch, start: int, end: int
) -> None:
    """Loss saved for the entropy spent: a class has only so much before it is too small to split."""
    size = end - start
    for word in range(len(work.keys)):
        difference = difference_among(work.keys[word], start, end)
        for column in range(layout.first_columns[word], layout.first_columns[word + 1]):
            length = bit_length(difference & layout.masks[column])
            scratch.words[column], scratch.lengths[column], scratch.scores[column] = word, length, 0
            if length == 0:
                continue
            parent_cost = layout.costs[layout.cost_starts[column, length] + leaves[work.rows[start], column]]
            saved, nats, left_over, largest, largest_saving = 0.0, 0.0, 0, 0, 0.0
            for index in range(_count_children(layout, work, scratch, column, start, end)):
                child = scratch.children[index]
                count, scratch.counts[child] = scratch.counts[child], 0
                if count < least_rows:
                    left_over += count
                    continue
                leaf = leaves[work.rows[scratch.firsts[child]], column]
                saving = parent_cost - layout.costs[layout.child_cost_starts[column, length] + leaf] + 1e-12
                saved += count * saving
                nats += count * math.log(size / count)
                if count > largest:
                    largest, largest_saving = count, saving
            if 0 < left_over < least_rows:
                saved -= (least_rows - left_over) * largest_saving
                nats += least_rows / 2
            if left_over:
                nats += left_over * math.log(size / max(left_over, least_rows))
            if largest:
                scratch.scores[column] = saved / (nats / size + _PRICE_OF_A_SPLIT)


@helper
def _split_on(layout: Layout, rules: Rules, work: _Work, scratch: _Scratch, column: int, start: int, end: int) -> bool:
    children = _count_children(layout, work, scratch, column, start, end)
    _arrange(layout, work, scratch, column, children, start, end)
    if len(rules.tests):
        # Children that break a rule count as the smallest of all, which moves them to the end.
        position = start
        for index in range(children):
            child = scratch.children[index]
            if not _passes(rules, work, scratch, position, position + scratch.counts[child]):
                scratch.firsts[child] = -1
            position += scratch.counts[child]
        _arrange(layout, work, scratch, column, children, start, end)

    standing, rest = 0, start
    while standing < children:
        child = scratch.children[standing]
        if scratch.counts[child] < rules.least_rows or scratch.firsts[child] < 0:
            break
        rest += scratch.counts[child]
        standing += 1
    # The rest takes rows from its neighbour, or whole neighbours, until it passes too.
    absorbed = 0
    while standing and rest < end and not _passes(rules, work, scratch, rest, end):
        neighbour = scratch.children[standing - 1]
        cut = end - (rules.least_rows if end - rest < rules.least_rows else 2 * (end - rest))
        neighbour_start = rest - scratch.counts[neighbour]
        if _passes(rules, work, scratch, neighbour_start, cut) and _passes(rules, work, scratch, cut, end):
            scratch.counts[neighbour] = cut - neighbour_start
            break
        for _ in range(min(standing, 1 + absorbed // 4)):
            standing -= 1
            absorbed += 1
            rest -= scratch.counts[scratch.children[standing]]
    position = start
    for index in range(children):
        child = scratch.children[index]
        if index < standing:
            position += scratch.counts[child]
            work.opens_class[position] = True
        scratch.counts[child] = 0
    return standing > 0


@helper
def _passes(rules: Rules, work: _Work, scratch: _Scratch, start: int, end: int) -> bool:
    if end - start < rules.least_rows:
        return False
    return len(rules.tests) == 0 or judge_class(rules, work.rows[start:end], work.ones, scratch.tally) == PASSES


@helper
def _arrange(layout: Layout, work: _Work, scratch: _Scratch, column: int, children: int, start: int, end: int) -> None:
    """Put the children, and their rows, in order from the largest down."""
    for index in range(children):
        child = scratch.children[index]
        scratch.children[index] = (-scratch.counts[child] if scratch.firsts[child] >= 0 else 0) << 32 | child
    sort_front(scratch.children, children)
    position = start
    for index in range(children):
        child = scratch.children[index] = scratch.children[index] & 0xFFFFFFFF
        position, scratch.counts[child] = position + scratch.counts[child], position
    length, keys = scratch.lengths[column], work.keys[scratch.words[column]]
    shift, mask = layout.child_shifts[column, length], layout.child_masks[column, length]
    for position in range(start, end):
        field = keys[position] >> shift & mask
        work.targets[position] = scratch.counts[field]
        scratch.counts[field] += 1
    position = start
    for index in range(children):
        child = scratch.children[index]
        position, scratch.counts[child] = scratch.counts[child], scratch.counts[child] - position
    _permute(work.rows, work, start, end)
    for word in range(len(work.keys)):
        _permute(work.keys[word], work, start, end)


@helper
def _permute(values: Ints, work: _Work, start: int, end: int) -> None:
    for position in range(start, end):
        work.spare[np.uint32(work.targets[position])] = values[position]
    for position in range(start, end):
        values[position] = work.spare[position]
