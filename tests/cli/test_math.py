"""Inline math functions against NumPy in higher precision, over each type's whole range.

KW_SWEEP_STEP=1 tries every f32 there is.
"""

import math
import os

import numpy as np
import pytest
from conftest import call

STEP = int(os.environ.get("KW_SWEEP_STEP", "4099"))
BATCH = 1 << 24
TYPES = {np.float16: "f16", np.float32: "f32", np.float64: "f64"}
ORACLES = {
    "exp": np.exp,
    "exp2": np.exp2,
    "expm1": np.expm1,
    "log": np.log,
    "log2": np.log2,
    "log1p": np.log1p,
    "tanh": np.tanh,
    "erf": lambda x: np.array(list(map(math.erf, x.astype(float).tolist())), x.dtype),
    "sin": np.sin,
    "cos": np.cos,
    "tan": np.tan,
    "asin": np.arcsin,
    "acos": np.arccos,
    "atan": np.arctan,
    "atan2": np.arctan2,
    "sinh": np.sinh,
    "cosh": np.cosh,
    "asinh": np.arcsinh,
    "acosh": np.arccosh,
    "atanh": np.arctanh,
    "log10": np.log10,
    "cbrt": np.cbrt,
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "powf": np.power,
}
BASELINE = [["-mcpu=x86-64"]] if os.uname().machine == "x86_64" else []
UNARY = [name for name in ORACLES if name not in ("powf", "atan2")]

KERNEL = """
func.func @main(%x: memref<?x{t}>, %y: memref<?x{t}>) {{
  %c0 = arith.constant 0 : index
  %step = arith.constant 16 : index
  %n = memref.dim %x, %c0 : memref<?x{t}>
  scf.for %i = %c0 to %n step %step {{
    %a = vector.load %x[%i] : memref<?x{t}>, vector<16x{t}>
    %b = vector.load %y[%i] : memref<?x{t}>, vector<16x{t}>
    %r = math.{name} {operands} : vector<16x{t}>
    vector.store %r, %x[%i] : memref<?x{t}>, vector<16x{t}>
  }}
  return
}}
"""


def edges(dtype):
    info = np.finfo(dtype)
    positive = [0, info.smallest_subnormal, info.tiny, 0.5, 1, 2, 3, 2.5, info.max, np.inf, np.nan]
    return np.array(positive + [-value for value in positive], dtype)


def assert_accurate(name, *operands, flags=()):
    dtype = operands[0].dtype.type
    operands = [np.resize(values, -(-len(values) // 16) * 16) for values in operands]
    text = KERNEL.format(t=TYPES[dtype], name=name, operands="%a, %b"[: 4 * len(operands) - 2])
    got = call(text, operands[0], operands[-1], flags=flags)

    with np.errstate(all="ignore"):
        precise = np.longdouble if dtype is np.float64 else np.float64
        exact = ORACLES[name](*(values.astype(precise) for values in operands))
        want = exact.astype(dtype)
        unit = np.spacing(np.minimum(np.abs(want), np.finfo(dtype).max / dtype(2)))
        error = np.abs(got - exact) / unit
    error[(got == want) | (np.isnan(got) & np.isnan(want))] = 0
    error[np.isnan(error) | ((want == 0) & (np.signbit(got) != np.signbit(want)))] = np.inf
    worst = np.argmax(error)
    print(f"{name} {TYPES[dtype]}: {error[worst]:.2f} ULP")
    assert error[worst] <= 4, f"{[v[worst] for v in operands]}: {got[worst]!r}, not {want[worst]!r}"


@pytest.mark.parametrize("name", UNARY)
def test_f32_sweep(name):
    for start in range(0, 1 << 32, STEP * BATCH):
        bits = np.arange(start, min(start + STEP * BATCH, 1 << 32), STEP).astype(np.uint32)
        assert_accurate(name, np.concatenate([bits.view(np.float32), edges(np.float32)]))


@pytest.mark.parametrize("flags", [[], *BASELINE])
@pytest.mark.parametrize("name", UNARY)
def test_f64_samples(name, flags):
    random = np.random.default_rng(1)
    any_bits = random.integers(0, 1 << 64, 20_000, np.uint64).view(np.float64)
    ranges = [random.uniform(-limit, limit, 20_000) for limit in (0.1, 1, 7, 1100, 1e7)]
    near_zeros = np.arange(1, 20_000) * (np.pi / 2)
    assert_accurate(
        name, np.concatenate([any_bits, *ranges, near_zeros, edges(np.float64)]), flags=flags
    )


@pytest.mark.parametrize("name", ["exp", "log", "tanh", "erf", "sin"])
def test_every_f16(name):
    assert_accurate(name, np.arange(1 << 16, dtype=np.uint16).view(np.float16))


@pytest.mark.parametrize("flags", BASELINE)
@pytest.mark.parametrize("name", UNARY)
def test_without_fused_multiply_add(name, flags):
    bits = np.arange(0, 1 << 32, 16411).astype(np.uint32)
    assert_accurate(name, np.concatenate([bits.view(np.float32), edges(np.float32)]), flags=flags)


def test_fast_math_keeps_the_range_reduction():
    assert_accurate("exp", np.linspace(-80, 80, 10_000, dtype=np.float32), flags=["--fast-math"])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_atan2(dtype):
    random = np.random.default_rng(3)
    usual = random.normal(size=(2, 100_000))
    wide = usual * 2.0 ** random.integers(-140, 125, usual.shape)
    special = np.reshape(np.meshgrid(edges(dtype), edges(dtype)), (2, -1))
    assert_accurate("atan2", *np.hstack([usual, wide, special]).astype(dtype))


@pytest.mark.parametrize("flags", [[], *BASELINE])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_pow(dtype, flags):
    random = np.random.default_rng(2)
    any_bits = np.frombuffer(random.bytes(200_000 * dtype().itemsize), dtype)
    any_bits = np.nan_to_num(any_bits).reshape(2, -1)
    # Results over the whole range, from bases ever closer to 1.
    bases = 1 + random.uniform(-1, 1, 100_000) * 2.0 ** random.integers(-50, 1, 100_000)
    with np.errstate(divide="ignore"):
        powers = random.uniform(-1.1, 1, 100_000) * np.log(np.finfo(dtype).max) / np.log(bases)
    usual = random.uniform([[0], [-40]], [[10], [40]], (2, 100_000))
    near_one = random.uniform([[0.999], [-1e5]], [[1.001], [1e5]], (2, 100_000))
    negative = [random.uniform(-5, 0, 10_000), random.integers(-50, 50, 10_000)]
    special = np.reshape(np.meshgrid(edges(dtype), edges(dtype)), (2, -1))
    pairs = np.hstack([any_bits, usual, near_one, [bases, powers], negative, special]).astype(dtype)
    assert_accurate("powf", *pairs, flags=flags)


@pytest.mark.parametrize("flags", [[], *BASELINE])
@pytest.mark.parametrize("dtype", ["i1", "u1", "i2", "u2", "i4", "u4"])
def test_division_of_vectors_is_exact(dtype, flags):
    info, random = np.iinfo(dtype), np.random.default_rng(4)
    y = random.integers(info.min, info.max, 60_000, endpoint=True)
    y >>= random.integers(0, info.bits, y.size)
    y[(y == 0) | (y == -1)] = info.max
    # Dividends beside a multiple, and at the ends of the type.
    x = random.integers(info.min, info.max, y.size) // y * y + random.integers(-1, 2, y.size)
    x = np.concatenate([[info.min] * 100, [info.max] * 100, x[200:]]).clip(info.min, info.max)
    type_, sign = f"tensor<?xi{info.bits}>", "s" if info.min else "u"
    source = f"""func.func @main(%x: {type_}, %y: {type_}) -> ({type_}, {type_}) {{
      %q = arith.div{sign}i %x, %y : {type_}
      %r = arith.rem{sign}i %x, %y : {type_}
      return %q, %r : {type_}, {type_}
    }}"""
    q, r = call(source, x.astype(dtype), y.astype(dtype), outputs=2, flags=flags)
    np.testing.assert_array_equal(r.view(dtype), np.fmod(x, y))
    np.testing.assert_array_equal(q.view(dtype), (x - np.fmod(x, y)) // y)
