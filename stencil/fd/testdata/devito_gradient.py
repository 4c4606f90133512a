"""Writes devito_gradient.json, the reference of gradient_devito_test.go. It needs `pip install devito`.

The scheme is m u_tt + eta u_t = laplace(u) + q, with central differences in time. Its adjoint and the imaging
condition are derived by hand, as Devito's users do.
"""

import json
from pathlib import Path

import devito as dv
import numpy as np
from devito.finite_differences import finite_difference

SHAPE = (21, 17)
H = 10.0
DT = 0.002
STEPS = 100
ORDER = 8
SOURCE = [(83.0, 46.0)]
RECEIVERS = [(42.0, 37.5), (100.0, 40.0), (157.0, 44.0), (121.0, 118.0)]

# Levels 0 and 1 are zero, and step n makes level n + 1. Row n of sources and receivers belongs to level n.
# The adjoint starts from one level more than the steps make.
LEVELS = STEPS + 3

# Devito rounds the weights of its differences to 9 digits, which would hide any smaller disagreement.
finite_difference._PRECISION = 17

grid = dv.Grid(shape=SHAPE, extent=tuple(H * (n - 1) for n in SHAPE), dtype=np.float64)
m = dv.Function(name="m", grid=grid)
eta = dv.Function(name="eta", grid=grid)


def points(name: str, positions: list[tuple[float, float]]) -> dv.SparseTimeFunction:
    return dv.SparseTimeFunction(name=name, grid=grid, npoint=len(positions), nt=LEVELS, coordinates=positions)


def levels(name: str) -> dv.TimeFunction:
    return dv.TimeFunction(name=name, grid=grid, time_order=2, space_order=ORDER, save=LEVELS)


def spread(rows: dv.SparseTimeFunction) -> dv.TimeFunction:
    q = levels("q")
    dv.Operator(rows.inject(field=q, expr=rows)).apply(time_m=0, time_M=STEPS + 1)
    return q


def forward(q: dv.TimeFunction) -> tuple[dv.TimeFunction, dv.SparseTimeFunction]:
    u, traces = levels("u"), points("traces", RECEIVERS)
    wave = m * u.dt2 + eta * u.dtc - u.laplace - q
    dv.Operator(dv.Eq(u.forward, dv.solve(wave, u.forward))).apply(time_m=1, time_M=STEPS, dt=DT)
    dv.Operator(traces.interpolate(expr=u)).apply(time_m=0, time_M=STEPS + 1)
    return u, traces


def gradient(u: dv.TimeFunction, residuals: dv.SparseTimeFunction) -> dv.Function:
    """Level n of v is the multiplier of step n, and is zero beyond the last step."""
    v = levels("v")
    adjoint = m * v.dt2 - eta * v.dtc - v.laplace - spread(residuals)
    dv.Operator(dv.Eq(v.backward, dv.solve(adjoint, v.backward))).apply(time_m=2, time_M=STEPS + 1, dt=DT)
    image = dv.Function(name="image", grid=grid)
    dv.Operator(dv.Inc(image, -u.dt2 * v)).apply(time_m=1, time_M=STEPS, dt=DT)
    return image


def main() -> None:
    i, k = np.indices(SHAPE)
    eta.data[:] = 4e-6 * np.maximum(0, 3 - np.minimum(np.minimum(i, SHAPE[0] - 1 - i), np.minimum(k, SHAPE[1] - 1 - k)))
    source = points("source", SOURCE)
    phase = np.pi * (25 * DT * (np.arange(LEVELS) - 1) - 1)
    source.data[:, 0] = (1 - 2 * phase**2) * np.exp(-(phase**2))
    q = spread(source)

    m.data[:] = 1 / np.where(k < 9, 2000.0, 2500.0) ** 2
    observed = np.array(forward(q)[1].data)
    m.data[:] = 1 / (2000.0 + 20 * k + 5 * i) ** 2
    u, residuals = forward(q)
    residuals.data[:] -= observed
    reference = {
        "Devito": dv.__version__,
        "Misfit": float(np.sum(np.array(residuals.data) ** 2) / 2),
        "Gradient": np.array(gradient(u, residuals).data).ravel().tolist(),
    }
    Path(__file__).with_suffix(".json").write_text(json.dumps(reference) + "\n")


if __name__ == "__main__":
    main()
