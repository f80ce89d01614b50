"""A place to write statements, and the values that they may use."""

import itertools

import numpy as np

from .elements import DTYPES, is_complex, is_float, literal, part_of
from .ir import BOOL, INDEX, Function, Statement, Type, Value, commas, memref, tensor
from .numbers import NOT_FINITE, SMALL


def dense(array, element):
    """The attribute of a constant. One number stands for all."""
    if array.ndim == 0:
        return f"dense<{literal(array.item(), element)}>"
    if array.size == 0:
        return "dense<>"
    if array.size > 32 and element != "i1":
        return f'dense<"0x{array.tobytes().hex()}">'

    def nested(item):
        return (
            f"[{commas(map(nested, item))}]" if isinstance(item, list) else literal(item, element)
        )

    return f"dense<{nested(array.tolist())}>"


class Scope:
    """One region. A rule asks it for operands, and gets earlier values or new arguments."""

    def __init__(self, program, dice, rules, function, outer=None, caller=None):
        self.program, self.dice, self.rules, self.function = program, dice, rules, function
        self.outer, self.caller = outer, caller
        around = outer or caller
        self.depth = around.depth + 1 if around else 0
        self.counter = around.counter if around else itertools.count()
        self.parts = [] if outer else function.body
        self.open = Statement("", self.parts)  # where lines go
        self.values = []
        self.operands = []  # of the call, if this is the body of a callee

    # Regions and functions

    def inner(self):
        return Scope(self.program, self.dice, self.rules, self.function, self, self.caller)

    def callee(self, public=False):
        function = Function(self.symbol("g"), public)
        self.program.callees.append(function)
        return Scope(self.program, self.dice, self.rules, function, caller=self)

    def receive(self, operand):
        """Adds a parameter to this callee."""
        parameter = self.new(operand.type, operand.bound, operand.writable)
        self.function.parameters.append(parameter)
        self.operands.append(operand)
        return parameter

    def statements(self, count):
        for _ in range(count):
            rule = self.rules.choose(self)
            around, self.open = self.open, Statement(rule.__name__)
            around.parts.append(self.open)
            made = rule(self)
            for value in made if isinstance(made, list) else [made] if made else []:
                self.offer(value)
            self.open = around

    # Writing

    def symbol(self, prefix):
        return f"{prefix}{self.program.seed}_{next(self.counter)}"

    def new(self, type_, bound=None, writable=False):
        return Value(f"%v{next(self.counter)}", type_, bound, writable)

    def emit(self, *parts):
        """Lines, and scopes as regions between them."""
        self.open.parts += [part.parts if isinstance(part, Scope) else part for part in parts]

    def ops(self, types, first, *rest):
        values = [self.new(type_) for type_ in types]
        self.emit(f"{commas(values)} = {first}" if values else first, *rest)
        return values

    def op(self, type_, *parts, bound=None):
        (value,) = self.ops([type_], *parts)
        value.bound = bound
        return value

    def apply(self, name, *operands, bound=None):
        """An operation whose operands and result have one type."""
        name, type_ = name if "." in name else f"arith.{name}", operands[-1].type
        return self.op(type_, f"{name} {commas(operands)} : {type_}", bound=bound)

    def convert(self, name, value, type_, mode=""):
        return self.op(type_, f"{name} {value}{mode} : {value.type} to {type_}")

    def load(self, array, indexes):
        name = "memref.load" if array.type.kind == "memref" else "tensor.extract"
        text = f"{name} {array}[{commas(indexes)}] : {array.type}"
        return self.op(Type(array.element), text, bound=array.bound)

    def offer(self, value):
        """Lets later statements use it."""
        if value not in self.values:
            self.values.append(value)
            self.open.values.append(value)
        return value

    def observe(self, value, tolerance=None):
        """Returns it from the entry. Only the outermost scope may."""
        self.function.results.append(value)
        if tolerance is not None:
            self.program.tolerances[value.name] = tolerance

    # New values

    def argument(self, type_, bound=None, data=None):
        """A callee gets it through its callers."""
        if self.outer:
            return self.outer.argument(type_, bound, data)
        if self.caller:
            return self.receive(self.caller.argument(type_, bound, data))
        value = Value(f"%a{next(self.counter)}", type_, bound)
        if data is None:
            data = self.dice.array(type_, bound)
            if bound and is_float(type_.element) and data.size > 1 and self.dice.chance(0.1):
                data.flat[self.dice.randrange(data.size)] = self.dice.choice(NOT_FINITE)
        self.function.parameters.append(value)
        self.program.data[value.name] = np.asarray(data, DTYPES[type_.element])
        return value

    def constant(self, type_, number, bound=None):
        """Of a scalar, or with the number in each element."""
        if type_.kind == "scalar" and is_complex(type_.element):
            part = part_of(type_.element)
            parts = commas(f"{literal(x, part)} : {part}" for x in (number.real, number.imag))
            return self.op(type_, f"complex.constant [{parts}] : {type_}", bound=bound)
        text = literal(number, type_.element)
        if type_.kind == "scalar":
            suffix = "" if type_ == BOOL else f" : {type_}"
            return self.op(type_, f"arith.constant {text}{suffix}", bound=bound)
        if type_.is_static:
            return self.op(type_, f"arith.constant dense<{text}> : {type_}", bound=bound)
        return self.splat(self.constant(Type(type_.element), number, bound), type_)

    def table(self, type_, array, bound=None):
        text = dense(array, type_.element)
        return self.op(type_, f"arith.constant {text} : {type_}", bound=bound)

    def splat(self, scalar, type_):
        if type_.kind == "scalar":
            return scalar
        if type_.kind == "vector":
            text = f"vector.broadcast {scalar} : {scalar.type} to {type_}"
        else:
            sizes = "" if type_.is_static else f"[{self.dynamic_sizes(type_)}]"
            text = f"tensor.splat {scalar}{sizes} : {type_}"
        return self.op(type_, text, bound=scalar.bound)

    def index(self, number):
        return self.constant(INDEX, number)

    def hidden(self, number, type_=INDEX):
        """A number that the compiler cannot see."""
        return self.argument(type_, data=number)

    def known(self, number, type_=INDEX):
        is_constant = self.dice.chance(max(self.dice.constant_share, 0.5))
        return self.constant(type_, number) if is_constant else self.hidden(number, type_)

    def size(self, dim):
        if not dim.dynamic:
            return self.index(dim.size)
        holders = [value for value in self.visible() if dim in value.dims]
        if not holders or self.dice.chance(0.1):
            return self.hidden(dim.size)
        holder = self.dice.choice(holders)
        return self.dim_of(holder, holder.dims.index(dim))

    def dim_of(self, array, axis):
        return self.op(INDEX, f"{array.type.kind}.dim {array}, {self.index(axis)} : {array.type}")

    def dynamic_sizes(self, type_):
        return commas(self.size(dim) for dim in type_.dims if dim.dynamic)

    def uninitialised(self, type_):
        maker = "memref.alloc" if type_.kind == "memref" else "tensor.empty"
        return self.op(type_, f"{maker}({self.dynamic_sizes(type_)}) : {type_}")

    def fresh(self, type_, bound=None):
        """An argument or a constant."""
        dice = self.dice
        if bound is None and type_.kind != "scalar" and dice.chance(0.4):
            bound = SMALL
        may_be_constant = type_.kind != "memref" and type_.is_static and type_.count < 50_000
        if may_be_constant and dice.chance(dice.constant_share):
            if type_.kind == "scalar" or dice.chance(0.4):
                return self.constant(type_, dice.array(Type(type_.element), bound).item(), bound)
            return self.table(type_, dice.array(type_, bound), bound)
        if type_.kind != "vector":
            return self.argument(type_, bound)
        source = self.argument(dice.choice([tensor, memref])(type_.element, type_.dims), bound)
        corner, padding = (
            commas([self.index(0)] * type_.rank),
            self.constant(Type(type_.element), 0),
        )
        text = f"vector.transfer_read {source}[{corner}], {padding} : {source.type}, {type_}"
        return self.op(type_, text, bound=bound)

    # Earlier values

    def visible(self):
        return [*self.outer.visible(), *self.values] if self.outer else self.values

    def find(self, fits):
        """Mostly the latest that fits, so that statements form chains. None if none does."""
        fitting = [value for value in self.visible() if fits(value)]
        if not fitting:
            return None
        value = fitting[-1] if self.dice.chance(0.6) else self.dice.choice(fitting)
        value.used = True
        return value

    def find_or_add(self, fits, make_type, reuse=0.92):
        value = self.find(fits) if self.dice.chance(reuse) else None
        if value is None:
            value = self.offer(self.fresh(make_type()))
            value.used = True
        return value

    def value(self, type_, reuse=0.8):
        return self.find_or_add(lambda value: value.type == type_, lambda: type_, reuse)

    def scalar(self, fits=bool):
        return self.find_or_add(
            lambda value: value.type.kind == "scalar" and fits(value.element),
            lambda: Type(self.dice.element(fits)),
        )

    def array(self, kind="tensor", ranks=(0, 1, 1, 2, 2, 2, 3), fits=bool, least=0, static=False):
        """A tensor, memref or vector with one of the ranks, and no size under `least`."""
        dice = self.dice

        def suits(value):
            type_ = value.type
            return (
                type_.kind == kind
                and type_.rank in ranks
                and fits(type_.element)
                and all(size >= least for size in type_.shape)
                and (type_.is_static or not static)
                and type_.count <= 2 * dice.budget
            )

        def make_type():
            dims = dice.dims(dice.choice(ranks), least=least)
            dims = [dim._replace(dynamic=False) for dim in dims] if static else dims
            return Type(dice.element(fits), kind, tuple(dims))

        return self.find_or_add(suits, make_type)

    def unused(self):
        return [value for value in self.values if not value.used]
