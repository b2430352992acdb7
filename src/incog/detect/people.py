"""Finds the identifier, if any, that shows several rows of a table to be one person's."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from incog.detect import headers
from incog.detect.evidence import Evidence
from incog.detect.roles import Detection
from incog.table.classes import find_classes

_ONE_PER_PERSON = ("UUID", "record number", "national number", "email", "card or account number", "phone", "full name")


def find_person(columns: Sequence[Evidence], found: Mapping[str, Detection]) -> dict[str, Detection]:
    """That column's new detection, or nothing."""

    def kind(column: Evidence) -> str:
        detection = found[column.meaning.name]
        return "full name" if detection.kind == "name" and column.share(r"\w[ ,]+\w") > 0.8 else detection.kind

    ids = [column for column in columns if found[column.meaning.name].role == "identifier" and column.distinct]
    candidates = [column for column in ids if headers.names_a_person_id(column.words) and _is_filled(column, 0.5)]
    if not candidates:
        candidates = [column for column in ids if _could_be_a_persons(column, kind(column))]
        if all(column.uniqueness == 1 for column in candidates):
            candidates = _best_part_of_a_name([column for column in ids if kind(column) == "name"])
    repeating = [column for column in candidates if column.uniqueness < 1]
    if not repeating:
        return {} if any(headers.names_a_person_id(each.words) for each in candidates) else _sparse_id(ids, found)
    # Of several, the coarsest is the safe choice: it counts the fewest people.
    name = min(repeating, key=lambda column: (kind(column) in ("full name", "phone"), column.distinct)).meaning.name
    return {name: replace(found[name], role="person", reason=f"{found[name].reason}; it repeats, so k counts people")}


def _sparse_id(ids: Sequence[Evidence], found: Mapping[str, Detection]) -> dict[str, Detection]:
    """An id that most rows lack still shows some rows to be one person's."""
    for column in ids:
        if headers.names_a_person_id(column.words) and column.uniqueness < 1:
            detection = found[column.meaning.name]
            reason = f"{detection.reason}; it repeats, so k counts people, and each row without it as one"
            return {column.meaning.name: Detection("person", detection.kind, reason, {"blank_ids": "apart"})}
    return {}


def _is_filled(column: Evidence, share: float) -> bool:
    return column.filled >= share * column.meaning.table.rows


def _could_be_a_persons(column: Evidence, kind: str) -> bool:
    if headers.NOT_A_PERSON.occur_in(column.words) or not _is_filled(column, 0.9):
        return False
    if kind == "person number" or headers.is_bare_id(column.words):
        return True
    # A few codes, each on many rows, stand for sites or payers.
    is_few_codes = kind in ("UUID", "record number") and column.distinct < 30 and column.uniqueness <= 0.3
    return kind in _ONE_PER_PERSON and not is_few_codes and bool(np.median(column.counts) <= 200)


def _best_part_of_a_name(names: Sequence[Evidence]) -> list[Evidence]:
    """Where first and last names repeat together, one of them stands in for an id. Namesakes then count as one."""
    parts = [column for column in names if _is_filled(column, 0.9) and not headers.NOT_A_PERSON.occur_in(column.words)]
    if len(parts) < 2:
        return []
    first, *others = (column.meaning.column.codes for column in parts)
    shuffled = np.random.default_rng(0).permutation(first)
    # Any long table has namesakes, so the count is compared with what chance gives.
    as_given, by_chance = (len(find_classes([codes, *others], len(first)).sizes) for codes in (first, shuffled))
    return [max(parts, key=lambda column: column.distinct)] if as_given < 0.9 * by_chance else []
