"""Random chains of the operations that MLIR folds and lowers, against NumPy.

KW_REWRITE_SEEDS makes the run longer.
"""

import itertools
import os
from math import prod
from random import Random

import numpy as np
import pytest
from conftest import call
from numpy.testing import assert_array_equal

each_seed = pytest.mark.parametrize("seed", range(int(os.environ.get("KW_REWRITE_SEEDS", "2"))))

KINDS = {
    "add": np.add,
    "mul": np.multiply,
    "minsi": np.minimum,
    "maxsi": np.maximum,
    "and": np.bitwise_and,
    "xor": np.bitwise_xor,
}


def shaped(shape, kind="vector", element="i32"):
    return f"{kind}<{''.join(f'{size}x' for size in shape)}{element}>"


def affine_map(count, results):
    dimensions = ", ".join(f"d{i}" for i in range(count))
    terms = ", ".join("0" if i is None else f"d{i}" for i in results)
    return f"affine_map<({dimensions}) -> ({terms})>"


class Program(Random):
    """A function under construction. Each value is kept with the array that it should hold."""

    def __init__(self, seed):
        super().__init__(seed)
        self.lines, self.results, self.arrays = [], [], {}
        # A branch makes the compiler simplify the tensors, and not only their buffers.
        self.ending = "cf.br ^end ^end:" if seed % 2 else ""

    def emit(self, text, array=None):
        name = f"%v{len(self.lines)}"
        self.lines.append(f"{name} = {text}")
        self.arrays[name] = np.asarray(array)
        return name

    def type(self, value, kind="vector"):
        return shaped(self.arrays[value].shape, kind)

    def shape(self, least=1, most=3):
        return [self.choice([1, 1, 2, 3, 4]) for _ in range(self.randint(least, most))]

    def shuffled(self, count):
        return self.sample(range(count), count)

    def index(self, number, hidden=0.5):
        """The argument %zero hides a number from the folders."""
        constant = self.emit(f"arith.constant {number} : index")
        if self.random() >= hidden:
            return constant
        return self.emit(f"arith.addi {constant}, %zero : index")

    def data(self, shape, kind="vector"):
        array = np.int32([self.randint(-9, 9) for _ in range(prod(shape))]).reshape(shape)
        type_ = shaped(shape, kind)
        value = self.emit(f"arith.constant dense<{array.tolist()}> : {type_}", array)
        if self.random() < 0.2:
            return value
        splat = "vector.broadcast %none : i32 to" if kind == "vector" else "tensor.splat %none :"
        return self.emit(f"arith.addi {value}, {self.emit(f'{splat} {type_}')} : {type_}", array)

    def mask(self, shape):
        bounds = [self.randint(0, size + 1) for size in shape]
        array = np.zeros(shape, bool)
        array[tuple(slice(bound) for bound in bounds)] = True
        operands = ", ".join(self.index(bound, 0.7) for bound in bounds)
        return self.emit(f"vector.create_mask {operands} : {shaped(shape, element='i1')}", array)

    def masked(self, mask, text, result):
        type_ = shaped(self.arrays[mask].shape, element="i1")
        return f"vector.mask {mask} {{ {text} }} : {type_} -> {result}"

    def keep_vector(self, value):
        array = self.arrays[value].ravel()
        flat, tensor = shaped(array.shape), shaped(array.shape, "tensor")
        row = self.emit(f"vector.shape_cast {value} : {self.type(value)} to {flat}")
        place = f"{self.emit(f'tensor.empty() : {tensor}')}[{self.index(0, 0)}]"
        self.keep(self.emit(f"vector.transfer_write {row}, {place} : {flat}, {tensor}", array))

    def keep(self, value):
        self.results.append(value)

    def check(self):
        types = ", ".join(self.type(value, "tensor") for value in self.results)
        source = "\n".join(
            [
                f"func.func @main(%zero: index, %none: i32) -> ({types}) {{",
                *self.lines,
                f"{self.ending} return {', '.join(self.results)} : {types} }}",
            ]
        )
        got = call(source, 0, 0, outputs=len(self.results), flags=["-O1"])
        for value, array in zip(self.results, got, strict=True):
            assert_array_equal(array, self.arrays[value], value)


def window(offsets, sizes, steps=None):
    steps = steps or [1] * len(sizes)
    return tuple(slice(o, o + n * s, s) for o, n, s in zip(offsets, sizes, steps, strict=True))


def transpose(p, v, a):
    order = p.shuffled(a.ndim)
    b = a.transpose(order)
    return f"vector.transpose {v}, {order} : {p.type(v)} to {shaped(b.shape)}", b


def shape_cast(p, v, a):
    shape = list(a.shape) if p.random() < 0.3 else [*p.sample(a.shape, a.ndim)]
    if len(shape) > 1 and p.random() < 0.6:
        shape[:2] = [shape[0] * shape[1]]
    if len(shape) < 4 and p.random() < 0.5:
        shape.insert(p.randint(0, len(shape)), 1)
    return f"vector.shape_cast {v} : {p.type(v)} to {shaped(shape)}", a.reshape(shape)


def broadcast(p, v, a):
    shape = p.shape(0, a.ndim < 3) + [p.randint(1, 3) if n == 1 else n for n in a.shape]
    return f"vector.broadcast {v} : {p.type(v)} to {shaped(shape)}", np.broadcast_to(a, shape)


def position(p, shape):
    at = tuple(p.randrange(size) for size in shape[: p.randrange(len(shape))])
    return at, ", ".join(p.index(i) if p.random() < 0.2 else str(i) for i in at)


def extract(p, v, a):
    at, text = position(p, a.shape)
    return f"vector.extract {v}[{text}] : {shaped(a[at].shape)} from {p.type(v)}", a[at]


def insert(p, v, a):
    at, text = position(p, a.shape)
    part, b = p.data(a[at].shape), a.copy()
    b[at] = p.arrays[part]
    return f"vector.insert {part}, {v}[{text}] : {p.type(part)} into {p.type(v)}", b


def pick_element(p, v, a):
    at = [p.randrange(size) for size in a.shape]
    element = p.emit(f"vector.extract {v}{at} : i32 from {p.type(v)}")
    b = a.copy()
    b.flat[0] = a[tuple(at)]
    return f"vector.insert {element}, {v}{[0] * a.ndim} : i32 into {p.type(v)}", b


def extract_slice(p, v, a):
    sizes = [p.randint(1, size) for size in a.shape[: p.randint(1, a.ndim)]]
    offsets = [p.randint(0, whole - size) for whole, size in zip(a.shape, sizes, strict=False)]
    b = a[window(offsets, sizes)]
    where = f"{{offsets = {offsets}, sizes = {sizes}, strides = {[1] * len(sizes)}}}"
    return f"vector.extract_strided_slice {v} {where} : {p.type(v)} to {shaped(b.shape)}", b


def insert_slice(p, v, a):
    rank = p.randint(1, a.ndim)
    sizes = [1] * (a.ndim - rank) + [p.randint(1, size) for size in a.shape[-rank:]]
    offsets = [p.randint(0, whole - size) for whole, size in zip(a.shape, sizes, strict=True)]
    part, b = p.data(sizes[-rank:]), a.copy()
    b[window(offsets, sizes)] = p.arrays[part]
    where = f"{{offsets = {offsets}, strides = {[1] * rank}}}"
    return f"vector.insert_strided_slice {part}, {v} {where} : {p.type(part)} into {p.type(v)}", b


def shuffle(p, v, a):
    other = p.data([p.randint(1, 3), *a.shape[1:]])
    both = np.concatenate([a, p.arrays[other]])
    picks = [p.randrange(len(both)) for _ in range(p.randint(1, 4))]
    return f"vector.shuffle {v}, {other} {picks} : {p.type(v)}, {p.type(other)}", both[picks]


def interleave(p, v, a):
    other = p.data(a.shape)
    b = np.stack([a, p.arrays[other]], -1).reshape(*a.shape[:-1], -1)
    return f"vector.interleave {v}, {other} : {p.type(v)} -> {shaped(b.shape)}", b


def reduce(p, v, a):
    kind = p.choice(list(KINDS))
    axes = sorted(p.sample(range(a.ndim), p.randrange(a.ndim)))
    start = p.data([size for axis, size in enumerate(a.shape) if axis not in axes])
    mask = p.mask(a.shape) if p.random() < 0.5 else None
    b = p.arrays[start].copy()
    for at in np.ndindex(a.shape):
        to = tuple(i for axis, i in enumerate(at) if axis not in axes)
        if not mask or p.arrays[mask][at]:
            b[to] = KINDS[kind](b[to], a[at])
    text = f"vector.multi_reduction <{kind}>, {v}, {start} {axes} : {p.type(v)} to {p.type(start)}"
    return p.masked(mask, text, p.type(start)) if mask else text, b


def scan(p, v, a):
    kind, axis, inclusive = p.choice(list(KINDS)), p.randrange(a.ndim), p.random() < 0.5
    start = p.data(a.shape[:axis] + a.shape[axis + 1 :])
    shifted = np.concatenate([np.expand_dims(p.arrays[start], axis), np.delete(a, -1, axis)], axis)
    b = KINDS[kind].accumulate(a if inclusive else shifted, axis, np.int32)
    name = f"%scan{len(p.lines)}"
    how = f"{{inclusive = {str(inclusive).lower()}, reduction_dim = {axis}}}"
    p.lines.append(f"{name}:2 = vector.scan <{kind}>, {v}, {start} {how}")
    p.lines.append(f"    : {p.type(v)}, {p.type(start)}")
    return f"arith.ori {name}#0, {name}#0 : {p.type(v)}", b


MOVES = [transpose, shape_cast, broadcast, extract, insert, pick_element, extract_slice]
MOVES += [insert_slice, insert_slice, shuffle, interleave, reduce, scan]


@each_seed
def test_vector_chains(seed):
    p = Program(seed)
    for _ in range(24):
        value = p.data(p.shape())
        for _ in range(5):
            if p.arrays[value].size < 40:
                value = p.emit(*p.choice(MOVES)(p, value, p.arrays[value]))
        p.keep_vector(value)
    p.check()


@each_seed
def test_contractions(seed):
    p = Program(seed)
    for _ in range(16):
        # Each loop is in the factors and the result that its letters name.
        roles = ["ab", p.choice(["ac", "abc"])]
        roles += p.choices(["ab", "ac", "bc", "bc", "abc"], k=p.randint(0, 2))
        roles = p.sample(roles, len(roles))
        sizes = [p.randint(1, 3) for _ in roles]
        axes = [[i for i in p.shuffled(len(roles)) if x in roles[i]] for x in "abc"]
        a, b, c = (p.data([sizes[i] for i in loops]) for loops in axes)
        kind = p.choice(["add", "add", "add", "maxsi", "xor"])
        mask = p.mask(sizes) if p.random() < 0.5 else None
        want = p.arrays[c].copy()
        for at in np.ndindex(*sizes):
            i, j, k = (tuple(at[loop] for loop in loops) for loops in axes)
            if not mask or p.arrays[mask][at]:
                want[k] = KINDS[kind](want[k], p.arrays[a][i] * p.arrays[b][j])
        maps = ", ".join(affine_map(len(roles), loops) for loops in axes)
        loops = ", ".join('"parallel"' if "c" in role else '"reduction"' for role in roles)
        text = (
            f"vector.contract {{indexing_maps = [{maps}], iterator_types = [{loops}], "
            f"kind = #vector.kind<{kind}>}} {a}, {b}, {c} "
            f": {p.type(a)}, {p.type(b)} into {p.type(c)}"
        )
        p.keep_vector(p.emit(p.masked(mask, text, p.type(c)) if mask else text, want))
    p.check()


def transfer(p, tensor, writes):
    array = p.arrays[tensor].copy()
    axes = p.sample(range(array.ndim), p.randint(1, array.ndim))
    if p.random() < 0.5:
        axes = list(range(array.ndim - len(axes), array.ndim))
    if not writes and p.random() < 0.3:
        axes.insert(p.randint(0, len(axes)), None)
    shape = [p.randint(1, 3) for _ in axes]
    start = [p.choice([0, p.randrange(size)]) for size in array.shape]
    used = sorted(axis for axis in axes if axis is not None)
    mask = p.mask([shape[axes.index(axis)] for axis in used]) if p.random() < 0.4 else None
    vector = p.data(shape)
    read = np.zeros(shape, np.int32)
    for lane in np.ndindex(*shape):
        moved = dict(zip(axes, lane, strict=True))
        at = tuple(first + moved.get(axis, 0) for axis, first in enumerate(start))
        inside = all(i < size for i, size in zip(at, array.shape, strict=True))
        if inside and (not mask or p.arrays[mask][tuple(moved[axis] for axis in used)]):
            read[lane], array[at] = p.arrays[tensor][at], p.arrays[vector][lane]
    fits = [
        axis is None or (start[axis] + size <= array.shape[axis] and p.random() < 0.5)
        for axis, size in zip(axes, shape, strict=True)
    ]
    place = f"{tensor}[{', '.join(p.index(i, 0.3) for i in start)}]"
    how = f"{{in_bounds = {str(fits).lower()}, permutation_map = {affine_map(array.ndim, axes)}}}"
    rest = f"{f', {mask}' if mask else ''} {how}"
    types = [p.type(tensor, "tensor"), shaped(shape)]
    if writes:
        return p.emit(
            f"vector.transfer_write {vector}, {place}{rest} : {types[1]}, {types[0]}", array
        )
    return p.emit(f"vector.transfer_read {place}, %none{rest} : {types[0]}, {types[1]}", read)


@each_seed
def test_transfers(seed):
    p = Program(seed)
    for _ in range(8):
        first = p.data(p.shape(), "tensor")
        last = transfer(p, transfer(p, first, writes=True), writes=True)
        p.keep_vector(transfer(p, last, writes=False))
        p.keep(last)
        p.keep(first)
    p.check()


def cast(p, value, shape, want=None):
    """Casts a tensor, whose type has `shape`, to its static type."""
    want = p.arrays[value] if want is None else want
    types = f"{shaped(shape, 'tensor')} to {shaped(want.shape, 'tensor')}"
    return p.emit(f"tensor.cast {value} : {types}", want)


def forget(p, value):
    """Casts a tensor to a type that lacks some of its sizes, and gives that shape too."""
    shape = [p.choice([size, "?"]) for size in p.arrays[value].shape]
    types = f"{p.type(value, 'tensor')} to {shaped(shape, 'tensor')}"
    return p.emit(f"tensor.cast {value} : {types}"), shape


@each_seed
def test_slices_that_drop_dimensions(seed):
    p = Program(seed)
    for _ in range(12):
        source = p.data([p.randint(1, 5) for _ in range(p.randint(2, 4))], "tensor")
        array = p.arrays[source].copy()
        steps = [p.choice([1, 1, 2, 3]) for _ in array.shape]
        offsets = [p.randrange(size) for size in array.shape]
        room = [len(range(*axis)) for axis in zip(offsets, array.shape, steps, strict=True)]
        sizes = [p.choice([1, p.randint(1, most)]) for most in room]
        given = [p.index(size) if p.random() < 0.3 else size for size in sizes]
        kept = [i for i, size in enumerate(given) if size != 1 or p.random() < 0.5]
        part = [sizes[i] if sizes[i] == given[i] else "?" for i in kept]
        where = f"{offsets} [{', '.join(map(str, given))}] {steps}"
        whole, shape = forget(p, source)
        small, large = shaped(part, "tensor"), shaped(shape, "tensor")
        taken = p.emit(f"tensor.extract_slice {whole}{where} : {large} to {small}")
        twice = p.emit(f"arith.addi {taken}, {taken} : {small}")
        put = p.emit(f"tensor.insert_slice {twice} into {whole}{where} : {small} into {large}")
        view = array[window(offsets, sizes, steps)]
        p.keep(cast(p, taken, part, view.reshape([sizes[i] for i in kept]).copy()))
        view *= 2
        p.keep(cast(p, put, shape, array))
    p.check()


@each_seed
def test_packs(seed):
    p = Program(seed)
    for _ in range(8):
        source = p.data(p.shape(), "tensor")
        array = p.arrays[source]
        tiled, order = p.sample(range(array.ndim), p.randint(1, array.ndim)), p.shuffled(array.ndim)
        tiles = {axis: p.choice([1, 2, 3, array.shape[axis]]) for axis in tiled}
        split = [(-(-n // tiles.get(i, 1)), tiles.get(i, 1)) for i, n in enumerate(array.shape)]
        padded = np.pad(
            array, [(0, a * b - n) for (a, b), n in zip(split, array.shape, strict=True)]
        )
        axes = [2 * i for i in order] + [2 * i + 1 for i in tiled]
        want = padded.reshape(sum(split, ()))
        sizes = [want.shape[i] for i in axes]
        want = want.transpose(axes + [i for i in range(want.ndim) if i not in axes]).reshape(sizes)
        layout = f"outer_dims_perm = {order} inner_dims_pos = {tiled} "
        layout += f"inner_tiles = {list(tiles.values())}"
        plain, shape = forget(p, source)
        outer = ["?" if shape[i] == "?" else size for i, size in zip(order, sizes, strict=False)]
        packed_shape = outer + sizes[array.ndim :]
        small, large = shaped(shape, "tensor"), shaped(packed_shape, "tensor")
        extents = ", ".join(p.index(sizes[i]) for i, size in enumerate(outer) if size == "?")
        empty = p.emit(f"tensor.empty({extents}) : {large}")
        packed = p.emit(
            f"linalg.pack {plain} padding_value(%none : i32) {layout} into {empty} "
            f": {small} -> {large}"
        )
        twice = p.emit(f"arith.addi {packed}, {packed} : {large}")
        back = p.emit(f"linalg.unpack {twice} {layout} into {plain} : {large} -> {small}")
        p.keep(cast(p, packed, packed_shape, want))
        p.keep(cast(p, back, shape, 2 * array))
    p.check()


def groups_of(p, rank):
    cuts = [0, *sorted(p.sample(range(1, rank), p.randrange(rank))), rank]
    return [list(range(a, b)) for a, b in itertools.pairwise(cuts)]


def collapse(p, v, a, shape):
    groups = groups_of(p, a.ndim)
    b = a.reshape([prod(a.shape[i] for i in group) for group in groups])
    new = [
        "?" if any(shape[i] == "?" for i in g) else n for g, n in zip(groups, b.shape, strict=True)
    ]
    return f"tensor.collapse_shape {v} {groups} : FROM into TO", b, new


def expand(p, v, a, shape):
    groups, sizes, new = [], [], []
    for size, known in zip(a.shape, shape, strict=True):
        factor = p.choice([n for n in range(1, size + 1) if size % n == 0])
        parts = [factor, size // factor] if a.ndim < 4 and p.random() < 0.6 else [size]
        dynamic = p.sample(range(len(parts)), p.randint(1, len(parts))) if known == "?" else []
        groups.append(list(range(len(sizes), len(sizes) + len(parts))))
        sizes += parts
        new += ["?" if i in dynamic else n for i, n in enumerate(parts)]
    given = ", ".join(p.index(n) if m == "?" else str(n) for n, m in zip(sizes, new, strict=True))
    text = f"tensor.expand_shape {v} {groups} output_shape [{given}] : FROM into TO"
    return text, a.reshape(sizes), new


def recast(p, v, a, _):
    return f"tensor.cast {v} : FROM to TO", a, [p.choice([size, "?"]) for size in a.shape]


def pad(p, v, a, shape):
    widths = [(p.choice([0, 0, 1]), p.choice([0, 0, 2])) for _ in a.shape]
    dynamic = [p.random() < 0.3 for _ in a.shape]
    low, high = (
        ", ".join(
            p.index(w[end]) if d else str(w[end]) for w, d in zip(widths, dynamic, strict=True)
        )
        for end in (0, 1)
    )
    fill = p.randint(0, 1)
    value = p.emit(f"arith.constant {fill} : i32")
    b = np.pad(a, widths, constant_values=fill)
    new = ["?" if d or m == "?" else n for d, m, n in zip(dynamic, shape, b.shape, strict=True)]
    indices = ", ".join(f"%i{i}: index" for i in range(a.ndim))
    body = f"{{ ^bb0({indices}): tensor.yield {value} : i32 }}"
    return f"tensor.pad {v} low[{low}] high[{high}] {body} : FROM to TO", b, new


def take(p, v, a, _):
    steps = [p.choice([1, 1, 2]) for _ in a.shape]
    sizes = [p.choice([n, p.randint(1, n)]) for n in np.ceil(np.divide(a.shape, steps)).astype(int)]
    given = [p.index(size) if p.random() < 0.3 else int(size) for size in sizes]
    where = f"{[0] * a.ndim} [{', '.join(map(str, given))}] {steps}"
    new = [size if isinstance(size, int) else "?" for size in given]
    return (
        f"tensor.extract_slice {v}{where} : FROM to TO",
        a[window([0] * a.ndim, sizes, steps)],
        new,
    )


def double(p, v, a, shape):
    axis = p.randrange(a.ndim)
    new = [2 * n if i == axis and n != "?" else n for i, n in enumerate(shape)]
    text = f"tensor.concat dim({axis}) {v}, {v} : (FROM, FROM) -> TO"
    return text, np.concatenate([a, a], axis), new


def negate(p, v, a, shape):
    zero = p.emit(f"arith.xori {v}, {v} : {shaped(shape, 'tensor')}")
    return f"arith.subi {zero}, {v} : TO", -a, shape


@each_seed
def test_tensor_chains(seed):
    p = Program(seed)
    for _ in range(10):
        value = p.data(p.shape(), "tensor")
        array = p.arrays[value]
        shape = list(array.shape)
        for _ in range(6):
            moves = [collapse, collapse, expand, expand, recast, recast, take, negate]
            move = p.choice(moves + [pad, double] * (array.size < 50))
            text, array, new = move(p, value, array, shape)
            text = text.replace("FROM", shaped(shape, "tensor")).replace(
                "TO", shaped(new, "tensor")
            )
            value, shape = p.emit(text), new
        p.keep(cast(p, value, shape, array))
    p.check()


def affine_expression(p, leaves, depth):
    """Gives its text, and its values from those of the leaves."""
    if depth == 0:
        return p.choice(list(leaves.items()))
    text, x = affine_expression(p, leaves, depth - 1)
    operator = p.choice(["+", "-", "*", "mod", "floordiv", "ceildiv", "round"])
    other = y = p.randint(1, 5)
    if operator in "+-" and p.random() < 0.7:
        other, y = affine_expression(p, leaves, p.randrange(depth))
    elif p.random() < 0.3:
        other, y = "s", leaves["s"]
    if operator == "round":
        return f"({text} + (({text} floordiv {other}) * {other} - 1))", x + x // y * y - 1
    values = {"+": x + y, "-": x - y, "*": x * y}
    if operator not in values:
        values = {"mod": x % y, "floordiv": x // y, "ceildiv": -(-x // y)}
    return f"({text} {operator} {other})", values[operator]


@each_seed
def test_affine_expressions(seed):
    p = Program(seed)
    for _ in range(16):
        first, symbol = p.randint(-6, 6), p.randint(1, 5)
        leaves = {"d": np.arange(first, first + 8), "s": np.full(8, symbol)}
        inner, leaves["e"] = affine_expression(p, leaves, 2)
        outer, want = affine_expression(p, leaves, 2)
        s, buffer = p.index(symbol, 0.8), p.emit("memref.alloc() : memref<8xi32>")
        p.lines.append(f"""affine.for %d = {first} to {first + 8} {{
          %e = affine.apply affine_map<(d)[s] -> ({inner})>(%d)[{s}]
          %x = affine.apply affine_map<(d, e)[s] -> ({outer})>(%d, %e)[{s}]
          %narrow = arith.index_cast %x : index to i32
          affine.store %narrow, {buffer}[%d - {first}] : memref<8xi32>
        }}""")
        view = p.emit(f"bufferization.to_tensor {buffer} restrict : memref<8xi32> to tensor<8xi32>")
        p.keep(p.emit(f"arith.addi {view}, {view} : tensor<8xi32>", 2 * want))
    p.check()


@pytest.mark.parametrize("comparison", ["", "unsigned"])
def test_narrow_loops_that_end_near_their_limit(comparison):
    p = Program(0)
    bounds = [0, 5, 130, 254, 255] if comparison else [-128, -100, 0, 126, 127]
    for lower, upper, step in itertools.product(bounds[:3], bounds[1:], [1, 10, 127]):
        hidden = p.choice([0, 0.5])
        a, b, c = (
            p.emit(f"arith.index_cast {p.index(number, hidden)} : index to i8")
            if p.random() < hidden
            else p.emit(f"arith.constant {number} : i8")
            for number in (lower, upper, step)
        )
        total = p.emit(f"""scf.for {comparison} %i = {a} to {b} step {c}
            iter_args(%sum = %none) -> i32 : i8 {{
          %wide = arith.{"extui" if comparison else "extsi"} %i : i8 to i32
          %next = arith.addi %sum, %wide : i32
          scf.yield %next : i32
        }}""")
        p.keep(
            p.emit(f"tensor.from_elements {total} : tensor<i32>", sum(range(lower, upper, step)))
        )
    p.check()


@pytest.mark.parametrize("mode", ["downward", "upward", "toward_zero", "to_nearest_away"])
def test_rounding_modes(mode):
    halves = np.arange(0x7C01, dtype=np.uint16).view(np.float16).astype(np.float64)
    halves = np.concatenate([-halves[:0:-1], halves])
    finite = halves[1:-1]
    x = np.concatenate([halves, finite * 1.0001, (finite[1:] + finite[:-1]) / 2, [1e-30, -1e9]])
    x = x.astype(np.float32)
    down = halves[np.searchsorted(halves, x, "right") - 1]
    up = halves[np.searchsorted(halves, x)]
    with np.errstate(invalid="ignore"):
        nearer_up = np.where(x > 0, up - x <= x - down, up - x < x - down) & (x > -1e9)
    goes_up = {"downward": False, "upward": True, "toward_zero": x < 0}.get(mode, nearer_up)
    source = f"""
    func.func @main(%x: tensor<?xf32>) -> tensor<?xf16> {{
      %r = arith.truncf %x {mode} : tensor<?xf32> to tensor<?xf16>
      return %r : tensor<?xf16>
    }}"""
    assert_array_equal(call(source, x), np.where(goes_up, up, down))
