"""Sparse tensors. Their numbers are finite, since a zero that is not stored makes no NaN."""

from dataclasses import replace

from ..elements import is_float
from ..ir import INDEX, Dim, Type, commas, tensor, typed
from ..numbers import SMALL
from .control import call
from .expressions import add, cast, compare, multiply, select
from .nests import Nest, filled, structured
from .rules import rule

ENCODINGS = {
    1: ["(i) -> (i : compressed)"],
    2: [
        "(i, j) -> (i : dense, j : compressed)",
        "(i, j) -> (i : dense, j : compressed)",
        "(i, j) -> (j : dense, i : compressed)",
        "(i, j) -> (i : compressed, j : compressed)",
        "(i, j) -> (i : compressed(nonunique), j : singleton)",
    ],
}


BLOCKS = "i floordiv 2 : dense, j floordiv 2 : compressed, i mod 2 : dense, j mod 2 : dense"
COMBINERS = ["addi", "muli", "andi", "ori", "xori", "maxsi", "minsi"]


def finite(s, element, dims, density=1.0):
    type_ = tensor(element, dims)
    data = s.dice.array(type_, SMALL)
    data[s.dice.arrays.random(type_.shape) > density] = 0
    return s.argument(type_, SMALL, data)


def sparse(s, rank):
    """Only the outermost scope can return floats with a tolerance for the sign of zero."""
    element = s.dice.choice(["i32", "i64"] + ["f32", "f32", "f64"] * (s.depth == 0))
    source = finite(s, element, [Dim(s.dice.randint(1, 5)) for _ in range(rank)], 0.6)
    encoding = f"#sparse_tensor.encoding<{{map = {s.dice.choice(ENCODINGS[rank])}}}>"
    return s.convert("sparse_tensor.convert", source, replace(source.type, layout=encoding))


def finish(s, matrix, result):
    s.emit(f"bufferization.dealloc_tensor {typed([matrix])}")
    return s.observe(result, 0) if is_float(result.element) else result


def zeros(s, element, dims):
    if s.dice.chance(0.5):
        return s.constant(tensor(element, dims), 0)
    x, empty = s.constant(Type(element), 0), s.uninitialised(tensor(element, dims))
    return structured(s, "linalg.fill", [x], [empty])[0]


@rule()
def sparse_round_trip(s):
    x = sparse(s, s.dice.randint(1, 2))
    return finish(s, x, s.convert("sparse_tensor.convert", x, x.type.shaped(x.dims)))


@rule(3)
def sparse_elementwise(s):
    dice, matrix = s.dice, sparse(s, s.dice.randint(1, 2))
    nest = Nest(s, "tensor", matrix.dims)
    x, body = nest.read(matrix, nest.all), nest.body
    way = dice.choice(["relu", "scale", "add", "multiply"])
    if way == "relu":
        x = body.apply("maximumf" if is_float(x.element) else "maxsi", x, s.constant(x.type, 0))
    elif way == "scale":
        x = multiply(body, x, s.constant(x.type, 2))
    else:
        y = nest.read(finite(s, x.element, matrix.dims), nest.all)
        x = (add if way == "add" else multiply)(body, x, y)
    nest.write(zeros(s, x.element, matrix.dims), nest.all)
    return finish(s, matrix, *nest.finish(x))


def product_with(s, matrix):
    *rows, depth = matrix.dims
    columns = s.dice.some([Dim(s.dice.randint(1, 4))]) if rows else []
    name = "matmul" if columns else "matvec" if rows else "dot"
    right = finite(s, matrix.element, [depth, *columns])
    if rows:
        output = filled(s, "tensor", matrix.element, rows + columns, 1)
    else:
        type_ = tensor(matrix.element, [])
        output = s.op(type_, f"tensor.from_elements {s.fresh(Type(matrix.element), 0)} : {type_}")
    return structured(s, f"linalg.{name}", [matrix, right], [output])[0]


@rule(3)
def sparse_product(s):
    matrix = sparse(s, s.dice.randint(1, 2))
    return finish(s, matrix, product_with(s, matrix))


@rule(2, nests=True)
def sparse_products_in_a_loop(s):
    """Each round starts its sum from the same number."""
    x, body, counter = sparse(s, 1), s.inner(), s.new(INDEX)
    element, cell = Type(x.element), tensor(x.element, [])
    y, first = finite(s, x.element, x.dims), s.argument(element, SMALL)
    start = body.op(cell, f"tensor.from_elements {first} : {cell}")
    (total,), so_far = structured(body, "linalg.dot", [x, y], [start]), s.new(y.type)
    text = f"tensor.insert {body.load(total, [])} into {so_far}[{counter}] : {y.type}"
    body.emit(f"scf.yield {typed([body.op(y.type, text)])}")
    head = f"scf.for {counter} = {s.index(0)} to {s.index(y.type.count)} step {s.index(1)}"
    head += f" iter_args({so_far} = {s.uninitialised(y.type)}) -> ({y.type}) {{"
    return finish(s, x, s.op(y.type, head, body, "}"))


@rule(2)
def sampled_product(s):
    matrix, depth = sparse(s, 2), Dim(s.dice.randint(1, 4))
    element, (rows, columns) = matrix.element, matrix.dims
    factors = [finite(s, element, dims) for dims in ([rows, depth], [depth, columns])]
    output = zeros(s, element, matrix.dims)
    (product,) = structured(s, "linalg.matmul", factors, [output])
    return finish(s, matrix, *structured(s, "linalg.mul", [product, matrix], [output]))


@rule(2, nests=True)
def sparse_call(s):
    matrix, callee = sparse(s, s.dice.randint(1, 2)), s.callee(public=s.dice.chance(0.5))
    callee.function.results = [product_with(callee, callee.receive(matrix))]
    return finish(s, matrix, *call(s, callee, callee.operands))


def any_encoding(dice, type_):
    names = list("ijk"[: type_.rank])
    order, formats = dice.mostly_in_order(names), dice.choices(["dense", "compressed"], [1, 2], k=3)
    if type_.rank > 1 and dice.chance(0.15):
        formats = [
            "compressed(nonunique)",
            *["singleton(nonunique)"] * (type_.rank - 2),
            "singleton",
        ]
    elif type_.rank == 2 and dice.chance(0.08):
        formats = ["dense", "loose_compressed"]
    levels = commas(map("{} : {}".format, order, formats))
    if type_.rank == 2 and not any(size % 2 for size in type_.shape) and dice.chance(0.3):
        levels = BLOCKS
    widths = dice.choice(["", "", ", posWidth = 32, crdWidth = 8"])
    encoding = f"#sparse_tensor.encoding<{{map = ({commas(names)}) -> ({levels}){widths}}}>"
    return replace(type_, layout=encoding)


def maybe_sparse(s, dims, share):
    x = finite(s, "i32", dims, s.dice.choice([0, 0.3, 0.6, 0.6, 1]))
    if not dims or not s.dice.chance(share):
        return x
    return s.convert("sparse_tensor.convert", x, any_encoding(s.dice, x.type))


def any_formula(nest, leaves, depth):
    dice, body = nest.s.dice, nest.body
    if depth == 0 or dice.chance(0.2):
        if dice.chance(0.8):
            return dice.choice(leaves)
        if dice.chance(0.3):
            return cast(body, nest.index(dice.choice(nest.all)), "i32")
        return body.constant(Type("i32"), dice.randint(-1, 2))
    x, y = (any_formula(nest, leaves, depth - 1) for _ in range(2))
    if dice.chance(0.12):
        return body.apply(dice.choice(["math.absi", "math.absi", "math.ctlz"]), x)
    if dice.chance(0.12):
        holds = compare(body, *(any_formula(nest, leaves, 0) for _ in range(2)))
        return select(body, holds, x, y) if dice.chance(0.6) else cast(body, holds, "i32", True)
    return body.apply(dice.choice([*COMBINERS, "subi", "muli"]), x, y)


@rule(12)
def sparse_formula(s):
    """Any encodings, maps and arithmetic, whether or not zeros can be skipped."""
    dice = s.dice
    nest = Nest(s, "tensor", [dice.dim(dice.choice([1, 2, 3, 4, 4])) for _ in range(3)])
    del nest.loops[dice.randint(1, 3) :]
    maps = [dice.mostly_in_order(nest.all), *(dice.some(nest.all, 0.7) for _ in range(2))]
    leaves = [
        nest.read(maybe_sparse(s, nest.dims(axes), 0.5 if number else 1), axes)
        for number, axes in enumerate(maps[: dice.randint(1, 3)])
    ]
    kept = nest.all if dice.chance(0.55) else dice.some(nest.all)
    dense = tensor("i32", nest.dims(kept))
    is_new = kept and dice.chance(0.25)
    if is_new:
        output = s.uninitialised(any_encoding(dice, dense))
    elif dice.chance(0.3):
        output = s.constant(dense, dice.choice([0, 0, 1]))
    else:
        output = maybe_sparse(s, dense.dims, 0.2)
    old, x = nest.write(output, kept), any_formula(nest, leaves, dice.randint(1, 2))
    if kept != nest.all or (dice.chance(0.3) and not is_new):
        name = "addi" if is_new or dice.chance(0.3) else dice.choice(COMBINERS)
        x = nest.body.apply(name, *dice.mostly_in_order([old, x]))
    (result,) = nest.finish(x)
    return s.convert("sparse_tensor.convert", result, dense) if result.type.layout else result
