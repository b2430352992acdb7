"""What a column's values suggest, whatever it is called."""

import re
import unicodedata
from collections.abc import Sequence
from functools import cache
from importlib import import_module

import numpy as np

from incog.detect.evidence import Evidence
from incog.detect.headers import Words

_UNMISTAKABLE = {
    "email": r"[^@\s]@[^@\s]+\.\w",
    "web address": r"^(?:https?://|ftp://|www\.)",
    "UUID": r"^\{?[0-9a-f]{8}(?:-?[0-9a-f]{4}){3}-?[0-9a-f]{12}\}?$",
    "IP address": r"^(?:(?:\d{1,3}\.){3}\d{1,3}|(?=.*(?:::|[a-f]|(?::.*){4}))(?:[0-9a-f]{0,4}:){2,7}[0-9a-f]{1,4})$",
    "national number": r"^\d{3}-\d\d-\d{4}$",
    "phone": r"^(?=(?:\D*\d){8})(?:\+\d[\d ().\-]+|(?:\d{1,3}[ .\-])?\(?\d{3}\)?[ .\-]?\d{3}[.\-]\d{4}|"
    r"\(\d+\)[\d .\-]+|0\d{1,4}(?:[ .\-]\d{2,4}){3,4}|0\d{2,4} \d{3,4} ?\d{3,4})(?: ?x\d+)?$",
    "coordinate": r"^(?:point ?)?[(\[]?-?\d{1,3}\.\d{3,}[,; ] ?-?\d{1,3}\.\d{3,}[)\]]?$|^\d+° ?\d+['′]",
}
_CHECK_DIGITS = {
    "card or account number": ("iban", "luhn"),
    "national number": ("fr.nir", "gb.nhs", "be.nn", "ch.ssn"),
}
_POSTCODE = r"^(?:[a-z]{1,2}\d[a-z\d]? ?\d[a-z]{2}|[a-z]\d[a-z] ?\d[a-z]\d|\d{5}-\d{4}|\d{4} ?[a-z]{2})$"
_STREET = Words(
    "street, st, road, rd, avenue, ave, av, lane, drive, place, close, crescent, circuit, court, way, terrace, "
    "boulevard, blvd, bd, suite, apt, box, rue, chemin, impasse, allee, route, quai"
)
_SENSITIVE_VALUES = {
    "health": Words(
        "disorder, disease, finding, syndrome, procedure, infection, cancer, diabet~, asthm~, hypertension, flu, "
        "influenza, grippe, hiv, vih, ~itis, depression, fracture, pneumoni~, stroke, gout, migraine, covid~, "
        "maladie, obes~, an[ae]+mi~, epilep~, schizo~, eczema, arthr~, bronchite, hepatite, copd"
    ),
    "belief": Words(
        "catholi~, protestant~, muslim, musulman~, islam, jewish, juif, juive, hindu~, hindou~, buddhis~, bouddhis~, "
        "sikh, athe~, agnosti~, christian, chretien~, democrat~, republican, conservative, labour, socialist~, "
        "heterosex~, homosex~, bisex~, gay, lesbi~"
    ),
}
_ROWS_COMPARED = 50_000
_TIME_OF_DAY = r"^\d\d?:\d\d"
_DIAGNOSIS_CODE = r"^[a-tv-z]\d\d\.\d{1,4}$"
_NAME_LOCALES = "en en_US en_GB en_IN en_IE en_NZ fr_FR fr_CA es_ES de_DE it_IT pt_BR nl_NL"
_NOT_NAMES = "black white brown green gray grey blue hazel amber blanc noir brun rouge vert other"


def unmistakable_kind(column: Evidence) -> str | None:
    if column.meaning.type == "date" or not column.share(r"[\d@:]|www"):
        return None
    for kind, pattern in _UNMISTAKABLE.items():
        if column.share(pattern) >= 0.3:
            return kind
    if column.distinct >= 10 and column.share(r"^[a-z]{0,2}(?:[ .\-]?\d){9}") >= 0.8:
        for kind, schemes in _CHECK_DIGITS.items():
            if any(_share_valid(scheme, column.sample) >= 0.8 for scheme in schemes):
                return kind
    return None


def _share_valid(scheme: str, sample: Sequence[str]) -> float:
    is_valid = import_module(f"stdnum.{scheme}").is_valid
    return sum(bool(is_valid(re.sub(r"[ .\-]", "", value))) for value in sample) / len(sample)


def is_free_text(column: Evidence) -> bool:
    """Sentences that people typed, as against long labels picked from a list."""
    if not column.share(r"\S+ \S+ \S+ \S+ \S") >= 0.3:
        return False
    return column.uniqueness >= 0.3 or int((column.counts == 1).sum()) >= max(20, 0.6 * column.distinct)


def is_yes_or_no(column: Evidence) -> bool:
    return 0 < column.distinct <= 3 and column.share("^(?:[01ynotf]|yes|no|oui|non|true|false|vrai|faux)$") == 1


def is_postcode(column: Evidence) -> bool:
    return column.share(_POSTCODE) >= 0.8 or (
        column.share(r"^\d{5}$") >= 0.95 and column.share("^0") > 0 and column.uniqueness < 0.95
    )


def is_row_number(column: Evidence) -> bool:
    if not column.is_whole or column.uniqueness < 0.98 or column.distinct < 5:
        return False
    span = column.numbers[-1] - column.numbers[0]
    # Measurements this crowded would have repeated by chance.
    is_too_tidy = column.uniqueness == 1 and column.distinct**2 > 20 * span and span < 20 * column.distinct
    return bool(span < 3 * column.distinct or is_too_tidy) or column.is_sorted


def is_record_code(column: Evidence) -> bool:
    """Long codes, or mostly different ones, that are not amounts."""
    if column.distinct < 5 or column.share(r"\d") < 0.6 or column.share(_TIME_OF_DAY) > 0.8:
        return False
    same_length = len({len(value) for value in column.sample}) == 1
    if column.meaning.type == "number":
        is_long = column.is_whole and column.numbers[0] >= 10**7 and column.share(r"00$") < 0.3
        return is_long and same_length and column.distinct >= 10
    if column.uniqueness >= 0.9 and column.share(r"^.{1,24}$") >= 0.8:
        return True
    is_long = column.share(r"\d{4}") >= 0.8 and column.share(r"^\S{6,}$|^[\d \-./]{9,}$") >= 0.8
    is_varied = column.uniqueness >= 0.3 or (same_length and column.distinct >= 30)
    return is_long and is_varied


def may_be_record_number(column: Evidence) -> bool:
    """Whole numbers that look drawn from a register. Amounts can look the same, so a telling name overrules this."""
    if not column.is_whole or column.distinct < 10 or column.numbers[0] < 0 or column.share(r"00$") >= 0.3:
        return False
    lowest, highest = column.numbers[0], column.numbers[-1]
    same_length = len(str(int(lowest))) == len(str(int(highest)))
    is_varied = column.uniqueness >= 0.98 if lowest < 10**5 else column.distinct >= 20
    if same_length and is_varied and lowest >= 1000:
        return True
    if np.median(column.numbers) >= 10**6 and column.uniqueness >= 0.3:
        return True
    return _counts_up(column)


def _counts_up(column: Evidence) -> bool:
    """1, 2, 3 ..., each on a few rows."""
    lowest, highest = column.numbers[0], column.numbers[-1]
    is_dense = highest - lowest < 1.2 * column.distinct and column.distinct > 120 and column.uniqueness >= 0.01
    starts_round = re.fullmatch(r"[01]|\d0{2,}[01]", str(int(lowest))) is not None
    halves = np.array_split(column.meaning.column.counts[np.argsort(column.meaning.numbers.values.to_numpy())], 2)
    is_even = 0.6 < halves[0].sum() / max(1, halves[1].sum()) < 1.6
    return bool(is_dense and (column.is_sorted or (starts_round and is_even)))


def settles(column: Evidence, trait: Evidence) -> bool:
    """Whether the rows that share a value always share the trait too, as one person's rows do."""
    if column.distinct < 20 or column.meaning.type == "date":
        return False
    values, traits = (each.meaning.column.codes[:_ROWS_COMPARED] for each in (column, trait))
    is_present = values != column.meaning.column.missing_code
    values, traits = values[is_present], traits[is_present]
    repeats = len(values) - np.count_nonzero(np.bincount(values))
    # Enough rows must have had the chance to disagree.
    if not repeats or repeats * (1 - np.bincount(traits).max() / len(traits)) < 15:
        return False
    trait_of = np.zeros(int(values.max()) + 1, traits.dtype)
    trait_of[values] = traits
    is_finer = column.distinct > 2 * trait.distinct or trait.meaning.type == "date"
    return is_finer and bool((trait_of[values] == traits).all())


def holds_names(column: Evidence) -> bool:
    stems = {tuple(re.findall(r"[^\W\d_]{2,}", _unaccented(value))) for value in column.sample}
    if len(stems) < 6 or column.share(r"^\D+\d{0,4}(?:\W\D+\d{0,4}){0,3}$") < 0.8:
        return False
    known = _known_names()
    names = [stem for stem in stems if stem and 2 * sum(word in known for word in stem) >= len(stem)]
    return len(names) >= (0.45 if column.distinct < 200 else 0.3) * len(stems)


def holds_addresses(column: Evidence) -> bool:
    return column.distinct >= 20 and (
        column.share(_STREET.source) >= 0.4
        or (column.share(r"^\d+\w?,? [^\W\d]{3}") >= 0.6 and column.uniqueness >= 0.3)
    )


def is_mostly_unique_text(column: Evidence) -> bool:
    if column.meaning.type != "category" or column.distinct < 10 or column.share(_TIME_OF_DAY):
        return False
    return column.uniqueness >= (0.4 if column.distinct < 500 else 0.2)


def sensitive_topic(column: Evidence) -> str | None:
    if column.meaning.type == "number":
        return "money" if column.share("[$€£]") >= 0.8 else None
    if column.share(_DIAGNOSIS_CODE) >= 0.4:
        return "health"
    plain = [_unaccented(value) for value in column.sample]
    for topic, words in _SENSITIVE_VALUES.items():
        if sum(map(words.occur_in, plain)) >= max(2, 0.25 * len(plain)):
            return topic
    return None


def coordinate_columns(columns: Sequence[Evidence]) -> list[Evidence]:
    """Precise angles come in pairs, and one of a pair lies far from zero or spans the globe."""
    angles = [
        column
        for column in columns
        if column.distinct >= 10
        and len(column.numbers)
        and np.abs(column.numbers).max() <= 180
        and column.share(r"[.,]\d{4}") >= 0.7
    ]

    def is_placed(column: Evidence) -> bool:
        low, middle, high = np.quantile(column.numbers, [0.25, 0.5, 0.75])
        return bool(abs(middle) > 2.5 * (high - low) or (low < -20 and high > 20))

    return angles if len(angles) > 1 and any(map(is_placed, angles)) else []


def _unaccented(text: str) -> str:
    return text if text.isascii() else re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text))


@cache
def _known_names() -> frozenset[str]:
    providers = [import_module(f"faker.providers.person.{locale}").Provider for locale in _NAME_LOCALES.split()]
    names = (name for provider in providers for name in (*provider.first_names, *provider.last_names))
    return frozenset(_unaccented(name.lower()) for name in names) - set(_NOT_NAMES.split())


def looks_like_a_value(header: str) -> bool:
    return any(re.search(pattern, header.lower()) for pattern in _UNMISTAKABLE.values())
