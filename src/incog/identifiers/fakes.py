"""Invented values that look real. Under one key, a value always gets the same fake."""

import math
import string
from collections.abc import Callable, Sequence
from functools import cache
from importlib import import_module

import polars as pl

from incog.identifiers.keys import Key

Pick = Callable[[Sequence[str]], str]

_ROUNDS = 10
_STREETS = ("Street", "Road", "Avenue", "Lane", "Drive", "Close", "Way", "Terrace")
_NUMBERS = tuple(str(number) for number in range(1, 10_000))


@cache
def _names(part: str) -> tuple[str, ...]:
    locales = ("en", "en_US", "en_GB", "en_IE", "en_NZ", "fr_FR", "es_ES", "it_IT", "de_DE")
    providers = [import_module(f"faker.providers.person.{locale}").Provider for locale in locales]
    names = {name for provider in providers for name in getattr(provider, part)}
    return tuple(sorted(name for name in names if name.isascii() and name.isalpha()))


def _first(pick: Pick) -> str:
    return pick(_names("first_names"))


def _last(pick: Pick) -> str:
    return pick(_names("last_names"))


# Names come in twos and threes, to make the same draw for two values unlikely even in a large table.
_STYLES: dict[str, Callable[[Pick], str]] = {
    "name": lambda pick: f"{_first(pick)} {_last(pick)}-{_last(pick)}",
    "first name": lambda pick: f"{_first(pick)}-{_first(pick)}",
    "last name": lambda pick: f"{_last(pick)}-{_last(pick)}",
    "email": lambda pick: f"{_first(pick)}.{_last(pick)}{pick(_NUMBERS)}@example.org".lower(),
    "address": lambda pick: f"{pick(_NUMBERS)} {_first(pick)} {_last(pick)} {pick(_STREETS)}",
}


def fakes(values: pl.Series, style: str, key: Key) -> pl.Series:
    """`values` are distinct, folded and sorted. The style "code" keeps each value's pattern of letters and digits."""
    if style == "code" and values.str.contains(r"^[ -~]*$").all():
        return pl.Series([_permuted(value, key) for value in values], dtype=pl.String)
    style = "name" if style == "code" else style  # letters of other scripts have no pattern to keep
    taken, made = set(values), []
    for digest in key.sign(values.cast(pl.Binary).to_list()):
        while (fake := _drawn(style, digest)).lower() in taken:
            (digest,) = key.sign([digest])
        taken.add(fake.lower())
        made.append(fake)
    return pl.Series(made, dtype=pl.String)


def _drawn(style: str, digest: bytes) -> str:
    number = int.from_bytes(digest)

    def pick(choices: Sequence[str]) -> str:
        nonlocal number
        number, index = divmod(number, len(choices))
        return choices[index]

    return _STYLES[style](pick)


def _permuted(value: str, key: Key) -> str:
    """A keyed shuffle of all the codes with this pattern, so no two can collide: a Feistel network on HMAC."""
    alphabets = [
        string.digits if each in string.digits else string.ascii_lowercase if each in string.ascii_lowercase else each
        for each in value
    ]
    places = [place for place, alphabet in enumerate(alphabets) if len(alphabet) > 1]
    pattern = "".join(alphabet[0] for alphabet in alphabets)
    halves = [places[: len(places) // 2], places[len(places) // 2 :]]
    sizes = [math.prod(len(alphabets[place]) for place in half) for half in halves]
    numbers = [0, 0]
    for side, half in enumerate(halves):
        for place in half:
            numbers[side] = numbers[side] * len(alphabets[place]) + alphabets[place].index(value[place])
    for round in range(_ROUNDS):
        side = round % 2
        numbers[side] = (numbers[side] + key.number(f"{round} {numbers[1 - side]} {pattern}", sizes[side])) % sizes[
            side
        ]
    letters = list(value)
    for side, half in enumerate(halves):
        for place in reversed(half):
            numbers[side], index = divmod(numbers[side], len(alphabets[place]))
            letters[place] = alphabets[place][index].upper()
    return "".join(letters)
