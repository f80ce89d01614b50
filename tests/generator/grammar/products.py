"""The parts of a transformer: attention, products with quantized weights, and a cache."""

import math

import numpy as np

from ..elements import DTYPES, epsilon, is_real
from ..ir import Dim, Type, memref, tensor, typed
from ..numbers import NOT_FINITE, SMALL
from ..scope import dense
from .expressions import compare, select
from .nests import Nest, filled, start, structured
from .rules import rule
from .slices import merged, reshaped

I8 = Type("i8")


def each(s, dims, element, compute, *operands):
    """A tensor of what `compute` gives, from the nest and an element of each operand. An operand is
    a value, or a value and its subscripts."""
    nest = Nest(s, "tensor", dims)
    elements = [nest.read(*(x if isinstance(x, tuple) else (x, nest.all))) for x in operands]
    nest.write(s.uninitialised(tensor(element, dims)), nest.all)
    return nest.finish(compute(nest, *elements))[0]


def permuted(s, value, order):
    dims = [value.dims[axis] for axis in order]
    subscripts = [order.index(axis) for axis in range(len(order))]
    return each(s, dims, value.element, lambda nest, x: x, (value, subscripts))


def joined(s, value, axis, count):
    """Merges `count` axes into the one at `axis`."""
    for _ in range(count - 1):
        dims = list(value.dims)
        dims[axis : axis + 2] = [merged(dims[axis : axis + 2])]
        value = reshaped(s, value, dims, axis)
    return value


def parted(s, value, first):
    """Splits the first axis into `first`."""
    for count in range(len(first) - 1, 0, -1):
        value = reshaped(s, value, [merged(first[:count]), first[count], *value.dims[1:]], 0)
    return value


def given(s, element, dims, data):
    """An argument, which may come with its axes in another order."""
    data = np.asarray(data).astype(DTYPES[element])
    order = s.dice.mostly_in_order(range(len(dims)))
    value = s.argument(tensor(element, [dims[axis] for axis in order]), data=data.transpose(order))
    in_order = order == sorted(order)
    return value if in_order else permuted(s, value, [order.index(i) for i in range(len(dims))])


def shape_of(dims):
    return [dim.size for dim in dims]


def batched_product(s, lhs, rhs):
    """Over all but the last two axes, which front ends merge."""
    *batch, rows, _ = lhs.dims
    lhs, rhs = (joined(s, x, 0, len(batch)) for x in (lhs, rhs))
    zeros = filled(s, "tensor", lhs.element, [lhs.dims[0], rows, rhs.dims[2]], 0)
    return parted(s, structured(s, "linalg.batch_matmul", [lhs, rhs], [zeros])[0], batch)


def along_rows(s, value, join, first):
    nest = Nest(s, "tensor", value.dims)
    x, rows = nest.read(value, nest.all), nest.all[:-1]
    so_far = nest.write(filled(s, "tensor", value.element, nest.dims(rows), first), rows)
    return nest.finish(nest.body.apply(join, *s.dice.shuffled([x, so_far])))[0], rows


def visible_keys(s, dims):
    """An i1 for each score: by a window around the diagonal, or from an array."""
    dice, square = s.dice, [len(dims) - 2, len(dims) - 1]
    if dice.chance(0.5):
        shift = dice.choice([0, 0, -2, dims[-1].size - dims[-2].size])

        def is_visible(nest):
            last = nest.body.apply("addi", nest.index(0), nest.body.index(shift))
            return compare(nest.body, nest.index(1), last, dice.choice(["sle", "sle", "sge"]))

        return each(s, dims[-2:], "i1", is_visible), square
    axes = [*dice.some(range(len(dims) - 2), 0.3), *dice.choice([square, square, square[1:]])]
    own = [dims[axis] for axis in axes]
    data = dice.arrays.random(shape_of(own)) < 0.8
    data &= np.arange(dims[-1].size) < dice.arrays.integers(dims[-1].size + 1) + 3
    if data.ndim > 1 and data.size and dice.chance(0.4):
        data[(0,) * (data.ndim - 1)] = False
    return given(s, "i1", own, data), axes


def masked(s, scores):
    dice, element, dims = s.dice, scores.element, scores.dims
    hidden = dice.choice([-math.inf, -math.inf, float(np.finfo(DTYPES[element]).min), -10_000])
    mask, axes = visible_keys(s, dims)

    def hide(nest, visible, x=None):
        x = x or nest.body.constant(Type(element), 0)
        return select(nest.body, visible, x, nest.body.constant(Type(element), hidden))

    if dice.chance(0.5):
        return each(s, dims, element, hide, (mask, axes), scores)
    bias = each(s, mask.dims, element, hide, mask)
    return each(s, dims, element, lambda n, x, y: n.body.apply("addf", x, y), scores, (bias, axes))


def softmax_of(s, scores):
    """With one of the ways in which front ends make a fully masked row zero, or with none."""
    dice, element, dims = s.dice, scores.element, scores.dims
    peak = along_rows(s, scores, dice.choice(["maximumf", "maxnumf"]), -math.inf)
    if dice.chance(0.2):
        operands = f"ins({typed([scores])}) outs({typed([s.uninitialised(scores.type)])})"
        text = f"linalg.softmax dimension({len(dims) - 1}) {operands} -> {scores.type}"
        weights = s.op(scores.type, text)
    else:
        gaps = each(s, dims, element, lambda n, x, m: n.body.apply("subf", x, m), scores, peak)
        terms = each(s, dims, element, lambda n, x: n.body.apply("math.exp", x), gaps)
        total = along_rows(s, terms, "addf", 0)
        weights = each(s, dims, element, lambda n, x, t: n.body.apply("divf", x, t), terms, total)

    def is_hidden(nest, x, predicate="oeq"):
        return compare(nest.body, x, nest.body.constant(Type(element), -math.inf), predicate)

    def zero_if(nest, condition, x):
        return select(nest.body, condition, nest.body.constant(Type(element), 0), x)

    way = dice.choice(["none", "none", "nan", "peak", "all", "dropped"])
    if way == "nan":
        return each(
            s, dims, element, lambda n, x: zero_if(n, compare(n.body, x, x, "uno"), x), weights
        )
    if way == "peak":
        return each(s, dims, element, lambda n, m, x: zero_if(n, is_hidden(n, m), x), peak, weights)
    if way == "all":
        empty = along_rows(s, each(s, dims, "i1", is_hidden, scores), "andi", True)
        return each(s, dims, element, zero_if, empty, weights)
    if way == "dropped":
        return each(s, dims, element, zero_if, visible_keys(s, dims), weights)
    return weights


def with_shared_heads(s, element, batch, group, rest, data):
    """Each head is repeated `group` times."""
    value = given(s, element, [*batch, *rest], data)
    if group.size == 1:
        return value
    subscripts = [*range(len(batch)), len(batch) + 1, len(batch) + 2]
    repeated = each(s, [*batch, group, *rest], element, lambda nest, x: x, (value, subscripts))
    return joined(s, repeated, len(batch) - 1, 2)


@rule(outermost=True)
def attention(s):
    """The values are positive, so that no sum cancels and the tolerance can be relative."""
    dice, random = s.dice, s.dice.arrays
    element = "f32" if dice.on_gpu else dice.choice(["f32", "f32", "f32", "f64"])
    batch = [*dice.some([dice.dim(2)], 0.4), Dim(dice.choice([1, 1, 2]))]
    group = Dim(dice.choice([1, 1, 2]))
    queries = dice.dim(dice.choice([0, 1, 9, 16, 17, 17, 32, 33, 70]))
    keys = dice.dim(dice.choice([1, 16, 21, 40, 129, 140, 270]))
    depth, width = (dice.dim(dice.choice([2, 3, 4, 7, 8, 17, 32])) for _ in range(2))
    heads = [*batch[:-1], merged([batch[-1], group])]
    shapes = [*heads, queries, depth], [*batch, depth, keys], [*batch, keys, width]
    arrays = [random.integers(-2, 3, shape_of(dims)) / 2 for dims in shapes[:2]]
    arrays.append(random.random(shape_of(shapes[2])) + 0.5)
    odd = dice.choice(arrays)
    if odd.size and dice.chance(0.25):
        odd.flat[dice.randrange(odd.size)] = dice.choice(NOT_FINITE)

    query = given(s, element, shapes[0], arrays[0])
    key = with_shared_heads(s, element, batch, group, [depth, keys], arrays[1])
    value = with_shared_heads(s, element, batch, group, [keys, width], arrays[2])
    scores = batched_product(s, query, key)
    if dice.chance(0.8):
        name, scale = dice.choice([("mulf", 0.3), ("mulf", -0.25), ("divf", 4), ("divf", 3)])
        scale = s.known(scale, Type(element))
        scores = each(s, scores.dims, element, lambda n, x: n.body.apply(name, x, scale), scores)
    for _ in range(dice.choice([0, 1, 1, 1, 2])):
        scores = masked(s, scores)
    result = batched_product(s, softmax_of(s, scores), value)
    if dice.chance(0.4):
        result = permuted(s, result, dice.shuffled(range(result.type.rank)))
    s.observe(result, (100 + keys.size) * epsilon(element))


def unpacked(s, outer, half):
    """Numbers of four bits, from bytes that hold two: neighbours, or one from each half."""
    dice, rank = s.dice, len(outer)
    packed = s.fresh(tensor("i8", [*outer, half]))
    pair = dice.choice([rank, rank + 1])
    dims = [*outer, half]
    dims.insert(pair, Dim(2))

    def bits_from(nest, x, shift):
        body = nest.body
        if dice.chance(0.3):
            raised = body.apply("shli", x, body.apply("subi", body.constant(I8, 4), shift))
            return body.apply("shrsi", raised, body.constant(I8, 4))
        return body.apply("andi", body.apply("shrui", x, shift), body.constant(I8, 15))

    def by_index(nest, x, index):
        which = nest.body.convert("arith.index_cast", index, I8)
        return bits_from(nest, x, nest.body.apply("muli", which, nest.body.constant(I8, 4)))

    way = dice.choice(["axis", "divided", "halves"] if packed.type.is_static else ["axis"])
    if way == "axis":
        subscripts = [axis for axis in range(rank + 2) if axis != pair]
        codes = each(
            s, dims, "i8", lambda n, x: by_index(n, x, n.index(pair)), (packed, subscripts)
        )
        return joined(s, codes, rank, 2)
    whole = [*outer, Dim(2 * half.size)]
    if way == "divided":

        def by_parity(nest, x):
            return by_index(nest, x, nest.body.apply("remui", nest.index(rank), nest.body.index(2)))

        return each(s, whole, "i8", by_parity, (packed, [*range(rank), f"d{rank} floordiv 2"]))
    low = each(s, packed.dims, "i8", lambda n, x: bits_from(n, x, n.body.constant(I8, 0)), packed)
    high = each(
        s, packed.dims, "i8", lambda n, x: n.body.apply("shrui", x, n.body.constant(I8, 4)), packed
    )
    type_ = tensor("i8", whole)
    return s.op(
        type_, f"tensor.concat dim({rank}) {low}, {high} : ({low.type}, {high.type}) -> {type_}"
    )


def dequantized(s, rows, groups, group):
    """Each row's groups have a scale, and may have a zero point. Both are small whole numbers."""
    dice, f32, dims = s.dice, Type("f32"), [rows, groups, group]
    if group.size % 2 == 0 and dice.chance(0.6):
        codes = unpacked(s, [rows, groups], Dim(group.size // 2))
    else:
        codes = s.fresh(tensor("i8", dims))
    scales = s.fresh(tensor(dice.choice(["f32", "f16", "bf16"]), [rows, groups]), SMALL)
    sides = [scales, *dice.some([s.fresh(tensor("f32", [rows, groups]), SMALL)], 0.3)]

    def dequantize(nest, code, scale, zero=None):
        body = nest.body
        x = body.convert(dice.choice(["arith.sitofp", "arith.uitofp"]), code, f32)
        x = body.apply("subf", x, zero or body.constant(f32, 8)) if zero or dice.chance(0.5) else x
        return body.apply(
            "mulf", x, scale if scale.type == f32 else body.convert("arith.extf", scale, f32)
        )

    if groups.dynamic or dice.chance(0.7):
        return joined(
            s, each(s, dims, "f32", dequantize, codes, *((x, [0, 1]) for x in sides)), 1, 2
        )
    codes, of_group = joined(s, codes, 1, 2), [0, f"d1 floordiv {group.size}"]
    return each(s, codes.dims, "f32", dequantize, codes, *((x, of_group) for x in sides))


@rule(2)
def product_with_weights(s):
    """A few rows, or many, times weights that are stored narrower than they are multiplied."""
    dice = s.dice
    rows = dice.dim(dice.choice([1, 1, 1, 1, 2, 3, 13]))
    groups, columns = dice.dim(dice.choice([1, 2, 5, 9])), dice.dim(dice.choice([3, 16, 19, 70]))
    group = Dim(dice.choice([6, 16, 32, 32, 40, 64, 128]))
    depth, transposed = merged([groups, group]), True
    if dice.chance(0.7):
        weights = dequantized(s, columns, groups, group)
    else:
        transposed, element = dice.chance(0.5), dice.choice(["f32", "bf16", "f16"])
        weights = s.fresh(tensor(element, [columns, depth][:: 1 if transposed else -1]), SMALL)
        if element != "f32":
            f32 = Type("f32")
            weights = each(
                s, weights.dims, "f32", lambda n, x: n.body.convert("arith.extf", x, f32), weights
            )
    weights = permuted(s, weights, [1, 0]) if transposed else weights
    x = s.fresh(tensor("f32", [rows, depth]), SMALL)
    sums = start(s, "tensor", "f32", [rows, columns])
    (result,) = structured(s, "linalg.matmul", [x, weights], [sums])
    return result


@rule(outermost=True)
def cache_update(s):
    """Rows are inserted into state, and stored back later. Earlier versions may still be read."""
    dice, element = s.dice, s.dice.element(is_real)
    rows, width = dice.randint(2, 6), dice.choice([1, 3, 17])
    type_, row = tensor(element, [Dim(rows), Dim(width)]), tensor(element, [Dim(width)])
    if dice.chance(0.5):
        name, first = f"@{s.symbol('cache')}", dense(dice.array(type_), element)
        s.program.globals.append(
            f"ml_program.global private mutable {name}({first} : {type_}) : {type_}"
        )
        s.program.has_state = True
        load, store = (
            f"ml_program.global_load {name} : {type_}",
            f"ml_program.global_store {name} = {{}} : {type_}",
        )
    else:
        buffer = s.argument(memref(element, type_.dims))
        load = f"bufferization.to_tensor {buffer} : {buffer.type} to {type_}"
        store = f"bufferization.materialize_in_destination {{}} in writable {buffer}"
        store += f" : ({type_}, {buffer.type}) -> ()"

    def some_row():
        return f"[{s.known(dice.randrange(rows))}, 0] [1, {width}] [1, 1]"

    def read(version):
        return s.op(row, f"tensor.extract_slice {version}{some_row()} : {type_} to {row}")

    versions, seen = [s.op(type_, load)], []
    for _ in range(dice.randint(1, 3)):
        new = read(dice.choice(versions)) if dice.chance(0.3) else s.fresh(row)
        text = f"tensor.insert_slice {new} into {versions[-1]}{some_row()} : {row} into {type_}"
        versions.append(s.op(type_, text))
        seen += [read(version) for version in dice.some(versions, 0.3)]
        seen += [s.op(type_, load)] if dice.chance(0.1) else []
    s.emit(store.format(versions[-1]))
    for value in [*seen, *dice.some(versions, 0.2), s.op(type_, load)]:
        s.observe(value)
