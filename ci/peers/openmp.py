"""The time steps of `halogo bench` in Devito, on the CPU with OpenMP and tuned blocks."""

import os
import statistics
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from .measure import Array, Row, demand_close

Value = Any  # an expression of Devito, or an array of NumPy
Fields = dict[str, Value]

# The weights of centred differences by their order, from the centre outward.
FIRST = {4: (0, 2 / 3, -1 / 12), 8: (0, 4 / 5, -1 / 5, 4 / 105, -1 / 280)}
SECOND = {2: (-2, 1), 8: (-205 / 72, 8 / 5, -1 / 5, 8 / 315, -1 / 560)}
AXES = range(3)


@dataclass(frozen=True)
class Calculus:
    """The differences that the equations are written in, so that Devito and the check share one text."""

    derivative: Callable[[Value, int, int], Value]  # of a value, along an axis, of an order
    laplace: Callable[[Value], Value]


def heat(f: Fields, calculus: Calculus) -> Fields:
    return {"u": f["u"] + 0.1 * calculus.laplace(f["u"])}


def leapfrog(f: Fields, name: str, force: Value) -> Value:
    return 2 * f[name] - f[f"prev({name})"] + f["c"] * force


def wave(f: Fields, calculus: Calculus) -> Fields:
    return {"u": leapfrog(f, "u", calculus.laplace(f["u"]))}


def density(f: Fields, calculus: Calculus) -> Fields:
    d = calculus.derivative
    return {"u": leapfrog(f, "u", sum(d(f["b"] * d(f["u"], axis, 8), axis, 8) for axis in AXES))}


def tti(f: Fields, calculus: Calculus) -> Fields:
    """Devito's centred scheme, whose nested derivatives have half the order of its Laplacian."""
    d, n = calculus.derivative, (f["nx"], f["ny"], f["nz"])

    def along(value: Value) -> Value:
        slope = sum(n[axis] * d(value, axis, 4) for axis in AXES)
        return sum(d(n[axis] * slope, axis, 4) for axis in AXES)

    hp, hq = calculus.laplace(f["p"]) - along(f["p"]), along(f["q"])
    return {"p": leapfrog(f, "p", f["e"] * hp + f["d"] * hq), "q": leapfrog(f, "q", f["d"] * hp + hq)}


@dataclass(frozen=True)
class Scheme:
    update: Callable[[Fields, Calculus], Fields]
    dtype: str
    order: int
    time_order: int
    waves: tuple[str, ...]
    fixed: dict[str, tuple[float, float]]  # the range of each coefficient
    steps: int = 8  # a round
    largest: int = 1 << 31

    @property
    def bytes_a_point(self) -> int:
        return (len(self.waves) * (self.time_order + 1) + len(self.fixed)) * np.dtype(self.dtype).itemsize


TILTED = {"nx": (0.4, 0.57), "ny": (0.4, 0.57), "nz": (0.4, 0.57), "c": (0, 0.05), "e": (1.3, 1.4), "d": (1, 1.1)}

SCHEMES = {
    "wave": Scheme(wave, "float32", 8, 2, ("u",), {"c": (0, 0.1)}),
    "heat-steps": Scheme(heat, "float64", 2, 1, ("u",), {}, steps=40),
    "density": Scheme(density, "float32", 8, 2, ("u",), {"b": (0.5, 1), "c": (0, 0.1)}),
    "tti": Scheme(tti, "float32", 8, 2, ("p", "q"), TILTED, largest=384),
}


def difference(a: Array, axis: int, weights: tuple[float, ...], parity: int) -> Array:
    """Wraps around, so the array needs a border of zeros that is as wide as the whole scheme."""
    pairs = (w * (np.roll(a, -k, axis) + parity * np.roll(a, k, axis)) for k, w in enumerate(weights[1:], 1))
    return weights[0] * a + sum(pairs)


def check(scheme: Scheme, operator: Any, functions: Fields) -> None:
    """Takes a step from time level 1, and compares a corner of the grid with NumPy's result."""
    side, border = 16, 8
    wider, corner = (slice(side + border),) * 3, (slice(side),) * 3

    def padded(data: Array) -> Array:
        return np.pad(np.array(data[wider], np.float64), border)

    start = {name: padded(functions[name].data) for name in scheme.fixed}
    for name in scheme.waves:
        start[name], start[f"prev({name})"] = padded(functions[name].data[1]), padded(functions[name].data[0])
    calculus = Calculus(
        lambda a, axis, order: difference(a, axis, FIRST[order], -1),
        lambda a: sum(difference(a, axis, SECOND[scheme.order], 1) for axis in AXES),
    )
    operator.apply(time_m=1, time_M=1)
    for name, want in scheme.update(start, calculus).items():
        got = np.array(functions[name].data[2 % (scheme.time_order + 1)][corner])
        demand_close(got, want[(slice(border, -border),) * 3][corner], 32 * float(np.finfo(scheme.dtype).eps))


def build(scheme: Scheme, size: int) -> tuple[Any, Fields]:
    """Returns the operator and its functions, which hold random values."""
    import devito

    grid = devito.Grid(shape=(size,) * 3, extent=(size - 1.0,) * 3, dtype=np.dtype(scheme.dtype).type)
    common = {"grid": grid, "space_order": scheme.order}
    functions = {name: devito.TimeFunction(name=name, time_order=scheme.time_order, **common) for name in scheme.waves}
    functions |= {name: devito.Function(name=name, **common) for name in scheme.fixed}
    random = np.random.default_rng(1)
    for name, function in functions.items():
        least, most = scheme.fixed.get(name, (0, 1))
        function.data[:] = least + (most - least) * random.random(function.shape, np.float32)

    calculus = Calculus(
        lambda value, axis, order: devito.Derivative(value, grid.dimensions[axis], fd_order=order),
        lambda value: value.laplace,
    )
    fields = functions | {f"prev({name})": functions[name].backward for name in scheme.waves}
    equations = [devito.Eq(functions[name].forward, value) for name, value in scheme.update(fields, calculus).items()]
    return devito.Operator(equations, subs=grid.spacing_map), functions


def measure(name: str, size: int) -> Row:
    scheme = SCHEMES[name]
    size = min(size, scheme.largest)
    operator, functions = build(scheme, size)
    check(scheme, operator, functions)

    # The tuner spends a few of the time steps that it is given on each shape of block.
    tuned = operator.arguments(time_m=1, time_M=1000, autotune=("aggressive", "destructive"))
    blocks = {key: int(value) for key, value in tuned.items() if "blk" in key and key.endswith("_size")}

    def run() -> float:
        """Uses the timers inside the compiled code, which leave Python's share out."""
        summary = operator.apply(time_m=1, time_M=scheme.steps, **blocks)
        return float(sum(section.time for section in summary.values())) / scheme.steps

    run()
    times = [run() for _ in range(7)]
    median = statistics.median(times)
    case = f"{size}^3 {scheme.dtype}" + (f", order {scheme.order}" if scheme.order > 2 else "")
    form = f"{tuned['nthreads']} threads, blocks of {'x'.join(str(blocks[key]) for key in sorted(blocks))}"
    rate = size**3 / median / 1e9
    return Row(name, case, median, min(times), max(times), scheme.bytes_a_point * rate, form, rate)


def devito_rows(names: list[str], size: int) -> Iterator[Row]:
    """Devito reads its settings on import. By default it gets as many threads as halogo takes."""
    settings = {
        "DEVITO_LANGUAGE": "openmp",
        "DEVITO_LOGGING": "WARNING",
        "DEVITO_FIRST_TOUCH": "1",
        "OMP_NUM_THREADS": str(len(os.sched_getaffinity(0))),
    }
    for key, value in settings.items():
        os.environ.setdefault(key, value)
    for name in names:
        yield measure(name, size)
