"""TOSA's operations, each with what the formulas of the specification give for some edge values."""

import itertools
import math
from dataclasses import dataclass

import numpy as np
from numpy import float16, float32, inf, int8, int16, int32, int64, nan, uint8, uint16

RANDOM = np.random.default_rng(0)
REALS = float32([nan, inf, -inf, 0, -0.0, 1, -1, 0.5, -2.5, 3.5, 3e38, -3e38, 1e-30, 100])
NAN_MODES = {"PROPAGATE": (np.maximum, np.minimum), "IGNORE": (np.fmax, np.fmin)}


@dataclass
class Fixed:
    """An operand that is always a constant."""

    array: np.ndarray


@dataclass
class Case:
    """An operand is an array, a Fixed, or a list for a !tosa.shape."""

    name: str
    operands: list
    wanted: list
    attributes: str
    tolerance: float


def case(name, operands, *wanted, attributes="", tolerance=2e-6):
    return Case(name, operands, [np.asarray(w) for w in wanted], attributes, tolerance)


def sample(dtype, *shape):
    if np.issubdtype(dtype, np.floating):
        return RANDOM.integers(-16, 17, shape).astype(dtype) / dtype(4)
    return RANDOM.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)


def integers(dtype):
    least, most = np.iinfo(dtype).min, np.iinfo(dtype).max
    return np.array([least, least + 1, -7, -1, 0, 1, 2, 100, most - 1, most], dtype)


def saturated(values, dtype):
    return np.clip(values, np.iinfo(dtype).min, np.iinfo(dtype).max).astype(dtype)


def one(dtype, value=0):
    return Fixed(np.array([value], dtype))


def arrays(**lists):
    return ", ".join(f"{name} = array<i64: {str(list(v))[1:-1]}>" for name, v in lists.items())


def apply_scale(value, multiplier, shift, twice=False):
    value, shift = int64(value), int64(shift)
    half = (1 << (shift - 1)) + twice * (shift > 31) * np.where(value >= 0, 1 << 30, -(1 << 30))
    return (value * int64(multiplier) + half) >> shift


def unary():
    x = float32([*REALS[:10], 1e-30, 20, -20])
    wide = np.float64(x)
    erf = np.vectorize(math.erf)
    formulas = {"abs": abs, "ceil": np.ceil, "floor": np.floor, "cos": np.cos, "sin": np.sin}
    formulas |= {"exp": np.exp, "log": np.log, "erf": erf, "tanh": np.tanh}
    formulas |= {"reciprocal": lambda v: 1 / v, "rsqrt": lambda v: 1 / np.sqrt(v)}
    formulas |= {"sigmoid": lambda v: 1 / (1 + np.exp(-v)), "identity": lambda v: v}
    for name, formula in formulas.items():
        yield case(name, [x], float32(formula(wide)))
    yield case("sigmoid", [float16([-12, 0, 12])], float16([6.14e-6, 0.5, 1]))
    yield case("negate", [x, one(float32), one(float32)], -x)
    i, b = integers(int32), integers(int8)
    yield case("abs", [i[1:]], abs(i[1:]))
    yield case("bitwise_not", [b], ~b)
    yield case("logical_not", [b > 0], b <= 0)
    yield case("clz", [i], int32([32 - int(v).bit_length() for v in np.uint32(i)]))
    yield case("negate", [b, one(int8, -128), one(int8, 3)], saturated(-128 - int32(b) + 3, int8))
    yield case("negate", [b, int8([5]), int8([-9])], saturated(5 - int32(b) - 9, int8))
    yield case("negate", [i[1:], one(int32), one(int32)], -i[1:])
    yield case("clamp", [b], b.clip(-7, 99), attributes="min_val = -7 : i8, max_val = 99 : i8")
    most = float(np.finfo(float32).max)
    for mode, (greater, lesser) in NAN_MODES.items():
        for low, high in (-1.0, 2.0), (-most, most), (-inf, inf):
            bits = float32([low, high]).view(np.uint32)
            bounds = f"min_val = {bits[0]:#x} : f32, max_val = {bits[1]:#x} : f32"
            wanted = lesser(greater(REALS, float32(low)), float32(high))
            yield case("clamp", [REALS], wanted, attributes=f"{bounds}, {nan_mode(mode)}")


def nan_mode(mode):
    return f"nan_mode = #tosa.nan_mode<{mode}>"


def binary():
    shift = one(int8)
    for x in REALS, integers(int32):
        a, b = x[:, None], x[None, :]
        for name, formula in {"add": np.add, "sub": np.subtract, "equal": np.equal}.items():
            yield case(name, [a, b], formula(a, b))
        yield case("greater", [a, b], a > b)
        yield case("greater_equal", [a, b], a >= b)
        yield case("mul", [a, b, shift], a * b)
        for mode, (greater, lesser) in NAN_MODES.items():
            yield case("maximum", [a, b], greater(a, b), attributes=nan_mode(mode))
            yield case("minimum", [a, b], lesser(a, b), attributes=nan_mode(mode))
    for constant in float32([0]), float32([-0.0]), float32([1]), float32([inf]):
        yield case("mul", [REALS, Fixed(constant), shift], REALS * constant, tolerance=0)
        yield case("add", [REALS, Fixed(constant)], REALS + constant, tolerance=0)
        yield case("sub", [REALS, Fixed(constant)], REALS - constant, tolerance=0)
    base, power = float32([[0.5], [1], [2], [inf], [nan]]), float32([[-2, 0.5, 1, 3, inf]])
    yield case("pow", [base, power], base**power)
    yield case("select", [REALS[:, None] > 0, REALS[None, :], float32([[7]])],
               np.where(REALS[:, None] > 0, REALS, float32(7)))  # fmt: skip
    yield case("add", [np.array(2, float32), np.array(3, float32)], float32(5))
    yield case("add", [sample(float16, 1, 1), float16([[0, 0]]) * inf], float16([[nan, nan]]))
    for a, b in ((0,), (1,)), ((1, 3), (0, 1)), ((2, 0), (2, 0)):
        yield case(
            "add", [np.ones(a, float32), np.ones(b, float32)], float32(np.ones(a) + np.ones(b))
        )


def bitwise():
    for dtype in int8, int32:
        x, width = integers(dtype), np.iinfo(dtype).bits
        a, b, by = x[:, None], x[None, :], np.array([[0, 1, 3, width - 1]], dtype)
        yield case("bitwise_and", [a, b], a & b)
        yield case("bitwise_or", [a, b], a | b)
        yield case("bitwise_xor", [a, b], a ^ b)
        yield case("logical_left_shift", [a, by], a << by)
        unsigned = f"u{width // 8}"
        yield case(
            "logical_right_shift", [a, by], (a.view(unsigned) >> by.view(unsigned)).view(dtype)
        )
        yield case("arithmetic_right_shift", [a, by], a >> by, attributes="round = false")
        rounded = (a >> by) + (by > 0) * (a >> np.maximum(by - 1, 0) & 1)
        yield case("arithmetic_right_shift", [a, by], rounded, attributes="round = true")
    p, q = np.array([[False], [True]]), np.array([[False, True]])
    yield case("logical_and", [p, q], p & q)
    yield case("logical_or", [p, q], p | q)
    yield case("logical_xor", [p, q], p ^ q)
    a, b = integers(int32)[1:, None], int32([[-7, -1, 1, 2, 2**31 - 1]])
    yield case("intdiv", [a, b], int32(np.trunc(a / b)))
    for dtype in int8, int16:
        x = integers(dtype)
        yield case("mul", [x[:, None], x[None, :], one(int8)], int32(x[:, None]) * x[None, :])
    b = int32([[-3, 0, 1, 4]])
    for by in 2, 31, 40:
        yield case("mul", [a, b, one(int8, by)], int32(apply_scale(a, b, by)))
    yield case("mul", [a, b, int8([3])], int32(apply_scale(a, b, 3)))
    yield case("mul", [a, b, int8([0])], a * b)


def casts():
    reals = float32(
        [inf, -inf, 0, 0.5, 1.5, 2.5, -0.5, -1.5, 127.5, -128.5, 6e4, 2**31, -3e9, 1e19]
    )
    for target in int8, int16, int32, int64, uint8, uint16:
        least, most = np.iinfo(target).min, np.iinfo(target).max
        for x in reals, float16(reals):
            wanted = [most if v > most else least if v < least else round(v) for v in x.tolist()]
            yield case("cast", [x], np.array(wanted, target))
    truths = np.array([True, False, True])
    for x in integers(int8), integers(int32), uint8([0, 1, 200]), truths, truths[:1]:
        for target in np.bool_, int8, int32, float16, float32:
            yield case("cast", [x], x.astype(target))
    yield case("cast", [REALS], REALS != 0)
    yield case("cast", [REALS], float16(REALS))
    yield case("cast", [float16(REALS)], float32(float16(REALS)))


def rescale(x, multiplier, shift, zeros, target, mode="SINGLE_ROUND", unsigned=(False, False)):
    """`zeros` are the zero points as numbers. A signless type may be said to be unsigned."""
    value = x.view(f"u{x.itemsize}") if unsigned[0] else x
    result = np.dtype(f"u{np.dtype(target).itemsize}") if unsigned[1] else target
    scaled = apply_scale(int64(value) - zeros[0], multiplier, shift, mode == "DOUBLE_ROUND")
    flags = {"scale32": multiplier.dtype == int32, "per_channel": len(shift) > 1}
    flags |= {"input_unsigned": unsigned[0], "output_unsigned": unsigned[1]}
    attributes = [f"{name} = {str(flag).lower()}" for name, flag in flags.items()]
    points = [Fixed(int64([z]).astype(t)) for z, t in zip(zeros, (x.dtype, target), strict=True)]
    return case(
        "rescale",
        [x, multiplier, shift, *points],
        saturated(scaled + zeros[1], result).view(target),
        attributes=", ".join([*attributes, f"rounding_mode = #tosa.rounding_mode<{mode}>"]),
    )


def quantized():
    bytes_, words = np.arange(-128, 128, dtype=int8), sample(int32, 40, 3) >> 12
    big, shifts = int32([1 << 30, 1234567890, 2**31 - 1]), int8([40, 31, 43])
    for mode in "SINGLE_ROUND", "DOUBLE_ROUND":
        yield rescale(words, big, shifts, (0, -5), int8, mode)
        yield rescale(int32(bytes_), big[:1], int8([32]), (0, 0), int32, mode)
        twice = mode == "DOUBLE_ROUND"
        yield case(
            "apply_scale",
            [words[0], big, shifts],
            int32(apply_scale(words[0], big, shifts, twice)),
            attributes=f"rounding_mode = #tosa.rounding_mode<{mode}>",
        )
    yield rescale(bytes_, big[1:2], int8([29]), (-128, 127), int8)
    yield rescale(bytes_, big[1:2], int8([30]), (200, -3), int8, unsigned=(True, False))
    yield rescale(bytes_, big[1:2], int8([30]), (3, 200), int8, unsigned=(False, True))
    yield rescale(uint8(bytes_), big[:1], int8([30]), (128, 0), int8, unsigned=(True, False))
    yield rescale(bytes_, big[:1], int8([30]), (0, 128), uint8, unsigned=(False, True))
    yield rescale(integers(int16), big[:1], int8([30]), (32768, 0), int16, unsigned=(True, False))
    yield rescale(integers(int16), int16([20000]), int8([13]), (0, 0), int16)
    table = sample(int8, 256)
    yield case("table", [bytes_, table], table)
    x, table = np.append(integers(int16), sample(int16, 20)), sample(int16, 513) >> 1
    at, wide = (int32(x) + 32768) >> 7, int32(table)
    yield case("table", [x, table], (wide[at] << 7) + (wide[at + 1] - wide[at]) * (x & 127))


def argmax(row, mode):
    numbers = [i for i, v in enumerate(row) if not np.isnan(v)]
    if mode == "PROPAGATE" and len(numbers) < len(row):
        return np.isnan(row).argmax()
    return max(numbers, key=lambda i: row[i], default=0)


def reductions():
    rows = float32(list(itertools.product([nan, -inf, inf, -0.0, 0, -3e38, -1], repeat=3)))
    long = np.repeat(rows[::5], 23, axis=1)
    for (mode, (greater, lesser)), (x, axis) in itertools.product(
        NAN_MODES.items(), [(rows.T.copy(), 0), (long, 1)]
    ):
        attributes = f"axis = {axis} : i32, {nan_mode(mode)}"
        for name, formula in ("reduce_max", greater), ("reduce_min", lesser):
            yield case(name, [x], formula.reduce(x, axis, keepdims=True), attributes=attributes)
        yield case(
            "argmax", [x], int32(np.apply_along_axis(argmax, axis, x, mode)), attributes=attributes
        )
    last = "axis = 1 : i32"
    for x in int8([[-128] * 3, [127] * 3, [1, 5, 5]]), sample(float16, 2, 3):
        yield case("reduce_max", [x], x.max(1, keepdims=True), attributes=last)
        yield case("reduce_min", [x], x.min(1, keepdims=True), attributes=last)
        yield case("argmax", [x], int32(x.argmax(1)), attributes=last)
    yield case("argmax", [float32([1, 3, 2])], int32(1), attributes="axis = 0 : i32")
    for x in sample(float32, 2, 5, 3), sample(int32, 2, 5, 3) >> 26, np.ones((2, 0), float32):
        yield case("reduce_sum", [x], x.sum(1, x.dtype, keepdims=True), attributes=last)
        yield case("reduce_product", [x], x.prod(1, x.dtype, keepdims=True), attributes=last)
    yield case("reduce_sum", [np.ones((1, 3000), float16)], float16([[3000]]), attributes=last)
    truths = np.array([[False, False], [False, True], [True, True]])
    yield case("reduce_all", [truths], truths.all(1, keepdims=True), attributes=last)
    yield case("reduce_any", [truths], truths.any(1, keepdims=True), attributes=last)


def products():
    for dtype, wide, zeros in (
        (float32, float32, (0, 0)),
        (float16, float32, (0, 0)),
        (int8, int32, (-128, 7)),
    ):
        for depth in 5, 0:
            a, b = sample(dtype, 2, 3, depth), sample(dtype, 2, depth, 4)
            points = [one(dtype, zero) for zero in zeros]
            yield case("matmul", [a, b, *points], (wide(a) - zeros[0]) @ (wide(b) - zeros[1]))
    a, b = sample(int8, 1, 3, 5), sample(int8, 1, 5, 4)
    yield case("matmul", [a, b, int8([3]), int8([-4])], (int32(a) - 3) @ (int32(b) + 4))
    re, im = sample(float32, 2, 4, 8), sample(float32, 2, 4, 8)
    x = np.complex64(re + 1j * im)
    for inverse, y in ("false", np.fft.fft2(x)), ("true", np.fft.ifft2(x) * 32):
        yield case(
            "fft2d", [re, im], y.real, y.imag, attributes=f"inverse = {inverse}", tolerance=1e-4
        )
    y = np.fft.rfft2(re)
    yield case("rfft2d", [re], y.real, y.imag, tolerance=1e-4)


def windows(x, kernel, pad, stride, dilation=None, filler=0):
    """Indexed by batch, pixel, channel and tap."""
    dilation = dilation or [1] * len(kernel)
    x = np.pad(x, [(0, 0), *zip(pad[::2], pad[1::2], strict=True), (0, 0)], constant_values=filler)
    reach = [(k - 1) * d + 1 for k, d in zip(kernel, dilation, strict=True)]
    all_ = np.lib.stride_tricks.sliding_window_view(x, reach, tuple(range(1, x.ndim - 1)))
    return all_[tuple(slice(None, None, step) for step in (1, *stride, 1, *dilation))]


def transposed_convolution(x, w, out_pad, stride):
    (n, ih, iw, _), (oc, kh, kw, _) = x.shape, w.shape
    oh = (ih - 1) * stride[0] + out_pad[0] + out_pad[1] + kh
    ow = (iw - 1) * stride[1] + out_pad[2] + out_pad[3] + kw
    out = np.zeros((n, oh, ow, oc), x.dtype)
    for iy, ix, ky, kx in np.ndindex(ih, iw, kh, kw):
        oy, ox = iy * stride[0] + out_pad[0] + ky, ix * stride[1] + out_pad[2] + kx
        if 0 <= oy < oh and 0 <= ox < ow:
            out[:, oy, ox] += (x[:, iy, ix, None] * w[:, ky, kx]).sum(-1, x.dtype)
    return out


def convolutions():
    kinds = [(float32, float32, "f32", (0, 0), 4), (float16, float16, "f32", (0, 0), 1)]
    for dtype, result, acc, zeros, biases in [*kinds, (int8, int32, "i32", (-7, 100), 4)]:
        wide = int32 if acc == "i32" else float32
        bias = sample(int8, biases).astype(result)

        def convolution(name, x, w, formula, **lists):
            sums = formula(wide(x) - zeros[0], wide(w) - zeros[1], **lists)  # noqa: B023
            operands = [x, w, bias, one(dtype, zeros[0]), one(dtype, zeros[1])]  # noqa: B023
            attributes = f"acc_type = {acc}, {arrays(**lists)}"  # noqa: B023
            return case(name, operands, result(sums + bias), attributes=attributes)  # noqa: B023

        def dense(x, w, **lists):
            taps = np.moveaxis(windows(x, w.shape[1:-1], **lists), x.ndim - 1, -1)
            return np.tensordot(taps, np.moveaxis(w, 0, -1), x.ndim - 1)

        def depthwise(x, w, **lists):
            sums = np.einsum("nyxchw,hwcm->nyxcm", windows(x, w.shape[:2], **lists), w)
            return sums.reshape(*sums.shape[:3], -1)

        x = sample(dtype, 2, 6, 5, 2)
        lists = {"pad": [1, 0, 2, 1], "stride": [2, 1], "dilation": [1, 2]}
        yield convolution("conv2d", x, sample(dtype, 4, 3, 2, 2), dense, **lists)
        yield convolution("depthwise_conv2d", x, sample(dtype, 3, 2, 2, 2), depthwise, **lists)
        lists = {"pad": [0, 1, 1, 0, 1, 1], "stride": [1, 2, 1], "dilation": [2, 1, 1]}
        volume, w = sample(dtype, 1, 3, 3, 4, 2), sample(dtype, 4, 2, 2, 3, 2)
        yield convolution("conv3d", volume, w, dense, **lists)
        if dtype == float32:
            x = np.where(x == x.max(), inf, x)
        for pad, stride in ([1, 0, -1, 2], [2, 3]), ([-2, -1, 0, 0], [1, 1]):
            w = sample(dtype, 4, 3, 2, 2)
            yield convolution(
                "transpose_conv2d", x, w, transposed_convolution, out_pad=pad, stride=stride
            )


def pools():
    for lists in (
        {"kernel": [3, 2], "pad": [1, 2, 1, 0], "stride": [2, 1]},
        {"kernel": [2, 3], "pad": [0, 0, 0, 0], "stride": [2, 2]},
        {"kernel": [1, 1], "pad": [0, 0, 0, 0], "stride": [1, 1]},
    ):
        sizes = arrays(**lists)
        x = RANDOM.choice(float32([nan, -inf, -inf, -inf, -3e38, -1]), (2, 6, 5, 3))
        x[0, :, :, 0], x[0, :, :, 1] = nan, -inf
        for (mode, (greater, _)), filler in zip(NAN_MODES.items(), (-inf, nan), strict=True):
            wanted = greater.reduce(windows(x, **lists, filler=filler), (4, 5))
            yield case("max_pool2d", [x], wanted, attributes=f"{sizes}, {nan_mode(mode)}")
        x = sample(int8, 2, 6, 5, 3)
        yield case(
            "max_pool2d", [x], windows(x, **lists, filler=-128).max((4, 5)), attributes=sizes
        )

        count = windows(np.ones(x.shape, int64), **lists).sum((4, 5))
        bits = int64(np.ceil(np.log2(count)))
        sums = windows(int64(x) + 20, **lists).sum((4, 5))
        mean = apply_scale(sums, ((2**30 + 1) << bits) // count, 30 + bits)
        operands = [x, one(int8, -20), one(int8, 70)]
        yield case(
            "avg_pool2d",
            operands,
            saturated(mean + 70, int8),
            attributes=f"{sizes}, acc_type = i32",
        )
        for x in sample(float32, 2, 6, 5, 3), np.full((2, 6, 5, 3), 6e4, float16):
            mean = windows(float32(x), **lists).sum((4, 5)) / count
            operands = [x, one(x.dtype), one(x.dtype)]
            yield case(
                "avg_pool2d", operands, mean.astype(x.dtype), attributes=f"{sizes}, acc_type = f32"
            )


def resize(x, scale, offset, border, mode, result):
    out = x.astype(result)
    for axis in 1, 2:
        n, d, size = scale[2 * axis - 2], scale[2 * axis - 1], x.shape[axis]
        count = ((size - 1) * n - offset[axis - 1] + border[axis - 1]) // d + 1
        below, past = np.divmod(np.arange(count) * d + offset[axis - 1], n)
        first, second = out.take(below, axis, mode="clip"), out.take(below + 1, axis, mode="clip")
        past = past.reshape(-1, *[1] * (3 - axis))
        if mode == "NEAREST_NEIGHBOR":
            out = np.where(2 * past >= n, second, first)
        else:
            out = (first * (n - past) + second * past) / (n if result == float32 else 1)
    attributes = f"mode = #tosa.resize_mode<{mode}>"
    return case("resize", [x, scale, offset, border], out.astype(result), attributes=attributes)


def resizes():
    for shape, *how in (
        ((2, 3, 4, 2), [4, 2, 6, 2], [-1, -2], [1, 2]),
        ((1, 7, 5, 1), [2, 3, 1, 2], [0, 0], [0, 0]),
        ((1, 1, 1, 3), [3, 1, 2, 1], [0, 0], [2, 1]),
    ):
        reals, bytes_ = sample(float32, *shape), sample(int8, *shape)
        yield resize(reals, *how, "NEAREST_NEIGHBOR", float32)
        yield resize(reals, *how, "BILINEAR", float32)
        yield resize(bytes_, *how, "NEAREST_NEIGHBOR", int8)
        yield resize(bytes_, *how, "BILINEAR", int32)


def layouts():
    for x in sample(float32, 2, 3, 4), sample(uint8, 2, 3, 4), sample(int8, 2, 3, 4) > 0:
        yield case("transpose", [x], x.transpose(1, 2, 0), attributes="perms = array<i32: 1, 2, 0>")
        yield case("reverse", [x], x[:, ::-1], attributes="axis = 1 : i32")
        yield case(
            "concat",
            [x, x[:, :1].copy(), x],
            np.concatenate([x, x[:, :1], x], 1),
            attributes="axis = 1 : i32",
        )
        yield case("slice", [x, [1, 0, 1], [1, -1, 2]], x[1:, :, 1:3])
        yield case("tile", [x, [2, 1, 3]], np.tile(x, (2, 1, 3)))
        wanted = np.pad(x, [(1, 0), (0, 0), (2, 3)], constant_values=x.max())
        yield case("pad", [x, [1, 0, 0, 0, 2, 3], x.max()[None]], wanted)
        yield case("reshape", [x, [4, -1]], x.reshape(4, -1))
    for before, after in (
        ((2, 3, 4), [1, 6, 1, 2, 2]),
        ((1, 2, 1, 3), [2, 3, 1]),
        ((2, 3, 4), [-1]),
        ((1, 1), []),
        ((), [1, -1]),
        ((0, 3), [-1, 6]),
    ):
        x = np.asarray(sample(float32, *before))
        yield case("reshape", [x, after], x.reshape(after))
    x, indices = sample(float32, 2, 5, 3), int32([[4, 0, 2], [1, 3, 0]])
    yield case("gather", [x, indices], np.take_along_axis(x, indices[..., None], 1))
    rows, wanted = sample(float32, 2, 3, 3), x.copy()
    np.put_along_axis(wanted, indices[..., None], rows, 1)
    yield case("scatter", [x, indices, rows], wanted)


with np.errstate(all="ignore"):
    GROUPS = {
        group.__name__: list(group())
        for group in (
            unary,
            binary,
            bitwise,
            casts,
            quantized,
            reductions,
            products,
            convolutions,
            pools,
            resizes,
            layouts,
        )
    }
