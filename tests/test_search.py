"""Both searches against brute force and against ARX."""

import json
import math
import random

import numpy as np
import polars as pl
import pytest
from oracle import groups, random_case, read_rows

import incog
from incog.recode.lattice import search as lattice_search
from incog.recode.lattice import snapshots

ADULT = ["sex", "age", "race", "marital-status", "education", "native-country", "workclass", "occupation"]


def assert_sound(case, result):
    released = result.release.fill_null("").to_dicts()
    truth = {row["row"]: row for row in case.rows}
    for row in released:
        source = truth[row["row"]]
        assert (row["word"], row["amount"]) == (source["word"], source["amount"])
        for name, paths in case.paths.items():
            path = paths[source[name]]
            assert row[name] in path[case.min_level.get(name, 0) : case.max_level.get(name, len(path)) + 1]
        row["person"] = source["person"]
    assert all(case.passes(group) for group in groups(released, case.paths))
    assert len({row["row"] for row in released}) == len(released) == len(case.rows) - result.suppressed
    assert result.suppressed <= case.max_suppressed * len(case.rows) + 1e-9
    assert result.weighted_loss == pytest.approx(case.loss(released))


@pytest.mark.parametrize("seed", range(150))
def test_global_finds_the_brute_force_optimum(seed, monkeypatch):
    if seed % 2:  # the devices for large inputs, on a small one
        monkeypatch.setattr(snapshots, "_WORTH_SHRINKING", 0)
        monkeypatch.setattr(lattice_search, "_SMALL_LATTICE", 0)
    case = random_case(random.Random(seed))
    best = case.best_global_loss()
    if best == math.inf:
        with pytest.raises(incog.GuaranteeError):
            incog.anonymize(case.frame(), method="global", **case.keywords())
        return
    result = incog.anonymize(case.frame(), method="global", **case.keywords())
    assert result.optimal
    assert result.weighted_loss == pytest.approx(best) == result.lower_bound
    assert_sound(case, result)


@pytest.mark.parametrize("seed", range(1000, 1150))
def test_local_is_sound_and_succeeds_whenever_global_can(seed):
    case = random_case(random.Random(seed))
    try:
        result = incog.anonymize(case.frame(), **case.keywords())
    except incog.GuaranteeError:
        assert case.best_global_loss() == math.inf
    else:
        assert_sound(case, result)


def adult(shared, **keywords):
    folder = shared / "data" / "adult"
    return incog.anonymize(folder / "adult.csv", hierarchies=folder / "adult_hierarchy_{}.csv", **keywords)


@pytest.mark.parametrize("index", range(14))
def test_arx_optima(shared, index):
    cases = [
        case
        for case in json.loads((shared / "reference" / "arx.json").read_text())
        if case["kind"] == "anonymize"
        and case["config"]["metric"].startswith("loss")
        and case["config"]["models"][0]["name"] in ("k_anonymity", "distinct_l", "t_equal")
    ]
    assert len(cases) == 14
    config, expected = cases[index]["config"], cases[index]["result"]
    demand = {"k": 1, "l": 1} | {key: value for key, value in config["models"][0].items() if key != "name"}
    result = adult(
        shared,
        quasi=config["qis"],
        sensitive=config["sensitive"],
        max_suppressed=config["suppression_limit"],
        method="global",
        **demand,
    )
    assert result.optimal
    assert result.levels == expected["levels"]
    assert (result.suppressed, result.after.classes) == (expected["suppressed"], expected["classes"])
    assert result.loss == pytest.approx(expected["score"], abs=1e-9)


def test_local_loses_less_than_arx_and_effort_helps(shared):
    hasty, usual = (adult(shared, quasi=ADULT, k=5, effort=effort) for effort in (0, 1))
    assert usual.loss <= 0.0535 < hasty.loss


def wide_table(rows, columns, values):
    return pl.DataFrame(np.random.default_rng(0).integers(values, size=(rows, columns)))


@pytest.mark.parametrize("method", ["local", "global"])
def test_seventy_columns_do_not_overflow(method):
    table = wide_table(300, 70, 40)
    table = pl.concat([table, table.with_columns(pl.col("column_69") + 1)])
    result = incog.anonymize(table, "out.csv", quasi=table.columns, k=2, method=method, max_suppressed=0)
    assert result.before.classes == 600
    assert min(map(len, groups(read_rows("out.csv"), table.columns))) >= 2
    assert result.loss < 0.02


def test_a_search_that_runs_out_of_time_says_so():
    table = wide_table(3000, 40, 30)
    result = incog.anonymize(table, quasi=table.columns, k=5, method="global", time_limit=0.3)
    assert result.optimal is False
    assert 0 <= result.lower_bound < result.loss
    assert "not proven optimal" in result.to_html()


def test_twelve_columns_on_ten_rows_are_proven():
    table = wide_table(10, 12, 50)
    assert incog.anonymize(table, quasi=table.columns, k=2, method="global").optimal


@pytest.mark.parametrize("method", ["local", "global"])
def test_the_result_does_not_depend_on_the_number_of_threads(hospital, method, monkeypatch):
    keywords = {"quasi": "age,sex,postcode,admitted", "sensitive": "diagnosis", "k": 3, "method": method, "seed": 1}
    first = incog.anonymize(hospital, **keywords)
    for module in ("threads", "recode.lattice.survey", "recode.lattice.search", "recode.local.splitting"):
        monkeypatch.setattr(f"incog.{module}.WORKERS", 5)
    assert incog.anonymize(hospital, **keywords).release.equals(first.release)


@pytest.mark.parametrize("method", ["local", "global"])
def test_importance_spares_a_column(hospital, method):
    keywords = {"quasi": "age,postcode,admitted", "method": method}
    plain, spared = (incog.anonymize(hospital, importance={"age": weight}, **keywords) for weight in (1, 20))
    assert spared.columns["age"].loss < plain.columns["age"].loss / 2
