"""Finds every record of a delimited file and counts its fields.

Polars pads short rows, and overlooks long ones unless it reads every column, so the shape is checked here.
"""

from dataclasses import dataclass

import numpy as np

from incog.arrays import Ints

_CHUNK = 1 << 19  # stays in the processor's cache
_NEWLINE, _QUOTE = ord("\n"), ord('"')


@dataclass(frozen=True)
class Records:
    starts: Ints  # byte offsets, with one more for the end of the last record
    widths: Ints
    lines: Ints
    quotes_are_regular: bool  # every quote opens or closes a whole field, or doubles another


def scan_records(data: bytes, separator: str) -> Records:
    """`data` ends with a newline."""
    raw = np.frombuffer(data, np.uint8)
    borders_a_field = np.zeros(256, bool)
    borders_a_field[[ord(separator), _NEWLINE, _QUOTE, ord("\r")]] = True
    ends: list[Ints] = [np.array([-1])]
    separators: list[Ints] = [np.array([0])]
    lines: list[Ints] = [np.array([0])]
    quotes_seen = separators_seen = lines_seen = 0
    regular = True
    for offset in range(0, len(raw), _CHUNK):
        chunk = raw[offset : offset + _CHUNK]
        marks = np.flatnonzero((chunk == _NEWLINE) | (chunk == _QUOTE))
        is_quote = chunk[marks] == _QUOTE
        # The stretch after each mark lies inside quotes if an odd number of them came before it.
        inside = (np.cumsum(np.append(quotes_seen, is_quote)) & 1).astype(bool)
        stretches = np.add.reduceat((chunk == ord(separator)).view(np.uint8), np.append(0, marks), dtype=np.int32)
        running = separators_seen + np.cumsum(np.where(inside, 0, stretches))
        closes_record = ~is_quote & ~inside[1:]
        ends.append(offset + marks[closes_record])
        separators.append(running[:-1][closes_record])
        lines.append((lines_seen + np.cumsum(~is_quote))[closes_record])
        outer_neighbours = offset + marks[is_quote] + np.where(inside[1:][is_quote], -1, 1)
        regular = regular and bool(borders_a_field[raw[outer_neighbours]].all())
        quotes_seen += int(is_quote.sum())
        lines_seen += int((~is_quote).sum())
        separators_seen = int(running[-1])
    return Records(
        starts=np.concatenate(ends) + 1,
        widths=np.diff(np.concatenate(separators)) + 1,
        lines=np.concatenate(lines)[:-1] + 1,
        quotes_are_regular=regular and quotes_seen % 2 == 0,
    )
