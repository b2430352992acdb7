"""Reading and writing."""

import csv
import io
import resource
import signal
import subprocess
import sys
from datetime import date
from pathlib import Path

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from oracle import read_rows, write

import incog
from incog.table.files import read_table
from incog.table.formats import delimited, records
from incog.table.model import ReadRequest

ROLES = {"quasi": ["age", "sex", "postcode"], "sensitive": "diagnosis", "seed": 3}


def cells(table):
    return [list(table.names), *map(list, zip(*map(table.text, table.names), strict=True))]


@given(
    st.lists(
        st.lists(st.text('ab,;"\n é', max_size=5).map("x{}".format), min_size=3, max_size=3), min_size=1, max_size=9
    ),
    st.sampled_from(",;\t|"),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from([3, 7, 1 << 18]),
)
def test_the_reader_agrees_with_pythons(rows, separator, newline, chunk):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator=newline).writerows([["a", "b", "c"], *rows])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(records, "_CHUNK", chunk)
        table = delimited.parse(text.getvalue().encode(), "t", ReadRequest())
    assert cells(table)[1:] == rows
    assert table.lines[-1] == 1 + len(rows) + sum(cell.count("\n") for row in rows[:-1] for cell in row)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name,age,name\n1,2,3\n", 'line 1: more than one column is called "name"'),
        ("age,b,c\n1,2,3\n1,2\n1,2,3\n", "line 3: 2 fields, but the header has 3"),
        ("age,b,c\n1,2,3\n1,2,3,4\n1,2\n", "line 3: 4 fields, but the header has 3"),
        ('age,b\n1,"two\nlines"\n\n1,2,3\n', "line 5: 3 fields"),
        ("age,b\n1,2,3\n4,5,6\n", "line 2: 3 fields"),
        ('age,b\n1,2\n1,"open\n2,3\n', "line 3: a quoted field does not end"),
        ("age,b\n", "no rows"),
        ("", "is empty"),
        ("PK\x03\x04\0\0", "is not text"),
    ],
)
def test_a_malformed_file_is_refused_with_its_line(text, message):
    with pytest.raises(incog.InputError, match=message):
        incog.assess(write("a.csv", text), quasi="age")


def test_a_bom_and_a_padded_header_just_work():
    assert incog.assess(write("a.csv", "\ufeffa ,b\n1,2\n1,3\n"), quasi="a").k == 2


@pytest.mark.parametrize("out", ["out.csv", "out.tsv", "out.parquet"])
@pytest.mark.parametrize("copies", [1, 6000])  # long files are held differently
def test_untouched_columns_come_back_character_for_character(out, copies):
    kept = ["02116", "0389", "389", "NA", " 1.50 ", "-5", "1e3", 'say "é"', "a,b\tc\nd", ""] * copies
    pl.DataFrame({"q": "x", "kept": kept}).write_csv("a.csv")
    incog.anonymize("a.csv", out, quasi="q", keep="kept", k=2)
    rows = pl.read_parquet(out).to_dicts() if "parquet" in out else read_rows(out, "\t" if "tsv" in out else ",")
    assert sorted(row["kept"] for row in rows) == sorted(kept)


def test_codes_that_differ_by_a_leading_zero_are_different():
    assert incog.assess(write("a.csv", "icd\n0389\n389\n"), quasi="icd").classes == 2


def test_parquet_keeps_types_and_carries_nothing_else():
    frame = pd.DataFrame({"age": range(12), "paid": 1.5, "day": date(2020, 1, 2)}, index=range(900, 888, -1))
    frame["ward"] = pd.Categorical(["a"] * 12, categories=["a", "Zebulon"])
    frame.attrs["note"] = "Zebulon"
    frame.sample(frac=1, random_state=0).to_parquet("a.parquet")
    result = incog.anonymize("a.parquet", "out.parquet", quasi="age", keep="paid,day,ward", k=3)
    assert pl.read_parquet_schema("out.parquet") == {
        "age": pl.String,
        "paid": pl.Float64,
        "day": pl.Date,
        "ward": pl.String,
    }
    assert result.unassigned == ()
    assert list(pl.read_parquet_metadata("out.parquet")) == ["ARROW:schema"]
    assert b"Zebulon" not in Path("out.parquet").read_bytes()


def test_every_kind_of_frame_gives_the_same_release(hospital):
    polars = pl.read_csv(hospital, schema_overrides={"postcode": pl.String})
    indexed = polars.to_pandas().set_axis(polars["mrn"].shuffle(seed=1).to_list())
    floats = indexed.astype({"age": float, "sex": "category", "postcode": object})
    expected = incog.anonymize(hospital, **ROLES).release
    for frame in (polars, polars.lazy(), indexed, floats, pa.table(polars)):
        assert incog.anonymize(frame, **ROLES).release.equals(expected)


@pytest.mark.parametrize("out", ["out.csv", "out.parquet"])
@pytest.mark.parametrize(
    "names",
    [
        ["weight", "id", "len", "count"],
        ["capital-gain", "petal length (cm)", "^a.*$", "*"],
        ["*", "row", "class", "^.*$"],
        ["a,b", "c;d", 'e"f', "=g"],
    ],
)
def test_column_names_do_not_matter(hospital, names, out):
    table = pl.read_csv(hospital, infer_schema=False).select("age", "sex", "diagnosis", "cost")
    expected = incog.anonymize(table, quasi=["age", "sex"], sensitive="diagnosis", keep="cost", t=0.4, seed=1)
    pl.DataFrame(dict(zip(names, table, strict=True))).write_parquet("a.parquet")
    roles = {"quasi": names[:2], "sensitive": [names[2]], "keep": [names[3]], "t": 0.4}
    result = incog.anonymize("a.parquet", out, seed=1, **roles)
    assert result.release.rows() == expected.release.rows()
    assert incog.check(out, **roles).passed


def test_formulas_stay_text_and_numbers_stay_numbers():
    table = pl.DataFrame({"=q": "@x", "note": ["=1+1", "+cmd|' /C calc'!A0", "-2+3", "-5", "+1.5", "-"]})
    incog.anonymize(table, "out.csv", quasi="=q", sensitive="note", k=2, t=0)
    rows = read_rows("out.csv")
    assert {row["'=q"] for row in rows} == {"'@x"}
    assert {row["note"] for row in rows} == {"'=1+1", "'+cmd|' /C calc'!A0", "'-2+3", "-5", "+1.5", "-"}


@pytest.mark.parametrize("method", ["local", "global"])
@pytest.mark.parametrize("value", ["*", "7", None])
def test_constant_columns_lose_nothing(value, method):
    table = pl.DataFrame({"a": [value] * 12, "b": [value] * 12}, schema={"a": pl.String, "b": pl.String})
    result = incog.anonymize(table, "out.csv", quasi="a,b", method=method)
    assert (result.loss, result.after.k) == (0, 12)
    assert read_table("out.csv", ReadRequest()).rows == 12


def test_rows_are_shuffled_and_a_seed_does_not_reveal_how():
    def order(ages, seed):
        table = pl.DataFrame({"age": ages, "row": range(60)})
        return incog.anonymize(table, quasi="age", keep="row", seed=seed).release["row"].to_list()

    ages = list(range(60))
    assert order(ages, 1) == order(ages, 1) != ages
    assert (
        len({tuple(each) for each in (order(ages, None), order(ages, None), order(ages, 1), order(ages[::-1], 1))}) == 4
    )


def test_nothing_is_overwritten_without_force_and_inputs_never(cli, hospital):
    before = hospital.read_bytes()
    Path("link.csv").symlink_to(hospital)
    earlier = write("out.csv", "earlier")
    command = ["anonymize", hospital, "--quasi", "age", "--out"]
    assert "--force" in cli(*command, earlier).err
    assert earlier.read_text() == "earlier"
    for target in (hospital, "link.csv"):
        assert "never overwritten" in cli(*command, target, "--force").err
    assert cli(*command, "new.csv", "--report", hospital, "--force").status == 2
    assert cli(*command, earlier, "--force").status == 0
    assert len(read_rows(earlier)) == 600
    assert hospital.read_bytes() == before


def run_with_earlier_release(hospital, out, prelude="", **options):
    write(out, "earlier")
    arguments = ["anonymize", hospital.name, "--quasi", "age", "--keep", "name,mrn", "--out", out, "--force"]
    script = f"import os, sys\n{prelude}\nfrom incog.cli.main import main\nmain()"
    run = subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True, text=True, **options)
    assert Path(out).read_text() == "earlier"
    assert sorted(path.name for path in Path().iterdir()) == [hospital.name, out]
    return run


@pytest.mark.parametrize("out", ["out.csv", "out.parquet"])
def test_a_full_disk_changes_nothing(hospital, out):
    incog.anonymize(hospital, quasi="age")  # so that the limit meets the release, not the kernels' cache
    run = run_with_earlier_release(
        hospital, out, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (999, 999))
    )
    assert run.returncode == 2
    assert "Cannot write" in run.stderr
    assert "Traceback" not in run.stderr


@pytest.mark.parametrize(
    ("platform", "how"),
    [("del os.O_TMPFILE" if sys.platform == "linux" else "", signal.SIGTERM)]
    + [("", signal.SIGKILL)] * (sys.platform == "linux"),
)
def test_a_kill_between_writing_and_verifying_leaves_nothing(hospital, platform, how):
    prelude = (
        f"{platform}\nimport incog.jobs.anonymize as job\njob._verify = lambda *_: os.kill(os.getpid(), {int(how)})"
    )
    assert run_with_earlier_release(hospital, "out.csv", prelude).returncode in (-how, 128 + how)


@pytest.mark.parametrize(
    ("values", "released"),
    [
        (pd.PeriodIndex(["2020-01", "2021-02"] * 11, freq="M"), {"2020-01", "2021-02"}),
        (pd.cut([1, 7] * 11, [0, 5, 10]), {"(0, 5]", "(5, 10]"}),
        (pd.arrays.SparseArray([0, 1] * 11), {0, 1}),
        ([2**70, 1] * 11, {str(2**70), "1"}),
        ([1j, 2j] * 11, {"1j", "2j"}),
    ],
)
def test_pandas_types_that_polars_lacks(values, released):
    assert set(incog.anonymize(pd.DataFrame({"q": values}), quasi="q").release["q"]) == released


def test_a_pandas_period_in_parquet_is_its_number():
    pd.DataFrame({"q": pd.PeriodIndex(["1970-01", "1970-03"] * 11, freq="M")}).to_parquet("a.parquet")
    assert set(incog.anonymize("a.parquet").release["q"]) == {0, 2}
