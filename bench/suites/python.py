"""From Python

Calls and feature tests are the best of many rounds, with the loop's own time in both. The calls
take two arrays of 8 floats; Kernwright's also release the GIL. Start-up is the best of three new
processes, on `softmax.mlir`. The batch is 2,000 random blocks of 2 to 12 instructions.
"""

import pickle
import random
import subprocess
import sys
import timeit
from collections.abc import Iterator
from typing import Any

import kernwright
import numpy as np
from kernwright.sim import Simulator
from kernwright.target import Target, codegen

from bench.harness import ROOT, Row, attempt, built, race, timed_row

KERNELS = """
!M = memref<?xf32>
!T = tensor<?xf32>
func.func @add_into(%a: !M, %b: !M) {
  linalg.add ins(%a, %b: !M, !M) outs(%b: !M)
  return
}
func.func @add(%a: !T, %b: !T) -> !T {
  %c = linalg.add ins(%a, %b: !T, !T) outs(%a: !T) -> !T
  return %c : !T
}
"""

# Each prints how long its import and compile took.
TIMED = "import sys, time; start = time.perf_counter()\n{}\nprint(time.perf_counter() - start)"
OUR_START = "import kernwright; kernwright.compile(sys.argv[1])"
IREE_START = """import iree.runtime, iree.compiler
iree.compiler.compile_file(sys.argv[1], target_backends=["llvm-cpu"],
                           extra_args=["--iree-llvmcpu-target-cpu=host"])"""

SKYLAKE = "x86_64 -mcpu=skylake"

# add, imul, a load, a store, vaddps, vfmadd231ps, shl and xor
ENCODINGS = "4801d8 480fafca 488b07 48894e08 c5fc58c1 c4e275b8d0 48c1e203 31f6"


def best(*statements: str, number: int, **names: Any) -> list[float]:
    timers = [timeit.Timer(statement, globals=names) for statement in statements]
    rounds = [[timer.timeit(number) / number for timer in timers] for _ in range(20)]
    return [min(times) for times in zip(*rounds, strict=True)]


def add_into(a: Any, b: Any) -> None:
    for i in range(len(a)):
        b[i] += a[i]


def call_rows() -> Iterator[Row]:
    import numba

    module = kernwright.compile(KERNELS)
    a, b = np.zeros((2, 8), np.float32)
    for case, ours, plain in [
        ("Checked call, in place", module.add_into, add_into),
        ("Checked call, new result", module.add, lambda a, b: a + b),
    ]:
        theirs = numba.njit(plain)
        times = best("f(a, b)", "g(a, b)", number=20_000, f=ours, g=theirs, a=a, b=b)
        yield timed_row(case, times[0], "Numba", times[1], goal=0.5)


def strided_rows() -> Iterator[Row]:
    import numba

    ours, theirs = kernwright.compile(KERNELS).add_into, numba.njit(add_into)
    for count in (16_000, 1_000_000):
        for layout, step in [("every other", 2), ("reversed", -1)]:
            a, b = np.ones((2, count * abs(step)), np.float32)[:, ::step]
            times = best("f(a, b)", "g(a, b)", number=5, f=ours, g=theirs, a=a, b=b)
            yield timed_row(f"In place, {count:,} floats, {layout}", times[0], "Numba", times[1])


def pickle_rows() -> Iterator[Row]:
    import numba

    a = np.zeros(8, np.float32)
    sent = pickle.dumps(kernwright.compile(KERNELS).add_into)
    [ours] = best("loads(sent)(a, a)", number=20, loads=pickle.loads, sent=sent, a=a)
    # A worker gets the Python function from Numba's pickle, and compiles it for its first call.
    theirs = min(timeit.repeat(lambda: numba.njit(add_into)(a, a), number=1, repeat=3))
    yield timed_row("Unpickle a function and call it", ours, "Numba", theirs)


def simulator_rows() -> Iterator[Row]:
    block, simulator = "imul %rax, %rax\nadd %rbx, %rcx\nmov (%rdi), %rdx", Simulator(SKYLAKE)
    command = ["llvm-mca-22", "-mtriple=x86_64", "-mcpu=skylake"]
    ours, theirs = race(
        lambda: str(simulator.analyze(block)),
        lambda: subprocess.check_output(command, input=block, text=True),
        budget=0.5,
    )
    yield timed_row("The report of one block of assembly", ours, "llvm-mca as a child", theirs)


def time_start(command: list[str]) -> tuple[float, float]:
    start = timeit.default_timer()
    inside = float(subprocess.check_output(command))
    return timeit.default_timer() - start, inside


def start_rows() -> Iterator[Row]:
    kernel = ROOT / "examples/softmax.mlir"
    commands = [
        [sys.executable, "-c", TIMED.format(s), str(kernel)] for s in (OUR_START, IREE_START)
    ]
    subprocess.run(commands[0], check=True, stdout=subprocess.DEVNULL)  # fills the cache
    ours, theirs = (min(time_start(command) for _ in range(3)) for command in commands)
    yield timed_row("Import and cached compile", ours[1], "IREE", theirs[1], goal=10)
    yield timed_row("The same, with Python's start", ours[0], "IREE", theirs[0])


def target_rows() -> Iterator[Row]:
    import tvm

    spec = {"kind": "llvm", "mtriple": "x86_64-linux-gnu", "mcpu": "sapphirerapids"}
    test = "codegen.target_has_features('avx512bw', target)"
    [ours] = best(test, number=20_000, codegen=codegen, target=Target(spec))
    [theirs] = best(test, number=50, codegen=tvm.target.codegen, target=tvm.target.Target(spec))
    yield timed_row("`target_has_features`", ours, "TVM", theirs, goal=100)


def batch_rows() -> Iterator[Row]:
    choose = random.Random(0)
    lines = [
        "".join(choose.choices(ENCODINGS.split(), k=choose.randint(2, 12))) for _ in range(2000)
    ]
    blocks, simulator = [bytes.fromhex(line) for line in lines], Simulator(SKYLAKE)
    program = [built("block_batch"), SKYLAKE]
    ours, theirs = [], []
    for _ in range(3):
        ours += timeit.repeat(lambda: simulator.batch(blocks), number=1)
        theirs.append(float(subprocess.check_output(program, input="\n".join(lines), text=True)))
    yield timed_row("A block of a batch", min(ours) / 2000, "from C", min(theirs) / 2000, 0.83)


def rows() -> Iterator[Row]:
    return attempt(
        call_rows(),
        strided_rows(),
        start_rows(),
        pickle_rows(),
        target_rows(),
        simulator_rows(),
        batch_rows(),
    )
