"""Checks and times one peer, and prints a JSON object a case as soon as it is known.

From the folder that holds this package: python3 -m peers PEER
The peer devito runs on the CPU, and needs only `pip install devito` and a C compiler.
The peer hypre runs on the CPU under Open MPI's mpirun, and needs NumPy and --hypre.
The peer pyfr needs `pip install pyfr`, and on the CPU a C compiler and libxsmm 2. The others need a GPU.
"""

import argparse
import json
import os
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

from . import DEVITO, HYPRE, PEERS
from .flow import Vortex, pyfr_rows
from .measure import Row
from .multigrid import hypre_rows
from .openmp import devito_rows


def gpu_rows(peer: str, size: int, folder: Path) -> Iterator[Row]:
    from . import stencils

    on_cubes = {
        "arrays": stencils.cupy_arrays,
        "jax": stencils.jax_jit,
        "torch": stencils.torch_compile,
        "kernel": stencils.cuda_kernel,
    }
    if peer in on_cubes:
        return on_cubes[peer](size)
    from . import calls, matrices  # these import CuPy, which JAX and PyTorch can do without

    if peer == "operator":
        return calls.operators(folder)
    return calls.launch() if peer == "launch" else {"matvec": matrices.matvec, "cg": matrices.cg}[peer](size)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python3 -m peers", description=__doc__)
    parser.add_argument("peer", choices=[*PEERS, "devito", "hypre", "pyfr"])
    parser.add_argument("--only", choices=DEVITO + HYPRE, help="the one benchmark that devito or hypre is to run (all)")
    parser.add_argument("--size", type=int, help="the most points along each side of a cube (512; on the CPU: 256)")
    parser.add_argument("--operators", type=Path, default=Path(), metavar="DIR", help="the folder of *.mtx files")
    parser.add_argument("--hypre", type=Path, default=Path("hypre"), metavar="DIR", help="the folder of libHYPRE.so")
    parser.add_argument("--quick", action="store_true", help="hypre solves each case once, in its usual setting")
    flow = parser.add_argument_group("for pyfr, as in examples/flow").add_argument
    flow("--device", choices=("cuda", "cpu"), default="cuda", help="default: %(default)s")
    flow("--box", type=int, default=48, metavar="N", help="the elements along each axis (%(default)s)")
    flow("--degree", type=int, choices=(2, 3, 4), default=3, help="default: %(default)s")
    flow("--precision", type=int, choices=(32, 64), default=64, help="default: %(default)s")
    flow("--dt", type=float, default=2e-4, help="default: %(default)s")
    flow("--steps", type=int, default=100, help="default: %(default)s")
    args = parser.parse_args()
    if args.box < 1 or args.steps < 3 or not args.dt > 0:
        parser.error("--box and --dt must be positive, and --steps 3 or more")
    if args.only and args.only not in {"devito": DEVITO, "hypre": HYPRE}.get(args.peer, ()):
        parser.error(f"--only: {args.peer} cannot run {args.only} alone")
    if args.size is not None and args.size < 1:
        parser.error("--size must be positive")
    if args.peer == "hypre" and not (args.hypre / "libHYPRE.so").exists():
        parser.error(f"there is no {args.hypre}/libHYPRE.so: unpack what ci/bundle --hypre packs, or give --hypre")
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    if args.peer == "devito":
        peer, rows = "Devito", devito_rows([args.only] if args.only else list(DEVITO), args.size or 256)
    elif args.peer == "hypre":
        names = [args.only] if args.only else list(HYPRE)
        peer, rows = "hypre", hypre_rows(args.hypre, names, args.size or 256, args.quick)
    elif args.peer == "pyfr":
        vortex = Vortex(args.box, args.degree, args.precision, args.dt, args.steps)
        peer, rows = "PyFR", pyfr_rows(vortex, "cuda" if args.device == "cuda" else "openmp")
    else:
        peer, rows = PEERS[args.peer], gpu_rows(args.peer, args.size or 512, args.operators)
    for row in rows:
        print(json.dumps({"peer": peer, **asdict(row)}), flush=True)


if __name__ == "__main__":
    main()
