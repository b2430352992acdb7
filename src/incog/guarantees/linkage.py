"""k-anonymity against an attacker who knows several of a person's rows, where the rows can be told to belong together.

An item is a row's class. A person's crowd, for a set of their items, is everyone who has all of those items.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl

from incog.arrays import Ints

MAX_COMBINATIONS = 30_000_000
NO_LIMIT = np.iinfo(np.int32).max


class TooManyCombinations(Exception):
    pass


@dataclass(frozen=True)
class LinkedRows:
    """One table's rows."""

    people: Ints
    items: Ints
    ancestors: Mapping[str, Ints]  # each row's row in the tables above it that have several rows a person; -1 for none


def smallest_crowds(tables: Mapping[str, LinkedRows], known_rows: int, floor: int) -> dict[str, Ints]:
    """For each row, the smallest crowd among the sets in which it is the rarest item.

    The sets are a person's rows in any tables, and the rows that hang from one row, such as one visit's.
    Crowds under `floor` are not followed further, so the figures are exact only down to it.
    """
    first_item = dict(
        zip(tables, np.cumsum([0, *(int(each.items.max(initial=0)) + 1 for each in tables.values())]), strict=False)
    )
    crowds = {name: np.full(len(table.people), NO_LIMIT) for name, table in tables.items()}
    owners_by_level = [{name: table.people for name, table in tables.items()}] + [
        {name: table.ancestors[parent] for name, table in tables.items() if parent in table.ancestors}
        for parent in tables
    ]
    for owners in filter(None, owners_by_level):
        rows = {name: np.flatnonzero(each >= 0) for name, each in owners.items()}
        found = _crowds(
            np.concatenate([owners[name][rows[name]] for name in rows]),
            np.concatenate([tables[name].people[rows[name]] for name in rows]),
            np.concatenate([tables[name].items[rows[name]] + first_item[name] for name in rows]),
            known_rows,
            floor,
        )
        for name, part in zip(rows, np.split(found, np.cumsum([len(each) for each in rows.values()])), strict=False):
            crowds[name][rows[name]] = np.minimum(crowds[name][rows[name]], part)
    return dict(crowds)


def _crowds(owners: Ints, people: Ints, items: Ints, known_rows: int, floor: int) -> Ints:
    """A token is an owner's first, second ... row with some item, since two such rows say more than one."""
    if len(owners) == 0:
        return np.zeros(0, np.int64)
    order = np.argsort(owners.astype(np.int64) * (int(items.max()) + 1) + items, kind="stable")
    owners, people, items = owners[order], people[order], items[order].astype(np.int64)
    position = np.arange(len(order))
    opens_run = np.append(True, (owners[1:] != owners[:-1]) | (items[1:] != items[:-1]))
    repeat = position - np.maximum.accumulate(position * opens_run)
    is_token = repeat < known_rows
    token_of_row = np.cumsum(is_token) - 1
    owners, people, repeat = owners[is_token], people[is_token], repeat[is_token]
    kinds, rarity = _count_people(items[is_token] * known_rows + repeat, people)

    crowds = np.where(repeat == 0, rarity, NO_LIMIT)
    is_usable = rarity[np.arange(len(repeat)) - repeat] >= floor
    usable = np.flatnonzero(is_usable)
    owner_ends = np.searchsorted(owners[usable], owners[usable], "right")
    last: Ints = np.flatnonzero(repeat[usable] == 0)  # of each set, as a position among the usable tokens
    sets: Ints = kinds[usable[last]]
    rarest: Ints = usable[last]
    for _ in range(known_rows - 1):
        choices = owner_ends[last] - last - 1
        if choices.sum() > MAX_COMBINATIONS:
            raise TooManyCombinations
        parent = np.repeat(np.arange(len(last)), choices)
        step = np.arange(len(parent)) - np.repeat(np.cumsum(choices) - choices, choices) + 1
        follows_on = (step == 1) | (repeat[usable[last[parent] + step]] == 0)  # no second row without the first
        parent, last = parent[follows_on], (last[parent] + step)[follows_on]
        token = usable[last]
        sets, sizes = _count_people(sets[parent] * len(kinds) + kinds[token], people[token])
        rarest = np.where(rarity[token] <= rarity[rarest[parent]], token, rarest[parent])
        np.minimum.at(crowds, rarest, sizes)
        last, sets, rarest = (each[sizes >= floor] for each in (last, sets, rarest))
    result = np.empty(len(order), np.int64)
    result[order] = crowds[token_of_row]
    return result


def _count_people(keys: Ints, people: Ints) -> tuple[Ints, Ints]:
    """A small number for each key, and how many people have it."""
    frame = pl.LazyFrame({"key": keys, "person": people}).with_row_index("row")
    counts = frame.select(pl.col("row").first().over("key"), pl.col("person").n_unique().over("key"))
    numbers, sizes = counts.collect(engine="in-memory").cast(pl.Int64)
    return numbers.to_numpy(), sizes.to_numpy()
