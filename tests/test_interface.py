"""The command line, the summary and the report."""

import dataclasses
import re
import subprocess
import sys
import time
from pathlib import Path

import polars as pl
import pytest
from conftest import ROOT
from oracle import covers, read_rows

import incog
from incog.cli import progress as display
from incog.progress import announce


def test_the_example_runs_and_every_cell_covers_its_value(cli, hospital):
    plan = ROOT / "examples" / "hospital.toml"
    run = cli("anonymize", hospital, "--plan", plan, "--keep", "mrn")
    assert run.status == 0
    assert run.out.startswith("Verified: every group of look-alikes has at least 11 people")
    truth = {row["mrn"]: row for row in read_rows(hospital)}
    released = read_rows("hospital.anonymized.csv")
    assert len(released) == 600
    for row in released:
        assert all(covers(label, truth[row["mrn"]][name]) or "(rare)" in label for name, label in row.items())
    assert Path("hospital.anonymized.report.html").is_file()


def test_json_keys_and_exit_status(cli, hospital):
    assessed = cli("assess", hospital, "--quasi", "age,sex", "--json")
    assert {"rows", "classes", "k", "sample_uniques"} <= assessed.json.keys()
    assert {"max", "mean"} <= assessed.json["risk"].keys()
    made = cli(
        "anonymize", hospital, "--quasi", "age,sex", "--method", "global", "--out", "o.csv", "--no-report", "--json"
    )
    assert {"verified", "loss", "suppressed", "levels", "optimal"} <= made.json.keys()
    assert list(Path().glob("*.html")) == []
    for file, status in (("o.csv", 0), (hospital, 1)):
        checked = cli("check", file, "--quasi", "age,sex", "--json")
        assert (checked.status, checked.json["passed"]) == (status, status == 0)
    absent = cli("assess", "absent.csv", "--quasi", "age", "--json")
    assert (absent.status, list(absent.json)) == (2, ["error"])
    assert cli("assess", hospital, "--quasi", "age", "--effort", 2).status == 2


def test_the_report_is_self_contained_inert_and_free_of_values(cli):
    name = "<b>x</b>[red]\x1b[2J"
    values = {name: [987654321, *range(29)], "town": ["Zebulon"] + ["Ayr"] * 29, "d": ["Quuxitis", "a", "b"] * 10}
    pl.DataFrame(values).write_csv("a.csv")
    roles = ["--quasi", name, "--quasi", "town", "--sensitive", "d"]
    for command, *more in (["anonymize", "--seed", 424242], ["assess"], ["check"]):
        run = cli(command, "a.csv", *roles, *more, "--report", f"{command}.html")
        page = Path(f"{command}.html").read_text()
        assert "&lt;b&gt;x&lt;/b&gt;" in page
        assert not re.search(r"<b>|<script|https?:|src=|href=|Zebulon|Quuxitis|987654321|424242|\bnan\b", page)
        assert page.index('class="verdict') < page.index("<svg") < page.index("Assumptions")
        assert "[red]" in run.out
        assert "\x1b" not in run.out
    assert "Zebulon" not in Path("a.anonymized.csv").read_text()


def test_results_are_frozen_and_have_a_notebook_view(hospital):
    for job in (incog.assess, incog.anonymize, incog.check):
        result = job(hospital, quasi="age")
        assert "<table>" in result._repr_html_()
        with pytest.raises(dataclasses.FrozenInstanceError):
            result.rows = 0


def test_long_work_shows_progress(monkeypatch, capsys):
    monkeypatch.setattr(display, "_QUIET_SECONDS", 0)
    shown = ""
    with display.showing_progress():
        announce("Pondering", 0.5)
        for _ in range(1000):
            if "Pondering... 50%" in (shown := shown + capsys.readouterr().err):
                break
            time.sleep(0.01)
    assert "Pondering... 50%" in shown


@pytest.mark.parametrize(
    ("arguments", "unneeded"), [(["--version"], "polars"), (["check", "hospital.csv", "--quasi", "sex"], "numba")]
)
def test_commands_load_only_what_they_need(hospital, arguments, unneeded):
    command = [sys.executable, "-X", "importtime", "-m", "incog", *arguments]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "typer" in imports
    assert unneeded not in imports
