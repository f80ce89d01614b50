"""Dialects and operations that need more than MLIR's usual passes, against NumPy."""

import numpy as np
import pytest
from conftest import call, kernwright
from numpy.testing import assert_allclose, assert_array_equal


def numbers(*shape):
    return np.random.default_rng(0).standard_normal(shape, np.float32)


@pytest.mark.parametrize("tile", ["3", "%t"])
def test_pack_and_unpack(tile):
    packed_type = f"tensor<?x?x{'3' if tile == '3' else '?'}x2xf32>"
    layout = f"outer_dims_perm = [1, 0] inner_dims_pos = [0, 1] inner_tiles = [{tile}, 2]"
    source = f"""
    func.func @main(%a: tensor<?x?xf32>, %d: {packed_type}, %t: index, %e: tensor<?x?xf32>)
        -> ({packed_type}, tensor<?x?xf32>) {{
      %pad = arith.constant 9.0 : f32
      %p = linalg.pack %a padding_value(%pad : f32) {layout} into %d
          : tensor<?x?xf32> -> {packed_type}
      %n = arith.negf %p : {packed_type}
      %u = linalg.unpack %n {layout} into %e : {packed_type} -> tensor<?x?xf32>
      return %p, %u : {packed_type}, tensor<?x?xf32>
    }}"""
    a = numbers(7, 9)
    packed, unpacked = call(source, a, numbers(5, 3, 3, 2), 3, a * 0, outputs=2)
    padded = np.pad(a, [(0, 2), (0, 1)], constant_values=9)
    assert_array_equal(packed, padded.reshape(3, 3, 5, 2).transpose(2, 0, 1, 3))
    assert_array_equal(unpacked, -a)


def test_gather_and_scatter():
    source = """
    func.func @main(%a: tensor<4x?x6xf32>, %i: tensor<?x2xi32>)
        -> (tensor<?x?xf32>, tensor<4x?x6xf32>) {
      %g = tensor.gather %a[%i] gather_dims([0, 2])
          : (tensor<4x?x6xf32>, tensor<?x2xi32>) -> tensor<?x?xf32>
      %k = tensor.gather %a[%i] gather_dims([0, 2])
          : (tensor<4x?x6xf32>, tensor<?x2xi32>) -> tensor<?x1x?x1xf32>
      %n = arith.negf %k : tensor<?x1x?x1xf32>
      %s = tensor.scatter %n into %a[%i] scatter_dims([0, 2]) unique
          : (tensor<?x1x?x1xf32>, tensor<4x?x6xf32>, tensor<?x2xi32>) -> tensor<4x?x6xf32>
      return %g, %s : tensor<?x?xf32>, tensor<4x?x6xf32>
    }"""
    a, at = numbers(4, 5, 6), np.array([[3, 1], [0, 5], [2, 2]], np.int32)
    gathered, scattered = call(source, a, at, outputs=2)
    assert_array_equal(gathered, a[at[:, 0], :, at[:, 1]])
    a[at[:, 0], :, at[:, 1]] *= -1
    assert_array_equal(scattered, a)


def test_softmax_in_place_on_a_buffer():
    source = """
    func.func @main(%a: memref<3x?xf32>) {
      linalg.softmax dimension(0) ins(%a : memref<3x?xf32>) outs(%a : memref<3x?xf32>)
      return
    }"""
    a = numbers(3, 11)
    assert_allclose(call(source, a), np.exp(a) / np.exp(a).sum(0), rtol=1e-5)


def test_bitcasts_and_float_classes():
    source = """
    func.func @main(%a: tensor<5xf32>, %z: complex<f32>)
        -> (tensor<5xi32>, tensor<5xi1>, tensor<5xi1>, i64, complex<f32>) {
      %bits = tensor.bitcast %a : tensor<5xf32> to tensor<5xi32>
      %inf = math.isinf %a : tensor<5xf32>
      %normal = math.isnormal %a : tensor<5xf32>
      %word = complex.bitcast %z : complex<f32> to i64
      %twice = arith.addi %word, %word : i64
      %back = complex.bitcast %twice : i64 to complex<f32>
      return %bits, %inf, %normal, %word, %back
          : tensor<5xi32>, tensor<5xi1>, tensor<5xi1>, i64, complex<f32>
    }"""
    a = np.array([0, 1e-40, -2, -np.inf, np.nan], np.float32)
    bits, infinite, normal, word, back = call(source, a, "0.5+0.25j", outputs=5)
    assert_array_equal(bits, a.view(np.int32))
    assert_array_equal(infinite, np.isinf(a))
    assert_array_equal(normal, [False, False, True, False, False])
    assert word == np.complex64(0.5 + 0.25j).view(np.int64)
    assert back == (word + word).view(np.complex64)


def test_vectors_of_several_dimensions():
    source = """
    func.func @main(%m: memref<4x8xf32>, %i: index, %j: index) {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %v = vector.load %m[%c1, %c0] : memref<4x8xf32>, vector<3x4xf32>
      %row = vector.extract %v[%i] : vector<4xf32> from vector<3x4xf32>
      %one = vector.extract %v[%j, %i] : f32 from vector<3x4xf32>
      %w = vector.insert %row, %v[%j] : vector<4xf32> into vector<3x4xf32>
      %x = vector.insert %one, %w[%i, %j] : f32 into vector<3x4xf32>
      %e = math.exp %x : vector<3x4xf32>
      vector.store %e, %m[%c0, %c1] : memref<4x8xf32>, vector<3x4xf32>
      return
    }"""
    m = numbers(4, 8)
    got = call(source, m, 2, 1)
    v = m[1:, :4].copy()
    v[1], v[2, 1] = v[2], v[1, 2]
    m[:3, 1:5] = np.exp(v)
    assert_allclose(got, m, rtol=1e-6)


def test_tosa():
    source = """
    func.func @main(%a: tensor<1x4x5xf32>, %b: tensor<1x5x3xf32>) -> tensor<1x4xi32> {
      %zero = "tosa.const"() {values = dense<0.0> : tensor<1xf32>} : () -> tensor<1xf32>
      %p = tosa.matmul %a, %b, %zero, %zero
          : (tensor<1x4x5xf32>, tensor<1x5x3xf32>, tensor<1xf32>, tensor<1xf32>)
          -> tensor<1x4x3xf32>
      %s = tosa.sigmoid %p : (tensor<1x4x3xf32>) -> tensor<1x4x3xf32>
      %m = tosa.argmax %s {axis = 2 : i32} : (tensor<1x4x3xf32>) -> tensor<1x4xi32>
      return %m : tensor<1x4xi32>
    }"""
    a, b = numbers(1, 4, 5), numbers(1, 5, 3)
    assert_array_equal(call(source, a, b), (a @ b).argmax(2))


def test_a_sparse_argument_is_its_arrays():
    source = """
    #csr = #sparse_tensor.encoding<{map = (i, j) -> (i : dense, j : compressed)}>
    func.func @main(%a: tensor<3x4xf32, #csr>, %x: tensor<4xf32>, %y: tensor<3xf32>)
        -> (tensor<3xf32>, tensor<3x4xf32, #csr>) {
      %r = linalg.matvec ins(%a, %x : tensor<3x4xf32, #csr>, tensor<4xf32>)
          outs(%y : tensor<3xf32>) -> tensor<3xf32>
      %n = arith.negf %a : tensor<3x4xf32, #csr>
      return %r, %n : tensor<3xf32>, tensor<3x4xf32, #csr>
    }"""
    starts, columns, values = np.array([0, 2, 2, 3]), np.array([0, 3, 1]), numbers(3)
    dense = np.zeros((3, 4), np.float32)
    dense[[0, 0, 2], columns] = values
    x, y = numbers(4), numbers(3)
    product, *negated = call(source, starts, columns, values, x, y, outputs=4)
    assert_allclose(product, dense @ x + y, rtol=1e-6)
    for got, want in zip(negated, [starts, columns, -values], strict=True):
        assert_array_equal(got, want)


def test_a_tiled_layout():
    source = """
    #tiles = affine_map<(i) -> (i floordiv 4, i mod 4)>
    func.func @main(%a: memref<16xf32>) {
      %t = memref.alloc() : memref<16xf32, #tiles>
      affine.for %i = 0 to 16 {
        %x = affine.load %a[%i] : memref<16xf32>
        affine.store %x, %t[15 - %i] : memref<16xf32, #tiles>
      }
      affine.for %i = 0 to 16 {
        %x = affine.load %t[%i] : memref<16xf32, #tiles>
        affine.store %x, %a[%i] : memref<16xf32>
      }
      memref.dealloc %t : memref<16xf32, #tiles>
      return
    }"""
    assert_array_equal(call(source, numbers(16)), numbers(16)[::-1])


def test_eight_bit_floats():
    source = """
    func.func @main(%a: f32) -> f32 {
      %small = arith.truncf %a : f32 to f8E4M3FN
      %sum = arith.addf %small, %small : f8E4M3FN
      %r = arith.extf %sum : f8E4M3FN to f32
      return %r : f32
    }"""
    assert call(source, 1.3) == 2.5


@pytest.mark.parametrize("name", ["tanh", "erf", "free"])
def test_an_entry_may_share_a_name_with_libc(name):
    source = f"""
    func.func @{name}(%a: f64, %n: index) -> (f64, tensor<?xf64>) {{
      %t = math.tanh %a : f64
      %e = math.erf %t : f64
      %all = tensor.splat %e[%n] : tensor<?xf64>
      return %e, %all : f64, tensor<?xf64>
    }}"""
    assert_allclose(call(source, 100, 2, outputs=2)[1], [0.8427007929497149] * 2)


@pytest.mark.parametrize(
    ("source", "target", "values"),
    [
        ("ui8", "f32", [0, 127, 128, 255]),
        ("ui8", "i32", [0, 127, 128, 255]),
        ("ui16", "ui8", [0, 200, 256, 65535]),
        ("f32", "ui8", [-3, 2.5, 200.6, 1e9]),
    ],
)
def test_tosa_casts_of_unsigned_elements(source, target, values):
    types = {"ui8": "u1", "ui16": "u2", "i32": "i4", "f32": "f4"}
    program = f"""
    func.func @main(%a: tensor<?x{source}>) -> tensor<2x2x{target}> {{
      %c = tosa.cast %a : (tensor<?x{source}>) -> tensor<?x{target}>
      %s = tosa.const_shape {{values = dense<2> : tensor<2xindex>}} : () -> !tosa.shape<2>
      %r = tosa.reshape %c, %s : (tensor<?x{target}>, !tosa.shape<2>) -> tensor<2x2x{target}>
      return %r : tensor<2x2x{target}>
    }}"""
    a = np.array(values, types[source])
    want = np.rint(a).clip(0, 255) if source == "f32" else a
    assert_array_equal(call(program, a), want.astype(types[target]).reshape(2, 2), strict=True)


def test_tosa_does_not_take_unsigned_elements_for_signed():
    source = """
    !t = tensor<4xui8>
    func.func @main(%a: !t, %b: !t) -> tensor<4xi1> {
      %r = tosa.greater %a, %b : (!t, !t) -> tensor<4xi1>
      return %r : tensor<4xi1>
    }"""
    report = kernwright("run", input=source, status=1).stderr
    assert "<stdin>:4:12: error: tosa.greater cannot compute on unsigned" in report


def test_a_tile_goes_through_fast_memory():
    source = """
    !slow = memref<6x8xf32>
    !fast = memref<2x3xf32, 1>
    func.func @main(%a: !slow) {
      %tag = memref.alloc() : memref<1xi32>
      %tile = memref.alloc() : !fast
      %n = arith.constant 6 : index
      %row = arith.constant 8 : index
      %run = arith.constant 3 : index
      affine.dma_start %a[1, 2], %tile[0, 0], %tag[0], %n, %row, %run : !slow, !fast, memref<1xi32>
      affine.dma_wait %tag[0], %n : memref<1xi32>
      affine.dma_start %tile[0, 0], %a[4, 5], %tag[0], %n, %row, %run : !fast, !slow, memref<1xi32>
      affine.dma_wait %tag[0], %n : memref<1xi32>
      memref.dealloc %tile : !fast
      return
    }"""
    a = numbers(6, 8)
    got = call(source, a)
    a[4:, 5:] = a[1:3, 2:5]
    assert_array_equal(got, a)


def test_a_convolution_by_winograd():
    source = """
    !x = tensor<2x10x10x5xf32>
    !f = tensor<3x3x3x5xf32>
    !y = tensor<2x8x8x3xf32>
    func.func @main(%x: !x, %f: !f, %y: !y) -> !y {
      %r = linalg.conv_2d_nhwc_fhwc ins(%x, %f : !x, !f) outs(%y : !y) -> !y
      return %r : !y
    }
    module attributes {transform.with_named_sequence} {
      transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
        %c = transform.structured.match ops{["linalg.conv_2d_nhwc_fhwc"]} in %root
            : (!transform.any_op) -> !transform.any_op
        %w = transform.structured.winograd_conv2d %c {fmr = 1 : i32}
            : (!transform.any_op) -> !transform.any_op
        transform.yield
      }
    }"""
    x, f, y = numbers(2, 10, 10, 5), numbers(3, 3, 3, 5), numbers(2, 8, 8, 3)
    windows = np.lib.stride_tricks.sliding_window_view(x, (3, 3), (1, 2))
    assert_allclose(
        call(source, x, f, y), y + np.einsum("nhwcij,fijc->nhwf", windows, f), atol=1e-3
    )


def test_masks_and_scatters_of_several_dimensions():
    source = """
    !v = vector<2x4xf32>
    !mask = vector<2x4xi1>
    func.func @main(%a: memref<6x4xf32>, %flat: memref<8xf32>, %n: index) {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c2 = arith.constant 2 : index
      %some = vector.create_mask %c1, %n : !mask
      %most = vector.create_mask %c2, %n : !mask
      %rest = affine.vector_load %a[4, 0] : memref<6x4xf32>, !v
      %v = vector.maskedload %a[%c0, %c0], %some, %rest : memref<6x4xf32>, !mask, !v into !v
      vector.maskedstore %a[%c2, %c0], %most, %v : memref<6x4xf32>, !mask, !v
      %at = arith.constant dense<[[7, 6, 5, 4], [0, 1, 2, 3]]> : vector<2x4xindex>
      vector.scatter %flat[%c0][%at], %most, %v : memref<8xf32>, vector<2x4xindex>, !mask, !v
      return
    }"""
    a = numbers(6, 4)
    got, flat = call(source, a, np.zeros(8, "f4"), 3, outputs=2)
    a[2:4, :3] = a[[0, 5], :3]
    assert_array_equal(got, a)
    assert_array_equal(flat, [*a[5, :3], 0, 0, *a[0, 2::-1]])


def test_a_tensor_keeps_what_its_buffer_held():
    source = """
    !t = tensor<4xf32>
    func.func @main(%m: memref<4xf32>, %x: f32) -> !t {
      %t = bufferization.to_tensor %m : memref<4xf32> to !t
      linalg.fill ins(%x : f32) outs(%m : memref<4xf32>)
      %r = affine.for %i = 0 to 3 iter_args(%sum = %t) -> !t {
        %next = arith.addf %sum, %t : !t
        affine.yield %next : !t
      }
      return %r : !t
    }"""
    assert call(source, np.arange(4, dtype="f4"), 9).tolist() == [0, 4, 8, 12]


def test_an_atomic_update_of_a_float():
    source = """
    func.func @main(%m: memref<f32>, %x: f32) -> f32 {
      %old = memref.atomic_rmw mulf %x, %m[] : (f32, memref<f32>) -> f32
      %next = memref.generic_atomic_rmw %m[] : memref<f32> {
      ^bb0(%now: f32):
        %new = arith.subf %now, %x : f32
        memref.atomic_yield %new : f32
      }
      return %old : f32
    }"""
    assert call(source, 5, 3, outputs=2) == [5, 12]


def test_a_loop_over_a_sparse_matrix():
    source = """
    !a = tensor<8x8xf32, #sparse_tensor.encoding<{map = (i, j) -> (i : dense, j : compressed)}>>
    !x = tensor<8xf32>
    func.func @main(%dense: tensor<8x8xf32>, %x: !x) -> !x {
      %a = sparse_tensor.convert %dense : tensor<8x8xf32> to !a
      %zero = arith.constant dense<0.0> : !x
      %r = affine.for %i = 0 to 5 iter_args(%v = %x) -> !x {
        %next = linalg.matvec ins(%a, %v : !a, !x) outs(%zero : !x) -> !x
        affine.yield %next : !x
      }
      bufferization.dealloc_tensor %a : !a
      return %r : !x
    }"""
    a, x = np.triu(numbers(8, 8)), numbers(8)
    assert_allclose(call(source, a, x), np.linalg.matrix_power(a, 5) @ x, atol=1e-4)


def test_a_dynamic_tensor_against_itself():
    source = """
    func.func @main(%a: tensor<?xi8>) -> (tensor<?xi8>, tensor<?xi1>, tensor<?xi1>) {
      %x = arith.xori %a, %a : tensor<?xi8>
      %e = arith.cmpi sge, %a, %a : tensor<?xi8>
      %n = arith.cmpi ult, %a, %a : tensor<?xi8>
      return %x, %e, %n : tensor<?xi8>, tensor<?xi1>, tensor<?xi1>
    }"""
    assert_array_equal(call(source, np.int8([3, -4]), outputs=3), [[0, 0], [1, 1], [0, 0]])


@pytest.mark.parametrize("passes", ["canonicalize, cse", "lower-affine, convert-func-to-llvm"])
def test_the_default_lowering_finishes_what_passes_leave(passes):
    source = """
    func.func @main(%m: memref<4xf32>) {
      affine.for %i = 0 to 4 {
        %x = affine.load %m[%i] : memref<4xf32>
        %root = math.sqrt %x : f32
        affine.store %root, %m[%i] : memref<4xf32>
      }
      return
    }"""
    squares = np.float32([0, 1, 4, 9])
    assert_array_equal(call(source, squares, flags=["--passes", passes]), [0, 1, 2, 3])
