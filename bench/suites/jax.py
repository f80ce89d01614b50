"""JAX's functions against jax.jit

`kernwright.jax.jit` and `jax.jit` run the same everyday functions, from bench/jax_functions.py, on
one core. Both are called with JAX's arrays and give JAX's arrays. Times are the least of
alternating bursts, and a function counts only if the two agree.
"""

from collections.abc import Iterator
from statistics import geometric_mean

import numpy as np

from bench.harness import Row, timed_row
from bench.kernels.rivals import OURS, best_times, confined

PEER = "jax.jit"
GROUP = "JAX's functions"


def names() -> list[str]:
    from bench.jax_functions import CASES

    return list(CASES)


def time_function(name: str) -> dict[str, float]:
    import jax
    import kernwright.jax

    from bench.jax_functions import CASES

    function, make_arguments = CASES[name]
    arguments = make_arguments()
    ours, theirs = kernwright.jax.jit(function), jax.jit(function)
    results = (jax.tree.leaves(rival(*arguments)) for rival in (ours, theirs))
    for got, wanted in zip(*results, strict=True):
        margin = 0 if wanted.dtype.kind in "biu" else 1e-4 * float(np.abs(wanted).max())
        np.testing.assert_allclose(got, wanted, 0, margin, strict=True)
    return best_times(
        {
            OURS: lambda: jax.block_until_ready(ours(*arguments)),
            PEER: lambda: jax.block_until_ready(theirs(*arguments)),
        }
    )


def rows() -> Iterator[Row]:
    ratios = []
    with confined(1) as worker:
        for name in worker.submit(names).result():
            try:
                times = worker.submit(time_function, name).result()
            except Exception as error:
                yield Row.failure(f"{name}: {error}")
                continue
            ratios.append(times[PEER] / times[OURS])
            yield timed_row(name, times[OURS], PEER, times[PEER], 0.5, GROUP)
    yield Row(f"All {len(ratios)}, geometric mean", "", PEER, geometric_mean(ratios), 2)
