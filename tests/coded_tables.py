"""Small coded tables, and slow counts on them, for the tests of the risk analyses."""

import json
from collections import defaultdict

import numpy as np
import polars as pl

from incog.table.coding import code


def seeded(seed, rows=60, radixes=(2, 3, 5, 4, 9)):
    generator = np.random.default_rng(seed)
    return {
        f"c{index}": np.minimum(generator.integers(radix, size=rows), generator.integers(radix, size=rows)).astype("u1")
        for index, radix in enumerate(radixes)
    }


def some_people(columns):
    """Neighbouring rows in sorted order, so that a person's rows often share a class."""
    order = np.lexsort(list(columns.values()))
    return np.argsort(order) // 3


TABLES = {
    **{f"seed {seed}": seeded(seed) for seed in range(3)},
    "crowded": seeded(3, 200, (2, 3, 3, 4)),
    "one column": seeded(4, 12, (9,)),
    "one row": seeded(5, 1),
    "all distinct": {"id": np.arange(70), **seeded(6, 70, (2, 3))},
    "constant": seeded(7, 9, (1, 1, 1)),
    "partly constant": seeded(8, 30, (1, 6, 1, 6)),
}


def matches(columns, names, rows):
    """For each row, the rows that agree with it on the named columns."""
    keys = [tuple(int(columns[name][row]) for name in names) for row in range(rows)]
    members = defaultdict(list)
    for row, key in enumerate(keys):
        members[key].append(row)
    return [members[key] for key in keys]


def crowds(columns, names, people):
    rows = len(next(iter(columns.values())))
    return np.array([len(each if people is None else set(people[each])) for each in matches(columns, names, rows)])


def sdcmicro(shared, case):
    """The case's settings, its answers, and its table's coded columns."""
    entry = next(each for each in json.loads((shared / "reference/sdcmicro.json").read_text()) if each["id"] == case)
    name = entry["config"]["data"]
    frame = pl.read_csv(shared / "data" / name, separator=";" if "adult" in name else ",", infer_schema=False)
    return entry["config"], entry["results"], {column.name: code(column.fill_null("")) for column in frame}
