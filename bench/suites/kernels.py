"""Kernels against IREE, JAX and NumPy.

Each kernel is plain linalg with no schedule. IREE compiles the same MLIR at `O3` for the host, with
and without data tiling, and its better time counts. JAX and NumPy run the same formula. All are
called from Python with their inputs in place, and allocate their result. Times are the least of
alternating bursts, and a kernel's ratio is against its fastest peer. Every run draws new sizes;
`KW_BENCH_SEED` repeats one.

A large case on one thread also has its share of this machine's peak arithmetic rate for its element
type, or of its bandwidth for arrays of that size. docs/kernels.svg draws those shares."""

import os
import random
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import geometric_mean

from bench.harness import KERNWRIGHT, ROOT, Row, duration, process
from bench.kernels import ceilings
from bench.kernels.catalog import Case, draw_cases
from bench.kernels.rivals import OURS, compile_for_iree, confined, gain_from_threads, time_case

Times = dict[str, float]
THREADS = [1, 2][: len(os.sched_getaffinity(0))]
COMPUTE_BOUND = 2e8  # operations


def in_words(threads: int) -> str:
    return f"{threads} thread{'s' * (threads > 1)}"


def lead(times: Times) -> float:
    return min(seconds for name, seconds in times.items() if name != OURS) / times[OURS]


def compile_row(cases: list[Case], folder: Path) -> Row:
    ours, theirs = [], []
    for number, case in enumerate(cases):
        theirs.append(compile_for_iree(case, folder / str(number)))
        (source := folder / "kernel.mlir").write_text(case.source)
        start = time.perf_counter()
        process([KERNWRIGHT, "run", source, "--no-cache", "--emit=shared"])()
        ours.append(time.perf_counter() - start)
    mine, peer = geometric_mean(ours), geometric_mean(theirs)
    return Row(
        "Compile time, geometric mean",
        duration(mine),
        f"iree-compile {duration(peer)}",
        peer / mine,
        3,
    )


def memory_row() -> Row:
    """The whole process of `kernwright run` counts, on a chain of five operations."""
    length, source = 1 << 25, ROOT / "examples/chain.mlir"
    command = [
        KERNWRIGHT,
        "run",
        str(source),
        *[f"--in=random:{length}"] * 2,
        f"--out={os.devnull}",
    ]
    peak = os.wait4(os.posix_spawn(KERNWRIGHT, command, os.environ), 0)[2].ru_maxrss / 1024
    arrays = 3 * 4 * length / 2**20
    return Row(
        "Peak memory of a fused chain",
        f"{peak:.0f} MiB",
        f"its inputs and output {arrays:.0f} MiB",
        arrays / peak,
        0.91,
    )


def summary_rows(cases: list[Case], results: dict[int, list[Times]]) -> Iterator[Row]:
    for threads, all_times in results.items():
        label = f"geometric mean, {in_words(threads)}"
        against_iree = [times["IREE"] / times[OURS] for times in all_times]
        fused = [lead(times) for case, times in zip(cases, all_times, strict=True) if case.fused]
        yield Row(f"All kernels, {label}", "", "IREE", geometric_mean(against_iree), 2)
        yield Row(f"Fused kernels, {label}", "", "the fastest on each", geometric_mean(fused), 1.5)


def scaling_row(seed: int, cases: list[Case]) -> Row:
    numbers = [number for number, case in enumerate(cases) if case.operations > COMPUTE_BOUND]
    with confined(2) as worker:
        gains = list(worker.map(gain_from_threads, [seed] * len(numbers), numbers))
    name = f"The {len(gains)} large compute-bound kernels, geometric mean"
    return Row(name, "2 threads", "1 thread", geometric_mean(gains), 1.8)


def case_row(case: Case, threads: int, times: Times, least: float) -> Row:
    ours = duration(times[OURS])
    if case.large and threads == 1:
        ours += f", {least / times[OURS]:.0%} of {'peak' if case.operations else 'bandwidth'}"
    peers = ", ".join(f"{name} {duration(times[name])}" for name in ("IREE", "JAX", "NumPy"))
    sizes = ", ".join(map(str, case.sizes))
    name = f"{case.name} ({sizes}), {in_words(threads)}"
    group = f"{'Large' if case.large else 'Small'} inputs, {in_words(threads)}"
    return Row(name, ours, peers, lead(times), 0.8, group)


def rows() -> Iterator[Row]:
    seed = int(os.environ.get("KW_BENCH_SEED", random.randrange(10**6)))
    cases = draw_cases(seed)
    results: dict[int, list[Times]] = {}
    with tempfile.TemporaryDirectory() as scratch:
        print(f"Compiling {len(cases)} kernels with IREE", file=sys.stderr)
        compiling = compile_row(cases, Path(scratch))
        for threads in THREADS:
            print(f"Timing them on {in_words(threads)}", file=sys.stderr)
            with confined(threads) as worker:
                jobs = [worker.submit(time_case, seed, i, Path(scratch)) for i in range(len(cases))]
                results[threads] = [job.result() for job in jobs]
    with confined(1) as worker:
        least = [
            worker.submit(ceilings.least_time, seed, number).result() if case.large else 0
            for number, case in enumerate(cases)
        ]
        peak = worker.submit(ceilings.peak_rate).result()

    shares = {
        case.name + " *" * bool(case.operations): {
            name: floor / taken for name, taken in times.items()
        }
        for case, floor, times in zip(cases, least, results[1], strict=True)
        if case.large
    }
    (ROOT / "docs/kernels.svg").write_text(ceilings.chart(shares))

    yield Row(f"Seed {seed}; peak of one core", f"{peak / 1e9:.0f} GFLOP/s")
    yield from summary_rows(cases, results)
    if 2 in THREADS:
        yield scaling_row(seed, cases)
    yield compiling
    yield memory_row()
    for number, case in enumerate(cases):
        for threads in THREADS:
            yield case_row(case, threads, results[threads][number], least[number])
