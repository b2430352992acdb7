"""Completes the plan for several tables: which join, through which keys, and in what order."""

from collections.abc import Mapping, Sequence

from incog.detect.evidence import Evidence
from incog.detect.links import find_person_columns, find_references
from incog.detect.roles import Detection
from incog.errors import InputError
from incog.plan.draft import Draft, Raw
from incog.plan.model import DISTINGUISHING_ACTIONS

_REPLACEMENT_SETTINGS = ("action", "domain", "fake")


def link_tables(
    evidence: Mapping[str, Sequence[Evidence]],
    found: Mapping[str, Detection],
    declared: Mapping[str, str],
    columns: Raw,
    reasons: dict[str, str],
    draft: Draft,
) -> list[str]:
    """Updates `columns` and `reasons`. Returns the tables that hold people's rows, each after those above it."""
    by_name = {column.meaning.name: column for each in evidence.values() for column in each}
    table_of = {column.meaning.name: table for table, each in evidence.items() for column in each}
    settings = {name: column for name, column in columns.items() if isinstance(column, dict) and name in by_name}
    stated = {name: column["references"] for name, column in settings.items() if column.get("references") in by_name}
    in_plan = {table: each for table, each in evidence.items() if any(table_of[name] == table for name in settings)}
    known = {
        name: key
        for name, key in {**declared, **stated}.items()
        if {table_of.get(name), table_of.get(key)} <= set(in_plan)
    }
    references = find_references(in_plan, found, known)
    stated_people = [
        name for name, column in settings.items() if column.get("role") == "person" and name not in reasons
    ]
    people = {table_of[name]: name for name in find_person_columns(in_plan, found, references, stated_people)}
    if not people:
        raise InputError(
            "No column says whose rows these tables hold.\n"
            "Give the roles yourself, with --person TABLE.COLUMN among them, or give one table at a time."
        )

    is_free = {
        name: name in reasons or settings.get(name, {}).get("role") in (None, "identifier", "person")
        for name in by_name
    }
    references = {name: key for name, key in references.items() if is_free[name] and is_free[key]}
    is_unique = {table: by_name[name].uniqueness == 1 for table, name in people.items()}
    order, references = _ordered(references, table_of, people, is_unique)
    for name in stated.keys() - references.keys():
        draft.problems.append(
            f'Column "{name}": its `references` cannot be kept.\n'
            "A table may have one key to each table of people's rows above it, and the keys may not form a loop."
        )
    for table in in_plan.keys() - order:
        if draft.gives_roles:
            draft.problems.append(f"The table {table} has no link to a person.\nAdd `references`, or leave it out.")
        for name in [name for name in settings if table_of[name] == table]:
            del columns[name]
            reasons.pop(name, None)
    for name, column in settings.items():
        if name in reasons and column["role"] == "person" and name not in people.values():
            column["role"], reasons[name] = "identifier", f"{found[name].kind}, but not the person's own"

    _assign_key_roles(list(people.values()), references, columns, reasons, draft)
    return order


def _assign_key_roles(
    people: Sequence[str], references: Mapping[str, str], columns: Raw, reasons: dict[str, str], draft: Draft
) -> None:
    """A key and the columns that point at it form a group. The people's group has "" for its key."""
    groups = {"": list(people)}
    for name, key in references.items():
        if key not in people:
            groups.setdefault(key, [key]).append(name)
    for key, group in groups.items():
        own_reason = "the key that other tables join" if key else "it says whose row it is"
        for name in group:
            if name in reasons or name not in columns:
                reasons[name] = f"it joins {references[name]}" if name in references else own_reason
            kept = {each: value for each, value in columns.get(name, {}).items() if each in _REPLACEMENT_SETTINGS}
            columns[name] = {"role": "identifier" if key else "person", **kept}
            if name in references:
                columns[name]["references"] = references[name]
        _share_action(group, columns, key, draft)


def _ordered(
    references: Mapping[str, str], table_of: Mapping[str, str], people: Mapping[str, str], is_unique: Mapping[str, bool]
) -> tuple[list[str], dict[str, str]]:
    """The tables that lead to a person, parents first, and the references that lead there without a loop."""
    person_keys = set(people.values())
    # A second key to the table of people, such as a mother's, would tie two people together.
    references = {name: key for name, key in references.items() if key not in person_keys or name in person_keys}
    parents = {
        table: {table_of[key] for name, key in references.items() if table_of[name] == table} - {table}
        for table in table_of.values()
    }
    reachable = set(people)
    while added := {table for table in parents if parents[table] & reachable} - reachable:
        reachable |= added
    # First comes the table that lists each person once and is pointed at or, failing that, one with no parent.
    registers = [table for table in people if is_unique[table] and people[table] in references.values()]
    order = registers[:1] or [max(people, key=lambda table: (not parents[table] & reachable, is_unique[table]))]
    while waiting := [table for table in parents if table in reachable and table not in order]:
        ready = [table for table in waiting if table in people or parents[table] & set(order)]
        order.append(min(ready, key=lambda table: len(parents[table] & set(waiting))))
    kept: dict[tuple[str, str], str] = {}
    for name, key in references.items():
        table, parent = table_of[name], table_of[key]
        if table in order and parent in order[: order.index(table)]:
            kept.setdefault((table, parent), name)
    return order, {name: references[name] for name in kept.values()}


def _share_action(group: Sequence[str], columns: Raw, domain: str, draft: Draft) -> None:
    """Columns that join must be replaced in the same way."""
    for setting, default in (("action", "pseudonym"), ("domain", domain), ("fake", None)):
        given = list(dict.fromkeys(str(columns[name][setting]) for name in group if setting in columns[name]))
        if len(given) > 1 or (setting == "action" and given and given[0] not in DISTINGUISHING_ACTIONS):
            draft.problems.append(
                f"{' and '.join(group)} join the tables, so they need the same `{setting}`, and one that keeps them "
                f"apart.\nUse one of {', '.join(DISTINGUISHING_ACTIONS)} on one of them."
            )
        if value := given[0] if given else default:
            for name in group:
                columns[name][setting] = value
