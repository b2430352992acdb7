import os
import re
import subprocess
import sys
from collections import defaultdict

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from oracle import covers, read_rows, write

import incog
from incog.hierarchy.build import build_hierarchy
from incog.table.meaning import meaning_of
from incog.table.model import ReadRequest, from_frame

DATES = ["2019-01-01", "2019-12-31", "2020-03-31", "2020-04-01", "1890-05-01"]


def built(values, name="x", k=1):
    meaning = meaning_of(from_frame(pl.DataFrame({name: values}), "t", ReadRequest()), name, None, None)
    levels = build_hierarchy(meaning, meaning.column.counts, k).levels
    return {path[0]: path for path in zip(*(level.values.gather(level.codes) for level in levels), strict=True)}


def assert_nests_and_covers(paths):
    parents = defaultdict(set)
    for value, path in paths.items():
        assert path[-1] == "*"
        for level, label in enumerate(path[:-1]):
            assert covers(label, value), path
            parents[level, label].add(path[level + 1])
            assert not re.fullmatch(r"\d+[-/]\d+", label), "a spreadsheet would take it for a date"
    assert all(len(each) == 1 for each in parents.values())


@given(
    st.one_of(
        st.lists(st.integers(-(10**6), 10**6).map(str), min_size=1, max_size=60),
        st.lists(st.integers(0, 110).map(str), min_size=1, max_size=60),
        st.lists(st.decimals(-3, 3, places=2).map(str), min_size=1, max_size=60),
        st.lists(st.decimals(0, 1, places=1).map(str), min_size=1, max_size=60),
        st.lists(st.dates().map(str), min_size=1, max_size=60),
        st.lists(st.datetimes().map(lambda moment: moment.isoformat(timespec="seconds")), min_size=1, max_size=60),
        st.lists(st.from_regex(r"0[0-3]{4}", fullmatch=True), min_size=1, max_size=60),
        st.lists(st.text("ab|{}\\,", min_size=1, max_size=3).map("w{}".format), min_size=1, max_size=60),
    ),
    st.booleans(),
)
def test_built_levels_nest_and_cover_their_values(values, with_blank):
    assert_nests_and_covers(built(values + [""] * with_blank))


def test_bands_are_round_and_contain_their_edges():
    assert built([str(age) for age in range(95)])["10"] == ("10", "[10, 15)", "[10, 20)", "[0, 20)", "[0, 40)", "*")
    assert "[0.3, 0.4)" in built([f"{hundredths / 100}" for hundredths in range(100)])["0.3"]


def test_calendar_levels_and_prefixes():
    days = pl.date_range(pl.date(2018, 1, 1), pl.date(2021, 1, 1), eager=True).cast(pl.String).to_list()
    assert built(days)["2020-03-31"] == ("2020-03-31", "2020-M03", "2020-Q1", "2020", "[2020, 2025)", "*")
    codes = [f"{code:05d}" for code in range(2000, 4000, 3)]
    assert built(codes)["02117"] == ("02117", "0211*", "021**", "02***", "*")
    assert built([code[1:] for code in codes], "zip")["2117"][1] == "211*"


@pytest.mark.parametrize("zone", ["UTC", "Pacific/Kiritimati", "America/Los_Angeles"])
def test_no_date_moves_with_the_time_zone(zone):
    values = [*DATES, "2020-03-31T23:30:00-08:00", "2020-04-01T00:30:00+14:00"]
    write("a.csv", "day,copy\n" + "".join(f"{value},{value}\n" for value in values))
    command = "anonymize a.csv --quasi day --keep copy --k 1 --min-level day=1 --out out.csv --no-report"
    subprocess.run([sys.executable, "-m", "incog", *command.split()], env=os.environ | {"TZ": zone}, check=True)
    assert all(row["day"] != "*" and covers(row["day"], row["copy"]) for row in read_rows("out.csv"))
    assert_nests_and_covers(built(values))


def test_a_rare_value_is_never_named():
    paths = built(["tea"] * 40 + ["milk"] * 12 + ["rum"] * 11 + ["Zebulon", "Quux"], k=11)
    assert paths["Zebulon"][1] == "(rare)"
    assert not any("Zebulon" in label for path in paths.values() for label in path[1:])
    assert "{(rare)|milk|rum}" in paths["milk"]


@pytest.mark.parametrize(
    ("hierarchy", "message"),
    [
        ("b;x;*\nc;x;*\n", r'data.csv, line 2: v "a" is not in h.csv \(nor is 1 other value\)'),
        ("a;x;*\nb;x;*\na;y;*\n", r'h.csv, line 3: v "a" \(level 0\) is under "y", but under "x" on line 1'),
        ("a;x;m;*\nb;x;n;*\n", r'h.csv, line 2: v "x" \(level 1\) is under "n", but under "m" on line 1'),
        ("a;x;*\n\nb;*\n", r'h.csv, line 3: v "b" has 2 levels, but line 1 has 3'),
        ("\n", "is empty"),
    ],
)
def test_a_bad_hierarchy_is_named_with_column_value_and_line(hierarchy, message):
    with pytest.raises(incog.InputError, match=message):
        incog.anonymize(
            write("data.csv", "v\na\nb\nc\nd\n"), quasi="v", k=2, hierarchy={"v": write("h.csv", hierarchy)}
        )


@pytest.mark.parametrize(
    "text",
    [
        "a;x;*\nb;x;*\nc;y;*\nd;y;*\n",
        ";a;;x;\n;b;;x;\n;c;;y;\n;d;;y;\n",
        "\ufeffA, x\r\nB, x\r\nC, y\r\nD, y",
        "a\tx\nb\tx\nc\ty\nd\ty\n",
    ],
)
def test_a_hierarchy_need_not_list_blanks_or_the_top(text):
    table = pl.DataFrame({"v": ["a", "b", "c", "d", None, "?"]})
    result = incog.anonymize(table, quasi="v", k=2, hierarchy={"v": write("h.csv", text)})
    assert result.release["v"].sort().to_list() == [None, None, "x", "x", "y", "y"]


@pytest.mark.parametrize("heading", ["Towns;;\n\n", "value;level 1;level 2\n", "Towns\nvalue;level 1;level 2\n"])
def test_a_heading_in_a_hierarchy_is_no_leaf(heading):
    table, file = pl.DataFrame({"v": list("abcd")}), write("h.csv", heading + "a;x;*\nb;x;*\nc;y;*\nd;y;*\ne;y;*\n")
    assert incog.anonymize(table, quasi="v", k=2, hierarchy={"v": file}).loss == (1 / 4 + 2 / 4) / 2
