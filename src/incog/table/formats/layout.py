"""Finds the header among the first rows of a sheet or a text file."""

from collections.abc import Sequence

ROWS_SEARCHED = 30


def header_position(rows: Sequence[Sequence[str]]) -> int:
    """The index of the header, past any titles, notes and empty rows above it."""
    filled = [sum(1 for cell in row if cell.strip()) for row in rows[:ROWS_SEARCHED]]
    widest = max(filled, default=0)
    for position, count in enumerate(filled):
        if count == 0:
            continue
        is_title = count == 1 and bool(rows[position][0].strip()) and _is_above_a_table(filled[position + 1 :])
        # Notes such as "Exported:, 3 May" are told from a header by the empty row that closes them.
        is_note = 0 in filled[position:-1] and max(filled[position : filled.index(0, position)]) <= min(2, widest - 1)
        if not (is_title or is_note):
            return position
    return 0


def _is_above_a_table(filled_below: Sequence[int]) -> bool:
    """One stray wide row does not make a title out of the header of a single column."""
    rows = [count for count in filled_below if count]
    return sum(count > 1 for count in rows) * 2 > len(rows) or sum(count > 1 for count in rows) > 2
