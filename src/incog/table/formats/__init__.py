"""One module per file format."""

from incog.errors import InputError


def first_line(error: BaseException) -> str:
    """Libraries go on to quote data and internals."""
    return str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__


def unreadable(source: object, error: BaseException) -> InputError:
    return InputError(
        f"Cannot read {source}: {first_line(error)}.\nCheck that the file is whole and its ending is right."
    )
