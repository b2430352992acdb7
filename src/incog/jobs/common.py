"""Steps that several jobs share."""

from pathlib import Path
from typing import Any

from incog.jobs.dataset import Dataset
from incog.jobs.results import Result
from incog.table.staging import Staging


def described(dataset: Dataset, report: Path | None) -> dict[str, Any]:
    """The fields that every result has."""
    plan, names = dataset.plan, dataset.table.names
    return {
        "source": dataset.table.source,
        "roles": {name: column.role for name, column in plan.columns.items() if name in names},
        "unassigned": tuple(name for name in names if name not in plan.columns),
        "unit": "people" if dataset.person_column else "rows",
        "report": report,
    }


def draft_report(result: Result, staging: Staging) -> None:
    if result.report:
        staging.draft(result.report).write_text(result.to_html(), encoding="utf-8")
