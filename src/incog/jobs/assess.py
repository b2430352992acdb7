"""How identifiable are these people?"""

from typing import Unpack

import polars as pl

from incog.errors import InputError
from incog.jobs.common import described, draft_report
from incog.jobs.dataset import optional_path
from incog.jobs.demands import people_in
from incog.jobs.examination import headline, linked_risks, profiles_of
from incog.jobs.opening import Tables, open_bundle
from incog.jobs.results import Assessment
from incog.plan.settings import AssessSettings
from incog.progress import announce
from incog.table.files import Data, PathName, format_to_write
from incog.table.model import ReadRequest, from_frame
from incog.table.staging import refuse_clashes, staged


def assess(
    data: "Data | Tables",
    *,
    plan: PathName | None = None,
    rows: PathName | None = None,
    report: PathName | None = None,
    force: bool = False,
    **settings: Unpack[AssessSettings],
) -> Assessment:
    """Measure the re-identification risk of a table.

    `rows` names a file for each row's class size and risk, in input order. Only its owner can read it.
    """
    rows_file, report_file = optional_path(rows), optional_path(report)
    rows_format = format_to_write(rows_file) if rows_file else None
    bundle = open_bundle(data, plan, settings, AssessSettings.__annotations__)
    refuse_clashes([rows_file, report_file], bundle.inputs, force)
    if rows_file and bundle.holds_several:
        raise InputError("`rows` applies to one table.\nAssess the table whose rows you want on its own.")

    announce("Measuring the risk")
    profiles = profiles_of(bundle)
    result = Assessment(
        **vars(profiles[headline(profiles)]),
        **described(bundle, report_file),
        tables=profiles if bundle.holds_several else {},
        linked=linked_risks(bundle),
        rows_file=rows_file,
    )
    with staged(force) as staging:
        if rows_file and rows_format:
            dataset = bundle.datasets[""]
            sizes = people_in(dataset.classes, dataset.people)[dataset.classes]
            frame = pl.DataFrame({"class_size": sizes, "risk": 1 / sizes})
            rows_format.write(from_frame(frame, "rows", ReadRequest()), staging.draft(rows_file, private=True))
        draft_report(result, staging)
    return result
