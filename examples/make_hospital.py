"""Write an invented table of hospital patients: python make_hospital.py FILE [ROWS] [SEED]"""

import sys
from datetime import date

import numpy as np
import polars as pl

SYLLABLES = ["al", "be", "cor", "da", "el", "fen", "gar", "hal", "is", "jo", "kel", "lum", "mar", "nor", "os", "ren"]
LANGUAGES = {"English": 70, "French": 18, "Mandarin": 4, "Arabic": 3, "Spanish": 3, "Punjabi": 1.5, "Cree": 0.5}
# diagnosis: typical age, typical cost
DIAGNOSES = {
    "asthma": (20, 1500),
    "fracture": (35, 6000),
    "depression": (40, 3500),
    "influenza": (45, 1200),
    "gout": (58, 900),
    "diabetes": (60, 4000),
    "stroke": (76, 18000),
}


def make_hospital(rows: int = 5000, seed: int = 0) -> pl.DataFrame:
    random = np.random.default_rng(seed)

    def skewed(values: list[str], weights: list[float]) -> np.ndarray:
        return random.choice(values, rows, p=np.array(weights) / sum(weights))

    def word() -> str:
        return "".join(random.choice(SYLLABLES, 2)).title()

    diagnosis = random.choice(list(DIAGNOSES), rows)
    typical_age, typical_cost = np.array([DIAGNOSES[each] for each in diagnosis]).T
    postcodes = [f"0{area}{street:02d}" for area in (21, 22, 24, 27) for street in random.choice(60, 15, replace=False)]
    return pl.DataFrame(
        {
            "name": [f"{word()} {word()}" for _ in range(rows)],
            "mrn": [f"M{number:07d}" for number in random.choice(10**7, rows, replace=False)],
            "age": np.abs(random.normal(typical_age, 14)).astype(int).clip(max=102),
            "sex": random.choice(["female", "male"], rows),
            "postcode": skewed(postcodes, list(random.pareto(2, len(postcodes)) + 0.1)),
            "language": skewed(list(LANGUAGES), list(LANGUAGES.values())),
            "admitted": np.datetime64(date(2024, 1, 1)) + random.integers(731, size=rows),
            "diagnosis": diagnosis,
            "cost": (random.lognormal(np.log(typical_cost), 0.4) // 100 * 100).astype(int),
        }
    )


if __name__ == "__main__":
    make_hospital(*map(int, sys.argv[2:])).write_csv(sys.argv[1])
