"""TOSA and quant. Integers stay small, since TOSA leaves their overflow undefined."""

import numpy as np

from ..elements import is_float
from ..ir import Dim, Type, commas, tensor, types_of
from ..numbers import NOT_FINITE, SMALL
from ..scope import dense
from .rules import rule
from .slices import factors


def tosa(s, name, operands, type_, attributes="", bound=None):
    attributes = f" {{{attributes}}}" if attributes else ""
    text = f"tosa.{name} {commas(operands)}{attributes} : ({types_of(operands)}) -> {type_}"
    return s.op(type_, text, bound=bound)


def constant(s, type_, array):
    text = f'"tosa.const"() <{{values = {dense(np.asarray(array), type_.element)} : {type_}}}>'
    return s.op(type_, f"{text} : () -> {type_}")


def shape(s, sizes):
    type_ = Type(f"!tosa.shape<{len(sizes)}>")
    values = f"dense<{list(sizes)}> : tensor<{len(sizes)}xindex>"
    return s.op(type_, f"tosa.const_shape {{values = {values}}} : () -> {type_}")


def new_operand(s, type_):
    """Often a constant of one number, which folders look for."""
    dice, bound = s.dice, None if is_float(type_.element) else SMALL
    if type_.is_static and dice.chance(0.5):
        numbers = dice.array(type_, bound) if dice.chance(0.3) else dice.choice([0, 0, 1, 1, -1])
        return constant(s, type_, numbers)
    data = dice.array(type_, bound)
    if is_float(type_.element) and data.size and dice.chance(0.5):
        row = tuple(dice.choice([dice.randrange(size), slice(None)]) for size in data.shape)
        data[row] = dice.choice(NOT_FINITE)
    return s.argument(type_, bound, data)


def operand(s, elements=("f32", "f32", "f16", "i32"), static=True):
    """TOSA allows an empty tensor only where the size is dynamic."""

    def fits(value):
        type_ = value.type
        is_like = type_.kind == "tensor" and is_float(type_.element) and type_.element in elements
        return is_like and 0 < type_.rank < 4 and type_.count > 0 and type_.is_static

    dice, earlier = s.dice, s.find(fits) if s.dice.chance(0.7) else None
    dims = [Dim(dim.size) for dim in dice.dims(dice.randint(1, 3), least=1)]
    if not static and dice.chance(0.4):
        dims = [Dim(dice.choice([0, dim.size, dim.size]), True) for dim in dims]
    return earlier or new_operand(s, tensor(dice.choice(elements), dims))


def broadcast_operand(s, x):
    dims = [dim._replace(size=1) if s.dice.chance(0.35) else dim for dim in x.dims]
    return new_operand(s, x.type.shaped(dims))


@rule(5)
def tosa_binary(s):
    x = operand(s, static=False)
    name = s.dice.choice(["add", "sub", "mul", "mul", "maximum", "minimum"])
    operands = s.dice.shuffled([x, broadcast_operand(s, x)])
    if name == "mul":
        operands.append(constant(s, tensor("i8", [Dim(1)]), 0))
    return tosa(s, name, operands, x.type)


@rule()
def tosa_select(s):
    x = operand(s)
    y, name = broadcast_operand(s, x), s.dice.choice(["greater", "greater_equal", "equal"])
    holds = tosa(s, name, [x, y], x.type.of("i1"))
    if s.dice.chance(0.3):
        holds = tosa(s, "logical_not", [holds], holds.type)
    return tosa(s, "select", [holds, *s.dice.shuffled([x, y])], x.type)


@rule(2)
def tosa_unary(s):
    x = operand(s, ["f32", "f16"], static=False)
    for _ in range(s.dice.randint(1, 2)):
        name = s.dice.choice(["abs", "ceil", "floor", "clamp", "clamp"])
        low, high = sorted(s.dice.sample([-6.0, -1.0, 0.5, 1.0, 6.0], 2))
        limits = f"min_val = {low} : {x.element}, max_val = {high} : {x.element}"
        x = tosa(s, name, [x], x.type, limits if name == "clamp" else "")
    return x


@rule(2)
def tosa_cast(s):
    x = operand(s, ["i1", "i1", "i8", "i32"])
    for _ in range(s.dice.randint(1, 2)):
        others = [element for element in ("i8", "i16", "i32", "f32", "f32") if element != x.element]
        x = tosa(s, "cast", [x], x.type.of(s.dice.choice(others)))
    return x


@rule(2)
def tosa_reduce(s):
    x = operand(s)
    axis = s.dice.randrange(x.type.rank)
    type_ = x.type.shaped([*x.dims[:axis], Dim(1), *x.dims[axis + 1 :]])
    name = s.dice.choice(["max", "min"] + ["sum"] * (not is_float(x.element)))
    return tosa(s, f"reduce_{name}", [x], type_, f"axis = {axis} : i32")


@rule(4)
def tosa_movement(s):
    dice, x = s.dice, operand(s)
    for _ in range(dice.randint(1, 2)):
        sizes, axis = list(x.type.shape), dice.randrange(x.type.rank)
        name = dice.choice(["reverse", "transpose", "reshape", "concat", "tile", "slice", "pad"])
        operands, attributes = [x], f"axis = {axis} : i32" * (name in ("reverse", "concat"))
        if name == "transpose":
            order = dice.shuffled(range(len(sizes)))
            sizes, attributes = [sizes[i] for i in order], f"perms = array<i32: {commas(order)}>"
        elif name == "reshape":
            sizes = factors(dice, x.type.count)
            operands.append(shape(s, sizes))
        elif name in ("concat", "tile"):
            sizes[axis] *= 2
            twice = [1 + (i == axis) for i in range(len(sizes))]
            operands.append(shape(s, twice) if name == "tile" else new_operand(s, x.type))
        elif name == "slice":
            corner = [dice.randrange(size) for size in sizes]
            sizes = [dice.randint(1, size - at) for size, at in zip(sizes, corner, strict=True)]
            operands += [shape(s, corner), shape(s, sizes)]
        elif name == "pad":
            margins = [dice.randint(0, 1) for _ in sizes * 2]
            sizes = [size + margins[2 * i] + margins[2 * i + 1] for i, size in enumerate(sizes)]
            operands += [
                shape(s, margins),
                constant(s, x.type.shaped([Dim(1)]), dice.randint(0, 2)),
            ]
        x = tosa(s, name, operands, x.type.shaped(map(Dim, sizes)), attributes)
    return x


@rule()
def quantize(s):
    """The scale is a power of two and the numbers are whole steps of it, so nothing rounds."""
    dice = s.dice
    scale, point = dice.choice([0.25, 0.5, 1.0]), dice.choice([0, 0, 3, -5])
    type_ = tensor("f32", [Dim(dim.size) for dim in dice.dims(dice.randint(1, 2), least=1)])
    x = s.argument(type_, data=dice.arrays.integers(-200, 200, type_.shape) * scale)
    x = s.convert("quant.qcast", x, type_.of(f"!quant.uniform<i8:f32, {scale}:{point}>"))
    if dice.chance(0.5):
        return s.convert("quant.scast", x, type_.of("i8"))
    return s.convert("quant.dcast", x, type_)
