"""Matrix multiplication against OpenBLAS.

`linalg.matmul` with no schedule, on one thread, against NumPy's `a @ b`. Both are called from
Python and allocate their result. Sizes are rows, depth and columns, and times are the least of
alternating bursts. A small case has at most 256 cubed multiplications."""

import functools
import statistics
from collections.abc import Iterator

import kernwright
import numpy as np
import threadpoolctl

from bench.harness import Row, duration
from bench.kernels.rivals import best_times

SQUARES = [64, 97, 128, 200, 256, 383, 500, 512, 777, 1024, 1531, 2048]
DYNAMIC = [(1000, 777, 333), (67, 131, 259), (512, 512, 512)]

SOURCE = """
func.func @main(%a: tensor<{m}x{k}x{t}>, %b: tensor<{k}x{n}x{t}>) -> tensor<{m}x{n}x{t}> {{
  %first = arith.constant 0 : index
  %second = arith.constant 1 : index
  %m = tensor.dim %a, %first : tensor<{m}x{k}x{t}>
  %n = tensor.dim %b, %second : tensor<{k}x{n}x{t}>
  %empty = tensor.empty({sizes}) : tensor<{m}x{n}x{t}>
  %zero = arith.constant 0.0 : {t}
  %start = linalg.fill ins(%zero : {t}) outs(%empty : tensor<{m}x{n}x{t}>) -> tensor<{m}x{n}x{t}>
  %c = linalg.matmul ins(%a, %b : tensor<{m}x{k}x{t}>, tensor<{k}x{n}x{t}>)
                     outs(%start : tensor<{m}x{n}x{t}>) -> tensor<{m}x{n}x{t}>
  return %c : tensor<{m}x{n}x{t}>
}}
"""


def compare(element: str, m: int, k: int, n: int, dynamic: bool) -> Row:
    if dynamic:
        source = SOURCE.format(t=element, m="?", k="?", n="?", sizes="%m, %n")
    else:
        source = SOURCE.format(t=element, m=m, k=k, n=n, sizes="")
    rng, dtype = np.random.default_rng(0), f"float{element[1:]}"
    a, b = rng.random((m, k)).astype(dtype), rng.random((k, n)).astype(dtype)
    matmul = functools.partial(kernwright.compile(source, threads=1).main, a, b)
    np.testing.assert_allclose(matmul(), a @ b, rtol=1e-4)
    ours, theirs = best_times({"ours": matmul, "theirs": lambda: a @ b}, rounds=6).values()

    def figures(seconds: float) -> str:
        return f"{duration(seconds)}, {2 * m * k * n / seconds / 1e9:.1f} GFLOP/s"

    name = f"{element} {m}x{k}x{n}{', dynamic' if dynamic else ''}"
    group = f"{'Small' if m * k * n <= 256**3 else 'Large'} matmuls, 1 thread"
    return Row(name, figures(ours), figures(theirs), theirs / ours, 0.9, group)


def rows() -> Iterator[Row]:
    shapes = [(n, n, n, False) for n in SQUARES] + [(*shape, True) for shape in DYNAMIC]
    blas = next(pool for pool in threadpoolctl.threadpool_info() if pool["user_api"] == "blas")
    ratios = []
    with threadpoolctl.threadpool_limits(1):
        for element in "f32", "f64":
            for shape in shapes:
                yield (row := compare(element, *shape))
                ratios.append(row.ratio or 0)
    peer = f"OpenBLAS {blas['version']}, {blas['architecture']} kernels"
    yield Row("Geometric mean", "", peer, statistics.geometric_mean(ratios), 1)
