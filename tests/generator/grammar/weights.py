"""Work on constants in a module that has weights, where it is done once, at load."""

from ..elements import is_float, is_real
from ..ir import Dim, tensor
from .nests import filled, structured
from .products import each, permuted
from .rules import rule
from .slices import merged, reshaped


def declare_weight(s):
    """One extern global makes a module a model, though nothing reads it and none supplies it."""
    type_ = "tensor<1xf32>"
    name = s.symbol("weight")
    s.program.globals.append(
        f"ml_program.global private @{name}(#ml_program.extern<{type_}>) : {type_}"
    )


def weight(s, element, dims):
    type_ = tensor(element, dims)
    return s.table(type_, s.dice.array(type_))


def worked_on(s, element, dims, depth):
    """A constant of this shape, or what is computed from others."""
    way = s.dice.choice(["turn", "join", "scale", "slice", "merge"]) if depth else "none"
    if way == "turn":
        order = s.dice.shuffled(range(len(dims)))
        turned = [dims[order.index(axis)] for axis in range(len(dims))]
        return permuted(s, worked_on(s, element, turned, depth - 1), order)
    if way in ("join", "scale"):
        axes = list(range(len(dims))) if way == "join" else [s.dice.randrange(len(dims))]
        first = worked_on(s, element, dims, depth - 1)
        second = worked_on(s, element, [dims[axis] for axis in axes], depth - 1)
        name = s.dice.choice(["minimumf", "maximumf"] if is_float(element) else ["addi", "muli"])
        apply = lambda nest, x, y: nest.body.apply(f"arith.{name}", x, y)  # noqa: E731
        return each(s, dims, element, apply, first, (second, axes))
    if way == "slice":
        starts = [s.dice.randint(0, 2) for _ in dims]
        larger = [Dim(dim.size + start) for dim, start in zip(dims, starts, strict=True)]
        whole, part = worked_on(s, element, larger, depth - 1), tensor(element, dims)
        box = f"{starts} {[dim.size for dim in dims]} {[1] * len(dims)}"
        return s.op(part, f"tensor.extract_slice {whole}{box} : {whole.type} to {part}")
    if way == "merge" and len(dims) == 2:
        return reshaped(s, worked_on(s, element, [merged(dims)], depth - 1), dims, 0)
    return weight(s, element, dims)


def sizes(s, count):
    return [Dim(s.dice.choice([1, 3, 8, 17, 40])) for _ in range(count)]


@rule(outermost=True)
def mixed_with_an_argument(s):
    declare_weight(s)
    element, dims = s.dice.element(is_real), sizes(s, s.dice.randint(1, 2))
    constant = worked_on(s, element, dims, s.dice.randint(1, 3))
    name = "arith.maximumf" if is_float(element) else "arith.xori"
    x = s.argument(tensor(element, dims))
    mixed = each(s, dims, element, lambda nest, a, b: nest.body.apply(name, a, b), x, constant)
    return [mixed, constant] if s.dice.chance(0.3) else mixed


@rule(outermost=True)
def product_with_a_weight(s):
    """In integers, whose sums have one right value. The weight may itself be a product."""
    declare_weight(s)
    element, (m, k, n, inner) = s.dice.choice(["i8", "i32", "i64"]), sizes(s, 4)

    def product(lhs, rhs):
        zeros = filled(s, "tensor", element, [lhs.dims[0], rhs.dims[1]], 0)
        return structured(s, "linalg.matmul", [lhs, rhs], [zeros])[0]

    if s.dice.chance(0.3):
        rhs = product(worked_on(s, element, [k, inner], 1), worked_on(s, element, [inner, n], 1))
    else:
        rhs = worked_on(s, element, [k, n], s.dice.randint(0, 2))
    return product(s.argument(tensor(element, [m, k])), rhs)
