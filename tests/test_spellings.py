"""Files as people save them give the result of the clean file."""

from datetime import date
from pathlib import Path

import polars as pl
import pytest
from oracle import read_rows, write

import incog
from incog.table.files import read_table
from incog.table.meaning import meaning_of
from incog.table.model import Conventions, ReadRequest, from_frame

CLEAN = "town,age\nOrléans,34\nNîmes,51\nNîmes,7\n"


def meaning(values, missing=None, **conventions):
    table = from_frame(pl.DataFrame({"a": values}), "t", ReadRequest()).under(Conventions(**conventions))
    return meaning_of(table, "a", None, missing)


def magnitudes(values, **conventions):
    found = meaning(values, **conventions)
    return found.magnitudes().gather(found.column.codes).to_list()


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.replace(",", ";").encode("cp1252"),
        CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
        CLEAN.replace("\n", "\r").encode(),
        f"Patients of 2020\n\n{CLEAN}\n\n".encode(),
        f"Patients of 2020,\n,\n{CLEAN},\n".encode(),
        ("sep=;\n" + CLEAN.replace(",", ";")).encode(),
        CLEAN.replace("\n", ",,\n").encode(),
        CLEAN.replace("34\n", "34\n\n").encode(),
    ],
)
def test_the_layout_and_the_encoding_do_not_matter(saved):
    Path("a.csv").write_bytes(saved)
    assert read_table("a.csv", ReadRequest()).to_frame().to_dict(as_series=False) == {
        "town": ["Orléans", "Nîmes", "Nîmes"],
        "age": ["34", "51", "7"],
    }


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (["15550217", "20200101"], [date(1555, 2, 17), date(2020, 1, 1)]),
        (["9999-12-31", "1890-05-01"], [date(9999, 12, 31), date(1890, 5, 1)]),
        (["2020-01-01T00:30:00+14:00", "2019-12-31T23:30:00-12:00"], [date(2020, 1, 1), date(2019, 12, 31)]),
        (["03/04/2020", "13/04/2020"], [date(2020, 4, 3), date(2020, 4, 13)]),
        (["03/04/2020", "04/13/2020"], [date(2020, 3, 4), date(2020, 4, 13)]),
        (["3 avril 2020", "April 3rd, 2020", "03-Apr-2020", "03APR2020", "3.4.2020"], [date(2020, 4, 3)] * 5),
        (["1,5", "1.234,5", "1 234,5", "-2"], [1.5, 1234.5, 1234.5, -2]),
        (["$1,234.50", "1,234", "−3", "n/a"], [1234.5, 1234, -3, None]),
    ],
)
def test_dates_and_numbers_in_any_spelling(values, expected):
    assert magnitudes(values) == expected


@pytest.mark.parametrize(
    ("values", "message", "convention", "first"),
    [
        (["03/04/2020", "05/06/2020"], "--date-order", {"date_order": "mdy"}, date(2020, 3, 4)),
        (["1,234", "5,678"], "--decimal", {"decimal": ","}, 1.234),
    ],
)
def test_what_is_ambiguous_is_refused_until_an_option_settles_it(values, message, convention, first):
    with pytest.raises(incog.InputError, match=f'(?s)row 1: a "{values[0]}".*{message}'):
        magnitudes(values)
    assert magnitudes(values, **convention)[0] == first


@pytest.mark.parametrize(
    ("values", "merged"),
    [
        (["Paris", "Paris", " paris ", "PARIS", "Lyon"], ["Lyon", "Paris"]),
        (["é", "é", "e\u0301"], ["é"]),
        (["1", "1", "1.0", "１", "2"], ["1", "2"]),
        (["2020-04-13", "2020-04-13", "13/04/2020", "2020-04-13 00:00:00"], ["2020-04-13"]),
        (["x", "", " ", "NA", "n/a", "NULL", "#N/A", "#NULL!", "?", "-", None], ["", "x"]),
        (["NA", "FR", "DE", "US"], ["DE", "FR", "NA", "US"]),
        (["+", "-"], ["+", "-"]),
    ],
)
def test_spellings_of_one_value_are_one(values, merged):
    assert meaning(values).merged().values.to_list() == merged


def test_stated_missing_words_replace_the_usual_ones():
    assert meaning(["NA", "Unknown", "x"], missing=("unknown",)).merged().values.to_list() == ["", "NA", "x"]


def test_spellings_are_released_as_one_unless_a_hierarchy_lists_them_apart():
    data = write("a.csv", "grade\n" + "A\n" * 3 + "a\n" * 2)
    incog.anonymize(data, "merged.csv", quasi="grade", k=2)
    assert {row["grade"] for row in read_rows("merged.csv")} == {"A"}
    write("grade.csv", "A;*\na;*\n")
    incog.anonymize(data, "apart.csv", quasi="grade", k=2, hierarchies="{}.csv")
    assert {row["grade"] for row in read_rows("apart.csv")} == {"A", "a"}
