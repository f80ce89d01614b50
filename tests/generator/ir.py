"""Types, values, statements and functions: enough structure to print a program and to cut it."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple


def commas(items):
    return ", ".join(map(str, items))


def types_of(values):
    return commas(value.type for value in values)


def typed(values):
    """`%a, %b : f32, i32`, or nothing."""
    return f"{commas(values)} : {types_of(values)}" if values else ""


def affine_map(loops, results):
    """A result is the number of a loop, or the text of an expression."""
    results = (f"d{result}" if isinstance(result, int) else result for result in results)
    return f"affine_map<({commas(f'd{i}' for i in range(loops))}) -> ({commas(results)})>"


class Dim(NamedTuple):
    """The generator knows every size, also where the type hides it from the compiler."""

    size: int
    dynamic: bool = False

    def __str__(self):
        return "?" if self.dynamic else str(self.size)


class Layout(NamedTuple):
    """None stands for what is dynamic."""

    strides: tuple
    offset: int | None

    def __str__(self):
        *strides, offset = ("?" if n is None else n for n in (*self.strides, self.offset))
        return f"strided<[{commas(strides)}], offset: {offset}>"


@dataclass(frozen=True)
class Type:
    element: str
    kind: str = "scalar"  # or "tensor", "memref" or "vector"
    dims: tuple = ()
    layout: Layout | str | None = None  # or the encoding of a sparse tensor

    @cached_property
    def text(self):
        if self.kind == "scalar":
            return self.element
        layout = f", {self.layout}" if self.layout else ""
        return f"{self.kind}<{''.join(f'{dim}x' for dim in self.dims)}{self.element}{layout}>"

    def __str__(self):
        return self.text

    @cached_property
    def shape(self):
        return tuple(dim.size for dim in self.dims)

    @property
    def rank(self):
        return len(self.dims)

    @property
    def count(self):
        return math.prod(self.shape)

    @property
    def is_static(self):
        return not any(dim.dynamic for dim in self.dims)

    @property
    def strided(self):
        """A memref's layout, spelled out if it is the default."""
        strides, span = [], 1
        for dim in reversed(self.dims):
            strides.insert(0, span)
            span = None if span is None or dim.dynamic else span * dim.size
        return self.layout or Layout(tuple(strides), 0)

    def of(self, element):
        return replace(self, element=element)

    def shaped(self, dims):
        return Type(self.element, self.kind, tuple(dims))


INDEX, BOOL = Type("index"), Type("i1")


def tensor(element, dims):
    return Type(element, "tensor", tuple(dims))


def memref(element, dims, layout=None):
    return Type(element, "memref", tuple(dims), layout)


def vector(element, shape):
    return Type(element, "vector", tuple(map(Dim, shape)))


@dataclass(eq=False)
class Value:
    name: str
    type: Type
    bound: int | None = None  # if given, each finite element is a whole number no larger than it
    writable: bool = False  # a memref that later statements may store to; it has no bound
    used: bool = False

    def __str__(self):
        return self.name

    @property
    def element(self):
        return self.type.element

    @property
    def dims(self):
        return self.type.dims

    @property
    def declaration(self):
        return f"{self}: {self.type}"


def joint_bound(*values):
    """The bound of a value whose elements are taken from these."""
    bounds = [value.bound for value in values]
    return None if None in bounds else max(bounds)


@dataclass(eq=False)
class Statement:
    """What one rule wrote. Later statements name only its `values`."""

    rule: str
    parts: list = field(default_factory=list)  # lines, statements, and regions as lists of parts
    values: list = field(default_factory=list)


@dataclass(eq=False)
class Function:
    name: str
    public: bool
    parameters: list = field(default_factory=list)
    body: list = field(default_factory=list)  # parts
    results: list = field(default_factory=list)

    def lines(self):
        parameters = commas(value.declaration for value in self.parameters)
        head = f"func.func{'' if self.public else ' private'} @{self.name}({parameters})"
        body = [*self.body, f"return {typed(self.results)}"]
        return lines_of([f"{head} -> ({types_of(self.results)}) {{", body, "}"])


def lines_of(parts, indent=""):
    for part in parts:
        if isinstance(part, str):
            yield indent + part
        elif isinstance(part, Statement):
            yield from lines_of(part.parts, indent)
        else:
            yield from lines_of(part, indent + "  ")


def statements_in(parts):
    """Each statement, before those that it holds."""
    for part in parts:
        if isinstance(part, Statement):
            yield part
            yield from statements_in(part.parts)
        elif isinstance(part, list):
            yield from statements_in(part)
