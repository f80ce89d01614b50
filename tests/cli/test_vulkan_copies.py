"""What the host and a Vulkan device each run, and the traffic between them."""

import ctypes
import json
from pathlib import Path

import kernwright as kw
import numpy as np
import pytest
from conftest import ROOT, kernwright
from kernwright.errors import ArgumentError, FaultError
from vulkan_checks import assert_close, launching, on_device, random_array, validated  # noqa: F401

MIXED = """func.func @double(%m: memref<256xf32>) {
  linalg.add ins(%m, %m : memref<256xf32>, memref<256xf32>) outs(%m : memref<256xf32>)
  return
}
func.func @main(%m: memref<256xf32>, %unread: memref<256xf32>) -> f32 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c9 = arith.constant 9 : index
  scf.for %i = %c0 to %c9 step %c1 {
    func.call @double(%m) : (memref<256xf32>) -> ()
  }
  %first = memref.load %m[%c0] : memref<256xf32>
  %tail = memref.subview %m[252] [4] [1]
      : memref<256xf32> to memref<4xf32, strided<[1], offset: 252>>
  memref.store %first, %tail[%c1] : memref<4xf32, strided<[1], offset: 252>>
  func.call @double(%m) : (memref<256xf32>) -> ()
  return %first : f32
}"""


def bench(source, *flags):
    Path("kernel.mlir").write_text(source)
    done = kernwright(
        "bench", "kernel.mlir", "--device=vulkan", "--samples=1", "--seconds=0.01", "--json", *flags
    )
    return json.loads(done.stdout)


def test_the_host_and_the_device_take_turns():
    module, x = on_device(MIXED), random_array(256)
    want = x * 1024
    want[253] = want[0]
    assert module.main(x, x.copy()) == want[0] / 2
    np.testing.assert_array_equal(x, want)
    module.double(x)
    np.testing.assert_array_equal(x, want * 2)


def test_a_call_submits_only_when_the_host_needs_a_result():
    main, counts = on_device(MIXED).main, []
    for _ in range(20):  # a busy machine makes some launches seem too slow to share a batch
        before = kw.device.usage().submits
        main(random_array(256), random_array(256))
        counts.append(kw.device.usage().submits - before)
    assert min(counts) == 2


def test_many_launches_in_one_call_are_batched():
    report = bench(MIXED.replace("constant 9 ", "constant 2560 "))
    assert (report["launches"], report["bytes_to_device"]) == (2561, 1024 + 16)
    assert report["submits"] <= 2561 // 16


@pytest.mark.parametrize("staged", [False, True])
def test_only_what_changed_is_copied(staged, monkeypatch):
    if staged:
        monkeypatch.setenv("KERNWRIGHT_VULKAN_STAGED", "1")
    report = bench(MIXED)
    assert report["launches"] == 10
    assert (report["bytes_to_device"], report["bytes_from_device"]) == (1024 + 16, 2048)
    assert min(report[f"{part}_seconds"] for part in ("device", "transfer", "submit")) > 0


def test_constants_and_kept_arrays_stay_between_calls():
    source = f"""func.func @main(%x: tensor<100xi32>) -> tensor<100xi32> {{
      %weights = arith.constant dense<{list(range(100))}> : tensor<100xi32>
      %y = arith.muli %x, %weights : tensor<100xi32>
      return %y : tensor<100xi32>
    }}"""
    for flags, copied in (((), 400), (("--resident",), 0)):
        report = bench(source, *flags)
        assert (report["bytes_to_device"], report["bytes_from_device"]) == (copied, copied)


def test_an_array_whose_address_is_taken_stays_in_step():
    source = MIXED.replace(
        "%first = memref.load %m[%c0] : memref<256xf32>", "%first = llvm.load %p : !llvm.ptr -> f32"
    )
    source = source.replace(
        "  scf.for",
        """%address = memref.extract_aligned_pointer_as_index %m : memref<256xf32> -> index
        %word = arith.index_cast %address : index to i64
        %p = llvm.inttoptr %word : i64 to !llvm.ptr
        scf.for""",
    )
    x = np.ones(256, "f4")
    assert on_device(source).main(x, x.copy()) == 512


def test_overlapping_arrays_give_the_cpus_result_or_a_refusal():
    array = "memref<100xf32>"
    source = f"""func.func @f(%a: {array}, %b: {array}, %c: {array}) {{
      linalg.add ins(%a, %b : {array}, {array}) outs(%c : {array})
      linalg.mul ins(%a, %b : {array}, {array}) outs(%c : {array})
      return
    }}"""
    f, x = on_device(source).f, random_array(300)
    want = (x[:100] + x[150:250]) * x[150:250]
    f(x[:100], x[150:250], x[:100])
    assert_close(x[:100], want)
    f(x[:100], x[50:150], x[200:])
    assert_close(x[200:], x[:100] * x[50:150])
    with pytest.raises(FaultError, match="must not overlap"):
        f(x[:100], x[:100], x[1:101])
    grid = random_array((512, 512))
    with pytest.raises(ArgumentError, match="must not overlap"):
        on_device(ROOT / "examples/stencil.mlir").stencil(grid, grid)


def test_the_gaps_of_a_strided_array_are_left_to_others():
    array = "memref<4xf32, strided<[2]>>"
    source = launching(f"%m: {array}, %x: f32", f"memref.store %x, %m[%t] : {array}")
    source = source.replace("      return", "func.call @meanwhile() : () -> ()\nreturn")
    x = np.zeros(8, "f4")
    meanwhile = ctypes.CFUNCTYPE(None)(lambda: x[1::2].fill(2))
    source = f"func.func private @meanwhile()\n{source}"
    kw.compile(source, device="vulkan", symbols={"meanwhile": meanwhile}).f(x[::2], 1.0)
    assert x.tolist() == [1, 2] * 4


def test_work_left_to_the_cpu_is_never_silent():
    Path("sums.mlir").write_text("""func.func @main(%m: memref<9xf32>) {
      affine.for %i = 1 to 9 {
        %before = affine.load %m[%i - 1] : memref<9xf32>
        affine.store %before, %m[%i] : memref<9xf32>
      }
      return
    }""")
    warnings = kernwright("run", "sums.mlir", "--device=vulkan", "--in=random:9").stderr
    assert "sums.mlir:2:7: warning: this loop runs on the CPU" in warnings
    assert "warning: all of this runs on the CPU" in warnings
