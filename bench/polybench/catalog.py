"""The algorithms by name. `python -m bench.polybench.catalog FOLDER` writes out their sources."""

import sys
from collections.abc import Callable
from pathlib import Path

from bench.polybench import algebra, solvers, stencils
from bench.polybench.twins import Twins

Algorithm = Callable[[Twins], None]

# In PolyBench's own order. Every other one is held out: the compiler is not tuned on those.
ALGORITHMS: list[Algorithm] = [
    *(algebra.correlation, algebra.covariance, algebra.two_mm, algebra.three_mm, algebra.atax),
    *(algebra.bicg, algebra.doitgen, algebra.mvt, algebra.gemm, algebra.gemver, algebra.gesummv),
    *(algebra.symm, algebra.syr2k, algebra.syrk, algebra.trmm, solvers.cholesky, solvers.durbin),
    *(solvers.gramschmidt, solvers.lu, solvers.ludcmp, solvers.trisolv, stencils.deriche),
    *(solvers.floyd_warshall, solvers.nussinov, stencils.adi, stencils.fdtd_2d, stencils.heat_3d),
    *(stencils.jacobi_1d, stencils.jacobi_2d, stencils.seidel_2d),
]
TUNED, HELD_OUT = ALGORITHMS[::2], ALGORITHMS[1::2]
ELEMENTS = {"deriche": "f32", "floyd_warshall": "i32", "nussinov": "i32"}


def trace(algorithm: Algorithm, dynamic: bool) -> Twins:
    twins = Twins(ELEMENTS.get(algorithm.__name__, "f64"), dynamic)
    algorithm(twins)
    return twins


def write_sources(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for algorithm in ALGORITHMS:
        for dynamic, suffix in (False, ""), (True, "_dynamic"):
            mlir, c = trace(algorithm, dynamic).sources(algorithm.__name__)
            (folder / f"{algorithm.__name__}{suffix}.mlir").write_text(mlir)
            (folder / f"{algorithm.__name__}{suffix}.c").write_text(c)


if __name__ == "__main__":
    write_sources(Path(sys.argv[1]))
