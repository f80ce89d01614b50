"""Exact elementwise arithmetic, alike on scalars, vectors and tensors.

A step takes a scope, a value `x`, and `other`, which gives more operands of the same type. It
returns a value of that type too, whatever types it passes through."""

import operator

from ..elements import (
    EXACT_UP_TO,
    FLOATS,
    INTEGERS,
    ODD_INTEGERS,
    is_complex,
    is_float,
    is_integer,
    limits,
    part_of,
    width,
    wrap,
)
from ..ir import BOOL, INDEX, Type, commas
from ..numbers import SMALL

INTEGER_PREDICATES = ["eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge"]
FLOAT_PREDICATES = [a + b for a in "ou" for b in ("eq", "ne", "lt", "le", "gt", "ge")]
FLOAT_PREDICATES += ["ord", "uno"]
ROUNDINGS = ["to_nearest_even", "downward", "upward", "toward_zero"]
STEPS = []


def step(fits, weight=1.0):
    def register(write):
        STEPS.append((write, fits, weight))
        return write

    return register


def expression(s, operands, steps=None):
    """A chain of steps from the first operand, which takes in the others."""
    dice, x = s.dice, operands[0]
    waiting, seen = list(operands[1:]), list(operands)
    fitting = [(write, weight) for write, fits, weight in STEPS if fits(s, x.type)]

    def other():
        if waiting:
            return waiting.pop()
        if dice.chance(0.55) or is_complex(x.element):
            return dice.choice(seen)
        return s.constant(x.type, dice.number(x.element))

    for _ in range(steps or dice.choice([1, 1, 2, 2, 3])):
        (write,) = dice.choices(*zip(*fitting, strict=True))
        x = write(s, x, other)
        seen.append(x)
    while waiting:
        x = add(s, x, waiting.pop())
    return x


def arithmetic(name):
    def write(s, x, y):
        if is_complex(x.element):
            return s.apply(f"complex.{name}", x, y)
        return s.apply(name + ("f" if is_float(x.element) else "i"), x, y)

    return write


add, subtract, multiply = map(arithmetic, ("add", "sub", "mul"))


def compare(s, x, y, predicate=None):
    if is_complex(x.element):
        return s.op(BOOL, f"complex.{s.dice.choice(['eq', 'neq'])} {x}, {y} : {x.type}")
    predicates = FLOAT_PREDICATES if is_float(x.element) else INTEGER_PREDICATES
    name = "cmpf" if is_float(x.element) else "cmpi"
    predicate = predicate or s.dice.choice(predicates)
    return s.op(x.type.of("i1"), f"arith.{name} {predicate}, {x}, {y} : {x.type}")


def select(s, condition, x, y):
    types = x.type if condition.type == BOOL else f"{condition.type}, {x.type}"
    return s.op(x.type, f"arith.select {condition}, {x}, {y} : {types}")


def condition(s):
    earlier = s.find(lambda value: value.type == BOOL) if s.dice.chance(0.8) else None
    if earlier or s.dice.chance(0.5):
        return earlier or s.value(BOOL)
    x = s.scalar()
    return compare(s, x, s.value(x.type, reuse=0.3))


def clamp(s, x, low, high):
    """NaN becomes `low`."""
    low, high = s.constant(x.type, low), s.constant(x.type, high)
    if is_integer(x.element):
        return s.apply("minsi", s.apply("maxsi", x, low), high)
    return s.apply("minimumf", select(s, compare(s, x, low, "ogt"), x, low), high)


def make_small(s, x):
    x = clamp(s, x, -SMALL, SMALL)
    x = s.apply("math.floor", x) if is_float(x.element) else x
    x.bound = SMALL
    return x


def position(s, size):
    """An index under `size`: a known one, or one that the program computes."""
    x = s.find(lambda v: v.type.kind == "scalar" and is_integer(v.element) and v.element != "i1")
    if x is None or s.dice.chance(0.4):
        return s.known(s.dice.choice([0, size - 1, s.dice.randrange(size)]))
    return s.apply("remui", s.apply("andi", cast(s, x, "index"), s.index(0xFFFF)), s.index(size))


def cast(s, x, element, unsigned=False):
    """Defined for every number."""
    source, type_ = x.element, x.type.of(element)
    if source == element:
        return x
    if is_complex(source):
        part = s.op(Type(part_of(source)), f"complex.{s.dice.choice(['re', 'im'])} {x} : {x.type}")
        return cast(s, part, element)
    if is_complex(element):
        part = cast(s, x, part_of(element))
        return s.op(type_, f"complex.create {part}, {s.apply('negf', part)} : {type_}")
    if "index" in (source, element):
        if is_float(source) or is_float(element):
            return cast(s, cast(s, x, "i32"), element, unsigned)
        if s.dice.on_gpu and element == "index" and width(source) >= 32:
            return cast(s, cast(s, x, "i16"), element, unsigned)
        return s.convert("arith.index_castui" if unsigned else "arith.index_cast", x, type_)
    if is_float(source) and is_float(element):
        if width(source) == width(element):
            return cast(s, cast(s, x, "f32"), element)
        return s.convert(
            "arith.extf" if width(source) < width(element) else "arith.truncf", x, type_
        )
    if is_float(source):
        if element == "i1":
            return compare(s, x, s.constant(x.type, 0))
        most = 2 ** min(width(element) - 2, 15 if source == "f16" else 62)
        x = clamp(s, x, 0 if unsigned else -most, most * (1 + (unsigned and most != 2**15)))
        return s.convert("arith.fptoui" if unsigned else "arith.fptosi", x, type_)
    if is_float(element):
        return s.convert("arith.uitofp" if unsigned else "arith.sitofp", x, type_)
    extend = "arith.extui" if unsigned else "arith.extsi"
    return s.convert(extend if width(source) < width(element) else "arith.trunci", x, type_)


# Which steps fit which types


def anything(s, type_):
    return True


def integers(s, type_):
    """A GPU may compute an index in 32 bits, so there it is kept from growing."""
    return is_integer(type_.element) and not (s.dice.on_gpu and type_.element == "index")


def wide_integers(s, type_):
    return integers(s, type_) and type_.element != "i1"


def sized_integers(s, type_):
    return wide_integers(s, type_) and type_.element != "index"


def indexes(s, type_):
    return type_ == INDEX and not s.dice.on_gpu


def floats(s, type_):
    return is_float(type_.element)


def cpu_floats(s, type_):
    return is_float(type_.element) and not s.dice.on_gpu


def complex_numbers(s, type_):
    return is_complex(type_.element)


# Steps of any type


@step(anything, 4)
def sum_or_difference(s, x, other):
    y = other()
    x = s.dice.choice([add, subtract])(s, *s.dice.mostly_in_order([x, y]))
    return s.dice.choice([add, subtract])(s, x, y) if s.dice.chance(0.3) else x


@step(anything, 2)
def choice(s, x, other):
    y = other()
    if s.dice.on_gpu and x.element == "index":
        holds = compare(s, x, y, s.dice.choice(INTEGER_PREDICATES[:6]))
    else:
        holds = compare(s, x, y)
    if s.dice.chance(0.2):
        return cast(s, holds, x.element, unsigned=s.dice.chance(0.7))
    return select(s, holds, *s.dice.shuffled([x, y if s.dice.chance(0.6) else other()]))


@step(anything, 2.5)
def through_another_type(s, x, other):
    dice = s.dice
    elements = [*INTEGERS, *INTEGERS, *FLOATS, "index", "i1"]
    if not dice.on_gpu and x.type.kind == "scalar":
        elements += ODD_INTEGERS
    unsigned = dice.chance(0.4) and not (dice.on_gpu and x.element == "index")
    y = cast(s, x, dice.choice(elements), unsigned)
    if dice.chance(0.4):
        y = expression(s, [y], steps=1)
    flips = dice.chance(0.2) and not dice.on_gpu
    return cast(s, y, x.element, unsigned != flips and not (dice.on_gpu and y.element == "index"))


# Integers


@step(integers, 5)
def wrapping(s, x, other):
    names = ["muli", "muli", "andi", "ori", "xori", "maxsi", "minsi", "maxui", "minui"]
    return s.apply(s.dice.choice(names), *s.dice.mostly_in_order([x, other()]))


def divisor(s, x, other):
    """Neither 0 nor -1."""
    if s.dice.chance(0.5):
        number = s.dice.number(x.element)
        return s.constant(x.type, 3 if number in (0, -1) else number)
    y, one = other(), s.constant(x.type, 1)
    return select(s, compare(s, add(s, y, one), one, "ule"), s.constant(x.type, 3), y)


def shift_count(s, x, other):
    if s.dice.chance(0.6):
        return s.constant(x.type, s.dice.randrange(width(x.element)))
    return s.apply("remui", other(), s.constant(x.type, width(x.element)))


@step(wide_integers, 3)
def division(s, x, other):
    names = ["divsi", "divui", "remsi", "remsi", "remui", "ceildivsi", "ceildivui", "floordivsi"]
    return s.apply(s.dice.choice(names), x, divisor(s, x, other))


@step(wide_integers, 2)
def shift(s, x, other):
    return s.apply(s.dice.choice(["shli", "shrsi", "shrui"]), x, shift_count(s, x, other))


@step(wide_integers)
def bit_count(s, x, other):
    return s.apply(f"math.{s.dice.choice(['absi', 'ctlz', 'cttz', 'ctpop'])}", x)


@step(wide_integers, 0.7)
def integer_power(s, x, other):
    return s.apply("math.ipowi", x, s.apply("andi", other(), s.constant(x.type, 3)))


@step(sized_integers)
def extended(s, x, other):
    name, flag = s.dice.choice(["mulsi", "mului", "addui"]), x.type.of("i1")
    types = [x.type, flag] if name == "addui" else [x.type] * 2
    text = f"arith.{name}_extended {x}, {other()} : {commas(types[: 1 + (name == 'addui')])}"
    low, high = s.ops(types, text)
    high = cast(s, high, x.element, unsigned=True)
    return s.dice.choice([low, high, add(s, low, high)])


@step(indexes, 8)
def index_arithmetic(s, x, other):
    dice = s.dice
    name, operand = dice.choice(
        [
            (dice.choice(["add", "sub", "sub", "mul"]), None),
            (dice.choice(["add", "sub", "sub", "mul"]), None),
            (dice.choice(["and", "or", "xor", "maxs", "maxu", "mins", "minu"]), None),
            (dice.choice(["divs", "divu", "rems", "remu"]), divisor),
            (dice.choice(["ceildivs", "ceildivu", "floordivs"]), divisor),
            (dice.choice(["shl", "shrs", "shru"]), shift_count),
        ]
    )
    x = s.op(INDEX, f"index.{name} {x}, {operand(s, x, other) if operand else other()}")
    if dice.chance(0.5):
        return x
    y = s.op(INDEX, "index.constant 0") if dice.chance(0.6) else other()
    holds = s.op(
        BOOL, f"index.cmp {dice.choice(INTEGER_PREDICATES)}({commas(dice.shuffled([x, y]))})"
    )
    return s.convert(dice.choice(["index.castu", "index.casts"]), holds, INDEX)


@step(indexes, 4)
def affine_arithmetic(s, x, other):
    """On numbers too small to overflow, which an affine expression may not."""
    dice = s.dice

    def term(depth):
        if depth == 0:
            return dice.choice(["d0", "d1"])
        if dice.chance(0.35):
            return f"({term(depth - 1)} {dice.choice('+-')} {term(depth - 1)})"
        name = dice.choice(["*", "+", "-", "mod", "floordiv", "ceildiv"])
        return f"({term(depth - 1)} {name} {dice.choice([1, 2, 3, 4, 6, 8])})"

    name = dice.choice(["apply", "apply", "min", "max"])
    terms = commas(term(dice.randint(1, 3)) for _ in range(1 if name == "apply" else 2))
    operands = commas(s.apply("remsi", y, s.index(1000)) for y in (x, other()))
    return s.op(INDEX, f"affine.{name} affine_map<(d0, d1) -> ({terms})>({operands})")


@step(indexes)
def relinearize(s, x, other):
    basis = [s.dice.randint(1, 5) for _ in range(3)]
    x = s.apply("remui", x, s.index(basis[0] * basis[1] * basis[2]))
    text = f"affine.delinearize_index {x} into ({commas(basis)}) : index, index, index"
    digits, order = s.ops([INDEX] * 3, text), s.dice.mostly_in_order(range(3))
    digits, basis = (commas(items[i] for i in order) for items in (digits, basis))
    disjoint = s.dice.choice(["", "disjoint "])
    return s.op(INDEX, f"affine.linearize_index {disjoint}[{digits}] by ({basis}) : index")


def without_overflow(s, element):
    """A known number, and what sums and products that promise not to wrap make of it."""
    dice, type_ = s.dice, Type(element)
    flag = dice.choice(["nsw", "nsw", "nuw"])
    least, greatest = limits(element) if flag == "nsw" else (0, 2 ** width(element) - 1)
    number = dice.choice([least, greatest, 0]) * dice.randint(6, 10) // 10
    first = x = s.hidden(wrap(number, element), type_)
    name = dice.choice(["add", "add", "sub", "sub", "mul"])
    operation = getattr(operator, name)
    for _ in range(dice.randint(2, 3)):
        terms = [limit * dice.randint(5, 9) // 10 for limit in (least, greatest)] * 2 + [1, 2, 3, 0]
        term = dice.choice([t for t in terms if least <= operation(number, t) <= greatest])
        number = operation(number, term)
        x = s.op(type_, f"arith.{name}i {x}, {s.constant(type_, term)} overflow<{flag}> : {type_}")
    return first, x


# Floats


@step(floats, 5)
def product_or_extreme(s, x, other):
    name = s.dice.choice(["mulf"] * 4 + ["maximumf", "minimumf", "maxnumf", "minnumf"])
    x = s.apply(name, *s.dice.mostly_in_order([x, other()]))
    return add(s, x, s.constant(x.type, 0)) if "num" in name else x  # either zero may have won


@step(floats, 3)
def sign_or_rounding(s, x, other):
    names = ["absf", "floor", "ceil", "round", "roundeven", "trunc"]
    return s.apply(s.dice.choice(["negf"] * 2 + [f"math.{name}" for name in names]), x)


@step(cpu_floats, 2)
def quotient(s, x, other):
    name = s.dice.choice(["divf", "divf", "remf", "math.sqrt", "math.fma"])
    count = {"math.sqrt": 0, "math.fma": 2}.get(name, 1)
    return s.apply(name, *s.dice.mostly_in_order([x, *(other() for _ in range(count))]))


def without_nan(s, x):
    """The sign and the payload of a NaN are not defined."""
    return select(s, compare(s, x, x, "uno"), s.constant(x.type, -1.5), x)


@step(floats, 0.7)
def copy_sign(s, x, other):
    return s.apply("math.copysign", x, without_nan(s, other()))


@step(floats)
def clamp_between(s, x, other):
    low, high = sorted(s.dice.sample([-100, -1, 0.25, 1, 6], 2))
    bounds = commas(s.constant(x.type, number) for number in (low, high))
    return s.op(x.type, f"math.clampf {x} to [{bounds}] : {x.type}")


@step(floats, 0.7)
def classify(s, x, other):
    name = s.dice.choice(["isnan", "isinf", "isfinite", "isnormal"])
    return select(s, s.op(x.type.of("i1"), f"math.{name} {x} : {x.type}"), other(), x)


@step(floats, 0.7)
def clear_low_bits(s, x, other):
    bits = s.convert("arith.bitcast", without_nan(s, x), x.type.of(f"i{width(x.element)}"))
    bits = s.apply("andi", bits, s.constant(bits.type, -(2 ** s.dice.randint(0, 6))))
    return s.convert("arith.bitcast", bits, x.type)


@step(lambda s, type_: cpu_floats(s, type_) and width(type_.element) > 16)
def directed_rounding(s, x, other):
    narrow = s.dice.choice([e for e in EXACT_UP_TO if width(e) < width(x.element)])
    y = s.convert("arith.truncf", x, x.type.of(narrow), f" {s.dice.choice(ROUNDINGS)}")
    return cast(s, y, x.element)


# Complex numbers


@step(complex_numbers, 2)
def reflect(s, x, other):
    return s.apply(s.dice.choice(["complex.neg", "complex.conj"]), x)


@step(complex_numbers, 2)
def by_parts(s, x, other):
    part = Type(part_of(x.element))
    parts = [s.op(part, f"complex.{name} {x} : {x.type}") for name in ("re", "im")]
    parts[0] = expression(s, parts, steps=1) if s.dice.chance(0.5) else parts[0]
    return s.op(x.type, f"complex.create {commas(s.dice.mostly_in_order(parts))} : {x.type}")
