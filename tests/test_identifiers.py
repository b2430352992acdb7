import hmac
import json
import re
from datetime import date
from pathlib import Path

import polars as pl
import pytest
from oracle import read_rows, write

import incog
from incog.identifiers.fakes import fakes
from incog.identifiers.keys import Key

ROWS = 40
# Stored data: these must open, and mean the same, in every later version.
KEY_1 = json.dumps({"format": "incog key", "version": 1, "secret": "01" * 32})
TOKEN_1 = "RXkLCupHvpmXIoq0bgeNHNo9MBhr7pJN2ULyAi1CMVeDwlFX63t7E-rVFEiXCU6K961tf06o6RLnCU6l44VVhKw"
LOOKUP_1 = "incog_lookup_1_pseudonym,domain,value\nN" + "a" * 32 + ",,Id-3\n"


def private(name, text):
    write(name, text).chmod(0o600)
    return name


def people(ids=None):
    ids = ids or [f"Id-{row}" for row in range(ROWS)]
    return pl.DataFrame({"id": ids, "copy": ids, "sex": "f"})


def mapping(table, action, out=None, **keywords):
    roles = {"identifier": "id", "keep": "copy", "quasi": "sex", "action": {"id": action}, "known_rows": 1}
    return dict(incog.anonymize(table, out, **roles, **keywords).release.select("copy", "id").iter_rows())


@pytest.mark.parametrize("action", ["pseudonym", "reversible", "fake", "random"])
def test_replacements_are_consistent_distinct_and_secret(action):
    setting = "lookup" if action == "random" else "key"
    first = mapping(people(), action, "out.csv", **{setting: "secret"})
    assert len(set(first.values())) == ROWS
    assert Path("secret").stat().st_mode & 0o077 == 0

    later = mapping(
        people([f" ID-{row}" if action != "reversible" else f"Id-{row} " for row in range(25, 60)] + [None]),
        action,
        **{setting: "secret"},
    )
    assert later.pop(None) is None
    shared = {value.strip().title(): new for value, new in later.items() if value.strip().title() in first}
    assert len(shared) == 15
    assert shared.items() <= first.items()

    other = mapping(people(), action, **{setting: "another"})
    in_domain = mapping(people(), action, domain={"id": "study"}, **{setting: "secret"})
    for different in (other, in_domain):
        assert len(different.items() & first.items()) <= 1
    secret = re.search(r"[0-9a-f]{32}", Path("secret").read_text())[0]
    assert secret not in Path("out.report.html").read_text()


def test_a_stored_key_gives_standard_hmac_pseudonyms():
    derived = hmac.digest(bytes([1] * 32), b'["pseudonym", ""]', "sha256")
    expected = {f"Id-{row}": "P" + hmac.digest(derived, b"id-%d" % row, "sha256")[:16].hex() for row in range(ROWS)}
    assert mapping(people(), "pseudonym", key=private("k", KEY_1)) == expected


def test_stored_tokens_and_lookups_still_open():
    tokens = pl.DataFrame({"a": [TOKEN_1], "b": ["N" + "a" * 32]})
    revealed = incog.reveal(tokens, key=private("k", KEY_1), lookup=private("l", LOOKUP_1))
    assert revealed.table.row(0) == ("Id-3", "Id-3")
    assert mapping(people(), "random", lookup="l")["Id-3"] == "N" + "a" * 32


def test_without_a_key_pseudonyms_match_no_other_run(tmp_path):
    assert not mapping(people(), "pseudonym").items() & mapping(people(), "pseudonym").items()
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(("action", "setting"), [("reversible", "key"), ("random", "lookup")])
def test_reveal_restores_the_values(cli, action, setting):
    ids = [f"Zoë, O'Neil {row}" * (1 + row % 7) for row in range(ROWS)]
    mapping(people(ids), action, "out.csv", **{setting: "secret"})
    assert cli("reveal", "out.csv", f"--{setting}", "secret", "--out", "back.csv").status == 0
    assert [row["id"] for row in read_rows("back.csv")] == [row["copy"] for row in read_rows("out.csv")]
    assert Path("back.csv").stat().st_mode & 0o077 == 0
    mapping(people(), action, **{setting: "wrong"})
    assert "is not the" in cli("reveal", "out.csv", f"--{setting}", "wrong", "--out", "again.csv").err


def test_masking_shows_nothing_not_even_length():
    assert set(mapping(people(), "mask").values()) == {"***"}


def test_fakes_look_like_what_they_replace(hospital):
    table = pl.read_csv(hospital).with_columns(email=pl.col("mrn") + "@clinic.test")
    actions = dict.fromkeys(["name", "mrn", "email"], "fake")
    release = incog.anonymize(table, person="mrn", identifier="name,email", quasi="sex", action=actions).release
    assert release["name"].str.contains(r"^[A-Z]\w+ [A-Za-z]+-[A-Za-z]+$").all()
    assert release["mrn"].str.contains(r"^[A-Z]\d{7}$").all()
    assert release["email"].str.contains(r"^\w+\.\w+@example.org$").all()
    assert not set(release["name"]) & set(table["name"])


def test_fake_codes_never_collide_even_when_every_code_is_taken():
    codes = pl.Series([f"{number:03d}" for number in range(1000)])
    made = fakes(codes, "code", Key(b"1" * 32))
    assert made.sort().equals(codes)
    assert (made == codes).sum() < 10


@pytest.mark.parametrize("dtype", [pl.String, pl.Date])
def test_shifting_keeps_each_persons_intervals(dtype):
    days = [date(2020, 2, 28), date(2021, 3, 1), date(9999, 12, 31), None]
    table = pl.DataFrame(
        [{"id": person, "who": person, "day": day, "true": day, "sex": "f"} for person in range(30) for day in days]
    )
    table = table.with_columns(pl.col("day").cast(dtype))
    roles = {
        "person": "id",
        "quasi": "sex",
        "keep": "who,day,true",
        "action": {"day": "shift"},
        "max_shift": 30,
        "key": "k",
    }
    first, second = (incog.anonymize(table, **roles).release.sort("who", "true") for _ in range(2))
    assert first.equals(second)
    assert first["day"].dtype == dtype
    moved = first.with_columns(by=(pl.col("day").cast(pl.String).str.to_date() - pl.col("true")).dt.total_days())
    real = moved.filter(pl.col("true").dt.year() < 9999)
    assert real.n_unique(["who", "by"]) == 30 < real["by"].n_unique() * 3
    assert real["by"].abs().is_between(1, 30).all()
    assert set(moved.filter(pl.col("true").dt.year() == 9999)["by"]) == {0}


@pytest.mark.parametrize(
    ("action", "keywords", "message"),
    [
        ("hash", {}, "no unkeyed hash"),
        ("reversible", {}, "Add --key"),
        ("random", {}, "Add --lookup"),
        ("shift", {}, "--person"),
        ("mask", {"key": "new"}, "no column has one"),
        ("pseudonym", {"key": "open"}, "chmod 600"),
        ("pseudonym", {"key": "short"}, "not a key that incog made"),
        ("pseudonym", {"key": "future"}, "Upgrade incog"),
        ("pseudonym", {"key": "out.csv"}, "two outputs"),
        ("random", {"lookup": "short"}, "not a lookup file"),
    ],
)
def test_what_is_unsafe_or_missing_is_refused(action, keywords, message):
    write("open", KEY_1).chmod(0o644)
    private("short", "password\nhunter2\n")
    private("future", KEY_1.replace('"version": 1', '"version": 2'))
    with pytest.raises(incog.InputError, match=message):
        mapping(people(), action, "out.csv", **keywords)
    assert not Path("out.csv").exists()


@pytest.mark.parametrize(
    ("written", "released"),
    [
        (" 10:30 Dr Zebulon", "T10:30"),
        (" 10:30 Amy", "T10:30"),
        (" 10:30:15 CEST", "T10:30:15"),
        (" 10:30:15+02", "T10:30:15"),
        ("T10:30:15.25-04:00", "T10:30:15.25"),
        ("T10:30:15Z", "T10:30:15Z"),
        (" 3:30 pm", "T3:30 PM"),
    ],
)
def test_a_shifted_date_keeps_its_time_of_day_and_nothing_after_it(written, released):
    table = pl.DataFrame([{"id": person, "day": f"2020-07-02{written}", "sex": "f"} for person in range(ROWS)])
    release = incog.anonymize(table, person="id", quasi="sex", keep="day", action={"day": "shift"}).release
    assert set(release["day"].str.slice(10)) == {released}
