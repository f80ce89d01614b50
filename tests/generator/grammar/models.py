"""What whole models have: equal layers, many temporaries, sizes that are worked out at every step,
and loops that carry small tensors."""

import math

from ..elements import wrap
from ..ir import BOOL, INDEX, Dim, Type, commas, tensor, typed
from ..numbers import SMALL
from .expressions import cast, compare, condition, select
from .nests import Nest, filled, structured
from .rules import rule

I64 = Type("i64")


def mix(s, x, y, name):
    """An elementwise operation on two tensors of one type."""
    nest = Nest(s, "tensor", x.dims)
    terms = [nest.read(x, nest.all), nest.read(y, nest.all)]
    nest.write(s.uninitialised(x.type), nest.all)
    return nest.finish(nest.body.apply(name, *terms))[0]


@rule(3)
def stack_of_layers(s):
    """Integers wrap, so any depth is exact. Each layer may also read any earlier one's result."""
    dice = s.dice
    rows, width = dice.dim(dice.choice([0, 1, 5, 9, 24])), dice.dim(dice.choice([4, 16, 20, 48]))
    results = [s.argument(tensor("i32", [rows, width]))]
    name = dice.choice(["addi", "muli", "xori"])
    for _ in range(dice.randint(3, 7)):
        weights = s.fresh(tensor("i32", [width, width]), SMALL)
        zeros = filled(s, "tensor", "i32", [rows, width], 0)
        (x,) = structured(s, "linalg.matmul", [results[-1], weights], [zeros])
        if dice.chance(0.7):
            x = mix(s, x, dice.choice(results), name if dice.chance(0.8) else "subi")
        results.append(x)
    return [*dice.some(results[1:-1], 0.15), results[-1]]


def dynamic_tensor(s, rank):
    dims = [Dim(s.dice.choice([0, 1, 1, 2, 3, 4, 6]), s.dice.chance(0.7)) for _ in range(rank)]
    return s.argument(tensor(s.dice.choice(["f32", "i32"]), dims))


def assert_that(s, holds):
    s.emit(f'cf.assert {holds}, "sizes"')


OPERATIONS = {
    "addi": lambda x, y: x + y,
    "subi": lambda x, y: x - y,
    "muli": lambda x, y: x * y,
    "minsi": min,
    "maxsi": max,
    "minui": lambda x, y: min(x, y, key=lambda n: n % 2**64),
    "maxui": lambda x, y: max(x, y, key=lambda n: n % 2**64),
    "divsi": lambda x, y: abs(x) // abs(y) * (1 if (x < 0) == (y < 0) else -1),
    "floordivsi": lambda x, y: x // y,
}
ORDERS = {
    "eq": lambda x, y: x == y,
    "ne": lambda x, y: x != y,
    "slt": lambda x, y: x < y,
    "sle": lambda x, y: x <= y,
    "sgt": lambda x, y: x > y,
    "sge": lambda x, y: x >= y,
    "ult": lambda x, y: x % 2**64 < y % 2**64,
    "uge": lambda x, y: x % 2**64 >= y % 2**64,
}


@rule(3, outermost=True)
def arithmetic_on_sizes(s):
    """The generator follows the numbers, so that it can assert what is true of them."""
    dice, source = s.dice, dynamic_tensor(s, s.dice.randint(1, 3))
    known = [(cast(s, s.dim_of(source, i), "i64"), dim.size) for i, dim in enumerate(source.dims)]
    known += [(s.constant(I64, n), n) for n in dice.sample([-1, 0, 0, 1, 1, 2, 4, 12, 2**62], 3)]
    for _ in range(dice.randint(4, 14)):
        (x, a), (y, b) = dice.choice(known[-4:] + known), dice.choice(known)
        if dice.chance(0.6):
            name = dice.choice([*OPERATIONS, "muli", "muli", "divsi"])
            if "div" not in name or b > 0:
                known.append((s.apply(name, x, y), wrap(OPERATIONS[name](a, b), "i64")))
            continue
        name = dice.choice(list(ORDERS))
        test, holds = compare(s, x, y, name), ORDERS[name](a, b)
        if holds and dice.chance(0.5):
            assert_that(s, test)
        if dice.chance(0.3):
            test, holds = s.apply("xori", test, s.constant(BOOL, True)), not holds
        yes, no = dice.choice(known), dice.choice(known)
        known.append((select(s, test, yes[0], no[0]), (yes if holds else no)[1]))
    for value, _ in known[-5:]:
        s.observe(value)


def product_of(s, values):
    total = s.constant(I64, 1)
    for value in values:
        total = s.apply("muli", total, value)
    return total


@rule(3)
def reshape_with_inferred_size(s):
    """The new sizes are other groupings of the factors of the old."""
    dice, source = s.dice, dynamic_tensor(s, s.dice.randint(1, 4))
    sizes = [cast(s, s.dim_of(source, axis), "i64") for axis in range(source.type.rank)]
    groups = [[]]
    for size, dim in dice.mostly_in_order(list(zip(sizes, source.dims, strict=True))):
        parts = [(size, dim)]
        if not dim.dynamic and dim.size % 2 == 0 and dice.chance(0.6):
            parts = [(s.constant(I64, n), Dim(n)) for n in (2, dim.size // 2)]
        for part in parts:
            groups[-1].append(part)
            groups += [[] for _ in range(dice.choice([0, 1, 1, 1, 2]))]
    dims = [
        Dim(
            math.prod(d.size for _, d in group),
            any(d.dynamic for _, d in group) or dice.chance(0.2),
        )
        for group in groups
    ]
    wanted = [product_of(s, [value for value, _ in group]) for group in groups]
    if math.prod(source.type.shape) and dice.chance(0.6):
        axis = dice.randrange(len(dims))
        others = product_of(s, wanted[:axis] + wanted[axis + 1 :])
        wanted[axis] = s.apply("divsi", product_of(s, sizes), others)
    list_, type_ = tensor("i64", [Dim(len(dims))]), source.type.shaped(dims)
    shape = s.op(list_, f"tensor.from_elements {commas(wanted)} : {list_}")
    return s.op(type_, f"tensor.reshape {source}({shape}) : ({source.type}, {list_}) -> {type_}")


@rule(2)
def broadcast_by_extraction(s):
    dice, source = s.dice, dynamic_tensor(s, s.dice.randint(1, 3))
    dims = [Dim(3, True) if dim.size == 1 and dice.chance(0.5) else dim for dim in source.dims]
    nest, indexes = Nest(s, "tensor", [*dice.some([Dim(2)]), *dims]), []
    for axis, loop in enumerate(nest.all[-len(dims) :]):
        is_one = compare(nest.body, s.dim_of(source, axis), s.index(1), "eq")
        indexes.append(select(nest.body, is_one, s.index(0), nest.index(loop)))
    nest.write(s.uninitialised(tensor(source.element, nest.loops)), nest.all)
    return nest.finish(nest.body.load(source, indexes))[0]


def next_states(s, states):
    """Each is a new tensor, or is any of the last round's."""
    dice, following = s.dice, []
    for _ in states:
        x, y = dice.choice(states + following), dice.choice(states)
        following.append(x if dice.chance(0.4) else mix(s, x, y, dice.choice(["addi", "subi"])))
    return following


@rule(2, nests=True)
def move_rows(s):
    """A loop takes slices of what it carries, and an inner loop or a branch writes them back."""
    dice, body = s.dice, s.inner()
    rows, width = dice.randint(2, 6), dice.choice([1, 1, 3])
    type_, row = (tensor("i32", [Dim(count), Dim(width)]) for count in (rows, 1))
    first, carried, counter = s.value(type_), s.new(type_), s.new(INDEX)
    zero, one = s.index(0), s.index(1)

    def some_row(scope):
        return (
            f"[{dice.choice([counter, scope.known(dice.randrange(rows))])}, 0] [1, {width}] [1, 1]"
        )

    slices = [
        body.op(row, f"tensor.extract_slice {carried}{some_row(body)} : {type_} to {row}")
        for _ in range(dice.randint(1, 3))
    ]
    latest = carried
    for part in dice.shuffled(slices):
        inner, is_loop = body.inner(), dice.chance(0.7)
        whole = s.new(type_) if is_loop else latest
        text = f"tensor.insert_slice {part} into {whole}{some_row(inner)} : {row} into {type_}"
        inner.emit(f"scf.yield {typed([inner.op(type_, text)])}")
        if is_loop:
            head = f"scf.for {s.new(INDEX)} = {zero} to {body.known(dice.randint(0, 2))} step {one}"
            latest = body.op(
                type_, f"{head} iter_args({whole} = {latest}) -> ({type_}) {{", inner, "}"
            )
        else:
            head, otherwise = (
                f"scf.if {condition(body)} -> ({type_}) {{",
                [f"scf.yield {typed([latest])}"],
            )
            latest = body.op(type_, head, inner, "} else {", otherwise, "}")
    body.emit(f"scf.yield {typed([latest])}")
    head = f"scf.for {counter} = {zero} to {s.index(rows)} step {one}"
    return s.op(type_, f"{head} iter_args({carried} = {first}) -> ({type_}) {{", body, "}")


@rule(3, nests=True)
def scan(s):
    """A `scf.for` or `scf.while` that carries a few small tensors."""
    dice, body = s.dice, s.inner()
    type_ = tensor("i32", map(Dim, dice.choice([[], [], [1], [1, 1], [3], [9, 20], [30, 40]])))
    firsts = [s.value(type_, reuse=0.3) for _ in range(dice.randint(1, 3))]
    states, rounds = [s.new(type_) for _ in firsts], s.known(dice.randint(0, 4))
    types, zero, one = [type_] * len(firsts), s.index(0), s.index(1)
    following = next_states(body, states)
    if dice.chance(0.5):
        starts = commas(f"{state} = {first}" for state, first in zip(states, firsts, strict=True))
        body.emit(f"scf.yield {typed(following)}")
        head = f"scf.for {s.new(INDEX)} = {zero} to {rounds} step {one} iter_args({starts})"
        return s.ops(types, f"{head} -> ({commas(types)}) {{", body, "}")
    test, before, count = s.inner(), [s.new(t) for t in [INDEX, *types]], s.new(INDEX)
    passed = [before[0], *dice.mostly_in_order(before[1:])]
    test.emit(f"scf.condition({compare(test, before[0], rounds, 'slt')}) {typed(passed)}")
    body.emit(f"scf.yield {typed([body.apply('addi', count, one), *following])}")
    starts = commas(f"{x} = {first}" for x, first in zip(before, [zero, *firsts], strict=True))
    signature = commas([INDEX, *types])
    label = f"^bb0({commas(value.declaration for value in [count, *states])}):"
    head = f"scf.while ({starts}) : ({signature}) -> ({signature}) {{"
    return s.ops([INDEX, *types], head, test, "} do {", label, body, "}")[1:]
