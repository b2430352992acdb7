"""The keywords that each job accepts. Each has the same name as a flag and in a plan file."""

from collections.abc import Mapping, Sequence
from os import PathLike
from typing import TypedDict

Names = str | Sequence[str]


class TableSettings(TypedDict, total=False):
    identifier: Names
    quasi: Names
    sensitive: Names
    keep: Names
    person: Names
    household: Names
    weight: Names
    type: Mapping[str, str]
    missing: Mapping[str, Sequence[str]]
    distance: Mapping[str, str]
    separator: str
    sheet: str
    table: str
    decimal: str
    date_order: str
    k: int


class HierarchySettings(TypedDict, total=False):
    hierarchy: Mapping[str, str | PathLike[str]]
    hierarchies: str | PathLike[str]


class AssessSettings(TableSettings, HierarchySettings, total=False):
    threshold: float


class CheckSettings(TableSettings, total=False):
    l: int
    t: float
    max_suppressed: float


class AnonymizeSettings(CheckSettings, HierarchySettings, total=False):
    method: str
    effort: float
    time_limit: float
    importance: Mapping[str, float]
    min_level: Mapping[str, int]
    max_level: Mapping[str, int]
