"""Linalg of every schedule, on tensors and on strided memrefs."""

import math

from ..elements import EXACT_UP_TO, HALVES, epsilon, is_float, is_real, is_sized, width
from ..ir import INDEX, Dim, Type, tensor, typed
from ..numbers import SMALL
from .expressions import add, cast, compare, expression, multiply, select, subtract
from .nests import (
    Nest,
    at_most,
    destination,
    filled,
    new_array,
    room_for,
    some_kind,
    start,
    structured,
)
from .rules import rule
from .slices import merged, reshaped
from .tensors import math_function, padded

NARROWER = {"f64": ["f32"], "f32": ["i8", *HALVES], "i32": ["i8", "i8", "i16"], "i64": ["i32"]}
FLOAT_JOINS = ["maximumf", "minimumf"]
INTEGER_JOINS = ["muli", "maxsi", "minsi", "maxui", "minui", "xori", "andi", "ori"]


def some_array(s, **wishes):
    return s.array(some_kind(s), **wishes)


def over(s, value, extra=()):
    """A nest over the value's axes and more, in some order, and the loop of each of those."""
    dims = [*value.dims, *extra]
    order = s.dice.mostly_in_order(range(len(dims)))
    nest = Nest(s, value.type.kind, [dims[axis] for axis in order])
    return nest, [order.index(axis) for axis in range(len(dims))]


def formula_of(s, value):
    dice = s.dice
    nest, axes = over(s, value, dice.some(dice.dims(1, value.dims), 0.2))
    body, element = nest.body, value.element
    terms = [nest.read(value, axes[: value.type.rank])]
    terms += [nest.read_another(element) for _ in range(dice.randint(0, 2))]
    if axes and dice.chance(0.2):
        terms.append(cast(body, nest.index(dice.choice(axes)), element))
    if dice.chance(0.15):
        terms.append(cast(body, nest.read_another(dice.element()), element))
    if dice.chance(0.15):
        terms.append(s.value(Type(element)))
    results = [expression(body, terms)]
    if dice.chance(0.1):
        results.append(cast(body, dice.choice(terms + results), dice.element()))
    may_overwrite = value.type.kind == "tensor" or (value.writable and len(nest.inputs) == 1)
    if may_overwrite and len(axes) == value.type.rank and dice.chance(0.25):
        nest.write(value, axes)
    for result in results[len(nest.outputs) :]:
        order = dice.mostly_in_order(axes)
        nest.write(destination(s, nest.kind, result.element, nest.dims(order)), order)
    return nest.finish(*results)


@rule(5)
def elementwise(s):
    return formula_of(s, some_array(s))


@rule(outermost=True)
def elementwise_function(s):
    value = some_array(s, fits=is_float)
    nest, axes = over(s, value)
    x, tolerance = math_function(
        nest.body, nest.read(value, axes), nest.read_another(value.element)
    )
    nest.write(s.uninitialised(value.type.shaped(value.dims)), axes)
    s.observe(*nest.finish(x), tolerance)


@rule(2)
def named_elementwise(s):
    x = some_array(s, fits=is_sized)
    kind, dice = x.type.kind, s.dice
    y = s.value(x.type) if kind == "tensor" else new_array(s, kind, x.element, x.dims)
    output = x if kind == "tensor" and dice.chance(0.4) else destination(s, kind, x.element, x.dims)
    name = dice.choice(
        ["add", "sub", "mul", "max", "min", "copy", "copy"] + ["square"] * is_float(x.element)
    )
    head = f"linalg.{name}"
    if name != "copy" and dice.chance(0.3):
        suffix = "_signed" if name in ("max", "min") else ""
        head = f"linalg.elementwise kind=#linalg.elementwise_kind<{name}{suffix}>"
    return structured(s, head, [x] if name in ("copy", "square") else [x, y], [output])


@rule(2)
def movement(s):
    """A transpose, a broadcast, or both."""
    dice, value = s.dice, some_array(s, ranks=(1, 2, 2, 3, 4))
    extra = dice.some(dice.dims(1, value.dims), 0.4)
    if dice.chance(0.5):
        nest, axes = over(s, value, extra)
        x, order = nest.read(value, axes[: value.type.rank]), dice.shuffled(axes)
        nest.write(destination(s, nest.kind, value.element, nest.dims(order)), order)
        return nest.finish(x, bound=value.bound)
    if extra:
        axis = dice.randint(0, value.type.rank)
        name, attribute = "broadcast", f"dimensions = [{axis}]"
        dims = [*value.dims[:axis], *extra, *value.dims[axis:]]
    else:
        order = dice.shuffled(range(value.type.rank))
        name, attribute = "transpose", f"permutation = {order}"
        dims = [value.dims[axis] for axis in order]
    output = destination(s, value.type.kind, value.element, dims)
    text = f"linalg.{name} ins({typed([value])}) outs({typed([output])}) {attribute}"
    (result,) = s.ops([output.type] * (output.type.kind == "tensor"), text) or [output]
    result.bound = None if result.writable else value.bound
    return result


def reduction_of(s, value):
    dice, element = s.dice, value.element
    nest, axes = over(s, value)
    kept = dice.some(axes)
    terms = nest.points(axis for axis in axes if axis not in kept)
    joins = FLOAT_JOINS if is_float(element) else INTEGER_JOINS
    ways = [dice.choice(["sum", "sum", "join", "join", "ordered"]), *dice.some(["squares"], 0.25)]
    if room_for(element, terms) < SMALL**2:
        ways = ["join"]
    elif "sum" in ways or "squares" in ways:
        value = at_most(s, value, math.isqrt(room_for(element, terms)))
    x, results = nest.read(value, axes), []
    keeps_dims = dice.chance(0.2)
    subscripts = [axis if axis in kept else "0" for axis in axes] if keeps_dims else kept
    dims = [dice.dim(1) if axis == "0" else nest.loops[axis] for axis in subscripts]
    for way in ways:
        so_far = nest.write(start(s, nest.kind, element, dims), subscripts)
        if way == "join":
            results.append(nest.body.apply(dice.choice(joins), x, so_far))
        elif way == "ordered":
            results.append(subtract(nest.body, x, so_far))
        else:
            term = multiply(nest.body, x, x) if way == "squares" else x
            results.append(add(nest.body, *dice.shuffled([term, so_far])))
    is_bounded = value.bound is not None and is_float(element)
    return nest.finish(*results, bound=value.bound**2 * terms + SMALL if is_bounded else None)


@rule(4)
def reduction(s):
    return reduction_of(s, some_array(s, fits=is_real))


@rule(0.3)
def long_sum_of_halves(s):
    """Only a sum that accumulates in f32, as the manual promises, gets these right."""
    dice, element = s.dice, s.dice.choice(HALVES)
    nest = Nest(s, "tensor", [dice.dim(dice.randint(1, 2)), dice.dim(EXACT_UP_TO[element] + 90)])
    type_ = tensor(element, nest.loops)
    x = nest.read(s.argument(type_, data=abs(dice.array(type_, SMALL))), nest.all)
    terms = [x, *dice.some([multiply(nest.body, x, x)])]
    starts = [nest.write(filled(s, "tensor", element, nest.loops[:1], 0), [0]) for _ in terms]
    return nest.finish(*(add(nest.body, *pair) for pair in zip(starts, terms, strict=True)))


@rule()
def named_reduction(s):
    value = s.array(ranks=(1, 2, 3), fits=is_real)
    axes = s.dice.some(range(value.type.rank)) or [0]
    dims = [dim for axis, dim in enumerate(value.dims) if axis not in axes]
    join = s.dice.choice(FLOAT_JOINS if is_float(value.element) else ["addi", *INTEGER_JOINS])
    output = start(s, "tensor", value.element, dims)
    text = f"{{ arith.{join} }} ins({typed([value])}) outs({typed([output])}) dimensions = {axes}"
    return s.op(output.type, f"linalg.reduce {text}")


@rule()
def search(s):
    """The index of the greatest or least element of each row."""
    value = some_array(s, ranks=(1, 2, 3), fits=is_sized)
    nest = Nest(s, value.type.kind, value.dims)
    x, body, kept = nest.read(value, nest.all), nest.body, nest.all[:-1]
    where, best = (
        nest.write(start(s, nest.kind, element, nest.dims(kept)), kept)
        for element in (s.dice.choice(["i32", "i64"]), value.element)
    )
    order = s.dice.choice("oou" if is_float(x.element) else "ssu") + s.dice.choice(
        ["gt", "ge", "lt", "le"]
    )
    wins, here = compare(body, x, best, order), cast(body, nest.index(len(kept)), where.element)
    return nest.finish(select(body, wins, here, where), select(body, wins, x, best))


@rule()
def paired_search(s):
    """The same as JAX writes it: of two values with their places, the better or else the first."""
    dice, value = s.dice, some_array(s, ranks=(1, 2, 3), fits=is_sized)
    nest = Nest(s, value.type.kind, value.dims)
    x, body, kept = nest.read(value, nest.all), nest.body, nest.all[:-1]
    best = nest.write(start(s, nest.kind, value.element, nest.dims(kept)), kept)
    where = nest.write(filled(s, nest.kind, "i32", nest.dims(kept), dice.choice([0, 0, 5])), kept)
    (a, i), (b, j) = dice.shuffled([(best, where), (x, cast(body, nest.index(len(kept)), "i32"))])
    has_nan = is_float(x.element)
    wins = compare(body, a, b, ("o" if has_nan else dice.choice("su")) + dice.choice(["gt", "lt"]))
    wins = body.apply("ori", wins, compare(body, a, a, "une")) if has_nan else wins
    equal = compare(body, a, b, "oeq" if has_nan else "eq")
    goes = body.apply("ori", wins, body.apply("andi", equal, compare(body, i, j, "slt")))
    return nest.finish(select(body, wins, a, b), select(body, goes, i, j))


@rule(2)
def gather(s):
    """Reads a table at indexes that are the loops' own, rotated or loaded."""
    dice, table = s.dice, some_array(s, ranks=(1, 2, 3), least=1)
    nest, axes = over(s, table, dice.some(dice.dims(1, table.dims)))
    body, indexes = nest.body, []
    for axis, dim in zip(axes, table.dims, strict=False):
        index, way = nest.index(axis), dice.choice(["same", "same", "rotated", "loaded"])
        if way == "rotated":
            one = body.index(1)
            after = select(body, compare(body, index, one, "ult"), s.size(dim), index)
            index = subtract(body, after, one)
        elif way == "loaded":
            over_axes = dice.some(axes)
            type_ = Type(
                dice.choice(["i32", "i64", "index"]), nest.kind, tuple(nest.dims(over_axes))
            )
            keys = s.argument(type_, data=dice.arrays.integers(dim.size, size=type_.shape))
            index = cast(body, nest.read(keys, over_axes), "index")
        indexes.append(index)
    x = body.load(table, indexes)
    in_place = nest.kind == "tensor" and tuple(nest.dims(axes)) == table.dims and dice.chance(0.3)
    nest.write(table if in_place else destination(s, nest.kind, x.element, nest.dims(axes)), axes)
    return nest.finish(x, bound=table.bound)


@rule(0.5)
def ring_buffer(s):
    """Reads a table at an index that wraps, as a narrow integer."""
    dice, kind = s.dice, some_kind(s)
    narrow = "i8" if dice.on_gpu else dice.choice(["i3", "i4", "i8"])
    table = new_array(s, kind, dice.element(), [dice.dim(2 ** width(narrow))])
    nest = Nest(s, kind, [dice.dim(table.type.count + dice.randint(1, 70))])
    index = cast(nest.body, cast(nest.body, nest.index(0), narrow, True), "index", True)
    nest.write(destination(s, kind, table.element, nest.loops), [0])
    return nest.finish(nest.body.load(table, [index]))


@rule(0.5)
def irregular_subscripts(s):
    """Reversed, repeated or cyclic."""
    value = some_array(s, ranks=(1,), least=1, static=True)
    size = value.type.count
    text, count = s.dice.choice(
        [(f"{size - 1} - d0", size), ("d0 floordiv 2", 2 * size), (f"d0 mod {size}", 2 * size)]
    )
    nest = Nest(s, value.type.kind, [Dim(count)])
    x = nest.read(value, [text])
    nest.write(destination(s, nest.kind, value.element, nest.loops), [0])
    return nest.finish(x, bound=value.bound)


def sum_of_products(nest, element, left, right, kept):
    """`left` and `right` are arrays with their subscripts. Their bounds keep the sum exact."""
    s, body = nest.s, nest.body
    x, y = (
        cast(body, nest.read(*factor), element, s.dice.chance(0.3) and not is_float(element))
        for factor in (left, right)
    )
    if not is_float(element) and s.dice.chance(0.2):
        x = subtract(body, x, body.constant(x.type, 3))
    so_far = nest.write(start(s, nest.kind, element, nest.dims(kept)), kept)
    total = add(body, *s.dice.mostly_in_order([so_far, multiply(body, *s.dice.shuffled([x, y]))]))
    terms = nest.points(loop for loop in nest.all if loop not in kept)
    bound = left[0].bound * SMALL * terms + SMALL if is_float(element) else None
    return nest.finish(total, bound=bound)


def accumulator_for(dice, element, terms):
    """The type of a sum of products of these elements."""
    wider = [wide for wide, narrow in NARROWER.items() if element in narrow and element != "i8"]
    wider = ["i32"] if element == "i8" else wider
    if room_for(element, terms) < SMALL**2 or (
        wider and element not in ("f32", "i32") and dice.chance(0.7)
    ):
        return wider[0]
    return wider[0] if wider and dice.chance(0.1) else element


def factor(s, kind, element, dims):
    return new_array(s, kind, element, dims, SMALL if is_float(element) else None)


def contraction_of(s, left):
    dice = s.dice
    if left.type.rank == 0:
        return [left]
    columns = dice.dims(dice.choice([0, 1, 1, 1, 1, 2]), left.dims)
    nest, axes = over(s, left, columns)
    own, columns = axes[: left.type.rank], axes[left.type.rank :]
    order = dice.mostly_in_order(own)
    depth = order[-2:] if len(order) > 2 and dice.chance(0.3) else order[-1:]
    rows = order[: -len(depth)]
    element = accumulator_for(dice, left.element, nest.points(depth))
    left = at_most(s, left, room_for(element, nest.points(depth)) // SMALL)
    subscripts = dice.mostly_in_order(dice.some(rows[:-1]) + depth + columns)
    right = factor(s, nest.kind, left.element, nest.dims(subscripts))
    if left.element in ("f32", "f64") and dice.chance(0.1):  # quantized weights
        right = new_array(s, nest.kind, "i8", nest.dims(subscripts), SMALL)
    kept = dice.mostly_in_order(rows + columns)
    return sum_of_products(nest, element, (left, own), (right, subscripts), kept)


def left_factor(s, ranks, fits):
    """A new one leaves room in the budget for the columns."""
    kind = some_kind(s)
    room = s.dice.budget // 4
    earlier = s.find(
        lambda v: v.type.kind == kind
        and v.type.rank in ranks
        and fits(v.element)
        and v.type.count <= room
    )
    dims = s.dice.dims(s.dice.choice(ranks) + 1)[1:]
    return earlier or factor(s, kind, s.dice.element(fits), dims)


@rule(4)
def contraction(s):
    return contraction_of(s, left_factor(s, (1, 2, 2, 2, 3), is_real))


@rule(3)
def named_product(s):
    dice, left = s.dice, left_factor(s, (1, 2, 2, 2, 2, 3), is_sized)
    *rows, depth = left.dims
    is_square = left.type.count * depth.size <= dice.budget * 2 and dice.chance(0.5)
    columns = dice.some([depth] if is_square else dice.dims(1, left.dims), 0.85)
    names = [["dot", "vecmat"], ["matvec", "matmul"], ["batch_matvec", "batch_matmul"]]
    element, kind = accumulator_for(dice, left.element, depth.size), left.type.kind
    left = at_most(s, left, room_for(element, depth.size) // SMALL)
    right = factor(s, kind, left.element, [*rows[:-1], depth, *columns])
    output = start(s, kind, element, rows + columns)
    bound = left.bound * SMALL * depth.size + SMALL if is_float(element) else None
    name = names[len(rows)][len(columns)]
    return structured(s, f"linalg.{name}", [left, right], [output], bound=bound)


@rule(1.5, nests=True)
def repeated_layer(s):
    """A loop whose rounds multiply what it carries by the same weights."""
    dice = s.dice
    element = dice.choice(["f32", "f32", "i32"])
    size = round(dice.budget ** (1 / 3) * dice.uniform(0.7, 1.5))
    hidden = dice.dim(dice.choice([size, size // 32 * 32 or size]))
    type_, body = tensor(element, [dice.dim(dice.randint(0, size // 2 + 1)), hidden]), s.inner()
    weights, first = factor(s, "tensor", element, [hidden] * 2), s.value(type_)
    zeros, carried = s.constant(type_, 0), s.new(type_)
    (product,) = structured(body, "linalg.matmul", [at_most(body, carried, 0), weights], [zeros])
    body.emit(f"scf.yield {typed([product])}")
    head = (
        f"scf.for {s.new(INDEX)} = {s.index(0)} to {s.known(dice.randint(2, 3))} step {s.index(1)}"
    )
    return s.op(type_, f"{head} iter_args({carried} = {first}) -> ({type_}) {{", body, "}")


@rule()
def between_reshapes(s):
    """Another operation, on a tensor with two of its axes merged."""
    value = s.array(ranks=(2, 3, 4), fits=is_real, least=1)
    axis = s.dice.randrange(value.type.rank - 1)
    pair = value.dims[axis : axis + 2]
    flat = reshaped(s, value, [*value.dims[:axis], merged(pair), *value.dims[axis + 2 :]], axis)
    result = s.dice.choice([formula_of, reduction_of, contraction_of])(s, flat)[0]
    if merged(pair) not in result.dims:
        return result
    axis = result.dims.index(merged(pair))
    return reshaped(s, result, [*result.dims[:axis], *pair, *result.dims[axis + 1 :]], axis)


def image(s, kind, element, dims):
    """A new array, or a smaller one that is padded to these dimensions."""
    dice = s.dice
    if kind == "memref" or dice.chance(0.4):
        return factor(s, kind, element, dims)
    margins = [
        [Dim(dice.randint(0, 2) * (dim.size > 4 and dice.chance(0.7))) for _ in range(2)]
        for dim in dims
    ]
    inner = [
        dim._replace(size=dim.size - low.size - high.size)
        for dim, (low, high) in zip(dims, margins, strict=True)
    ]
    return padded(s, factor(s, kind, element, inner), margins, dims)


@rule(3)
def window(s):
    """A convolution, a depthwise one or a pooling, with channels first or last."""
    dice, kind = s.dice, some_kind(s)
    taps = [dice.dim(dice.randint(1, 3)) for _ in range(dice.randint(1, 2))]
    way, count = dice.choice(["full", "full", "depthwise", "pool"]), len(taps)
    nest = Nest(s, kind, [*dice.dims(count + 1 + (way == "full"), taps, least=1), *taps])
    places, feature, channel = nest.all[:count], count, len(nest.loops) - count - 1
    taps, dims, subscripts = nest.all[-count:], [], []
    for place, tap in zip(places, taps, strict=True):
        stride, dilation = dice.choice([1, 1, 2, 3]), dice.choice([1, 1, 2])
        size = (nest.loops[place].size - 1) * stride + (nest.loops[tap].size - 1) * dilation + 1
        dims.append(nest.loops[place]._replace(size=size))
        subscripts.append(f"d{place} * {stride} + d{tap} * {dilation}")
    order = (lambda a, b: [b, *a]) if dice.chance(0.4) else (lambda a, b: [*a, b])
    element, kept = dice.element(is_real), order(places, feature)
    source = image(s, kind, element, order(dims, nest.loops[channel])), order(subscripts, channel)
    filters = order(order(taps, channel), feature) if way == "full" else order(taps, channel)
    if way != "pool":
        weights = factor(s, kind, element, nest.dims(filters))
        terms = nest.points(loop for loop in nest.all if loop not in kept)
        return sum_of_products(
            nest, accumulator_for(dice, element, terms), source, (weights, filters), kept
        )
    x = nest.read(*source)
    nest.read(new_array(s, kind, element, nest.dims(taps)), taps)
    so_far = nest.write(start(s, kind, element, nest.dims(kept)), kept)
    joins = ["addf", *FLOAT_JOINS] if is_float(element) else ["addi", *INTEGER_JOINS]
    return nest.finish(nest.body.apply(dice.choice(joins), so_far, x))


@rule()
def named_window(s):
    dice, kind = s.dice, some_kind(s)
    taps = [dice.dim(dice.randint(1, 3)) for _ in range(2)]
    batch, channel, feature, *places = dice.dims(5, taps, least=1)
    stride, dilation = dice.choice([1, 1, 2]), dice.choice([1, 1, 2])
    area = [
        place._replace(size=(place.size - 1) * stride + (tap.size - 1) * dilation + 1)
        for place, tap in zip(places, taps, strict=True)
    ]
    last, first = [batch, *area, channel], [batch, channel, *area]
    name, *shapes = dice.choice(
        [
            ("conv_2d_nhwc_hwcf", last, [*taps, channel, feature], [batch, *places, feature]),
            ("conv_2d_nchw_fchw", first, [feature, channel, *taps], [batch, feature, *places]),
            ("depthwise_conv_2d_nhwc_hwc", last, [*taps, channel], [batch, *places, channel]),
            ("pooling_nhwc_max", last, taps, [batch, *places, channel]),
            ("pooling_nchw_sum", first, taps, [batch, channel, *places]),
        ]
    )
    element = dice.element(is_sized)
    inputs = [image(s, kind, element, shapes[0]), factor(s, kind, element, shapes[1])]
    output = start(s, kind, accumulator_for(dice, element, 9 * channel.size), shapes[2])
    steps = [f"dense<{step}> : tensor<2xi64>" for step in (stride, dilation)]
    head = f"linalg.{name} {{strides = {steps[0]}, dilations = {steps[1]}}}"
    return structured(s, head, inputs, [output])


@rule(0.7)
def named_map(s):
    x = s.array(fits=is_real)
    y, output = s.value(x.type), destination(s, "tensor", x.element, x.dims)
    name = s.dice.choice(["add", "sub", "mul"]) + ("f" if is_float(x.element) else "i")
    return s.op(
        x.type, f"linalg.map {{ arith.{name} }} ins({typed([x, y])}) outs({typed([output])})"
    )


@rule(0.7, outermost=True)
def softmax(s):
    value = s.array(ranks=(1, 2, 3), fits=lambda element: element in ("f32", "f64"), least=1)
    value, axis = at_most(s, value, 20), s.dice.randrange(value.type.rank)
    operands = f"ins({typed([value])}) outs({typed([s.uninitialised(value.type)])})"
    result = s.op(value.type, f"linalg.softmax dimension({axis}) {operands} -> {value.type}")
    s.observe(result, (500 + value.dims[axis].size) * epsilon(value.element))


@rule(1.5)
def normalize_rows(s):
    """A reduction whose result is broadcast back over its operand, as in a norm."""
    value = some_array(s, ranks=(2, 3), fits=is_real)
    nest = Nest(s, value.type.kind, value.dims)
    x, rows = nest.read(value, nest.all), nest.all[:-1]
    so_far = nest.write(start(s, nest.kind, value.element, nest.dims(rows)), rows)
    (peaks,) = nest.finish(
        nest.body.apply("maximumf" if is_float(x.element) else "addi", x, so_far)
    )
    nest = Nest(s, value.type.kind, value.dims)
    terms = [nest.read(value, nest.all), nest.read(peaks, rows)]
    nest.write(destination(s, nest.kind, value.element, value.dims), nest.all)
    return nest.finish(expression(nest.body, terms, steps=1))
