"""What is each column? Drafts a plan for a person to correct."""

from pathlib import Path
from typing import Unpack

from incog.jobs.common import described, draft_report
from incog.jobs.dataset import optional_path
from incog.jobs.opening import Tables, open_bundle
from incog.jobs.results import DraftPlan
from incog.plan.settings import InitSettings
from incog.plan.writing import as_toml
from incog.table.files import Data, PathName
from incog.table.staging import refuse_clashes, staged


def init(
    data: "Data | Tables",
    out: PathName | None = None,
    *,
    plan: PathName | None = None,
    report: PathName | None = None,
    force: bool = False,
    **settings: Unpack[InitSettings],
) -> DraftPlan:
    """Detect the columns' roles. The commented plan is in the result, and in the file `out` if one is named."""
    out_file, report_file = optional_path(out), optional_path(report)
    bundle = open_bundle(data, plan, settings, InitSettings.__annotations__)
    refuse_clashes([out_file, report_file], bundle.inputs, force)
    text = as_toml(bundle.plan, bundle.headers, bundle.reasons, out_file.parent if out_file else Path())
    result = DraftPlan(**described(bundle, report_file), plan=text, out=out_file)
    with staged(force) as staging:
        if out_file:
            staging.draft(out_file).write_text(text, encoding="utf-8")
        draft_report(result, staging)
    return result
