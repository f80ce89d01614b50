"""The parts of a linalg operation: its operands, its destination and its text."""

import math
from typing import NamedTuple

from ..elements import EXACT_UP_TO, is_float
from ..ir import INDEX, Type, Value, affine_map, commas, typed, types_of
from ..numbers import SMALL
from .expressions import make_small
from .memrefs import any_layout


class Operand(NamedTuple):
    value: Value
    subscripts: list  # for each axis, a loop's number or the text of an expression


class Nest:
    """A linalg.generic in the making. `loops` holds the extent of each."""

    def __init__(self, s, kind, loops):
        self.s, self.kind, self.loops = s, kind, list(loops)
        self.body, self.inputs, self.outputs, self.parameters = s.inner(), [], [], {}

    @property
    def all(self):
        return list(range(len(self.loops)))

    def dims(self, axes):
        return [self.loops[axis] for axis in axes]

    def points(self, axes):
        return math.prod(dim.size for dim in self.dims(axes))

    def add(self, operands, value, subscripts):
        """Gives the body's name for its element."""
        operands.append(Operand(value, list(subscripts)))
        element = self.s.new(Type(value.element), value.bound)
        self.parameters[id(operands[-1])] = element
        return element

    def read(self, value, subscripts):
        return self.add(self.inputs, value, subscripts)

    def write(self, value, subscripts):
        return self.add(self.outputs, value, subscripts)

    def index(self, loop):
        return self.body.op(INDEX, f"linalg.index {loop} : index")

    def read_another(self, element):
        """An earlier array that fits these loops, or else a new one over some of them."""
        dice = self.s.dice

        def axes_for(value):
            free = dice.mostly_in_order(self.all)
            axes = []
            for dim in value.dims:
                axes += [axis for axis in free if self.loops[axis] == dim and axis not in axes][:1]
            return axes if len(axes) == len(value.dims) else None

        def fits(value):
            is_like = value.type.kind == self.kind and value.element == element
            return is_like and axes_for(value) is not None

        value = self.s.find(fits) if dice.chance(0.5) else None
        if value:
            return self.read(value, axes_for(value))
        axes = dice.mostly_in_order(dice.some(self.all, 0.75))
        return self.read(new_array(self.s, self.kind, element, self.dims(axes)), axes)

    def finish(self, *yielded, bound=None):
        """Gives the outputs."""
        operands, count = self.inputs + self.outputs, len(self.loops)
        maps = commas(affine_map(count, operand.subscripts) for operand in operands)
        kept = self.outputs[0].subscripts
        kinds = commas('"parallel"' if loop in kept else '"reduction"' for loop in self.all)
        head = f"linalg.generic {{indexing_maps = [{maps}], iterator_types = [{kinds}]}}"
        parameters = commas(self.parameters[id(operand)].declaration for operand in operands)
        self.body.emit(f"linalg.yield {typed(yielded)}")
        inputs, outputs = (
            [operand.value for operand in group] for group in (self.inputs, self.outputs)
        )
        region = [f"^bb0({parameters}):", self.body]
        return structured(self.s, head, inputs, outputs, region=region, bound=bound)


def structured(s, head, inputs, outputs, *, region=None, bound=None):
    """Writes a linalg operation on tensors or on memrefs, and gives its outputs."""
    on_tensors = outputs[0].type.kind == "tensor"
    head += (f" ins({typed(inputs)})" if inputs else "") + f" outs({typed(outputs)})"
    arrow = f" -> ({types_of(outputs)})" if on_tensors else ""
    parts = [f"{head} {{", *region, f"}}{arrow}"] if region else [head + arrow]
    results = s.ops([value.type for value in outputs if on_tensors], *parts) or outputs
    for value in results:
        value.bound, value.used = None if value.writable else bound, False
    return results


def some_kind(s):
    latest = next((v for v in s.visible()[::-1] if v.type.kind in ("tensor", "memref")), None)
    if latest and s.dice.chance(0.9):
        return latest.type.kind
    return "memref" if s.dice.chance(0.3) else "tensor"


def new_array(s, kind, element, dims, bound=None):
    if kind == "memref":
        return s.argument(any_layout(s.dice, element, dims), bound)
    return s.fresh(Type(element, kind, tuple(dims)), bound)


def destination(s, kind, element, dims):
    """For an operation that writes every element and reads none."""
    type_ = Type(element, kind, tuple(dims))
    if kind == "tensor":
        return s.value(type_) if s.dice.chance(0.35) else s.uninitialised(type_)
    # One that overlaps an operand gives the order of plain loops, which a GPU cannot keep.
    if s.dice.chance(0.4) and not s.dice.on_gpu:
        earlier = s.find(lambda value: value.writable and value.type.shaped(value.dims) == type_)
        if earlier:
            return earlier
    value = new_array(s, kind, element, dims) if s.dice.chance(0.4) else s.uninitialised(type_)
    value.writable = s.dice.chance(0.5)
    return value


def filled(s, kind, element, dims, number):
    x = s.constant(Type(element), number)
    return structured(s, "linalg.fill", [x], [destination(s, kind, element, dims)], bound=SMALL)[0]


def start(s, kind, element, dims):
    """What a reduction starts from: a fill, a broadcast or any array. Its bound is SMALL."""
    dice = s.dice
    if dice.chance(0.3) and (kind == "tensor" or s.depth == 0):
        return new_array(s, kind, element, dims, SMALL)
    if dice.chance(0.25):
        nest = Nest(s, kind, dims)
        axes = dice.some(nest.all)
        x = nest.read(new_array(s, kind, element, nest.dims(axes), SMALL), axes)
        nest.write(destination(s, kind, element, dims), nest.all)
        return nest.finish(x, bound=SMALL)[0]
    return filled(s, kind, element, dims, dice.choice([0, 0, 1]))


def at_most(s, value, bound):
    """The value, or if its floats may be larger or fractions, one made from it whose are not."""
    if not is_float(value.element) or (
        value.bound is not None and value.bound <= max(bound, SMALL)
    ):
        return value
    nest = Nest(s, value.type.kind, value.dims)
    x = nest.read(value, nest.all)
    nest.write(s.uninitialised(value.type.shaped(value.dims)), nest.all)
    return nest.finish(make_small(nest.body, x), bound=SMALL)[0]


def room_for(element, terms):
    """How large each term may be, for a sum that is exact in any order."""
    return (EXACT_UP_TO.get(element, 2**62) - SMALL) // max(terms, 1)
