"""The operations of StableHLO that the compiler lowers itself, among other statements. The
interpreter runs the same lowering, so these try what later steps make of it."""

import numpy as np

from ..elements import is_float, is_sized
from ..ir import BOOL, Dim, Type, commas, tensor, types_of
from .expressions import add, compare
from .idioms import wrapped
from .rules import rule


def generic(s, name, operands, types, properties, *regions):
    parts = [f'"stablehlo.{name}"({commas(operands)}) <{{{properties}}}> ({{']
    for parameters, body in regions:
        parts += [f"^bb0({commas(p.declaration for p in parameters)}):"] * bool(parameters)
        parts += [body, "}, {"]
    parts[-1] = f"}}) : ({types_of(operands)}) -> ({commas(types)})"
    return s.ops(types, *parts)


def give(body, values):
    body.emit(f'"stablehlo.return"({commas(values)}) : ({types_of(values)}) -> ()')


def function_of_scalars(s, elements, formula):
    body, parameters = s.inner(), [s.new(tensor(element, [])) for element in elements]
    give(body, [wrapped(body, formula(body, *(body.load(p, []) for p in parameters)))])
    return parameters, body


def join(body, x, y):
    return body.apply("maximumf", x, y) if is_float(x.element) else add(body, x, y)


@rule(2)
def sort(s):
    dice, keys = s.dice, s.array(ranks=(1, 2, 3), fits=is_sized)
    operands = [keys, s.value(keys.type.of(dice.element(is_sized)))]
    predicate = ("o" if is_float(keys.element) else dice.choice("su")) + dice.choice(["lt", "gt"])

    def precedes(body, x, y, *_):
        holds = compare(body, x, y, predicate)
        return body.apply("andi", holds, s.hidden(True, BOOL)) if dice.chance(0.3) else holds

    region = function_of_scalars(s, [x.element for x in operands for _ in "xy"], precedes)
    axis = dice.randrange(keys.type.rank)
    results = generic(
        s, "sort", operands, [x.type for x in operands], f"dimension = {axis}", region
    )
    if not keys.type.is_static or keys.type.count == 0 or dice.chance(0.5):
        return results
    dims = [Dim(1 + dim.size // 40) if i == axis else dim for i, dim in enumerate(keys.dims)]
    box = f"{[0] * len(dims)} {[dim.size for dim in dims]} {[1] * len(dims)}"
    return [
        s.op(
            x.type.shaped(dims),
            f"tensor.extract_slice {x}{box} : {x.type} to {x.type.shaped(dims)}",
        )
        for x in results
    ]


@rule(2)
def scan(s):
    x = s.array(ranks=(1, 2, 3), fits=is_sized, least=1, static=True)
    axis = s.dice.randrange(x.type.rank)
    sizes = [size if i == axis else 1 for i, size in enumerate(x.type.shape)]
    padding = [s.dice.shuffled([size - 1, 0]) for size in sizes]
    properties = f"window_dimensions = array<i64: {commas(sizes)}>, "
    properties += f"padding = dense<{padding}> : tensor<{len(sizes)}x2xi64>"
    operands = [x, s.constant(tensor(x.element, []), 0)]
    region = function_of_scalars(s, [x.element] * 2, join)
    return generic(s, "reduce_window", operands, [x.type], properties, region)


def scatter_into(s, x):
    dice, (count,) = s.dice, s.dice.dims(1, x.dims[1:])
    data = dice.arrays.integers(-2, x.dims[0].size + 2, count.size)
    indices = s.argument(tensor(dice.choice(["i32", "i64"]), [count]), data=data)
    window = Dim(dice.randint(1, min(x.dims[0].size, 2)))
    updates = s.value(x.type.shaped([count, window, *x.dims[1:]]))
    numbers = f"update_window_dims = {list(range(1, x.type.rank + 1))}, "
    numbers += "scatter_dims_to_operand_dims = [0], index_vector_dim = 1"
    properties = f"scatter_dimension_numbers = #stablehlo.scatter<{numbers}>"
    region = function_of_scalars(s, [x.element] * 2, dice.choice([join, lambda _, __, y: y]))
    return generic(s, "scatter", [x, indices, updates], [x.type], properties, region)[0]


@rule(2)
def scatter(s):
    return scatter_into(s, s.array(ranks=(1, 2), fits=is_sized, least=1))


@rule()
def lu(s):
    """Of a unit triangle's shuffled rows, whose elimination is exact."""
    dice = s.dice
    dims = [Dim(dice.choice([1, 3, 33, 40]), dice.chance(0.3)) for _ in "mn"]
    m, n = (dim.size for dim in dims)
    data = np.triu(dice.arrays.integers(-3, 4, (m, n)), 1) + np.eye(m, n)
    a = s.argument(tensor("f32", dims), data=dice.arrays.permutation(data).astype("f4"))
    types = [a.type, tensor("i32", [Dim(min(m, n))]), tensor("i32", dims[:1])]
    call = f'"stablehlo.custom_call"({a}) <{{call_target_name = "LuDecomposition"}}>'
    return s.ops(types, f"{call} : ({a.type}) -> ({commas(types)})")


@rule(2, nests=True)
def while_loop(s):
    dice, i32 = s.dice, Type("i32")
    arrays = [s.array(ranks=(1, 2), fits=is_sized, least=1) for _ in "xy"]
    operands = [s.constant(tensor("i32", []), 0), *arrays]
    test, body = s.inner(), s.inner()
    before, state = ([s.new(x.type) for x in operands] for _ in "ba")
    rounds = s.known(dice.randint(0, 3), i32)
    give(test, [wrapped(test, compare(test, test.load(before[0], []), rounds, "slt"))])
    body.offer(state[2])
    changed = scatter_into(body, state[1])
    if dice.chance(0.4):
        body.offer(changed)
        body.statements(1)
    count = wrapped(body, add(body, body.load(state[0], []), body.constant(i32, 1)))
    last = state[2] if dice.chance(0.6) else body.value(state[2].type)
    give(body, [count, changed, last])
    return generic(
        s, "while", operands, [x.type for x in operands], "", (before, test), (state, body)
    )


@rule(nests=True)
def case(s):
    x, regions = s.array(ranks=(1, 2), fits=is_sized, least=1), []
    for _ in range(s.dice.randint(1, 3)):
        body = s.inner()
        give(body, [scatter_into(body, x) if s.dice.chance(0.5) else body.value(x.type)])
        regions.append(([], body))
    index = wrapped(s, s.known(s.dice.randint(-1, 3), Type("i32")))
    return generic(s, "case", [index], [x.type], "", *regions)
