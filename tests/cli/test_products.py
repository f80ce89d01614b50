"""Matrix products against NumPy: their blocks, packed weights and narrow elements."""

import pickle
import re
import sys
from pathlib import Path

import kernwright
import numpy as np
import pytest
from conftest import BUILD, ROOT, run
from ml_dtypes import bfloat16

sys.path.append(str(ROOT))
from bench.kernels.program import Program

RANDOM = np.random.default_rng(0)
DTYPES = {"i8": np.int8, "u8": np.uint8, "f16": np.float16, "bf16": bfloat16}
FEATURES = run(BUILD / "bin/kernwright", "target", "features", "native").stdout.split()

# Each takes away the best instructions for narrow products that the one before has.
TARGETS = ["native"] + [
    f"-mcpu=native -mattr={without}"
    for feature, without in [
        ("amx-tile", "-amx-tile"),
        ("avx512vnni", "-amx-tile,-avx512f"),
        ("avxvnni", "-amx-tile,-avx512f,-avxvnni"),
    ]
    if feature in FEATURES
]


def constants_of(source):
    return re.findall(r"memref.get_global @([\w.]+)", kernwright.emit(source, "buffers").decode())


def narrow_product(left, right, sizes=("?", "?", "?"), weights=None):
    """c += a @ b on tensors, in 32 bits. `b` is the constant `weights` if there are any."""
    (m, k, n), kind = sizes, "f" if "f" in left else "i"
    x, y = left.replace("u", "i"), right.replace("u", "i")
    a, b, c = f"tensor<{m}x{k}x{x}>", f"tensor<{k}x{n}x{y}>", f"tensor<{m}x{n}x{kind}32>"
    widen = {"i8": "extsi", "u8": "extui"}.get
    maps = ", ".join(f"affine_map<(m, n, k) -> ({used})>" for used in ("m, k", "k, n", "m, n"))
    head = f"%b: {b}, %c: {c}) -> {c} {{"
    if weights is not None:
        digits = weights.tobytes().hex()
        head = f'%c: {c}) -> {c} {{\n%b = arith.constant dense<"0x{digits}"> : {b}'
    return f"""func.func @main(%a: {a}, {head}
      %d = linalg.generic {{indexing_maps = [{maps}],
                            iterator_types = ["parallel", "parallel", "reduction"]}}
          ins(%a, %b : {a}, {b}) outs(%c : {c}) {{
      ^bb0(%x: {x}, %y: {y}, %sum: {kind}32):
        %u = arith.{widen(left, "extf")} %x : {x} to {kind}32
        %v = arith.{widen(right, "extf")} %y : {y} to {kind}32
        %p = arith.mul{kind} %u, %v : {kind}32
        %s = arith.add{kind} %sum, %p : {kind}32
        linalg.yield %s : {kind}32
      }} -> {c}
      return %d : {c}
    }}"""


def narrow_operands(left, right, m, k, n):
    """Arguments whose sums are exact in any order, and their result."""
    ranges = {"i8": (-128, 128), "u8": (0, 256), "f16": (-30, 31), "bf16": (-30, 31)}
    a, b = RANDOM.integers(*ranges[left], (m, k)), RANDOM.integers(*ranges[right], (k, n))
    c = RANDOM.integers(-9, 9, (m, n))
    x, y = a.astype(DTYPES[left]), b.astype(DTYPES[right])
    if "f" in left:
        return (x, y, c.astype(np.float32)), a @ b + c
    return (x.view(np.int8), y.view(np.int8), c.astype(np.int32)), a @ b + c


PAIRS = [("i8", "i8"), ("u8", "i8"), ("i8", "u8"), ("u8", "u8"), ("f16", "f16"), ("bf16", "bf16")]


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("pair", PAIRS, ids="-".join)
def test_narrow_factors(pair, target):
    product = kernwright.compile(narrow_product(*pair), target=target).main
    for sizes in (1, 1, 1), (5, 0, 3), (33, 65, 47), (70, 1301, 100), (17, 130, 1100):
        arguments, want = narrow_operands(*pair, *sizes)
        np.testing.assert_array_equal(product(*arguments), want)

    sizes = 45, 1101, 71
    (a, b, c), want = narrow_operands(*pair, *sizes)
    with_weights = kernwright.compile(narrow_product(*pair, sizes, b), target=target).main
    np.testing.assert_array_equal(with_weights(a, c), want)


@pytest.mark.parametrize("constant", [False, True])
@pytest.mark.parametrize(("left", "right"), [(-130, 100), (100, -130), (-70, -70), (0, -126)])
def test_bf16_products_keep_their_subnormals(left, right, constant):
    sizes = 70, 600, 90
    (a, b, c), _ = narrow_operands("bf16", "bf16", *sizes)
    a, b, c = a.astype("f8") % 2, b.astype("f8") % 3 - 1, 0 * c
    a[37], b[:, 66] = a[37] * 2.0**left, b[:, 66] * 2.0**right * 1.25
    a[37, ::2] *= 1.5
    with np.errstate(over="ignore"):
        want = (a @ b).astype(np.float32)
    a, b = a.astype(bfloat16), b.astype(bfloat16)
    source = narrow_product("bf16", "bf16", sizes, b if constant else None)
    got = kernwright.compile(source).main(*((a, c) if constant else (a, b, c)))
    assert want[37, 66] != 0
    np.testing.assert_array_equal(got, want)


def test_a_nan_spoils_only_its_own_sums():
    product = kernwright.compile(narrow_product("f16", "f16"), threads=1).main
    (a, b, c), _ = narrow_operands("f16", "f16", 40, 200, 40)
    assert np.isnan(product(a * np.nan, b * np.nan, c)).all()  # and leaves them in scratch memory
    arguments, want = narrow_operands("f16", "f16", 35, 131, 35)
    np.testing.assert_array_equal(product(*arguments), want)


@pytest.mark.parametrize("element", ["f16", "bf16"])
@pytest.mark.parametrize("rows", [1, 40])
def test_sums_of_halves_are_rounded_once(element, rows):
    p = Program()
    a, b = p.argument(rows, 5000, element=element), p.argument(5000, 50, element=element)
    source = p.text(p.matmul(a, b, element))
    a, b = (RANDOM.integers(4, size=tensor.shape) for tensor in (a, b))
    got = kernwright.compile(source).main(a.astype(DTYPES[element]), b.astype(DTYPES[element]))
    np.testing.assert_array_equal(got, (a @ b).astype(DTYPES[element]))


SMALL_SIGNAL_STACK = """
import ctypes, pickle, sys
stack = ctypes.create_string_buffer(8192)
words = (ctypes.c_size_t * 3)(ctypes.addressof(stack), 0, len(stack))
assert ctypes.CDLL(None).sigaltstack(words, None) == 0
import kernwright
for source, arguments, want in pickle.load(open(sys.argv[1], "rb")):
    assert (kernwright.compile(source).main(*arguments) == want).all()
"""


@pytest.mark.skipif("amx-tile" not in FEATURES, reason="this CPU has no AMX")
def test_products_do_without_amx_when_linux_refuses_it():
    cases = [(narrow_product(*pair), *narrow_operands(*pair, 45, 301, 71)) for pair in PAIRS]
    Path("cases").write_bytes(pickle.dumps(cases))
    run(sys.executable, "-c", SMALL_SIGNAL_STACK, "cases")


@pytest.mark.parametrize("as_resource", [False, True])
def test_constant_weights_are_packed_once(as_resource):
    weights = RANDOM.random((50, 700), np.float32)
    p, digits = Program(), weights.tobytes().hex()
    value = "dense_resource<w>" if as_resource else f'dense<"0x{digits}">'
    turned = p.generic("ij->ji", "", p.define(f"arith.constant {value} :", weights.shape))
    source = p.text(p.matmul(p.argument(33, 700), turned))
    if as_resource:
        source += f'{{-# dialect_resources: {{builtin: {{w: "0x04000000{digits}"}}}} #-}}'
    assert constants_of(source) == ["kw.made"]
    x = RANDOM.random((33, 700), np.float32)
    np.testing.assert_allclose(kernwright.compile(source).main(x), x @ weights.T, rtol=1e-5)


@pytest.mark.parametrize(("rows", "outer", "inner"), [(3, 40, 1031), (5, 3, 32)])
def test_a_product_at_the_border_between_schedules(rows, outer, inner):
    p = Program()
    x, y = p.argument(rows, outer, inner), p.argument(2, outer, inner)
    product = p.generic("mab,nab->mn", "mulf a b; addf out _", x, y, start=0)
    x, y = (RANDOM.random(tensor.shape, np.float32) for tensor in (x, y))
    got = kernwright.compile(p.text(p.each("negf a", product))).main(x, y)
    np.testing.assert_allclose(got, -np.einsum("mab,nab->mn", x, y, dtype="f8"), rtol=1e-4)


@pytest.mark.parametrize("right", ["k, n", "n, k"])
def test_a_dynamic_product_picks_its_way_as_it_runs(right):
    matrix = "tensor<?x?xf32>"
    maps = ", ".join(f"affine_map<(m, n, k) -> ({used})>" for used in ("m, k", right, "m, n"))
    source = f"""func.func @main(%a: {matrix}, %b: {matrix}, %c: {matrix}) -> {matrix} {{
      %d = linalg.matmul indexing_maps = [{maps}]
          ins(%a, %b : {matrix}, {matrix}) outs(%c : {matrix}) -> {matrix}
      %e = arith.negf %d : {matrix}
      return %e : {matrix}
    }}"""
    alone, shared = (kernwright.compile(source, threads=n).main for n in (1, 3))
    wide = [(rows, 1009, 701) for rows in (1, 3, 4, 50, 2111)]
    for m, k, n in [*wide, (301, 4501, 1), (301, 4501, 7), (1, 9001, 1), (0, 99, 2), (9, 99, 0)]:
        a, b, c = (RANDOM.integers(-3, 4, shape).astype("f4") for shape in [(m, k), (k, n), (m, n)])
        want, b = -(a @ b + c), b if right == "k, n" else b.T.copy()
        np.testing.assert_array_equal(alone(a, b, c), want)
        np.testing.assert_array_equal(shared(a / 7, b, c), alone(a / 7, b, c))


def test_quantized_weights_are_packed_with_their_zero_point():
    weights = RANDOM.integers(-128, 128, (1601, 45), np.int8)
    p = Program()
    constant = p.define(
        f'arith.constant dense<"0x{weights.tobytes().hex()}"> :', weights.shape, "i8"
    )
    x, zeros = p.argument(13, 1601, element="i8"), [p.constant(n, "i32") for n in (-7, 100)]
    start = p.full((13, 45), 0, "i32")
    operands = (
        f"ins({x.name}, {constant.name}, {', '.join(zeros)} : {x.type}, {constant.type}, i32, i32)"
    )
    text = f"linalg.quantized_matmul {operands} outs({start.name} : {start.type}) ->"
    source = p.text(p.define(text, start.shape, "i32"))
    assert constants_of(source) == ["kw.made"]
    x = RANDOM.integers(-128, 128, (13, 1601), np.int8)
    want = (x.astype(np.int32) + 7) @ (weights.astype(np.int32) - 100)
    np.testing.assert_array_equal(kernwright.compile(source).main(x), want)


@pytest.mark.parametrize("target", ["native", "-mcpu=native -vector-width=512"])
@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize(
    "sizes", [(1, 9, 131, 2), (3, 401, 257, 3), (1, 5, 70001, 4), (2, 0, 130, 7)]
)
def test_products_with_few_columns(sizes, dynamic, target):
    batch, rows, depth, columns = sizes
    m, k = ("?", "?") if dynamic else (rows, depth)
    a, b, c = (f"tensor<{batch}x{x}x{y}xf32>" for x, y in [(m, k), (k, columns), (m, columns)])
    source = f"""func.func @main(%a: {a}, %b: {b}, %c: {c}) -> {c} {{
      %p = linalg.batch_matmul ins(%a, %b : {a}, {b}) outs(%c : {c}) -> {c}
      %r = arith.maximumf %p, %c : {c}
      return %r : {c}
    }}"""
    shapes = [(rows, depth), (depth, columns), (rows, columns)]
    x, y, z = (RANDOM.integers(-3, 4, (batch, *shape)).astype(np.float32) for shape in shapes)
    got = kernwright.compile(source, target=target).main(x, y, z)
    np.testing.assert_array_equal(got, np.maximum(x @ y + z, z))
