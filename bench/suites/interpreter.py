"""The reference interpreter

Scalar operations a second through `run --interpret`, for the whole process. An operation is one
of the source's, so a load counts and a loop's own step does not.
"""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from bench.harness import KERNWRIGHT, Row, process, race

SIZE = 128
GOAL = 20e6
TYPE = f"memref<{SIZE}x{SIZE}xf32>"
LOOPS = f"""
  affine.for %i = 0 to {SIZE} {{ affine.for %j = 0 to {SIZE} {{ affine.for %k = 0 to {SIZE} {{
    %x = affine.load %a[%i, %k] : {TYPE}
    %y = affine.load %b[%k, %j] : {TYPE}
    %z = affine.load %c[%i, %j] : {TYPE}
    %p = arith.mulf %x, %y : f32
    %s = arith.addf %z, %p : f32
    affine.store %s, %c[%i, %j] : {TYPE}
  }} }} }}"""
LINALG = f"linalg.matmul ins(%a, %b : {TYPE}, {TYPE}) outs(%c : {TYPE})"


def rows() -> Iterator[Row]:
    for case, body, count in (("Matmul as loops", LOOPS, 6), ("`linalg.matmul`", LINALG, 2)):
        with TemporaryDirectory() as folder:
            file = Path(folder, "kernel.mlir")
            file.write_text(f"func.func @f(%a: {TYPE}, %b: {TYPE}, %c: {TYPE}) {{{body}\nreturn }}")
            (seconds,) = race(
                process([KERNWRIGHT, "run", file, "--interpret", *["--in=random"] * 3])
            )
        rate = count * SIZE**3 / seconds
        ours, floor = (f"{each / 1e6:.0f} million a second" for each in (rate, GOAL))
        yield Row(case, ours, f"a floor of {floor}", rate / GOAL, 1)
