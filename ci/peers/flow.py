"""The Taylor-Green vortex of examples/flow in PyFR, on the same mesh and with the same settings."""

import csv
import itertools
import math
import os
import statistics
import subprocess
import sys
import tempfile
import time
import weakref
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from .measure import Row

SETTINGS = """
[backend]
precision = {precision}

[constants]
gamma = 1.4
mu = 0.000625
Pr = 0.71
M = 0.1

[solver]
system = navier-stokes
order = {degree}

[solver-time-integrator]
scheme = rk4
controller = none
tstart = 0
tend = {end!r}
dt = {dt!r}

[solver-interfaces]
riemann-solver = rusanov
ldg-beta = 0.5
ldg-tau = 0.1

[solver-interfaces-quad]
flux-pts = gauss-legendre

[solver-elements-hex]
soln-pts = gauss-legendre

[soln-ics]
p = 1/(gamma*M*M) + (cos(2*x) + cos(2*y))*(cos(2*z) + 2)/16
rho = 1 + gamma*M*M*(cos(2*x) + cos(2*y))*(cos(2*z) + 2)/16
u = sin(x)*cos(y)*cos(z)
v = -cos(x)*sin(y)*cos(z)
w = 0

[soln-plugin-integrate]
nsteps = {steps}
file = {totals}
header = true
int-volume = 1
int-kinetic = rho*(u*u + v*v + w*w)/2
int-enstrophy = rho*(pow(grad_w_y - grad_v_z, 2) + pow(grad_u_z - grad_w_x, 2) + pow(grad_v_x - grad_u_y, 2))/2
"""


@dataclass(frozen=True)
class Vortex:
    cells: int  # along each axis
    degree: int
    bits: int
    dt: float
    steps: int


def gmsh_box(n: int) -> str:
    """The periodic cube, with its elements in the order and the orientation of the example's own box."""
    square = ((0, 0), (1, 0), (1, 1), (0, 1))

    def node(at: list[int]) -> int:
        return 1 + at[0] + (n + 1) * (at[1] + (n + 1) * at[2])

    ticks = [math.pi * (2 * i / n - 1) for i in range(n + 1)]
    nodes = [f"{x!r} {y!r} {z!r}" for z, y, x in itertools.product(ticks, repeat=3)]
    names, elements = ['3 1 "fluid"'], []
    for axis, end in itertools.product(range(3), range(2)):
        names.append(f'2 {len(names) + 1} "periodic_{axis}_{"lr"[end]}"')
        for i, j in itertools.product(range(n), repeat=2):
            corners = [[i + di, j + dj] for di, dj in square]
            listed = " ".join(str(node([*at[:axis], end * n, *at[axis:]])) for at in corners)
            elements.append(f"3 2 {len(names)} {len(names)} {listed}")
    for k, j, i in itertools.product(range(n), repeat=3):
        listed = " ".join(str(node([i + di, j + dj, k + dk])) for dk in range(2) for di, dj in square)
        elements.append(f"5 2 1 1 {listed}")

    def section(name: str, lines: list[str]) -> str:
        return "\n".join([f"${name}", str(len(lines)), *lines, f"$End{name}\n"])

    def numbered(lines: list[str]) -> list[str]:
        return [f"{number} {line}" for number, line in enumerate(lines, 1)]

    sections = (
        section("PhysicalNames", names),
        section("Nodes", numbered(nodes)),
        section("Elements", numbered(elements)),
    )
    return "$MeshFormat\n2.2 0 8\n$EndMeshFormat\n" + "".join(sections)


def counting(backend: Any) -> list[int]:
    """Returns the list that gets the size of each allocation, for as long as that lives."""
    sizes: list[int] = []
    allocate = backend._malloc_impl

    def counted(size: int) -> Any:
        memory = allocate(size)
        sizes.append(size)
        weakref.finalize(memory, sizes.remove, size)
        return memory

    backend._malloc_impl = counted
    return sizes


def measure(vortex: Vortex, backend_name: str, folder: Path) -> Row:
    """Waits for each step, as the example does. The first step, and the last with its integrals, are not timed."""
    import mpi4py.rc

    mpi4py.rc.initialize = False  # PyFR starts MPI itself
    from pyfr.backends import get_backend
    from pyfr.inifile import Inifile
    from pyfr.mpiutil import init_mpi
    from pyfr.readers.native import NativeReader
    from pyfr.solvers import get_solver

    gmsh, mesh, totals = folder / "box.msh", folder / "box.pyfrm", folder / "totals.csv"
    gmsh.write_text(gmsh_box(vortex.cells))
    subprocess.run([sys.executable, "-m", "pyfr", "import", gmsh, mesh], check=True)
    precision = {32: "single", 64: "double"}[vortex.bits]
    end = 2 * vortex.steps * vortex.dt  # which is not reached, so no step is cut short
    settings = Inifile(SETTINGS.format(**asdict(vortex), precision=precision, end=end, totals=totals))
    init_mpi()
    backend = get_backend(backend_name, settings)
    sizes = counting(backend)
    solver = get_solver(backend, NativeReader(str(mesh)).mesh, None, settings)

    times, held = [], 0
    while solver.nacptsteps < vortex.steps:
        held, start = sum(sizes), time.perf_counter()
        solver._accept_step(vortex.dt, solver.step(solver.tcurr, vortex.dt))
        backend.wait()
        times.append(time.perf_counter() - start)
    times = times[1:-1]
    with totals.open() as file:
        last = {name: float(value) for name, value in list(csv.DictReader(file))[-1].items()}
    if not math.isclose(last["t"], vortex.steps * vortex.dt):
        raise ValueError(f"the last integrals are of t = {last['t']}")

    median, elements = statistics.median(times), vortex.cells**3
    return Row(
        name="flow",
        case=f"{elements} hexahedra of degree {vortex.degree}, float{vortex.bits}",
        seconds=median,
        min_seconds=min(times),
        max_seconds=max(times),
        gb_per_s=0,
        form=backend_name,
        gdof_per_s=4 * 5 * elements * (vortex.degree + 1) ** 3 / median / 1e9,
        device_bytes=held if backend_name == "cuda" else 0,
        kinetic_energy=last["int-kinetic"] / last["int-volume"],
        enstrophy=last["int-enstrophy"] / last["int-volume"],
    )


def pyfr_rows(vortex: Vortex, backend_name: str) -> Iterator[Row]:
    """By default OpenMP gets as many threads as halogo takes."""
    os.environ.setdefault("OMP_NUM_THREADS", str(len(os.sched_getaffinity(0))))
    with tempfile.TemporaryDirectory() as folder:
        yield measure(vortex, backend_name, Path(folder))
