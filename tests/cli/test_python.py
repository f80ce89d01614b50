"""The Python package: calls, arrays, errors and tools. NumPy is the oracle."""

import array
import ctypes
import gc
import os
import sys
import threading
import time
from pathlib import Path

import kernwright
import numpy as np
import pytest
from conftest import ROOT, run
from kernwright import errors
from kernwright.listeners import Listener

KERNELS = """
func.func @add(%a: tensor<?x?xf32>, %b: tensor<?x?xf32>) -> tensor<?x?xf32> {
  %c = linalg.add ins(%a, %b: tensor<?x?xf32>, tensor<?x?xf32>) outs(%a: tensor<?x?xf32>) -> tensor<?x?xf32>
  return %c : tensor<?x?xf32>
}
func.func @fill(%x: f32, %out: memref<?xf32>) {
  linalg.fill ins(%x: f32) outs(%out: memref<?xf32>)
  return
}
func.func @divide(%a: i32, %b: i32) -> (i32, i32) {
  %q = arith.divsi %a, %b : i32
  %r = arith.remsi %a, %b : i32
  return %q, %r : i32, i32
}
func.func @where(%a: memref<?xf32, strided<[?], offset: ?>>) -> index {
  %p = memref.extract_aligned_pointer_as_index %a : memref<?xf32, strided<[?], offset: ?>> -> index
  return %p : index
}
func.func @spin(%n: index) -> f64 {
  %0 = arith.constant 0 : index
  %1 = arith.constant 1 : index
  %one = arith.constant 1.5 : f64
  %r = scf.for %i = %0 to %n step %1 iter_args(%x = %one) -> f64 {
    %y = arith.divf %one, %x : f64
    %z = arith.addf %y, %x : f64
    scf.yield %z : f64
  }
  return %r : f64
}
"""  # noqa: E501

ELEMENTS = {
    "i1": "bool",
    "i8": "int8",
    "i16": "int16",
    "i32": "int32",
    "i64": "int64",
    "ui8": "uint8",
    "ui64": "uint64",
    "f16": "float16",
    "bf16": "bfloat16",
    "f32": "float32",
    "f64": "float64",
    "complex<f32>": "complex64",
    "complex<f64>": "complex128",
}
A = np.arange(24, dtype=np.float32).reshape(4, 6)


@pytest.fixture(scope="module")
def module():
    return kernwright.compile(KERNELS, cache=False)


@pytest.fixture(scope="module")
def same():
    """For each element, a function that returns its tensor and one that returns its scalar."""
    source = ""
    for mlir, name in ELEMENTS.items():
        for kind, type_ in [("array", f"tensor<?x{mlir}>"), ("scalar", mlir)]:
            source += (
                f"func.func @{kind}_{name}(%a: {type_}) -> {type_} {{ return %a : {type_} }}\n"
            )
    return kernwright.compile(source, level=0, cache=False)


class Lent:
    """Shows an array through DLPack alone."""

    def __init__(self, inner):
        self.__dlpack__ = inner.__dlpack__


def test_a_path_or_text_compiles():
    a = np.random.default_rng(0).random((33, 33), np.float32)
    path = ROOT / "examples/matmul.mlir"
    for source in [path, str(path), path.read_text(), path.read_bytes()]:
        entry = kernwright.compile(source, threads=1).matmul
        shapes = [
            [33 if n == "?" else int(n) for n in t[7:].split("x")[:-1]] for t in entry.arguments
        ]
        x, y = (np.resize(a, shape) for shape in shapes)
        np.testing.assert_allclose(entry(x, y), x @ y, rtol=1e-4)
    assert kernwright.compile(path, threads=1).from_cache
    with pytest.raises(FileNotFoundError):
        kernwright.compile("absent.mlir")


def test_importing_and_compiling_need_no_numpy():
    script = "import sys, kernwright; print(kernwright.compile(sys.argv[1]).divide(7, 2), 'numpy' in sys.modules)"  # noqa: E501
    assert run(sys.executable, "-c", script, KERNELS).stdout == "(3, 1) False\n"


def test_results_own_their_memory():
    result = kernwright.compile(KERNELS, entries="add").add(A, A)
    gc.collect()
    assert result.flags.owndata and result.flags.writeable and result.base is None
    result.resize((1000, 6), refcheck=False)
    np.testing.assert_array_equal(result[:4], 2 * A)


def unaligned(a):
    room = np.zeros(a.nbytes + 1, np.uint8)[1:].view(a.dtype).reshape(a.shape)
    room[...] = a
    return room


def field(a):
    records = np.zeros(a.shape, [("value", a.dtype), ("tag", "u1")])
    records["value"] = a
    return records["value"]


LAYOUTS = {
    "dense": np.copy,
    "fortran": np.asfortranarray,
    "stepped": lambda a: np.repeat(a, 2, -1)[..., ::2],
    "reversed": lambda a: a[::-1].copy()[::-1],
    "big-endian": lambda a: a.astype(">f4"),
    "unaligned": unaligned,
    "field": field,
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_is_read_and_written(module, layout):
    np.testing.assert_array_equal(module.add(LAYOUTS[layout](A), A), 2 * A)
    out = LAYOUTS[layout](A[0])
    module.fill(7.0, out)
    np.testing.assert_array_equal(out, np.full(6, 7))
    assert out.flags.writeable


def test_broadcast_and_empty_arrays(module):
    np.testing.assert_array_equal(module.add(np.broadcast_to(A[0], A.shape), A), A + A[0])
    assert module.add(A[:0], A[:0]).shape == (0, 6)


def test_nothing_is_copied_where_the_layout_allows(module):
    view = A.ravel()[3::2]
    for given in [view, memoryview(view), Lent(view)]:
        assert module.where(given) == view.ctypes.data


def test_buffers_and_dlpack_are_written_in_place(module):
    plain, typed, lent = array.array("f", [0] * 3), (ctypes.c_float * 3)(), np.zeros(3, "f")
    for out in [plain, typed, Lent(lent)]:
        module.fill(2.0, out)
    assert list(plain) == list(typed) == list(lent) == [2, 2, 2]


@pytest.mark.parametrize("name", ELEMENTS.values())
def test_every_element_makes_the_round_trip(same, name):
    dtype = pytest.importorskip("ml_dtypes").bfloat16 if name == "bfloat16" else np.dtype(name)
    given = np.array([0, 1, 100]).astype(dtype)
    for sent in [given] if name == "bfloat16" else [given, Lent(given)]:
        result = same[f"array_{name}"](sent)
        assert result.dtype == dtype and result.tolist() == given.tolist()
        assert not np.shares_memory(result, given)
    assert same[f"scalar_{name}"](given[2]) == same[f"scalar_{name}"](given[2].item()) == given[2]


def test_python_numbers_must_fit(same):
    assert same.scalar_int8(-128) == -128 and same.scalar_int8(255) == -1  # i8 has no sign
    assert same.scalar_uint64(2**64 - 1) == 2**64 - 1
    assert same.scalar_int64(-(2**63)) == -(2**63)
    assert same.scalar_complex64(1 - 2j) == 1 - 2j
    assert same.scalar_float32(3) == 3.0
    refused = {
        "int8": [256, -129, 1.0, np.int32(1), "1", None],
        "uint8": [-1],
        "bool": [2],
        "int64": [2**64, -(2**63) - 1],
        "float32": [2**24 + 1, 1e39, 10**400, np.float64(1), 1j],
    }
    for name, values in refused.items():
        for value in values:
            with pytest.raises(errors.ArgumentError, match=f"argument 1 of @scalar_{name} is"):
                same[f"scalar_{name}"](value)


def test_wrong_arguments_are_named(module):
    frozen = np.zeros(3, np.float32)
    frozen.flags.writeable = False
    for function, arguments, message in [
        (module.add, (A, A.astype(float)), "argument 2 of @add .* float64"),
        (module.add, (A[0], A), "argument 1 of @add"),
        (module.add, (A, A.astype(object)), "argument 2 of @add .* dtype object"),
        (module.add, (A, A.tolist()), "argument 2 of @add .* list"),
        (module.add, (A,), "takes 2 arguments"),
        (module.add, (A,) * 20, "takes 2 arguments"),
        (module.fill, (1.0, frozen), "argument 2 of @fill .* read-only"),
        (module.fill, (1.0, Lent(frozen)), "argument 2 of @fill .* read-only"),
    ]:
        with pytest.raises(TypeError, match=message):
            function(*arguments)
    with pytest.raises(kernwright.Error, match="must be"):
        module.add(A, A[:2])


def test_errors_carry_the_place(module):
    with pytest.raises(errors.FaultError, match="division by zero") as fault:
        module.divide(1, 0)
    assert (fault.value.file, fault.value.line) == ("<string>", 11)
    Path("bad é.mlir").write_text("func.func @f() {\n  return %x : i32\n}")
    with pytest.raises(ValueError, match=r"bad é\.mlir:2:"):
        kernwright.compile("bad é.mlir")
    with pytest.raises(AttributeError, match="the module has @add"):
        _ = module.ad
    with pytest.raises(TypeError, match="thread"):
        kernwright.compile(KERNELS, thread=1)
    with pytest.raises(errors.UsageError, match="level"):
        kernwright.compile(KERNELS, level=4)


def test_a_long_call_lets_other_threads_run(module):
    worker = threading.Thread(target=module.spin, args=(30_000_000,))
    stamps = [time.perf_counter()]
    worker.start()
    while worker.is_alive():
        time.sleep(0.001)
        stamps.append(time.perf_counter())
    assert len(stamps) > 5


def test_a_forked_child_calls_and_compiles(module):
    large = np.ones((1000, 1000), np.float32)
    module.add(large, large)  # starts the pool
    if (child := os.fork()) == 0:
        right = False
        try:
            fresh = kernwright.compile(KERNELS, entries="divide", cache=False)
            right = fresh.divide(9, 4) == (2, 1) and (module.add(large, large) == 2).all()
        finally:
            os._exit(not right)
    assert os.waitpid(child, 0)[1] == 0


def test_a_million_calls_leak_nothing(module):
    def resident():
        return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")

    def work(count):
        for _ in range(count):
            module.add(A, A)
        for _ in range(count // 20):
            module.add(Lent(A), swapped)
            with pytest.raises(TypeError):
                module.add(swapped, None)

    swapped = A.astype(">f4")
    work(20_000)
    before, references = resident(), sys.getrefcount(A)
    work(1_000_000)
    assert resident() - before < 1 << 20
    assert sys.getrefcount(A) == references


def test_a_kernel_calls_back_into_python():
    source = "declare i32 @hook(i32)\ndefine i32 @f(i32 %x) {\n%y = call i32 @hook(i32 %x)\nret i32 %y\n}"  # noqa: E501
    signature = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_int32)
    function = kernwright.compile(source, symbols={"hook": signature(lambda x: x + 1)}).f
    gc.collect()
    assert function(41) == signature(function.address)(41) == 42


def test_an_export_is_loaded_in_place_of_a_compile():
    kernwright.export("define i32 @f() { ret i32 7 }", "libseven.so")
    module = kernwright.compile("libseven.so")
    assert (len(module), module.f()) == (1, 7)


def test_a_function_is_explained_as_it_was_compiled():
    path = ROOT / "examples/matmul.mlir"
    plain = kernwright.compile(path, plain_loops=True).matmul
    assert kernwright.explain(plain, run=False).json() == (
        kernwright.explain(path, run=False, plain_loops=True).json()
    )
    assert kernwright.explain(plain, run=False, plain_loops=False).loops[0].vector_bits >= 128


def test_bench_and_profile(module):
    timing = kernwright.bench(module.add, A, A, samples=5)
    assert timing.samples == 5 and 0 < timing.min_seconds <= timing.median_seconds
    hottest = kernwright.profile(module.spin, 3_000_000, seconds=0.2).lines[0]
    assert hottest.function == "spin" and 23 <= hottest.line <= 26


def test_listeners_hear_of_code():
    heard = []

    class Recorder(Listener):
        def loaded(self, code):
            heard.append(("loaded", code))

        def unloading(self, code):
            heard.append(("unloading", code))

    with Recorder():
        heard.clear()
        function = kernwright.compile(KERNELS, entries="divide").divide
        [(event, code)] = heard
        [symbol] = [symbol for symbol in code.functions if symbol.name == "divide"]
        assert event == "loaded" and symbol.address == function.address
        assert 11 in {line.line for line in symbol.lines}
        del function
        assert heard[1:] == [("unloading", code)]
    with pytest.raises(kernwright.Error, match="perfmap"):
        kernwright.listeners.listen("perfmp")


def test_the_optimizer_and_the_stages():
    source = "define i32 @f(i32 %x) {\n  %y = add i32 %x, 0\n  ret i32 %y\n}"
    assert "ret i32 %x" in kernwright.optimize(source, passes="instsimplify").ir
    assert b"sdiv" in kernwright.emit(
        KERNELS, "asm", entries=["divide"], target="aarch64-linux-gnu"
    )
