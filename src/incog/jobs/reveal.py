"""Turns reversible or random pseudonyms back into what they stand for."""

from pathlib import Path

import polars as pl

from incog.errors import InputError
from incog.identifiers.keys import read_key
from incog.identifiers.lookup import Lookup
from incog.identifiers.pseudonyms import decrypted
from incog.jobs.dataset import optional_path
from incog.jobs.results import Revelation
from incog.table.files import Data, PathName, format_to_write, path_of, read_table
from incog.table.model import ReadRequest
from incog.table.staging import refuse_clashes, staged

_TOKENS = {"key": r"^R[\w-]{86,}$", "lookup": r"^N[0-9a-f]{32}$"}


def reveal(
    data: Data,
    out: PathName | None = None,
    *,
    key: PathName | None = None,
    lookup: PathName | None = None,
    force: bool = False,
) -> Revelation:
    """Restore every column of a release that `key` or `lookup` can. Only its owner can read the file `out`."""
    out_file, secrets = optional_path(out), {"key": optional_path(key), "lookup": optional_path(lookup)}
    if not any(secrets.values()):
        raise InputError("Pseudonyms can be turned back only with their secret.\nAdd --key FILE or --lookup FILE.")
    refuse_clashes([out_file], [path_of(data), *secrets.values()], force)
    table = read_table(data, ReadRequest())
    restored = {}
    for kind, secret in secrets.items():
        for name in table.names if secret else ():
            tokens = table.coded(name).values
            tokens = tokens.filter(tokens != "")
            if secret and len(tokens) and tokens.str.contains(_TOKENS[kind]).all():
                values = _values(tokens, kind, secret)
                if values.has_nulls():
                    raise InputError(f"{secret} is not the {kind} with which {name} was made.\nGive that one.")
                restored[name] = table.text(name).replace_strict(tokens, values, default=None)
    if not restored:
        raise InputError(
            f"{table.source} has no column that can be turned back with this.\n"
            'The action "reversible" needs its --key and "random" its --lookup; the others are one-way.'
        )
    table = table.with_columns(restored)
    with staged(force) as staging:
        if out_file:
            format_to_write(out_file).write(table, staging.draft(out_file, private=True))
    return Revelation(source=table.source, revealed=tuple(restored), out=out_file, _table=table)


def _values(tokens: pl.Series, kind: str, secret: Path) -> pl.Series:
    if kind == "key":
        return decrypted(tokens, read_key(secret).for_purpose("reversible"))
    return Lookup(secret).values(tokens)
