"""Timing and value checks, which every peer shares."""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

Array = Any  # of NumPy, CuPy, JAX or PyTorch
Call = Callable[[], object]


@dataclass(frozen=True)
class Row:
    """One case, with the keys that `halogo bench --json` gives it."""

    name: str
    case: str
    seconds: float
    min_seconds: float
    max_seconds: float
    gb_per_s: float
    form: str = ""  # the fastest of the ways that the peer was tried in
    gpoints_per_s: float = 0  # of a time step on the CPU
    iterations: int = 0  # of a whole solve
    residual: float = 0  # of a whole solve: the true one, relative to the right-hand side
    gdof_per_s: float = 0  # of a flow: the values of its state, times right-hand sides
    device_bytes: int = 0  # of a flow
    kinetic_energy: float = 0  # of a flow at its end, as a mean over the volume
    enstrophy: float = 0  # likewise


@dataclass(frozen=True)
class Case:
    """What is timed: each call does `units` steps, products or iterations of `traffic` bytes at least."""

    name: str
    text: str
    traffic: int = 0
    units: int = 1

    def time(self, call: Call, wait: Call, form: str = "") -> Row:
        """Warms up, and takes the median of rounds that are long enough to hide their one wait."""
        rounds, round_seconds = 7, 0.02

        def run(calls: int) -> float:
            start = time.perf_counter()
            for _ in range(calls):
                call()
            wait()
            return (time.perf_counter() - start) / calls

        run(2)
        calls = 1 + int(round_seconds / run(3))
        times = [run(calls) / self.units for _ in range(rounds)]
        median = statistics.median(times)
        return Row(self.name, self.text, median, min(times), max(times), self.traffic / median / 1e9, form)


def fastest(rows: list[Row]) -> Row:
    return min(rows, key=lambda row: row.seconds)


def demand_close(got: Array, want: Array, tolerance: float) -> None:
    """Raises unless two host arrays agree, relative to the largest value wanted. NaN never agrees."""
    if got.shape != want.shape:
        raise ValueError(f"the result has the shape {got.shape}, not {want.shape}")
    miss = np.abs(got - want).max() / np.abs(want).max()
    if not miss <= tolerance:
        raise ValueError(f"the values are off by {miss:.3g}, and should be within {tolerance:g}")
