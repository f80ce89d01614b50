"""Sizes that a front end works out at run time are found to be equal, and lose no check."""

import kernwright
import numpy as np
import pytest

# Heads are split off with an inferred size, and then each row's first element is taken from it.
HEADS = """
#all = affine_map<(b, s, h, e) -> (b, s, h, e)>
!X = tensor<?x?x24xf32>
!H = tensor<?x?x3x8xf32>
func.func @main(%x: !X, %m: tensor<?x?xf32>) -> !H {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0 : i64
  %eight = arith.constant 8 : i64
  %width = arith.constant 24 : i64
  %b = tensor.dim %x, %c0 : !X
  %s = tensor.dim %x, %c1 : !X
  %bi = arith.index_cast %b : index to i64
  %si = arith.index_cast %s : index to i64
  %tokens = arith.muli %bi, %si : i64
  %all = arith.muli %tokens, %width : i64
  %rest = arith.muli %tokens, %eight : i64
  %inferred = arith.divsi %all, %rest : i64
  %negative = arith.cmpi slt, %bi, %zero : i64
  %batch = arith.select %negative, %inferred, %bi : i64
  %shape = tensor.from_elements %batch, %si, %inferred, %eight : tensor<4xi64>
  %heads = tensor.reshape %x(%shape) : (!X, tensor<4xi64>) -> !H
  %mb = tensor.dim %m, %c0 : tensor<?x?xf32>
  %ms = tensor.dim %m, %c1 : tensor<?x?xf32>
  %same = arith.cmpi eq, %ms, %s : index
  cf.assert %same, "the lengths differ"
  CHECK
  %e = tensor.empty(%b, %s) : !H
  %wide = linalg.generic {indexing_maps = [#all],
      iterator_types = ["parallel", "parallel", "parallel", "parallel"]} outs(%e : !H) {
  ^bb0(%out: f32):
    %i = linalg.index 0 : index
    %j = linalg.index 1 : index
    %one_batch = arith.cmpi eq, %mb, %c1 : index
    %one_token = arith.cmpi eq, %ms, %c1 : index
    %row = arith.select %one_batch, %c0, %i : index
    %column = arith.select %one_token, %c0, %j : index
    %v = tensor.extract %m[%row, %column] : tensor<?x?xf32>
    linalg.yield %v : f32
  } -> !H
  %r = linalg.sub ins(%heads, %wide : !H, !H) outs(%e : !H) -> !H
  return %r : !H
}"""
EQUAL = HEADS.replace("CHECK", '%ok = arith.cmpi eq, %b, %mb : index cf.assert %ok, "batches"')
UNKNOWN = HEADS.replace("CHECK", "")


def inputs(batch, length, mask):
    random = np.random.default_rng(0)
    return (random.standard_normal(shape, np.float32) for shape in ((batch, length, 24), mask))


def test_reshapes_and_broadcasts_become_those_of_static_sizes():
    code = kernwright.emit(EQUAL, "tensors").decode()
    assert "tensor.expand_shape" in code
    assert [name for name in ("tensor.reshape", "tensor.extract", "divsi") if name in code] == []


@pytest.mark.parametrize(
    ("source", "batch", "length", "mask_batch"),
    [(EQUAL, 3, 5, 3), (EQUAL, 1, 1, 1), (UNKNOWN, 3, 5, 1), (UNKNOWN, 3, 5, 3)],
)
def test_results(source, batch, length, mask_batch):
    x, mask = inputs(batch, length, (mask_batch, length))
    want = x.reshape(batch, length, 3, 8) - mask[..., None, None]
    np.testing.assert_array_equal(kernwright.compile(source).main(x, mask), want)


@pytest.mark.parametrize(
    ("source", "batch", "mask", "error"),
    [
        (EQUAL, 0, (0, 5), ":18:.*division by zero"),
        (EQUAL, 3, (3, 4), ":26:.*the lengths differ"),
        (EQUAL, 3, (1, 5), ":27:.*batches"),
        (UNKNOWN, 3, (2, 5), ":38:.*out of bounds"),
    ],
)
def test_failures_stay(source, batch, mask, error):
    with pytest.raises(kernwright.Error, match=error):
        kernwright.compile(source).main(*inputs(batch, 5, mask))
