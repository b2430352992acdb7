"""Keyed pseudonyms, one-way and reversible. Each takes distinct values and gives distinct replacements."""

import base64
import binascii
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from incog.errors import InputError
from incog.identifiers.keys import Key

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.ciphers.aead import AESSIV

_PSEUDONYM_BYTES = 16
_DOMAIN_BYTES = 6
_PADDED_TO = 48  # so that a reversible pseudonym does not show how long a name is


def as_tokens(prefix: str, raw: bytes) -> pl.Series:
    """16 bytes each, behind a letter that stops a spreadsheet from reading a token as a number."""
    return prefix + pl.Series(np.frombuffer(raw.hex().encode(), f"S{2 * _PSEUDONYM_BYTES}")).cast(pl.String)


def keyed_pseudonyms(values: pl.Series, key: Key) -> pl.Series:
    digests = np.frombuffer(b"".join(key.sign(values.cast(pl.Binary).to_list())), np.uint8)
    return as_tokens("P", digests.reshape(-1, 32)[:, :_PSEUDONYM_BYTES].tobytes())


def _cipher(key: Key) -> "AESSIV":
    from cryptography.hazmat.primitives.ciphers.aead import AESSIV

    return AESSIV(b"".join(key.sign([b"mac", b"ctr"])))


def encrypted(values: pl.Series, domain: str, key: Key) -> pl.Series:
    """AES-SIV, which gives the same token for the same value, and detects a wrong key."""
    cipher = _cipher(key)

    (mark,) = (digest[:_DOMAIN_BYTES] for digest in key.sign([b"domain " + domain.encode()]))

    def token(value: bytes) -> str:
        padded = mark + value + b"\x80" + b"\0" * (-(len(mark + value) + 1) % _PADDED_TO)
        return "R" + base64.urlsafe_b64encode(cipher.encrypt(padded, None)).decode().rstrip("=")

    return pl.Series([token(value) for value in values.cast(pl.Binary)], dtype=pl.String)


def decrypted(tokens: pl.Series, key: Key) -> pl.Series:
    """Null for a token that this key did not make."""
    from cryptography.exceptions import InvalidTag

    cipher = _cipher(key)

    def value(token: str) -> str | None:
        try:
            return (
                cipher.decrypt(base64.urlsafe_b64decode(token[1:] + "=="), None)
                .rstrip(b"\0")[_DOMAIN_BYTES:-1]
                .decode()
            )
        except (InvalidTag, binascii.Error, ValueError):
            return None

    return pl.Series([value(token) for token in tokens], dtype=pl.String)


def refuse_collisions(replacements: pl.Series, column: str) -> None:
    if replacements.n_unique() < len(replacements):
        raise InputError(f"Two values of {column} were given the same replacement.\nUse another key or lookup file.")
