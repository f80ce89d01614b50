"""Linalg as front ends write it: divided indexes, assertions and loads in bodies, tensors of rank 0
and complex numbers."""

from ..elements import COMPLEX, is_real, part_of
from ..ir import INDEX, Dim, Type, commas, tensor
from ..numbers import SMALL
from .expressions import add, cast, compare, expression, multiply, select
from .nests import Nest, destination, new_array, some_kind, start
from .rules import rule
from .slices import factors


def divided(dice, loop, extent):
    """An index, and a size that holds it."""
    by = max(dice.choice([*factors(dice, extent), 2, 3, 4]), 2)
    again = dice.choice([2, 3])
    return dice.choice(
        [
            (f"d{loop} floordiv {by}", -(-extent // by)),
            (f"d{loop} mod {by}", by),
            (f"(d{loop} floordiv {by}) mod {again}", again),
            (f"(d{loop} mod {by * again}) floordiv {by}", again),
            (f"(d{loop} + {again}) mod {by}", by),
            (f"d{loop} ceildiv {by}", extent // by + 2),
            (f"d{loop} floordiv {by} + d{loop} mod {again}", extent // by + again),
        ]
    )


@rule(3)
def divided_indexes(s):
    dice, kind = s.dice, some_kind(s)
    dims = [dim._replace(size=dim.size * dice.choice([1, 2, 6])) for dim in dice.dims(2, least=1)]
    nest, reduces = Nest(s, kind, dims[: dice.randint(1, 2)]), dice.chance(0.3)
    element, terms = "i32" if reduces else dice.element(is_real), []
    for _ in range(dice.randint(1, 2)):
        loops = [dice.choice(nest.all) for _ in range(dice.randint(1, 2))]
        indexes, sizes = zip(*(divided(dice, i, nest.loops[i].size) for i in loops), strict=True)
        terms.append(nest.read(new_array(s, kind, element, [dice.dim(n) for n in sizes]), indexes))
    if reduces or dice.chance(0.4):
        terms.append(nest.read(new_array(s, kind, element, nest.loops), nest.all))
    if dice.chance(0.3):
        terms.append(cast(nest.body, nest.index(dice.choice(nest.all)), element))
    x = expression(nest.body, terms, 1)
    if not reduces:
        nest.write(destination(s, kind, element, nest.loops), nest.all)
        return nest.finish(x)
    kept = dice.some(nest.all)
    return nest.finish(
        add(nest.body, nest.write(start(s, kind, element, nest.dims(kept)), kept), x)
    )


def looked_up(s, is_bad):
    dice = s.dice
    count, width, rows = *dice.dims(2), dice.dim(dice.randint(1, 9))
    data = dice.arrays.integers(0, rows.size, count.size)
    if is_bad and count.size:
        data[dice.randrange(count.size)] = rows.size
    ids = s.argument(tensor("i64", [count]), data=data)
    table = s.fresh(tensor(dice.element(), [rows, width]))
    nest = Nest(s, "tensor", [count, width])
    body = nest.body
    row = body.load(ids, [nest.index(0)]) if dice.chance(0.5) else nest.read(ids, [0])
    row = body.convert("arith.index_cast", row, INDEX)
    for _ in range(dice.randint(is_bad, 2)):
        tested = row if dice.chance(0.7) else body.apply("maxsi", row, body.index(0))
        if dice.chance(0.2):
            tested = body.apply("minsi", tested, body.apply("addi", row, nest.index(1)))
        body.emit(f'cf.assert {compare(body, tested, s.size(rows), "slt")}, "no such row"')
    x = body.load(table, [row, nest.index(1)])
    nest.write(destination(s, "tensor", x.element, nest.loops), nest.all)
    return nest.finish(x)


@rule(2)
def embedding(s):
    return looked_up(s, False)


@rule(0.5, outermost=True)
def embedding_outside(s):
    s.program.may_fail = True
    s.observe(*looked_up(s, True))


def wrapped(s, x):
    return s.op(tensor(x.element, []), f"tensor.from_elements {x} : tensor<{x.element}>")


@rule()
def tensors_of_rank_0(s):
    element = s.dice.element()
    x = s.value(tensor(element, []))
    if s.dice.chance(0.5):
        pair, one = s.value(tensor(element, [Dim(2)])), tensor(element, [Dim(1)])
        box = f"[{s.dice.randrange(2)}] [1] [1] : {pair.type} to {one}"
        part = s.op(one, f"tensor.extract_slice {pair}{box}")
        x = s.op(x.type, f"tensor.collapse_shape {part} [] : {one} into {x.type}")
    for _ in range(s.dice.randint(1, 3)):
        nest = Nest(s, "tensor", [])
        terms = [nest.read(x, []), nest.read_another(element)]
        if s.dice.chance(0.5):
            terms[0] = nest.body.load(wrapped(nest.body, terms[0]), [])
        nest.write(destination(s, "tensor", element, []), [])
        (x,) = nest.finish(expression(nest.body, terms))
    dims = s.dice.dims(1)
    broadcast, nest = Nest(s, "tensor", dims), Nest(s, "tensor", dims)
    same = broadcast.read(x, [])
    broadcast.write(destination(s, "tensor", element, dims), [0])
    terms = [nest.read(*broadcast.finish(same), [0]), nest.read(x, []), nest.read_another(element)]
    nest.write(destination(s, "tensor", element, nest.loops), nest.all)
    return [x, *nest.finish(expression(nest.body, terms))]


def complex_formula(s, value):
    dice = s.dice
    nest = Nest(s, value.type.kind, value.dims)
    body, x = nest.body, nest.read(value, nest.all)
    y = s.value(Type(x.element)) if dice.chance(0.2) else nest.read_another(x.element)
    z = expression(body, [x, y])
    if dice.chance(0.3):
        z = select(body, compare(body, x, y), y, z)
    results = [
        z,
        *dice.some([body.op(Type(part_of(x.element)), f"complex.im {z} : {z.type}")], 0.3),
    ]
    for result in results:
        order = dice.mostly_in_order(nest.all)
        nest.write(destination(s, nest.kind, result.element, nest.dims(order)), order)
    return nest.finish(*results)[0]


@rule(2)
def complex_chain(s):
    x = new_array(s, some_kind(s), s.dice.choice(COMPLEX), s.dice.dims(s.dice.randint(1, 2)))
    for _ in range(s.dice.randint(1, 3)):
        x = complex_formula(s, x)
        if x.type.kind == "tensor" and x.type.is_static and x.type.count > 2 and s.dice.chance(0.4):
            part = x.type.shaped([Dim(max(size - 1, 1)) for size in x.type.shape])
            box = f"[{commas([0] * x.type.rank)}] {list(part.shape)} {[1] * x.type.rank}"
            x = s.op(part, f"tensor.extract_slice {x}{box} : {x.type} to {part}")
    return x


@rule(2)
def complex_sum(s):
    """Of products of small whole numbers, which is exact in any order."""
    dice, kind, element = s.dice, some_kind(s), s.dice.choice(COMPLEX)
    nest = Nest(s, kind, dice.dims(3))
    x, y = (
        nest.read(s.argument(type_, data=dice.array(type_, SMALL)), axes)
        for axes in (dice.shuffled([0, 2]), dice.choice([[2, 1], [1, 2], [0, 1, 2]]))
        for type_ in [Type(element, kind, tuple(nest.dims(axes)))]
    )
    kept = dice.choice([[0, 1], [0, 1], [1], []])
    type_ = Type(element, kind, tuple(nest.dims(kept)))
    first = s.argument(type_, data=dice.array(type_, SMALL))
    if kind == "memref":
        first = s.uninitialised(type_)
        s.emit(
            f"linalg.fill ins({s.constant(Type(element), 1j)} : {element}) outs({first} : {type_})"
        )
    return nest.finish(add(nest.body, nest.write(first, kept), multiply(nest.body, x, y)))
