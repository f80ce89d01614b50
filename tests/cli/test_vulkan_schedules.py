"""What kernels do for a real GPU: subgroups, quads, cooperative matrices and split sums.

Products are of small whole numbers, whose sums are exact in any order."""

import pickle
import re
from pathlib import Path

import kernwright as kw
import numpy as np
import pytest
from conftest import BUILD, run
from vulkan_checks import (  # noqa: F401
    TYPES,
    needs,
    on_device,
    random_array,
    tensor,
    validated,
)


def generic(equation, types, body, outputs=1):
    """A function of one operation, written as for einsum. Its last arguments are destinations.
    The body has the elements %x0, %x1... and defines %y0, %y1..."""
    operands = equation.replace("->", ",").split(",")
    dims = sorted(set("".join(operands)))
    maps = [f"affine_map<({', '.join(dims)}) -> ({', '.join(each)})>" for each in operands]
    kinds = ['"parallel"' if dim in operands[-1] else '"reduction"' for dim in dims]
    elements = [re.search(r"(b?f|i)\d+(?=>)", type_)[0] for type_ in types]
    first = len(types) - outputs

    def listed(pattern, items, start=0):
        return ", ".join(pattern.format(i=i, item=item) for i, item in enumerate(items, start))

    ins, outs = types[:first], types[first:]
    return f"""func.func @f({listed("%a{i}: {item}", types)}) -> ({", ".join(outs)}) {{
      %r:{outputs} = linalg.generic {{indexing_maps = [{", ".join(maps)}],
                                      iterator_types = [{", ".join(kinds)}]}}
          ins({listed("%a{i}", ins)} : {", ".join(ins)})
          outs({listed("%a{i}", outs, first)} : {", ".join(outs)}) {{
      ^bb0({listed("%x{i}: {item}", elements)}):
        {body}
        linalg.yield {listed("%y{i}", outs)} : {", ".join(elements[first:])}
      }} -> ({", ".join(outs)})
      return {listed("%r#{i}", outs)} : {", ".join(outs)}
    }}"""


def whole_numbers(shape, element="f32", seed=0):
    return np.array(np.random.default_rng(seed).integers(-4, 5, shape)).astype(TYPES[element])


def plan_of(source):
    return kw.emit(source, "plan", device="vulkan").decode()


def assert_same(got, want):
    """Down to the sign of zero."""
    for x, y in zip(*(v if isinstance(v, tuple) else (v,) for v in (got, want)), strict=True):
        wide = [np.asarray(each).astype(np.float64) for each in (x, y)]
        np.testing.assert_array_equal(*wide)
        assert (np.isnan(wide[0]) | (np.signbit(wide[0]) == np.signbit(wide[1]))).all()


def reduction(operation, element, shape, axis=1):
    types = [tensor(shape, element), tensor([shape[1 - axis]], element)]
    body = f"%y0 = arith.{operation} %x1, %x0 : {element}"
    return generic("ij->" + "ji"[axis], types, body)


def test_sums_of_rows_of_any_length():
    source = reduction("addf", "f32", "??")
    assert b"GroupNonUniformShuffleXor" in kw.emit(source, "spirv", device="vulkan")
    total = on_device(source).f
    for columns in (0, 1, 7, 64, 65, 200, 300, 1000, 1028, 2048, 5001):
        x, start = whole_numbers((37, columns)), whole_numbers(37)
        np.testing.assert_array_equal(total(x, start), x.sum(1) + start)


@pytest.mark.parametrize(("shape", "axis"), [((3, 70_001), 1), ((4_000_000, 2), 0)])
def test_few_long_rows_of_dynamic_sizes_are_split(shape, axis):
    total = on_device(reduction("addi", "i32", "??", axis)).f
    x, start = whole_numbers(shape, "i32"), whole_numbers(shape[1 - axis], "i32")
    before = kw.device.usage().launches
    np.testing.assert_array_equal(total(x, start), x.sum(axis) + start)
    assert kw.device.usage().launches - before == 2


@pytest.mark.parametrize(
    ("operation", "element", "shape", "axis"),
    [
        ("addi", "i32", (70, 100), 1),
        ("addf", "f32", (500, 12), 0),
        ("addf", "f32", (300, 70), 0),
        ("addi", "i8", (9, 520), 1),
        ("xori", "i1", (9, 99), 1),
        ("minsi", "i64", (9, 1100), 1),
        ("addf", "f64", (9, 260), 1),
        ("maximumf", "f16", (9, 132), 1),
        ("minimumf", "bf16", (9, 132), 1),
    ],
)
@needs("element")
def test_lanes_join_values_of_every_type(operation, element, shape, axis):
    source = reduction(operation, element, shape, axis)
    arguments = whole_numbers(shape, element), whole_numbers(shape[1 - axis], element, 1)
    assert_same(on_device(source).f(*arguments), kw.compile(source, interpret=True).f(*arguments))


def awkward_rows(columns):
    """Ties, zeros of both signs, infinities and NaNs, early and late; and their starts."""
    random = np.random.default_rng(columns)
    pools = [[1, 2, 3], [-0.0, 0.0], [-0.0], [-1, -0.0, 0.0], [1, -0.0, 0.0], [-np.inf], [np.nan]]
    x = np.array([random.choice(pool, columns) for pool in [*pools, *[range(-99, 99)] * 7]], "f4")
    x[7, 0] = x[8, -1] = x[9, columns // 2] = x[10, 3] = x[10, -9] = np.nan
    start = np.full(len(x), -np.inf, "f4")
    start[[4, 11, 12]] = np.inf, np.nan, 1000
    return x, start


@pytest.mark.parametrize("operation", ["maximumf", "minimumf", "maxnumf"])
def test_extrema_keep_their_rules_for_nans_and_zeros(operation):
    source = reduction(operation, "f32", "??")
    ours, theirs = on_device(source).f, kw.compile(source, interpret=True).f
    for columns in (40, 1100):
        assert_same(ours(*awkward_rows(columns)), theirs(*awkward_rows(columns)))


def argmax(predicate, best, shape, element="f32"):
    types = [tensor(shape, element), tensor(shape[:1], element), tensor(shape[:1], "i32")]
    body = f"""%j = linalg.index 1 : index
      %here = arith.index_cast %j : index to i32
      %wins = arith.cmp{element[0]} {predicate}, %x0, %x1 : {element}
      %y0 = arith.{best} {"%wins, " * (best == "select")}%x0, %x1 : {element}
      %y1 = arith.select %wins, %here, %x2 : i32"""
    return generic("ij->i,i", types, body, outputs=2)


@pytest.mark.parametrize(
    ("predicate", "best", "shape"),
    [
        ("ogt", "maximumf", "??"),
        ("oge", "select", (14, 300)),
        ("ugt", "select", (14, 41)),
        ("olt", "minnumf", (14, 300)),
    ],
)
def test_an_argmax_is_shared_among_lanes_and_exact(predicate, best, shape):
    source = argmax(predicate, best, shape)
    assert "threads a row: 1\n" not in plan_of(source)
    x, start = awkward_rows(700 if shape == "??" else shape[1])
    arguments = x, -start if predicate == "olt" else start, np.full(len(x), -1, "i4")
    assert_same(on_device(source).f(*arguments), kw.compile(source, interpret=True).f(*arguments))


@pytest.mark.parametrize(("element", "predicate"), [("f32", "ogt"), ("i32", "sgt")])
def test_an_argmax_is_split_among_workgroups(element, predicate):
    source = argmax(predicate, "select", (2, 50_000), element)
    assert "workgroups a row: 1\n" not in plan_of(source)
    x = np.round(random_array((2, 50_000)) * 5000).astype(TYPES[element])
    best, place = on_device(source).f(x, x[:, 0].copy(), np.zeros(2, "i4"))
    assert_same((best, place), (x.max(1), x.argmax(1)))


def test_a_row_is_overwritten_by_what_its_argmax_found():
    maps = ["affine_map<(i, j) -> (i)>", "affine_map<(i, j) -> (i, j)>"]
    source = f"""func.func @f(%x: memref<9x900xi32>, %best: memref<9xi32>, %at: memref<9xi32>) {{
      linalg.generic {{indexing_maps = [{maps[1]}, {maps[0]}, {maps[0]}],
                       iterator_types = ["parallel", "reduction"]}}
          ins(%x : memref<9x900xi32>) outs(%best, %at : memref<9xi32>, memref<9xi32>) {{
      ^bb0(%e: i32, %b: i32, %a: i32):
        %j = linalg.index 1 : index
        %here = arith.index_cast %j : index to i32
        %wins = arith.cmpi sgt, %e, %b : i32
        %0 = arith.select %wins, %e, %b : i32
        %1 = arith.select %wins, %here, %a : i32
        linalg.yield %0, %1 : i32, i32
      }}
      linalg.generic {{indexing_maps = [{maps[0]}, {maps[1]}],
                       iterator_types = ["parallel", "parallel"]}}
          ins(%best : memref<9xi32>) outs(%x : memref<9x900xi32>) {{
      ^bb0(%b: i32, %e: i32):
        %0 = arith.subi %e, %b : i32
        linalg.yield %0 : i32
      }}
      return
    }}"""
    x, best, at = random_array((9, 900), np.int32), np.full(9, -200, "i4"), np.zeros(9, "i4")
    want = x - x.max(1, keepdims=True), x.argmax(1)
    on_device(source).f(x, best, at)
    assert_same((x, at), want)


def product(equation, shapes, half="f32", sums="f32"):
    types = [tensor(shape, type_) for shape, type_ in zip(shapes, (half, half, sums), strict=True)]
    body = f"%p = arith.mulf %x0, %x1 : {sums}"
    if half != sums:
        body = f"""%l = arith.extf %x0 : {half} to {sums}
          %r = arith.extf %x1 : {half} to {sums}
          %p = arith.mulf %l, %r : {sums}"""
    return generic(equation, types, f"{body}\n%y0 = arith.addf %x2, %p : {sums}")


def check_product(function, equation, sizes, half="f32", sums="f32"):
    shapes = [[sizes[dim] for dim in each] for each in equation.replace("->", ",").split(",")]
    a, b, c = map(whole_numbers, shapes, (half, half, sums), range(3))
    want = np.einsum(equation, a.astype("f4"), b.astype("f4"), optimize=True) + c.astype("f4")
    np.testing.assert_array_equal(function(a, b, c).astype("f4"), want.astype(c.dtype).astype("f4"))


@pytest.mark.parametrize(
    ("equation", "sizes", "half", "sums", "plan"),
    [
        ("ik,jk->ij", {"i": 33, "j": 21, "k": 45}, "f16", "f32", "cooperative"),
        ("bki,bkj->bij", {"b": 3, "i": 20, "j": 72, "k": 9}, "bf16", "f32", "cooperative"),
        ("ik,kj->ij", {"i": 20, "j": 24, "k": 500}, "f16", "f32", "split 3 ways, as coop"),
        ("ki,jk->ij", {"i": 30, "j": 27, "k": 1001}, "f32", "f32", "split 7 ways"),
    ],
)
@needs("half")
def test_products_of_static_sizes(equation, sizes, half, sums, plan):
    shapes = [[sizes[dim] for dim in each] for each in equation.replace("->", ",").split(",")]
    source = product(equation, shapes, half, sums)
    assert plan in plan_of(source)
    check_product(on_device(source).f, equation, sizes, half, sums)


@needs("f16")
def test_products_of_halves_of_any_size():
    function = on_device(product("bik,bkj->bij", ["???"] * 3, "f16")).f
    for sizes in ((1, 70, 36, 40), (2, 9, 67, 35), (1, 5, 5, 0), (96, 66, 68, 4)):
        check_product(function, "bik,bkj->bij", dict(zip("bijk", sizes, strict=True)), "f16")


@needs("f16")
def test_the_same_code_takes_matrices_only_where_the_device_has_them():
    source = product("ik,kj->ij", [(64, 64)] * 3, "f16", "f16")
    listing = kw.emit(source, "spirv", device="vulkan").decode()
    kernels = listing.split("spirv.module")[1:]
    assert ["CooperativeMatrixMulAdd" in kernel for kernel in kernels] == [True, False, False]
    copy = pickle.loads(pickle.dumps(on_device(source)))
    check_product(copy.f, "ik,kj->ij", dict.fromkeys("ijk", 64), "f16", "f16")


def test_a_device_without_subgroups_runs_the_same_code(monkeypatch):
    monkeypatch.setenv("KERNWRIGHT_VULKAN_DISABLE", "subgroups")
    x = whole_numbers((40, 1200))
    np.save("x.npy", x)
    np.save("start.npy", x[:, 0])
    Path("sum.mlir").write_text(reduction("addf", "f32", "??"))
    flags = ["--device", "vulkan", "--in", "x.npy", "--in", "start.npy", "--out", "y.npy"]
    run(BUILD / "bin/kernwright", "run", "sum.mlir", *flags)
    np.testing.assert_array_equal(np.load("y.npy"), x.sum(1) + x[:, 0])


SLICED = """func.func @f(%x: memref<?x?xf32>, %from: index, %n: index, %y: memref<?x?xf32>) {
  %c0 = arith.constant 0 : index
  %rows = memref.dim %x, %c0 : memref<?x?xf32>
  %part = memref.subview %x[0, %from] [%rows, %n] [1, 1]
      : memref<?x?xf32> to memref<?x?xf32, strided<[?, 1], offset: ?>>
  linalg.abs ins(%part : memref<?x?xf32, strided<[?, 1], offset: ?>>) outs(%y : memref<?x?xf32>)
  return
}"""


def test_quads_are_used_only_where_they_are_aligned():
    assert "in quads" in plan_of(SLICED)
    function = on_device(SLICED).f
    for width, start, count in ((64, 8, 40), (64, 3, 40), (64, 8, 41), (66, 8, 40)):
        x, y = random_array((50, width)), np.zeros((50, count), "f4")
        kept = kw.to_device(x)
        for array in (x, kept):
            function(array, start, count, y)
            np.testing.assert_array_equal(y, abs(x[:, start : start + count]))


def test_a_transpose_fused_with_arrays_of_both_layouts():
    shapes = [(3, 200, 131), (3, 131, 200), (3, 200, 131), (3, 131, 200)]
    body = "%s = arith.subi %x0, %x1 : i32\n%y0 = arith.muli %s, %x2 : i32"
    source = generic("bji,bij,bji->bij", [tensor(shape, "i32") for shape in shapes], body)
    assert "transposed squares" in plan_of(source)
    a, b, c, d = (random_array(shape, np.int32, seed) for seed, shape in enumerate(shapes))
    want = (a.swapaxes(1, 2) - b) * c.swapaxes(1, 2)
    np.testing.assert_array_equal(on_device(source).f(a, b, c, d), want)


@pytest.mark.parametrize(
    ("op", "image", "window", "result"),
    [
        ("conv_2d_nchw_fchw", (1, 5, 11, 11), (12, 5, 3, 3), (1, 12, 6, 6)),
        ("conv_2d_nhwc_hwcf", (2, 11, 11, 8), (3, 3, 8, 12), (2, 6, 6, 12)),
        ("pooling_nchw_max", (1, 5, 11, 11), (3, 3), (1, 5, 6, 6)),
    ],
)
def test_padding_takes_no_launch_of_its_own(op, image, window, result):
    margins = [int(size == 11) for size in image]
    padded = [size + 2 * margin for size, margin in zip(image, margins, strict=True)]
    x, w, y, p = map(tensor, (image, window, result, padded))
    source = f"""func.func @f(%x: {x}, %w: {w}, %y: {y}) -> {y} {{
      %two = arith.constant 2.0 : f32
      %p = tensor.pad %x low{margins} high{margins} {{
      ^bb0(%i: index, %j: index, %k: index, %l: index):
        tensor.yield %two : f32
      }} : {x} to {p}
      %r = linalg.{op} {{strides = dense<2> : vector<2xi64>}}
          ins(%p, %w : {p}, {w}) outs(%y : {y}) -> {y}
      return %r : {y}
    }}"""
    arguments = [whole_numbers(shape, seed=i) for i, shape in enumerate((image, window, result))]
    before = kw.device.usage().launches
    got = on_device(source).f(*arguments)
    assert kw.device.usage().launches - before == 1
    np.testing.assert_array_equal(got, kw.compile(source, interpret=True).f(*arguments))


def test_work_too_long_for_the_software_devices_loops_still_runs():
    body = """%three = arith.constant 3 : i32
      %more = arith.muli %x1, %three : i32
      %y0 = arith.addi %more, %x0 : i32"""
    in_order = generic("i->", [tensor("?", "i32"), tensor("", "i32")], body)
    arguments = random_array(700_000, np.int32), np.array(1, "i4")
    assert on_device(in_order).f(*arguments) == kw.compile(in_order).f(*arguments)

    long_product = on_device(product("ik,kj->ij", [(4, "?"), ("?", 9), (4, 9)])).f
    for k in (119_000, 400_000):  # just short enough for the device, and too long
        check_product(long_product, "ik,kj->ij", {"i": 4, "j": 9, "k": k})

    array, x = tensor("??"), np.zeros((1 << 21, 2), "f4")
    softmax = f"""func.func @f(%x: {array}) -> {array} {{
      %y = linalg.softmax dimension(0) ins(%x : {array}) outs(%x : {array}) -> {array}
      return %y : {array}
    }}"""
    x[: 1 << 20, 1] = -np.inf
    np.testing.assert_array_equal(on_device(softmax).f(x), np.exp(x) / [1 << 21, 1 << 20])
