"""Measure re-identification risk, anonymise tables and verify the result."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from incog.errors import GuaranteeError, IncogError, InputError

if TYPE_CHECKING:
    from incog.jobs.anonymize import anonymize
    from incog.jobs.assess import assess
    from incog.jobs.check import check
    from incog.jobs.init import init
    from incog.jobs.results import Anonymization, Assessment, Check, DraftPlan, Revelation
    from incog.jobs.reveal import reveal

__version__ = "0.1.0"
__all__ = [
    "Anonymization",
    "Assessment",
    "Check",
    "DraftPlan",
    "GuaranteeError",
    "IncogError",
    "InputError",
    "Revelation",
    "anonymize",
    "assess",
    "check",
    "init",
    "reveal",
]


def __getattr__(name: str) -> Any:
    """Jobs load on first use, so that `incog --help` does not wait for Polars."""
    if name not in __all__:
        raise AttributeError(f"module 'incog' has no attribute {name!r}")
    return getattr(import_module(f"incog.jobs.{name if name.islower() else 'results'}"), name)


def __dir__() -> list[str]:
    return __all__
