"""Builds a hierarchy for a column that has none."""

from collections.abc import Iterable

import numpy as np

from incog.arrays import Ints
from incog.hierarchy.bands import calendar_periods, number_bands
from incog.hierarchy.groups import frequency_groups, prefixes
from incog.hierarchy.model import Hierarchy, from_levels
from incog.table.classes import entropy
from incog.table.coding import Coded
from incog.table.meaning import Meaning

_MAX_GROUPINGS = 8


def build_hierarchy(meaning: Meaning, people: Ints, k: int) -> Hierarchy:
    """`people` counts those who hold each of the column's values."""
    values = meaning.column.values
    if meaning.type == "number":
        groupings, origin = number_bands(meaning.magnitudes(), values), "intervals"
    elif meaning.type == "date":
        groupings, origin = calendar_periods(meaning.magnitudes(), values), "calendar periods"
    elif meaning.type == "code":
        groupings, origin = prefixes(values), "prefixes"
    else:
        groupings, origin = frequency_groups(values, people, k), "groups by frequency"
    return from_levels(values, _thinned(groupings, meaning.column.counts), f"built: {origin}")


def _thinned(groupings: Iterable[Coded], counts: Ints) -> list[Coded]:
    """Drop levels that merge nothing or everything and, if many remain, those most like their neighbours."""
    kept: list[Coded] = []
    for grouping in groupings:
        if 1 < len(grouping.values) < (len(kept[-1].values) if kept else len(counts)):
            kept.append(grouping)
    bits = [entropy(counts), *(entropy(np.bincount(grouping.codes, counts)) for grouping in kept), 0.0]
    while len(kept) > _MAX_GROUPINGS:
        least_needed = min(range(len(kept)), key=lambda level: bits[level] - bits[level + 2])
        del kept[least_needed], bits[least_needed + 1]
    return kept
