"""halogo's benchmarks, in what a user would otherwise choose: CuPy, JAX, PyTorch, plain CUDA, Devito, hypre, PyFR."""

# Those on the GPU. The strongest come first, in case time runs out.
PEERS = {
    "kernel": "plain CUDA",
    "matvec": "cuSPARSE",
    "cg": "CuPy",
    "launch": "CuPy",
    "operator": "cuBLAS",
    "torch": "torch.compile",
    "jax": "JAX",
    "arrays": "CuPy",
}

# The benchmarks that Devito does on the CPU.
DEVITO = ("wave", "heat-steps", "density", "tti")

# The cases of the benchmark multigrid, which hypre does on the CPU.
HYPRE = ("multigrid-smooth", "multigrid-checkers", "multigrid-ball")
