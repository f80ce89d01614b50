"""Linalg on sparse tensors gives what it gives on dense ones, whether or not it skips zeros."""

import kernwright as library
import numpy as np
import pytest
from conftest import call, kernwright

KERNEL = """
#csr = #sparse_tensor.encoding<{{map = (i, j) -> (i : dense, j : compressed)}}>
!d = tensor<4x4xf32>
!s = tensor<4x4xf32, #csr>
#ij = affine_map<(i, j) -> (i, j)>
#i = affine_map<(i, j) -> (i)>
func.func @main(%x: !d, %y: !d, %z: tensor<4xf32>) -> {result} {{
  %zero = arith.constant 0.0 : f32
  %sx = sparse_tensor.convert %x : !d to !s
  %sy = sparse_tensor.convert %y : !d to !s
  %empty = tensor.empty() : !s
  %r = linalg.generic {{indexing_maps = [#ij, #ij, {map}], iterator_types = ["parallel", "{loop}"]}}
      ins(%sx, %sy : !s, !s) outs({output} : {type}) {{
  ^bb0(%a: f32, %b: f32, %old: f32):
    {body}
    linalg.yield %v : f32
  }} -> {type}
  %dense = sparse_tensor.convert %r : {type} to {result}
  return %dense : {result}
}}"""
OUTPUTS = {
    "dense": {"output": "%y", "type": "!d", "result": "!d", "map": "#ij", "loop": "parallel"},
    "sparse": {"output": "%empty", "type": "!s", "result": "!d", "map": "#ij", "loop": "parallel"},
    "shared": {"output": "%sy", "type": "!s", "result": "!d", "map": "#ij", "loop": "parallel"},
    "rows": {
        "output": "%z",
        "type": "tensor<4xf32>",
        "result": "tensor<4xf32>",
        "map": "#i",
        "loop": "reduction",
    },
}
X = np.float32([[4, 0, -9, 1], [0, 0, 0, 0], [-2, -3, -1, -5], [0, 7, 0, 0]])
Y = np.float32([[2, 0, 0, 1], [0, 5, 0, 0], [0, 0, 3, 0], [6, -1, 0, 0]])
Z = np.float32([1, -2, -8, 3])
EQUAL = "%c = arith.cmpf oeq, %a, %b : f32\n%v = arith.uitofp %c : i1 to f32"
DOT = "%p = arith.mulf %a, %b : f32\n%v = arith.addf %old, %p : f32"
CASES = [
    ("dense", "%v = arith.mulf %a, %b : f32", X * Y, False),
    ("sparse", "%v = arith.addf %a, %b : f32", X + Y, False),
    ("sparse", DOT, X * Y, False),
    ("rows", DOT, Z + (X * Y).sum(1), False),
    ("dense", "%v = arith.mulf %a, %old : f32", X * Y, True),
    ("dense", "%v = math.cos %a : f32", np.cos(X), True),
    ("dense", EQUAL, X == Y, True),
    ("sparse", EQUAL, X == Y, True),
    ("sparse", "%v = arith.minimumf %a, %b : f32", np.minimum(X, Y), True),
    ("shared", "%v = arith.subf %a, %old : f32", X - Y, True),
    ("rows", "%v = arith.maximumf %a, %old : f32", np.maximum(Z, X.max(1)), True),
    ("rows", "%v = arith.mulf %a, %old : f32", Z * X.prod(1), True),
    ("rows", "%v = arith.addf %a, %b : f32", (X + Y)[:, -1], True),
]


@pytest.mark.parametrize(("output", "body", "want", "is_dense"), CASES, ids=range(len(CASES)))
def test_a_sparse_operation_agrees_with_numpy(output, body, want, is_dense):
    source = KERNEL.format(body=body, **OUTPUTS[output])
    np.testing.assert_allclose(call(source, X, Y, Z), want, rtol=1e-6)
    remarks = kernwright("run", "kernel.mlir", *["--in=random"] * 3, "--remarks").stderr
    assert ("dense copies" in remarks) == is_dense


def test_a_sparse_argument_is_not_written():
    source = """
    #s = #sparse_tensor.encoding<{map = (i) -> (i : compressed)}>
    !s = tensor<4xf32, #s>
    func.func @main(%s: !s) -> (tensor<4xf32>, tensor<4xf32>) {
      %r = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>], iterator_types = ["parallel"]}
          outs(%s : !s) {
      ^bb0(%old: f32):
        %v = arith.mulf %old, %old : f32
        linalg.yield %v : f32
      } -> !s
      %p = sparse_tensor.convert %r : !s to tensor<4xf32>
      %q = sparse_tensor.convert %s : !s to tensor<4xf32>
      return %p, %q : tensor<4xf32>, tensor<4xf32>
    }"""
    got = call(source, np.int64([0, 2]), np.int64([1, 3]), np.float32([5, 7]), outputs=2)
    np.testing.assert_array_equal(got, [[0, 25, 0, 49], [0, 5, 0, 7]])


def test_coordinate_lists_are_passed_entry_by_entry():
    source = """
    #coo = #sparse_tensor.encoding<{map = (i, j) -> (i : compressed(nonunique), j : singleton)}>
    !s = tensor<2x3xf32, #coo>
    func.func @main(%s: !s) -> (tensor<2x3xf32>, !s) {
      %d = sparse_tensor.convert %s : !s to tensor<2x3xf32>
      %twice = arith.addf %d, %d : tensor<2x3xf32>
      %r = sparse_tensor.convert %twice : tensor<2x3xf32> to !s
      return %d, %r : tensor<2x3xf32>, !s
    }"""
    got = call(source, np.int64([0, 2]), np.int64([0, 2, 1, 0]), np.float32([5, 7]), outputs=4)
    assert [array.tolist() for array in got] == [
        [[0, 0, 5], [7, 0, 0]],
        [0, 2],
        [0, 2, 1, 0],
        [10, 14],
    ]


ENCODINGS = {
    "csr": "i : dense, j : compressed",
    "csc": "j : dense, i : compressed",
    "blocks": "i floordiv 2 : dense, j floordiv 2 : compressed, i mod 2 : dense, j mod 2 : dense",
}
# Each has %a and %b, which are %x and %y made sparse, and gives %r.
USES = {
    "sum into a tensor that is used again": """
    %p = linalg.matmul ins(%a, %y : !s, !d) outs(%b : !s) -> !s
    %r = arith.mulf %p, %b : !s""",
    "arithmetic": """
    %p = arith.addf %a, %b : !s
    %r = arith.mulf %p, %a : !s""",
    "element": """
    %v = tensor.extract %a[%c1, %c1] : !s
    %r = tensor.insert %v into %b[%c1, %c0] : !s""",
    "select": """
    %v = tensor.extract %y[%c0, %c0] : !d
    %c = arith.cmpf ogt, %v, %one : f32
    %r = arith.select %c, %a, %b : !s""",
    "slice and pad": """
    %p = tensor.extract_slice %a[0, 1] [3, 3] [1, 1] : !s to tensor<3x3xf32>
    %q = tensor.insert_slice %p into %b[1, 0] [3, 3] [1, 1] : tensor<3x3xf32> into !s
    %wide = tensor.pad %q low[1, 0] high[0, 0] {
    ^bb0(%i: index, %j: index):
      tensor.yield %one : f32
    } : !s to tensor<5x4xf32>
    %top = tensor.extract_slice %wide[0, 0] [4, 4] [1, 1] : tensor<5x4xf32> to !d
    %r = sparse_tensor.convert %top : !d to !s""",
    "input that gives only the size": """
    %empty = tensor.empty() : !s
    %r = linalg.generic {
        indexing_maps = [affine_map<(i, k, j) -> (i, k)>, affine_map<(i, k, j) -> (i, j)>],
        iterator_types = ["parallel", "reduction", "parallel"]} ins(%a : !s) outs(%empty : !s) {
    ^bb0(%unused: f32, %old: f32):
      %new = arith.addf %old, %one : f32
      linalg.yield %new : f32
    } -> !s""",
    "loop over a tensor that is used again": """
    %p = scf.for %i = %c0 to %n step %c1 iter_args(%s = %a) -> !s {
      %next = arith.addf %s, %a : !s
      scf.yield %next : !s
    }
    %r = arith.mulf %p, %a : !s""",
}


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("name", USES)
def test_a_sparse_tensor_is_a_value(name, encoding):
    source = f"""
    !d = tensor<4x4xf32>
    !s = tensor<4x4xf32, #sparse_tensor.encoding<{{map = (i, j) -> ({ENCODINGS[encoding]})}}>>
    func.func @main(%x: !d, %y: !d, %n: index) -> !d {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %one = arith.constant 1.0 : f32
      %a = sparse_tensor.convert %x : !d to !s
      %b = sparse_tensor.convert %y : !d to !s
      {USES[name]}
      %dense = sparse_tensor.convert %r : !s to !d
      return %dense : !d
    }}"""
    want = library.compile(source, interpret=True).main(X, Y, 2)
    np.testing.assert_array_equal(library.compile(source, level=0).main(X, Y, 2), want)
