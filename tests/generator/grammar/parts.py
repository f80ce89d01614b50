"""Slices of what linalg computes, and linalg on concatenations."""

from ..elements import is_float, is_real
from ..ir import Dim, commas, types_of
from .expressions import expression, multiply
from .linalg import contraction_of, formula_of, reduction_of
from .nests import Nest, new_array
from .rules import rule
from .slices import some_slice


def transposition_of(s, value):
    nest = Nest(s, "tensor", value.dims)
    x, order = nest.read(value, nest.all), s.dice.mostly_in_order(nest.all)
    nest.write(s.uninitialised(value.type.shaped(nest.dims(order))), order)
    return nest.finish(x, bound=value.bound)


def arithmetic_on(s, value):
    nest = Nest(s, "tensor", value.dims)
    terms = [nest.read(value, nest.all), *s.dice.some([nest.read_another(value.element)], 0.8)]
    nest.write(s.uninitialised(value.type), nest.all)
    return nest.finish(expression(nest.body, terms, steps=1))


def slice_of(s, value):
    part = some_slice(s.dice, value.dims)
    type_ = value.type.shaped(part.dims)
    text = f"tensor.extract_slice {value}{part.text(s)} : {value.type} to {type_}"
    return s.op(type_, text, bound=value.bound)


@rule(3)
def slices_of_a_result(s):
    value = s.array(ranks=(2, 2, 3, 4), fits=is_real)
    steps = [arithmetic_on, transposition_of] * 2 + [formula_of, reduction_of, contraction_of]
    for step in s.dice.choices(steps, k=s.dice.randint(1, 3)):
        value = step(s, value)[0]
    if value.type.rank == 0:
        return value
    return [slice_of(s, value) for _ in range(s.dice.choice([1, 1, 2, 3]))]


@rule(3)
def work_on_a_concatenation(s):
    dice, element = s.dice, s.dice.element(is_real)
    dims = [dice.dim(dice.choice([1, 3, 16, 21])) for _ in range(dice.randint(2, 3))]
    axis, widths = dice.randrange(len(dims)), dice.choice([[1, 1, 2], [16, 17, 32], [1, 3, 16]])
    parts = []
    for width in dice.choices(widths, k=dice.randint(2, 4)):
        part = new_array(s, "tensor", element, [*dims[:axis], Dim(width), *dims[axis + 1 :]])
        parts += arithmetic_on(s, part) if dice.chance(0.5) else [part]
    dims[axis] = Dim(sum(part.dims[axis].size for part in parts))
    type_ = parts[0].type.shaped(dims)
    value = s.op(
        type_, f"tensor.concat dim({axis}) {commas(parts)} : ({types_of(parts)}) -> {type_}"
    )
    for _ in range(dice.randint(0, 2)):
        (value,) = arithmetic_on(s, value)
    return value


@rule()
def root_of_a_broadcast(s):
    """As in a batch norm."""
    dice, element = s.dice, s.dice.element(lambda name: is_float(name) and name != "bf16")
    dims = [dice.dim(dice.choice([4, 17])), dice.dim(5), dice.dim(dice.choice([3, 16]))]
    nest = Nest(s, "tensor", dims)
    x = nest.read(new_array(s, "tensor", element, dims), nest.all)
    axes = dice.choice([[2], [2], [1, 2], [1]])
    y = nest.read(new_array(s, "tensor", element, nest.dims(axes)), axes)
    root = nest.body.apply("math.sqrt", multiply(nest.body, y, nest.body.constant(y.type, 2)))
    nest.write(s.uninitialised(nest.inputs[0].value.type), nest.all)
    return nest.finish(expression(nest.body, [multiply(nest.body, x, root), *dice.some([y], 0.2)]))
