"""What is looked at in a column. Each piece is computed only if a rule asks for it."""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from incog.arrays import Floats, Ints
from incog.detect.headers import words_of
from incog.table.meaning import Meaning

_SAMPLE = 300


@dataclass(frozen=True)
class Evidence:
    header: str  # without the table's name
    meaning: Meaning

    @cached_property
    def words(self) -> str:
        return words_of(self.header)

    @cached_property
    def described(self) -> str:
        """The words of the name and of the label, in formats that have one."""
        return f"{self.words} {words_of(self.meaning.table.label(self.meaning.name))}".strip()

    @cached_property
    def _present(self) -> Ints:
        return np.flatnonzero((self.meaning.folded != "").to_numpy())

    @cached_property
    def counts(self) -> Ints:
        """Of each value that is not missing."""
        return self.meaning.column.counts[self._present]

    @property
    def distinct(self) -> int:
        return len(self._present)

    @cached_property
    def filled(self) -> int:
        return int(self.counts.sum())

    @property
    def uniqueness(self) -> float:
        return self.distinct / max(1, self.filled)

    @cached_property
    def sample(self) -> list[str]:
        """Folded values from all over the column, the common ones more likely, and none twice."""
        ends = np.cumsum(self.counts)
        picked = np.unique(np.searchsorted(ends, np.linspace(0, self.filled, _SAMPLE, endpoint=False), "right"))
        return self.meaning.folded.gather(self._present[picked]).to_list() if self.distinct else []

    def share(self, pattern: str) -> float:
        """Of the sample, in which the pattern is found."""
        search = re.compile(pattern).search
        return sum(search(value) is not None for value in self.sample) / max(1, len(self.sample))

    @cached_property
    def numbers(self) -> Floats:
        """The distinct numbers in rising order; none unless the column is numeric."""
        if self.meaning.type != "number":
            return np.zeros(0)
        return np.unique(self.meaning.numbers.values.drop_nulls().to_numpy())

    @cached_property
    def is_whole(self) -> bool:
        return len(self.numbers) > 0 and bool((self.numbers % 1 == 0).all())

    @cached_property
    def is_sorted(self) -> bool:
        steps = np.diff(self.meaning.numbers.values.to_numpy()[self.meaning.column.codes])
        return not (steps < 0).any() or not (steps > 0).any()
