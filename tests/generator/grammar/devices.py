"""What a GPU has kernels of its own for: products of halves, long sums and searches along rows."""

from ..elements import HALVES
from ..ir import Type, tensor
from ..numbers import SMALL
from .expressions import compare, select
from .nests import Nest, new_array, start
from .products import each
from .rules import rule

F32, I32 = Type("f32"), Type("i32")
ROW_LENGTHS = [5, 12, 33, 64, 100, 132, 300, 1028, 2100]


@rule(2)
def tiled_product(s):
    """Its operands lie either way. A long K with few tiles is split among workgroups."""
    dice = s.dice
    element = dice.choice([*HALVES, "f16", "f16", "f32"])
    depth = dice.choice([3, 8, 32, 45, 68, 390, 512])
    sides = [9, 12, 16, 20] if depth > 100 else [9, 16, 20, 33, 64, 68]
    batch = dice.some([dice.dim(2)], 0.3)
    sizes = [dice.choice(sides), dice.choice(sides), depth]
    nest = Nest(s, "tensor", [*batch, *map(dice.dim, sizes)])
    *outer, row, column, k = nest.all
    factors = []
    for own in row, column:
        axes = [*outer, *dice.shuffled([own, k])]
        x = nest.read(new_array(s, "tensor", element, nest.dims(axes), SMALL), axes)
        factors.append(x if element == "f32" else nest.body.convert("arith.extf", x, F32))
    kept = [*outer, *dice.mostly_in_order([row, column])]
    so_far = nest.write(start(s, "tensor", "f32", nest.dims(kept)), kept)
    (sums,) = nest.finish(nest.body.apply("addf", so_far, nest.body.apply("mulf", *factors)))
    if dice.chance(0.5):
        bias = new_array(s, "tensor", "f32", sums.dims[-1:], SMALL), [len(kept) - 1]
        sums = each(s, sums.dims, "f32", lambda n, x, y: n.body.apply("maximumf", x, y), sums, bias)
    if element == "f32" or dice.chance(0.5):
        return sums
    half = Type(element)
    return each(s, sums.dims, element, lambda n, x: n.body.convert("arith.truncf", x, half), sums)


def long_rows(s, element, bound=None):
    """A nest over rows and their columns, and its element of an array that lies either way."""
    dice = s.dice
    nest = Nest(
        s, "tensor", [dice.dim(dice.choice([1, 3, 9, 40])), dice.dim(dice.choice(ROW_LENGTHS))]
    )
    axes = dice.mostly_in_order(nest.all)
    return nest, nest.read(s.fresh(tensor(element, nest.dims(axes)), bound), axes)


@rule()
def shared_rows(s):
    """The result may go back along the row, as in softmax."""
    dice = s.dice
    element = dice.choice(["f32", "f32", "i32"])
    joins = (
        ["addf", "maximumf", "minimumf"] if element == "f32" else ["addi", "muli", "maxsi", "xori"]
    )
    join = dice.choice(joins)
    nest, x = long_rows(s, element, SMALL if join == "addf" else None)
    so_far = nest.write(start(s, "tensor", element, nest.dims([0])), [0])
    (joined,) = nest.finish(nest.body.apply(join, so_far, x))
    if dice.chance(0.5):
        return joined
    operands = nest.inputs[0], (joined, [0])
    return each(s, nest.loops, element, lambda n, x, y: n.body.apply(joins[0], x, y), *operands)


@rule()
def shared_search(s):
    dice = s.dice
    element = dice.choice(["f32", "f32", "i32"])
    predicates = ["ogt", "oge", "olt", "ugt"] if element == "f32" else ["sgt", "sle", "ult"]
    nest, x = long_rows(s, element, dice.choice([SMALL, None]))
    best, place = (nest.write(start(s, "tensor", e, nest.dims([0])), [0]) for e in (element, "i32"))
    wins = compare(nest.body, x, best, dice.choice(predicates))
    here = nest.body.convert("arith.index_cast", nest.index(1), I32)
    return nest.finish(select(nest.body, wins, x, best), select(nest.body, wins, here, place))
