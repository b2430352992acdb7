"""Writes SPSS, Stata and SAS transport files, with as much of the codebook as each can hold."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl
import pyreadstat

from incog.errors import InputError
from incog.table.codebook import Variable
from incog.table.formats import first_line
from incog.table.formats.cells import EXACT_IN_A_FLOAT, legal_names, portable, refuse_long_text, text_or_null
from incog.table.model import Table

_STATA_LARGEST_LONG = 2_147_483_620
_SAS_FLOATS = (1e-78, 1e75)  # transport files use IBM's floats


@dataclass(frozen=True)
class _Dialect:
    program: str
    write: Callable[..., None]
    name_bytes: int
    illegal: str  # in a name
    reserved: str  # what a name may not start with, or be
    label_bytes: int
    value_label_bytes: int
    text_bytes: int


_SPSS = _Dialect(
    "SPSS",
    partial(pyreadstat.write_sav, row_compress=True),
    name_bytes=64,
    illegal=r"[^\w.@#$]|\.$",
    reserved=r"(?i)[\W\d_]|(?:all|and|by|eq|ge|gt|le|lt|ne|not|or|to|with)$",
    label_bytes=255,
    value_label_bytes=120,
    text_bytes=32_767,
)
_STATA = _Dialect(
    "Stata",
    partial(pyreadstat.write_dta, version=14),
    name_bytes=32,
    illegal=r"\W",
    reserved=r"\d|str(?:\d|L$)|(?:_all|_b|byte|_coef|_cons|double|float|if|in|int|long|_[nN]|_pi|_pred|_rc|_skip|using|with)$",
    label_bytes=80,
    value_label_bytes=32_000,
    text_bytes=2_000_000_000,
)
_SAS = _Dialect(
    "SAS",
    partial(pyreadstat.write_xport, table_name="DATA"),
    name_bytes=32,
    illegal=r"(?a)\W",
    reserved=r"(?i)\d|_(?:n|error|numeric|character|all)_$",
    label_bytes=256,
    value_label_bytes=0,
    text_bytes=32_767,
)
_DIALECTS = {
    "sav": _SPSS,
    "zsav": replace(_SPSS, write=partial(pyreadstat.write_sav, compress=True)),
    "dta": _STATA,
    "xpt": _SAS,
}


def write(kind: str, table: Table, path: Path) -> None:
    dialect = _DIALECTS[kind]
    names = legal_names(table.columns, dialect.name_bytes, dialect.illegal, dialect.reserved)
    columns: dict[str, pl.Series] = {}
    options: dict[str, dict[str, Any]] = {}
    for name, legal in zip(table.columns, names, strict=True):
        variable = _fitted(table, name, dialect)
        columns[legal], declared = _stored(variable, dialect)
        label = variable.label if legal == name else ": ".join(filter(None, [name, variable.label]))
        declared["column_labels"] = label.encode()[: dialect.label_bytes].decode(errors="ignore")
        for option, value in declared.items():
            if value:
                options.setdefault(option, {})[legal] = value
    frame = pl.DataFrame(columns)
    try:
        dialect.write(_with_visible_rows(frame) if dialect is _SAS else frame, path, **options)
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError) as error:
        raise InputError(
            f"Cannot write the {dialect.program} file: {first_line(error)}.\nCheck the free space, or write CSV."
        ) from None


def _fitted(table: Table, name: str, dialect: _Dialect) -> Variable:
    """With the stored codes where this program can say what they mean, and with the plain column otherwise."""
    variable = table.variable(name)
    if variable.codes is None or not _can_label(variable, dialect):
        variable = Variable(variable.label, codes=portable(table, name, EXACT_IN_A_FLOAT))
    elif variable.program not in ("", dialect.program) or dialect is _SAS:
        # One program's kinds of missing value do not exist in another.
        labels = {code: text for code, text in variable.value_labels.items() if not variable.is_missing(code)}
        codes = variable.codes.set(table.columns[name].is_null(), None)
        format = variable.format if variable.program == dialect.program else ""
        variable = Variable(variable.label, labels, format=format, codes=codes)
    assert variable.codes is not None
    codes = variable.codes
    if dialect is _SAS and codes.dtype.is_float() and not (codes.abs().is_between(*_SAS_FLOATS) | (codes == 0)).all():
        codes = text_or_null(codes)
    if codes.dtype == pl.String:
        refuse_long_text(name, codes.str.len_bytes(), dialect.text_bytes, dialect.program)
        if codes.str.contains("\0", literal=True).any():
            raise InputError(f'Column "{name}" holds a NUL character, which {dialect.program} cuts at.\nWrite Parquet.')
        return replace(variable, codes=codes.fill_null(""), format="")
    return variable


def _can_label(variable: Variable, dialect: _Dialect) -> bool:
    if any(len(text.encode()) > dialect.value_label_bytes for text in variable.value_labels.values()):
        return False
    if dialect.program != "Stata" or not variable.value_labels:
        return True
    # Stata labels whole numbers only.
    return variable.codes is not None and (variable.program == "Stata" or _fits_a_long(variable.codes))


def _fits_a_long(codes: pl.Series) -> bool:
    return codes.dtype.is_integer() and bool((codes.abs() <= _STATA_LARGEST_LONG).all())


def _stored(variable: Variable, dialect: _Dialect) -> tuple[pl.Series, dict[str, Any]]:
    """The column for the library, and what to pass for it in each of the library's options."""
    assert variable.codes is not None
    codes, format = variable.codes, variable.format
    labels = {
        int(code) if isinstance(code, float) and code.is_integer() else code: text
        for code, text in variable.value_labels.items()
    }
    declared: dict[str, Any] = {"variable_value_labels": labels}
    if dialect.program == "SPSS":
        declared["missing_ranges"] = [{"lo": low, "hi": high} for low, high in variable.missing]
        if not format and codes.dtype.is_integer():
            format = f"F{max([8, *(len(str(end)) for end in (codes.min(), codes.max()))])}.0"
        format = format or {"Date": "SDATE10", "Datetime": "DATETIME20"}.get(str(codes.dtype.base_type()), "")
    elif dialect.program == "Stata":
        if codes.dtype.is_integer():
            codes = codes.cast(pl.Int32 if _fits_a_long(codes) else pl.Float64)
        letters = {code for code in labels if variable.is_tag(code)}
        if variable.tags is not None:
            letters |= set(variable.tags.drop_nulls())
        if letters:
            tags = [None] * len(codes) if variable.tags is None else variable.tags
            codes = pl.Series([tag or code for code, tag in zip(codes, tags, strict=True)], dtype=pl.Object)
            declared["missing_user_values"] = sorted(letters)
    return codes, declared | {"variable_format": format}


def _with_visible_rows(frame: pl.DataFrame) -> pl.DataFrame:
    """A transport file ends in blanks, so rows of nothing but blank text would be lost. A dot is SAS's "missing"."""
    if all(dtype == pl.String for dtype in frame.dtypes) and frame.select(_all_blank().any()).item():
        return frame.with_columns(pl.first().replace("", "."))
    return frame


def _all_blank() -> pl.Expr:
    return pl.all_horizontal(pl.all().str.strip_chars(" ") == "")
