"""Linalg on a Vulkan device, against the CPU and NumPy."""

import kernwright as kw
import numpy as np
import pytest
from conftest import ROOT
from vulkan_checks import (  # noqa: F401
    TYPES,
    assert_close,
    needs,
    on_device,
    random_array,
    tensor,
    validated,
)

# Each example's shapes, and how many launches fusion leaves of it.
EXAMPLES = {
    "chain": ([100_003, 100_003], 1),
    "conv2d": ([(1, 56, 56, 64), (3, 3, 64, 64)], 1),
    "layernorm": ([(512, 1024), 1024, 1024], 1),
    "matmul": ([(512, 512)] * 2, 1),
    "matmul500": ([(500, 500)] * 2, 1),
    "mlp": ([(64, 784), (784, 256), 256, (256, 10), 10], 2),
    "softmax": ([(512, 1024)], 1),
    "stencil": ([(512, 512)] * 2, 1),
}


def outcome(function, arguments):
    """The results and then the arguments, as a call leaves them."""
    results = function(*arguments)
    results = () if results is None else results if isinstance(results, tuple) else (results,)
    return [*results, *arguments]


@pytest.mark.parametrize("name", EXAMPLES)
def test_examples_agree_with_the_cpu(name):
    source, (shapes, launches) = ROOT / f"examples/{name}.mlir", EXAMPLES[name]
    before = kw.device.usage().launches
    got, want = (
        outcome(module[name], [random_array(shape, seed=i) for i, shape in enumerate(shapes)])
        for module in (on_device(source), kw.compile(source))
    )
    for x, y in zip(got, want, strict=True):
        assert_close(x, y)
    assert kw.device.usage().launches - before == launches


def one_op(op, inputs, result, after=None):
    """A function whose last argument is the operation's destination."""
    parameters = ", ".join(f"%a{i}: {type_}" for i, type_ in enumerate([*inputs, result]))
    operands = ", ".join(f"%a{i}" for i in range(len(inputs)))
    return f"""func.func @f({parameters}) -> {result} {{
      %r = {op} ins({operands} : {", ".join(inputs)}) outs(%a{len(inputs)} : {result})
           {after or "-> " + result}
      return %r : {result}
    }}"""


@pytest.mark.parametrize(
    ("element", "sizes"),
    [
        (
            "f32",
            [(1800, 1790, 17), (7000, 60, 16), (20, 300, 33), (5, 7, 0), (0, 3, 3), (33, 65, 100)],
        ),
        ("f64", [(130, 129, 9), (33, 65, 40), (9, 9, 33)]),
        ("f16", [(33, 65, 8)]),
        ("i8", [(33, 65, 40)]),
    ],
)
@needs("element")
def test_products_of_any_size_in_each_tiling(element, sizes):
    matrix = tensor("??", element)
    product = on_device(one_op("linalg.matmul", [matrix] * 2, matrix)).f
    for m, n, k in sizes:
        a, b, c = (random_array(shape, TYPES[element]) for shape in ((m, k), (k, n), (m, n)))
        assert_close(product(a, b, c), a @ b + c, {"f16": 4e-3, "f32": 1e-5}.get(element, 1e-13))


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize(
    ("shape", "axes"),
    [((1_000_003,), (0,)), ((3, 200_001), (1,)), ((50_001, 40), (0,)), ((9, 5000, 7), (0, 2))],
)
def test_long_reductions_count_each_term_once(shape, axes, dynamic):
    kept = [size for axis, size in enumerate(shape) if axis not in axes]
    declared = ["?" if dynamic and axis in axes else size for axis, size in enumerate(shape)]
    source = one_op(
        "linalg.reduce { arith.addi }",
        [tensor(declared, "i32")],
        tensor(kept, "i32"),
        f"dimensions = {list(axes)}",
    )
    x, start = random_array(shape, np.int32), np.array(random_array(kept, np.int32))
    np.testing.assert_array_equal(on_device(source).f(x, start), x.sum(axes) + start)


@pytest.mark.parametrize(
    ("declared", "shape", "axis"),
    [
        ("??", (37, 3001), 1),
        ((5, 9000), (5, 9000), 1),
        ((2, 70_000), (2, 70_000), 1),
        ((100, 77), (100, 77), 0),
        ((1000, 10), (1000, 10), 1),
    ],
)
def test_softmax_of_any_shape(declared, shape, axis):
    array = tensor(declared)
    x = random_array(shape) * 50
    grown = np.exp(x.astype(float) - x.max(axis, keepdims=True))
    got = on_device(one_op(f"linalg.softmax dimension({axis})", [array], array)).f(x, x)
    assert_close(got, grown / grown.sum(axis, keepdims=True))


@pytest.mark.parametrize("axes", [(1,), (1, 2), (1, 2, 3)])
def test_a_reduction_whose_sizes_are_all_dynamic(axes):
    x = random_array((1, 256, 33, 8), np.int32)
    types = [tensor("????", "i32")], tensor("?" * (4 - len(axes)), "i32")
    source = one_op("linalg.reduce { arith.addi }", *types, f"dimensions = {list(axes)}")
    want = x.sum(axes, "i4")
    np.testing.assert_array_equal(on_device(source).f(x, np.zeros_like(want)), want)


def test_a_large_transpose():
    source = one_op("linalg.transpose", [tensor("??")], tensor("??"), "permutation = [1, 0]")
    x = random_array((301, 1000))
    np.testing.assert_array_equal(on_device(source).f(x, np.empty((1000, 301), "f4")), x.T)


ARGMAX = """func.func @f(%x: tensor<?xf32>, %v: tensor<f32>, %p: tensor<i64>) -> tensor<i64> {
  %r:2 = linalg.generic {iterator_types = ["reduction"], indexing_maps = [
      affine_map<(i) -> (i)>, affine_map<(i) -> ()>, affine_map<(i) -> ()>]}
      ins(%x : tensor<?xf32>) outs(%v, %p : tensor<f32>, tensor<i64>) {
  ^bb0(%e: f32, %best: f32, %at: i64):
    %i = linalg.index 0 : index
    %here = arith.index_cast %i : index to i64
    %better = arith.cmpf ogt, %e, %best : f32
    %0 = arith.select %better, %e, %best : f32
    %1 = arith.select %better, %here, %at : i64
    linalg.yield %0, %1 : f32, i64
  } -> (tensor<f32>, tensor<i64>)
  return %r#1 : tensor<i64>
}"""


def test_a_reduction_that_cannot_be_reordered_is_right_at_any_length():
    argmax, start = on_device(ARGMAX).f, (np.array(-9, "f4"), np.array(0))
    x = np.round(random_array(100_000), 2)
    assert argmax(x, *start) == x.argmax()
    assert argmax(np.arange(1_000_000, dtype="f4"), *start) == 999_999


@needs("bf16")
def test_bf16_arrays_in_a_product():
    narrow = tensor((40, 40), "bf16")
    source = f"""func.func @f(%x: {tensor((40, 40))}) -> {tensor((40, 40))} {{
      %a = arith.truncf %x : {tensor((40, 40))} to {narrow}
      %b = linalg.matmul ins(%a, %a : {narrow}, {narrow}) outs(%a : {narrow}) -> {narrow}
      %c = linalg.matmul ins(%b, %a : {narrow}, {narrow}) outs(%x : {tensor((40, 40))})
           -> {tensor((40, 40))}
      return %c : {tensor((40, 40))}
    }}"""
    x = np.sign(random_array((40, 40)))
    np.testing.assert_array_equal(on_device(source).f(x), (x @ x + x) @ x + x)
