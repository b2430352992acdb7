"""Runs a command as its own process, and collects the figures in one table."""

import json
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).parent
WORK = HERE / "work"


@dataclass(frozen=True)
class Run:
    seconds: float
    megabytes: float
    figures: dict


def run(command: list, repeats: int = 1, timeout: int = 400) -> Run:
    """The fastest of several runs. The command's last line of output is a JSON object."""
    runs = []
    for _ in range(repeats):
        with (WORK / "stdout").open("w+") as out, (WORK / "stderr").open("w+") as err:
            started = time.perf_counter()
            process = subprocess.Popen(["timeout", str(timeout), *map(str, command)], stdout=out, stderr=err)
            _, status, usage = os.wait4(process.pid, 0)
            process.returncode = os.waitstatus_to_exitcode(status)
            seconds = time.perf_counter() - started
        if process.returncode == 124:
            return Run(seconds, usage.ru_maxrss / 1024, {"stopped": True})
        if process.returncode:
            sys.exit(f"{command} failed:\n{(WORK / 'stderr').read_text()}")
        runs.append(Run(seconds, usage.ru_maxrss / 1024, json.loads((WORK / "stdout").read_text().splitlines()[-1])))
    return min(runs, key=lambda each: each.seconds)


def incog(*arguments: object, repeats: int = 3) -> Run:
    return run([sys.executable, "-m", "incog", *arguments, "--json", "--force"], repeats)


@dataclass(frozen=True)
class Data:
    file: Path
    separator: str
    hierarchies: Path
    quasi: list[str]


@dataclass(frozen=True)
class Bench:
    shared: Path
    seed: int
    arx: Path | None
    anjana: Path | None

    def adult(self) -> Data:
        folder = self.shared / "data" / "adult"
        quasi = (folder / "adult.csv").read_text().partition("\n")[0].strip().split(";")[:8]
        return Data(folder / "adult.csv", ";", folder / "adult_hierarchy_{}.csv", quasi)

    def census(self, rows: int, columns: int = 8) -> Data:
        folder = WORK / f"census-{rows}-{self.seed}"
        if not (folder / "done").exists():
            generator = self.shared / "tools" / "make_census.py"
            subprocess.run([sys.executable, generator, folder, str(rows), str(self.seed)], check=True)
            (folder / "done").touch()
        with (folder / "census.csv").open() as file:
            quasi = file.readline().split(",")[:columns]
        return Data(folder / "census.csv", ",", folder / "census_hierarchy_{}.csv", quasi)


def show(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def start_table(*header: str) -> None:
    print()
    show(*header)
    show(*["---"] * len(header))
