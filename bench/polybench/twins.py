"""Runs a Python function once, and writes down its loops in both affine MLIR and C.

Each Python loop has one round, in which its counter is a symbol. So both twins get the same
operations in the same order, and their results must have the same bits."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np

C_TYPES = {"f64": "double", "f32": "float", "i32": "int", "i1": "_Bool"}
DTYPES = {"f64": "f8", "f32": "f4", "i32": "i4"}
OPERATIONS = {"+": "add", "-": "sub", "*": "mul", "/": "div"}
PREDICATES = {"<": ("olt", "slt"), "<=": ("ole", "sle"), "==": ("oeq", "eq")}


@dataclass(frozen=True)
class Index:
    """A constant, plus or minus counters (i0, i1, ...) and sizes (n0, n1, ...)."""

    constant: int = 0
    terms: tuple[tuple[str, str], ...] = ()

    def __add__(self, other: "Index | int") -> "Index":
        other = index(other)
        return Index(self.constant + other.constant, self.terms + other.terms)

    def __sub__(self, other: "Index | int") -> "Index":
        other = index(other)
        flipped = tuple(("-" if sign == "+" else "+", name) for sign, name in other.terms)
        return self + Index(-other.constant, flipped)

    def text(self, counter: str = "{}", size: str = "{}") -> str:
        parts = [f"{s} {(size if n[0] == 'n' else counter).format(n)}" for s, n in self.terms]
        if self.constant or not parts:
            parts.append(f"{'-' if self.constant < 0 else '+'} {abs(self.constant)}")
        return " ".join(parts).removeprefix("+ ")

    def applied(self, kind: str, body: str) -> str:
        """As an affine map or set, with its operands."""
        dims, symbols = (sorted({n for _, n in self.terms if n[0] == first}) for first in "in")
        formal, actual = (
            "({})[{}]".format(*(", ".join(mark + n for n in names) for names in (dims, symbols)))
            for mark in ("", "%")
        )
        return f"affine_{kind}<{formal} {body.format(self.text())}>{actual}"


def index(value: Index | int) -> Index:
    return value if isinstance(value, Index) else Index(value)


@dataclass(frozen=True)
class Value:
    twins: "Twins"
    name: str
    type: str

    def __add__(self, other: "Operand") -> "Value":
        return self.twins.arithmetic(self, "+", other)

    def __sub__(self, other: "Operand") -> "Value":
        return self.twins.arithmetic(self, "-", other)

    def __mul__(self, other: "Operand") -> "Value":
        return self.twins.arithmetic(self, "*", other)

    def __truediv__(self, other: "Operand") -> "Value":
        return self.twins.arithmetic(self, "/", other)

    def __rmul__(self, other: float) -> "Value":
        return self.twins.value(other) * self

    def __rsub__(self, other: float) -> "Value":
        return self.twins.value(other) - self

    def __neg__(self) -> "Value":
        return self.twins.define(f"arith.negf %{self.name} : {self.type}", f"-{self.name}")


Operand = Value | float
Subscripts = Index | int | tuple[Index | int, ...]


@dataclass
class Variable:
    """A scalar that loops carry, in `iter_args`."""

    value: Value


@dataclass(frozen=True)
class Array:
    twins: "Twins"
    name: str
    type: str

    def place(self, at: Subscripts) -> tuple[str, str]:
        indexes = [index(i) for i in (at if isinstance(at, tuple) else (at,))]
        affine = ", ".join(i.text("%{}", "symbol(%{})") for i in indexes)
        in_c = "".join(f"[{i.text()}]" for i in indexes)
        return f"%{self.name}[{affine}] : {self.type}", self.name + in_c

    def __getitem__(self, at: Subscripts) -> Value:
        mlir, c = self.place(at)
        return self.twins.define(f"affine.load {mlir}", c)

    def __setitem__(self, at: Subscripts, value: Operand) -> None:
        (mlir, c), name = self.place(at), self.twins.value(value).name
        self.twins.write(f"affine.store %{name}, {mlir}", f"{c} = {name};")


class Twins:
    def __init__(self, element: str, dynamic: bool) -> None:
        self.element, self.dynamic = element, dynamic
        self.numbers, self.random = count(), np.random.default_rng(0)
        self.depth = 1
        self.extents: dict[Index, int] = {}
        self.parameters: list[tuple[str, str]] = []
        self.lines: list[tuple[str, str]] = []
        self.arguments: list[Any] = []

    def sources(self, name: str) -> tuple[str, str]:
        """The MLIR and the C."""
        heads = [", ".join(side) for side in zip(*self.parameters, strict=True)]
        bodies = ["\n".join(filter(str.strip, side)) for side in zip(*self.lines, strict=True)]
        return (
            f"func.func @{name}({heads[0]}) {{\n{bodies[0]}\n  return\n}}\n",
            f"#include <math.h>\nvoid {name}({heads[1]}) {{\n{bodies[1]}\n}}\n",
        )

    def write(self, mlir: str, c: str) -> None:
        self.lines.append(("  " * self.depth + mlir, "  " * self.depth + c))

    def new(self, type_: str = "") -> Value:
        return Value(self, f"v{next(self.numbers)}", type_ or self.element)

    def define(self, mlir: str, c: str, type_: str = "") -> Value:
        value = self.new(type_)
        self.write(f"%{value.name} = {mlir}", f"{C_TYPES[value.type]} {value.name} = {c};")
        return value

    # Parameters

    def sizes(self, *extents: int) -> list[Index]:
        sizes = [Index(extent) for extent in extents]
        if self.dynamic:
            sizes = [Index(0, (("+", f"n{next(self.numbers)}"),)) for _ in extents]
            self.parameters += [(f"%{n.text()}: index", f"long {n.text()}") for n in sizes]
            self.arguments += extents
        self.extents.update(zip(sizes, extents, strict=True))
        return sizes

    def array(self, *sizes: Index, scale: float = 1, definite: bool = False) -> Array:
        """Of random numbers under `scale`; or a symmetric, positive definite matrix."""
        data = self.random.random([self.extents[size] for size in sizes]) * scale
        if definite:
            data = data + data.T + 2 * len(data) * np.eye(len(data))
        shape = "".join("?x" if size.terms else f"{size.constant}x" for size in sizes)
        array = Array(self, f"a{next(self.numbers)}", f"memref<{shape}{self.element}>")
        in_c = f"{C_TYPES[self.element]} {array.name}{''.join(f'[{n.text()}]' for n in sizes)}"
        self.parameters.append((f"%{array.name}: {array.type}", in_c))
        self.arguments.append(data.astype(DTYPES[self.element]))
        return array

    def scalar(self, number: float) -> Value:
        value = self.new()
        name, type_ = value.name, value.type
        self.parameters.append((f"%{name}: {type_}", f"{C_TYPES[type_]} {name}"))
        self.arguments.append(np.dtype(DTYPES[type_]).type(number))
        return value

    # Arithmetic

    def value(self, operand: Operand) -> Value:
        if isinstance(operand, Value):
            return operand
        number = np.dtype(DTYPES[self.element]).type(operand).item()
        text = f"{number:.17e}" if isinstance(number, float) else str(number)
        return self.define(f"arith.constant {text} : {self.element}", text)

    def arithmetic(self, left: Value, sign: str, right: Operand) -> Value:
        a, b, name = left.name, self.value(right).name, OPERATIONS[sign] + self.element[0]
        return self.define(f"arith.{name} %{a}, %{b} : {self.element}", f"{a} {sign} {b}")

    def sqrt(self, x: Value) -> Value:
        return self.define(f"math.sqrt %{x.name} : {x.type}", f"sqrt({x.name})")

    def choose(self, left: Value, sign: str, right: Operand, yes: Operand, no: Operand) -> Value:
        a, b, y, n = (self.value(operand).name for operand in (left, right, yes, no))
        kind = self.element[0]
        compare = f"arith.cmp{kind} {PREDICATES[sign][kind == 'i']}, %{a}, %{b} : {self.element}"
        test = self.define(compare, f"{a} {sign} {b}", "i1").name
        return self.define(f"arith.select %{test}, %{y}, %{n} : {self.element}", f"{test}?{y}:{n}")

    def variable(self, start: Operand) -> Variable:
        return Variable(self.value(start))

    # Control

    def loop(self, *bounds: Index | int, carry: Sequence[Variable] = ()) -> Iterator[Index]:
        """The bounds are those of `range`."""
        low, high = (index(bound) for bound in (0, *bounds)[-2:])
        counter = f"i{next(self.numbers)}"
        start, end = (b.applied("map", "-> ({})") if b.terms else b.constant for b in (low, high))
        head = f"affine.for %{counter} = {start} to {end}"
        results, types = [self.new() for _ in carry], ", ".join(self.element for _ in carry)
        starts = []
        for variable, result in zip(carry, results, strict=True):
            self.write("", f"{C_TYPES[result.type]} {result.name} = {variable.value.name};")
            before, variable.value = variable.value, self.new()
            starts.append(f"%{variable.value.name} = %{before.name}")
        if carry:
            head = f"{names(results)} = {head} iter_args({', '.join(starts)}) -> ({types})"
        steps = f"long {counter} = {low.text()}; {counter} < {high.text()}; {counter}++"
        with self.block(head, f"for ({steps})"):
            for variable, result in zip(carry, results, strict=True):
                self.write("", f"{C_TYPES[result.type]} {variable.value.name} = {result.name};")
            yield Index(0, (("+", counter),))
            if carry:
                self.write(f"affine.yield {names([v.value for v in carry])} : {types}", "")
            for variable, result in zip(carry, results, strict=True):
                self.write("", f"{result.name} = {variable.value.name};")
                variable.value = result

    def down(self, *bounds: Index | int, carry: Sequence[Variable] = ()) -> Iterator[Index]:
        """The same range, from its end. An affine loop only counts up."""
        low, high = (index(bound) for bound in (0, *bounds)[-2:])
        for counter in self.loop(high - low, carry=carry):
            yield high - 1 - counter

    @contextmanager
    def when_less(self, left: Index, right: Index) -> Iterator[None]:
        room = right - left - 1
        condition = room.applied("set", ": ({} >= 0)")
        with self.block(f"affine.if {condition}", f"if ({room.text()} >= 0)"):
            yield

    @contextmanager
    def block(self, mlir: str, c: str) -> Iterator[None]:
        self.write(mlir + " {", c + " {")
        self.depth += 1
        yield
        self.depth -= 1
        self.write("}", "}")


def names(values: Sequence[Value]) -> str:
    return ", ".join(f"%{value.name}" for value in values)
