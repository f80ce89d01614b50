"""Each scalar operation on a Vulkan device at the edges of its types, against Python's own
arithmetic. These are where MLIR's conversion and the drivers go wrong."""

import itertools
import math
from fractions import Fraction

import numpy as np
import pytest
from vulkan_checks import TYPES, elementwise, needs, on_device, validated  # noqa: F401


def assert_same(got, want, name=""):
    """Bit for bit, but for which NaN it is."""
    want = np.asarray(want).astype(got.dtype)
    np.testing.assert_array_equal(got, want, name)
    np.testing.assert_array_equal(np.signbit(got[want == 0]), np.signbit(want[want == 0]), name)


def pairs(samples):
    return [values.ravel() for values in np.meshgrid(samples, samples)]


def compute(element, lines, results, *arrays):
    got = on_device(elementwise(element, len(arrays), lines, results)).f(*arrays)
    return dict(zip(results, got if len(results) > 1 else [got], strict=True))


def toward_zero(x, y):
    return math.trunc(Fraction(x, y))


def integer_operations(bits):
    """Each line defines %r from %x0 and %x1, or from the shift %by, which is in range."""
    size = 1 << bits
    return {
        "%r = arith.divsi %x0, %x1 : T": toward_zero,
        "%r = arith.remsi %x0, %x1 : T": lambda x, y: x - y * toward_zero(x, y),
        "%r = arith.floordivsi %x0, %x1 : T": lambda x, y: x // y,
        "%r = arith.ceildivsi %x0, %x1 : T": lambda x, y: -(-x // y),
        "%r = arith.ceildivui %x0, %x1 : T": lambda x, y: -(-(x % size) // (y % size)),
        "%r = arith.remui %x0, %x1 : T": lambda x, y: (x % size) % (y % size),
        "%r = arith.shli %x0, %by : T": lambda x, y: x << y % bits,
        "%r = arith.shrsi %x0, %by : T": lambda x, y: x >> y % bits,
        "%r = arith.shrui %x0, %by : T": lambda x, y: x % size >> y % bits,
        "%r = arith.minui %x0, %x1 : T": lambda x, y: min(x % size, y % size),
        "%rl, %r = arith.mulsi_extended %x0, %x1 : T": lambda x, y: x * y >> bits,
        "%rl, %r = arith.mului_extended %x0, %x1 : T": lambda x, y: x % size * (y % size) >> bits,
    }


@pytest.mark.parametrize("element", ["i8", "i16", "i32", "i64", "index"])
@needs("element")
def test_integers(element):
    info = np.iinfo(TYPES.get(element, "i8"))
    samples = [info.min, info.min + 1, info.min // 3, -7, -1, 1, 2, 3, 7, info.max // 5, info.max]
    cases = [case for case in itertools.product(samples, samples) if case != (info.min, -1)]
    operations = integer_operations(info.bits)
    lines = [f"%top = arith.constant {info.bits - 1} : T", "%by = arith.andi %x1, %top : T"]
    lines += [line.replace("%r", f"%v{i}") for i, line in enumerate(operations)]
    results = {f"v{i}": element for i in range(len(operations))}
    got = compute(
        element,
        "\n".join(lines).replace("T", element),
        results,
        *np.array(cases, info.dtype).T.copy(),
    )
    for (line, function), result in zip(operations.items(), got.values(), strict=True):
        want = [(function(*case) - info.min) % (1 << info.bits) + info.min for case in cases]
        assert result.tolist() == want, line


@needs("index")
def test_casts_between_index_and_i1():
    lines = """%i = arith.index_cast %x0 : i32 to index
               %bit = arith.index_cast %i : index to i1
               %signed = arith.index_cast %bit : i1 to index
               %unsigned = arith.index_castui %bit : i1 to index"""
    got = compute("i32", lines, {"signed": "index", "unsigned": "index"}, np.arange(4, dtype="i4"))
    assert (got["signed"].tolist(), got["unsigned"].tolist()) == ([0, -1, 0, -1], [0, 1, 0, 1])


@pytest.mark.parametrize(
    ("lines", "function"),
    [
        ("%s = arith.muli %i, %i : index\n%r = arith.remui %s, %k : index", lambda i: i * i % 7),
        ("%s = index.add %i, %i\n%r = index.divs %s, %k", lambda i: toward_zero(2 * i, 7)),
        ("%r = arith.remui %i, %k : index", lambda i: i % 2**64 % 7),
        ("%s = index.shl %i, %k\n%r = index.maxs %s, %k", lambda i: max(i << 7, 7)),
        (
            """%u = arith.index_castui %x0 : i32 to index
               %less = index.cmp slt(%u, %k)
               %r = arith.select %less, %k, %u : index""",
            lambda i: max(i % 2**32, 7),
        ),
    ],
)
@needs("index")
def test_indexes_have_64_bits(lines, function):
    lines = f"""%i = arith.index_cast %x0 : i32 to index
                %k = arith.constant 7 : index
                {lines}
                %low = arith.index_cast %r : index to i32"""
    x = np.array([0, 5, -5, 100_000, 2**31 - 1, -(2**31)], "i4")
    want = np.array([function(i) for i in x.tolist()]).astype("i4")
    np.testing.assert_array_equal(compute("i32", lines, {"low": "i32"}, x)["low"], want)


@pytest.mark.parametrize("element", ["i8", "i16", "i32"])
@needs("i64")
def test_an_extended_integer_beside_a_constant(element):
    lines = f"""%wide = arith.extsi %x0 : {element} to i64
                %k = arith.constant 2 : i64
                %less = arith.cmpi slt, %wide, %k : i64
                %more = arith.cmpi sgt, %wide, %k : i64
                %least = arith.minsi %wide, %k : i64
                %rest = arith.remsi %wide, %k : i64"""
    x = np.array([-5, 0, 2, 3], TYPES[element])
    got = compute(element, lines, {"less": "i1", "more": "i1", "least": "i64", "rest": "i64"}, x)
    np.testing.assert_array_equal([*got.values()], [x < 2, x > 2, np.minimum(x, 2), np.fmod(x, 2)])


def special_reals(element):
    largest = np.finfo(TYPES[element]).max
    sizes = np.array([0, 1, 2, 3, 1000, largest / 2, largest, np.inf, np.nan], TYPES[element])
    return np.concatenate([sizes, -sizes])


@pytest.mark.parametrize("element", ["f16", "f32", "f64"])
@needs("element")
def test_extrema_and_choices(element):
    lines = """%maximum = arith.maximumf %x0, %x1 : T
               %minimum = arith.minimumf %x0, %x1 : T
               %maxnum = arith.maxnumf %x0, %x1 : T
               %minnum = arith.minnumf %x0, %x1 : T
               %signed = math.copysign %x0, %x1 : T
               %ratio = arith.divf %x0, %x1 : T
               %less = arith.cmpf olt, %x0, %x1 : T
               %lesser = arith.select %less, %x0, %x1 : T
               %more = arith.cmpf ugt, %x0, %x1 : T
               %greater = arith.select %more, %x0, %x1 : T
               %negated = arith.negf %x0 : T
               %floor = math.floor %x0 : T
               %ceil = math.ceil %x0 : T""".replace("T", element)
    x, y = pairs(special_reals(element))
    low, high = (np.where((x == y) & np.signbit(x), *two) for two in ((x, y), (y, x)))
    with np.errstate(all="ignore"):
        wanted = {
            "maximum": np.where(x == y, high, np.maximum(x, y)),
            "minimum": np.where(x == y, low, np.minimum(x, y)),
            "maxnum": np.where(x == y, high, np.fmax(x, y)),
            "minnum": np.where(x == y, low, np.fmin(x, y)),
            "signed": np.copysign(x, y),
            "ratio": x / y,
            "lesser": np.where(x < y, x, y),
            "greater": np.where(x <= y, y, x),
            "negated": -x,
            "floor": x,
            "ceil": x,
        }
    got = compute(element, lines, dict.fromkeys(wanted, element), x, y)
    info = np.finfo(x.dtype)
    np.testing.assert_allclose(got.pop("ratio"), wanted["ratio"], 3 * info.eps, info.tiny)
    for name, result in got.items():
        assert_same(result, wanted[name], name)


@pytest.mark.parametrize("element", ["f16", "f32", "f64"])
@pytest.mark.parametrize("constant", [0.0, -0.0, 1.0])
@needs("element")
def test_arithmetic_with_a_constant(element, constant):
    x, k = special_reals(element), np.array(constant, TYPES[element])
    lines = f"""%k = arith.constant {constant} : T
                %sum = arith.addf %x0, %k : T
                %minus = arith.subf %x0, %k : T
                %from = arith.subf %k, %x0 : T
                %product = arith.mulf %x0, %k : T
                %over = arith.divf %x0, %k : T
                %under = arith.divf %k, %x0 : T
                %less = arith.cmpf olt, %x0, %k : T
                %relu = arith.select %less, %k, %x0 : T
                %more = arith.cmpf ogt, %x0, %k : T
                %gate = arith.select %more, %x0, %k : T
                %mask = arith.uitofp %more : i1 to T
                %masked = arith.mulf %mask, %x0 : T""".replace("T", element)
    with np.errstate(all="ignore"):
        wanted = {"sum": x + k, "minus": x - k, "from": k - x, "product": x * k}
        wanted |= {"relu": np.where(x < k, k, x), "gate": np.where(x > k, x, k)}
        wanted |= {"masked": (x > k) * x} | ({} if constant else {"over": x / k, "under": k / x})
    for name, got in compute(element, lines, dict.fromkeys(wanted, element), x).items():
        assert_same(got, wanted[name], name)


def test_a_sign_copied_bit_by_bit_and_then_chosen():
    lines = """%sum = arith.addf %x0, %x1 : f32
               %size = math.absf %sum : f32
               %low = arith.bitcast %size : f32 to i32
               %bits = arith.bitcast %x0 : f32 to i32
               %sign = arith.constant 0x80000000 : i32
               %high = arith.andi %bits, %sign : i32
               %merged = arith.ori %low, %high : i32
               %signed = arith.bitcast %merged : i32 to f32
               %less = arith.cmpf olt, %x0, %x1 : f32
               %r = arith.select %less, %x0, %signed : f32"""
    x, y = np.random.default_rng(0).normal(size=(2, 64)).astype("f4")
    assert_same(
        compute("f32", lines, {"r": "f32"}, x, y)["r"], np.where(x < y, x, np.copysign(x + y, x))
    )


@pytest.mark.parametrize("element", ["f16", "f32", "f64"])
@needs("i1")
def test_which_numbers_are_normal(element):
    info = np.finfo(TYPES[element])
    x = np.array([0, info.tiny / 2, -info.tiny, info.max, np.inf, np.nan], info.dtype)
    got = compute(element, f"%r = math.isnormal %x0 : {element}", {"r": "i1"}, x)["r"]
    assert got.tolist() == [False, False, True, True, False, False]


def nearest(value, digits):
    """A rational number rounded to so many binary digits, with ties to even."""
    if not value:
        return 0.0
    exponent = abs(value.numerator).bit_length() - value.denominator.bit_length()
    unit = Fraction(2) ** (exponent - digits + (abs(value) >= Fraction(2) ** exponent))
    return float(round(value / unit) * unit)


@pytest.mark.parametrize("element", ["f32", "f64"])
@needs("element")
def test_fma_rounds_once(element):
    info, random = np.finfo(TYPES[element]), np.random.default_rng(0)
    x, y, z = (random.normal(size=(3, 900)) * 2.0 ** random.integers(-30, 30, (3, 900))).astype(
        info.dtype
    )
    z[:300] = -(x * y)[:300]
    x[-3:], y[-3:], z[-3:] = (
        [info.max, 3, 3],
        [1.5, 1 + info.eps, 1 + info.eps],
        [-info.max, 1e-37, -1e-37],
    )
    exact = (Fraction(a) * Fraction(b) + Fraction(c) for a, b, c in np.array([x, y, z]).T.tolist())
    want = [nearest(value, info.nmant + 1) for value in exact]
    odd = np.array(
        [[np.inf, 0, 1], [info.max, 2, -np.inf], [0, -1, -0.0], [2, 3, np.nan], [2, 3, -6]],
        info.dtype,
    )
    lines = f"%r = math.fma %x0, %x1, %x2 : {element}"
    got = compute(element, lines, {"r": element}, *np.hstack([[x, y, z], odd.T]))["r"]
    assert_same(got, [*want, np.nan, -np.inf, -0.0, np.nan, 0])


@pytest.mark.parametrize(("half", "digits"), [("f16", 11), ("bf16", 8)])
@pytest.mark.parametrize("element", ["f32", "f64", "i32", "i64"])
@needs("element", "half")
def test_conversions_to_16_bits_round_once(element, half, digits):
    dtype = np.dtype(TYPES[element])
    top = 14 if half == "f16" else 8 * dtype.itemsize - 2
    ties = np.array([2**top + odd * 2 ** (top - digits) for odd in (1, 3, 5)], dtype)
    beside = (
        [np.nextafter(ties, 0), np.nextafter(ties, np.inf)]
        if dtype.kind == "f"
        else [ties - 1, ties + 1]
    )
    x = np.concatenate([ties, *beside, -ties, *np.negative(beside)])
    conversion = "truncf" if dtype.kind == "f" else "sitofp"
    lines = f"""%short = arith.{conversion} %x0 : {element} to {half}
                %r = arith.extf %short : {half} to f32"""
    want = [nearest(Fraction(value), digits) for value in x.tolist()]
    assert_same(compute(element, lines, {"r": "f32"}, x)["r"], want)


@pytest.mark.parametrize("element", ["f16", "f32", "f64"])
@needs("element")
def test_remainders_of_subnormal_numbers(element):
    info = np.finfo(TYPES[element])
    sizes = [info.smallest_subnormal, info.tiny / 3, info.tiny * 1.5, 0.5, 7]
    x, y = pairs(np.array(sizes, info.dtype))
    got = compute(element, f"%r = arith.remf %x0, %x1 : {element}", {"r": element}, x, y)["r"]
    assert_same(got, np.fmod(x, y))
