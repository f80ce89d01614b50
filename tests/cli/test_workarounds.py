"""Each row of src/compiler/lower/workarounds.c has a program here, on which MLIR goes wrong.

A program opens with comments, whose values are NumPy expressions with `;` between them:

    // in: ...        its arguments
    // want: ...      its results, and then its memref arguments; or `error`
    // refused: ...   words of our error, where we give no result
    // passes: ...    what mlir-opt runs to show the fault, before the usual lowering
    // shows: ...     a pattern in mlir-opt's output that is the fault, where that cannot be run
    // flags: ...     more flags for `kernwright run`
"""

import re
import shlex
from pathlib import Path

import numpy as np
import pytest
from conftest import LLVM, ROOT, kernwright, run

PROGRAMS = sorted((ROOT / "tests/cli/workarounds").glob("*.mlir"))
each_program = pytest.mark.parametrize("program", PROGRAMS, ids=lambda path: path.stem)

USUAL_LOWERING = """convert-elementwise-to-linalg,
    one-shot-bufferize{bufferize-function-boundaries allow-return-allocs-from-loops
        function-boundary-type-conversion=identity-layout-map},
    convert-linalg-to-loops, func.func(lower-vector-mask, lower-vector-multi-reduction),
    convert-vector-to-scf{full-unroll}, memref-expand, expand-strided-metadata, lower-affine,
    convert-complex-to-standard, convert-math-to-funcs, convert-math-to-llvm, convert-math-to-libm,
    convert-scf-to-cf, convert-vector-to-llvm, finalize-memref-to-llvm{use-generic-functions},
    convert-to-llvm, reconcile-unrealized-casts"""


def header_of(program):
    return dict(re.findall(r"^// (\w+): (.*)", program.read_text(), re.MULTILINE))


def values(text):
    return [eval(part, dict(vars(np))) for part in text.split(";") if part]


def fault(source, header, *flags):
    """Runs the source, and says what is wrong with its answer, if anything."""
    words = shlex.split(header.get("flags", ""))
    for number, value in enumerate(values(header.get("in", ""))):
        if isinstance(value, np.ndarray):
            np.save(f"in{number}.npy", value)
            value = f"in{number}.npy"
        words.append(f"--in={str(value).strip('()')}")
    results = [] if header["want"] == "error" else values(header["want"])
    wanted = {f"out{n}.npy": np.asarray(value) for n, value in enumerate(results)}
    words += [f"--out={path}" for path in wanted]
    done = kernwright("run", source, *words, *flags, status=None)
    assert done.returncode != 2, done.stderr
    if done.returncode:
        return done.stderr or f"status {done.returncode}"
    for path, want in wanted.items():
        got = np.load(path)
        tolerance = 1e-6 if got.dtype.kind in "fc" else 0
        if got.shape != want.shape or not np.allclose(got, want, tolerance, 0, equal_nan=True):
            return f"got {got}, and not {want}"
    return None


def stock_tools_refuse(source):
    """Our own lowering would finish what they leave, and hide that."""
    pipeline = f"--pass-pipeline=builtin.module({USUAL_LOWERING})"
    lowered = run(LLVM / "bin/mlir-opt", source, pipeline, status=None)
    translate = LLVM / "bin/mlir-translate", "--mlir-to-llvmir"
    return lowered.returncode or run(*translate, input=lowered.stdout, status=None).returncode


def test_rows_and_programs_correspond():
    table = (ROOT / "src/compiler/lower/workarounds.c").read_text()
    rows = re.findall(r'^    \{"(\w+)", (?:\d+|UNREPORTED)', table, re.MULTILINE)
    assert sorted(rows) == [program.stem for program in PROGRAMS]


@each_program
@pytest.mark.parametrize("level", ["-O0", "-O3"])
def test_we_are_right(program, level):
    header = header_of(program)
    found = fault(program, header, level)
    if "refused" in header:
        assert re.search(rf"{program.name}:\d+:\d+: error: .*{header['refused']}", found)
    else:
        assert found is None


@each_program
def test_the_workaround_is_still_needed(program):
    header = header_of(program)
    pipeline = f"--pass-pipeline=builtin.module({header.get('passes', '')})"
    done = run(LLVM / "bin/mlir-opt", program, pipeline, status=None)
    assert "registered pass" not in done.stderr
    if "shows" in header:
        assert re.search(header["shows"], done.stdout + done.stderr)
        return
    Path("stock.mlir").write_text(done.stdout)
    found = (
        done.returncode
        or stock_tools_refuse("stock.mlir")
        or fault("stock.mlir", header, "--passes", USUAL_LOWERING)
    )
    assert bool(found) != (header["want"] == "error")
