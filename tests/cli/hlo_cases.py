"""Operations of StableHLO and tm_tensor in generic form, each with the answer that its
specification gives, worked out in NumPy."""

import functools
import itertools
from dataclasses import dataclass

import numpy as np

rng = np.random.default_rng(16)


@dataclass
class Case:
    name: str
    operands: list
    wanted: list
    properties: str = ""
    regions: tuple = ()
    tolerance: float = 0
    fixed: tuple = ()  # operands whose sizes are always static
    first: int | None = None  # only so many of each result's last axis are returned


def element_of(array):
    dtype = np.dtype(getattr(array, "dtype", array))
    if dtype.kind == "c":
        return f"complex<f{4 * dtype.itemsize}>"
    return "i1" if dtype.kind == "b" else f"{dtype.kind.replace('u', 'ui')}{8 * dtype.itemsize}"


def numbers(shape, dtype="f4", spread=None):
    if spread:
        return rng.integers(-spread, spread, shape).astype(dtype)
    values = rng.standard_normal(shape)
    if np.dtype(dtype).kind == "c":
        values = values + 1j * rng.standard_normal(shape)
    return np.asarray(values, dtype)


def tensor_type(array, dynamic=False, shape=None):
    sizes = "".join("?x" if dynamic else f"{size}x" for size in shape or array.shape)
    return f"tensor<{sizes}{element_of(array)}>"


def function(name, case, dynamic):
    dynamic &= case.first is None
    takes = [tensor_type(x, dynamic and i not in case.fixed) for i, x in enumerate(case.operands)]
    gives = [tensor_type(x, dynamic) for x in case.wanted]
    names = [f"%r#{i}" for i in range(len(gives))]
    parameters = ", ".join(f"%{i}: {t}" for i, t in enumerate(takes))
    regions = ", ".join(f"{{\n{region}\n}}" for region in case.regions)
    text = f"""func.func @{name}({parameters}) -> ({", ".join(gives)}) {{
      %r:{len(gives)} = "{case.name}"({", ".join(f"%{i}" for i in range(len(takes)))})
          <{{{case.properties}}}> {f"({regions})" if regions else ""}
          : ({", ".join(takes)}) -> ({", ".join(takes if case.first else gives)})\n"""
    for i, x in enumerate(case.wanted if case.first else []):
        box = f"{[0] * x.ndim} {list(x.shape)} {[1] * x.ndim}"
        text += f"%s{i} = tensor.extract_slice %r#{i}{box} : {takes[i]} to {gives[i]}\n"
        names[i] = f"%s{i}"
    return f"{text}return {', '.join(names)} : {', '.join(gives)}\n}}\n"


def hlo_region(takes, body, gives):
    """`body` makes %y0, %y1... from the signless scalars %x0, %x1..."""
    text = ""
    for i, element in enumerate(takes):
        name = f"%e{i}" if element.startswith("ui") else f"%x{i}"
        text += f"{name} = tensor.extract %t{i}[] : tensor<{element}>\n"
        if element.startswith("ui"):
            text += (
                f"%x{i} = builtin.unrealized_conversion_cast {name} : {element} to {element[1:]}\n"
            )
    ends = "".join(
        f"%z{i} = tensor.from_elements %y{i} : tensor<{t}>\n" for i, t in enumerate(gives)
    )
    arguments = ", ".join(f"%t{i}: tensor<{t}>" for i, t in enumerate(takes))
    results = ", ".join(f"%z{i}" for i in range(len(gives)))
    types = ", ".join(f"tensor<{t}>" for t in gives)
    return (
        f'^bb0({arguments}):\n{text}\n{body}\n{ends}"stablehlo.return"({results}) : ({types}) -> ()'
    )


def tm_region(takes, body, gives):
    arguments = ", ".join(f"%x{i}: {t}" for i, t in enumerate(takes))
    return f'^bb0({arguments}):\n{body}\n"tm_tensor.yield"(%y0) : ({gives}) -> ()'


def combiner(operation, array):
    t = element_of(array)
    return hlo_region([t, t], f"%y0 = {operation} %x0, %x1 : {t}", [t])


def array_of(items):
    return f"array<i64{': ' if len(items) else ''}{', '.join(map(str, items))}>"


def sort(operands, axis, body, key, first=None, dialect="stablehlo"):
    """`key` gives what a stable ascending sort would go by."""
    order = np.argsort(key(*operands), axis, kind="stable")
    wanted = [np.take_along_axis(x, order, axis)[..., :first] for x in operands]
    takes = [element_of(x) for x in operands for _ in "xy"]
    region = tm_region(takes, body, "i1")
    if dialect == "stablehlo":
        region = hlo_region(takes, body, ["i1"])
    return Case(f"{dialect}.sort", operands, wanted, f"dimension = {axis}", (region,), first=first)


def sorts():
    def tagged(keys):
        return [keys, rng.permutation(keys.size).astype("i4").reshape(keys.shape)]

    def by(predicate, t):
        return f"%y0 = arith.cmp{t[0]} {predicate}, %x0, %x1 : {t}"

    for shape, axis in [((0,), 0), ((1,), 0), ((3, 37), 1), ((21, 2), 0), ((2, 300), -1)]:
        yield sort(tagged(numbers(shape, "f4", 9)), axis, by("olt", "f32"), lambda k, _: k)
    yield sort(tagged(numbers(200, "i4", 2**31)), 0, by("sgt", "i32"), lambda k, _: ~k)
    yield sort(tagged(numbers(150, "u1", 128)), 0, by("ult", "i8"), lambda k, _: k)
    yield sort(tagged(numbers(50, "i8", 2**62)), 0, by("slt", "i64"), lambda k, _: k)
    swapped = "%y0 = arith.cmpf olt, %x1, %x0 : f64"
    yield sort(tagged(numbers((2, 33), "f8", 5)), 1, swapped, lambda k, _: -k)
    magnitudes = """%p = math.absf %x0 : f16
        %q = math.absf %x1 : f16
        %y0 = arith.cmpf olt, %p, %q : f16"""
    yield sort(tagged(numbers(130, "f2", 9)), 0, magnitudes, lambda k, _: abs(k))
    two_keys = """%less = arith.cmpi slt, %x0, %x1 : i32
        %same = arith.cmpi eq, %x0, %x1 : i32
        %next = arith.cmpi sgt, %x2, %x3 : i32
        %y0 = arith.select %same, %next, %less : i1"""
    for first in (None, 3):
        operands = [numbers((2, 101), "i4", 3), *tagged(numbers((2, 101), "i4", 3))]
        yield sort(operands, 1, two_keys, lambda k, m, _: 10 * k - m, first)
    for keys in (numbers((3, 400), "f4", 20), np.arange(200, dtype="f4")):
        yield sort(tagged(keys), -1, by("ogt", "f32"), lambda k, _: -k, first=7)
    yield sort(tagged(numbers(700, "f4", 99)), 0, by("olt", "f32"), lambda k, _: k, first=40)

    special = np.array([np.nan, 0, -np.inf, -0.0, np.inf, -np.nan, 1e-45, -1, 0] * 3, "f4")
    rank = np.unique(special, return_inverse=True)[1]
    yield sort(tagged(special), 0, by("ole", "f32"), lambda *_: rank, dialect="tm_tensor")
    yield sort(tagged(special), 0, by("oge", "f32"), lambda *_: -rank, dialect="tm_tensor")
    in_order = "%gap = arith.subi %x1, %x0 : i32\n%zero = arith.constant 0 : i32\n"
    in_order += "%y0 = arith.cmpi sge, %gap, %zero : i32"
    yield sort(tagged(numbers(40, "i4", 4)), 0, in_order, lambda k, _: k, dialect="tm_tensor")

    for k, has_indices in [(0, False), (4, False), (30, True)]:
        values, indices = tagged(numbers((30, 3), "f4", 6))
        order = np.argsort(-values, 0, kind="stable")[:k].astype("i4")
        wanted = [np.take_along_axis(x, order, 0) for x in (values, indices)]
        wanted[1] = wanted[1] if has_indices else order
        operands = [values, indices][: 1 + has_indices] + [np.zeros_like(x) for x in wanted]
        region = tm_region(["f32"] * 2, by("ogt", "f32"), "i1")
        yield Case("tm_tensor.topk", operands, wanted, "dimension = 0", (region,))


def window_indices(shape, sizes, strides, padding, dilations, base):
    """For each window, its elements' indexes in order. Those of padding and holes are None."""
    axes = []
    for n, size, stride, (low, high), dilation, gap in zip(
        shape, sizes, strides, padding, dilations, base, strict=True
    ):
        length = low + max((n - 1) * gap + 1, 0) + high
        starts = range(0, length - (size - 1) * dilation, stride)
        places = [[start + i * dilation - low for i in range(size)] for start in starts]
        axes.append(
            [[p // gap if p % gap == 0 <= p < n * gap else None for p in w] for w in places]
        )
    windows = [list(itertools.product(*ranges)) for ranges in itertools.product(*axes)]
    return [len(axis) for axis in axes], [[None if None in i else i for i in w] for w in windows]


def window_properties(sizes, strides, padding):
    return (
        f"window_dimensions = {array_of(sizes)}, window_strides = {array_of(strides)}, "
        f"padding = dense<{[list(p) for p in padding]}> : tensor<{len(sizes)}x2xi64>"
    )


def reduce_window(
    x, start, operation, function, sizes, strides, padding, dilations=None, base=None
):
    ones = [1] * x.ndim
    dilations, base = dilations or ones, base or ones
    shape, windows = window_indices(x.shape, sizes, strides, padding, dilations, base)
    wanted = [functools.reduce(function, [x[i] for i in w if i], start) for w in windows]
    properties = window_properties(sizes, strides, padding)
    properties += f", window_dilations = {array_of(dilations)}, base_dilations = {array_of(base)}"
    wanted = [np.array(wanted, x.dtype).reshape(shape)]
    operands = [x, np.array(start, x.dtype)]
    return Case("stablehlo.reduce_window", operands, wanted, properties, (combiner(operation, x),))


def select_and_scatter(x, sizes, strides, padding):
    ones = [1] * x.ndim
    shape, windows = window_indices(x.shape, sizes, strides, padding, ones, ones)
    source, wanted = numbers(shape, "f4", 9), np.full_like(x, 0.5)
    for window, value in zip(windows, source.flat, strict=True):
        if any(window):
            wanted[max(filter(None, window), key=lambda i: x[i])] += value
    select = hlo_region(["f32"] * 2, "%y0 = arith.cmpf oge, %x0, %x1 : f32", ["i1"])
    return Case(
        "stablehlo.select_and_scatter",
        [x, source, np.array(0.5, "f4")],
        [wanted],
        window_properties(sizes, strides, padding),
        (select, combiner("arith.addf", x)),
    )


def windows():
    x = numbers((5, 9), "f4", 9)
    add, most = ("arith.addf", np.add), ("arith.maximumf", np.maximum)
    yield reduce_window(x, -np.inf, *most, [2, 3], [1, 2], [(1, 0), (2, 2)])
    yield reduce_window(x, 0, *add, [2, 2], [2, 1], [(0, 1), (-1, -2)], [1, 3], [2, 1])
    yield reduce_window(x, 0, *add, [1, 10], [1, 1], [(0, 0), (0, 0)])
    yield reduce_window(x, 0, *add, [1, 8], [1, 1], [(0, 0), (7, 0)])
    yield reduce_window(x, 0, *add, [1, 1], [2, 2], [(0, 0), (0, 0)])
    ties = numbers((6, 7), "f4", 2)
    yield select_and_scatter(ties, [2, 2], [2, 2], [(0, 0), (0, 0)])
    yield select_and_scatter(ties, [3, 2], [1, 2], [(1, 1), (2, 1)])


def tm_scan(x, axis, is_inclusive):
    seed = np.asarray(numbers(np.delete(x.shape, axis), x.dtype, 9))
    seeds = np.expand_dims(seed, axis)
    sums = np.cumsum(np.concatenate([seeds * (not is_inclusive), x], axis), axis, dtype=x.dtype)
    wanted = np.delete(sums, 0 if is_inclusive else -1, axis)
    last = np.asarray(np.take(np.concatenate([seeds, wanted], axis), -1, axis))
    region = tm_region(["i32"] * 2, "%y0 = arith.addi %x0, %x1 : i32", "i32")
    properties = f"dimension = {axis}, inclusive = {str(is_inclusive).lower()}"
    return Case(
        "tm_tensor.scan", [x, np.zeros_like(x), seed], [wanted, last], properties, (region,)
    )


def scans():
    x = numbers((3, 7, 18), "i4", 9)
    for axis, backward in itertools.product(range(3), (False, True)):
        sizes, padding = [1] * 3, [(0, 0)] * 3
        sizes[axis] = x.shape[axis]
        padding[axis] = (0, sizes[axis] - 1) if backward else (sizes[axis] - 1, 0)
        yield reduce_window(x, 0, "arith.addi", np.add, sizes, [1] * 3, padding)

    # Which is associative, and does not commute.
    latest = """%zero = arith.constant 0 : i32
        %is_zero = arith.cmpi eq, %x1, %zero : i32
        %y0 = arith.select %is_zero, %x0, %x1 : i32"""
    for padding in [(11, 0), (0, 11)]:
        x = numbers(12, "i4", 2)
        case = reduce_window(x, 0, "", lambda a, b: b or a, [12], [1], [padding])
        case.regions = (hlo_region(["i32"] * 2, latest, ["i32"]),)
        yield case

    for shape, axis in [((9,), 0), ((4, 5), 0), ((4, 5), 1), ((2, 0), 1)]:
        for is_inclusive in (False, True):
            yield tm_scan(numbers(shape, "i4", 9), axis, is_inclusive)

    ones = np.ones(3000, "f2")
    region = tm_region(["f16"] * 2, "%y0 = arith.addf %x0, %x1 : f16", "f16")
    wanted = [np.arange(1, 3001).astype("f2"), np.array(3000, "f2")]
    operands = [ones, ones, np.array(0, "f2")]
    yield Case("tm_tensor.scan", operands, wanted, "dimension = 0, inclusive = true", (region,))


def scatter(shape, indices, window, inserted, indexed, batches=((), ()), vector=-1, leads=False):
    """The window's dimensions come last in the updates, unless it `leads`."""
    vector %= indices.ndim + (vector >= 0)
    counts = [n for axis, n in enumerate(indices.shape) if axis != vector]
    dims = [i + (0 if leads else len(counts)) for i in range(len(window))]
    x, updates = (
        numbers(shape, "i4", 9),
        numbers(window + counts if leads else counts + window, "i4", 9),
    )
    wanted = x.copy()
    for at in np.ndindex(updates.shape):
        which = [i for dim, i in enumerate(at) if dim not in dims]
        start = np.atleast_1d(indices[(*which[:vector], ..., *which[vector:])])
        offsets = iter(at[dim] for dim in dims)
        place = [0 if a in (*inserted, *batches[0]) else next(offsets) for a in range(x.ndim)]
        for axis, index in zip(indexed, start, strict=True):
            place[axis] += int(index)
        for axis, dim in zip(*batches, strict=True):
            place[axis] += which[dim - (dim > vector)]
        if all(0 <= i < n for i, n in zip(place, shape, strict=True)):
            wanted[tuple(place)] -= updates[at]
    fields = {
        "update_window_dims": dims,
        "inserted_window_dims": inserted,
        "input_batching_dims": batches[0],
        "scatter_indices_batching_dims": batches[1],
        "scatter_dims_to_operand_dims": indexed,
    }
    text = "".join(f"{name} = {list(items)}, " for name, items in fields.items() if items)
    text += f"index_vector_dim = {vector}"
    properties = f"scatter_dimension_numbers = #stablehlo.scatter<{text}>"
    regions = (combiner("arith.subi", x),)
    return Case("stablehlo.scatter", [x, indices, updates], [wanted], properties, regions)


def scatters():
    far = np.array([[2], [-1], [2], [7], [6], [2**63 - 1], [-(2**63)], [-3], [5]])
    yield scatter([7], far, [], [0], [0])
    yield scatter([7, 20], far, [20], [0], [0])
    yield scatter([7], far, [3], [], [0])
    yield scatter([7], far.astype("u8"), [3], [], [0])
    yield scatter([300], np.array([200, 3, 255], "u1"), [], [0], [0], vector=1)
    yield scatter([5, 6, 4], numbers((2, 3, 4), "i4", 7), [2, 3], [1], [2, 1], vector=0, leads=True)
    yield scatter([4, 3, 5], numbers((6, 3, 1), "i2", 5), [2], [0], [0], ([1], [1]))
    yield scatter([4, 5], np.zeros((0, 1), "i4"), [5], [0], [0])
    yield scatter([4, 5], np.zeros(0, "i4"), [2, 5], [], [])

    region = tm_region(["i32"] * 2, "%y0 = arith.subi %x1, %x0 : i32", "i32")
    for window, indexed in [([], [1, 0]), ([1, 6], [0]), ([2], [0, 1])]:
        x, updates = numbers((4, 6), "i4", 9), numbers([9, *window], "i4", 9)
        indices, wanted = rng.integers(0, 4, (9, len(indexed))).astype("i4"), x.copy()
        for start, update in zip(indices, updates, strict=True):
            place = np.zeros(2, int)
            place[indexed] = start
            update = update.reshape(([1, 1, *window])[-2:])
            wanted[tuple(slice(p, p + n) for p, n in zip(place, update.shape, strict=True))] -= (
                update
            )
        properties = f"dimension_map = {array_of(indexed)}, unique_indices = false"
        yield Case(
            "tm_tensor.scatter", [updates, indices, x], [wanted], properties, (region,), 0, (1,)
        )


def fft(kind, batch, lengths, dtype="c8"):
    real = np.zeros((), dtype).real.dtype
    shape = [*batch, *lengths[:-1], lengths[-1] // 2 + 1 if kind == "IRFFT" else lengths[-1]]
    x = numbers(shape, real if kind == "RFFT" else dtype)
    wide = x.astype(complex if x.dtype.kind == "c" else float)
    wanted = getattr(np.fft, f"{kind.lower()}n")(wide, lengths, range(-len(lengths), 0))
    wanted = wanted.astype(real if kind == "IRFFT" else dtype)
    properties = f"fft_type = #stablehlo<fft_type {kind}>, fft_length = {array_of(lengths)}"
    return Case("stablehlo.fft", [x], [wanted], properties, (), 20 * np.finfo(real).eps)


def ffts():
    for n in (1, 7, 60, 512, 131):
        yield fft("FFT", [2], [n])
    yield fft("IFFT", [], [18, 35], "c16")
    yield fft("FFT", [0], [4])
    for batch, lengths in [([2], [9]), ([17], [20]), ([], [3, 2, 40])]:
        yield fft("RFFT", batch, lengths)
        yield fft("IRFFT", batch, lengths)


def adjoint(x):
    return x.mT.conj()


def poisoned(a, is_lower, diagonal=0):
    """With NaN wherever it must not be read."""
    mask = np.tri(a.shape[-1], k=-diagonal, dtype=bool)
    return np.where(mask if is_lower else mask.T, a, np.nan).astype(a.dtype)


def flags(**values):
    return ", ".join(f"{name} = {str(bool(value)).lower()}" for name, value in values.items())


def cholesky(batch, n, dtype, is_lower):
    a = numbers((*batch, n, n), dtype)
    a = a @ adjoint(a) / n + np.eye(n, dtype=dtype)
    wanted = np.linalg.cholesky(a.astype(np.result_type(a, float)), upper=not is_lower)
    operands, tolerance = [poisoned(a, is_lower)], 20 * np.finfo(dtype).eps
    return Case(
        "stablehlo.cholesky", operands, [wanted.astype(dtype)], flags(lower=is_lower), (), tolerance
    )


def triangles():
    yield cholesky([], 53, "f4", True)
    yield cholesky([2], 26, "c8", False)
    yield cholesky([2], 3, "c16", True)
    yield cholesky([2, 2], 5, "f2", False)
    a = np.array([[[4, 0], [2, 5]], [[1, 0], [1, 1]]], "f4")
    wanted = np.array([[[2, 0], [1, 2]], [[np.nan, 0], [np.nan, np.nan]]], "f4")
    yield Case("stablehlo.cholesky", [a], [wanted], flags(lower=True))

    turns = {"NO_TRANSPOSE": lambda a: a, "TRANSPOSE": lambda a: a.mT, "ADJOINT": adjoint}
    for i, (turn, on_left, is_lower) in enumerate(itertools.product(turns, (0, 1), (0, 1))):
        n, dtype = 50 if i % 5 == 0 else 4, "c8" if i >= 7 else "f4"
        is_unit = i % 3 == 0
        a = numbers((2, n, n), dtype) / n + 2 * np.eye(n, dtype=dtype)
        a = poisoned(a, is_lower, is_unit)
        b = numbers((2, n, 3) if on_left else (2, 3, n), dtype)
        inverse = np.linalg.inv(turns[turn](np.nan_to_num(a) + is_unit * np.eye(n)))
        wanted = (inverse @ b if on_left else b @ inverse).astype(dtype)
        properties = flags(left_side=on_left, lower=is_lower, unit_diagonal=is_unit)
        properties += f", transpose_a = #stablehlo<transpose {turn}>"
        yield Case("stablehlo.triangular_solve", [a, b], [wanted], properties, (), 1e-5)


def lu(a, tolerance=1e-4):
    """By elimination, a column at a time, with LAPACK's choice of pivots."""
    *batch, m, n = a.shape
    factors = a.astype(np.result_type(a, float))
    pivots = np.zeros((*batch, min(m, n)), "i4")
    order = np.tile(np.arange(m, dtype="i4"), (*batch, 1))
    for at, k in itertools.product(np.ndindex(*batch), range(min(m, n))):
        x = factors[at]
        best = pivots[at][k] = k + np.argmax(abs(x[k:, k].real) + abs(x[k:, k].imag))
        x[[k, best]], order[at][[k, best]] = x[[best, k]], order[at][[best, k]]
        x[k + 1 :, k] /= x[k, k] or 1
        x[k + 1 :, k + 1 :] -= np.outer(x[k + 1 :, k], x[k, k + 1 :])
    wanted, target = [factors.astype(a.dtype), pivots, order], '"LuDecomposition"'
    return Case("stablehlo.custom_call", [a], wanted, f"call_target_name = {target}", (), tolerance)


def eliminations():
    for shape, dtype in [((70, 70), "f4"), ((2, 40, 5), "c8"), ((2, 1, 35, 70), "f8")]:
        yield lu(numbers(shape, dtype))
    yield lu(np.array([[0, 1, 2], [0, 4, 8], [0, -4, -8]], "f2"), 0)
    yield lu(numbers((2, 3, 0)), 0)


def concatenations():
    for shapes, axis in [([(2, 3), (2, 0), (2, 5)], 1), ([(4,)], 0), ([(0, 2), (0, 1)], 1)]:
        parts = [numbers(shape, "u1", 99) for shape in shapes]
        yield Case(
            "stablehlo.concatenate", parts, [np.concatenate(parts, axis)], f"dimension = {axis}"
        )


def attentions():
    for dtype, mask_type, scale in [("f4", None, None), ("f4", bool, 0.5), ("f2", "f2", None)]:
        q, k, v = (numbers(shape, dtype) for shape in [(2, 5, 8), (2, 19, 8), (2, 19, 3)])
        scores = q.astype(float) @ k.mT * (scale or 8**-0.5)
        masks = []
        if mask_type:
            counts = rng.random(scores.shape) < 0.7
            counts[1, 2] = False
            bias = np.where(
                counts, 0 if mask_type is bool else numbers(scores.shape, dtype), -np.inf
            )
            masks = [counts if mask_type is bool else bias.astype(dtype)]
            scores += bias
        powers = np.exp(scores)
        wanted = (powers / np.maximum(powers.sum(-1, keepdims=True), 1e-300) @ v).astype(dtype)
        operands = [q, k, v, *masks, np.zeros_like(wanted)]
        properties = f"scale = {scale} : f64" if scale else ""
        yield Case(
            "tm_tensor.attention", operands, [wanted], properties, (), 9 * np.finfo(dtype).eps
        )


GROUPS = {
    group.__name__: list(group())
    for group in (
        *(sorts, windows, scans, scatters, ffts),
        *(triangles, eliminations, concatenations, attentions),
    )
}

LARGE = [
    sort([numbers((64, 3000))], 1, "%y0 = arith.cmpf olt, %x0, %x1 : f32", lambda keys: keys),
    tm_scan(numbers((64, 50, 60), "i4", 9), 1, False),
    fft("RFFT", [300], [96]),
    cholesky([16], 90, "f4", True),
    lu(numbers((8, 66, 50), "f8")),
]
