"""How kernels are compiled, and the few primitives that they share."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import event
from numba.cpython.unsafe.numbers import leading_zeros

from incog.arrays import Ints, Words
from incog.progress import announce

Function = TypeVar("Function", bound=Callable[..., Any])

# Kernels allocate nothing, which lets numba drop reference counting from their loops.
_OPTIONS = {"nogil": True, "_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
GOLDEN = np.uint64(0x9E3779B97F4A7C15)


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. The machine code is kept on disk."""
    return cast(Function, numba.njit(cache=True, **_OPTIONS)(function))


def helper(function: Function) -> Function:
    """Compile a function that only kernels call, into its callers."""
    return cast(Function, numba.njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(function))


class _CompileNotice(event.Listener):  # type: ignore[misc]
    def on_start(self, _: object) -> None:
        announce("Compiling for this computer (first run only)")

    def on_end(self, _: object) -> None:
        pass


event.register("numba:compile", _CompileNotice())


@kernel
def start() -> None:
    """The first kernel that runs pays for numba's own start."""


@helper
def bit_length(word: np.uint64) -> np.uint64:
    return np.uint64(np.uint64(64) - leading_zeros(word))


@helper
def lowest_bit(word: np.uint64) -> int:
    return int(np.int64(bit_length(word & (~word + np.uint64(1))))) - 1


@helper
def random_bits(state: Words) -> np.uint64:
    """SplitMix64. It steers searches and never protects data."""
    state[0] += GOLDEN
    bits = state[0]
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.uint64(bits ^ (bits >> np.uint64(31)))


@helper
def random_share(state: Words) -> float:
    """Uniform on (0, 1]."""
    return float(np.int64(random_bits(state) >> np.uint64(11)) + 1) / 2.0**53


@helper
def sort_front(values: Ints, count: int) -> None:
    """Shell sort of the first `count` values; numba's own sort allocates."""
    gap = 1
    while gap * 4 < count:
        gap = gap * 3 + 1
    while gap:
        for position in range(gap, count):
            value = values[position]
            hole = position
            while hole >= gap and values[hole - gap] > value:
                values[hole] = values[hole - gap]
                hole -= gap
            values[hole] = value
        gap //= 3
