"""Runs with no flags, what detection adds, and pseudonyms."""

import time

import polars as pl
from harness import WORK, Bench, incog, show, start_table

from incog import anonymize


def detection_and_pseudonyms(bench: Bench) -> None:
    start_table("With no flags", "Seconds", "Loss")
    for name, out in [
        ("diabetes/diabetic_data.csv.gz", "release.csv"),
        ("acs/national2019.csv", "release.csv"),
        ("synthea", "synthea"),
    ]:
        measured = incog("anonymize", bench.shared / "data" / name, "--out", WORK / out)
        show(name, f"{measured.seconds:.2f}", f"{measured.figures['loss']:.3f}")

    start_table("1M rows", "Without, s", "With, s", "Added")
    census, plan = bench.census(1_000_000).file, WORK / "census.toml"
    incog("init", census, "--out", plan, repeats=1)
    command = ["anonymize", census, "--out", WORK / "release.csv", "--no-report"]
    planned, detected = incog(*command, "--plan", plan).seconds, incog(*command).seconds
    show("Detection, census", f"{planned:.2f}", f"{detected:.2f}", f"{detected / planned - 1:.0%}")

    numbers = pl.int_range(1_000_000, eager=True).shuffle(bench.seed)
    table = pl.DataFrame({"id": "M" + numbers.cast(pl.String).str.zfill(8), "sex": numbers % 2})
    seconds = {}
    for action in ("remove", "pseudonym") * 3:
        started = time.perf_counter()
        anonymize(table, identifier="id", quasi="sex", action={"id": action})
        seconds[action] = min(seconds.get(action, 99), time.perf_counter() - started)
    without, added = seconds["remove"], seconds["pseudonym"] - seconds["remove"]
    show("Pseudonyms, in process", f"{without:.2f}", f"{without + added:.2f}", f"{added:.2f} s")
