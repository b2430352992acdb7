import json
import subprocess
import sys
from collections import Counter
from datetime import date, timedelta
from itertools import combinations
from math import factorial

import numpy as np
import polars as pl
import pytest
from coded_tables import TABLES, crowds, matches, sdcmicro, seeded, some_people
from pytest import approx

from incog.errors import InputError
from incog.jobs.analyses import ANALYSES
from incog.jobs.opening import open_bundle
from incog.jobs.results import _plain
from incog.plan.settings import AssessSettings
from incog.progress import listening
from incog.report.analyses import SECTIONS
from incog.report.html import document
from incog.report.page import Bars, Page
from incog.risk import wildcards
from incog.risk.columns import column_risk
from incog.risk.suda import suda
from incog.risk.wildcards import wildcard_counts

each_table = pytest.mark.parametrize("columns", TABLES.values(), ids=TABLES)
either_unit = pytest.mark.parametrize("by_person", [False, True])


def dataset_of(frame, **settings):
    return open_bundle(pl.DataFrame(frame), None, settings, AssessSettings.__annotations__).datasets[""]


def subsets(names, largest):
    return [each for size in range(1, largest + 1) for each in combinations(names, size)]


@pytest.mark.parametrize("case", ["suda_adult", "suda_testdata"])
def test_suda_matches_sdcmicro(shared, case):
    config, expected, table = sdcmicro(shared, case)
    result = suda({name: table[name].codes for name in config["keys"]}, sampling_fraction=config["DisFraction"])
    first = np.flatnonzero(result.scores)[:20]
    assert result.scores[:20].tolist() == expected["first20"]
    assert {"row_1based": (first + 1).tolist(), "score": result.scores[first].tolist()} == expected["first20_nonzero"]
    assert (result.total_score, result.max_score) == (expected["total"], expected["max"])
    assert result.scored_rows == expected["nonzero"]
    # sdcMicro computes part of DIS in single precision.
    assert result.dis.scores[:20] == approx(expected["first20_dis"], rel=1e-6)
    assert result.dis.total == approx(expected["dis_total"], rel=1e-6)
    shares = {name: 100 * share for name, share in result.contributions.items()}
    assert shares == approx(expected["attribute_contributions_pct"], rel=1e-9)


def check_suda(result, columns, people):
    unique = {each: crowds(columns, each, people) == 1 for each in subsets(columns, result.largest_size)}
    scores, smallest, found = np.zeros(result.rows), np.zeros(result.rows), Counter()
    for names, rows in unique.items():
        for part in subsets(names, len(names) - 1):
            rows = rows & ~unique[part]
        scores += rows * float(factorial(len(columns) - len(names)))
        smallest[rows & (smallest == 0)] = len(names)
        found[names] = int(rows.sum())
    assert result.scores == approx(scores)
    assert result.smallest_set.tolist() == smallest.tolist()
    assert result.unique_rows == (crowds(columns, columns, people) == 1).sum()
    for each in result.by_size:
        assert each.sets == sum(count for names, count in found.items() if len(names) == each.size)
    assert [each.rows for each in result.commonest_sets] == [count for _, count in (+found).most_common(10)]
    assert all(found[each.columns] == each.rows for each in result.commonest_sets)


@each_table
@either_unit
def test_suda_matches_brute_force(columns, by_person):
    people = some_people(columns) if by_person else None
    result = suda(columns, people)
    assert result.complete
    check_suda(result, columns, people)


def test_suda_scores_rows_in_every_block_of_a_long_table():
    columns = seeded(0, 50_000, (200, 150, 40))
    result = suda(columns)
    assert result.unique_rows > 512 * 64
    check_suda(result, columns, None)


def test_suda_bounds_itself_on_70_columns_and_says_so():
    columns, heard = seeded(1, 40, (3, 4) * 35), []
    with listening(lambda activity, share: heard.append(share)):
        result = suda(columns)
    assert (result.largest_size, result.complete, result.dis) == (3, False, None)
    assert max(share or 0 for share in heard) > 0.9
    assert "up to 3 columns" in SECTIONS["suda"](result).blocks[-1]
    check_suda(suda(columns, largest_size=2), columns, None)


def test_suda_refuses_more_columns_than_its_scores_can_hold():
    with pytest.raises(InputError, match="at most 150"):
        suda(seeded(0, 5, (2,) * 200))


def test_wildcard_counts_match_sdcmicro(shared):
    config, expected, table = sdcmicro(shared, "risk_testdata_missing_alpha1")
    keys, weight = [table[name] for name in config["keys"]], table[config["weight"]]
    weights = weight.values.cast(pl.Float64).to_numpy()[weight.codes]
    counts = wildcard_counts([key.codes for key in keys], [key.missing_code for key in keys], weights)
    for name, figures in zip(("fk", "Fk"), counts, strict=True):
        assert figures[:20].tolist() == expected["first20"][name]
        assert figures.sum() == expected[f"{name}_sum"]
        summary = np.insert(np.quantile(figures, [0, 0.25, 0.5, 0.75, 1]), 3, figures.mean())
        assert summary == approx(list(expected[f"{name}_summary"].values()))
    assert {f"k{k}": (counts[0] < k).sum() for k in (2, 3, 5)} == expected["violations"]


@pytest.mark.parametrize("columns", [*TABLES.values(), seeded(9, 80, (2,) * 70), {"byte": np.arange(256, dtype="u1")}])
@pytest.mark.parametrize("cycle", [(-1,), (0,), (1, -1, 0)])
@pytest.mark.parametrize("most_entries", [400, 1 << 18])
def test_wildcard_counts_match_brute_force(columns, cycle, most_entries, monkeypatch):
    monkeypatch.setattr(wildcards, "_MOST_ENTRIES", most_entries)
    cells = np.column_stack(list(columns.values())).astype(int)
    missing = np.resize(cycle, len(columns))
    is_blank = cells == missing
    agree = ((cells[:, None] == cells) | is_blank[:, None] | is_blank).all(axis=2)
    weights = np.random.default_rng(0).uniform(1, 50, len(cells))
    counts, weighted = wildcard_counts(list(columns.values()), missing.tolist(), weights)
    assert counts.tolist() == agree.sum(axis=1).tolist()
    assert weighted == approx(agree @ weights)
    assert wildcard_counts(list(columns.values()), missing.tolist(), None)[1].tolist() == counts.tolist()


def exposure(columns, names, people):
    sizes = crowds(columns, names, people)
    rows = len(sizes)
    groups = matches(columns, names, rows)
    same = sum(len(each) - 1 for each in groups)
    return {
        "risk": (1 / sizes).mean(),
        "unique": (sizes == 1).mean(),
        "distinction": len({each[0] for each in groups}) / rows,
        "separation": 1 - same / (rows * (rows - 1)) if rows > 1 else 1,
    }


@each_table
@either_unit
def test_column_risk_matches_brute_force(columns, by_person):
    people = some_people(columns) if by_person else None
    result = column_risk(columns, people)
    truth = {each: exposure(columns, each, people) for each in [(), *subsets(columns, len(columns))]}
    for name, each in result.contributions.items():
        assert vars(each.alone) == approx(truth[(name,)])
        assert vars(each.left_out) == approx(truth[tuple(other for other in columns if other != name)])
    assert [each.size for each in result.knowledge] == list(range(1, len(columns) + 1))
    for each in result.knowledge:
        risks = [figures["risk"] for names, figures in truth.items() if len(names) == each.size]
        assert vars(each.worst) == approx(truth[each.worst_columns])
        assert each.worst.risk == approx(max(risks))
        assert min(risks) - 1e-12 <= each.typical_low <= each.typical_risk <= each.typical_high <= each.worst.risk
    for each in result.key_sets:
        enough = [names for names, figures in truth.items() if names and figures[each.measure] >= each.target]
        assert each.columns in enough
        assert len(each.columns) == len(enough[0])


def test_the_telling_pair_is_found_among_70_columns():
    columns = {**seeded(2, 900, (3,) * 68), "street": np.arange(900) // 30, "house": np.arange(900) % 30}
    result = column_risk(columns)
    assert [each.columns for each in result.key_sets] == [("street", "house")] * 5
    assert result.knowledge[1].typical_risk < 0.1
    assert not result.exhaustive
    assert result.sets_measured < 3_000


def test_worst_groups_are_measured_and_small_ones_stay_unnamed():
    jobs = ["clerk"] * 100 + ["diver"] * 12 + ["astronaut"] * 10
    frame = {"job": jobs, "town": ["Ash"] * 100 + [f"t{chr(97 + row // 2)}" for row in range(12)] + list("ABCDEFGHIJ")}
    result = ANALYSES["groups"](dataset_of(frame, quasi=list(frame), k=2), 0)
    assert [vars(each) for each in result.groups] == [
        {"column": "job", "label": "diver", "people": 12, "risk": 0.5, "unique": 0}
    ]
    assert result.risk == approx(17 / 122)
    assert result.rows_in_unnamed_groups == 22
    assert not ANALYSES["groups"](dataset_of(frame, quasi=list(frame), k=13), 0).groups
    frame["who"] = [f"p{row // 2}" for row in range(122)]
    assert not ANALYSES["groups"](dataset_of(frame, quasi=["job", "town"], person="who", k=2), 0).groups


@pytest.mark.parametrize(
    ("values", "label"),
    [
        ([21] * 200 + [97] * 15, "90 or more"),
        ([20] * 200 + [90] * 15, "80 or more"),
        ([1] * 200 + [2] * 15, "1.5 or more"),
        ([1] * 100 + [5] * 100 + [3] * 15, "3"),
        ([0.25] * 200 + [0.011] * 15, "under 0.05"),
        ([21] * 200 + [None] * 15, "missing"),
        (
            [date(1980, 5, 17) + timedelta(days=400 * (row % 2)) for row in range(200)] + [date(1931, 3, 29)] * 15,
            "under 1935",
        ),
    ],
)
def test_numbers_and_dates_are_named_by_band_never_by_their_extremes(values, label):
    frame = {"value": values, "town": ["Ash"] * 200 + list("ABCDEFGHIJKLMNO")}
    result = ANALYSES["groups"](dataset_of(frame, quasi=list(frame)), 0)
    assert [(each.label, each.people, each.risk) for each in result.groups] == [(label, 15, 1)]


@pytest.mark.parametrize("analysis", ANALYSES)
@pytest.mark.parametrize("columns", [*TABLES.values(), seeded(1, 30, (3,) * 70)], ids=[*TABLES, "70 columns"])
def test_every_analysis_gives_plain_json_and_a_section(analysis, columns):
    frame = {**columns, "illness": [f"secret{code}" for code in list(columns.values())[-1] % 3]}
    result = ANALYSES[analysis](dataset_of(frame, quasi=list(columns), sensitive="illness"), 0)
    figures, section = _plain(result), SECTIONS[analysis](result)
    assert json.loads(json.dumps(figures, allow_nan=False)) == figures
    for chart in (block for block in section.blocks if isinstance(block, Bars)):
        assert all(len(shares) == len(chart.labels) for shares in chart.series.values())
        assert all(0 <= share <= 1 + 1e-9 for shares in chart.series.values() for share in shares)
    html = document(Page("", "neutral", "", [], [section]))
    assert "attacker" in html
    assert "secret" not in html + json.dumps(figures)


@pytest.mark.parametrize("analysis", ANALYSES)
def test_odd_column_names_change_nothing(analysis):
    odd = ["weight", "id", "len", "count", "capital-gain", "petal length (cm)", "^a.*$", "*"]
    plain = seeded(0, 300, (2, 3, 2, 4, 3, 2, 5, 3))
    new_names = dict(zip(plain, odd, strict=True))

    def renamed(value):
        if isinstance(value, dict):
            return {renamed(key): renamed(each) for key, each in value.items()}
        return [renamed(each) for each in value] if isinstance(value, list) else new_names.get(value, value)

    def figures(names):
        frame = dict(zip(names, plain.values(), strict=True))
        return _plain(ANALYSES[analysis](dataset_of(frame, quasi=names[1:], sensitive=names[0]), 0))

    assert figures(odd) == renamed(figures(list(plain)))


def test_skew_is_each_class_s_distance_from_the_table():
    frame = {"town": ["Ash"] * 2 + ["Elm"] * 6, "illness": ["gout"] * 2 + ["flu"] * 6}
    result = ANALYSES["disclosure"](dataset_of(frame, quasi="town", sensitive="illness"), 0)
    assert result.sensitive["illness"].skew.by_row == approx([0.75] * 2 + [0.25] * 6)


def test_an_analysis_without_a_quasi_identifier_is_refused():
    with pytest.raises(InputError, match="--quasi"):
        ANALYSES["columns"](dataset_of({"illness": ["flu", "gout"]}, sensitive="illness"), 0)


def test_listing_the_analyses_loads_neither_numba_nor_scipy():
    program = "import sys, incog.jobs.analyses, incog.report.analyses; print({'numba', 'scipy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "set()"
