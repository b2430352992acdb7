"""Reads Excel and OpenDocument workbooks. Each cell gives the text that a clean CSV file would hold."""

import io
import re
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path

import fastexcel
import numpy as np
import polars as pl

from incog.errors import InputError, did_you_mean
from incog.table.formats import unreadable
from incog.table.formats.layout import ROWS_SEARCHED, header_position
from incog.table.limits import MAX_SHEET_CELLS, refuse_bomb
from incog.table.model import ReadRequest, Table, tidy_names

_FILLED_CELL = re.compile(rb'<(?:\w+:)?c [^>]*?\br="([A-Z]+)(\d+)"[^>/]*>')
_MOMENT = r"^\d{4}-\d\d-\d\d \d\d:\d\d:\d\d"


@dataclass(frozen=True)
class _Sheet:
    book: fastexcel.ExcelReader
    name: str

    def cells(self, dtype: fastexcel.DType) -> pl.DataFrame:
        """Every cell as this type, or null. Left to guess a column's type, the library blanks what does not fit."""
        return self.book.load_sheet(self.name, header_row=None, skip_rows=0, dtypes=dtype).to_polars()


def read(path: Path, source: str, request: ReadRequest) -> Table:
    data = path.read_bytes()
    try:
        if data.startswith(b"PK"):
            _refuse_oversized(data, source)
        sheet, text = _chosen(fastexcel.read_excel(data), request.sheet, source)
        return _table(sheet, text, source, request)
    except (fastexcel.FastExcelError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise unreadable(source, error) from None


def _refuse_oversized(data: bytes, source: str) -> None:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        refuse_bomb(sum(member.file_size for member in archive.infolist()), len(data), source)
        for member in archive.infolist():
            rows = columns = 0
            # Reading to the end also fails if the member is longer than it says.
            with archive.open(member) as file:
                while chunk := file.read(1 << 22) + file.readline(1 << 12):
                    if cells := _FILLED_CELL.findall(chunk):
                        letters, numbers = map(set, zip(*cells, strict=True))
                        rows = max(rows, *map(int, numbers))
                        columns = max(columns, *map(_column_number, letters))
            if rows * columns > MAX_SHEET_CELLS:
                raise InputError(
                    f"{source} has a sheet of {rows:,} rows by {columns:,} columns, but the limit is "
                    f"{MAX_SHEET_CELLS:,} cells.\nDelete any stray cell far from the table, or save it as CSV."
                )


def _column_number(letters: bytes) -> int:
    return int(sum((letter - ord("@")) * 26**place for place, letter in enumerate(reversed(letters))))


def _chosen(book: fastexcel.ExcelReader, choice: str | None, source: str) -> tuple[_Sheet, pl.DataFrame]:
    names = book.sheet_names
    if choice is not None:
        numbered = {str(number): name for number, name in enumerate(names, 1)}
        known = numbered | {name.strip().casefold(): name for name in names}
        if (name := known.get(str(choice).strip().casefold())) is None:
            raise InputError(
                f'{source} has no sheet "{choice}".{did_you_mean(str(choice), names)}\n'
                f"Give --sheet with one of {_listed(names, names)}."
            )
        names = [name]
    texts = {name: _Sheet(book, name).cells("string") for name in names}
    filled = [name for name, text in texts.items() if (_filled(text) > 0).any()]
    if not filled:
        raise InputError(f"{source} is empty{f' on sheet {choice}' if choice else ''}.\nIt needs a header and rows.")
    # Notes run down one column. One that is longer than any note could be the data, so it is a rival too.
    counts = {name: _filled(texts[name]) for name in filled}
    tables = [name for name, each in counts.items() if (each > 1).sum() > 1 or (each > 0).sum() > ROWS_SEARCHED]
    if len(candidates := tables or filled) > 1:
        raise InputError(
            f"{source} has several sheets with data: {_listed(candidates, names)}.\nChoose one with --sheet."
        )
    return _Sheet(book, candidates[0]), texts[candidates[0]]


def _listed(some: list[str], names: list[str]) -> str:
    return ", ".join(f'"{name}" ({names.index(name) + 1})' for name in some)


def _filled(text: pl.DataFrame) -> pl.Series:
    """How many cells of each row show something."""
    if text.is_empty():
        return pl.Series(dtype=pl.UInt32)
    return text.select(pl.sum_horizontal(pl.all().str.contains(r"\S").fill_null(False))).to_series()


def _table(sheet: _Sheet, text: pl.DataFrame, source: str, request: ReadRequest) -> Table:
    text = text.select(column.name for column in text if column.str.contains(r"\S").any())
    first_rows = text.head(ROWS_SEARCHED).fill_null("").rows()
    position = header_position(first_rows)
    # A title may stand in a column of its own, beside the table.
    header = {
        key: cell.removesuffix(" 00:00:00")
        for key, cell in zip(text.columns, first_rows[position], strict=True)
        if text[key][position:].str.contains(r"\S").any()
    }
    names = tidy_names(list(header.values()), f"{source}, line {position + 1}")
    # A lone empty text is how incog writes a row whose values are all missing.
    others_absent = text.select(pl.sum_horizontal(pl.all().is_not_null()) == 1).to_series()
    holds_row = (_filled(text) > 0) | (others_absent & (text[:, 0] == "").fill_null(False))
    rows = holds_row.arg_true()
    rows = rows.filter(rows > position)

    wanted = {name: key for name, key in zip(names, header, strict=True) if request.wanted(name)}
    numbers = sheet.cells("float")
    has_moments = any(text[key].str.contains(_MOMENT).any() for key in wanted.values())
    moments = sheet.cells("datetime") if has_moments else None
    columns = {}
    for name, key in wanted.items():
        column = _with_all_digits(text[key].gather(rows).replace("", None), numbers[key].gather(rows))
        columns[name] = (column if moments is None else _with_dates(column, moments[key].gather(rows))).alias("")
    return Table(source, names, columns, len(rows), rows.to_numpy().astype(np.int64) + 1)


def _with_all_digits(text: pl.Series, numbers: pl.Series) -> pl.Series:
    """The library's text of a number stops at nine decimals, where a spreadsheet shows 15 digits."""
    rounded = (text.cast(pl.Float64, strict=False) != numbers).arg_true()
    return text.scatter(rounded, [f"{number:.15g}" for number in numbers.gather(rounded)]) if len(rounded) else text


def _with_dates(text: pl.Series, moments: pl.Series) -> pl.Series:
    """A workbook stores a date as its midnight, and a time of day as a moment on the day before its calendar."""
    is_moment = (text.str.contains(_MOMENT) & moments.is_not_null()).fill_null(False)
    if not is_moment.any():
        return text
    shown = text.str.replace(r"^1899-12-3[01] ", "")
    if shown.filter(is_moment).str.ends_with(" 00:00:00").all():
        shown = shown.str.strip_suffix(" 00:00:00")
        if is_moment.sum() == text.count():
            return shown.str.to_date("%Y-%m-%d")
    return shown.zip_with(is_moment, text)
