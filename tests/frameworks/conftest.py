"""Kernels for arrays that real frameworks lend. `make test-frameworks` runs this folder."""

import kernwright
import pytest

KERNELS = """
!T = tensor<?x?xf32>
!view = memref<?xf32, strided<[?], offset: ?>>
func.func @add(%a: !T, %b: !T) -> !T {
  %c = linalg.add ins(%a, %b: !T, !T) outs(%a: !T) -> !T
  return %c : !T
}
func.func @fill(%x: f32, %out: memref<?xf32>) {
  linalg.fill ins(%x: f32) outs(%out: memref<?xf32>)
  return
}
func.func @where(%a: !view) -> index {
  %p = memref.extract_aligned_pointer_as_index %a : !view -> index
  return %p : index
}
func.func @last(%a: memref<3xf32>) -> f32 {
  %c2 = arith.constant 2 : index
  %x = memref.load %a[%c2] : memref<3xf32>
  return %x : f32
}
func.func @same(%a: tensor<?xbf16>) -> tensor<?xbf16> { return %a : tensor<?xbf16> }
"""


@pytest.fixture
def launches():
    """The test must run some kernel on the Vulkan device."""
    before = kernwright.device.usage().launches
    yield
    assert kernwright.device.usage().launches > before


@pytest.fixture(scope="session")
def module():
    return kernwright.compile(KERNELS, cache=False)
