"""What is the most useful version that I may share?"""

import hashlib
from pathlib import Path
from typing import Unpack

import numpy as np

from incog.arrays import Ints
from incog.errors import GuaranteeError
from incog.jobs.common import described, draft_report
from incog.jobs.dataset import Dataset, open_dataset, optional_path
from incog.jobs.demands import guarantees_for, read_sensitive, risk_profile, suppression_limit
from incog.jobs.generalise import column_losses, pose_problem, released_table, search, warm_up
from incog.jobs.results import Anonymization
from incog.plan.settings import AnonymizeSettings
from incog.progress import announce
from incog.risk.profile import Profile
from incog.table.destination import Destination, destination_of
from incog.table.files import Data, PathName, path_of
from incog.table.model import Table
from incog.table.staging import refuse_clashes, staged
from incog.verify.verifier import Finding, literal_classes, measure


def anonymize(
    data: Data,
    out: PathName | None = None,
    *,
    plan: PathName | None = None,
    report: PathName | bool = True,
    force: bool = False,
    seed: int | None = None,
    **settings: Unpack[AnonymizeSettings],
) -> Anonymization:
    """Generalise a table until it meets the guarantees, then verify it.

    The release is in the result, and in the file `out` if one is named. The report goes beside that file,
    unless `report` is False or another path. `seed` makes the shuffled order of the rows repeatable.
    """
    destination = destination_of(out, holds_several=False) if out else None
    report_file = _report_file(report, destination)
    warm_up()
    dataset = open_dataset(data, plan, settings, AnonymizeSettings.__annotations__)
    inputs = [path_of(data), optional_path(plan), *dataset.hierarchy_files]
    refuse_clashes([*(destination.files({"": dataset.table}) if destination else []), report_file], inputs, force)

    announce("Preparing the columns")
    sensitive = read_sensitive(dataset)
    guarantees = guarantees_for(dataset, sensitive, dataset.people)
    problem = pose_problem(dataset, guarantees)
    before = risk_profile(dataset.plan, dataset.classes, sensitive, dataset.people)
    recoding, search_seconds = search(dataset, problem, guarantees)

    announce("Writing and verifying the release")
    order = _shuffled(np.flatnonzero(recoding.kept), dataset, seed)
    release = released_table(dataset, problem, recoding, order)
    losses = column_losses(problem, recoding)
    proof = recoding.proof
    with staged(force) as staging:
        written = destination.write({"": release}, staging)[""] if destination else release
        findings, after = _verify(dataset, release, written, order)
        result = Anonymization(
            **described(dataset, report_file),
            verified=all(finding.passed for finding in findings),
            method=dataset.plan.method.name,
            out=str(destination) if destination else None,
            rows=release.rows,
            suppressed=dataset.table.rows - release.rows,
            loss=float(np.mean([column.loss for column in losses.values()])),
            weighted_loss=float(problem.weights @ [column.loss for column in losses.values()]),
            levels=dict(zip(losses, proof.levels, strict=True)) if proof else None,
            optimal=proof.optimal if proof else None,
            lower_bound=proof.lower_bound if proof else None,
            columns=losses,
            guarantees=findings,
            before=before,
            after=after,
            search_seconds=search_seconds,
            _release=release,
        )
        draft_report(result, staging)
    return result


def _report_file(report: PathName | bool, destination: Destination | None) -> Path | None:
    if isinstance(report, bool) or report is None:
        return destination.report_file if report and destination else None
    return Path(report)


def _shuffled(rows: Ints, dataset: Dataset, seed: int | None) -> Ints:
    """A seed is mixed with the raw data, so that guessing the seed does not undo the shuffle."""
    if seed is None:
        return np.random.default_rng().permutation(rows)
    digest = hashlib.sha256(str(seed).encode())
    for quasi in dataset.quasi.values():
        digest.update(quasi.column.codes.astype("<u4").data)
    return np.random.default_rng(int.from_bytes(digest.digest())).permutation(rows)


def _verify(dataset: Dataset, release: Table, written: Table, order: Ints) -> tuple[tuple[Finding, ...], Profile]:
    """Raises unless the written table is the whole release and meets every guarantee."""
    failures = []
    if (written.rows, len(written.names)) != (release.rows, len(release.names)):
        failures.append(f"it has {written.rows:,} rows of {len(written.names)} columns, not what was written")
    elif dataset.table.rows - written.rows > suppression_limit(dataset):
        failures.append("too many rows are suppressed")
    else:
        written = written.renamed(release.names)
        people = None if dataset.people is None else dataset.people[order]
        sensitive = read_sensitive(dataset, written)
        classes = literal_classes(written, dataset.plan.named("quasi"))
        findings = tuple(measure(each, classes) for each in guarantees_for(dataset, sensitive, people))
        failures += [f"not every group has {finding.demand}" for finding in findings if not finding.passed]
    if failures:
        raise GuaranteeError(
            f"The release failed verification, so nothing was written: {'; '.join(failures)}.\n"
            "This is a fault in incog. Please report it, and try another method or format meanwhile."
        )
    return findings, risk_profile(dataset.plan, classes, sensitive, people)
