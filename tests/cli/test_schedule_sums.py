"""Sums of f16 and bf16 accumulate in f32, whatever else their operation does."""

import kernwright
import numpy as np
import pytest
from ml_dtypes import bfloat16

# What else the body does, which decides how it is scheduled, if at all.
BESIDES = {
    "a second sum": "%y = arith.addf %other, %x : T",
    "a maximum": "%y = arith.maximumf %other, %x : T",
    "a step that keeps its order": "%y = arith.subf %x, %other : T",
    "what no schedule takes": """%c = complex.create %x, %other : complex<T>
        %d = complex.add %c, %c : complex<T>
        %y = complex.re %d : complex<T>""",
}


def row_sums(shape, besides):
    whole, rows = f"tensor<{shape}xT>", "tensor<2xT>"
    return f"""func.func @main(%a: {whole}, %first: {rows}) -> ({rows}, {rows}) {{
      %r:2 = linalg.generic {{iterator_types = ["parallel", "reduction"], indexing_maps = [
          affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i)>, affine_map<(i, j) -> (i)>]}}
          ins(%a : {whole}) outs(%first, %first : {rows}, {rows}) {{
      ^bb0(%x: T, %other: T, %sum: T):
        {besides}
        %s = arith.addf %x, %sum : T
        linalg.yield %y, %s : T, T
      }} -> ({rows}, {rows})
      return %r#0, %r#1 : {rows}, {rows}
    }}"""


@pytest.mark.parametrize("besides", BESIDES)
@pytest.mark.parametrize(("element", "dtype"), [("f16", np.float16), ("bf16", bfloat16)])
@pytest.mark.parametrize(("shape", "length"), [("2x16", 16), ("2x?", 4096)])
def test_ones_are_not_lost_in_a_large_sum(besides, element, dtype, shape, length):
    source = row_sums(shape, BESIDES[besides]).replace("T", element)
    main = kernwright.compile(source, level=0).main
    _, sums = main(np.ones((2, length), dtype), np.full(2, 2048, dtype))
    assert sums.tolist() == [2048 + length] * 2
