"""Statements of arithmetic on scalars."""

from ..elements import COMPLEX, INTEGERS, epsilon, is_complex, part_of
from ..ir import INDEX, Type
from .expressions import cast, compare, expression, without_overflow
from .rules import rule


@rule(6)
def scalar_formula(s):
    x = s.scalar()
    return expression(s, [x, s.value(x.type, reuse=0.4)], steps=s.dice.randint(1, 5))


@rule(2)
def index_formula(s):
    return expression(s, [s.value(INDEX), s.value(INDEX, reuse=0.3)])


@rule()
def scalar_cast(s):
    return cast(s, s.scalar(), s.dice.element(), unsigned=s.dice.chance(0.3))


@rule()
def promise_not_to_wrap(s):
    first, last = without_overflow(s, s.dice.choice(INTEGERS))
    return [last, compare(s, last, first)]


@rule(0.7, outermost=True)
def complex_functions(s):
    """At a point that keeps them well conditioned, and off their branch cuts."""
    dice, type_ = s.dice, Type(s.dice.choice(COMPLEX))

    def point():
        parts = dice.choice([0.25, 0.75, 1.25]), dice.choice([0.75, 2.25, 4.25, 7.25])
        return s.known(complex(*(part * dice.choice([1, -1]) for part in parts)), type_)

    chains = ["exp log", "log exp", "sqrt", "mul", "div", "sin", "cos", "tanh", "sign", "expm1"]
    chains += ["log1p", "rsqrt", "mul abs", "angle", "exp", "log", "div conj"]
    x = point()
    for name in dice.choice(chains).split():
        if name in ("abs", "angle"):
            x = s.op(Type(part_of(x.element)), f"complex.{name} {x} : {type_}")
        else:
            x = s.apply(f"complex.{name}", x, *([point()] if name in ("mul", "div") else []))
    s.observe(x, (256 if is_complex(x.element) else 32) * epsilon(x.element))
