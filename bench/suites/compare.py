"""Comparing two versions

`kernwright compare --fail-if-slower 2 --seconds 0.2`, while a busy loop for each core runs beside
it. The kernels are a chain of arithmetic and a sum that streams through the second-level cache. The
slower version of each makes 5% more passes.
"""

import contextlib
import os
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from bench.harness import KERNWRIGHT, Row

KERNEL = """func.func @f(%a: memref<{size}xi32>, %x: i32) -> i32 {{
  %r = affine.for %pass = 0 to {passes} iter_args(%outer = %x) -> i32 {{
    %s = affine.for %i = 0 to {size} iter_args(%inner = %outer) -> i32 {{
      %v = affine.load %a[%i] : memref<{size}xi32>
      %t = arith.{first} %v, {second} : i32
      %next = arith.addi %t, {third} : i32
      affine.yield %next : i32
    }}
    affine.yield %s : i32
  }}
  return %r : i32
}}"""
KINDS = {
    "chain": {"size": 1024, "first": "muli", "second": "%inner", "third": "%x"},
    "stream": {"size": 65536, "first": "xori", "second": "%outer", "third": "%inner"},
}
ALIKE, SLOWER = 100, 20  # runs of each kind


@contextlib.contextmanager
def busy_machine() -> Iterator[None]:
    spin = ["sh", "-c", "while :; do :; done"]
    hogs = [subprocess.Popen(spin) for _ in os.sched_getaffinity(0)]
    try:
        yield
    finally:
        for hog in hogs:
            hog.kill()
            hog.wait()


def share_that_fails(folder: str, passes: int, runs: int) -> float:
    failures = 0
    for name, kind in KINDS.items():
        old, new = Path(folder, f"{name}.mlir"), Path(folder, f"new_{name}.mlir")
        old.write_text(KERNEL.format(passes=20, **kind))
        new.write_text(KERNEL.format(passes=passes, **kind))
        flags = ["--fail-if-slower=2", "--seconds=0.2", "--no-loops"]
        for _ in range(runs):
            command = [KERNWRIGHT, "compare", str(old), str(new), *flags]
            done = subprocess.run(command, capture_output=True, text=True, check=False)
            if done.returncode and "slower" not in done.stderr:
                raise RuntimeError(done.stderr)
            failures += done.returncode
    return failures / runs / len(KINDS)


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder, busy_machine():
        false, found = share_that_fails(folder, 20, ALIKE), share_that_fails(folder, 21, SLOWER)
    case = f"A kernel fails against itself, {ALIKE * len(KINDS)} runs"
    yield Row(case, f"{false:.1%}", "a limit of 1%", (1 - false) / 0.99, 1)
    case = f"A true 5% is found, {SLOWER * len(KINDS)} runs"
    yield Row(case, f"{found:.0%}", "a floor of 90%", found / 0.9, 1)
