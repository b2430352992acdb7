"""How identifiable are these people?"""

from typing import Unpack

import polars as pl

from incog.jobs.common import described, draft_report
from incog.jobs.dataset import open_dataset, optional_path
from incog.jobs.demands import people_in, read_sensitive, risk_profile
from incog.jobs.results import Assessment
from incog.plan.settings import AssessSettings
from incog.progress import announce
from incog.table.files import Data, PathName, format_to_write, path_of
from incog.table.model import ReadRequest, from_frame
from incog.table.staging import refuse_clashes, staged


def assess(
    data: Data,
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
    dataset = open_dataset(data, plan, settings, AssessSettings.__annotations__)
    refuse_clashes([rows_file, report_file], [path_of(data), optional_path(plan), *dataset.hierarchy_files], force)

    announce("Measuring the risk")
    classes = dataset.classes
    profile = risk_profile(dataset.plan, classes, read_sensitive(dataset), dataset.people)
    result = Assessment(**vars(profile), **described(dataset, report_file), rows_file=rows_file)

    with staged(force) as staging:
        if rows_file and rows_format:
            sizes = people_in(classes, dataset.people)[classes]
            frame = pl.DataFrame({"class_size": sizes, "risk": 1 / sizes})
            rows_format.write(from_frame(frame, "rows", ReadRequest()), staging.draft(rows_file, private=True))
        draft_report(result, staging)
    return result
