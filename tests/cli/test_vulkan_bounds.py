"""Checks of bounds in kernels that run on a Vulkan device."""

import kernwright
import numpy as np
import pytest
from conftest import kernwright as command
from kernwright.errors import FaultError
from vulkan_checks import needs, validated  # noqa: F401

SOURCES = {
    "affine": """func.func @f(%a: memref<?xf32>, %b: memref<?xf32>, %n: index) {
      affine.for %i = 0 to %n {
        %x = affine.load %a[%i * 2] : memref<?xf32>
        affine.store %x, %b[%i] : memref<?xf32>
      }
      return
    }""",
    "subview": """func.func @f(%a: memref<?xf32>, %b: memref<?xf32>, %n: index) {
      affine.parallel (%i) = (0) to (symbol(%n)) {
        %s = memref.subview %a[0][3][%i] : memref<?xf32> to memref<3xf32, strided<[?]>>
        %x = affine.load %s[2] : memref<3xf32, strided<[?]>>
        affine.store %x, %b[%i] : memref<?xf32>
      }
      return
    }""",
    "linalg": """func.func @f(%a: memref<?xf32>, %b: memref<?xf32>, %n: index) {
      %some = memref.subview %b[0][%n][1] : memref<?xf32> to !some
      linalg.map outs(%some : !some) (%old: f32) {
        %i = linalg.index 0 : index
        %at = arith.addi %i, %i : index
        %x = memref.load %a[%at] : memref<?xf32>
        linalg.yield %x : f32
      }
      return
    }""".replace("!some", "memref<?xf32, strided<[1]>>"),
}


@pytest.mark.parametrize(
    ("name", "checked_in"), [("affine", "i32"), ("subview", "i64"), ("linalg", "i64")]
)
@needs("checked_in")
def test_a_checked_loop_stays_on_the_device(name, checked_in):
    assert (
        "gpu.launch_func"
        in command("run", "--device=vulkan", "--emit=gpu", input=SOURCES[name]).stdout
    )
    kernel = kernwright.compile(SOURCES[name], device="vulkan").f
    a, b = np.arange(199, dtype="f4"), np.zeros(101, "f4")
    kernel(a, b, 100)
    assert b[:100].tolist() == a[::2].tolist()
    with pytest.raises(FaultError, match="index 200 is out of bounds for dimension 0 of size 199"):
        kernel(a, b, 101)


def test_nothing_after_a_failed_check_reaches_a_kept_array():
    source = """!M = memref<4xf32>
    func.func @f(%table: !M, %where: memref<4xi32>, %total: !M) {
      %found = memref.alloc() : !M
      linalg.map ins(%where : memref<4xi32>) outs(%found : !M) (%at: i32, %old: f32) {
        %i = arith.index_cast %at : i32 to index
        %x = memref.load %table[%i] : !M
        linalg.yield %x : f32
      }
      linalg.add ins(%table, %total : !M, !M) outs(%total : !M)
      linalg.add ins(%found, %total : !M, !M) outs(%total : !M)
      return
    }"""
    add = kernwright.compile(source, device="vulkan").f
    table, where = np.arange(4, dtype="f4"), np.arange(4, dtype="i4")
    total = kernwright.to_device(table)
    with pytest.raises(FaultError, match="index 4 is out of bounds"):
        add(table, where + 1, total)
    add(table, where, total)
    assert total.numpy().tolist() == [0, 3, 6, 9]
