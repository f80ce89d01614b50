"""Faults that generated programs found, and that only some seeds reach."""

import kernwright
import numpy as np
import pytest
from kernwright.errors import FaultError

# Its presence in a module calls for a pass that folds whatever else is there.
AFFINE_LOOP = """func.func @loop(%a: tensor<4xf32>) -> tensor<4xf32> {
  %r = affine.for %i = 0 to 2 iter_args(%t = %a) -> tensor<4xf32> {
    %u = arith.addf %t, %t : tensor<4xf32>
    affine.yield %u : tensor<4xf32>
  }
  return %r : tensor<4xf32>
}
"""


def test_quantizing_saturates_beside_an_affine_loop():
    source = """!q = tensor<2x!quant.uniform<i8:f32, 0.5>>
    func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {
      %q = quant.qcast %x : tensor<2xf32> to !q
      %r = quant.dcast %q : !q to tensor<2xf32>
      return %r : tensor<2xf32>
    }"""
    main = kernwright.compile(source + AFFINE_LOOP, level=0).main
    assert main(np.float32([94.5, 1])).tolist() == [63.5, 1]


def test_bounds_are_checked_beside_an_affine_loop():
    source = """func.func @main(%i: index) -> i32 {
      %threes = arith.constant dense<3> : tensor<4xi32>
      %r = tensor.extract %threes[%i] : tensor<4xi32>
      return %r : i32
    }"""
    with pytest.raises(FaultError, match="out of bounds"):
        kernwright.compile(source + AFFINE_LOOP, level=0).main(4)


def test_a_slice_keeps_its_first_size_of_one():
    source = """func.func @main(%a: tensor<4x2x2xi64>, %n: index) -> tensor<1x2xi64> {
      %zero = arith.constant 0 : index
      %r = tensor.extract_slice %a[0, %zero, %n] [1, 2, 1] [1, 1, 1]
          : tensor<4x2x2xi64> to tensor<1x2xi64>
      cf.br ^end
    ^end:
      return %r : tensor<1x2xi64>
    }"""
    main = kernwright.compile(source, level=0).main
    assert main(np.arange(16).reshape(4, 2, 2), 1).tolist() == [[1, 3]]


def test_empty_memrefs_do_not_overlap():
    source = """func.func @main(%a: memref<9x0x9xf32>, %b: memref<9x0x9xf32>) {
      memref.copy %a, %b : memref<9x0x9xf32> to memref<9x0x9xf32>
      return
    }"""
    empty = np.ndarray((9, 0, 9), np.float32, bytearray(400), strides=(36, 36, 4))
    assert kernwright.compile(source, interpret=True).main(empty, empty) is None


@pytest.mark.parametrize("level", [0, 3])
@pytest.mark.parametrize(("lanes", "count"), [(4, 1), (32, 17), (128, 65)])
def test_a_masked_store_of_one_truncated_lane_spares_its_neighbours(level, lanes, count):
    wide, narrow = f"vector<{lanes}xi64>", f"vector<{lanes}xi32>"
    source = f"""func.func @main(%a: memref<{lanes}xi64>, %b: memref<{lanes}xi32>) {{
      %first = arith.constant 0 : index
      %mask = vector.constant_mask [{count}] : vector<{lanes}xi1>
      %x = vector.load %a[%first] : memref<{lanes}xi64>, {wide}
      %y = arith.muli %x, %x : {wide}
      %z = arith.trunci %y : {wide} to {narrow}
      vector.maskedstore %b[%first], %mask, %z : memref<{lanes}xi32>, vector<{lanes}xi1>, {narrow}
      return
    }}"""
    stored = np.full(lanes, 7, np.int32)
    kernwright.compile(source, level=level).main(np.full(lanes, 3), stored)
    assert stored.tolist() == [9] * count + [7] * (lanes - count)


@pytest.mark.parametrize("interpret", [False, True])
def test_an_entry_with_a_sparse_argument_leaves_the_others_as_written(interpret):
    source = """#sparse = #sparse_tensor.encoding<{map = (i) -> (i : compressed)}>
    func.func @length(%s: tensor<4xf32, #sparse>) -> index {
      %zero = arith.constant 0 : index
      %n = tensor.dim %s, %zero : tensor<4xf32, #sparse>
      return %n : index
    }
    func.func @main(%i: index) -> i32 {
      %threes = arith.constant dense<3> : tensor<4xi32>
      %r = tensor.extract %threes[%i] : tensor<4xi32>
      return %r : i32
    }"""
    with pytest.raises(FaultError, match="out of bounds"):
        kernwright.compile(source, level=0, interpret=interpret).main(4)


@pytest.mark.parametrize("lanes", [1, 4])
def test_masks_are_passed_at_o0_with_avx512(lanes):
    mask = f"vector<{lanes}xi1>"
    source = f"""func.func private @make() -> {mask}
    func.func private @use({mask})
    func.func @main() {{
      %mask = call @make() : () -> {mask}
      call @use(%mask) : ({mask}) -> ()
      return
    }}"""
    target = "llvm -mtriple=x86_64-linux-gnu -mcpu=x86-64-v4"
    assert b"use" in kernwright.emit(source, "asm", level=0, target=target)


def test_bf16_keeps_its_subnormals_beside_a_product():
    source = """!square = tensor<64x64xbf16>
    !sums = tensor<64x64xf32>
    func.func @product(%a: !square, %c: !sums) -> !sums {
      %r = linalg.matmul ins(%a, %a : !square, !square) outs(%c : !sums) -> !sums
      return %r : !sums
    }
    func.func @main(%x: bf16, %y: bf16) -> bf16 {
      %r = arith.mulf %x, %y : bf16
      return %r : bf16
    }"""
    assert kernwright.compile(source).main(2.0**-130, 0.5) == 2.0**-131


@pytest.mark.parametrize("level", [0, 3])
def test_the_sign_bit_of_a_bf16(level):
    source = """func.func @main(%x: bf16, %y: bf16, %first: i1) -> i16 {
      %chosen = arith.select %first, %x, %y : bf16
      %bits = arith.bitcast %chosen : bf16 to i16
      %sign = arith.constant 0x8000 : i16
      %r = arith.andi %bits, %sign : i16
      return %r : i16
    }"""
    assert kernwright.compile(source, level=level).main(-1.5, 2.0, True) == -0x8000


def test_a_tensor_grows_in_a_loop_beside_a_sparse_one():
    source = """!sparse = tensor<1xi32, #sparse_tensor.encoding<{map = (i) -> (i : compressed)}>>
    func.func @main(%a: tensor<1xi32>, %count: index) -> tensor<?xi32> {
      %s = sparse_tensor.convert %a : tensor<1xi32> to !sparse
      %d = sparse_tensor.convert %s : !sparse to tensor<1xi32>
      bufferization.dealloc_tensor %s : !sparse
      %first = tensor.cast %d : tensor<1xi32> to tensor<?xi32>
      %zero = arith.constant 0 : index
      %one = arith.constant 1 : index
      %r = scf.for %i = %zero to %count step %one iter_args(%t = %first) -> tensor<?xi32> {
        %u = tensor.concat dim(0) %a, %t : (tensor<1xi32>, tensor<?xi32>) -> tensor<?xi32>
        scf.yield %u : tensor<?xi32>
      }
      return %r : tensor<?xi32>
    }"""
    assert kernwright.compile(source, level=0).main(np.int32([7]), 2).tolist() == [7] * 3


def test_a_view_of_a_new_buffer_is_filled_after_it_became_a_tensor():
    source = """func.func @main(%a: memref<2xi32>) -> tensor<?xi32> {
      %buffer = memref.alloc() : memref<2xi32>
      %view = memref.cast %buffer : memref<2xi32> to memref<?xi32>
      %r = bufferization.to_tensor %view : memref<?xi32> to tensor<?xi32>
      memref.copy %a, %buffer : memref<2xi32> to memref<2xi32>
      return %r : tensor<?xi32>
    }"""
    assert kernwright.compile(source, level=0).main(np.int32([3, 4])).tolist() == [3, 4]


@pytest.mark.parametrize("level", [0, 3])
@pytest.mark.parametrize("whole", ["?x?", "4x5"])
def test_the_corner_of_a_tensor_is_passed_and_returned(level, whole):
    source = f"""!any = tensor<?x?xi32>
    func.func private @twice(%a: !any) -> !any {{
      %r = arith.addi %a, %a : !any
      return %r : !any
    }}
    func.func private @corner(%a: tensor<{whole}xi32>, %n: index) -> !any {{
      %r = tensor.extract_slice %a[0, 0] [%n, %n] [1, 1] : tensor<{whole}xi32> to !any
      return %r : !any
    }}
    func.func @main(%a: tensor<{whole}xi32>, %n: index) -> (!any, !any) {{
      %passed = tensor.extract_slice %a[0, 0] [%n, %n] [1, 1] : tensor<{whole}xi32> to !any
      %x = call @twice(%passed) : (!any) -> !any
      %returned = call @corner(%a, %n) : (tensor<{whole}xi32>, index) -> !any
      %y = arith.muli %returned, %returned : !any
      return %x, %y : !any, !any
    }}"""
    a = np.arange(20, dtype=np.int32).reshape(4, 5)
    x, y = kernwright.compile(source, level=level).main(a, 3)
    assert (x.tolist(), y.tolist()) == ((2 * a[:3, :3]).tolist(), (a[:3, :3] ** 2).tolist())


@pytest.mark.parametrize("depth", [8, 16])
def test_short_dot_products_of_unsigned_and_signed_bytes(depth):
    rows, x = f"tensor<67x{depth}xi8>", f"tensor<{depth}xi8>"
    source = f"""func.func @main(%a: {rows}, %x: {x}, %y: tensor<67xi32>) -> tensor<67xi32> {{
      %r = linalg.generic {{iterator_types = ["parallel", "reduction"], indexing_maps = [
          affine_map<(i, k) -> (i, k)>, affine_map<(i, k) -> (k)>, affine_map<(i, k) -> (i)>]}}
          ins(%a, %x : {rows}, {x}) outs(%y : tensor<67xi32>) {{
      ^bb0(%u: i8, %s: i8, %sum: i32):
        %left = arith.extui %u : i8 to i32
        %right = arith.extsi %s : i8 to i32
        %term = arith.muli %left, %right : i32
        %next = arith.addi %sum, %term : i32
        linalg.yield %next : i32
      }} -> tensor<67xi32>
      return %r : tensor<67xi32>
    }}"""
    a, x = np.full((67, depth), 200, np.uint8), np.full(depth, -3, np.int8)
    sums = kernwright.compile(source).main(a, x, np.zeros(67, np.int32))
    assert sums.tolist() == [-600 * depth] * 67


@pytest.mark.parametrize("level", [0, 3])
def test_an_entry_takes_a_mask_of_one_lane(level):
    source = """func.func @choose(%mask: vector<1xi1>, %x: vector<1xf32>) -> vector<1xf32> {
      %zero = arith.constant dense<0.0> : vector<1xf32>
      %r = arith.select %mask, %x, %zero : vector<1xi1>, vector<1xf32>
      return %r : vector<1xf32>
    }"""
    target = "llvm -mtriple=x86_64-linux-gnu -mcpu=x86-64-v4"
    assert b"kw_packed_choose:" in kernwright.emit(source, "asm", level=level, target=target)


def test_a_choice_reads_no_more_than_its_float():
    source = """func.func @main(%last: memref<f32>, %x: f32, %y: f32) -> f32 {
      %holds = arith.cmpf ule, %x, %y : f32
      %loaded = memref.load %last[] : memref<f32>
      %r = arith.select %holds, %loaded, %x : f32
      return %r : f32
    }"""
    target = "llvm -mtriple=x86_64-linux-gnu -mcpu=x86-64-v3"
    code = kernwright.emit(source, "asm", level=0, target=target).decode()
    (blend,) = (line for line in code.splitlines() if "vblendvps" in line)
    assert "(" not in blend


@pytest.mark.parametrize("level", [0, 3])
def test_rows_of_one_lane_pass_through_a_call(level):
    source = """func.func private @flip(%v: vector<3x1xi1>) -> vector<3x1xi1>
        attributes {no_inline} {
      %ones = arith.constant dense<true> : vector<3x1xi1>
      %r = arith.xori %v, %ones : vector<3x1xi1>
      return %r : vector<3x1xi1>
    }
    func.func @main(%m: memref<3x1xi1>) {
      %c0 = arith.constant 0 : index
      %no = arith.constant false
      %v = vector.transfer_read %m[%c0, %c0], %no : memref<3x1xi1>, vector<3x1xi1>
      %r = func.call @flip(%v) : (vector<3x1xi1>) -> vector<3x1xi1>
      vector.transfer_write %r, %m[%c0, %c0] : vector<3x1xi1>, memref<3x1xi1>
      return
    }"""
    bits = np.array([[True], [False], [True]])
    kernwright.compile(source, level=level).main(bits)
    assert bits.tolist() == [[False], [True], [False]]


def test_a_call_with_no_place_in_a_function_that_has_one():
    source = """func.func private @twice(%x: f32) -> f32 {
      %r = arith.addf %x, %x : f32
      return %r : f32
    }
    func.func @main(%x: f32) -> f32 {
      %r = func.call @twice(%x) : (f32) -> f32 loc(unknown)
      return %r : f32
    }"""
    assert kernwright.compile(source).main(2.0) == 4
