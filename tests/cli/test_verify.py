"""`verify` allows what the manual allows and no more, and finds where a meaning changed."""

from pathlib import Path

import kernwright
import numpy as np
import pytest
from conftest import kernwright as command
from kernwright import errors

# MLIR's canonicalizer takes (a + b) - b for a.
CANCELLING = """func.func @f(%a: complex<f32>, %b: complex<f32>) -> complex<f32> {
  %s = complex.add %a, %b : complex<f32>
  %d = complex.sub %s, %b : complex<f32>
  return %d : complex<f32>
}
"""
TO_LLVM = "convert-complex-to-standard, convert-to-llvm, reconcile-unrealized-casts"


def unary(body, shape="8x8"):
    """An elementwise kernel whose body, from line 5 on, makes %y of %x."""
    type_ = f"tensor<{shape}xf32>"
    return f"""func.func @f(%t: {type_}) -> {type_} {{
      %r = linalg.generic {{iterator_types = ["parallel", "parallel"],
          indexing_maps = [affine_map<(i, j) -> (i, j)>]}} outs(%t : {type_}) {{
        ^bb0(%x: f32):
          {body}
          linalg.yield %y : f32
      }} -> {type_}
      return %r : {type_}
    }}"""


def dot_loop(first, last, backward=False):
    index = f"{last - 1} - %i" if backward else "%i"
    return f"""func.func @f(%a: memref<300xf32>, %b: memref<300xf32>) -> f32 {{
      %zero = arith.constant 0.0 : f32
      %r = affine.for %i = {first} to {last} iter_args(%s = %zero) -> f32 {{
        %x = affine.load %a[{index}] : memref<300xf32>
        %y = affine.load %b[{index}] : memref<300xf32>
        %p = arith.mulf %x, %y : f32
        %t = arith.addf %s, %p : f32
        affine.yield %t : f32
      }}
      return %r : f32
    }}"""


DOT = """func.func @f(%a: memref<300xf32>, %b: memref<300xf32>) -> f32 {
  %zero = arith.constant 0.0 : f32
  %s = memref.alloca() : memref<f32>
  memref.store %zero, %s[] : memref<f32>
  linalg.dot ins(%a, %b : memref<300xf32>, memref<300xf32>) outs(%s : memref<f32>)
  %r = memref.load %s[] : memref<f32>
  return %r : f32
}"""

MATMUL = """!matrix = tensor<?x?xf32>
func.func @f(%a: !matrix, %b: !matrix, %c: !matrix) -> !matrix {
  %r = linalg.matmul ins(%a, %b : !matrix, !matrix) outs(%c : !matrix) -> !matrix
  return %r : !matrix
}"""


@pytest.mark.parametrize("device", ["cpu", "vulkan"])
def test_sizes_are_found_and_a_reordered_product_agrees(device):
    verdict = kernwright.verify(MATMUL, device=device)
    assert verdict.agrees, verdict.report
    assert verdict.calls == 12
    assert "fails" not in verdict.report


def test_only_linalg_sums_may_be_reordered():
    assert kernwright.verify(dot_loop(0, 300, backward=True), against=DOT)
    assert not kernwright.verify(dot_loop(0, 300, backward=True), against=dot_loop(0, 300))


def test_a_sums_bound_follows_its_terms():
    """One term of 300 is missed, at a size that no fixed tolerance would see."""
    tiny = np.full(300, 1e-12, np.float32)
    assert kernwright.verify(dot_loop(0, 300), [tiny, tiny], against=DOT)
    assert not kernwright.verify(dot_loop(1, 300), [tiny, tiny], against=DOT)


def test_math_may_be_some_units_off_and_no_more():
    def scaled(factor):
        return unary(
            f"%e = math.exp %x : f32\n%c = arith.constant {factor!r} : f32\n"
            "%y = arith.mulf %e, %c : f32"
        )

    exponential, x = (
        unary("%y = math.exp %x : f32"),
        np.linspace(-9, 9, 64, dtype=np.float32).reshape(8, 8),
    )
    assert kernwright.verify(exponential)
    assert kernwright.verify(scaled(1 + 2**-23), [x], against=exponential)
    assert not kernwright.verify(scaled(1 + 2**-18), [x], against=exponential)


def test_edge_values_are_tried():
    zero = "%z = arith.constant 0.0 : f32\n"
    verdict = kernwright.verify(
        unary(zero + "%y = arith.maxnumf %x, %z : f32"),
        against=unary(zero + "%y = arith.maximumf %x, %z : f32"),
    )
    assert not verdict
    assert (verdict.output, verdict.location[1]) == ("result 1", 6)
    assert np.isnan(verdict.arguments[0][tuple(verdict.element)])


def test_the_pass_that_changes_the_meaning_is_named():
    Path("k.mlir").write_text(CANCELLING)
    assert "agrees" in command("verify", "k.mlir").stdout
    passes = ["--passes", f"cse, canonicalize, {TO_LLVM}"]
    report = command("verify", "k.mlir", *passes, "--save", "bad", status=1).stderr
    assert report.startswith("k.mlir:3:8: error: result 1 of @f differs")
    assert "first changes in 'canonicalize'" in report
    command("verify", "k.mlir", *passes, "--in", "bad1.npy", "--in", "bad2.npy", status=1)
    command("verify", "k.mlir", *passes, "--in", "1+1j", "--in", "2+2j")


def test_the_transform_that_changes_the_meaning_is_named():
    verdict = kernwright.verify(
        f"""!op = !transform.any_op
        module attributes {{transform.with_named_sequence}} {{ {CANCELLING}
        transform.named_sequence @__transform_main(%m: !op {{transform.readonly}}) {{
          %f = transform.structured.match ops{{["func.func"]}} in %m : (!op) -> !op
          transform.apply_cse to %f : !op
          %g = transform.apply_registered_pass "canonicalize" to %f : (!op) -> !op
          transform.apply_dce to %g : !op
          transform.yield
        }}
        }}"""
    )
    assert verdict.step == "transform.apply_registered_pass"
    assert ":11:16: note: The meaning first changes" in verdict.report


def test_printed_numbers_are_compared():
    printing = CANCELLING.replace("-> complex<f32> {", "{").replace(
        "return %d : complex<f32>",
        "%r = complex.re %d : complex<f32>\nvector.print %r : f32\nreturn",
    )
    assert kernwright.verify(printing).numbers > 0
    verdict = kernwright.verify(printing, passes=f"canonicalize, convert-vector-to-llvm, {TO_LLVM}")
    assert (verdict.output, verdict.step) == ("the printed output", "canonicalize")


LOOKUP = """func.func @f(%m: memref<4xi32>, %i: index) -> i32 {
  %v = memref.load %m[%i] : memref<4xi32>
  return %v : i32
}"""


def test_a_check_that_fails_in_both_agrees():
    verdict = kernwright.verify(LOOKUP, [np.zeros(4, np.int32), 4])
    assert verdict.agrees
    assert "In every call the source fails, first at line 2" in verdict.report


def test_unchecked_code_never_gets_a_bad_index():
    assert 0 < kernwright.verify(LOOKUP, unchecked=True).calls < 12
    with pytest.raises(errors.FaultError, match="out of bounds"):
        kernwright.verify(LOOKUP, [np.zeros(4, np.int32), 1 << 40], unchecked=True)


def test_a_race_in_the_source_is_a_verdict():
    verdict = kernwright.verify(
        """func.func @f(%m: memref<f32>, %x: f32) {
          scf.forall (%i) in (2) { memref.store %x, %m[] : memref<f32> }
          return
        }"""
    )
    assert not verdict
    assert "a race" in verdict.report


def test_globals_carry_over_and_arguments_stay():
    source = """memref.global "private" @total : memref<i32> = dense<0>
    func.func @f(%m: memref<i32>, %x: i32) {
      %g = memref.get_global @total : memref<i32>
      %old = memref.atomic_rmw addi %x, %g[] : (i32, memref<i32>) -> i32
      memref.store %old, %m[] : memref<i32>
      return
    }"""
    given = np.array(7, np.int32)
    assert kernwright.verify(source, [given]).calls == 12
    assert given == 7
    verdict = kernwright.verify(source, against=source.replace("addi", "assign"))
    assert verdict.output == "argument 1"


def test_llvm_ir_is_compared_with_mlir():
    mlir = "func.func @f(%a: i32) -> i32 {\n%r = arith.addi %a, %a : i32\nreturn %r : i32 }"
    llvm = "define i32 @twice(i32 %a) {\n%r = shl i32 %a, 1\nret i32 %r }"
    assert kernwright.verify(llvm, against=mlir)
    assert not kernwright.verify(mlir, against=llvm.replace("shl", "add"))
    with pytest.raises(errors.UnsupportedError, match="LLVM IR"):
        kernwright.verify(llvm)
    with pytest.raises(errors.ArgumentError, match="does not take and return"):
        kernwright.verify(mlir, against=llvm.replace("i32", "i64"))
