"""Several rows for a person, in one table or in several."""

import itertools
import random
import sqlite3
from collections import Counter, defaultdict
from contextlib import closing
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from oracle import covers, groups, read_rows

import incog
from incog.guarantees.linkage import LinkedRows, smallest_crowds


def crowds_by_brute_force(items_of, known_rows):
    """For each person, the fewest people who match some few of their items."""
    holders = Counter()
    subsets = {
        person: {each for size in range(1, known_rows + 1) for each in itertools.combinations(sorted(items), size)}
        for person, items in items_of.items()
    }
    for each in subsets.values():
        holders.update(each)
    return {person: min(holders[subset] for subset in each) for person, each in subsets.items()}


def items_by_person(rows, person, quasi):
    items = defaultdict(list)
    for row in rows:
        items[row[person]].append(tuple(row[name] or "" for name in quasi))
    return items


@pytest.mark.parametrize("known_rows", [1, 2, 3])
@pytest.mark.parametrize("seed", range(12))
def test_crowds_agree_with_brute_force(seed, known_rows):
    generator = np.random.default_rng(seed)
    people, items = generator.integers(30, size=120), generator.geometric(0.3 + seed / 20, 120)
    found = smallest_crowds({"": LinkedRows(people, items, {})}, known_rows, floor=2)[""]
    expected = crowds_by_brute_force({person: items[people == person].tolist() for person in set(people)}, known_rows)
    assert {person: found[people == person].min() for person in expected} == expected


def clinic(people=150, seed=0):
    draw = random.Random(seed)
    patients = [
        {"id": f"pat{person:05d}", "age": str(draw.randrange(20, 80)), "sex": draw.choice("fm"), "true_id": person}
        for person in range(people)
    ]
    visits = [
        {"patient_id": patient["id"], "ward": draw.choice("aaabc"), "year": str(draw.randrange(2018, 2022))}
        for patient in patients
        for _ in range(draw.choice([0, 1, 2, 3, 6]))
    ]
    visits = [
        {"id": index, **visit, "disease": draw.choice(["flu", "gout", "pox"]), "true_id": index}
        for index, visit in enumerate(visits)
    ]
    tests = [
        {"visit_id": visit["id"], "kind": draw.choice("xxy")} for visit in visits for _ in range(draw.choice([0, 1, 2]))
    ]
    return {"patients": pl.DataFrame(patients), "visits": pl.DataFrame(visits), "tests": pl.DataFrame(tests)}


ROLES = {"quasi": "age,sex,ward,year,kind", "sensitive": "disease", "keep": "true_id", "k": 4}


def one_table(seed):
    tables = clinic(seed=seed)
    return tables["visits"].drop("id").join(tables["patients"].drop("true_id"), left_on="patient_id", right_on="id")


def test_assess_measures_an_attacker_who_knows_several_rows():
    table = one_table(0)
    result = incog.assess(table, quasi="sex,ward,year", known_rows=3, k=3)
    for risk in result.linked:
        crowds = crowds_by_brute_force(
            items_by_person(table.to_dicts(), "patient_id", ["sex", "ward", "year"]), risk.known_rows
        )
        assert (risk.people, risk.singled_out) == (len(crowds), list(crowds.values()).count(1))
        assert risk.in_crowd_under_k == sum(size < 3 for size in crowds.values())
    assert result.linked[0].singled_out < result.linked[2].singled_out


@pytest.mark.parametrize("known_rows", [1, 2, 3])
@pytest.mark.parametrize("seed", range(3))
def test_a_pseudonym_that_links_rows_is_protected(seed, known_rows):
    table, quasi = one_table(seed), ["age", "sex", "ward", "year"]
    roles = ROLES | {"quasi": quasi, "person": "patient_id", "action": {"patient_id": "pseudonym"}}
    result = incog.anonymize(table, "out.csv", known_rows=known_rows, **roles)
    rows = read_rows("out.csv")
    assert min(crowds_by_brute_force(items_by_person(rows, "patient_id", quasi), known_rows).values()) >= 4
    assert min(len({row["disease"] for row in group}) for group in groups(rows, quasi)) >= 2
    truth = {str(row["true_id"]): row for row in table.to_dicts()}
    assert all(covers(row[name], truth[row["true_id"]][name]) for row in rows for name in quasi)
    assert len(rows) >= 0.95 * len(table)
    assert result.loss < 0.75
    assert incog.check("out.csv", known_rows=known_rows, **roles).passed
    if known_rows == 1:
        assert not incog.check("out.csv", **roles).passed


def test_the_link_is_removed_by_default_and_a_fake_name_is_a_link():
    table = one_table(0).with_columns(name="Name " + pl.col("patient_id"))
    roles = {"quasi": "sex,ward,year", "person": "patient_id", "identifier": "name", "k": 4}
    unlinked, linked = incog.anonymize(table, **roles), incog.anonymize(table, action={"name": "fake"}, **roles)
    assert (unlinked.known_rows, unlinked.release.columns) == (None, ["ward", "year", "sex"])
    items = items_by_person(linked.release.to_dicts(), "name", ["sex", "ward", "year"])
    assert min(crowds_by_brute_force(items, 2).values()) >= 4


def assert_protected(tables, k):
    patients, visits, tests = (tables[name].drop("true_id", strict=False) for name in ("patients", "visits", "tests"))
    with_patient = visits.join(patients, left_on="patient_id", right_on="id")
    with_visit = tests.join(with_patient, left_on="visit_id", right_on="id")
    assert (len(with_patient), len(with_visit)) == (len(visits), len(tests))
    assert not any(key.startswith("pat0") for key in patients["id"])
    assert min(map(len, groups(patients.to_dicts(), ["age", "sex"]))) >= k
    items = items_by_person(with_patient.to_dicts(), "patient_id", ["age", "sex", "ward", "year"])
    for person, more in items_by_person(
        with_visit.to_dicts(), "patient_id", ["age", "sex", "ward", "year", "kind"]
    ).items():
        items[person] += more
    assert min(crowds_by_brute_force(items, 2).values()) >= k
    assert (
        min(
            len({row["disease"] for row in group})
            for group in groups(with_visit.to_dicts(), ["age", "sex", "ward", "year", "kind"])
        )
        >= 2
    )


@pytest.mark.parametrize("seed", range(3))
def test_linked_tables_join_and_hold_the_guarantee(seed):
    result = incog.anonymize(clinic(seed=seed), **ROLES)
    assert_protected(result.releases, 4)
    assert result.loss < 0.75
    assert incog.check(result.releases, original=clinic(seed=seed), **ROLES).passed
    assert not incog.check(clinic(seed=seed), **ROLES).passed


def test_a_suppressed_person_vanishes_from_every_table():
    tables = clinic()
    odd = tables["visits"]["patient_id"].mode().sort()[0]
    tables["patients"] = tables["patients"].with_columns(
        sex=pl.when(pl.col("id") == odd).then(pl.lit("x")).otherwise("sex")
    )
    releases = incog.anonymize(tables, max_level={"sex": 0}, **ROLES).releases
    assert int(odd[3:]) not in releases["patients"]["true_id"]
    assert not set(tables["visits"].filter(patient_id=odd)["true_id"]) & set(releases["visits"]["true_id"])
    assert_protected(releases, 4)


def test_a_whole_database_from_a_drafted_plan(cli):
    with closing(sqlite3.connect("clinic.sqlite")) as database, database:
        database.executescript(
            "create table patients (id text primary key, age, sex); create table wards (code, beds);"
            "create table visits (id integer primary key, patient_id references patients(id), ward, year, disease);"
            "create table tests (visit_id references visits(id), kind); insert into wards values ('a', 3);"
        )
        for name, table in clinic(300).items():
            table = table.drop("true_id", strict=False)
            database.executemany(f"insert into {name} values ({','.join('?' * table.width)})", table.rows())
    assert cli("init", "clinic.sqlite").status == 0
    assert 'references = "visits.id"' in Path("clinic.plan.toml").read_text()
    for flags in ([], ["--plan", "clinic.plan.toml", "--key", "my.key"]):
        run = cli("anonymize", "clinic.sqlite", "--out", "out.sqlite", "--json", "--force", *flags)
        assert run.json["unused_tables"] == ["wards"]
        with closing(sqlite3.connect("out.sqlite")) as database:
            assert_protected({name: pl.read_database(f"select * from {name}", database) for name in clinic()}, 11)


def test_synthea_needs_no_flags(shared):
    result = incog.anonymize(shared / "data" / "synthea", "out")
    tables = {
        name: pl.read_csv(f"out/{name}.csv", infer_schema=False).rename(lambda column, name=name: f"{name}.{column}")
        for name in ("patients", "encounters", "conditions")
    }
    joined = (
        tables["conditions"]
        .join(tables["encounters"], left_on="conditions.ENCOUNTER", right_on="encounters.Id")
        .join(tables["patients"], left_on="conditions.PATIENT", right_on="patients.Id")
    )
    assert len(joined) == len(tables["conditions"]) >= 0.95 * 5901
    assert (
        joined.group_by(list(result.columns)).agg(pl.col("conditions.PATIENT").n_unique())["conditions.PATIENT"].min()
        >= 11
    )
    assert not set(pl.read_csv(shared / "data/synthea/patients.csv")["Id"]) & set(joined["conditions.PATIENT"])
    assert incog.check("out").passed


@pytest.mark.parametrize(
    ("change", "keywords", "message"),
    [
        (
            lambda visits: visits.with_columns(visits["patient_id"].scatter(5, "nobody")),
            {},
            "row 6: this visits.patient_id is not among",
        ),
        (lambda visits: visits, {"method": "global"}, "cannot protect rows that stay linked"),
        (lambda visits: visits, {"person": "patients.id", "action": {"patients.id": "mask"}}, "join the tables"),
        (lambda visits: visits, {"key": "out/my.key"}, "handed over"),
    ],
)
def test_what_would_break_a_join_or_the_guarantee_is_refused(change, keywords, message):
    tables = clinic()
    Path("out").mkdir()
    with pytest.raises(incog.InputError, match=message):
        incog.anonymize(tables | {"visits": change(tables["visits"])}, "out", **ROLES, **keywords)


def shop():
    draw = random.Random(0)
    orders = {"customer_id": draw.choices(range(1, 201), k=600), "employee_id": draw.choices(range(1, 41), k=600)}
    return {
        "customers": pl.DataFrame({"customer_id": range(1, 201), "sex": draw.choices("fm", k=200)}),
        "employees": pl.DataFrame({"employee_id": range(1, 41), "sex": draw.choices("fm", k=40)}),
        "orders": pl.DataFrame(orders | {"size": draw.choices("sl", k=600)}),
    }


def test_an_employee_is_not_the_customer_with_the_same_number():
    result = incog.anonymize(shop())
    assert result.unused_tables == ("employees",)
    assert result.releases["orders"].columns == ["customer_id", "size"]


def test_too_many_rows_of_no_one_are_named_as_the_cause():
    tables = shop()
    tables["orders"] = tables["orders"].with_columns(tables["orders"]["customer_id"].scatter(range(100), None))
    with pytest.raises(incog.GuaranteeError, match="orders has 100 rows with no link to a person, but only 30"):
        incog.anonymize(tables)


@pytest.mark.parametrize("key", ["out/my.key", "out/secrets/my.key"])
def test_a_key_is_refused_anywhere_in_a_release_folder_of_one_table(key):
    Path("out/secrets").mkdir(parents=True)
    with pytest.raises(incog.InputError, match="handed over"):
        incog.anonymize({"patients": clinic()["patients"]}, "out", person="patients.id", quasi="patients.sex", key=key)
    assert not Path(key).exists()
