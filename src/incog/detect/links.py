"""Finds how tables join, and which columns say whose row each is."""

from collections.abc import Mapping, Sequence

import polars as pl

from incog.detect import headers
from incog.detect.evidence import Evidence
from incog.detect.roles import Detection

_KEY_KINDS = ("UUID", "record number", "person number", "row number", "national number", "email", "unique text")
_PERSONAL_KINDS = ("name", "national number", "email", "phone", "date")

Tables = Mapping[str, Sequence[Evidence]]


def find_references(tables: Tables, found: Mapping[str, Detection], known: Mapping[str, str]) -> dict[str, str]:
    """For each column that points at another table's key, that key. `known` ones are kept."""
    table_of = {column.meaning.name: table for table, columns in tables.items() for column in columns}
    keys = [
        column
        for columns in tables.values()
        for column in columns
        if column.distinct == column.meaning.table.rows
        and _could_be_key(column, found)
        and column.meaning.name not in known
    ]
    # Of two keys with the same values, the one in a table of people is the parent.
    keys.sort(key=lambda key: (not _is_about_people(table_of[key.meaning.name]), -key.distinct))
    references = dict(known)
    for key in keys:
        parent = table_of[key.meaning.name]
        if key.meaning.name in references:
            continue
        for table, columns in tables.items():
            if table == parent or table in _tables_above(parent, references, table_of):
                continue
            for column in columns:
                if column.meaning.name not in references and _points_at(column, key, parent, tables, found):
                    references[column.meaning.name] = key.meaning.name
    return references


def _could_be_key(column: Evidence, found: Mapping[str, Detection]) -> bool:
    return found[column.meaning.name].kind in _KEY_KINDS or headers.names_an_id(column.words)


def _is_about_people(table: str) -> bool:
    return headers.PERSON.occur_in(headers.words_of(table))


def _tables_above(table: str, references: Mapping[str, str], table_of: Mapping[str, str]) -> set[str]:
    above: set[str] = set()
    frontier = {table}
    while frontier:
        frontier = {table_of[key] for column, key in references.items() if table_of[column] in frontier} - above
        above |= frontier
    return above


def _points_at(column: Evidence, key: Evidence, parent: str, tables: Tables, found: Mapping[str, Detection]) -> bool:
    # Any column of small numbers is among the numbers 1 to n, so values alone do not show a link.
    is_counter = key.is_whole and key.numbers[-1] - key.numbers[0] < 3 * key.distinct
    values_would_tell = key.share(r"^.{6}") > 0.9 and _could_be_key(column, found) and not is_counter
    if not column.distinct or not (values_would_tell or _name_points_at(column, key, parent, tables)):
        return False
    values: pl.Series = column.meaning.folded.filter(column.meaning.folded != "")
    # Half is enough: keys with no parent are then refused by name, instead of the link being missed.
    return int(values.is_in(key.meaning.folded.implode()).sum()) >= 0.5 * len(values)


def _name_points_at(column: Evidence, key: Evidence, parent: str, tables: Tables) -> bool:
    if _is_named_for(column, parent) or (column.words == key.words and key.words not in ("id", "key", "index", "no")):
        return True
    # An employee's id is not a customer's, if each has a table.
    is_of_other_people = any(_is_about_people(table) and _is_named_for(column, table) for table in tables)
    return _is_about_people(parent) and headers.names_a_person_id(column.words) and not is_of_other_people


def _is_named_for(column: Evidence, table: str) -> bool:
    stem = headers.words_of(table).replace(" ", "").rstrip("s")[:7]
    return stem != "" and stem in column.words.replace(" ", "")


def find_person_columns(
    tables: Tables, found: Mapping[str, Detection], references: Mapping[str, str], stated: Sequence[str]
) -> list[str]:
    """At most one for each table. They all hold the same kind of id."""
    by_name = {column.meaning.name: (table, column) for table, columns in tables.items() for column in columns}

    def personal(key: str) -> tuple[bool, int]:
        table = by_name[key][0]
        names = [by_name[column][1].words for column, target in references.items() if target == key]
        is_named = _is_about_people(table) or any(map(headers.names_a_person_id, names))
        return is_named, sum(found[column.meaning.name].kind in _PERSONAL_KINDS for column in tables[table])

    detected = [name for name, (_, column) in by_name.items() if _is_a_person_id(column, found)]
    best_key = max(dict.fromkeys(references.values()), key=personal, default=None)
    if stated:
        ids = [references.get(name, name) for name in stated]
    elif best_key and (personal(best_key)[0] or not detected):
        ids = [best_key]
    else:
        ids = detected[:1]
    chosen: dict[str, str] = {}
    same_name = {by_name[name][1].words for name in ids} - {"id"}
    candidates = [*stated, *ids, *(name for name, key in references.items() if key in ids)]
    for name in [*candidates, *(name for name in by_name if by_name[name][1].words in same_name)]:
        chosen.setdefault(by_name[name][0], name)
    return list(chosen.values())


def _is_a_person_id(column: Evidence, found: Mapping[str, Detection]) -> bool:
    role = found[column.meaning.name].role
    is_named_key = headers.names_a_person_id(column.words) and _could_be_key(column, found)
    return role == "person" or (role == "identifier" and is_named_key)
