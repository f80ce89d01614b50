"""Affine expressions whose range is known, written for the affine dialect or in `arith`."""

from typing import NamedTuple

from ..ir import Value, commas


class Term(NamedTuple):
    sign: str
    operand: object  # a counter or a size, or the expression that is divided
    is_symbol: bool = False
    division: tuple = ()  # "floordiv" or "mod", and the divisor


class Sum(NamedTuple):
    constant: int
    terms: tuple
    least: int
    greatest: int


class Affine(Sum):
    def __new__(cls, constant, terms=(), least=None, greatest=None):
        return super().__new__(
            cls, constant, terms, *((least, greatest) if terms else [constant] * 2)
        )

    def __add__(self, other):
        return Affine(*(mine + theirs for mine, theirs in zip(self, other, strict=True)))

    def __sub__(self, other):
        flipped = tuple(t._replace(sign="-" if t.sign == "+" else "+") for t in other.terms)
        return self + Affine(-other.constant, flipped, -other.greatest, -other.least)

    def divided(self, name, divisor):
        """Of an expression that is never negative."""
        greatest = divisor - 1 if name == "mod" else self.greatest // divisor
        return Affine(0, (Term("+", self, division=(name, divisor)),), 0, greatest)

    def text(self, name_of):
        def term(t):
            if not t.division:
                return name_of(t)
            return "(({}) {} {})".format(t.operand.text(name_of), *t.division)

        return str(self.constant) + "".join(f" {t.sign} {term(t)}" for t in self.terms)

    def __str__(self):
        return self.text(lambda t: f"symbol({t.operand})" if t.is_symbol else t.operand)

    def applied(self, kind, body):
        operands = {False: {}, True: {}}

        def name_of(t):
            names = operands[t.is_symbol]
            return names.setdefault(t.operand, f"{'ds'[t.is_symbol]}{len(names)}")

        text, (dims, symbols) = body.format(self.text(name_of)), operands.values()
        formal = f"({commas(dims.values())})[{commas(symbols.values())}]"
        return f"affine_{kind}<{formal} {text}>({commas(dims)})[{commas(symbols)}]"

    def as_map(self):
        return self.applied("map", "-> ({})")

    def as_set(self, relation):
        return self.applied("set", f": ({{}} {relation} 0)")

    def computed(self, s):
        total = None if self.terms and self.terms[0].sign == "+" else s.index(0)
        for t in self.terms:
            x = t.operand if isinstance(t.operand, Value) else t.operand.computed(s)
            if t.division:
                x = s.apply("remsi" if "mod" in t.division else "divsi", x, s.index(t.division[1]))
            total = s.apply("addi" if t.sign == "+" else "subi", total, x) if total else x
        return s.apply("addi", total, s.index(self.constant)) if self.constant else total


def counter(value, least, greatest, is_symbol=False):
    return Affine(0, (Term("+", value, is_symbol),), least, greatest)
