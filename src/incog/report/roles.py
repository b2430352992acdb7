"""The words for the columns' roles, and for the commands that only concern columns."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import TYPE_CHECKING

from incog.errors import counted
from incog.report.page import Grid, Page, Section, listed
from incog.report.sections import files_section

if TYPE_CHECKING:
    from incog.jobs.results import DraftPlan, Planned, Revelation

ROLE_NAMES = {
    "identifier": "Identifies directly (identifier)",
    "person": "Says whose row it is (person)",
    "household": "Says whose household it is (household)",
    "quasi": "Could be known to an outsider (quasi)",
    "sensitive": "Must not be learnt (sensitive)",
    "keep": "Taken as harmless (keep)",
    "weight": "Survey weight",
    "omit": "Not needed (omit)",
}
_ACTIONS = {
    "mask": "masked",
    "pseudonym": "keyed pseudonyms",
    "random": "random pseudonyms",
    "reversible": "reversible pseudonyms",
    "fake": "invented values",
    "shift": "dates shifted",
}


def roles_section(result: "Planned", treatments: Mapping[str, str]) -> Section:
    """`treatments` says what was done with each role's columns; "" is for those with no role."""
    alike = defaultdict(list)
    for role, title in ROLE_NAMES.items():
        for name in (name for name, each in result.roles.items() if each == role):
            treatment = _ACTIONS.get(result.actions.get(name, ""), treatments.get(role, ""))
            alike[title, treatment, result.reasons.get(name, "")].append(name)
    if result.unassigned:
        alike["No role given", treatments.get("", ""), ""] = list(result.unassigned)
    header = ["Role", "Columns", "Treatment", "Detected as"]
    rows = [[title, ", ".join(names), treatment, reason] for (title, treatment, reason), names in alike.items()]
    used = [index for index in range(len(header)) if any(row[index] for row in rows)]
    grid = Grid([header[index] for index in used], [[row[index] for index in used] for row in rows], len(used))
    unused = [f"Tables left out: {listed(result.unused_tables, 60)}."] if result.unused_tables else []
    return Section("Columns", [grid, *unused])


def draft_page(result: "DraftPlan") -> Page:
    counts = Counter(result.roles.values())
    return Page(
        f"Plan for {result.source}",
        "neutral",
        f"Drafted a plan for {counted(len(result.roles), 'column')}: "
        f"{listed([f'{counts[role]} {role}' for role in ROLE_NAMES if counts[role]])}.",
        ["Check each role before you rely on it: a name or a pattern can mislead."],
        [roles_section(result, {}), files_section(plan=result.out, report=result.report)],
    )


def revelation_page(result: "Revelation") -> Page:
    return Page(
        f"Pseudonyms in {result.source}",
        "neutral",
        f"Turned back {listed(result.revealed)}.",
        ["The table now names people again. Do not share it."],
        [files_section(table=result.out)],
    )
