"""Hierarchies in ARX's format: one leaf a line, then its labels from fine to coarse, with no header."""

from collections.abc import Sequence
from itertools import compress
from pathlib import Path

import numpy as np
import polars as pl

from incog.arrays import Ints
from incog.errors import InputError, counted
from incog.hierarchy.model import ANY, Hierarchy, from_levels
from incog.table.coding import code, positions
from incog.table.formats.delimited import guess_separator, split_rows, to_utf8
from incog.table.meaning import Meaning

Line = tuple[int, list[str]]


def read_hierarchy(path: Path, column: str) -> Hierarchy:
    try:
        text = to_utf8(path.read_bytes(), path.name).decode()
    except OSError as error:
        raise InputError(f"Cannot read {path}, the hierarchy of {column}: {error.strerror}.\nCheck the path.") from None
    # Labels such as [10, 20) are full of commas, so ARX's own separator wins wherever it is on every line.
    sample = [line for line in text[: 1 << 16].splitlines()[:20] if line.strip()]
    separator = ";" if all(";" in line for line in sample) else guess_separator(text[: 1 << 16])
    lines = [(line, [cell.strip() for cell in row]) for line, row in split_rows(text, separator, path.name)]
    lines = [(line, row) for line, row in lines if any(row)]
    if not lines:
        raise InputError(f"{path.name}, the hierarchy of {column}, is empty.\nList one value a line, with its labels.")
    lines = _without_heading(lines)
    _refuse_ragged(lines, path.name, column)
    filled = [any(cells) for cells in zip(*(row for _, row in lines), strict=True)]
    lines = [(line, list(compress(row, filled))) for line, row in lines]  # without empty columns
    _refuse_two_parents(lines, path.name, column)
    levels = list(zip(*dict.fromkeys(tuple(row) for _, row in lines), strict=True))
    return from_levels(pl.Series(levels[0]), [code(pl.Series(labels)) for labels in levels[1:]], path.name)


def _without_heading(lines: list[Line]) -> list[Line]:
    """Titles and headers give themselves away by not ending in the `*` that every line below them ends in."""
    ends_in_any = [ANY in row[1:] for _, row in lines]
    first = ends_in_any.index(True) if any(ends_in_any) else 0
    return lines[first:] if first <= 3 and all(ends_in_any[first:]) and len(lines) > 2 * first else lines


def _refuse_ragged(lines: Sequence[Line], source: str, column: str) -> None:
    first_line, first = lines[0]
    for line, row in lines:
        if len(row) != len(first):
            raise InputError(
                f'{source}, line {line}: {column} "{row[0]}" has {counted(len(row), "level")}, '
                f"but line {first_line} has {len(first)}.\nGive every value the same number; a label may repeat."
            )


def _refuse_two_parents(lines: Sequence[Line], source: str, column: str) -> None:
    for level in range(len(lines[0][1]) - 1):
        parents: dict[str, tuple[int, str]] = {}
        for line, row in lines:
            first_line, parent = parents.setdefault(row[level], (line, row[level + 1]))
            if parent != row[level + 1]:
                raise InputError(
                    f'{source}, line {line}: {column} "{row[level]}" (level {level}) is under "{row[level + 1]}", '
                    f'but under "{parent}" on line {first_line}.\nLevels must nest: give it one parent.'
                )


def match_leaves(hierarchy: Hierarchy, meaning: Meaning) -> tuple[Hierarchy, Ints]:
    """Each row's leaf. A value matches as written or, failing that, as another spelling of just one leaf.

    A missing value needs no line: it gets a leaf that stays blank until the top.
    """
    values, leaves = meaning.column.values, hierarchy.leaves
    position = positions(values.str.strip_chars(), leaves)
    if position.has_nulls():
        both = code(pl.concat([values, leaves]))
        keys = Meaning(meaning.table, meaning.name, both, meaning.type, meaning.stated_missing).keys.gather(both.codes)
        value_keys, leaf_keys = keys[: len(values)], keys[len(values) :]
        position = position.fill_null(positions(value_keys, leaf_keys.set(leaf_keys.is_duplicated(), None)))
        if (unlisted_blank := position.is_null() & (value_keys == "")).any():
            hierarchy = hierarchy if "" in leaves else _with_blank_leaf(hierarchy)
            position = position.set(unlisted_blank, hierarchy.leaves.index_of(""))
    if position.has_nulls():
        unlisted = position.is_null().arg_true().to_numpy()
        row = meaning.column.first_row(unlisted)
        others = len(unlisted) - 1
        also = f" (nor {'is' if others == 1 else 'are'} {counted(others, 'other value')})" if others else ""
        raise InputError(
            f'{meaning.table.place(row)}: {meaning.name} "{values[int(meaning.column.codes[row])]}" is not in '
            f"{hierarchy.origin}{also}.\nAdd it there, or remove `hierarchy` from the plan to have one built."
        )
    return hierarchy, position.to_numpy().astype(np.min_scalar_type(len(hierarchy.leaves)))[meaning.column.codes]


def _with_blank_leaf(hierarchy: Hierarchy) -> Hierarchy:
    labels = [level.values.gather(level.codes) for level in hierarchy.levels]
    # It follows any label that is already blank, so that the levels still nest.
    extended, follows = [], None
    for level, column in enumerate(labels):
        follows = column.index_of("") if follows is None else follows
        root = column[0] if level == hierarchy.top else ""
        extended.append(pl.concat([column, pl.Series([root if follows is None else column[follows]])]))
    return from_levels(extended[0], [code(column) for column in extended[1:]], hierarchy.origin)
