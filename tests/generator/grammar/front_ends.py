"""The mutated algorithms as simple compilers write them: with flat arrays, narrow counters, `while`
loops, variables on the stack, and calls for their arithmetic."""

from contextlib import contextmanager

from bench.polybench.twins import Index, index

from .algorithms import MARGIN, Mutant, MutantArray, call_algorithm
from .rules import rule


class StackVariable:
    def __init__(self, twins, type_):
        self.twins, self.type = twins, f"memref<{type_}>"
        self.name = twins.define(f"memref.alloca() : {self.type}", "").name

    @property
    def value(self):
        return self.twins.define(f"memref.load %{self.name}[] : {self.type}", "")

    @value.setter
    def value(self, value):
        self.twins.write(f"memref.store %{value.name}, %{self.name}[] : {self.type}", "")


class ComputedArray(MutantArray):
    def subscripted(self, at):
        twins = self.twins
        at = [twins.integer(index(i)) for i in (at if isinstance(at, tuple) else (at,))]
        if twins.mutates():
            at[-1] = twins.apply("addi", at[-1], twins.integer(Index(1)))
        if self.name not in twins.flat:
            return f"%{self.name}[{', '.join(map(twins.as_index, at))}] : {self.type}"
        flat, type_ = twins.flat[self.name]
        position = at[0]
        for size, i in zip(dict(twins.shapes)[self][1:], at[1:], strict=True):
            factors = [position, twins.integer(size + MARGIN)]
            twins.dice.shuffle(factors)
            position = twins.apply("addi", twins.apply("muli", *factors), i)
        return f"%{flat}[{twins.as_index(position)}] : {type_}"

    def __getitem__(self, at):
        return self.twins.define(f"memref.load {self.subscripted(at)}", "")

    def __setitem__(self, at, value):
        name = self.twins.value(value).name
        self.twins.write(f"memref.store %{name}, {self.subscripted(at)}", "")


class FrontEnd(Mutant):
    def __init__(self, dice, name):
        super().__init__(dice, name)
        self.counters, self.flat, self.helpers = dice.choice(["index", "i32", "i64"]), {}, {}
        self.flattens, self.whiles, self.calls = (dice.chance(0.5) for _ in range(3))

    def sources(self, name):
        source, _ = super().sources(name)
        return (source + "".join(self.helpers.values())).replace("@helper", f"@{name}"), ""

    def apply(self, name, x, y):
        return self.define(f"arith.{name} %{x.name}, %{y.name} : {self.counters}", "")

    def cast(self, name, source, target):
        if source == target:
            return name
        return self.define(f"arith.index_cast %{name} : {source} to {target}", "").name

    def as_index(self, value):
        return "%" + self.cast(value.name, self.counters, "index")

    def integer(self, number):
        total = self.define(f"arith.constant {number.constant} : {self.counters}", "")
        for sign, name in number.terms:
            term = self.cast(name, "index", self.counters) if name[0] == "n" else name
            operation = "arith.addi" if sign == "+" else "arith.subi"
            total = self.define(f"{operation} %{total.name}, %{term} : {self.counters}", "")
        return total

    def array(self, *sizes, **contents):
        plain = super().array(*sizes, **contents)
        array = ComputedArray(self, plain.name, plain.type)
        self.shapes[-1] = (array, sizes)
        if self.flattens and self.dynamic and len(sizes) > 1:
            type_, axes = f"memref<?x{self.element}>", list(range(len(sizes)))
            text = f"memref.collapse_shape %{array.name} [{axes}] : {array.type} into {type_}"
            self.flat[array.name] = (self.define(text, "").name, type_)
        return array

    def arithmetic(self, left, sign, right):
        if not self.calls or sign != "*":
            return super().arithmetic(left, sign, right)
        t = self.element
        self.helpers[sign] = f"""func.func @helper_times(%x: {t}, %y: {t}) -> {t} {{
  %z = arith.mul{t[0]} %x, %y : {t}
  return %z : {t}
}}
"""
        operands = f"%{left.name}, %{self.value(right).name}"
        return self.define(f"func.call @helper_times({operands}) : ({t}, {t}) -> {t}", "")

    def variable(self, start):
        variable = StackVariable(self, self.element)
        variable.value = self.value(start)
        return variable

    def loop(self, *bounds, carry=()):
        del carry
        low, high = (self.integer(index(bound)) for bound in (0, *bounds)[-2:])
        one, counter, t = self.integer(Index(1)), f"i{next(self.numbers)}", self.counters
        if not self.whiles:
            head = f"scf.for %{counter} = %{low.name} to %{high.name} step %{one.name} : {t}"
            with self.block(head, ""):
                yield Index(0, (("+", counter),))
            return
        variable = StackVariable(self, t)
        variable.value = low
        with self.block("scf.while : () -> ()", ""):
            self.write(f"scf.condition(%{self.apply('cmpi slt,', variable.value, high).name})", "")
        with self.block("do", ""):
            self.write(f"%{counter} = memref.load %{variable.name}[] : {variable.type}", "")
            yield Index(0, (("+", counter),))
            variable.value = self.apply("addi", variable.value, one)
            self.write("scf.yield", "")

    @contextmanager
    def when_less(self, left, right):
        less = self.apply("cmpi slt,", self.integer(left), self.integer(right))
        with self.block(f"scf.if %{less.name}", ""):
            yield


@rule()
def algorithm_from_a_front_end(s):
    call_algorithm(s, FrontEnd)
