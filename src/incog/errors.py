"""The failures that users can cause or must act on. Each message names the cause and the fix."""

import re
from collections.abc import Iterable, Sequence
from difflib import get_close_matches


class IncogError(Exception):
    """Base of every error that incog raises on purpose."""

    exit_status = 2


class InputError(IncogError, ValueError):
    """The data, the plan or the request is wrong."""


class GuaranteeError(IncogError):
    """The guarantee cannot be met, so nothing was written."""

    exit_status = 1


def raise_together(problems: Sequence[str]) -> None:
    problems = list(dict.fromkeys(problems))
    if len(problems) == 1:
        raise InputError(problems[0])
    if problems:
        listed = "\n".join("- " + problem.replace("\n", "\n  ") for problem in problems)
        raise InputError(f"{len(problems)} problems:\n{listed}")


def did_you_mean(word: str, known: Iterable[str]) -> str:
    close = get_close_matches(word, list(known), n=1)
    return f' Did you mean "{close[0]}"?' if close else ""


def counted(count: int, singular: str, plural: str = "") -> str:
    return f"{count:,} {singular if count == 1 else plural or singular + 's'}"


def printable(text: str) -> str:
    """A name or value may hold control characters, which a terminal would obey."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", lambda match: repr(match[0])[1:-1], text)
