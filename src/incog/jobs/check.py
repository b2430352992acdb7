"""Does a file, from any tool, meet a guarantee?"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Unpack

from incog.errors import InputError, counted
from incog.jobs.common import described, draft_report
from incog.jobs.dataset import Dataset, open_dataset, optional_path
from incog.jobs.demands import guarantees_for, read_sensitive, risk_profile, suppression_limit
from incog.jobs.results import Check
from incog.plan.settings import CheckSettings
from incog.progress import announce
from incog.table.files import Data, PathName, path_of, read_table
from incog.table.model import ReadRequest, name_key
from incog.table.staging import refuse_clashes, staged
from incog.verify.verifier import literal_classes, measure

_REMOVED_FROM_RELEASES = ("identifier", "person", "household")


def check(
    data: Data,
    *,
    original: "Data | None" = None,
    plan: PathName | None = None,
    report: PathName | None = None,
    force: bool = False,
    **settings: Unpack[CheckSettings],
) -> Check:
    """Test a table, read literally, against a guarantee.

    With the `original`, t is measured from its distribution, and rows that are gone count as suppressed.
    """
    if original is None and settings.get("max_suppressed") is not None:
        raise InputError("`max_suppressed` can be checked only against the input.\nAdd --original FILE, or remove it.")
    report_file = optional_path(report)
    dataset = open_dataset(data, plan, settings, CheckSettings.__annotations__, _REMOVED_FROM_RELEASES)
    refuse_clashes([report_file], [path_of(data), path_of(original), optional_path(plan)], force)

    announce("Checking the guarantees")
    reference = None if original is None else _as_reference(original, dataset)
    sensitive = read_sensitive(reference, dataset.table) if reference else read_sensitive(dataset)
    classes = literal_classes(dataset.table, dataset.plan.named("quasi"))
    findings = tuple(measure(each, classes) for each in guarantees_for(reference or dataset, sensitive, dataset.people))
    problems = tuple(_other_problems(dataset, reference))
    result = Check(
        **vars(risk_profile(dataset.plan, classes, sensitive, dataset.people)),
        **described(dataset, report_file),
        passed=all(finding.passed for finding in findings) and not problems,
        guarantees=findings,
        problems=problems,
        original=reference.table.source if reference else None,
    )
    with staged(force) as staging:
        draft_report(result, staging)
    return result


def _as_reference(original: Data, release: Dataset) -> Dataset:
    wanted = {name_key(name): name for name in release.plan.named("sensitive")}
    table = read_table(original, ReadRequest(lambda name: name_key(name) in wanted))
    columns = {wanted[name_key(name)]: column for name, column in table.columns.items()}
    if absent := [name for name in wanted.values() if name not in columns]:
        raise InputError(f'{table.source} has no column "{absent[0]}".\nGive the table that the file was made from.')
    return Dataset(replace(table, columns=columns).under(release.plan.input.conventions), release.plan)


def _other_problems(dataset: Dataset, reference: Dataset | None) -> Iterator[str]:
    table = dataset.table
    for name in dataset.plan.named("identifier"):
        if name in table.columns and table.text(name).n_unique() > 1:
            yield f"{name} is an identifier, and it is still in the file."
    if reference:
        gone, limit = reference.table.rows - table.rows, suppression_limit(reference)
        if gone > limit:
            yield f"{counted(gone, 'row')} of the original are gone, but `max_suppressed` allows {limit:,}."
        if gone < 0:
            yield f"The file has {counted(-gone, 'row')} more than the original, and added rows hide no one."
