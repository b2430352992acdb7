"""The population estimator, as a whole `assess` process."""

from harness import Bench, incog, show, start_table


def estimator(bench: Bench) -> None:
    start_table("assess, 8 keys", "Without a population, s", "As a 5% sample, s")
    for rows in (1_000, 100_000, 1_000_000):
        data = bench.census(rows)
        command = ["assess", data.file, "--quasi", ",".join(data.quasi)]
        seconds = [incog(*command, *more).seconds for more in ([], ["--population", 20 * rows])]
        show(f"census, {rows:,} rows", *(f"{each:.2f}" for each in seconds))
