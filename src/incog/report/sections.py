"""Sections that several reports share."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from incog.report.page import Bars, Bullets, Grid, Section, listed, percent

if TYPE_CHECKING:
    from incog.jobs.results import Result
    from incog.risk.profile import Band, Profile
    from incog.verify.verifier import Finding

ROLE_NAMES = {
    "quasi": "Could be known to an outsider (quasi)",
    "sensitive": "Must not be learnt (sensitive)",
    "keep": "Taken as harmless (keep)",
    "weight": "Survey weight",
    "identifier": "Identifies directly (identifier)",
    "person": "Says whose row it is (person)",
    "household": "Says whose household it is (household)",
}


def with_role(result: "Result", *roles: str) -> list[str]:
    return [name for name, role in result.roles.items() if role in roles]


def risk_section(profiles: Mapping[str, "Profile"]) -> Section:
    first = next(iter(profiles.values()))
    figures = {
        "Rows": [f"{each.rows:,}" for each in profiles.values()],
        "Groups of look-alikes": [f"{each.classes:,}" for each in profiles.values()],
        "People in the smallest group (k)": [f"{each.k:,}" for each in profiles.values()],
        "Rows that match no one else": [f"{each.sample_uniques:,}" for each in profiles.values()],
        "Highest chance of picking out a known person (prosecutor)": [
            percent(each.risk.max) for each in profiles.values()
        ],
        "Share found by trying everyone (marketer)": [percent(each.risk.marketer) for each in profiles.values()],
        f"Rows with a chance above {percent(first.risk.threshold)}": [
            f"{each.risk.rows_above_threshold:,}" for each in profiles.values()
        ],
    }
    for name, column in first.sensitive.items():
        figures[f"Fewest values of {name} in a group (l)"] = [str(each.sensitive[name].l) for each in profiles.values()]
        figures[f"Most skewed group for {name}, 0 to 1 (t, {column.distance})"] = [
            f"{each.sensitive[name].t:.3f}" for each in profiles.values()
        ]
    chart = Bars(
        "Share of rows, by the number of people in their group. The smaller the group, the higher the risk.",
        [_band_label(band) for band in first.distribution],
        {title: [band.rows / each.rows for band in each.distribution] for title, each in profiles.items()},
    )
    return Section("Risk", [chart, Grid(["", *profiles], [[label, *cells] for label, cells in figures.items()])])


def _band_label(band: "Band") -> str:
    if band.largest is None:
        return f"{band.smallest} or more"
    if band.largest == band.smallest:
        return f"{band.smallest} (risk {percent(1 / band.smallest)})"
    return f"{band.smallest} to {band.largest} (up to {percent(1 / band.smallest)})"


def guarantee_grid(findings: Sequence["Finding"]) -> Grid:
    return Grid(
        ["Every group must have", "Worst group", "Rows that fail", "Result"],
        [
            [
                each.demand,
                f"{each.achieved:.4g}" if each.guarantee == "t" else f"{each.achieved:,}",
                f"{each.failing_rows:,}",
                "met" if each.passed else "NOT MET",
            ]
            for each in findings
        ],
    )


def roles_section(result: "Result", treatments: Mapping[str, str]) -> Section:
    """`treatments` says what was done with each role's columns; "" is for those with no role."""
    groups = [(title, with_role(result, role), role) for role, title in ROLE_NAMES.items()]
    groups.append(("No role given", list(result.unassigned), ""))
    rows = [[title, ", ".join(names), treatments[role]] for title, names, role in groups if names]
    return Section("Columns", [Grid(["Role", "Columns", "Treatment"], rows, numeric_from=3)])


def assumptions_section(result: "Result", *more: str) -> Section:
    unprotected = with_role(result, "sensitive", "keep", "weight")
    items = [
        f"The attacker may know a person's {listed(with_role(result, 'quasi'), 60)}, and that the person is in the "
        "table. People who agree on all of these form a group.",
        *([f"The attacker does not already know anyone's {listed(unprotected, 60)}."] if unprotected else []),
        "Groups are counted in people, however many rows each has."
        if result.unit == "people"
        else "Each row is taken to be a different person.",
        "A blank or a * is counted as a value of its own, never as a match for other values. "
        "A missing sensitive value adds no diversity.",
        *more,
        "These figures are evidence for a reviewer. They are not a statement of legal compliance.",
    ]
    return Section("Assumptions", [Bullets(items)], "report")


def files_section(**files: object) -> Section:
    lines = [f"{title.replace('_', ' ').capitalize()}: {path}" for title, path in files.items() if path]
    return Section("Files", lines, "terminal")
