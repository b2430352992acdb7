"""Limits above any real table, so that a damaged or hostile file is refused before it fills the memory."""

from incog.errors import InputError

MAX_COLUMNS = 20_000
MAX_CELL_BYTES = 16 << 20
MAX_SHEET_CELLS = 100_000_000  # the rectangle around a sheet's values, since its blanks take memory too
UNPACKED_BYTES_ALWAYS_ALLOWED = 256 << 20
MAX_PACKING_RATIO = 200  # tables about people pack 3 to 30 times


def refuse_too_wide(columns: int, place: str) -> None:
    if columns > MAX_COLUMNS:
        raise InputError(f"{place}: {columns:,} columns, but the limit is {MAX_COLUMNS:,}.\nKeep those you need.")


def unpacked_limit(packed: int) -> int:
    return max(UNPACKED_BYTES_ALWAYS_ALLOWED, MAX_PACKING_RATIO * packed)


def refuse_bomb(unpacked: int, packed: int, source: str) -> None:
    if unpacked > unpacked_limit(packed):
        raise InputError(
            f"{source} unpacks to over {unpacked_limit(packed) >> 20:,} MB, the limit for a file of its size.\n"
            "If it is a real table, give it as an uncompressed CSV file."
        )
