"""SUDA and wildcard counts, in process and after loading, as sdcMicro's times were taken."""

import subprocess
import sys
from functools import partial
from timeit import repeat

import numpy as np
import polars as pl
from harness import Bench, Data, show, start_table

from incog.risk.suda import suda
from incog.risk.wildcards import wildcard_counts
from incog.table.coding import code

# sdcMicro 5.8.1 is not run here. Its times come from a machine on which the yardstick took this long.
SDCMICRO_YARDSTICK = 0.115


def sources(bench: Bench) -> None:
    yardstick = subprocess.check_output([sys.executable, bench.shared / "tools" / "yardstick.py"], text=True)
    scale = float(yardstick) / SDCMICRO_YARDSTICK
    small, large = bench.census(100_000), bench.census(1_000_000)
    start_table("In process", "incog, s", f"sdcMicro, s (not run: scaled by {scale:.2f})", "Times faster")
    for name, work, recorded in [
        ("SUDA, adult", partial(suda, coded(bench.adult())), 0.18),
        ("SUDA, census 100k, 8 keys", partial(suda, coded(small)), 2.1),
        ("SUDA, census 100k, 12 keys", partial(suda, coded(bench.census(100_000, 12))), 12.6),
        ("Wildcards, census 100k, gaps in 2 keys", with_gaps(small, 2, bench.seed), 16.3),
        ("Wildcards, census 1M, gaps in 2 keys", with_gaps(large, 2, bench.seed), None),
        ("Wildcards, census 1M, gaps in all 8 keys", with_gaps(large, 8, bench.seed), None),
    ]:
        seconds = min(repeat(work, number=1, repeat=3))
        peer = (f"{recorded * scale:.2f}", f"{recorded * scale / seconds:.0f}") if recorded else ("", "")
        show(name, f"{seconds:.2f}", *peer)


def coded(data: Data) -> dict:
    frame = pl.read_csv(data.file, separator=data.separator, infer_schema=False)
    return {name: code(frame[name]).codes for name in data.quasi}


def with_gaps(data: Data, keys: int, seed: int) -> partial:
    """Wildcard counting, with 5% of the values missing in each of the first keys."""
    columns, generator = list(coded(data).values()), np.random.default_rng(seed)
    for index, codes in enumerate(columns[:keys]):
        columns[index] = np.where(generator.random(len(codes)) < 0.05, 0, codes.astype(np.int32) + 1)
    return partial(wildcard_counts, columns, [0] * keys + [-1] * (len(columns) - keys), None)
