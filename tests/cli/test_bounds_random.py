"""Random nests of loops and branches around a few accesses. The compiled kernel must fail exactly
where the interpreter does, so no check was proved or hoisted away that could fail, and no guard
refused a call.
`KW_BOUNDS_SEEDS=N` tries N modules against their own assertions."""

import os
import random
import re

import kernwright
import numpy as np
import pytest
from kernwright.errors import FaultError

FUNCTIONS = 24
SEEDS = range(int(os.environ.get("KW_BOUNDS_SEEDS", "4")))
TYPES = {"%a": "memref<?xi32>", "%s": "memref<12xi32>"}
EXTREMES = [2**63 - 1, 2**63 - 4, -(2**63), 2**62, 2**32, 2**31 - 2, 255, -129]
PREDICATES = ["eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge"]
BOUNDS = ["0", "0", "1", "i", "i + 4", "n", "m", "m - i", "n - 1", "(m floordiv 4) * 4", "12"]
MAPS = ["a + b", "a * 2 - b", "a floordiv 2 + 1", "(a - b) mod 5", "a ceildiv 3", "11 - a"]


class Writer:
    """`small` are the values in scope that can bound a loop; the others in `values` may be huge."""

    def __init__(self, rng):
        self.rng, self.lines, self.count = rng, [], 0
        self.small = ["%n", "%m", "%size"]
        self.values = [*self.small, "%k"]
        self.affine = "%zero"  # the variable of the innermost affine loop

    def name(self):
        self.count += 1
        return f"%v{self.count}"

    def define(self, text):
        self.lines.append(f"{(name := self.name())} = {text}")
        return name

    def constant(self, *choices):
        return self.define(f"arith.constant {self.rng.choice(choices)} : index")

    def pick(self, pool):
        if self.rng.random() < 0.2:
            return self.constant(-1, 0, 0, 1, 1, 2, 3, 8, 11, 12)
        return self.rng.choice(pool[-2:] if self.rng.random() < 0.6 else pool)

    def binary(self, op, x, y):
        return self.define(f"arith.{op} {x}, {y} : index")

    def condition(self):
        """What it tests becomes the newest value, and so the likeliest index."""
        x = self.index(self.values, 1)
        y = self.rng.choice(["%size", "%zero", self.constant(12), self.pick(self.values)])
        self.values.append(x)
        x, y = self.rng.sample([x, y], 2)
        test = self.define(f"arith.cmpi {self.rng.choice(PREDICATES)}, {x}, {y} : index")
        if self.rng.random() < 0.7:
            return test
        op = self.rng.choice(["andi", "ori"])
        return self.define(f"arith.{op} {test}, {self.condition()} : i1")

    def index(self, pool, depth):
        rng = self.rng
        if depth == 0 or rng.random() < 0.3:
            return self.pick(pool)
        x, y = self.index(pool, depth - 1), self.pick(pool)
        match rng.randrange(10 if pool is self.values else 6):
            case 0 | 1 | 2:
                return self.binary(rng.choice(["addi", "subi", "minsi", "maxsi"]), x, y)
            case 3:
                op = rng.choice(["divsi", "remsi", "remui", "floordivsi", "andi", "muli"])
                return self.binary(op, x, self.constant(1, 2, 3, 4, 7))
            case 4:
                shift = self.binary("andi", y, self.constant(1, 3))
                return self.binary(rng.choice(["shli", "shrsi"]), x, shift)
            case 5 if pool is self.small:
                formula = rng.choice(MAPS)
                return self.define(f"affine.apply affine_map<(a, b) -> ({formula})>({x}, {y})")
            case 5:
                return self.binary("muli", x, y)
            case 6:
                return self.binary(rng.choice(["minui", "maxui", "andi", "ori", "xori"]), x, y)
            case 7:
                divisor = self.binary("maxsi", y, self.constant(1))
                return self.binary(rng.choice(["divsi", "divui", "remsi", "remui"]), x, divisor)
            case 8:
                return self.define(f"arith.select {self.condition()}, {x}, {y} : index")
        narrow, cast = rng.choice(["i8", "i32"]), rng.choice(["index_cast", "index_castui"])
        x, y = (self.define(f"arith.index_cast {v} : index to {narrow}") for v in (x, y))
        x = self.define(f"arith.{rng.choice(['addi', 'subi', 'muli'])} {x}, {y} : {narrow}")
        return self.define(f"arith.{cast} {x} : {narrow} to index")

    def access(self):
        array, at = self.rng.choice(["%a", "%a", "%s"]), self.index(self.values, 2)
        old = self.define(f"memref.load {array}[{at}] : {TYPES[array]}")
        new = self.define(f"arith.addi {old}, %one : i32")
        self.lines.append(f"memref.store {new}, {array}[{at}] : {TYPES[array]}")
        if self.rng.random() < 0.3:
            self.values.append(self.define(f"arith.index_cast {old} : i32 to index"))

    def block(self, head, depth, variable=None, small=True, tail=()):
        outer = self.small, self.values
        self.small = self.small + [variable] * (bool(variable) and small)
        self.values = self.values + [variable] * bool(variable)
        self.lines.append(head if "^" in head else head + " {")
        for _ in range(self.rng.choice([1, 1, 1, 2])):
            self.statement(depth)
        self.lines += [*tail, "}"]
        self.small, self.values = outer

    def advance(self, variable, step):
        return [
            f"{variable}n = arith.addi {variable}, {step} : index",
            f"scf.yield {variable}n : index",
        ]

    def while_loop(self, depth, variable):
        start, end, step = self.pick(self.small), self.index(self.small, 1), self.constant(1, 1, 3)
        head = f"""scf.while ({variable}b = {start}) : (index) -> index {{
            {variable}c = arith.cmpi slt, {variable}b, {end} : index
            scf.condition({variable}c) {variable}b : index
        }} do {{ ^body({variable}: index):"""
        self.block(head, depth, variable, tail=self.advance(variable, step))

    def counting_loop(self, depth, variable):
        """Its body sees only the counter that it carries."""
        start, end, first = (self.pick(self.small) for _ in range(3))
        step, increment = self.constant(1, 1, 2), self.constant(1, 2, -1)
        head = f"scf.for {variable}i = {start} to {end} step {step} "
        head += f"iter_args({variable} = {first}) -> index"
        self.block(head, depth, variable, tail=self.advance(variable, increment))

    def affine_operands(self):
        return f"({self.affine})[%n, {self.rng.choice(['%m', '%size'])}]"

    def affine_loop(self, depth, variable):
        lower, upper = (
            f"affine_map<(i)[n, m] -> ({', '.join(self.rng.sample(BOUNDS, count))})>"
            + self.affine_operands()
            for count in self.rng.choices([1, 1, 2], k=2)
        )
        head = f"affine.for {variable} = max {lower} to min {upper} step {self.rng.choice('1134')}"
        outer, self.affine = self.affine, variable
        self.block(head, depth, variable)
        self.affine = outer

    def statement(self, depth):
        rng, variable = self.rng, self.name()
        match rng.randrange(10) if depth else None:
            case 0 | 1 | 2:
                start = self.constant(0, 1) if rng.random() < 0.6 else self.index(self.small, 1)
                end, step = self.index(self.small, 1), self.constant(1, 1, 1, 2, 4)
                if rng.random() < 0.15:
                    step = self.binary("maxsi", self.pick(self.small), step)
                self.block(
                    f"scf.for {variable} = {start} to {end} step {step}", depth - 1, variable
                )
            case 3:
                start, one = self.pick(self.values), self.constant(1)
                end = self.binary(
                    "addi", self.binary("minsi", start, self.constant(2**63 - 4)), self.constant(3)
                )
                head = f"scf.for {variable} = {start} to {end} step {one}"
                self.block(head, depth - 1, variable, small=False)
            case 4:
                self.block(f"scf.if {self.condition()}", depth - 1)
            case 5:
                self.block(f"scf.if {self.condition()} {{}} else", depth - 1)
            case 6:
                self.while_loop(depth - 1, variable)
            case 7:
                self.counting_loop(depth - 1, variable)
            case 8:
                self.affine_loop(depth - 1, variable)
            case 9:
                test = f"{rng.choice(BOUNDS)} - ({rng.choice(BOUNDS)}) {rng.choice(['>=', '=='])} 0"
                head = f"affine.if affine_set<(i)[n, m] : ({test})>{self.affine_operands()}"
                self.block(head + rng.choice(["", " {} else"]), depth - 1)
            case _:
                self.access()


def function(number, rng):
    writer = Writer(rng)
    writer.statement(rng.randint(1, 3))
    head = f"""func.func @f{number}(%a: memref<?xi32>, %s: memref<12xi32>,
        %n: index, %m: index, %k: index) {{
    %zero = arith.constant 0 : index
    %one = arith.constant 1 : i32
    %size = memref.dim %a, %zero : memref<?xi32>"""
    return "\n".join([head, *writer.lines, "return\n}\n"])


def outcome(kernel, size, numbers):
    """The line that fails, and the memory around the arrays; with no failure, theirs too."""
    memory = np.arange(600, dtype="i4") % 7
    try:
        kernel(memory[200 : 200 + size], memory[400:412], *numbers)
    except FaultError as error:
        assert "out of bounds" in error.message
        memory[200 : 200 + size] = memory[400:412] = 0
        return error.line, memory.tolist()
    return None, memory.tolist()


def compare(seed, make_oracle, calls):
    rng = random.Random(seed)
    source = "".join(function(number, rng) for number in range(FUNCTIONS))
    compiled, oracle, failures = kernwright.compile(source, level=1), make_oracle(source), 0
    for name in (f"f{number}" for number in range(FUNCTIONS)):
        for _ in range(calls):
            size = rng.choice([0, 1, 5, 8, 12, 13, 16, 40])
            numbers = [rng.choice([size, size + 1, size - 1, rng.randint(-3, 13)]) for _ in "nmk"]
            if rng.random() < 0.3:
                numbers[2] = rng.choice(EXTREMES)
            wanted = outcome(getattr(oracle, name), size, numbers)
            assert outcome(getattr(compiled, name), size, numbers) == wanted, (name, size, numbers)
            failures += wanted[0] is not None
    assert 0 < failures < FUNCTIONS * calls


def test_a_kernel_fails_exactly_where_the_interpreter_does():
    compare(0, lambda source: kernwright.compile(source, interpret=True), calls=5)


def with_assertions(source):
    """Unchecked, but with an assertion before each load. Its calls are far cheaper than the
    interpreter's, and the prover never sees it."""

    def guard(load):
        name, array, index = load.groups()
        size = "%size" if array == "%a" else f"{name}s"
        return (
            f"{name}s = arith.constant 12 : index {name}c = arith.cmpi ult, {index}, {size} : index"
            f' cf.assert {name}c, "out of bounds" {load[0]}'
        )

    source = re.sub(r"(%v\d+) = memref.load (%\w)\[(%\w+)\]", guard, source)
    return kernwright.compile(source, unchecked=True, level=0)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_kernel_fails_exactly_where_assertions_do(seed):
    compare(seed, with_assertions, calls=40)
