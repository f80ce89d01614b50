"""Plain affine and scf loops, with their bounds checks, against C compilers on their C twins.

The cases are the twelve nests of `bench/nests` that have a twin, and PolyBench's 30 algorithms as
`bench/polybench` writes them, at sizes between its medium and large ones. The compiler was tuned on
the twelve and on half of the 30. Each twin is built by Clang, GCC and Clang with Polly, at `-O3
-march=native`, with and without contraction into multiply-adds, and the fastest build is the peer.
With dynamic sizes PolyBench's twins take their sizes as arguments too; the twelve's stay static.
Times are the least of runs that take turns, each on a fresh copy of the arguments. Results must
have the bits of Clang's at `-ffp-contract=off`, on one thread and on two.

`python -m bench.suites.loops NAME...` prints the rows of some cases, and stores nothing."""

import ctypes
import hashlib
import re
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from statistics import geometric_mean
from typing import Any

import kernwright
import numpy as np

from bench.harness import BUILD, ROOT, Row, timed_row
from bench.polybench import catalog
from bench.suites import safety

COMPILERS = {
    "Clang": ["clang-22"],
    "GCC": ["gcc"],
    "Polly": ["clang-22", "-mllvm", "-polly", "-mllvm", "-polly-vectorizer=stripmine"],
}
REFERENCE = ("Clang", "off")
ROUNDS = 5
LARGE_SECONDS = 1e-3  # of a case that counts for two threads

Kernel = Callable[..., object]


@dataclass(frozen=True)
class Case:
    name: str
    mlir: str
    arguments: list[Any]
    c: str
    c_arguments: int  # how many of them the twin takes


def nests(dynamic: bool, wanted: Callable[[str], bool]) -> Iterator[Case]:
    for twin in sorted(ROOT.glob("bench/nests/*.c")):
        if wanted(f"nests/{twin.stem}"):
            name, source = twin.stem, twin.with_suffix(".mlir").read_text()
            static = safety.Case(name, name, source, safety.nest_arguments(name, source))
            case = safety.with_dynamic_shapes(static) if dynamic else static
            yield Case(name, case.source, case.arguments, twin.read_text(), len(static.arguments))


def polybench(
    algorithms: Sequence[catalog.Algorithm], dynamic: bool, wanted: Callable[[str], bool]
) -> Iterator[Case]:
    for algorithm in algorithms:
        if wanted(algorithm.__name__):
            twins = catalog.trace(algorithm, dynamic)
            mlir, c = twins.sources(algorithm.__name__)
            yield Case(algorithm.__name__, mlir, twins.arguments, c, len(twins.arguments))


def to_c(argument: Any) -> Any:
    if isinstance(argument, np.ndarray):
        return ctypes.c_void_p(argument.ctypes.data)
    return np.ctypeslib.as_ctypes_type(np.asarray(argument).dtype)(argument)


def built_twin(case: Case, compiler: str, contraction: str) -> Kernel:
    command = [*COMPILERS[compiler], "-O3", "-march=native", f"-ffp-contract={contraction}"]
    command += ["-fno-math-errno", "-shared", "-fPIC", "-xc", "-", "-lm"]
    library = BUILD / "bench/twins" / hashlib.sha256(repr((command, case.c)).encode()).hexdigest()
    if not library.exists():
        library.parent.mkdir(parents=True, exist_ok=True)
        subprocess.run([*command, "-o", str(library)], input=case.c, text=True, check=True)
    function = getattr(ctypes.CDLL(str(library)), case.name)
    return lambda *arguments: function(*map(to_c, arguments[: case.c_arguments]))


class Timer:
    """Runs kernels on one set of arrays, which it resets before each run."""

    def __init__(self, case: Case) -> None:
        self.arguments = [a.copy() if isinstance(a, np.ndarray) else a for a in case.arguments]
        pairs = zip(self.arguments, case.arguments, strict=True)
        self.arrays = [(mine, first) for mine, first in pairs if isinstance(mine, np.ndarray)]

    def seconds(self, kernel: Kernel) -> float:
        for mine, first in self.arrays:
            mine[...] = first
        start = time.perf_counter()
        kernel(*self.arguments)
        return time.perf_counter() - start

    def bits(self, kernel: Kernel) -> list[bytes]:
        self.seconds(kernel)
        return [mine.tobytes() for mine, _ in self.arrays]


@dataclass(frozen=True)
class Times:
    peer: str
    theirs: float
    one_thread: float
    two_threads: float
    is_threaded: bool


def measure(case: Case) -> Times:
    timer = Timer(case)
    twins = {(c, mode): built_twin(case, c, mode) for c in COMPILERS for mode in ("off", "fast")}
    ours = [getattr(kernwright.compile(case.mlir, threads=n), case.name) for n in (1, 2)]
    expected = timer.bits(twins[REFERENCE])
    if any(timer.bits(kernel) != expected for kernel in ours):
        raise RuntimeError(f"{case.name} differs from its C twin")
    peers = sorted(twins, key=lambda key: timer.seconds(twins[key]))[:2]
    rivals = [*(twins[key] for key in peers), *ours]
    *theirs, one, two = np.min([list(map(timer.seconds, rivals)) for _ in range(ROUNDS)], axis=0)
    is_threaded = re.search(rb"threads: up to|among threads", kernwright.emit(case.mlir, "plan"))
    return Times(peers[int(np.argmin(theirs))][0], min(theirs), one, two, bool(is_threaded))


def group_rows(group: str, cases: Iterator[Case], scalings: list[float]) -> Iterator[Row]:
    ratios = []
    for case in cases:
        t, name = measure(case), f"{case.name} ({group})"
        ratios.append(t.theirs / t.one_thread)
        yield timed_row(name, t.one_thread, t.peer, t.theirs, 0.9, group)
        if t.is_threaded and t.one_thread > LARGE_SECONDS:
            scalings.append(t.one_thread / t.two_threads)
            name += ", 2 threads"
            yield timed_row(name, t.two_threads, "1 thread", t.one_thread, group="Two threads")
    if ratios:
        yield Row(f"{group}, geometric mean", "", "the fastest on each", geometric_mean(ratios), 2)


def rows(wanted: Callable[[str], bool] = bool) -> Iterator[Row]:
    scalings: list[float] = []
    for dynamic, sizes in (False, "static"), (True, "dynamic"):
        yield from group_rows(f"Twelve nests, {sizes}", nests(dynamic, wanted), scalings)
        for half, algorithms in ("tuned", catalog.TUNED), ("held out", catalog.HELD_OUT):
            cases = polybench(algorithms, dynamic, wanted)
            yield from group_rows(f"PolyBench, {half}, {sizes}", cases, scalings)
    if scalings:
        yield Row("Two threads, geometric mean", "", "1 thread", geometric_mean(scalings), 1.8)


if __name__ == "__main__":
    for row in rows(sys.argv[1:].__contains__):
        print(f"{row.case:56} {row.ours:>9}  {row.peer:20} {row.ratio:.2f}x")
