"""Finds every minimal set of columns on which a record is unique.

The first pass walks the tree of column sets, splitting classes by one column at a time and dropping the records
that become unique, and keeps one bit for each set and record. The second reads minimality off those bits.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations, count

import numpy as np

from incog.arrays import Floats, Ints, Words
from incog.compiled import kernel, lowest_bit
from incog.progress import announce
from incog.threads import in_parallel

ColumnSet = tuple[int, ...]
SHARED = -1  # the owner of a record that several people have
_WORDS_PER_TASK = 512


@dataclass(frozen=True)
class MinimalSets:
    records: dict[ColumnSet, int]  # for each set, the weight of the records for which it is minimal
    scores: Floats  # of each record that has an owner
    smallest: Ints  # the size of its smallest set; 0 if none was found


@dataclass(frozen=True)
class _Crowds:
    """The classes that hold several people."""

    members: Ints
    ends: Ints


def minimal_sets(columns: Sequence[Ints], owners: Ints, weights: Ints, score_by_size: Floats) -> MinimalSets:
    """Records are distinct, and those with an owner come first. `score_by_size` runs from 0 to the largest size."""
    largest = len(score_by_size) - 1
    sets = [each for size in range(largest + 1) for each in combinations(range(len(columns)), size)]
    numbers = {each: number for number, each in enumerate(sets)}
    owned = int(np.count_nonzero(owners != SHARED))
    unique = np.zeros((len(sets), -(-owned // 64)), np.uint64)
    if owned:
        _mark_unique(columns, owners, numbers, largest, unique)

    subsets = np.zeros((len(sets), largest), np.int32)
    for number, each in enumerate(sets[1:], 1):
        subsets[number, : len(each)] = [numbers[subset] for subset in combinations(each, len(each) - 1)]
    sizes = np.array([len(each) for each in sets])
    scores, smallest = np.zeros(owned), np.zeros(owned, np.int32)
    totals = np.zeros(len(sets), np.int64)

    def score(start: int) -> Ints:
        found, minimal = np.zeros_like(totals), np.empty(min(_WORDS_PER_TASK, unique.shape[1] - start), np.uint64)
        _score(unique, start, subsets, sizes, score_by_size, weights, minimal, scores, smallest, found)
        return found

    for found in in_parallel(score, range(0, unique.shape[1], _WORDS_PER_TASK)):
        totals += found
    return MinimalSets({sets[number]: int(totals[number]) for number in np.flatnonzero(totals)}, scores, smallest)


def _mark_unique(
    columns: Sequence[Ints], owners: Ints, numbers: dict[ColumnSet, int], largest: int, unique: Words
) -> None:
    radix = max(int(codes.max()) for codes in columns) + 1
    done = count(1)

    def split(crowds: _Crowds, known: ColumnSet, scratch: Ints) -> _Crowds:
        bits = unique[numbers[known]]
        bits[:] = unique[numbers[known[:-1]]]
        has_children = len(known) < largest and known[-1] + 1 < len(columns)
        room = len(crowds.members) * has_children
        members, ends = np.empty(room, np.uint32), np.empty(room, np.uint32)
        classes = _split(crowds.members, crowds.ends, columns[known[-1]], owners, scratch, bits, members, ends)
        if (finished := next(done)) % 64 == 1:
            announce("Finding the columns that single people out", finished / len(numbers))
        return _Crowds(members[: ends[classes - 1] if classes else 0], ends[:classes])

    def descend(crowds: _Crowds, known: ColumnSet, scratch: Ints) -> None:
        crowds = split(crowds, known, scratch)
        if len(known) < largest:
            for column in range(known[-1] + 1, len(columns)):
                descend(crowds, (*known, column), scratch)

    def new_scratch() -> Ints:
        return np.zeros((radix, 3), np.int32)

    everyone = _Crowds(np.arange(len(owners), dtype=np.uint32), np.array([len(owners)], np.uint32))
    singles = in_parallel(lambda column: split(everyone, (column,), new_scratch()), range(len(columns)))
    if largest > 1:
        in_parallel(lambda pair: descend(singles[pair[0]], pair, new_scratch()), combinations(range(len(columns)), 2))


_TALLY, _OWNER, _PLACE = range(3)  # what the scratch space holds for each value


@kernel
def _split(
    members: Ints, ends: Ints, codes: Ints, owners: Ints, scratch: Ints, bits: Words, kept: Ints, kept_ends: Ints
) -> int:
    """Mark the records that the column makes unique. If `kept` has room, list the other classes, and count them."""
    start = filled = classes = 0
    for end in ends:
        crowd = members[start:end]
        start = end
        for record in crowd:
            value, owner = codes[record], owners[record]
            tally = scratch[value, _TALLY]
            scratch[value, _OWNER] = owner if (tally == 0) | (scratch[value, _OWNER] == owner) else SHARED
            scratch[value, _TALLY] = tally + 1
        for record in crowd:
            value = codes[record]
            tally = scratch[value, _TALLY]
            scratch[value, _TALLY] = 0
            if scratch[value, _OWNER] != SHARED:
                bits[record >> 6] |= np.uint64(1) << np.uint64(record & 63)
            elif len(kept) and tally != 1:  # a lone shared record can never become unique
                if tally:
                    scratch[value, _PLACE] = filled
                    filled += tally
                    kept_ends[classes] = filled
                    classes += 1
                kept[scratch[value, _PLACE]] = record
                scratch[value, _PLACE] += 1
    return classes


@kernel
def _score(
    unique: Words,
    start: int,
    subsets: Ints,
    sizes: Ints,
    score_by_size: Floats,
    weights: Ints,
    minimal: Words,
    scores: Floats,
    smallest: Ints,
    found: Ints,
) -> None:
    """For the records in the words from `start`. A set is minimal where none that is one column shorter is unique."""
    for number in range(1, len(sizes)):
        size, bits = sizes[number], unique[number, start:]
        for word in range(len(minimal)):
            minimal[word] = bits[word]
        for subset in subsets[number, :size]:
            bits = unique[subset, start:]
            for word in range(len(minimal)):
                minimal[word] &= ~bits[word]
        for word in range(len(minimal)):
            left = minimal[word]
            while left:
                record = (start + word) * 64 + lowest_bit(left)
                left &= left - np.uint64(1)
                scores[record] += score_by_size[size]
                found[number] += weights[record]
                if smallest[record] == 0:  # the sets come in order of size
                    smallest[record] = size
