"""Workbooks, statistical files, JSON Lines and gzip."""

import gzip
import json
import subprocess
import sys
import zipfile
from datetime import date, datetime, time
from functools import partial
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import polars as pl
import pyreadstat
import pytest
import xlsxwriter
from oracle import read_rows, write

import incog
from incog.table import limits
from incog.table.collection import open_collection
from incog.table.destination import destination_of
from incog.table.files import read_table, release_beside
from incog.table.model import ReadRequest, from_frame
from incog.table.staging import refuse_clashes, staged

WRITTEN = ["csv.gz", "tsv.gz", "jsonl", "ndjson.gz", "xlsx", "sav", "zsav", "dta", "xpt", "sqlite"]


def read(path, **request):
    return read_table(path, ReadRequest(**request))


def texts(table):
    return {name: table.text(name).to_list() for name in table.names}


def table_of(columns):
    return from_frame(pl.DataFrame(columns), "t", ReadRequest())


def saved(table, out):
    with staged(force=True) as staging:
        return destination_of(out, False).write({"": table}, staging)[""]


def whole(table, names=None, rows=None, **replaced):
    return table.released(names or table.names, np.array(rows or range(table.rows)), replaced)


def workbook(path, **sheets):
    with xlsxwriter.Workbook(path, {"default_date_format": "dd/mm/yyyy", "strings_to_formulas": False}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    return path


@pytest.mark.parametrize("ending", WRITTEN)
def test_every_format_gives_the_release_of_the_csv_file(hospital, ending):
    roles = {"quasi": "age,sex,postcode", "sensitive": "diagnosis", "keep": "cost", "seed": 1, "report": False}
    incog.anonymize(hospital, "expected.csv", **roles)
    saved(read(hospital), f"in.{ending}")
    assert incog.anonymize(f"in.{ending}", f"out.{ending}", **roles).verified
    assert texts(read(f"out.{ending}")) == texts(read("expected.csv"))


@pytest.mark.parametrize("ending", WRITTEN)
def test_awkward_cells_come_back_unchanged(ending):
    text = [
        "02116",
        "-5",
        "1.50",
        "1e3",
        "NA",
        'é "x"\ny',
        "<r>a</r>",
        "_x0041_",
        "12345678901234567",
        "ü" * 3000,
        None,
    ]
    blanks = [None] * (len(text) - 2)
    columns = {
        "text": text,
        "big": [2**62 + 1, -3, *blanks],
        "real": [0.123456789012, 1.5e-12, *blanks],
        "day": [date(2020, 2, 29), date(1890, 5, 1), *blanks],
        "nothing": [None] * len(text),
    }
    table = table_of(columns)
    assert texts(saved(table, f"a.{ending}")) == texts(table)


@pytest.mark.parametrize("ending", WRITTEN)
@pytest.mark.parametrize("columns", [{"a": [None, "x", None]}, {"a": ["x", None, None], "b": ["y", None, None]}])
def test_blank_rows_are_rows(ending, columns):
    assert saved(table_of(columns), f"a.{ending}").rows == 3


@pytest.mark.parametrize("ending", WRITTEN)
def test_any_column_name_can_be_written(ending):
    names = ["a b", "a_b", "A_B", "1st", "*", "^a.*$", "é" * 70, "é" * 71, "by", "in", "_n", 'x"; DROP', "=1", "a."]
    written = saved(table_of({name: [number] for number, name in enumerate(names)}), f"a.{ending}")
    assert list(texts(written).values()) == [[str(number)] for number in range(len(names))]
    assert written.names[1] == "a_b"
    if ending in ("sav", "dta", "xpt"):
        assert written.label(written.names[0]) == "a b"


def test_a_sheet_gives_the_text_of_the_clean_csv_file():
    rows = [
        ["Admissions"],
        [],
        ["age ", "zip", "day", "mixed"],
        [34, "02116", date(2020, 1, 2), 1.25],
        [],
        [51.0, 10001, date(1999, 12, 31), "refused"],
        [7, "0389", None, date(2020, 1, 2)],
    ]
    table = read(workbook("a.xlsx", Notes=[["Read me"], ["first"]], Data=rows, Spare=[]))
    assert texts(table) == {
        "age": ["34", "51", "7"],
        "zip": ["02116", "10001", "0389"],
        "day": ["2020-01-02", "1999-12-31", ""],
        "mixed": ["1.25", "refused", "2020-01-02"],
    }
    assert table.place(1) == "a.xlsx, line 6"


def test_times_flags_and_late_words_in_a_sheet():
    rows = [["when", "at", "flag", "n"], *[[datetime(2020, 1, 2, 3, 4, 5), time(10, 30), True, 1]] * 1500]
    found = texts(read(workbook("a.xlsx", Data=[*rows, [None, None, False, "ten"]])))
    assert [cells[0] for cells in found.values()] == ["2020-01-02 03:04:05", "10:30:00", "true", "1"]
    assert found["n"][-1] == "ten"


def test_one_of_several_sheets_must_be_chosen():
    path = workbook("a.xlsx", First=[["a", "b"], [1, 2]], Second=[["a", "b"], [3, 4]])
    with pytest.raises(incog.InputError, match=r'"First" \(1\), "Second" \(2\)'):
        read(path)
    assert texts(read(path, sheet="2")) == texts(read(path, sheet="second")) == {"a": ["3"], "b": ["4"]}
    with pytest.raises(incog.InputError, match='no sheet "0"'):
        read(path, sheet="0")


def test_an_opendocument_sheet():
    cell = '<table:table-cell office:value-type="{}" {}><text:p>{}</text:p></table:table-cell>'.format
    rows = [
        cell("string", "", "zip") + cell("string", "", "n") + cell("string", "", "day"),
        cell("string", "", "02116")
        + cell("float", 'office:value="3"', 3)
        + cell("date", 'office:date-value="2020-01-02"', ""),
    ]
    body = "".join(f"<table:table-row>{row}</table:table-row>" for row in rows)
    with zipfile.ZipFile("a.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr("content.xml", f'<office:body><table:table table:name="s">{body}</table:table></office:body>')
    assert texts(read("a.ods")) == {"zip": ["02116"], "n": ["3"], "day": ["2020-01-02"]}


def test_text_stays_text_in_a_workbook():
    saved(table_of({"=a": ["=1+1", "https://example.org", "02116", "1.50", "-5", "0.25"]}), "a.xlsx")
    with zipfile.ZipFile("a.xlsx") as archive:
        sheet = ElementTree.fromstring(archive.read("xl/worksheets/sheet1.xml"))
        assert b"2000-01-01" in archive.read("docProps/core.xml")
    assert [cell.get("t") for cell in sheet.findall(".//{*}c")] == ["s"] * 5 + [None] * 2
    assert not sheet.findall(".//{*}f") + sheet.findall(".//{*}hyperlink")


@pytest.mark.parametrize(
    ("out", "columns", "message"),
    [
        ("a.xlsx", {"a": ["x" * 32_768]}, "32,767"),
        ("a.sav", {"a": ["x" * 32_768]}, "32,767"),
        ("a.xlsx", {"a": range(1_048_576)}, "1,048,575 rows"),
        ("a.sas7bdat", {"a": [1]}, r"\.xpt"),
        ("a.ods", {"a": [1]}, r"\.xlsx"),
    ],
)
def test_what_a_format_cannot_hold_is_refused(out, columns, message):
    with pytest.raises(incog.InputError, match=message):
        saved(table_of(columns), out)
    assert not list(Path().iterdir())


@pytest.fixture
def survey():
    pyreadstat.write_sav(
        pl.DataFrame(
            {
                "name": ["Zebulon", "B", "C", "D"],
                "region": [1, 2, 3, 3],
                "income": [10, 98, 99, 20],
                "mood": [1, 2, 9, 1],
            }
        ),
        "survey.sav",
        file_label="About Zebulon",
        note="Zebulon moved",
        column_labels={"region": "Region", "income": "Income (top value: ZEBULON)", "mood": "Mood, good or bad"},
        variable_value_labels={
            "region": {1: "North", 2: "South", 3: "East", 4: "Zebulon's island"},
            "income": {98: "Refused", 99: "Not asked"},
            "mood": {1: "good", 2: "bad", 3: "elated", 9: "No answer"},
        },
        missing_ranges={"income": [98, 99], "mood": [{"lo": 8, "hi": 9}]},
    )
    return read("survey.sav", wanted=lambda name: name != "name")


def test_declared_missing_codes_are_missing_and_labels_are_the_values(survey):
    saved(whole(survey, ["region", "income", "mood"]), "a.csv")
    assert [list(row.values()) for row in read_rows("a.csv")] == [
        ["North", "10", "good"],
        ["South", "", "bad"],
        ["East", "", ""],
        ["East", "20", "good"],
    ]
    assert survey.stored("income").to_list() == [10, 98, 99, 20]


def test_an_spss_release_keeps_its_codebook_less_what_would_disclose(survey):
    region = pl.Series(["East", "North or South", "North or South", "East"])
    saved(whole(survey, ["region", "income", "mood"], [3, 1, 0, 2], region=region), "a.sav")
    cells, about = pyreadstat.read_sav("a.sav", user_missing=True, output_format="dict")
    assert cells == {"region": [3, 11, 11, 3], "income": [20, 98, 10, 99], "mood": [1, 2, 1, 9]}
    assert about.variable_value_labels == {
        "region": {3: "East", 11: "North or South"},
        "income": {98: "Refused", 99: "Not asked"},
        "mood": {1: "good", 2: "bad", 9: "No answer"},
    }
    assert about.missing_ranges == {
        "income": [{"lo": 98, "hi": 98}, {"lo": 99, "hi": 99}],
        "mood": [{"lo": 8, "hi": 9}],
    }
    assert about.column_labels == ["Region", None, "Mood, good or bad"]
    assert b"zebulon" not in Path("a.sav").read_bytes().lower()


@pytest.mark.parametrize("ending", ["dta", "xpt", "xlsx", "sqlite"])
def test_another_program_never_takes_missing_codes_for_numbers(survey, ending):
    written = saved(whole(survey, ["income", "mood"]), f"a.{ending}")
    assert texts(written) == {"income": ["10", "", "", "20"], "mood": ["good", "bad", "", "good"]}


def test_a_column_put_in_place_of_another_has_none_of_its_codes(survey):
    table = survey.with_columns({"region": pl.Series(["East", "p", "q", "r"])})
    saved(whole(table, ["region"]), "a.sav")
    cells, about = pyreadstat.read_sav("a.sav", output_format="dict")
    assert (cells, about.variable_value_labels) == ({"region": ["East", "p", "q", "r"]}, {})


def test_a_label_too_long_for_spss_is_written_as_text(survey):
    region = ["x" * 130 + "a", "x" * 130 + "b", "East", "East"]
    assert texts(saved(whole(survey, ["region"], region=pl.Series(region)), "a.sav")) == {"region": region}


def test_stata_keeps_its_kinds_of_missing_value():
    pyreadstat.write_dta(
        pd.DataFrame({"n": [1, "a", None, "b", 2]}, dtype=object),
        "a.dta",
        missing_user_values={"n": ["a", "b"]},
        variable_value_labels={"n": {1: "one", 2: "two", "a": "Refused"}},
    )
    table = read("a.dta")
    assert texts(table) == {"n": ["one", "", "", "", "two"]}
    assert saved(whole(table, rows=[3, 2, 1, 0]), "b.dta").stored("n").to_list() == [".b", None, ".a", "1"]
    cells, about = pyreadstat.read_dta("b.dta", user_missing=True, output_format="dict")
    assert (cells, about.variable_value_labels) == ({"n": ["b", None, "a", 1]}, {"n": {1: "one", "a": "Refused"}})


def test_stata_dates_in_any_display_format():
    pyreadstat.write_dta(pl.DataFrame({"day": [366]}), "a.dta", variable_format={"day": "%tdnn/dd/CCYY"})
    assert texts(read("a.dta")) == {"day": ["1961-01-01"]}


@pytest.mark.parametrize("ending", ["sav", "dta", "xpt", "xlsx"])
def test_public_samples_survive_every_format(shared, ending):
    for file in (shared / "data/formats").iterdir():
        table = read(file)
        written = saved(whole(table), f"a.{ending}")
        assert (written.rows, len(written.names)) == (table.rows, len(table.names))
        if ending in ("sav", "dta"):
            assert list(texts(written).values()) == list(texts(table).values()), file.name


@pytest.mark.parametrize(
    ("name", "reader"), [("sample.sas7bdat", partial(pd.read_sas, encoding="utf-8")), ("sample.dta", pd.read_stata)]
)
def test_public_samples_agree_with_pandas(shared, name, reader):
    expected, table = reader(shared / "data/formats" / name), read(shared / "data/formats" / name)
    assert table.columns["mynum"].to_list() == expected["mynum"].to_list()
    assert table.text("mydate").to_list() == expected["mydate"].dt.strftime("%Y-%m-%d").fillna("").to_list()


def test_json_lines_lose_no_late_key_and_no_odd_type():
    records = [{"a": 1, "b": 1}] * 500 + [{"a": "x", "b": 2.5, "late": [1, {"k": True}]}, {"a": True, "huge": 10**30}]
    found = texts(read(write("a.jsonl", "\n\n".join(map(json.dumps, records)))))
    assert {name: cells[-3:] for name, cells in found.items()} == {
        "a": ["1", "x", "true"],
        "b": ["1", "2.5", ""],
        "late": ["", '[1, {"k": true}]', ""],
        "huge": ["", "", str(10**30)],
    }


@pytest.mark.parametrize("line", ["[1]", '{"a": 1', '{"a": 1, "a": 2}'])
def test_a_bad_json_line_is_named(line):
    with pytest.raises(incog.InputError, match="line 2"):
        read(write("a.jsonl", '{"a": 1}\n' + line))


@pytest.mark.parametrize("ending", [*WRITTEN, "parquet"])
@pytest.mark.parametrize("share", [0, 0.113, 0.617])
def test_a_file_that_is_cut_short_is_refused(hospital, ending, share):
    saved(read(hospital), path := Path(f"a.{ending}"))
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * share)])
    with pytest.raises(incog.InputError):
        read(path)


@pytest.mark.parametrize("ending", ["csv.gz", "xlsx", "zsav", "parquet"])
def test_a_file_that_unpacks_too_far_is_refused(ending, monkeypatch):
    saved(table_of({"a": ["x"] * 20_000}), f"a.{ending}")
    monkeypatch.setattr(limits, "UNPACKED_BYTES_ALWAYS_ALLOWED", 10_000)
    monkeypatch.setattr(limits, "MAX_PACKING_RATIO", 2)
    with pytest.raises(incog.InputError, match="unpacks to over"):
        read(f"a.{ending}")


def test_a_stray_cell_in_the_far_corner_is_refused():
    with xlsxwriter.Workbook("a.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "a")
        sheet.write("XFD1048576", "b")
    with pytest.raises(incog.InputError, match="1,048,576 rows by 16,384 columns"):
        read("a.xlsx")


def test_too_many_keys_and_huge_cells_are_refused():
    with pytest.raises(incog.InputError, match="limit is 20,000"):
        read(write("a.jsonl", json.dumps(dict.fromkeys(range(20_001), 0))))
    with pytest.raises(incog.InputError, match="limit of 16 MB"):
        read(write("a.jsonl", json.dumps({"a": "x" * (17 << 20)})))


def test_gzip_holds_no_name_or_time():
    saved(table_of({"a": [1], "b": ["x"]}), "a.tsv.gz")
    packed = Path("a.tsv.gz").read_bytes()
    assert (gzip.decompress(packed), packed[3:8]) == (b"a\tb\n1\tx\n", bytes(5))


@pytest.mark.parametrize(
    ("data", "option"), [("a.csv", "sheet"), ("a.xlsx", "table"), ("a.sav", "separator"), (pl.DataFrame(), "sheet")]
)
def test_an_option_of_another_format_is_refused(data, option):
    with pytest.raises(incog.InputError, match=f"--{option} applies to"):
        read(data, **{option: ";"})


@pytest.mark.parametrize(
    ("data", "out"),
    [
        ("in/a.b.CSV.gz", "in/a.b.anonymized.csv.gz"),
        ("a.xls", "a.anonymized.xlsx"),
        ("a.sas7bdat", "a.anonymized.xpt"),
        ("a.dat", "a.anonymized.csv"),
        ("in/", "in.anonymized"),
        ("sqlite:///in/a.data", "in/a.anonymized.sqlite"),
        ("postgresql://me:secret@127.0.0.1/clinic?password=secret", "clinic.anonymized.sqlite"),
    ],
)
def test_where_a_release_goes_by_default(data, out):
    Path("in").mkdir()
    assert release_beside(data) == Path(out)


def test_a_folder_appears_whole_or_not_at_all():
    Path("in").mkdir()
    for name in ("a.csv.gz", "b.sav"):
        saved(table_of({"x": [1], "y": [2]}), f"in/{name}")
    tables = {name: reader(ReadRequest()) for name, reader in open_collection("in", ReadRequest()).readers.items()}
    destination = destination_of("in.anonymized", True)
    refuse_clashes([*destination.files(tables), destination.report_file], [], force=False)
    with pytest.raises(ZeroDivisionError), staged(False) as staging:
        destination.write(tables, staging)
        raise ZeroDivisionError
    assert [path.name for path in Path().iterdir()] == ["in"]
    with staged(False) as staging:
        destination.write(tables, staging)
    assert sorted(path.name for path in Path("in.anonymized").iterdir()) == ["a.csv.gz", "b.sav"]
    assert destination.report_file == Path("in.anonymized.report.html")


def test_one_draft_may_replace_its_file_without_force():
    lookup, other = write("lookup.csv", "old"), write("other.csv", "old")
    with pytest.raises(incog.InputError, match=r"other\.csv already exists"), staged(False) as staging:
        staging.draft(lookup, replace=True).write_text("new")
        staging.draft(other).write_text("new")
    assert lookup.read_text() == "old"
    with staged(False) as staging:
        staging.draft(lookup, replace=True).write_text("new")
    assert lookup.read_text() == "new"


def test_csv_loads_no_other_formats_library(hospital):
    script = (
        "import sys, incog; incog.assess('hospital.csv', quasi='age'); import incog.table.destination;"
        "assert not {'fastexcel', 'xlsxwriter', 'pyreadstat', 'psycopg', 'sqlite3'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
