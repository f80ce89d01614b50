"""What the first release wrote opens whole. format1/write.py tells how those files were made."""

import pickle
import platform
import sys
import tarfile
from pathlib import Path

import kernwright as kw
import numpy as np
import pytest
from conftest import ROOT, kernwright, run
from kernwright import errors

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="names x86's CPUs")

STORED = ROOT / "tests/cli/format1"
RANDOM = np.random.default_rng(1)


@pytest.fixture(autouse=True)
def stored(scratch):
    with tarfile.open(STORED / "stored.tar.xz") as archive:
        for member in archive:
            Path(member.name).write_bytes(archive.extractfile(member).read())


def unpickle(name):
    return pickle.loads(Path(f"{name}.pickle").read_bytes())


@pytest.fixture(params=["export", "pickle", "pickled again"])
def load(request):
    def load(name, **options):
        module = (
            kw.load(f"lib{name}.so", **options) if request.param == "export" else unpickle(name)
        )
        if request.param == "pickled again":
            module = pickle.loads(pickle.dumps(module))
        assert module.cpu == "x86-64"
        assert not any(Path("cache").glob("*/*.so")), "it was compiled again"
        return module

    return load


def softmax(x):
    return np.exp(x) / np.exp(x).sum(1, keepdims=True)


@pytest.mark.parametrize("device", ["cpu", "vulkan"])
def test_kernels(load, device):
    if device == "vulkan" and not kw.devices():
        pytest.skip("needs a Vulkan device")
    launches = kw.device.usage().launches
    module = load(device)
    assert list(module) == ["divide", "matmul", "scale", "softmax"]
    assert module.divide.arguments == module.divide.results == ["tensor<4xi32>"]

    a, b, c = (RANDOM.integers(-4, 5, s).astype("f") for s in [(150, 70), (70, 131), (150, 131)])
    np.testing.assert_array_equal(module.matmul(a, b, c), a @ b + c)
    x = RANDOM.random((8, 300), "f")
    np.testing.assert_allclose(module.softmax(x), softmax(x), 1e-5)
    row = np.arange(6, dtype="f")
    module.scale(row[1::2], 3)
    assert row.tolist() == [0, 3, 2, 9, 4, 15]

    with pytest.raises(errors.FaultError, match=r"kernels.mlir:18:.*division by zero"):
        module.divide(np.int32([1, 2, 0, 4]))
    with pytest.raises(errors.Error, match=r"kernels.mlir:[45]:"):
        module.matmul(a, a, c)
    assert module.divide(np.int32([1, 2, 3, 8])).tolist() == [10, 10, 10, 5]
    assert (kw.device.usage().launches > launches) == (device == "vulkan")


def test_the_runtime(load):
    module = load("runtime")
    assert [module.count(), module.count()] == [41, 42]
    module.keep(7)
    assert module.square_later(1 + 2j) == -3 + 4j
    halves = np.ones((2, 1, 3), np.float16)
    rank, same = module.inspect(halves)
    assert rank == 3 and np.array_equal(same, halves)
    assert module.recall() == 7


def test_threads(load):
    assert load("threads", libraries="libomp.so.5").total(1000) == 100 + 6 + sum(range(1000))


def test_the_tools_take_stored_code():
    np.save("x.npy", x := RANDOM.random((8, 300), "f"))
    flags = ["libcpu.so", "-e", "softmax", "--in=x.npy"]
    kernwright("run", *flags, "--out=y.npy")
    np.testing.assert_allclose(np.load("y.npy"), softmax(x), 1e-5)
    assert "kernels.mlir:11" in kernwright("explain", *flags).stdout

    function = unpickle("cpu").softmax
    assert kw.profile(function, x, seconds=0.2).lines[0].file.endswith("kernels.mlir")
    assert kw.verify(function, [x]).agrees
    kw.export(function, "libagain.so")
    np.testing.assert_allclose(kw.load("libagain.so").softmax(x), softmax(x), 1e-5)


def test_an_older_cpu_compiles_a_pickles_source():
    script = """if True:
        import pickle
        module = pickle.load(open("avx2.pickle", "rb"))
        print("avx" in module.features, module.count())"""
    done = run("qemu-x86_64", "-cpu", "Nehalem", sys.executable, "-c", script)
    assert done.stdout == "False 41\n"


def test_a_program_keeps_its_header_when_the_library_is_exported_again():
    program = """#include "libcpu.h"
        int main(void) {
            int32_t x[] = {1, 2, 3, 8};
            cpu_i32_1d in = {x, {4}}, out;
            return cpu_divide(in, &out) ? 1 : out.data[3];
        }"""
    run("gcc", "-xc", "-", "-xnone", "./libcpu.so", input=program)
    run("./a.out", status=5)
    kernwright("export", STORED / "kernels.mlir", "-o", "libcpu.so", "-O0")
    run("./a.out", status=5)


def test_all_else_that_pickles():
    values = unpickle("values")
    assert all(str(value) for value in values.values())
    assert values["function"](np.zeros((8, 300), "f"))[0, 0] == pytest.approx(1 / 300)
    assert values["target"].has("avx2")
    block = "imul %rax, %rax"
    fresh = values["simulator"].analyze(block, timeline=True, bottlenecks=True, statistics=True)
    for view in ("cycles", "instructions", "timeline", "bottlenecks", "statistics"):
        assert getattr(values["analysis"], view) == getattr(fresh, view)
    assert isinstance(values["batch"][1], errors.InputError)
    assert values["predictor"].predict(block).cycles == 3
    assert values["prediction"].cycles == 3
    assert values["profile"].calls and not values["profile"].layers
    assert values["report"].loops[0].instructions and not values["report"].is_program
