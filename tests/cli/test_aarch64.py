"""The loader, calls and unwinder on AArch64, under qemu-user."""

import ast
import signal
from pathlib import Path

import numpy as np
import pytest
from conftest import INPUTS, ROOT, engine_sources, kernwright, run

CALLS = ROOT / "tests/unit/inputs/calls.mlir"


@pytest.fixture(scope="module")
def runner(tmp_path_factory):
    program = tmp_path_factory.mktemp("aarch64") / "runner"
    flags, files = engine_sources()
    flags += ["-Wall", "-Wextra", "-Werror", "-Wno-missing-field-initializers", "-o", program]
    run("aarch64-linux-gnu-gcc", *flags, INPUTS / "bare_runner.c", *files, "-lm")

    def call(source, *words, status=0, page=4096, flags=()):
        flags = [*flags, "-march=aarch64", "--emit=shared", "-o", "a.so"]
        kernwright("run", source, "-e", words[0], *flags)
        emulator = ["qemu-aarch64", "-p", page, "-L", "/usr/aarch64-linux-gnu"]
        return run(*emulator, program, "a.so", *words, status=status)

    return call


def test_arrays_and_scalars(runner):
    a = np.arange(6, dtype="f4").reshape(2, 3)
    np.save("a.npy", np.asfortranarray(a))
    assert ast.literal_eval(runner(CALLS, "add", "a.npy", "a.npy").stdout) == (a + a).tolist()
    done = runner(CALLS, "scalars", "true", "3", "1.5", "2.5", "4", "1+2j", "3+4j")
    assert done.stdout.split() == [
        *("3-4j", "1-2j", "8.000000e+00", "5.000000e+00", "3.000000e+00", "6", "false")
    ]


def test_constructors_and_thread_locals(runner):
    done = runner(ROOT / "tests/unit/inputs/lifetime.ll", "next_on_thread")
    assert done.stdout.splitlines() == ["step 1", "40", "step 2", "step 3"]


@pytest.mark.parametrize("page", [4096, 16384, 65536])
def test_linking_with_each_size_of_page(runner, page):
    clang = ["clang-22", "--target=aarch64-linux-gnu", "-O1", "-fcommon"]
    run(*clang, "-S", "-emit-llvm", INPUTS / "linkage.c")
    run("aarch64-linux-gnu-gcc", INPUTS / "linkage.c", "-Wl,-z,now")
    native = run("qemu-aarch64", "-p", page, "-L", "/usr/aarch64-linux-gnu", "./a.out").stdout
    assert f"page {page}" in native
    ours = runner(Path("linkage.ll"), "main", page=page).stdout.splitlines()
    ours.remove("0")  # the result
    assert ours == native.splitlines()
    runner(Path("linkage.ll"), "overwrite_constant", page=page, status=-signal.SIGSEGV)


def test_failures_and_crashes(runner):
    assert "division by zero" in runner(CALLS, "divide", "1", "0", status=1).stderr
    crash = runner(INPUTS / "faults.mlir", "quits", status=-signal.SIGABRT).stderr
    assert "faults.mlir:19:3: error: abort" in crash
    overflow = runner(INPUTS / "faults.mlir", "deep", "1", status=-signal.SIGSEGV).stderr
    assert "error: stack overflow" in overflow
    assert "#1 @deep at" in overflow


@pytest.mark.parametrize("name", ["while_loop", "recursion", "copies", "matmuls"])
def test_a_kernel_is_stopped(runner, monkeypatch, name):
    monkeypatch.setenv("TIMEOUT", "0.3")
    done = runner(INPUTS / "endless.mlir", name, str(1 << 60), status=1)
    assert "stopped at its timeout" in done.stderr


def test_choice_by_the_sign_of_a_negation(runner):
    """LLVM's GlobalISel, its default at -O0, takes the wrong side."""
    Path("floor.mlir").write_text("""func.func @f(%x: index) -> index {
      %r = affine.apply affine_map<(x) -> (-x floordiv 6)>(%x)
      return %r : index
    }""")
    assert runner("floor.mlir", "f", "376", flags=["-O0"]).stdout.split() == ["-63"]
