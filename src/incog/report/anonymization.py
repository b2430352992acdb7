"""The words for `anonymize`."""

from typing import TYPE_CHECKING

from incog.errors import counted
from incog.report.page import Bars, Grid, Page, Section, listed, percent
from incog.report.sections import assumptions_section, files_section, guarantee_grid, risk_section, roles_section

if TYPE_CHECKING:
    from incog.jobs.results import Anonymization

_TREATMENTS = {
    "quasi": "made coarser",
    **dict.fromkeys(["sensitive", "keep", "weight"], "unchanged"),
    **dict.fromkeys(["identifier", "person", "household"], "removed"),
    "": "left out",
}


def anonymization_page(result: "Anonymization") -> Page:
    total = result.before.rows
    return Page(
        f"Release of {result.source}",
        "good",
        f"Verified: every group of look-alikes has {listed([finding.demand for finding in result.guarantees], 4)}.",
        [
            f"The highest chance of picking out a known person fell from {percent(result.before.risk.max)} to "
            f"{percent(result.after.risk.max)}."
            if result.after.risk.max < result.before.risk.max
            else f"The highest chance of picking out a known person is {percent(result.after.risk.max)}.",
            f"{result.rows:,} of {counted(total, 'row')} are released, and {percent(result.loss)} of the detail in "
            "the quasi-identifiers is lost.",
        ],
        [
            risk_section({"Before": result.before, "After": result.after}),
            _loss_section(result),
            roles_section(result, _TREATMENTS),
            Section("Verification", [_how_verified(result), guarantee_grid(result.guarantees)], "report"),
            assumptions_section(
                result,
                "This is the only release of these people. Two releases can be combined to narrow a group down.",
                "A group hides which row is whose. It does not hide that a person is in the table, or what the "
                "whole group has in common.",
            ),
            files_section(release=result.out, report=result.report),
        ],
    )


def _loss_section(result: "Anonymization") -> Section:
    columns = sorted(result.columns.items(), key=lambda item: -item[1].loss)
    rows = [
        [
            name,
            column.hierarchy + (f", level {result.levels[name]} of {column.top_level}" if result.levels else ""),
            *map(percent, (column.loss, column.unchanged, column.hidden)),
        ]
        for name, column in columns
    ]
    chart = Bars(
        "Detail lost in each column: 0% if every value is exact, 100% if every value is hidden.",
        [name for name, _ in columns],
        {"Lost": [column.loss for _, column in columns]},
    )
    grid = Grid(["Column", "Hierarchy", "Lost", "Exact", "Hidden"], rows, numeric_from=2)
    return Section("What was lost", [_how_found(result), chart, grid])


def _how_found(result: "Anonymization") -> str:
    suppressed = f" {counted(result.suppressed, 'row')} had to be left out." if result.suppressed else ""
    if result.lower_bound is None:
        return "Each group was made only as coarse as its own rows needed (local recoding)." + suppressed
    proof = (
        "No other choice of levels loses less."
        if result.optimal
        else f"These are the best levels found in the time limit, but they are not proven optimal: they lose "
        f"{percent(result.weighted_loss)}, and no choice loses less than {percent(result.lower_bound)}."
    )
    return f"Each column is at one level throughout (global recoding). {proof}{suppressed}"


def _how_verified(result: "Anonymization") -> str:
    subject = "The written file was read back" if result.out else "The finished table was read"
    return f"{subject} literally, and its groups were counted again by code that shares nothing with the search."
