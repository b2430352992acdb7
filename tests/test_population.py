"""Risk in the population: against ARX, sdcMicro, simulation and populations that are known."""

import json
import sys

import numpy as np
import polars as pl
import pytest
from conftest import ROOT
from make_hospital import make_hospital
from oracle import read_rows, write
from scipy import stats

import incog
from incog.risk.population import classical, loglinear
from incog.risk.population.resampling import resampled_sizes
from incog.risk.population.sample import expected_inverse, simple_sample

sys.path.insert(0, str(ROOT / "studies"))
KEYS = ["age", "sex", "postcode", "language"]


def reference(shared, tool):
    return json.loads((shared / "reference" / f"{tool}.json").read_text())


@pytest.mark.parametrize("index", range(9))
def test_arx_risks(shared, index):
    case = [each for each in reference(shared, "arx") if each["kind"] == "risk"][index]
    config, expected, folder = case["config"], case["result"], shared / "data" / "adult"
    settings = {"quasi": config["qis"], "threshold": config["threshold"], "analyses": "none"}
    if config["dataset"] == "adult":
        result = incog.assess(folder / "adult.csv", population=config["population_size"], **settings)
    else:
        result = incog.assess(folder / "adult_subset.csv", population_table=folder / "adult.csv", **settings)
        journalist, marketer = result.population.journalist, result.population.marketer.estimate
        assert [journalist.share_above_threshold, journalist.max, journalist.min, marketer, marketer] == pytest.approx(
            [*expected["journalist"].values(), expected["marketer"]]
        )
        assert [result.risk.share_above_threshold, result.risk.max, result.risk.min, result.risk.mean] == pytest.approx(
            list(expected["prosecutor"].values())
        )
    for name in ("pitman", "zayatz", "dankar"):
        assert result.population.estimators[name].in_population == pytest.approx(
            expected["population_uniques"][name], rel=1e-4
        )


@pytest.mark.parametrize("name", ["risk_testdata", "risk_testdata_missing_alpha1", "risk_testdata_varweights"])
def test_sdcmicro_risks(shared, name):
    case = next(each for each in reference(shared, "sdcmicro") if each["id"] == name)
    config, expected = case["config"], case["results"]
    roles = {"quasi": config["keys"], "weight": config["weight"], "household": config["household"]}
    result = incog.assess(shared / "data" / config["data"], wildcards=True, k=3, rows="rows.csv", **roles)
    rows, individual, household = pl.read_csv("rows.csv")[:20], result.weighted.individual, result.weighted.household
    assert rows["wildcard_class_size"].to_list() == expected["first20"]["fk"]
    assert rows["weighted_risk"].to_list() == pytest.approx(expected["first20"]["risk"])
    assert rows["household_risk"].to_list() == pytest.approx(expected["first20"]["hier_risk"])
    totals = expected["global"]
    assert (individual.max, individual.mean, individual.expected_matches) == pytest.approx(
        (expected["max_risk"], totals["risk"], totals["risk_ER"])
    )
    assert (household.mean, household.expected_matches) == pytest.approx((totals["hier_risk"], totals["hier_risk_ER"]))
    assert (result.wildcards.sample_uniques, result.wildcards.rows_under_k) == (
        expected["violations"]["k2"],
        expected["violations"]["k3"],
    )


def test_snb_recovers_a_population_that_follows_its_model(monkeypatch):
    random = np.random.default_rng(0)
    population = 1 + random.negative_binomial(0.8, 0.2, 400_000)
    sizes = random.binomial(population, 0.3)
    monkeypatch.setattr(classical, "_classes_in_population", lambda *_: len(population))
    estimate = classical.slide_negative_binomial(sizes[sizes > 0], population.sum())
    assert estimate == pytest.approx((population == 1).sum(), rel=0.05)


@pytest.mark.parametrize("ages", [range(40), [1, 2, 3] * 10])
def test_an_estimator_that_fails_says_so(ages):
    result = incog.assess(pl.DataFrame({"age": ages}), quasi="age", population=1000)
    assert result.population.estimators["pitman"].failure
    for each in result.population.estimators.values():
        assert (each.in_file is None) == bool(each.failure)
        assert each.in_file != 0
    assert "no estimate" in result.to_html()


def test_expected_inverse_is_the_poisson_mean():
    unseen = np.arange(400)
    for size in (1, 2, 5):
        for mean in (0.0, 0.3, 2.0, 40.0):
            exact = (stats.poisson.pmf(unseen, mean) / (size + unseen)).sum()
            assert expected_inverse(np.array([size]), np.array([mean]))[0] == pytest.approx(exact, rel=0.02)


@pytest.mark.parametrize("is_dependent", [False, True])
def test_loglinear_adds_the_interaction_that_is_there(is_dependent):
    random = np.random.default_rng(1)
    columns = [random.integers(size, size=4000) for size in (40, 40, 12, 6)]
    if is_dependent:
        columns[1] = (columns[0] + random.integers(5, size=4000)) % 40
    sample, _ = simple_sample(columns, [False] * 4, 40_000)
    model = loglinear.fit_loglinear(sample)
    assert model.interactions == ((0, 1),) * is_dependent
    shares = [np.bincount(column)[values] / 4000 for column, values in zip(columns, sample.values, strict=True)]
    if is_dependent:
        shares[:2] = [np.bincount(columns[0] * 40 + columns[1])[sample.values[0] * 40 + sample.values[1]] / 4000]
    assert model.population_rates == pytest.approx(40_000 * np.prod(shares, axis=0))


def test_resampling_is_the_rounded_mean_count():
    larger = np.repeat([0, 1, 2, 3], [1, 4, 40, 955])
    random = np.random.default_rng(0)
    assert resampled_sizes(larger, random).tolist() == [1, 4, 40, 955]
    assert resampled_sizes(larger, random, samples=4000, rows=250)[:3].tolist() == [0, 1, 10]
    assert resampled_sizes(larger, random, samples=4000, rows=250, skip_absent=True)[0] == 1


@pytest.fixture(scope="module")
def everyone():
    table = make_hospital(20_000, seed=3).select(KEYS)
    return table.with_columns(F=pl.len().over(KEYS))


@pytest.mark.parametrize("fraction", [0.05, 0.25])
def test_our_estimate_on_a_known_population(everyone, fraction):
    sample = everyone.sample(fraction=fraction, seed=1)
    result = incog.assess(sample, quasi=KEYS, population=len(everyone), rows="rows.csv", analyses="loglinear")
    rows, truth, uniques = pl.read_csv("rows.csv"), sample["F"] == 1, result.population_uniques
    assert uniques.low <= truth.sum() <= uniques.high < 2 * uniques.low
    assert uniques.estimate == pytest.approx(truth.sum(), rel=0.12)
    assert uniques.estimate == pytest.approx(rows["p_population_unique"].sum())
    assert result.population.marketer.low <= (1 / sample["F"]).mean() <= result.population.marketer.high
    assert (rows["p_population_unique"].filter(rows["class_size"] > 1) == 0).all()
    assert (rows["p_population_unique"] <= rows["journalist_risk"]).all()
    assert (rows["journalist_risk"] <= rows["risk"]).all()
    likely = rows["p_population_unique"] > 0.5
    assert truth.filter(likely).mean() == pytest.approx(rows["p_population_unique"].filter(likely).mean(), abs=0.08)
    assert result == incog.assess(
        sample, quasi=KEYS, population=len(everyone), rows="rows.csv", analyses="loglinear", force=True
    )


def test_weights_tell_heavily_sampled_people_from_the_rest(everyone):
    chance = np.where(everyone["sex"] == "female", 0.5, 0.05)
    sample = everyone.with_columns(weight=1 / chance).filter(np.random.default_rng(0).random(len(chance)) < chance)
    incog.assess(sample, quasi=KEYS, weight="weight", rows="rows.csv")
    sample = sample.with_columns(pl.read_csv("rows.csv")["p_population_unique"])
    for _, part in sample.group_by("sex"):
        assert part["p_population_unique"].sum() == pytest.approx((part["F"] == 1).sum(), rel=0.2)


def test_weights_that_have_nothing_to_do_with_the_keys_do_not_inflate_the_estimate(everyone):
    random = np.random.default_rng(0)
    chance = random.choice([0.02, 0.3], len(everyone))
    sample = everyone.with_columns(weight=1 / chance).filter(random.random(len(chance)) < chance)
    estimate = incog.assess(sample, quasi=KEYS, weight="weight").population_uniques.estimate
    assert estimate == pytest.approx((sample["F"] == 1).sum(), rel=0.15)


def test_a_population_table_is_exact_whatever_its_spelling(everyone):
    sample = everyone.sample(500, seed=2)
    shouted = everyone.select(pl.col(KEYS).cast(pl.String).str.to_uppercase().name.to_uppercase())
    result = incog.assess(sample, quasi=KEYS, population_table=shouted, rows="rows.csv")
    assert pl.read_csv("rows.csv")["journalist_risk"].to_list() == pytest.approx((1 / sample["F"]).to_list())
    assert set(vars(result.population_uniques).values()) == {(sample["F"] == 1).sum()}


def test_a_file_that_is_the_whole_population(everyone):
    result = incog.assess(everyone[:900], quasi=KEYS, population=900)
    assert list(vars(result.population_uniques).values()) == pytest.approx([result.sample_uniques] * 3)
    assert result.population.marketer.estimate == pytest.approx(result.risk.marketer)


def test_rows_of_one_person_count_once(everyone):
    once = everyone[:700].with_row_index("id")
    single, double = (
        incog.assess(each, quasi=KEYS, person="id", population=9000) for each in (once, pl.concat([once, once]))
    )
    assert double.population_uniques == single.population_uniques


@pytest.mark.parametrize(
    "table",
    [
        {"a": [1]},
        {"a": [1, 1], "b": ["x", "x"]},
        {"weight": range(300), "^a.*$": range(300), "*": [None, "x"] * 150},
        {f"c{column}": np.random.default_rng(column).integers(3, size=200) for column in range(70)},
    ],
)
@pytest.mark.parametrize("population", [300, 10**10])
def test_odd_tables_give_numbers_in_range(cli, table, population):
    pl.DataFrame(table).write_parquet("a.parquet")
    flags = [part for name in table for part in ("--quasi", name)]
    figures = cli("assess", "a.parquet", *flags, "--population", population, "--json", "--report", "a.html").json
    uniques, marketer = figures["population_uniques"], figures["population"]["marketer"]
    assert 0 <= uniques["low"] <= uniques["estimate"] <= uniques["high"] <= figures["sample_uniques"]
    assert 0 <= marketer["low"] <= marketer["estimate"] <= marketer["high"] <= 1


def test_every_analysis_reaches_the_json_the_summary_and_the_report(cli, hospital):
    flags = [
        "assess",
        hospital,
        "--quasi",
        "age,sex,language",
        "--sensitive",
        "diagnosis",
        "--population",
        6000,
        "--analyses",
        "all",
        "--wildcards",
    ]
    figures = cli(*flags, "--json", "--rows", "rows.csv").json
    assert list(figures["analyses"]) == ["columns", "groups", "suda", "information", "isolation", "disclosure"]
    assert {"suda_score", "wildcard_class_size"} <= read_rows("rows.csv")[0].keys()
    assert "Log-linear" in cli(*flags, "--report", "a.html").out
    sections = hospital.with_name("a.html").read_text().split("<h2>")[1:-2]
    assert len(sections) == 9
    assert [section[:30] for section in sections if "<svg" not in section] == []
    assert cli("assess", hospital, "--json").json["population_uniques"] is None


@pytest.mark.parametrize(
    ("weights", "flags", "message"),
    [
        ("2,0.5,3", [], 'line 3: the weight w is "0.5", but a person stands for at least themselves'),
        ("2,,3", [], 'line 3: the weight w is "", not a number above 0'),
        ("2,3,heavy", [], 'line 4: the weight w is "heavy"'),
        ("2,-3,3", ["--population", 50], "not a number above 0"),
        ("1,1,100", ["--population", 10], "under 1 once scaled"),
        (None, ["--population", 2], "already holds 3 people"),
        (
            None,
            ["--population-table", "everyone.csv"],
            "line 4: everyone.csv has 0 people like this row, and the file has 1",
        ),
        (None, ["--population-table", "other.csv"], 'no column "age"'),
        (None, ["--population-table", "a.csv", "--population", 9], "already gives"),
        (None, ["--analyses", "loglinear"], "needs the population"),
        (None, ["--analyses", "sudo"], "suda"),
    ],
)
def test_bad_input(cli, weights, flags, message):
    write(
        "a.csv", "age,w\n" + "".join(f"{age},{weight}\n" for age, weight in enumerate((weights or "1,1,1").split(",")))
    )
    write("everyone.csv", "age\n0\n1\n1\n7\n")
    write("other.csv", "height\n1\n")
    run = cli("assess", "a.csv", "--quasi", "age", *["--weight", "w"] * bool(weights), *flags)
    assert run.status == 2
    assert message in run.err


def test_normalised_weights_are_scaled_to_the_population():
    result = incog.assess(pl.DataFrame({"age": [1, 2], "w": [0.5, 1.5]}), quasi="age", weight="w", population=8)
    assert result.weighted.individual.by_row == pytest.approx([np.log(2), np.log(6) / 5])


def test_the_study_runs_and_ours_beats_the_published_estimators(shared):
    from populations import load
    from uniqueness import scores

    rows = [each for seed in range(3) for each in scores(load("adult", shared), 7, 0.05, seed)]
    error = (pl.col("count") / pl.col("truth") - 1).abs().mean()
    means = pl.DataFrame(rows, infer_schema_length=None).group_by("estimator").agg(error, pl.col("auc", "f1").mean())
    means = means.filter(pl.col("estimator") != "(true total)")
    assert means.sort("count", nulls_last=True)["estimator"][0] == "incog"
    assert means.sort("auc", descending=True, nulls_last=True)["estimator"][0] == "incog"
