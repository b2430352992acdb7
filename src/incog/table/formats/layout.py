"""Finds the header among the first rows of a sheet or a text file."""

from collections.abc import Sequence

ROWS_SEARCHED = 30


def header_position(rows: Sequence[Sequence[str]]) -> int:
    """The index of the header, past any titles, notes and empty rows above it."""
    filled = [sum(1 for cell in row if cell.strip()) for row in rows[:ROWS_SEARCHED]]
    for position, count in enumerate(filled):
        if count == 0:
            continue
        is_title = count == 1 and bool(rows[position][0].strip()) and _is_above_a_table(filled[position + 1 :])
        if not (is_title or _is_in_notes(position, filled, rows)):
            return position
    return 0


def _is_in_notes(position: int, filled: list[int], rows: Sequence[Sequence[str]]) -> bool:
    """Notes such as "Exported:, 3 May" are told from a header by an empty row with a wider row of words below it."""
    if 0 not in filled[position:]:
        return False
    gap = filled.index(0, position)
    below = next((index for index in range(gap, len(filled)) if filled[index]), None)
    if below is None or max(filled[position:gap]) > min(2, filled[below] - 1):
        return False
    return all(any(map(str.isalpha, cell)) for cell in rows[below] if cell.strip())


def _is_above_a_table(filled_below: Sequence[int]) -> bool:
    """One stray wide row does not make a title out of the header of a single column."""
    rows = [count for count in filled_below if count]
    return sum(count > 1 for count in rows) * 2 > len(rows) or sum(count > 1 for count in rows) > 2
