"""Buffers, their views, and explicit loops over them."""

from ..elements import INTEGERS, is_complex, is_integer, is_real, width
from ..ir import INDEX, Dim, Layout, Type, commas, memref, tensor, typed, types_of
from .expressions import cast, compare, expression
from .rules import rule
from .slices import merged, some_reshape, some_slice
from .tensors import place_in


def any_layout(dice, element, dims):
    """The type of an argument: dense, with gaps between its rows, or with any strides."""
    last = dice.choice([0, 0, 1, None]) if dims else 0
    return memref(
        element, dims, Layout((*[None] * (len(dims) - 1), last), None) if last != 0 else None
    )


def copy(s, source, target):
    s.emit(f"memref.copy {source}, {target} : {source.type} to {target.type}")
    return target


def duplicate(s, source):
    return copy(s, source, s.uninitialised(source.type.shaped(source.dims)))


def writable(s, ranks=(0, 1, 1, 2, 2, 3), fits=bool, least=1):
    def suits(value):
        type_ = value.type
        is_large = all(size >= least for size in type_.shape)
        return value.writable and type_.rank in ranks and fits(type_.element) and is_large

    value = s.find(suits)
    if value is None:
        dims = s.dice.dims(s.dice.choice(ranks), least=least)
        value = s.offer(s.argument(any_layout(s.dice, s.dice.element(fits), dims)))
        value.writable = value.used = True
    return value


def view(s, source, type_, text):
    value = s.op(type_, text, bound=source.bound)
    value.writable = source.writable
    return value


def any_memref(s, **wishes):
    return writable(s, **wishes) if s.dice.chance(0.6) else s.array("memref", **wishes)


@rule(2)
def allocate(s):
    if s.dice.chance(0.5):
        value = duplicate(s, s.array("memref"))
    else:
        x = s.scalar()
        value = s.uninitialised(memref(x.element, s.dice.dims(s.dice.randint(0, 2))))
        s.emit(f"linalg.fill ins({typed([x])}) outs({typed([value])})")
    value.writable = True
    return value


@rule(2)
def load(s):
    source = any_memref(s, least=1)
    return s.op(Type(source.element), f"memref.load {place_in(s, source)} : {source.type}")


@rule(3)
def store(s):
    target = writable(s)
    x = s.value(Type(target.element))
    s.emit(f"memref.store {x}, {place_in(s, target)} : {target.type}")


@rule(0.5)
def atomic_update(s):
    target = writable(s, fits=lambda element: element in ("i32", "i64", "f32", "f64"))
    x = s.value(Type(target.element))
    kinds = ["addi", "maxs", "minu", "ori", "andi", "muli"]
    kinds = kinds if is_integer(x.element) else ["addf", "mulf", "maximumf", "minimumf"]
    text = f"{s.dice.choice([*kinds, 'assign'])} {x}, {place_in(s, target)}"
    return s.op(x.type, f"memref.atomic_rmw {text} : ({x.type}, {target.type}) -> {x.type}")


def times(stride, dim):
    if stride == 0 or dim == Dim(0):
        return 0
    return None if stride is None or dim.dynamic else stride * dim.size


def sliced(s, source, part):
    strides, offset = source.type.strided
    terms = [offset, *map(times, strides, part.offsets)]
    strides = list(map(times, strides, part.strides))
    dropped = [stride for axis, stride in enumerate(strides) if axis not in part.kept]
    if any(part.sizes[axis] == Dim(1) and strides[axis] in dropped for axis in part.kept):
        part = part._replace(kept=range(len(strides)))  # MLIR could not tell which axis goes
    layout = Layout(
        tuple(strides[axis] for axis in part.kept), None if None in terms else sum(terms)
    )
    type_ = memref(source.element, part.dims, layout)
    return view(
        s, source, type_, f"memref.subview {source}{part.text(s)} : {source.type} to {type_}"
    )


@rule(4)
def subview(s):
    source = any_memref(s, ranks=(1, 2, 3), least=1)
    return sliced(s, source, some_slice(s.dice, source.dims))


@rule()
def transposed_view(s):
    source = any_memref(s, ranks=(2, 3), least=1)
    order, (strides, offset) = s.dice.shuffled(range(source.type.rank)), source.type.strided
    layout = Layout(tuple(strides[axis] for axis in order), offset)
    type_ = memref(source.element, [source.dims[axis] for axis in order], layout)
    before, after = (commas(f"d{axis}" for axis in axes) for axes in (sorted(order), order))
    text = f"memref.transpose {source} ({before}) -> ({after}) : {source.type} to {type_}"
    return view(s, source, type_, text)


@rule()
def forget_layout(s):
    source = any_memref(s, ranks=(1, 2, 3))
    dims = [Dim(dim.size, s.dice.chance(0.5)) for dim in source.dims]
    type_ = memref(source.element, dims, Layout((None,) * len(dims), None))
    return view(s, source, type_, f"memref.cast {source} : {source.type} to {type_}")


def dense_memref(s):
    source = any_memref(s, ranks=(1, 2, 3), least=1)
    return duplicate(s, source) if source.type.layout else source


@rule(1.5)
def reshaped_view(s):
    return some_reshape(s, dense_memref(s))


def reinterpreted(s, source, offset, sizes, strides):
    type_ = memref(source.element, map(Dim, sizes), Layout(tuple(strides), offset))
    text = f"{source} to offset: [{offset}], sizes: {sizes}, strides: {strides}"
    return view(s, source, type_, f"memref.reinterpret_cast {text} : {source.type} to {type_}")


@rule()
def reinterpret(s):
    source = dense_memref(s)
    offset = s.dice.randrange(source.type.count)
    columns = s.dice.randint(1, source.type.count - offset)
    rows = (source.type.count - offset) // columns
    return reinterpreted(s, source, offset, [rows, s.dice.randint(1, columns)], [columns, 1])


@rule(2)
def copy_through_scratch(s):
    """The scratch buffer keeps the two apart, should they overlap."""
    target = writable(s, least=0)
    source = s.find(
        lambda v: v.type.shaped(v.dims) == target.type.shaped(target.dims) and v != target
    )
    source = source or s.argument(any_layout(s.dice, target.element, target.dims))
    type_ = target.type.shaped(target.dims)
    if type_.is_static and type_.count <= 64 and s.dice.chance(0.4):
        copy(s, copy(s, source, s.op(type_, f"memref.alloca() : {type_}")), target)
    else:
        scratch = duplicate(s, source)
        copy(s, scratch, target)
        s.emit(f"memref.dealloc {typed([scratch])}")


@rule(0.4)
def reallocate(s):
    old = duplicate(s, s.array("memref", ranks=(1,), least=1))
    type_ = old.type.shaped([s.dice.dim(s.dice.randint(1, merged(old.dims).size))])
    size = "" if type_.is_static else f"({s.dynamic_sizes(type_)})"
    return s.op(type_, f"memref.realloc {old}{size} : {old.type} to {type_}")


@rule(2)
def buffer_to_tensor(s):
    """Nothing writes the buffer once the tensor is in use."""
    source = s.array("memref")
    buffer, type_ = (
        s.uninitialised(source.type.shaped(source.dims)),
        tensor(source.element, source.dims),
    )
    promise = s.dice.choice(["", "", " restrict", " restrict writable"])
    fills_later = not promise and s.dice.chance(0.3)
    if not fills_later:
        copy(s, source, buffer)
    value = s.convert("bufferization.to_tensor", buffer, type_, promise)
    if fills_later:
        copy(s, source, buffer)
    return value


@rule(2)
def tensor_to_buffer(s):
    source = s.array()
    type_ = memref(source.element, source.dims)
    if s.dice.chance(0.5):
        value = duplicate(s, s.convert("bufferization.to_buffer", source, type_, " read_only"))
    else:
        value = s.uninitialised(type_)
        text = f"{source} in writable {value} : ({types_of([source, value])}) -> ()"
        s.emit(f"bufferization.materialize_in_destination {text}")
    value.writable = True
    return value


@rule(3)
def stencil_loops(s):
    """In place, so each point may depend on the one before."""
    dice, target = s.dice, writable(s, ranks=(1, 2), fits=lambda e: not is_complex(e))
    is_affine = target.type.is_static and dice.chance(0.6)
    dialect, counters = "affine" if is_affine else "memref", [s.new(INDEX) for _ in target.dims]
    reach, body = dice.randint(0, min(2, target.dims[-1].size)), s.inner()
    last = counters[-1]
    shifted = f"{last} + {reach}" if is_affine else body.apply("addi", last, body.index(reach))
    places = dice.shuffled([commas([*counters[:-1], index]) for index in (last, shifted)])
    element = Type(target.element)
    loads = [body.op(element, f"{dialect}.load {target}[{at}] : {target.type}") for at in places]
    body.emit(f"{dialect}.store {expression(body, loads)}, {target}[{places[0]}] : {target.type}")
    parts = body.parts
    for counter, dim in reversed(list(zip(counters, target.dims, strict=True))):
        margin = reach if counter is last else 0
        if is_affine:
            head = f"affine.for {counter} = 0 to {dim.size - margin} {{"
        else:
            end = s.apply("subi", s.size(dim), s.index(margin))
            head = f"scf.for {counter} = {s.index(0)} to {end} step {s.index(1)} {{"
        parts = [head, parts, "}"]
    s.emit(*parts)


@rule()
def guarded_loop(s):
    """Runs past the end, but tests each index first."""
    target, counter, body = writable(s, ranks=(1,), fits=is_real, least=0), s.new(INDEX), s.inner()
    inside, then = compare(body, counter, body.dim_of(target, 0), "ult"), body.inner()
    old = then.load(target, [counter])
    new = expression(then, [old, cast(then, counter, target.element)], steps=1)
    then.emit(f"memref.store {new}, {target}[{counter}] : {target.type}")
    body.emit(f"scf.if {inside} {{", then, "}")
    low, high = s.known(-s.dice.randint(0, 2)), s.known(target.type.count + s.dice.randint(0, 3))
    s.emit(f"scf.for {counter} = {low} to {high} step {s.index(1)} {{", body, "}")


@rule(1.5)
def parallel_loops(s):
    source, body = s.array("memref", ranks=(1, 2)), s.inner()
    target, counters = (
        s.uninitialised(source.type.shaped(source.dims)),
        [s.new(INDEX) for _ in source.dims],
    )
    at, rank = commas(counters), len(counters)
    x = body.load(source, [at])
    x = expression(body, [x, cast(body, counters[0], x.element)])
    body.emit(f"memref.store {x}, {target}[{at}] : {target.type}")
    sizes = commas(map(s.size, source.dims))
    lows, steps = (commas([s.index(number)] * rank) for number in (0, 1))
    heads = [
        f"scf.parallel ({at}) = ({lows}) to ({sizes}) step ({steps})",
        f"scf.forall ({at}) in ({sizes})",
    ]
    if source.type.is_static:
        heads.append(
            f"affine.parallel ({at}) = ({commas([0] * rank)}) to ({commas(source.type.shape)})"
        )
    s.emit(f"{s.dice.choice(heads)} {{", body, "}")
    target.writable = True
    return target


@rule(0.4)
def view_of_bytes(s):
    dice, element = s.dice, s.dice.choice(INTEGERS)
    size, count, skipped = width(element) // 8, dice.randint(1, 6), dice.randint(0, 2)
    source = duplicate(s, s.argument(memref("i8", [dice.dim(size * (count + skipped))])))
    source.writable, type_ = True, memref(element, [dice.dim(count)])
    place = f"{source}[{s.known(size * skipped)}][{s.dynamic_sizes(type_)}]"
    return view(s, source, type_, f"memref.view {place} : {source.type} to {type_}")


@rule(0.7)
def tiled_affine_loops(s):
    """The last tile is short, and the subscripts run backwards or wrap."""
    dice, body = s.dice, s.inner()
    target = writable(s, ranks=(1,), fits=is_real)
    size, tile, outer, inner = target.type.count, dice.randint(2, 4), s.new(INDEX), s.new(INDEX)
    places = [
        inner,
        f"{size - 1} - {inner}",
        f"({inner} + {outer}) mod {size}",
        f"{inner} floordiv 2",
    ]
    loads = [
        body.op(Type(target.element), f"affine.load {target}[{at}] : {target.type}")
        for at in dice.sample(places, 2)
    ]
    body.emit(f"affine.store {expression(body, loads, 1)}, {target}[{inner}] : {target.type}")
    low, high = (
        f"affine_map<(i) -> (i)>({outer})",
        f"affine_map<(i) -> (i + {tile}, {size})>({outer})",
    )
    tiles = [f"affine.for {inner} = {low} to min {high} {{", body.parts, "}"]
    s.emit(f"affine.for {outer} = 0 to {size} step {tile} {{", tiles, "}")
