"""What SPSS, Stata and SAS files say about their columns, and how much of it a release may keep."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import TypeAlias

import polars as pl

Code: TypeAlias = float | str
Quotes: TypeAlias = Mapping[str, set[tuple[str, str]]]  # for a label, the columns and values that occur in it

_SHORTEST_QUOTED_NUMBER = 5  # shorter ones are years and scale points, not record numbers


@dataclass(frozen=True)
class Variable:
    label: str = ""
    value_labels: Mapping[Code, str] = field(default_factory=dict)
    missing: tuple[tuple[Code, Code], ...] = ()  # SPSS's declared ranges, both ends included
    format: str = ""
    program: str = ""  # whose format that is
    codes: pl.Series | None = None  # as stored
    tags: pl.Series | None = None  # the letter of a Stata or SAS missing value such as .a
    is_labelled: bool = False  # the plain column holds labels in place of codes
    plain: pl.Series | None = None  # the very column that the codes stand for

    def decoded(self) -> "Variable":
        """With the plain column: declared missing codes as null, and labels if every value has its own."""
        assert self.codes is not None
        plain = self.codes
        for low, high in self.missing:
            plain = plain.set(((plain >= low) & (plain <= high)).fill_null(False), None)
        present = plain.drop_nulls().unique() if self.value_labels else plain.clear()
        labels = [self.value_labels.get(value, "").strip() for value in present]
        if labels and all(labels) and len(set(labels)) == len(labels):
            plain = plain.replace_strict(present, labels, default=None, return_dtype=pl.String)
            return replace(self, plain=plain, is_labelled=True)
        return replace(self, plain=plain)

    def gathered(self, rows: pl.Series, plain: pl.Series) -> "Variable":
        """For these rows only, and without the labels of values that they do not hold."""
        if self.codes is None:
            return self
        codes = self.codes.gather(rows)
        present = set(codes.unique()) if self.value_labels else set()
        labels = {code: text for code, text in self.value_labels.items() if code in present or self.is_missing(code)}
        tags = None if self.tags is None else self.tags.gather(rows)
        return replace(self, value_labels=labels, codes=codes, tags=tags, plain=plain)

    def recoded(self, plain: pl.Series) -> "Variable":
        """For a generalised column. An unchanged label keeps its code, and a new label gets a code that is free."""
        if not self.is_labelled or self.codes is None or self.plain is None:
            return Variable(self.label)
        text = plain.cast(pl.String)
        old = dict(pl.DataFrame({"label": self.plain, "code": self.codes}).drop_nulls().unique().iter_rows())
        labels = text.drop_nulls().unique().sort().to_list()
        new = [label for label in labels if label not in old]
        if self.codes.dtype == pl.String:
            fresh: Iterable[Code] = new
        else:
            # A round number, so that the new codes do not tell which was the highest old one.
            highest = max(code for code in self.value_labels if not isinstance(code, str))
            first = 10 ** len(str(int(abs(highest)))) + 1
            fresh = range(first, first + len(new))
        code_of = old | dict(zip(new, fresh, strict=True))
        value_labels = {code_of[label]: label for label in labels}
        if not labels or len(value_labels) < len(labels):
            return Variable(self.label)
        stored = pl.Series(list(value_labels), dtype=self.codes.dtype)
        codes = text.replace_strict(labels, stored, default=None, return_dtype=stored.dtype)
        return Variable(self.label, value_labels, codes=codes, is_labelled=True, plain=plain)

    def without_labels(self, discloses: Callable[[str], bool]) -> "Variable":
        """Labels that stand in for the column's values are its data, so they stay."""
        value_labels = {
            code: text
            for code, text in self.value_labels.items()
            if (self.is_labelled and not self.is_missing(code)) or not discloses(text)
        }
        return replace(self, label="" if discloses(self.label) else self.label, value_labels=value_labels)

    def is_tag(self, code: Code) -> bool:
        return isinstance(code, str) and self.codes is not None and self.codes.dtype != pl.String

    def is_missing(self, code: Code) -> bool:
        return self.is_tag(code) or any(low <= code <= high for low, high in self.missing)  # type: ignore[operator]


def find_quotes(variables: Mapping[str, Variable], texts: Iterable[tuple[str, pl.Series]]) -> Quotes:
    """Which of each column's distinct values occur in which labels, as whole words in any letter case."""
    value_labels = {text for variable in variables.values() for text in variable.value_labels.values()}
    labels = pl.Series(sorted(value_labels | {variable.label for variable in variables.values()}), dtype=pl.String)
    label_words = _words(labels)
    spaced = " " + label_words.list.join(" ") + " "
    vocabulary = label_words.explode().drop_nulls().unique().implode()
    quotes: dict[str, set[tuple[str, str]]] = {}
    for name, values in texts:
        values = values.filter(values.str.contains(rf"\p{{L}}.|.\p{{L}}|.{{{_SHORTEST_QUOTED_NUMBER}}}"))
        words = _words(values)
        possible = words.list.eval(pl.element().is_in(pl.lit(vocabulary))).list.all() & (words.list.len() > 0)
        for value, phrase in zip(values.filter(possible), words.filter(possible).list.join(" "), strict=True):
            for label in labels.filter(spaced.str.contains(f" {phrase} ", literal=True)):
                # Columns often share a set of labels, such as Yes and No.
                if not (variables[name].is_labelled and label.strip() == value and label in value_labels):
                    quotes.setdefault(label, set()).add((name, value))
    return quotes


def _words(text: pl.Series) -> pl.Series:
    return text.str.normalize("NFC").str.to_lowercase().str.extract_all(r"[\p{L}\d]+")
