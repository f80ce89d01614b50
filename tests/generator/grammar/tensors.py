"""Statements of the tensor dialect, packs, and arithmetic on whole tensors."""

import numpy as np

from ..elements import FLOATS, INTEGERS, epsilon, is_float, is_real, not_complex
from ..ir import INDEX, Dim, Type, commas, joint_bound, tensor, typed, types_of
from .expressions import cast, expression, position
from .rules import rule
from .slices import merged, operand, some_reshape, some_slice

FUNCTIONS = (
    "exp exp2 expm1 log log2 log10 log1p erf erfc rsqrt sqrt cbrt sin cos tan asin acos atan"
)
FUNCTIONS = [*FUNCTIONS.split(), "sinh", "cosh", "tanh", "tanh", "asinh", "acosh", "atanh"]


def math_function(s, x, y):
    """A function of one or both, and its tolerance."""
    name = s.dice.choice([*FUNCTIONS, "atan2", "powf"])
    result = s.apply(f"math.{name}", x, *([y] if name in ("atan2", "powf") else []))
    return result, (500 if s.dice.on_gpu and x.element in ("f32", "f64") else 8) * epsilon(
        x.element
    )


@rule(6)
def tensor_formula(s):
    x = s.array(fits=not_complex)
    return expression(s, [x, s.value(x.type)], steps=s.dice.choice([1, 1, 2]))


@rule()
def tensor_cast(s):
    element = s.dice.choice(INTEGERS + FLOATS)
    return cast(s, s.array(fits=not_complex), element, unsigned=s.dice.chance(0.3))


@rule(outermost=True)
def tensor_function(s):
    x = s.array(fits=is_float)
    s.observe(*math_function(s, x, s.value(x.type)))


@rule(4)
def extract_slice(s):
    source = s.array(ranks=(1, 2, 3, 3, 4))
    part = some_slice(s.dice, source.dims)
    type_ = source.type.shaped(part.dims)
    text = f"tensor.extract_slice {source}{part.text(s)} : {source.type} to {type_}"
    return s.op(type_, text, bound=source.bound)


@rule(4)
def insert_slice(s):
    """Of another tensor, or of a slice of the same one, changed or moved."""
    dice, whole = s.dice, s.array(ranks=(1, 2, 3))
    part = some_slice(dice, whole.dims)
    type_ = whole.type.shaped(part.dims)
    if dice.chance(0.5):
        piece = s.value(type_)
    else:
        corner = [offset._replace(size=0) for offset in part.offsets]
        moved = part._replace(offsets=corner) if dice.chance(0.5) else part
        piece = s.op(
            type_, f"tensor.extract_slice {whole}{moved.text(s)} : {whole.type} to {type_}"
        )
        if not_complex(whole.element) and dice.chance(0.6):
            piece = expression(s, [piece], steps=1)
    text = f"tensor.insert_slice {piece} into {whole}{part.text(s)} : {type_} into {whole.type}"
    return s.op(whole.type, text, bound=joint_bound(piece, whole))


def place_in(s, array):
    return f"{array}[{commas(position(s, size) for size in array.type.shape)}]"


@rule(2)
def extract(s):
    source = s.array(least=1)
    text = f"tensor.extract {place_in(s, source)} : {source.type}"
    return s.op(Type(source.element), text, bound=source.bound)


@rule(2)
def insert(s):
    whole = s.array(least=1)
    x = s.value(Type(whole.element))
    return s.op(whole.type, f"tensor.insert {x} into {place_in(s, whole)} : {whole.type}")


def padded(s, source, margins, dims, computed=False):
    """`margins` has a pair of Dims for each axis."""
    type_, body = source.type.shaped(dims), s.inner()
    indexes = [s.new(INDEX) for _ in dims]
    if computed:
        filler = cast(body, s.dice.choice(indexes), source.element)
    else:
        filler = s.dice.choice([s, body]).fresh(Type(source.element), source.bound)
    body.emit(f"tensor.yield {typed([filler])}")
    low, high = (commas(operand(s, pair[side]) for pair in margins) for side in (0, 1))
    return s.op(
        type_,
        f"tensor.pad {source}{' nofold' * s.dice.chance(0.1)} low[{low}] high[{high}] {{",
        f"^bb0({commas(index.declaration for index in indexes)}):",
        body,
        f"}} : {source.type} to {type_}",
        bound=joint_bound(source, filler),
    )


@rule(3)
def pad(s):
    dice, source = s.dice, s.array(ranks=(1, 2, 3))
    margins = [
        [Dim(dice.choice([0, 0, 1, 2]), dice.chance(0.15)) for _ in range(2)] for _ in source.dims
    ]
    dims = [
        Dim(dim.size + low.size + high.size, dim.dynamic or low.dynamic or high.dynamic)
        for dim, (low, high) in zip(source.dims, margins, strict=True)
    ]
    return padded(s, source, margins, dims, computed=dice.chance(0.15))


@rule(2)
def concat(s):
    dice, first = s.dice, s.array(ranks=(1, 2, 3))
    axis, dims, pieces = dice.randrange(first.type.rank), list(first.dims), [first]
    for _ in range(dice.choice([0, 1, 1, 1, 2])):
        dims[axis] = dice.choice([first.dims[axis], dice.dim(dice.randint(0, 3))])
        pieces.append(s.value(first.type.shaped(dims)))
    lengths = [piece.dims[axis] for piece in pieces]
    dims[axis] = Dim(sum(dim.size for dim in lengths), any(dim.dynamic for dim in lengths))
    type_, pieces = first.type.shaped(dims), dice.shuffled(pieces)
    text = f"tensor.concat dim({axis}) {commas(pieces)} : ({types_of(pieces)}) -> {type_}"
    return s.op(type_, text, bound=joint_bound(*pieces))


@rule(3)
def reshape(s):
    value = some_reshape(s, s.array(ranks=(1, 2, 3)))
    return some_reshape(s, value) if s.dice.chance(0.3) else value


@rule(0.5)
def reshape_by_tensor(s):
    source = s.array(ranks=(1, 2, 3))
    dims = s.dice.choice([s.dice.shuffled(source.dims), [merged(source.dims)]])
    sizes, type_ = tensor("index", [Dim(len(dims))]), source.type.shaped(dims)
    shape = s.op(sizes, f"tensor.from_elements {commas(map(s.size, dims))} : {sizes}")
    text = f"tensor.reshape {source}({shape}) : ({source.type}, {sizes}) -> {type_}"
    return s.op(type_, text, bound=source.bound)


@rule(1.5)
def hide_or_show_sizes(s):
    source = s.array(ranks=(1, 2, 3))
    dims = [Dim(dim.size, s.dice.chance(0.5)) for dim in source.dims]
    result = s.convert("tensor.cast", source, source.type.shaped(dims))
    result.bound = source.bound
    return result


@rule(1.5)
def size_of_tensor(s):
    source = s.array(ranks=(1, 2, 3))
    return s.dim_of(source, s.dice.randrange(source.type.rank))


@rule()
def from_scalars(s):
    x = s.scalar()
    if s.dice.chance(0.4):
        return s.splat(x, tensor(x.element, s.dice.dims(s.dice.randint(0, 2))))
    type_ = tensor(x.element, [Dim(s.dice.randint(1, 2)) for _ in range(s.dice.randint(0, 2))])
    elements = [x, *(s.value(x.type, reuse=0.6) for _ in range(type_.count - 1))]
    return s.op(type_, f"tensor.from_elements {commas(elements)} : {type_}")


@rule()
def constant_tensor(s):
    type_ = tensor(s.dice.element(), [Dim(dim.size) for dim in s.dice.dims(s.dice.randint(0, 2))])
    return s.table(type_, s.dice.array(type_))


@rule()
def generate(s):
    type_, body = tensor(s.dice.element(is_real), s.dice.dims(s.dice.randint(1, 2))), s.inner()
    indexes = [s.new(INDEX) for _ in type_.dims]
    x = expression(body, [cast(body, index, type_.element) for index in indexes], steps=1)
    body.emit(f"tensor.yield {typed([x])}")
    head = f"^bb0({commas(index.declaration for index in indexes)}):"
    return s.op(type_, f"tensor.generate {s.dynamic_sizes(type_)} {{", head, body, f"}} : {type_}")


@rule()
def copy_over(s):
    """Another tensor, or itself."""
    source = s.array(fits=lambda element: element != "index")
    operands = f"ins({typed([source])}) outs({typed([s.value(source.type)])})"
    return s.op(source.type, f"linalg.copy {operands} -> {source.type}", bound=source.bound)


@rule(0.5)
def copy_by_bufferization(s):
    source = s.array()
    if s.dice.chance(0.5):
        return s.op(source.type, f"bufferization.alloc_tensor() copy({source}) : {source.type}")
    text = f"{source} in {s.uninitialised(source.type)} : ({source.type}, {source.type})"
    return s.op(source.type, f"bufferization.materialize_in_destination {text} -> {source.type}")


def some_packing(dice, dims):
    """The attributes of a pack, and the dimensions that it gives."""
    axes = dice.shuffled(dice.some(range(len(dims)), 0.6) or [0])
    tiles = {axis: dice.choice([1, 2, 3, 4, dims[axis].size]) for axis in axes}
    order = dice.mostly_in_order(range(len(dims)))
    outer = [dims[i]._replace(size=-(-dims[i].size // tiles.get(i, 1))) for i in order]
    text = f"outer_dims_perm = {order} " if order != sorted(order) or dice.chance(0.2) else ""
    text += f"inner_dims_pos = {axes} inner_tiles = {list(tiles.values())}"
    is_ragged = any(dims[axis].size % tile for axis, tile in tiles.items())
    return text, [*outer, *map(Dim, tiles.values())], is_ragged


def unpacked(s, source, attributes, type_):
    text = f"linalg.unpack {source} {attributes} into {s.uninitialised(type_)}"
    return s.op(type_, f"{text} : {source.type} -> {type_}", bound=source.bound)


@rule(1.5)
def pack(s):
    source = s.array(ranks=(1, 2, 3), fits=not_complex, least=1)
    attributes, dims, is_ragged = some_packing(s.dice, source.dims)
    type_, padding = source.type.shaped(dims), ""
    if is_ragged or s.dice.chance(0.2):
        padding = f"padding_value({typed([s.value(Type(source.element))])}) "
    text = f"linalg.pack {source} {padding}{attributes} into {s.uninitialised(type_)}"
    packed = s.op(type_, f"{text} : {source.type} -> {type_}")
    if s.dice.chance(0.6):
        return packed
    packed = expression(s, [packed], steps=1) if s.dice.chance(0.6) else packed
    return unpacked(s, packed, attributes, source.type)


@rule(1.5)
def unpack(s):
    type_ = tensor(s.dice.element(), s.dice.dims(s.dice.randint(1, 3), least=1))
    attributes, dims, _ = some_packing(s.dice, type_.dims)
    return unpacked(s, s.value(type_.shaped(dims)), attributes, type_)


@rule(0.5)
def ask_shape(s):
    source = s.array(ranks=(1, 2, 3))
    extents = tensor("index", [Dim(source.type.rank)])
    if s.dice.chance(0.3):
        shape = s.op(extents, f"shape.const_shape {list(source.type.shape)} : {extents}")
    else:
        shape = s.op(extents, f"shape.shape_of {source} : {source.type} -> {extents}")
    name = s.dice.choice(["rank", "num_elements"])
    return s.op(INDEX, f"shape.{name} {shape} : {extents} -> index")


@rule(0.4)
def forget_rank(s):
    source = s.array()
    unranked = s.convert("tensor.cast", source, Type(f"tensor<*x{source.element}>"))
    rank = s.op(INDEX, f"tensor.rank {typed([unranked])}")
    return [rank, s.convert("tensor.cast", unranked, source.type)]


@rule(0.7)
def gather_or_scatter_rows(s):
    dice, whole = s.dice, s.array(ranks=(1, 2), least=1, static=True)
    (first, *rest), count = whole.dims, dice.randint(1, whole.dims[0].size)
    rows = np.reshape(dice.sample(range(first.size), count), (count, 1))
    keys = s.argument(tensor(dice.choice(["index", "i32"]), map(Dim, rows.shape)), data=rows)
    part = whole.type.shaped([Dim(count), Dim(1), *rest])
    if dice.chance(0.5):
        text = f"tensor.gather {whole}[{keys}] gather_dims([0]) : ({types_of([whole, keys])})"
        return s.op(part, f"{text} -> {part}")
    piece = s.value(part)
    text = f"tensor.scatter {piece} into {whole}[{keys}] scatter_dims([0]) unique"
    return s.op(whole.type, f"{text} : ({types_of([piece, whole, keys])}) -> {whole.type}")
