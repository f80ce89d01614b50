"""Nests of plain loops, as compilers for C and Fortran write them, with every kind of dependence.

A nest is a random tree of loops, conditions and assignments over a few arrays. Its numbers are
fractions, so a change in the order of any operations shows in the bits."""

from contextlib import contextmanager
from typing import NamedTuple

from ..dice import LARGE
from ..elements import is_float
from ..ir import BOOL, INDEX, Dim, Layout, Type, commas, memref, typed, types_of
from .affine import Affine, counter
from .control import call
from .expressions import add, cast, compare, expression, multiply, select, subtract
from .memrefs import any_layout
from .rules import rule

MARGIN = 4  # by which an array's sides exceed the loops, to leave room for a stencil


class Place(NamedTuple):
    """Where in a nest a statement stands."""

    s: object
    counters: tuple = ()  # the outermost first
    scalars: tuple = ()  # loaded or carried further out

    def inner(self, *counters):
        return self._replace(s=self.s.inner(), counters=(*self.counters, *counters))


class LoopNest:
    def __init__(self, s, depth):
        dice = self.dice = s.dice
        self.depth, self.is_affine = depth, dice.chance(0.65)
        self.element = dice.choice(["f64"] * 4 + ["f32"] * 4 + ["i32"] * 2 + ["i8", "i64", "f16"])
        self.element = "f32" if dice.on_gpu and is_float(self.element) else self.element
        points = dice.choice([100, 1500, 1500, 12_000]) if dice.budget < LARGE else dice.budget
        side = min(points ** (1 / depth), 700 if depth > 1 else points)
        self.sides = [max(2, round(side * dice.uniform(0.6, 1.3))) for _ in range(2)]
        self.is_dynamic = dice.chance(0.35)
        self.tangle = dice.choice([0, 0.1, 0.3, 0.6])  # the share of reads of what is written
        self.oddness = dice.choice([0, 0, 0.1, 0.3])  # and of unusual subscripts and bounds
        self.shifts = 0  # and, in the statement at hand, of subscripts with an offset
        self.overruns = s.depth == 0 and not dice.on_gpu and dice.chance(0.02)
        s.program.may_fail |= self.overruns
        ranks = [1, 1, 2, 2, 2, 3][: 2 if depth == 1 else 5 + (depth > 2 and side < 40)]
        self.written = [self.array(s, dice.choice(ranks)) for _ in range(dice.choice([1, 2, 2, 3]))]
        self.read = [self.array(s, dice.choice(ranks)) for _ in range(2)]
        length = max(self.sides) + MARGIN
        data = dice.arrays.integers(0, length, length)
        self.table = s.argument(memref("i32", [Dim(length)]), data=data)

    def array(self, s, rank):
        dice, length = self.dice, max(self.sides) + MARGIN
        lengths = [length * (2 if rank == 1 else 1) + dice.choice([0, 0, 3]) for _ in range(rank)]
        dims = [Dim(size, self.is_dynamic) for size in lengths]
        is_strided = dice.chance(0.15)
        type_ = any_layout(dice, self.element, dims) if is_strided else memref(self.element, dims)
        is_tame = is_float(self.element) and dice.chance(0.95)
        return s.argument(type_, data=dice.arrays.uniform(-1, 1, lengths) if is_tame else None)

    def alias(self, s):
        """Makes two arrays share memory, or seem to."""
        dice, source = self.dice, self.dice.choice(self.written)
        twin = next((a for a in self.read + self.written if a.type == source.type), source)
        other, sizes = select(s, s.hidden(dice.chance(0.6), BOOL), source, twin), source.type.shape
        if dice.chance(0.5):
            starts = [dice.choice([0, 1, 1, 2]) for _ in sizes]
            sizes = [size - start for size, start in zip(sizes, starts, strict=True)]
            layout = Layout(source.type.strided.strides, None)
            type_ = memref(self.element, map(Dim, sizes), layout)
            part = f"[{commas(map(s.hidden, starts))}] {sizes} {[1] * len(sizes)}"
            other = s.op(type_, f"memref.subview {other}{part} : {other.type} to {type_}")
        dice.choice([self.read, self.written]).append(other if dice.chance(0.8) else source)

    def write(self, s):
        """Gives the scalars that the loops leave."""
        sizes = [
            counter(s.hidden(n), n, n, is_symbol=True) if self.is_dynamic else Affine(n)
            for n in self.sides
        ]
        self.is_affine &= not (self.is_dynamic and s.outer)  # where a size may be no symbol
        self.sizes, scalar = sizes, s.argument(Type(self.element), data=self.number())
        rounds = range(self.dice.choice([1, 1, 1, 2]))
        return [x for _ in rounds for x in self.loop(Place(s, scalars=(scalar,)))]

    def number(self):
        return self.dice.uniform(-1, 1) if is_float(self.element) else self.dice.randint(-3, 5)

    # Subscripts

    def subscript(self, at, usual, size):
        dice, i, j = self.dice, usual, self.dice.choice(at.counters or [usual])
        forms = [i + Affine(dice.choice([-2, -1, -1, 1, 1, 2]))] if dice.chance(self.shifts) else []
        if dice.chance(self.oddness):
            forms = [self.sizes[0] - i, i + j, i - j, i + i, i + self.sizes[0], Affine(1), j]
            forms += [i.divided("floordiv", 2), (i + j).divided("mod", min(self.sides))]
        chosen = dice.choice(forms or [i])
        if self.overruns and dice.chance(0.2):
            return chosen + Affine(size - chosen.greatest)
        chosen += Affine(max(-chosen.least, 0))
        return chosen if chosen.greatest < size else i if i.greatest < size else Affine(0)

    def element_of(self, at, array, counters=None):
        """An array with its subscripts, mostly the inner counters in their order."""
        dice, rank = self.dice, array.type.rank
        counters = list(at.counters if counters is None else counters)
        counters += [Affine(dice.randint(0, 2))] * (rank - len(counters))
        chosen = sorted(dice.sample(range(len(counters)), rank)) if dice.chance(0.6) else None
        usual = dice.mostly_in_order([counters[n] for n in chosen] if chosen else counters[-rank:])
        pairs = zip(usual, array.type.shape, strict=True)
        return array, [self.subscript(at, i, size) for i, size in pairs]

    def access(self, s, array, subscripts):
        """The dialect and the text of a place. A value among the subscripts was loaded."""
        if self.is_affine and all(isinstance(i, Affine) for i in subscripts):
            return "affine", f"{array}[{commas(subscripts)}] : {array.type}"
        values = [i.computed(s) if isinstance(i, Affine) else i for i in subscripts]
        return "memref", f"{array}[{commas(values)}] : {array.type}"

    def load(self, s, array, subscripts):
        dialect, place = self.access(s, array, subscripts)
        return s.op(Type(array.element), f"{dialect}.load {place}")

    def store(self, s, value, array, subscripts):
        dialect, place = self.access(s, array, subscripts)
        s.emit(f"{dialect}.store {value}, {place}")

    def maybe_indirect(self, at, array, subscripts):
        fits = array.type.shape[0] >= self.table.type.count
        if fits and self.dice.chance(self.oddness / 3):
            subscripts[0] = self.position(at)
        return array, subscripts

    def position(self, at):
        """From the table, at a place that the inner loops, or all, may leave alone."""
        counters = at.counters[: self.dice.choice([0, 1, len(at.counters)])]
        return cast(at.s, self.load(at.s, *self.element_of(at, self.table, counters)), "index")

    # Statements

    def operand(self, at):
        dice = self.dice
        if dice.chance(0.15):
            return dice.choice(at.scalars)
        if at.counters and dice.chance(0.04):
            return cast(at.s, dice.choice(at.counters).computed(at.s), self.element)
        array = dice.choice(self.written if dice.chance(self.tangle) else self.read)
        counters = at.counters[: dice.choice([0, 1])] if dice.chance(0.06) else None
        return self.load(at.s, *self.maybe_indirect(at, *self.element_of(at, array, counters)))

    def neighbours(self, at):
        """Of one element, in its row."""
        array = self.dice.choice(self.written if self.dice.chance(self.tangle) else self.read)
        _, (*row, last) = self.element_of(at, array)
        places = [last + Affine(gap) for gap in self.dice.sample(range(-2, MARGIN + 1), 3)]
        inside = [i for i in places if i.least >= 0 and i.greatest < array.type.shape[-1]]
        return [self.load(at.s, array, [*row, i]) for i in [*inside, last]]

    def term(self, at):
        """A product, a stencil or any expression."""
        dice, s = self.dice, at.s
        operands = (self.operand(at) for _ in range(dice.choice([1, 2, 2, 2, 3])))
        x, *others = self.neighbours(at) if dice.chance(0.12) else operands
        if dice.chance(0.12):
            return expression(s, [x, *others], steps=1)
        combine = dice.choice([multiply, multiply, add, subtract])
        for y in others:
            x = combine(s, x, y)
        return multiply(s, s.constant(x.type, self.number()), x) if dice.chance(0.3) else x

    def update(self, at, old):
        dice, s, x = self.dice, at.s, self.term(at)
        if dice.chance(0.12):
            return select(s, compare(s, x, old), x, old)
        if dice.chance(0.06):
            head, then, otherwise = (
                f"scf.if {compare(s, x, old)} -> {x.type} {{",
                s.inner(),
                s.inner(),
            )
            then.emit(f"scf.yield {typed([add(then, x, old) if dice.chance(0.5) else x])}")
            otherwise.emit(f"scf.yield {typed([old])}")
            return s.ops([x.type], head, then, "} else {", otherwise, "}")[0]
        if is_float(self.element) and not dice.on_gpu and dice.chance(0.05):
            return s.apply("divf", old, add(s, x, s.constant(x.type, 3)))
        return dice.choice([add, add, add, subtract])(s, *dice.mostly_in_order([old, x]))

    def keep_best(self, s, value, target, predicate=None):
        """In one of the ways that front ends write a maximum or a minimum."""
        dice, old = self.dice, self.load(s, *target)
        is_better, way = compare(s, value, old, predicate), dice.randrange(3)
        if way == 0:
            then = s.inner()
            self.store(then, value, *target)
            s.emit(f"scf.if {is_better} {{", then, "}")
        elif way == 1 and predicate in ("sgt", "slt"):
            self.store(s, s.apply("maxsi" if predicate == "sgt" else "minsi", old, value), *target)
        else:
            old = self.load(s, *target) if dice.chance(0.5) else old
            self.store(s, select(s, is_better, value, old), *target)

    def assignment(self, at):
        """Gives the value that it stores, or that it might."""
        dice, array = self.dice, self.dice.choice(self.written)
        self.shifts = dice.choice([0, 0, 0.1])
        is_reduction = len(at.counters) > 1 and dice.chance(0.4)
        target = self.element_of(at, array, at.counters[:-1] if is_reduction else None)
        target = self.maybe_indirect(at, *target)
        self.shifts = dice.choice([0, 0, 0.2, 0.6])
        accumulates = dice.chance(0.85 if array.type.rank < len(at.counters) else 0.35)
        if accumulates and dice.chance(0.1):
            self.keep_best(at.s, value := self.term(at), target)
            return value
        value = self.update(at, self.load(at.s, *target)) if accumulates else self.term(at)
        self.store(at.s, value, *target)
        return value

    def branch(self, at):
        dice, s = self.dice, at.s
        i, j = dice.choice(at.counters), dice.choice([*at.counters, Affine(2), Affine(5)])
        room = dice.choice([i - j, j - i, i.divided("mod", 3) - Affine(1)])
        if dice.chance(0.4):
            head = f"scf.if {compare(s, self.operand(at), self.operand(at))}"
        elif dice.chance(0.15):
            head = f"scf.if {compare(s, i.computed(s), self.position(at))}"
        elif self.is_affine:
            head = f"affine.if {room.as_set(dice.choice(['>=', '>=', '==']))}"
        else:
            head = f"scf.if {compare(s, room.computed(s), s.index(0), 'sge')}"
        then, otherwise = at.inner(), at.inner()
        self.body(then, 1)
        self.body(otherwise, int(dice.chance(0.3)))
        s.emit(f"{head} {{", then.s, "} else {", otherwise.s, "}")

    def early_exit(self, at):
        """An inner loop whose number of rounds depends on the data."""
        s, x = at.s, self.operand(at)
        (n, y), (next_n, next_y) = ([s.new(INDEX), s.new(x.type)] for _ in range(2))
        test, body = s.inner(), s.inner()
        less = "olt" if is_float(self.element) else "slt"
        is_small = compare(test, y, test.constant(x.type, 2), less)
        goes_on = test.apply("andi", compare(test, n, test.index(9), "slt"), is_small)
        test.emit(f"scf.condition({goes_on}) {typed([n, y])}")
        after = [add(body, next_n, body.index(1)), add(body, multiply(body, next_y, next_y), x)]
        body.emit(f"scf.yield {typed(after)}")
        types = types_of([n, y])
        head = f"scf.while ({n} = {s.index(0)}, {y} = {x}) : ({types}) -> ({types}) {{"
        label = f"^bb0({next_n.declaration}, {next_y.declaration}):"
        rounds, last = s.ops([INDEX, x.type], head, test, "} do {", label, body, "}")
        return [add(s, last, cast(s, rounds, self.element))]

    def body(self, at, count):
        """Gives the place after it. Each scalar that an inner loop leaves is stored."""
        dice, is_deepest = self.dice, len(at.counters) >= self.depth
        looping = dice.randrange(count or 1)
        for number in range(count):
            left = []
            if not is_deepest and (number == looping or dice.chance(0.35)):
                left = self.loop(at)
            elif dice.chance(0.08):
                self.branch(at)
            elif dice.chance(0.04):
                left = self.early_exit(at)
            elif count > 1 and dice.chance(0.15):
                at = at._replace(scalars=(*at.scalars, self.operand(at)))
            else:
                at = at._replace(scalars=(*at.scalars, self.assignment(at)))
            for value in left:
                self.store(at.s, value, *self.element_of(at, dice.choice(self.written)))
                at = at._replace(scalars=(*at.scalars, value))
        return at

    # Loops

    def bounds(self, at):
        dice, size = self.dice, self.dice.choice(self.sizes)
        low, high = Affine(0), size
        if at.counters and dice.chance(0.25):
            edge = dice.choice(at.counters) + Affine(dice.choice([0, 0, 1]))
            low, high = dice.choice([(low, edge), (edge, high)])
        elif dice.chance(0.25):
            low, high = Affine(dice.choice([1, 1, 2])), high - Affine(dice.choice([0, 1]))
        elif not at.counters and self.depth > 1 and dice.chance(0.15):
            high = Affine(dice.randint(0, 7))  # steps of time
        return low, high, dice.choice([2, 3]) if dice.chance(self.oddness / 2) else 1

    def head(self, s, variable, low, high, step=1):
        if self.is_affine:
            return f"affine.for {variable} = {low.as_map()} to {high.as_map()} step {step}"
        return f"scf.for {variable} = {low.computed(s)} to {high.computed(s)} step {s.index(step)}"

    def loop(self, at):
        """Gives the scalars that it carries."""
        dice, s, variable = self.dice, at.s, at.s.new(INDEX)
        low, high, step = self.bounds(at)
        i = counter(variable, low.least, max(high.greatest - 1, low.least))
        if not low.terms and dice.chance(0.08):
            i = (high - Affine(1) - i)._replace(least=0)  # downwards
        self.shifts = 0
        starts = [self.operand(at) for _ in range(dice.choices([0, 1, 2], [75, 20, 5])[0])]
        carried, inner = [s.new(x.type) for x in starts], at.inner(i)
        inner = inner._replace(scalars=(*inner.scalars, *dice.some(carried, 0.3)))
        is_bare = carried and len(inner.counters) == self.depth and dice.chance(0.7)
        inner = self.body(inner, 0 if is_bare else dice.choice([1, 1, 1, 2, 2, 3]))
        dialect = "affine" if self.is_affine else "scf"
        head = self.head(s, variable, low, high, step)
        if carried:
            yielded = [self.update(inner, dice.choice(carried)) for _ in carried]
            inner.s.emit(f"{dialect}.yield {typed(yielded)}")
            pairs = commas(f"{x} = {start}" for x, start in zip(carried, starts, strict=True))
            head += f" iter_args({pairs}) -> ({types_of(carried)})"
        return s.ops([x.type for x in carried], f"{head} {{", inner.s, "}")


class IntervalTable(LoopNest):
    """Dynamic programming: each interval takes the best of its splits, and of some neighbours."""

    def __init__(self, s):
        super().__init__(s, 2)
        self.element = self.dice.choice(["i32", "i32", "i32", "i64", "i8", "f32"])
        self.sides, self.overruns = [self.dice.choice([9, 33, 34, 41, 50])] * 2, False
        self.written, self.read = [self.array(s, 2)], [self.array(s, 1), self.array(s, 2)]
        self.predicates = ["ogt", "olt"] if is_float(self.element) else ["sgt", "slt"]
        self.dice.shuffle(self.predicates)

    @contextmanager
    def counting(self, at, low, high):
        variable = at.s.new(INDEX)
        head = self.head(at.s, variable, low, high)
        inner = at.inner(counter(variable, 0, self.sides[0]))
        yield inner
        at.s.emit(f"{head} {{", inner.s, "}")

    def loop(self, at):
        n, one, by_length = self.sizes[0], Affine(1), self.dice.chance(0.4)
        with self.counting(at, Affine(int(by_length)), n) as outer:
            (first,) = outer.counters
            bounds = (Affine(0), n - first) if by_length else (n - first, n)
            with self.counting(outer, *bounds) as inner:
                second = inner.counters[1]
                i, j = (second, second + first) if by_length else (n - one - first, second)
                self.interval(inner, i, j)
        return []

    def entry(self, s, *subscripts):
        """Now and then a wrong one."""
        slips = [Affine(int(self.dice.chance(0.04))) for _ in subscripts]
        return self.load(s, self.written[0], list(map(Affine.__add__, subscripts, slips)))

    def offer(self, s, value, i, j):
        predicate = self.predicates[self.dice.chance(0.05)]
        self.keep_best(s, value, (self.written[0], [i, j]), predicate)

    def interval(self, at, i, j):
        dice, one, (weights, costs) = self.dice, Affine(1), self.read
        for number in range(dice.randint(0, 3)):
            neighbour = dice.choice([(i, j - one), (i, j - one), (i + one, j), (i + one, j - one)])
            value = add(at.s, self.entry(at.s, *neighbour), self.load(at.s, weights, [j]))
            if dice.chance(0.05 if number else 0.5):
                self.store(at.s, value, self.written[0], [i, j])
            else:
                self.offer(at.s, value, i, j)
        for _ in range(dice.choice([1, 1, 1, 2])):
            with self.counting(at, i + Affine(dice.randint(0, 1)), j) as inner:
                s, k = inner.s, inner.counters[2]
                value = add(s, self.entry(s, i, k), self.entry(s, k + one, j))
                self.offer(s, add(s, value, self.load(s, costs, [i, j])), i, j)


def some_nest(s):
    depth = s.dice.choice([1, 2, 2, 2, 3, 3, 3, 3, 4])
    nest = LoopNest(s, depth)
    if s.dice.chance(0.2):
        nest.alias(s)
    return nest


@rule(3)
def loop_nest(s):
    return some_nest(s).write(s)


@rule(0.15)
def interval_table(s):
    return IntervalTable(s).write(s)


@rule(nests=True)
def loop_nest_in_callee(s):
    """Its arrays are parameters, of which two may be one."""
    nest, callee = some_nest(s), s.callee(public=s.dice.chance(0.5))
    nest.written, nest.read = (list(map(callee.receive, a)) for a in (nest.written, nest.read))
    nest.table = callee.receive(nest.table)
    callee.function.results = nest.write(callee)
    return call(s, callee, callee.operands)
