"""CSV and TSV."""

import codecs
import csv
import io
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Literal

import charset_normalizer
import numpy as np
import polars as pl

from incog.arrays import Bools
from incog.errors import InputError, counted
from incog.table.formats.layout import ROWS_SEARCHED, header_position
from incog.table.formats.records import Records, scan_records
from incog.table.limits import MAX_CELL_BYTES
from incog.table.model import Conventions, ReadRequest, Table, as_text, is_categorical, tidy_names

SEPARATORS = "\t;|,"  # the comma is last because it also occurs inside values
_SAMPLE_ROWS = 5_000
_HEAD_BYTES = 1 << 18
_FORMULA = r"^(?:[=\t\r]|\s*[=+\-@].*[^\-+\s])"
_SIGNED_NUMBER = r"^\s*[+-][$€£]?(?:\d[\d.,]*|[.,]\d+)(?:[eE][+-]?\d+)?\s?%?\s*$"

csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_BYTES))


def to_utf8(data: bytes, source: str) -> bytes:
    # Sampling one character makes the choice strict: the first of these encodings that decodes the whole file.
    match = charset_normalizer.from_bytes(
        data, steps=1, chunk_size=1, cp_isolation=["utf_8", "utf_16", "cp1252"], preemptive_behaviour=False
    ).best()
    if match is not None and match.encoding != "utf_8":
        data = str(match).encode()
    if match is None or b"\0" in data:
        raise InputError(f"{source} is not text in UTF-8, UTF-16 or Windows-1252.\nSave it as CSV in UTF-8.")
    return data.removeprefix(codecs.BOM_UTF8)


def parse(data: bytes, source: str, request: ReadRequest) -> Table:
    data = _with_newlines(to_utf8(data, source))
    if data.isspace():
        raise InputError(f"{source} is empty.\nIt needs a header and at least one row.")
    separator = request.separator or guess_separator(data[:_HEAD_BYTES].decode(errors="ignore"))
    records = scan_records(data, separator)
    if not records.quotes_are_regular:
        data = _requoted(data, separator, source)
        records = scan_records(data, separator)
    _refuse_huge_cells(records, source)

    head = data[: records.starts[min(ROWS_SEARCHED, len(records.widths))]].decode()
    first_rows = list(csv.reader(io.StringIO(head, newline="\n"), delimiter=separator))
    position = header_position(first_rows)
    header = first_rows[position]
    names = tidy_names(header, f"{source}, line {records.lines[position]}")
    holds_row = _rows_below(position, data, separator, records, source)

    unnamed = {name for name, written in zip(names, header, strict=True) if not written.strip()}
    loaded = {name: f"c{index}" for index, name in enumerate(names) if request.wanted(name) or name in unnamed}
    body = pl.scan_csv(
        data,
        separator=separator,
        has_header=False,
        schema={f"c{index}": pl.String for index in range(len(names))},
        skip_lines=data.count(b"\n", 0, records.starts[position + 1]),
        truncate_ragged_lines=True,
        extra_columns="ignore",
        missing_columns="insert",
    )
    frame = _collected(body.select(list(loaded.values()) or ["c0"]), len(holds_row))
    if not holds_row.all():
        frame = frame.filter(pl.Series(holds_row))
    columns = {name: frame[internal].alias("") for name, internal in loaded.items()}
    padding = {name for name in unnamed if (as_text(columns[name]) == "").all()}
    table = Table(
        source,
        names=tuple(name for name in names if name not in padding),
        columns={name: column for name, column in columns.items() if name not in padding and request.wanted(name)},
        rows=frame.height,
        lines=records.lines[position + 1 :][holds_row],
        separator=separator,
    )
    return replace(table, conventions=Conventions(decimal=".")) if separator == "," else table


def _collected(body: pl.LazyFrame, rows: int) -> pl.DataFrame:
    """In a long file, columns that repeat their values are held as integers, in a quarter of the memory."""
    if rows < 10 * _SAMPLE_ROWS:
        return body.collect()
    sample = body.head(_SAMPLE_ROWS).collect()
    repeating = [column.name for column in sample if column.n_unique() * 2 < _SAMPLE_ROWS]
    return body.cast({name: pl.Categorical(pl.Categories.random()) for name in repeating}).collect()


def guess_separator(head: str) -> str:
    """The separator that gives most of the first rows the same number of fields."""

    def agreement(separator: str) -> tuple[int, int]:
        rows = csv.reader(io.StringIO(head, newline=None), delimiter=separator, skipinitialspace=True)
        widths = Counter(len(row) for row in islice(rows, 100) if len(row) > 1)
        return max(((count, width) for width, count in widths.items()), default=(0, 0))

    best = max(SEPARATORS, key=agreement)
    rows_split, _ = agreement(best)
    if best in head.lstrip().partition("\n")[0] or rows_split * 2 > min(100, head.count("\n")):
        return best
    return ","


def _with_newlines(data: bytes) -> bytes:
    if b"\r" in data[:_HEAD_BYTES] and b"\n" not in data[:_HEAD_BYTES]:
        data = data.replace(b"\r", b"\n")
    return data if data.endswith(b"\n") else data + b"\n"


def split_rows(text: str, separator: str, source: str) -> Iterator[tuple[int, list[str]]]:
    """Each row with the line on which it starts. A quote inside a field is taken as text."""
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True, strict=True)
    line = 1
    try:
        for row in reader:
            yield line, row
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"{source}, line {line}: a quoted field does not end where it should ({error}).\n"
            'Close it with ", and double any " inside it.'
        ) from None


def _requoted(data: bytes, separator: str, source: str) -> bytes:
    regular = io.StringIO()
    rows = (row for _, row in split_rows(data.decode(), separator, source))
    csv.writer(regular, delimiter=separator, lineterminator="\r\n").writerows(rows)
    return regular.getvalue().encode()


def _refuse_huge_cells(records: Records, source: str) -> None:
    lengths = np.diff(records.starts)
    if lengths.max() > MAX_CELL_BYTES:
        raise InputError(
            f"{source}, line {records.lines[lengths.argmax()]}: this row is over the limit of "
            f"{MAX_CELL_BYTES >> 20} MB.\nShorten its cells, or check that its quotes are closed."
        )


def _rows_below(header: int, data: bytes, separator: str, records: Records, source: str) -> Bools:
    """Which records below the header hold a row. Refuses those with too many or too few fields."""
    expected = int(records.widths[header])
    starts, widths = records.starts[header + 1 :], records.widths[header + 1 :]
    has_return = np.frombuffer(data, np.uint8)[starts[1:] - 2] == ord("\r")
    # In a table of one column, an empty line is how a missing value is written.
    holds_row: Bools = (np.diff(starts) - has_return > widths) | (expected == 1)
    for record in np.flatnonzero(holds_row & (widths != expected)):
        if data[starts[record] : starts[record + 1]].strip(f" \t\r\n\x1a{separator}".encode()):
            fix = "Put quotes around any value that holds" if widths[record] > expected else "Add the missing"
            raise InputError(
                f"{source}, line {records.lines[header + 1 + record]}: {counted(widths[record], 'field')}, "
                f"but the header has {expected}.\n{fix} {separator!r}, or remove the line."
            )
        holds_row[record] = False
    return holds_row


def looks_like_formula(cells: pl.Series) -> pl.Series:
    return cells.str.contains("(?s)" + _FORMULA) & ~cells.str.contains(_SIGNED_NUMBER)


def _as_inert_text(cells: pl.Series) -> pl.Series:
    """A leading apostrophe stops a spreadsheet from running a cell as a formula."""
    if cells.dtype != pl.String and not is_categorical(cells):
        return cells
    candidates = cells if cells.dtype == pl.String else cells.unique().cast(pl.String)
    suspects = candidates.filter(candidates.str.contains(r"^[\s=+\-@]")).unique()
    formulas = suspects.filter(looks_like_formula(suspects))
    return cells.cast(pl.String).replace(formulas, "'" + formulas) if len(formulas) else cells


def write(table: Table, path: Path, separator: str) -> None:
    columns = [
        table.text(name)
        if column.dtype.is_nested() or isinstance(column.dtype, pl.Binary | pl.Duration | pl.Object)
        else column
        for name, column in table.columns.items()
    ]
    columns = [_as_inert_text(column.alias("")) for column in columns]
    if all(column.has_nulls() for column in columns):
        # A row of nothing but separators would be read back as an empty line, so it gets a pair of quotes.
        blank = pl.select(pl.all_horizontal(pl.lit(column).is_null() for column in columns)).to_series()
        columns[0] = columns[0].cast(pl.String).set(blank, "")
    header = io.StringIO()
    names = _as_inert_text(pl.Series(list(table.columns), dtype=pl.String))
    has_other_separator = any(mark in name for name in names for mark in SEPARATORS)
    quoting = csv.QUOTE_ALL if has_other_separator else csv.QUOTE_MINIMAL
    csv.writer(header, delimiter=separator, lineterminator="\n", quoting=quoting).writerow(names)  # type: ignore[arg-type]
    with path.open("wb") as file:
        file.write(header.getvalue().encode())
        file.flush()
        frame = pl.DataFrame({f"c{index}": column for index, column in enumerate(columns)})
        # With a single column there is no separator to go by, so quotes show where each value ends.
        style: Literal["non_numeric", "necessary"] = "non_numeric" if frame.width == 1 else "necessary"
        frame.write_csv(file, separator=separator, include_header=False, quote_style=style)
