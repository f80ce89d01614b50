"""Linalg as front ends write it is scheduled, and still means the same. The generator's family
`idioms` tries many more forms against the interpreter."""

import kernwright
import numpy as np
import pytest
from hlo_cases import element_of, numbers
from numpy.testing import assert_allclose, assert_array_equal


def generic(loops, inputs, output, body, extra=(), dynamic=False):
    """Each operand is an array and its subscripts. The body makes %y from %x0, %x1... and %old."""
    arrays = [array for array, _ in (*inputs, output)] + list(extra)
    types = [
        f"tensor<{''.join('?x' if dynamic else f'{n}x' for n in x.shape)}{element_of(x)}>"
        for x in arrays
    ]
    count = len(inputs)
    maps = ", ".join(f"affine_map<({', '.join(loops)}) -> ({at})>" for _, at in (*inputs, output))
    kinds = ", ".join('"parallel"' if loop in output[1] else '"reduction"' for loop in loops)
    names = [f"%x{i}" for i in range(count)] + ["%old"]
    ins = f"ins({', '.join(f'%a{i}' for i in range(count))} : {', '.join(types[:count])})"
    source = "".join(f"!t{i} = {t}\n" for i, t in enumerate(types))
    parameters = ", ".join(f"%a{i}: {t}" for i, t in enumerate(types))
    source += f"""func.func @f({parameters}) -> !t{count} {{
      %r = linalg.generic {{indexing_maps = [{maps}], iterator_types = [{kinds}]}}
          {ins * bool(count)} outs(%a{count} : !t{count}) {{
      ^bb0({", ".join(f"{n}: {element_of(x)}" for n, x in zip(names, arrays, strict=False))}):
        {body}
        linalg.yield %y : {element_of(output[0])}
      }} -> !t{count}
      return %r : !t{count}
    }}"""
    module = kernwright.compile(source)
    assert [str(remark) for remark in module.remarks if "plain loops" in str(remark)] == []
    return module.f(*arrays)


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize(
    ("subscripts", "index"),
    [
        ("i floordiv 6, i mod 6", lambda i: (i // 6, i % 6)),
        ("(i floordiv 2) mod 3, i floordiv 12", lambda i: (i // 2 % 3, i // 12)),
        ("(i + 5) mod 7, i ceildiv 8", lambda i: ((i + 5) % 7, -(-i // 8))),
    ],
)
def test_divided_indexes(subscripts, index, dynamic):
    x, out = numbers((20, 16)), np.zeros(120, "f4")
    body = "%y = arith.negf %x0 : f32"
    got = generic("i", [(x, subscripts)], (out, "i"), body, dynamic=dynamic)
    assert_array_equal(got, -x[index(np.arange(120))])


LOOKUP = """%row = arith.index_cast %x0 : i64 to index
    %zero = arith.constant 0 : i64
    %is_valid = arith.cmpi sge, %x0, %zero : i64
    cf.assert %is_valid, "the index is negative"
    %j = linalg.index 1 : index
    %y = tensor.extract %a2[%row, %j] : !t2"""


@pytest.mark.parametrize("dynamic", [False, True])
def test_an_assertion_in_a_body_fails_only_where_it_is_reached(dynamic):
    def look_up(ids, table):
        out = np.zeros((len(ids), table.shape[1]), "f4")
        return generic("ij", [(ids, "i")], (out, "i, j"), LOOKUP, [table], dynamic)

    ids, table = np.arange(30) % 7, numbers((7, 40))
    assert_array_equal(look_up(ids, table), table[ids])
    with pytest.raises(kernwright.Error, match="the index is negative") as failure:
        look_up(ids - 1, table)
    assert failure.value.line == 11
    assert look_up(ids - 1, table[:, :0]).shape == (30, 0)


def test_tensors_of_rank_0_in_a_body():
    body = """%t = tensor.from_elements %x0 : tensor<f32>
        %x = tensor.extract %t[] : tensor<f32>
        %y = arith.maximumf %old, %x : f32"""
    x = numbers((9, 50))
    assert_array_equal(generic("ij", [(x, "i, j")], (x[:, 0], "i"), body), x.max(1))


def test_complex_arithmetic():
    """On AVX-512, LLVM 22 needs a workaround for the last 4 columns of this transpose."""
    x, y = numbers((2, 4, 20), "c8")
    body = "%y = complex.mul %x0, %x1 : complex<f32>"
    got = generic("ij", [(x, "i, j"), (y, "i, j")], (np.zeros((20, 4), "c8"), "j, i"), body)
    assert_allclose(got, (x * y).T, 1e-6)


@pytest.mark.parametrize("kept", ["i, j", "j"])
def test_complex_sums_of_products(kept):
    x, y, start = numbers((30, 20), "c8"), numbers((20, 40), "c8"), numbers((30, 40), "c8")
    body = "%p = complex.mul %x0, %x1 : complex<f32>\n%y = complex.add %old, %p : complex<f32>"
    start, product = (start, x @ y) if "i" in kept else (start[0], (x @ y).sum(0))
    got = generic("ijk", [(x, "i, k"), (y, "k, j")], (start, kept), body)
    assert_allclose(got, start + product, 0, 2e-4)
