"""Counting: assess, check and the verifier."""

import json
import random
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from oracle import distance, groups, random_case, read_rows, write

import incog
from incog.recode.problem import Recoding
from incog.table import destination


@pytest.mark.parametrize("seed", range(40))
def test_assess_and_check_agree_with_the_definitions(seed):
    case = random_case(random.Random(seed))
    keywords = case.keywords()
    roles = {name: keywords[name] for name in ("quasi", "sensitive", "person") if name in keywords}
    found = groups(case.rows, case.paths)
    people = [len({row["person" if case.people else "row"] for row in group}) for group in found]
    risks = [1 / size for group, size in zip(found, people, strict=True) for _ in group]

    result = incog.assess(case.frame(), threshold=0.3, **roles)
    assert (result.rows, result.classes, result.k) == (len(case.rows), len(found), min(people))
    assert result.sample_uniques == risks.count(1)
    assert (result.risk.max, result.risk.mean) == pytest.approx((max(risks), np.mean(risks)))
    assert result.risk.rows_above_threshold == sum(risk > 0.3 for risk in risks)
    assert sum(band.rows for band in result.distribution) == len(case.rows)
    for name in ("word", "amount"):
        parts, whole = [[row[name] for row in group] for group in found], [row[name] for row in case.rows]
        assert result.sensitive[name].l == min(len(set(part) - {""}) for part in parts)
        assert result.sensitive[name].t == pytest.approx(max(distance(part, whole, name == "amount") for part in parts))

    checked = incog.check(case.frame(), k=case.k, l=case.l, t=case.t, known_rows=1, **roles)
    assert checked.passed == all(case.passes(group) for group in found)


def test_risk_matches_arx(shared):
    cases = json.loads((shared / "reference" / "arx.json").read_text())
    cases = [case for case in cases if case["kind"] == "risk" and case["config"]["dataset"] == "adult"]
    assert cases
    for case in cases:
        config, expected = case["config"], case["result"]
        result = incog.assess(shared / "data/adult/adult.csv", quasi=config["qis"], threshold=config["threshold"])
        risk = result.risk
        assert (result.classes, result.sample_uniques) == (expected["classes"], expected["sample_uniques"])
        assert [risk.share_above_threshold, risk.max, risk.min, risk.mean, risk.marketer] == pytest.approx(
            [*expected["prosecutor"].values(), expected["marketer"]]
        )


@pytest.mark.parametrize("lone", ["", "*"])
def test_a_lone_blank_or_star_is_a_class_of_one(lone):
    file = write("a.csv", f"status\nsingle\nmarried\n{lone}\nmarried\nsingle\n")
    result = incog.check(file, quasi="status", k=2)
    assert (result.passed, result.k, result.guarantees[0].failing_rows) == (False, 1, 1)


@pytest.mark.parametrize("method", ["local", "global"])
@pytest.mark.parametrize("lone", ["widow", ""])
def test_a_release_passes_when_read_literally(method, lone):
    file = write("a.csv", f"status\nsingle\nmarried\nmarried\n{lone}\nsingle\n")
    incog.anonymize(file, "out.csv", quasi="status", k=2, method=method)
    rows = read_rows("out.csv")
    assert len(rows) == 5
    assert min(map(len, groups(rows, ["status"]))) >= 2


def test_a_missing_value_is_no_wildcard():
    result = incog.assess(write("a.csv", "age,sex\n" + "30,f\n" * 5 + ",f\n"), quasi="age,sex", rows="rows.csv")
    assert (result.k, result.classes) == (1, 2)
    assert [row["class_size"] for row in read_rows("rows.csv")] == ["5"] * 5 + ["1"]
    assert Path("rows.csv").stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("other", ["", " ", "NA", "?", "null", "hiv", " HIV "])
def test_blanks_and_spellings_add_no_diversity(other):
    file = write("a.csv", f"age,disease\n30,HIV\n30,{other}\n40,flu\n40,gout\n")
    assert incog.assess(file, quasi="age", sensitive="disease").sensitive["disease"].l == 1
    assert not incog.check(file, quasi="age", sensitive="disease", k=2).passed
    assert incog.anonymize(file, quasi="age", sensitive="disease", k=2).release["age"].n_unique() == 1


@pytest.mark.parametrize("method", ["local", "global"])
@pytest.mark.parametrize("out", ["out.csv", "out.tsv", "out.parquet"])
def test_the_saved_file_has_the_figures_that_were_reported(hospital, method, out):
    roles = {"quasi": "age,sex,postcode,language", "sensitive": "diagnosis,cost"}
    result = incog.anonymize(hospital, out, k=5, t=0.45, method=method, **roles)
    again, reported = incog.assess(out, k=5, **roles).to_dict(), result.to_dict()["after"]
    assert {key: again[key] for key in reported} == reported
    checked = incog.check(out, original=hospital, k=5, t=0.45, **roles)
    assert checked.passed
    assert checked.guarantees == result.guarantees


@pytest.mark.parametrize(
    ("text", "flags", "cause"),
    [
        ("age,d\n1,a\n2,b\n3,a\n4,b\n", [], "has only 4"),
        ("age,d\n" + "1,a\n2,a\n" * 10, ["--sensitive", "d"], "2 different values of d"),
        ("age,d\n" + "1,a\n" * 20 + "2,b\n" * 4, ["--max-level", "age=0"], "level limits on age"),
        ("age,d\n" + "1,a\n2,a\n3,a\n" * 4, ["--max-level", "age=0", "--max-suppressed", 1], "level limits on age"),
        ("age,d\n" + "1,a\n" * 11, ["--person", "d"], "has only 1"),
    ],
)
@pytest.mark.parametrize("method", ["local", "global"])
def test_an_impossible_guarantee_writes_nothing(cli, tmp_path, method, text, flags, cause):
    run = cli("anonymize", write("a.csv", text), "--quasi", "age", "--k", 10, "--method", method, "--json", *flags)
    assert (run.status, run.json["verified"]) == (1, False)
    assert cause in run.err
    assert [path.name for path in tmp_path.iterdir()] == ["a.csv"]


def test_large_counts_do_not_overflow():
    table = pl.DataFrame({"group": [0, 1] * 100_000, "diagnosis": ["flu", "gout"] * 100_000})
    roles = {"quasi": "group", "sensitive": "diagnosis", "l": 1, "t": 0.2}
    result = incog.check(table, **roles)
    assert (result.passed, result.sensitive["diagnosis"].t) == (False, 0.5)
    assert incog.anonymize(table, method="global", **roles).loss == 1


def test_one_person_with_many_rows_is_not_a_crowd():
    table = pl.DataFrame({"id": ["a"] * 11 + list("bcdefghijkl"), "age": [30] * 11 + [80] * 11})
    assert incog.check(table, quasi="age", keep="id").passed
    assert not incog.check(table, quasi="age", person="id").passed
    result = incog.anonymize(table, quasi="age", person="id")
    assert (result.unit, result.after.k, result.release.columns) == ("people", 12, ["age"])


def test_check_against_the_original():
    original = write("original.csv", "name,age,d\n" + "x,1,a\ny,1,b\n" * 5 + "z,2,c\n" * 10)
    release = write("release.csv", "age,d\n" + "1,a\n1,b\n" * 5)
    roles = {"identifier": "name", "quasi": "age", "sensitive": "d", "k": 5, "t": 0.3}
    assert incog.check(release, **roles).passed
    result = incog.check(release, original=original, **roles)
    assert result.guarantees[-1].achieved == 0.5
    assert "10 rows of the original are gone" in result.problems[0]
    assert "name is an identifier" in incog.check(original, **roles).problems[0]


def test_the_verifier_stops_a_broken_search(hospital, monkeypatch, tmp_path):
    def change_nothing(problem, effort):
        return Recoding([np.zeros(problem.rows, np.uint8)] * len(problem.quasi), np.ones(problem.rows, bool))

    monkeypatch.setattr("incog.recode.local.search.recode_locally", change_nothing)
    with pytest.raises(incog.GuaranteeError, match="failed verification"):
        incog.anonymize(hospital, "out.csv", quasi="age,sex")
    assert list(tmp_path.iterdir()) == [tmp_path / hospital]


@pytest.mark.parametrize("damage", [lambda lines: lines[:-1], lambda lines: [*lines[:-1], "7,female\n"]])
def test_the_verifier_stops_a_broken_writer(hospital, monkeypatch, damage):
    honest = destination.format_to_write(Path("out.csv"))

    def damaging(table, path):
        honest.write(table, path)
        path.write_text("".join(damage(path.read_text().splitlines(keepends=True))))

    monkeypatch.setattr(destination, "format_to_write", lambda _: replace(honest, write=damaging))
    with pytest.raises(incog.GuaranteeError, match="failed verification"):
        incog.anonymize(hospital, "out.csv", quasi="age,sex", min_level={"age": 1})
    assert not Path("out.csv").exists()
