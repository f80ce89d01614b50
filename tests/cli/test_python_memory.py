"""What a kernel and Python each assume of the other's memory: bools, aliases, versions, forks."""

import sys
import textwrap
import types

import kernwright as kw
import numpy as np
import pytest
from conftest import call, run

BYTES = np.resize(np.array([0, 1, 2, 128, 254, 255, 0], np.uint8), 1000)

BOOLS = """
#all = affine_map<(i) -> (i)>
func.func @widen(%mask: tensor<?xi1>, %out: tensor<?xi32>) -> tensor<?xi32> {
  %r = linalg.generic {indexing_maps = [#all, #all], iterator_types = ["parallel"]}
      ins(%mask : tensor<?xi1>) outs(%out : tensor<?xi32>) {
  ^bb0(%m: i1, %o: i32):
    %w = arith.extui %m : i1 to i32
    linalg.yield %w : i32
  } -> tensor<?xi32>
  return %r : tensor<?xi32>
}
func.func @at(%mask: memref<?xi1>, %i: index) -> i1 {
  %m = memref.load %mask[%i] : memref<?xi1>
  return %m : i1
}
func.func @scalar(%m: i1) -> i1 { return %m : i1 }
"""

ALIASES = """
!view = memref<?xi32, strided<[?], offset: ?>>
func.func @strided(%a: !view, %b: !view) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %ten = arith.constant 10 : i32
  %n = memref.dim %a, %c0 : !view
  scf.for %i = %c0 to %n step %c1 {
    %x = memref.load %a[%i] : !view
    %more = arith.addi %x, %ten : i32
    memref.store %more, %a[%i] : !view
    %y = memref.load %b[%i] : !view
    %sum = arith.addi %y, %more : i32
    memref.store %sum, %b[%i] : !view
  }
  return
}
func.func @dense(%a: memref<?xi32>) {
  %c0 = arith.constant 0 : index
  %seven = arith.constant 7 : i32
  memref.store %seven, %a[%c0] : memref<?xi32>
  return
}
func.func @reads(%a: memref<?xi32>) { return }
func.func @mixed(%a: memref<?xi32>, %p: !llvm.ptr) {
  %seven = arith.constant 7 : i32
  llvm.store %seven, %p : i32, !llvm.ptr
  func.call @dense(%a) : (memref<?xi32>) -> ()
  return
}
func.func @value(%t: tensor<4xi32>, %p: !llvm.ptr) -> i32 {
  %c0 = arith.constant 0 : index
  %seven = arith.constant 7 : i32
  llvm.store %seven, %p : i32, !llvm.ptr
  %x = tensor.extract %t[%c0] : tensor<4xi32>
  return %x : i32
}
"""


@pytest.fixture(scope="module")
def aliases():
    return kw.compile(ALIASES, cache=False)


@pytest.mark.parametrize("options", [{}, {"plain_loops": True, "level": 0}, {"device": "vulkan"}])
def test_any_byte_but_zero_is_true(options):
    module = kw.compile(BOOLS, **options)
    mask = BYTES.view(bool)
    assert (module.widen(mask, np.zeros(len(mask), np.int32)) == (BYTES != 0)).all()
    assert [module.at(mask, i) for i in range(7)] == list(BYTES[:7] != 0)
    assert module.scalar(mask[2:3].reshape(())) is True


def test_bools_from_a_file():
    zeros = np.zeros(len(BYTES), np.int32)
    assert (call(BOOLS, BYTES.view(bool), zeros, flags=["-e", "widen"]) == (BYTES != 0)).all()


def test_bools_in_an_export():
    kw.export(BOOLS, "libb.so")
    program = """#include "libb.h"
    int main(void) {
        unsigned char bytes[] = {2};
        bool bit;
        return b_at((b_bool_1d){(bool *)bytes, {1}}, 0, &bit) || !bit;
    }"""
    run("cc", "-xc", "-", "-xnone", "./libb.so", input=program)
    run("./a.out")


AWKWARD = {
    "unaligned": lambda: np.zeros(49, np.uint8)[1:].view(np.int32),
    "swapped": lambda: np.zeros(12, np.dtype(np.int32).newbyteorder()),
    "field": lambda: np.zeros(12, [("tag", "u1"), ("x", "i4")])["x"],
}
PAIRS = [np.s_[:, :], np.s_[:8, 4:], np.s_[:, ::-1], np.s_[::2, 1::2], np.s_[::3, 2:10:2]]


@pytest.mark.parametrize("kind", AWKWARD)
def test_views_of_a_copied_array_still_alias(aliases, kind):
    for first, second in PAIRS:
        array, expected = AWKWARD[kind](), np.arange(12, dtype=np.int32)
        array[:] = expected
        a, b = expected[first], expected[second]
        for i in range(len(a)):
            a[i] += 10
            b[i] += a[i]
        aliases.strided(array[first], array[second])
        assert (array == expected).all(), (first, second)
    array = AWKWARD[kind]()
    aliases.strided(array, array)
    assert (array == 20).all()


def test_a_write_through_a_pointer_reaches_a_copied_array(aliases):
    array = AWKWARD["unaligned"]()
    aliases.mixed(array[1:], array)
    assert list(array[:3]) == [7, 7, 0]


def test_copies_that_would_lose_a_write_are_refused(aliases):
    raw, aligned = np.zeros(64, np.uint8), np.zeros(8, np.int32)
    with pytest.raises(kw.Error, match="share memory"):
        aliases.strided(raw[1:33].view(np.int32), raw[:32].view(np.int32))
    with pytest.raises(kw.Error, match="share memory"):
        aliases.mixed(aligned[::2], aligned)
    for array in (aligned, AWKWARD["swapped"]()):
        with pytest.raises(kw.Error, match="more than once"):
            aliases.dense(np.lib.stride_tricks.as_strided(array, (4,), (0,)))


def test_a_tensor_does_not_see_a_write_through_a_pointer(aliases):
    array = np.zeros(4, np.int32)
    assert aliases.value(array, array) == 0
    assert array[0] == 7


def test_writing_a_torch_tensor_bumps_its_version(aliases, monkeypatch):
    class Tensor:
        def __init__(self):
            self.data, self.version = np.zeros(4, np.int32), 0
            self.__array_interface__ = self.data.__array_interface__

        def __dlpack__(self, **options):
            return self.data.__dlpack__(**options)

    def increment_version(tensor):
        tensor.version += 1

    for name, item in {"torch": Tensor, "torch.autograd.graph": increment_version}.items():
        monkeypatch.setitem(sys.modules, name, types.ModuleType(name))
        setattr(sys.modules[name], item.__name__, item)
    tensor = Tensor()
    aliases.reads(tensor)
    assert tensor.version == 0
    aliases.dense(tensor)
    assert (tensor.version, tensor.data[0]) == (1, 7)
    aliases.dense(np.asarray(tensor)[1:])  # whose last base is the tensor, as after numpy()
    assert tensor.version == 2


@pytest.mark.parametrize(
    ("module", "use"),
    [
        ("numpy", "m.array()"),
        ("kernwright.errors", "hasattr(m, 'absent')"),
        ("kernwright.timing", "kw.bench"),
        ("ctypes", "kw.compile(source, symbols={'unused': 1})"),
    ],
)
def test_fork_during_a_lazy_import(module, use):
    """The import stalls until the fork has ended, or plainly waits for it."""
    script = f"""
        import os, signal, sys, threading
        import kernwright as kw
        source = '''func.func @array() -> tensor<2xi8> {{
          %t = arith.constant dense<1> : tensor<2xi8>
          return %t : tensor<2xi8>
        }}'''
        m = kw.compile(source)
        importing, forked = threading.Event(), threading.Event()
        def stall(event, details):
            if event == "exec" and "{module}" in sys.modules and not importing.is_set():
                importing.set()
                forked.wait(0.2)
        sys.addaudithook(stall)
        threading.Thread(target=lambda: {use}).start()
        assert importing.wait(60)
        if os.fork() == 0:
            signal.alarm(20)
            {use}
            os._exit(0)
        forked.set()
        sys.exit(os.wait()[1] != 0)
    """
    run(sys.executable, "-c", textwrap.dedent(script))
