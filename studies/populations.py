"""Tables that stand in for populations, and the keys that an attacker is taken to know."""

import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import polars as pl

from incog.risk.population.sample import Sample, simple_sample

SHARED = Path(__file__).parent.parent.parent / "shared"
WORK = Path(__file__).parent.parent / "benchmarks" / "work"

# The first 3, 5, 7 and 9 (or all) are used in turn.
KEYS = {
    "adult": "age sex occupation education marital-status race workclass native-country salary-class",
    "diabetes": "age medical_specialty time_in_hospital race gender payer_code admission_type_id diag_1 "
    "admission_source_id",
    "medicines": "num_lab_procedures num_medications insulin gender change number_inpatient metformin readmitted "
    "glipizide",
    "fertility": "age work afam hispanic morekids gender1 gender2 other",
    "acs": "AGEP PUMA RAC1P SEX MSP EDU HISP NOC INDP_CAT",
    "census": "age sex postcode education marital ethnicity occupation birth_country household_size",
}
FILES = {
    "adult": "adult/adult.csv",
    "diabetes": "diabetes/diabetic_data.csv.gz",
    "medicines": "diabetes/diabetic_data.csv.gz",
    "fertility": "fertility/fertility.csv.gz",
    "acs": "acs/national2019.csv",
}
CENSUS_ROWS = 100_000
DEVELOPMENT = ("adult", "diabetes", "medicines", "census-0")
HELD_OUT = ("fertility", "acs", "census-7")
KEY_COUNTS = (3, 5, 7, 9)
FRACTIONS = (0.01, 0.05, 0.1, 0.25)


@dataclass(frozen=True)
class Population:
    columns: list[np.ndarray]
    ordered: list[bool]
    known_sizes: dict = field(default_factory=dict)

    def sizes(self, keys: int) -> np.ndarray:
        """Each person's F, counted without incog."""
        if keys not in self.known_sizes:
            table = pl.DataFrame(self.columns[:keys])
            self.known_sizes[keys] = table.select(pl.len().over(table.columns)).to_series().to_numpy()
        return self.known_sizes[keys]

    def draw(
        self, keys: int, fraction: float, random: np.random.Generator
    ) -> tuple[Sample, np.ndarray, np.ndarray, np.ndarray]:
        """A sample, its rows in the population, their classes, and each class's true F."""
        size = len(self.columns[0])
        rows = random.choice(size, round(size * fraction), replace=False)
        sample, labels = simple_sample([column[rows] for column in self.columns[:keys]], self.ordered[:keys], size)
        truth = np.zeros(len(sample.sizes), np.int64)
        truth[labels] = self.sizes(keys)[rows]
        return sample, rows, labels, truth


def load(name: str, shared: Path) -> Population:
    """`census-7` is the invented census with seed 7."""
    kind, _, seed = name.partition("-")
    if seed:
        file = WORK / f"census-{CENSUS_ROWS}-{seed}" / "census.csv"
        if not file.exists():
            subprocess.run(
                [sys.executable, shared / "tools/make_census.py", file.parent, str(CENSUS_ROWS), seed], check=True
            )
    else:
        file = shared / "data" / FILES[kind]
    table = pl.read_csv(file, separator=";" if kind == "adult" else ",", infer_schema=False)
    columns, ordered = [], []
    for key in KEYS[kind].split():
        numbers = table[key].cast(pl.Float64, strict=False)
        ordered.append(key != "postcode" and table[key].filter(numbers.is_null()).n_unique() <= 1)
        values = numbers.fill_null(-np.inf) if ordered[-1] else table[key]
        columns.append((values.rank("dense") - 1).to_numpy().astype(np.int64))
    return Population(columns, ordered)
