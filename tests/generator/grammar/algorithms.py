"""PolyBench's algorithms at random sizes, with a few subscripts, arrays or bounds changed.

Random nests seldom have the form of a factorization or a stencil. These do, or nearly do."""

import numpy as np

from bench.polybench import catalog
from bench.polybench.twins import Array, Twins, index

from ..ir import INDEX, Dim, Type, commas, memref, types_of
from .rules import rule

MARGIN = 2  # for a subscript that is one more, or an array of one row


class MutantArray(Array):
    def place(self, at):
        twins, dice = self.twins, self.twins.dice
        at, array = list(at) if isinstance(at, tuple) else [at], self
        if twins.mutates():
            axis = dice.randrange(len(at))
            at[axis] = index(at[axis]) + 1
        elif twins.mutates():
            array = dice.choice([a for a, shape in twins.shapes if (self, shape) in twins.shapes])
        elif twins.mutates() and len(set(dict(twins.shapes)[self])) == 1:
            at.reverse()
        return Array.place(array, tuple(at))


class Mutant(Twins):
    def __init__(self, dice, name):
        usual = catalog.ELEMENTS.get(name, dice.choice(["f64", "f64", "f32"]))
        super().__init__(usual, dynamic=dice.chance(0.7))
        self.dice, self.name, self.random = dice, name, dice.arrays
        self.rate, self.shapes = dice.choice([0, 0.01, 0.03, 0.06]), []

    def mutates(self):
        return self.dice.chance(self.rate)

    def sizes(self, *extents):
        def scaled(extent):
            if extent <= 120:  # steps of time, or a side of a cube
                return self.dice.randint(1, 7 if extent <= 40 else 22)
            return self.dice.randint(*self.dice.choice([(1, 33), (33, 70), (33, 70)]))

        extents = [scaled(extent) for extent in extents]
        if self.name == "jacobi_1d":
            extents = [self.dice.randint(1, 9), self.dice.randint(3, 5000)]
        sizes = super().sizes(*extents)
        self.extents.update({n + MARGIN: self.extents[n] + MARGIN for n in sizes})
        return sizes

    def array(self, *sizes, **contents):
        plain = super().array(*(size + MARGIN for size in sizes), **contents)
        self.shapes.append((MutantArray(self, plain.name, plain.type), sizes))
        return self.shapes[-1][0]

    def loop(self, *bounds, carry=()):
        low, high = (index(bound) for bound in (0, *bounds)[-2:])
        return super().loop(low + int(self.mutates()), high - int(self.mutates()), carry=carry)


def call_algorithm(s, writer):
    algorithm, name = s.dice.choice(catalog.ALGORITHMS), s.symbol("algorithm")
    twins = writer(s.dice, algorithm.__name__)
    algorithm(twins)
    source, _ = twins.sources(name)
    s.program.globals.append(source.rstrip().replace("func.func", "func.func private"))
    operands = []
    for data in twins.arguments:
        type_ = INDEX if isinstance(data, int) else Type(twins.element)
        if isinstance(data, np.ndarray):
            type_ = memref(twins.element, [Dim(size, twins.dynamic) for size in data.shape])
        operands.append(s.argument(type_, data=data))
    s.emit(f"func.call @{name}({commas(operands)}) : ({types_of(operands)}) -> ()")


@rule()
def mutated_algorithm(s):
    call_algorithm(s, Mutant)
