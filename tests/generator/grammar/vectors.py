"""Vectors: transfers, masks, gathers, rearrangements, reductions and contractions."""

import math

import numpy as np

from ..elements import INTEGERS, is_float, is_real, not_complex, width
from ..ir import Dim, Type, affine_map, commas, tensor, typed, types_of, vector
from ..numbers import SMALL
from .expressions import cast, compare, expression, make_small, position
from .memrefs import any_memref, sliced, writable
from .rules import rule
from .slices import Slice, factors

LANES = [1, 1, 2, 2, 3, 3, 4, 4, 8]
MOST_LANES = 32


def some_shape(dice, rank):
    """Sizes of 1 and equal sizes let a rewrite mistake one axis for another."""
    sizes = [1, dice.randint(2, 4)] if dice.chance(0.4) else LANES
    shape = [dice.choice(sizes) for _ in range(rank)]
    return shape if math.prod(shape) <= MOST_LANES // 2 else some_shape(dice, rank)


def some_vector(s, ranks=(1, 1, 2, 2, 3), fits=not_complex):
    def suits(value):
        type_ = value.type
        is_small = type_.count <= MOST_LANES
        return type_.kind == "vector" and type_.rank in ranks and fits(type_.element) and is_small

    dice = s.dice
    return s.find_or_add(
        suits, lambda: vector(dice.element(fits), some_shape(dice, dice.choice(ranks)))
    )


def mask_up_to(s, shape, most):
    """A mask whose lanes from `most` on, along each axis, are off."""
    type_, dice = vector("i1", shape), s.dice
    counts = [
        dice.choice([limit, limit, dice.randint(0, limit)]) for limit in map(min, shape, most)
    ]
    way = dice.choice(["create", "create", "constant", "table"])
    if way == "create":
        counts = [
            n + 2 * (n == size) * dice.chance(0.3) - (n == 0)
            for n, size in zip(counts, shape, strict=True)
        ]
        return s.op(type_, f"vector.create_mask {commas(map(s.known, counts))} : {type_}")
    if way == "constant":
        return s.op(
            type_, f"vector.constant_mask {counts if all(counts) else [0] * len(shape)} : {type_}"
        )
    lanes = np.zeros(shape, bool)
    lanes[tuple(map(slice, counts))] = dice.arrays.random(counts) < 0.7
    if dice.chance(0.5):
        return s.table(type_, lanes)
    flags = s.argument(tensor("i8", type_.dims), data=lanes)
    corner, zero = commas([s.index(0)] * len(shape)), s.constant(Type("i8"), 0)
    flags = s.op(
        type_.of("i8"),
        f"vector.transfer_read {flags}[{corner}], {zero} : {flags.type}, {type_.of('i8')}",
    )
    return compare(s, flags, s.constant(flags.type, 0), "ne")


def some_mask(s, shape):
    return mask_up_to(s, shape, shape)


def to_tensor(s, value):
    """For an entry, which cannot return a vector."""
    value = cast(s, value, "i8", unsigned=True) if value.element == "i1" else value
    type_ = tensor(value.element, value.dims)
    corner = commas([s.index(0)] * type_.rank)
    text = (
        f"vector.transfer_write {value}, {s.uninitialised(type_)}[{corner}] : {value.type}, {type_}"
    )
    return s.op(type_, text)


# Memory


def transfer(s, array, shape, may_broadcast=False):
    """The text between a transfer's operands and its types: its corner, and then the rest."""
    dice, rank = s.dice, array.type.rank
    corner = [dice.choice([0, dice.randrange(size)]) for size in array.type.shape]
    axes = list(range(rank - len(shape), rank))
    if dice.chance(0.3):
        axes = dice.sample(range(rank), len(shape))
    is_masked = dice.chance(0.3) and axes == sorted(axes)
    if may_broadcast and not is_masked:
        axes = ["0" if dice.chance(0.1) else axis for axis in axes]
    inside = [
        axis == "0" or (corner[axis] + size <= array.dims[axis].size and dice.chance(0.7))
        for axis, size in zip(axes, shape, strict=True)
    ]
    attributes = f"in_bounds = {str(inside).lower()}, permutation_map = {affine_map(rank, axes)}"
    mask = f", {some_mask(s, shape)}" if is_masked else ""
    return f"{array}[{commas(map(s.known, corner))}]", f"{mask} {{{attributes}}}"


@rule(4)
def transfer_read(s):
    source = s.array(s.dice.choice(["tensor", "memref"]), (1, 2, 3), not_complex, least=1)
    type_ = vector(source.element, some_shape(s.dice, s.dice.randint(1, source.type.rank)))
    place, rest = transfer(s, source, type_.shape, may_broadcast=True)
    padding = s.value(Type(source.element))
    return s.op(type_, f"vector.transfer_read {place}, {padding}{rest} : {source.type}, {type_}")


@rule(3)
def transfer_write(s):
    value = some_vector(s)
    wishes = {"ranks": range(value.type.rank, 4), "fits": value.element.__eq__, "least": 1}
    target = s.array(**wishes) if s.dice.chance(0.5) else writable(s, **wishes)
    place, rest = transfer(s, target, value.type.shape)
    text = f"vector.transfer_write {value}, {place}{rest} : {value.type}, {target.type}"
    return s.ops([target.type] * (target.type.kind == "tensor"), text)


def row_of(s, array, may_have_gaps):
    """A memref like it, a place there, and how many elements follow in that row."""
    if may_have_gaps and array.dims[-1].size > 1 and s.dice.chance(0.2):
        *outer, last = array.dims
        ones, axes = [Dim(1)] * len(outer), list(range(array.type.rank))
        part = Slice(
            [Dim(0)] * len(axes), [*outer, Dim((last.size + 1) // 2)], [*ones, Dim(2)], axes
        )
        array = sliced(s, array, part)
    elif array.type.strided.strides[-1] != 1:
        array = s.argument(array.type.shaped(array.dims))
    *outer, length = array.type.shape
    first = s.dice.choice([0, s.dice.randrange(length)])
    corner = commas([*(position(s, size) for size in outer), s.known(first)])
    return array, f"{array}[{corner}]", length - first


def offsets(s, numbers):
    type_ = vector(s.dice.choice(["i32", "i32", "i64", "index"]), [len(numbers)])
    if s.dice.chance(0.5):
        return s.table(type_, np.array(numbers))
    source = s.argument(Type(type_.element, "memref", type_.dims), data=numbers)
    return s.op(type_, f"vector.load {source}[{s.index(0)}] : {source.type}, {type_}")


def reading(s, way, source, place, type_, mask, lanes=None):
    """A load of one of the four ways. `lanes` are a gather's offsets."""
    if way == "load":
        return s.op(type_, f"vector.load {place} : {source.type}, {type_}")
    at = [offsets(s, lanes)] if way == "gather" else []
    operands = [mask, s.value(type_)]
    text = f"vector.{way} {place}{''.join(f' [{x}]' for x in at)}, {commas(operands)}"
    return s.op(type_, f"{text} : {types_of([source, *at, *operands])} into {type_}")


def writing(s, way, target, place, value, mask, lanes=None):
    if way == "store":
        return s.emit(f"vector.store {value}, {place} : {target.type}, {value.type}")
    at = [offsets(s, lanes)] if way == "scatter" else []
    text = f"vector.{way} {place}{''.join(f' [{x}]' for x in at)}, {mask}, {value}"
    return s.emit(f"{text} : {types_of([target, *at, mask, value])}")


@rule(4)
def load_lanes(s):
    """Lanes that are masked off may lie outside."""
    dice, way = s.dice, s.dice.choice(["load", "maskedload", "gather", "expandload"])
    source, place, room = row_of(
        s, any_memref(s, ranks=(1, 2), fits=not_complex, least=1), way != "load"
    )
    count = dice.randint(1, min(room, 8)) if way == "load" else dice.choice(LANES)
    lanes = [dice.randrange(room) if lane < room else 1 << 20 for lane in range(count)]
    mask = mask_up_to(s, [count], [room])
    return reading(s, way, source, place, vector(source.element, [count]), mask, lanes)


@rule(3)
def store_lanes(s):
    dice, way = s.dice, s.dice.choice(["store", "maskedstore", "scatter", "compressstore"])
    target, place, room = row_of(s, writable(s, (1, 2), not_complex), way != "store")
    count = dice.randint(1, min(room, 8)) if way == "store" else dice.choice(LANES)
    lanes = (dice.sample(range(room), min(room, count)) + [1 << 20] * count)[:count]
    value = s.value(vector(target.element, [count]))
    writing(s, way, target, place, value, mask_up_to(s, [count], [room]), lanes)


# Rearrangements: each takes a vector and gives another


def broadcast(s, x):
    dice, sizes = s.dice, [1, 2, 3, *[min(max(x.type.shape), 4)] * 3]
    shape = [dice.choice(sizes) if size == 1 else size for size in x.type.shape]
    shape = dice.some([dice.choice(sizes)], 0.3 if len(shape) < 3 else 0) + shape
    x = s.convert("vector.broadcast", x, vector(x.element, shape))
    return dice.choice([shape_cast, shape_cast, transpose])(s, x) if dice.chance(0.5) else x


def shape_cast(s, x):
    dice, shape = s.dice, list(x.type.shape)
    way = dice.choice(["unit", "unit", "squeeze", "split"]) if len(shape) < 3 else "squeeze"
    if way == "unit":
        shape.insert(dice.choice([len(shape), dice.randint(0, len(shape))]), 1)
    elif way == "squeeze":
        shape = [size for size in shape if size != 1] or [1]
    else:
        shape = dice.choice([factors(dice, x.type.count), [x.type.count]])
    return s.convert("vector.shape_cast", x, vector(x.element, shape))


def transpose(s, x):
    order = s.dice.shuffled(range(x.type.rank))
    type_ = x.type.shaped(x.dims[axis] for axis in order)
    return s.convert("vector.transpose", x, type_, f", {order}")


def some_box(dice, shape):
    corner = [dice.randrange(size) for size in shape]
    return corner, [dice.randint(1, size - at) for size, at in zip(shape, corner, strict=True)]


def extract_box(s, x):
    corner, shape = some_box(s.dice, x.type.shape)
    attributes = f" {{offsets = {corner}, sizes = {shape}, strides = {[1] * len(shape)}}}"
    return s.convert("vector.extract_strided_slice", x, vector(x.element, shape), attributes)


def insert_box(s, x):
    corner, shape = some_box(s.dice, x.type.shape)
    piece = s.value(vector(x.element, shape[s.dice.randrange(len(shape)) :]))
    attributes = f"{{offsets = {corner}, strides = {[1] * piece.type.rank}}}"
    return s.op(
        x.type,
        f"vector.insert_strided_slice {piece}, {x} {attributes} : {piece.type} into {x.type}",
    )


def part_of(s, x, depth):
    """The type and the position of an element or a row. Only a last index may be computed."""
    at = [s.dice.randrange(size) for size in x.type.shape[:depth]]
    if depth < x.type.rank:
        return x.type.shaped(x.dims[depth:]), commas(at)
    return Type(x.element), commas(
        [*at[:-1], s.dice.choice([at[-1], position(s, x.dims[-1].size)])]
    )


def extract_row(s, x):
    type_, at = part_of(s, x, s.dice.randint(1, x.type.rank))
    row = s.op(type_, f"vector.extract {x}[{at}] : {type_} from {x.type}")
    return row if type_.dims else s.splat(row, vector(x.element, some_shape(s.dice, 1)))


def insert_row(s, x):
    type_, at = part_of(s, x, s.dice.randint(1, x.type.rank))
    return s.op(x.type, f"vector.insert {s.value(type_)}, {x}[{at}] : {type_} into {x.type}")


def shuffle(s, x):
    y = s.value(x.type.shaped([Dim(s.dice.choice([x.dims[0].size, 2])), *x.dims[1:]]))
    picks = [s.dice.randrange(x.dims[0].size + y.dims[0].size) for _ in range(s.dice.randint(1, 4))]
    type_ = x.type.shaped([Dim(len(picks)), *x.dims[1:]])
    return s.op(type_, f"vector.shuffle {x}, {y} {picks} : {x.type}, {y.type}")


def interleave(s, x):
    *outer, last = x.type.shape
    if last % 2 == 0 and s.dice.chance(0.6):
        half = vector(x.element, [*outer, last // 2])
        return s.dice.choice(s.ops([half] * 2, f"vector.deinterleave {x} : {x.type} -> {half}"))
    type_ = vector(x.element, [*outer, last * 2])
    return s.op(type_, f"vector.interleave {x}, {s.value(x.type)} : {x.type} -> {type_}")


def bitcast(s, x):
    if x.element not in INTEGERS:
        return x
    *outer, last = x.type.shape
    bits = last * width(x.element)
    sizes = [n for n in (1, 3, 4, 8, 12, 16, 32, 64) if bits % n == 0 and bits // n <= 16]
    size = s.dice.choice(sizes or [width(x.element)])
    y = s.convert("vector.bitcast", x, vector(f"i{size}", [*outer, bits // size]))
    return y if y.element in INTEGERS else cast(s, y, "i32", s.dice.chance(0.5))


def lane_by_lane(s, x):
    return expression(s, [x, *s.dice.some([s.value(x.type)])], steps=1)


REARRANGEMENTS = [broadcast, shape_cast, lane_by_lane] * 3 + [transpose, extract_box, insert_box]
REARRANGEMENTS += [extract_row, insert_row, shuffle, interleave, bitcast]


@rule(9)
def rearrange(s):
    x = some_vector(s)
    for _ in range(s.dice.randint(1, 5)):
        if x.type.count <= MOST_LANES:
            x = s.dice.choice(REARRANGEMENTS)(s, x)
    return x


@rule(3)
def vector_formula(s):
    x = some_vector(s)
    return expression(s, [x, s.value(x.type)])


@rule()
def lanes_from_scalars(s):
    x, dice = s.scalar(not_complex), s.dice
    type_ = vector(x.element, [dice.randint(1, 4)])
    if dice.chance(0.3):
        return s.op(type_.of("index"), f"vector.step : {type_.of('index')}")
    lanes = [x, *(s.value(x.type, reuse=0.6) for _ in range(type_.count - 1))]
    return s.op(type_, f"vector.from_elements {commas(lanes)} : {type_}")


@rule()
def lanes_to_scalars(s):
    x = some_vector(s, ranks=(1,))
    return s.dice.some(s.ops([Type(x.element)] * x.type.count, f"vector.to_elements {typed([x])}"))


# Reductions


def exact(s, x):
    """Sums of a few of these, or of their products, do not round."""
    return make_small(s, x) if is_float(x.element) and (x.bound or math.inf) > SMALL else x


def some_kind(s, x):
    if is_float(x.element):
        return s.dice.choice(["add", "add", "maximumf", "minimumf"])
    return s.dice.choice(
        ["add", "add", "mul", "and", "or", "xor", "maxsi", "minsi", "maxui", "minui"]
    )


def accumulator(s, type_):
    """Never -0.0, which a sum may lose to the 0.0 that it starts from."""
    return s.fresh(type_, SMALL) if is_float(type_.element) else s.value(type_)


def maybe_masked(s, type_, text, shape):
    if s.dice.chance(0.3):
        mask = some_mask(s, shape)
        text = f"vector.mask {mask} {{ {text} }} : {mask.type} -> {type_}"
    return s.op(type_, text)


@rule(2)
def reduce_lanes(s):
    x = exact(s, some_vector(s, ranks=(1,)))
    type_ = Type(x.element)
    text = f"vector.reduction <{some_kind(s, x)}>, {x}, {accumulator(s, type_)}"
    return maybe_masked(s, type_, f"{text} : {x.type} into {type_}", x.type.shape)


@rule(2)
def reduce_axes(s):
    x = exact(s, some_vector(s))
    axes = s.dice.some(range(x.type.rank))
    dims = [dim for axis, dim in enumerate(x.dims) if axis not in axes]
    type_ = x.type.shaped(dims) if dims else Type(x.element)
    text = f"vector.multi_reduction <{some_kind(s, x)}>, {x}, {accumulator(s, type_)} {axes}"
    return maybe_masked(s, type_, f"{text} : {x.type} to {type_}", x.type.shape)


@rule(2)
def contract(s):
    dice, x = s.dice, exact(s, some_vector(s, fits=is_real))
    loops = [*x.type.shape, *dice.some([dice.randint(1, 3)], 0.7)]
    own, columns = list(range(x.type.rank)), list(range(x.type.rank, len(loops)))
    *rows, depth = dice.mostly_in_order(own)
    right, kept = (
        dice.mostly_in_order(axes) for axes in ([*rows[:-1], depth, *columns], rows + columns)
    )
    y = s.fresh(vector(x.element, [loops[axis] for axis in right]), SMALL)
    element = {"i8": "i32", "f16": "f32", "bf16": "f32"}.get(x.element, x.element)
    type_ = vector(element, [loops[axis] for axis in kept]) if kept else Type(element)
    maps = commas(affine_map(len(loops), axes) for axes in (own, right, kept))
    kinds = commas('"reduction"' if loop == depth else '"parallel"' for loop in range(len(loops)))
    text = f"vector.contract {{indexing_maps = [{maps}], iterator_types = [{kinds}]}}"
    text += f" {x}, {y}, {accumulator(s, type_)} : {x.type}, {y.type} into {type_}"
    return maybe_masked(s, type_, text, loops)


@rule()
def outer_product(s):
    x = exact(s, some_vector(s, ranks=(1,), fits=is_real))
    y = s.fresh(vector(x.element, [s.dice.randint(1, 3)]), SMALL)
    type_ = x.type.shaped([*x.dims, *y.dims])
    operands = commas([x, y, *s.dice.some([accumulator(s, type_)])])
    return s.op(type_, f"vector.outerproduct {operands} : {x.type}, {y.type}")


@rule(0.7)
def scan(s):
    x = exact(s, some_vector(s, ranks=(2, 3), fits=is_real))
    axis = s.dice.randrange(x.type.rank)
    first = accumulator(s, x.type.shaped(x.dims[:axis] + x.dims[axis + 1 :]))
    attributes = f"{{inclusive = {s.dice.choice(['true', 'false'])}, reduction_dim = {axis} : i64}}"
    text = f"vector.scan <{some_kind(s, x)}>, {x}, {first} {attributes} : {x.type}, {first.type}"
    return s.ops([x.type, first.type], text)[0]
