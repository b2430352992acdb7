"""Writes Excel workbooks. No cell ever becomes a formula or a link."""

import io
import re
from datetime import date, datetime
from pathlib import Path
from typing import Any

import polars as pl
import xlsxwriter

from incog.errors import InputError
from incog.table.formats.cells import portable, refuse_long_text
from incog.table.model import Table

MAX_ROWS, MAX_COLUMNS, MAX_CHARACTERS = 1_048_575, 16_384, 32_767
_PLAIN_NUMBER = re.compile(r"0|-?(?:[1-9][0-9]*|(?:0|[1-9][0-9]*)\.[0-9]*[1-9])")
_FIRST_DATE = date(1900, 3, 1)  # Excel has no dates before 1900, and counts a 29 February in it
_DIGITS = 15


def write(table: Table, path: Path) -> None:
    if table.rows > MAX_ROWS or len(table.columns) > MAX_COLUMNS:
        raise InputError(
            f"The table has {table.rows:,} rows of {len(table.columns):,} columns, but an Excel sheet holds "
            f"{MAX_ROWS:,} rows of {MAX_COLUMNS:,}.\nWrite CSV or Parquet."
        )
    packed = io.BytesIO()
    # In memory, or the library would put the data in temporary files.
    book = xlsxwriter.Workbook(packed, {"in_memory": True, "use_zip64": True, "default_date_format": "yyyy-mm-dd"})
    book.set_properties({"created": datetime(2000, 1, 1)})
    sheet = book.add_worksheet("data")
    sheet.freeze_panes(1, 0)
    is_blank = pl.repeat(True, table.rows, eager=True)
    for position, name in enumerate(table.columns):
        column, text = portable(table, name, 10**_DIGITS - 1), table.text(name)
        refuse_long_text(name, pl.concat([text, pl.Series([name])]).str.len_chars(), MAX_CHARACTERS, "Excel")
        is_blank &= text == ""
        sheet.set_column(position, position, max(11, min(40, len(name) + 2)))
        _write_text(sheet, 0, position, name)
        is_typed = column.dtype.is_numeric() or column.dtype == pl.Date
        for row, cell in enumerate(column if is_typed else text, 1):
            _write_cell(sheet, row, position, cell)
    for row in is_blank.arg_true():
        sheet.write_string(row + 1, 0, "")  # or the row would be taken for a gap
    book.close()
    path.write_bytes(packed.getbuffer())


def _write_cell(sheet: Any, row: int, column: int, cell: str | float | date | None) -> None:
    if cell is None or cell == "":
        return
    if isinstance(cell, date) and cell >= _FIRST_DATE:
        sheet.write_datetime(row, column, cell)
    elif isinstance(cell, int | float):
        sheet.write_number(row, column, cell)
    elif isinstance(cell, str) and _PLAIN_NUMBER.fullmatch(cell) and f"{float(cell):.{_DIGITS}g}" == cell:
        sheet.write_number(row, column, float(cell))
    else:
        _write_text(sheet, row, column, str(cell))


def _write_text(sheet: Any, row: int, column: int, text: str) -> None:
    if text.startswith("<r>") and text.endswith("</r>"):
        sheet.write_rich_string(row, column, *text[:2], text[2:])  # whole, the library would take it for markup
    else:
        sheet.write_string(row, column, text)
