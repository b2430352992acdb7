"""Matches the names that users write with the columns that there are."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from incog.errors import did_you_mean
from incog.table.model import name_key


def qualified(table: str, column: str) -> str:
    """With several tables, a column is known as `table.column`. A lone table has the name ""."""
    return f"{table}.{column}" if table else column


class Names:
    def __init__(self, source: str, headers: Mapping[str, Sequence[str]]) -> None:
        self.source = source
        self.all = [qualified(table, column) for table, columns in headers.items() for column in columns]
        self._by_key: dict[str, list[str]] = defaultdict(list)
        for table, columns in headers.items():
            for column in columns:
                for key in {name_key(column), name_key(qualified(table, column))}:
                    self._by_key[key].append(qualified(table, column))

    def matching(self, written: str) -> list[str]:
        """A name without its table stands for that column in every table."""
        found = self._by_key.get(name_key(written), [])
        return [written] if written in found else found

    def complaint(self, written: str) -> str:
        listing = f"\nIts columns are {', '.join(self.all[:25])}{', ...' if len(self.all) > 25 else ''}."
        return f'{self.source} has no column "{written}".{did_you_mean(written, self.all) or listing}'
