"""Arithmetic and math functions on a Vulkan device, against the CPU and NumPy."""

import math
import re

import kernwright as kw
import numpy as np
import pytest
from kernwright.errors import FaultError
from vulkan_checks import (  # noqa: F401
    TYPES,
    assert_close,
    elementwise,
    needs,
    on_device,
    random_array,
    validated,
)


def each_op(element, names, arity):
    operands = ", ".join(f"%x{i}" for i in range(arity))
    lines = "\n".join(f"%{name} = {name} {operands} : {element}" for name in names)
    return elementwise(element, arity, lines, dict.fromkeys(names, element))


def from_libm(function):
    return lambda x: np.array(list(map(function, x.tolist())))


CIRCULAR = ["sin", "cos", "tan", "sinh", "cosh", "tanh"]
OTHERS = ["exp", "exp2", "expm1", "log", "log2", "log10", "log1p", "cbrt", "sqrt", "floor", "ceil"]
REAL_FUNCTIONS = {
    **{name: getattr(np, name) for name in [*CIRCULAR, *OTHERS, "trunc"]},
    **{f"a{name}": getattr(np, f"arc{name}") for name in CIRCULAR},
    "erf": from_libm(math.erf),
    "erfc": from_libm(math.erfc),
    "round": lambda x: np.where(abs(x) < 2**52, np.trunc(x + np.copysign(0.5, x)), x),
    "roundeven": np.round,
}


def real_samples(dtype):
    """The first ten are the edges. The rest reach every exponent, and the zeros of sin and cos."""
    random, info = np.random.default_rng(3), np.finfo(dtype)
    edges = [0, 0.5, 1, 1.5, 2, 2.5, 3, 1e-20, np.inf, np.nan]
    ranges = [random.uniform(0, limit, 500) for limit in (1e-3, 1, 5, 90, 1e4)]
    ranges += [2 ** random.uniform(info.minexp, info.maxexp, 2000), np.arange(1, 500) * np.pi / 2]
    sizes = np.concatenate([edges, *ranges, [info.max, info.tiny]])
    return np.concatenate([sizes, -sizes]).astype(dtype)


def assert_accurate(name, got, exact, ulps):
    """Subnormal results may be flushed to zero."""
    info = np.finfo(got.dtype)
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(
            got, exact.astype(got.dtype), ulps * info.eps, 4 * info.tiny, err_msg=name
        )


@pytest.mark.parametrize("element", ["f32", "f64"])
@needs("element")
def test_functions_of_one_real(element):
    x = real_samples(TYPES[element])
    names = [f"math.{name}" for name in REAL_FUNCTIONS]
    sources = (each_op(element, names[i : i + 7], 1) for i in range(0, len(names), 7))
    results = [result for source in sources for result in on_device(source).f(x)]
    for (name, function), got in zip(REAL_FUNCTIONS.items(), results, strict=True):
        with np.errstate(all="ignore"):
            assert_accurate(name, got, function(x.astype(float)), 8)


@pytest.mark.parametrize("element", ["f32", "f64"])
@needs("element")
def test_functions_of_two_reals(element):
    samples = real_samples(TYPES[element])
    samples = np.concatenate([samples[:10], -samples[:10], samples[10:4500:25]])
    x, y = (values.ravel() for values in np.meshgrid(samples, samples))
    functions = {"math.powf": np.power, "math.atan2": np.arctan2}
    results = on_device(each_op(element, functions, 2)).f(x, y)
    for (name, function), got in zip(functions.items(), results, strict=True):
        with np.errstate(all="ignore"):
            assert_accurate(name, got, function(x.astype(float), y.astype(float)), 8)


@pytest.mark.parametrize("element", ["f16", "f32", "f64"])
@needs("element")
def test_remainders_are_exact(element):
    largest = np.finfo(TYPES[element]).max
    sizes = np.array([0, 0.1, 0.7, 1, 3, 6, 7, 49, 1001, largest / 77, largest, np.inf, np.nan])
    samples = np.concatenate([sizes, -sizes]).astype(TYPES[element])
    x, y = (values.ravel() for values in np.meshgrid(samples, samples))
    with np.errstate(invalid="ignore"):
        want = np.fmod(x, y)
    got = on_device(each_op(element, ["arith.remf"], 2)).f(x, y)
    np.testing.assert_array_equal(got, want)
    np.testing.assert_array_equal(np.signbit(got[want == 0]), np.signbit(want[want == 0]))


@pytest.mark.parametrize("element", ["f32", "f64"])
@needs("element")
def test_infinities_survive_the_drivers_algebra(element):
    source = elementwise(element, 1, f"%gap = arith.subf %x0, %x0 : {element}", {"gap": element})
    got = on_device(source).f(np.array([2, np.inf, np.nan], TYPES[element]))
    np.testing.assert_array_equal(got, [0, np.nan, np.nan])


@pytest.mark.parametrize("element", ["f32", "f64"])
@needs("element")
def test_sums_and_products_round_as_they_are_written(element):
    lines = f"""%sum = arith.addf %x0, %x1 : {element}
                %kept = arith.subf %sum, %x0 : {element}
                %lost = arith.subf %x1, %kept : {element}
                %product = arith.mulf %x0, %x1 : {element}
                %unfused = arith.addf %product, %x0 : {element}"""
    source = elementwise(element, 2, lines, {"lost": element, "unfused": element})
    x, y = random_array(1000, TYPES[element]) * 1000, random_array(1000, TYPES[element], seed=1)
    np.testing.assert_array_equal(on_device(source).f(x, y), [y - ((x + y) - x), x * y + x])


@pytest.mark.parametrize("element", ["i8", "i16", "i32", "i64"])
@needs("element")
def test_integer_arithmetic_is_the_cpus(element):
    info = np.iinfo(TYPES[element])
    samples = np.array([info.min + 1, -7, -2, -1, 1, 2, 3, 7, 100, info.max], info.dtype)
    x, y = (values.ravel() for values in np.meshgrid(samples, samples))
    binary = each_op(element, ["arith.muli", "arith.divui", "math.ipowi"], 2)
    unary = each_op(element, ["math.ctlz", "math.cttz", "math.ctpop", "math.absi"], 1)
    for source, arguments in ((binary, (x, y)), (unary, (x - y,))):
        np.testing.assert_array_equal(
            on_device(source).f(*arguments), kw.compile(source, interpret=True).f(*arguments)
        )


@pytest.mark.parametrize("half", ["f16", "bf16"])
@needs("half")
def test_halves_round_after_each_operation(half):
    lines = f"""%a = arith.truncf %x0 : f32 to {half}
                %b = arith.truncf %x1 : f32 to {half}
                %k = arith.constant 1.5 : {half}
                %p = arith.mulf %a, %b : {half}
                %q = arith.maximumf %p, %k : {half}
                %r = math.sqrt %q : {half}
                %wide = arith.extf %r : {half} to f32"""
    source = elementwise("f32", 2, lines, {"wide": "f32"})
    x, y = random_array(5000) * 9, random_array(5000, seed=1) * 9
    x[0] = np.nan
    # Vulkan lets a device round to f16 in either direction.
    tolerance = 4 * np.finfo("f2").eps if half == "f16" else 0
    np.testing.assert_allclose(on_device(source).f(x, y), kw.compile(source).f(x, y), tolerance)


@pytest.mark.parametrize("element", ["f32", "f64"])
@needs("element")
def test_quotients_and_roots_are_exact_where_they_can_be(element):
    lines = f"""%product = arith.mulf %x0, %x1 : {element}
                %quotient = arith.divf %product, %x1 : {element}
                %square = arith.mulf %x0, %x0 : {element}
                %root = math.sqrt %square : {element}"""
    source = elementwise(element, 2, lines, {"quotient": element, "root": element})
    x, y = np.mgrid[0:200, 1:200].reshape(2, -1).astype(TYPES[element])
    np.testing.assert_array_equal(on_device(source).f(x, y), [x, x])


def test_complex_numbers():
    source = each_op("complex<f32>", ["complex.mul", "complex.add"], 2)
    x, y = (random_array(2000, seed=seed).view("c8") for seed in (0, 1))
    assert_close(on_device(source).f(x, y), (x * y, x + y))


@needs("index")
def test_an_index_that_is_computed_on_has_64_bits():
    lines = """%i = linalg.index 0 : index
               %square = arith.muli %i, %i : index
               %wide = arith.index_cast %square : index to i64"""
    got = on_device(elementwise("f32", 1, lines, {"wide": "i64"})).f(random_array(100_000))
    np.testing.assert_array_equal(got, np.arange(100_000) ** 2)


def test_a_division_by_zero_is_an_error_at_its_line():
    source = each_op("i32", ["arith.divsi"], 2)
    line = 1 + [bool(re.search("= arith.divsi", text)) for text in source.split("\n")].index(True)
    divide, x = on_device(source).f, np.arange(1000, dtype="i4")
    with pytest.raises(FaultError, match=f":{line}:.*division by zero"):
        divide(x, x)
    np.testing.assert_array_equal(divide(x, x + 1), 0)


@pytest.mark.parametrize("real", ["f32", "f64"])
@needs("i64")
def test_comparisons_and_conversions_are_the_cpus(real):
    """Each truth is one bit of a result, which keeps the kernel to a few arrays."""
    predicates = ["oeq", "one", "olt", "oge", "ord", "ueq", "une", "ult", "uge", "uno"]
    truths = [f"arith.cmpf {predicate}, %x0, %x1 : {real}" for predicate in predicates]
    truths += [f"arith.cmpi {predicate}, %t2, %t3 : i1" for predicate in ("slt", "ult", "uge")]
    truths += [f"arith.{name} %t0, %t7 : i1" for name in ("addi", "subi", "muli", "maxui", "minsi")]
    truths += ["arith.trunci %short : i16 to i1"]
    lines = f"""%bound = arith.constant 200.0 : {real}
                %size = math.absf %x0 : {real}
                %small = arith.minnumf %size, %bound : {real}
                %byte = arith.fptoui %small : {real} to i8
                %short = arith.extsi %byte : i8 to i16
                %long = arith.extui %short : i16 to i64
                %signed = arith.sitofp %byte : i8 to {real}
                %rest = arith.remf %signed, %bound : {real}
                %bits0 = arith.constant 0 : i32"""
    for i, truth in enumerate(truths):
        lines += f"""
                %t{i} = {truth}
                %twice{i} = arith.addi %bits{i}, %bits{i} : i32
                %minus{i} = arith.extsi %t{i} : i1 to i32
                %bits{i + 1} = arith.subi %twice{i}, %minus{i} : i32"""
    lines += f"\n%sign = arith.sitofp %t2 : i1 to {real}"
    results = {f"bits{len(truths)}": "i32", "long": "i64", "rest": real, "sign": real}
    source = elementwise(real, 2, lines, results)
    samples = np.array([-np.inf, -3, -0.0, 0, 2.5, 131, 1e9, np.nan], TYPES[real])
    x, y = (values.ravel() for values in np.meshgrid(samples, samples))
    np.testing.assert_array_equal(on_device(source).f(x, y), kw.compile(source).f(x, y))
