"""What the manual says is checked, done on purpose. Each result is returned, so none is dead."""

from ..elements import INTEGERS, is_real, limits
from ..ir import BOOL, INDEX, Dim, Type, commas, memref, tensor, typed, vector
from .expressions import add
from .memrefs import reinterpreted, writable
from .rules import rule
from .tensors import padded
from .vectors import reading, to_tensor, writing


def fault(write):
    def statement(s):
        s.program.may_fail = True
        result = write(s)
        if result:
            s.observe(result)

    statement.__name__, statement.__module__ = write.__name__, write.__module__
    return rule(outermost=True)(statement)


def outside(s, array):
    """A place with one index out of bounds."""
    at = [s.known(s.dice.randrange(size)) for size in array.type.shape]
    axis = s.dice.randrange(array.type.rank)
    size = array.dims[axis].size
    at[axis] = s.hidden(s.dice.choice([size, size, -1, size + 1000, -(2**40)]))
    return f"{array}[{commas(at)}]"


@fault
def read_outside(s):
    source = s.array(s.dice.choice(["tensor", "memref"]), (1, 2, 3), least=1)
    load = "memref.load" if source.type.kind == "memref" else "tensor.extract"
    return s.op(Type(source.element), f"{load} {outside(s, source)} : {source.type}")


@fault
def write_outside(s):
    if s.dice.chance(0.5):
        target = s.array(ranks=(1, 2), least=1)
        x = s.value(Type(target.element))
        return s.op(target.type, f"tensor.insert {x} into {outside(s, target)} : {target.type}")
    target = writable(s, (1, 2))
    return s.emit(
        f"memref.store {s.value(Type(target.element))}, {outside(s, target)} : {target.type}"
    )


@fault
def loop_one_too_far(s):
    source = s.array("memref", (1,), is_real, static=True)
    type_, body, counter = Type(source.element), s.inner(), s.new(INDEX)
    so_far = s.new(type_)
    x = body.op(type_, f"affine.load {source}[{counter}] : {source.type}")
    body.emit(f"affine.yield {typed([add(body, so_far, x)])}")
    carried = f"iter_args({so_far} = {s.value(type_)}) -> {type_}"
    return s.op(
        type_, f"affine.for {counter} = 0 to {source.type.count + 1} {carried} {{", body, "}"
    )


@fault
def lanes_outside(s):
    """One lane too many is on."""
    dice = s.dice
    array = s.argument(memref(dice.element(is_real), [dice.dim(dice.randint(1, 7))]))
    count = array.type.count + 1
    type_, place = vector(array.element, [count]), f"{array}[{s.known(0)}]"
    mask = s.op(type_.of("i1"), f"vector.create_mask {s.known(count)} : {type_.of('i1')}")
    lanes = dice.shuffled(range(count))
    if dice.chance(0.5):
        way = dice.choice(["maskedload", "gather", "expandload"])
        return to_tensor(s, reading(s, way, array, place, type_, mask, lanes))
    way = dice.choice(["maskedstore", "scatter", "compressstore"])
    return writing(s, way, array, place, s.value(type_), mask, lanes)


@fault
def slice_outside(s):
    source = s.array(ranks=(1,), least=1)
    size = s.dice.randint(1, source.type.count)
    type_, offset = source.type.shaped([Dim(size)]), s.hidden(source.type.count - size + 1)
    if s.dice.chance(0.5):
        return s.op(
            type_,
            f"tensor.extract_slice {source}[{offset}] [{size}] [1] : {source.type} to {type_}",
        )
    text = f"tensor.insert_slice {s.value(type_)} into {source}[{offset}] [{size}] [1]"
    return s.op(source.type, f"{text} : {type_} into {source.type}")


@fault
def view_outside(s):
    count = s.dice.randint(2, 8)
    source = s.argument(memref(s.dice.element(), [s.dice.dim(count)]))
    view = reinterpreted(s, source, 0, [2, count], [count, 1])
    return s.op(Type(view.element), f"memref.load {view}[{s.known(1)}, {s.known(0)}] : {view.type}")


@fault
def sizes_disagree(s):
    element, size = s.dice.element(is_real), s.dice.randint(1, 6)
    x, y = (s.argument(tensor(element, [Dim(n, True)])) for n in s.dice.shuffled([size, size + 1]))
    way, static = s.dice.choice(["add", "cast", "concat"]), tensor(element, [Dim(size + 2)])
    if way == "add":
        return add(s, x, y)
    if way == "cast":
        return s.convert("tensor.cast", x, static)
    static = static.shaped([Dim(2 * size)])
    return s.op(static, f"tensor.concat dim(0) {x}, {y} : ({x.type}, {y.type}) -> {static}")


@fault
def negative_padding(s):
    source = s.argument(tensor(s.dice.element(is_real), [Dim(s.dice.randint(3, 40))]))
    margin, size = Dim(-1, True), source.type.count - 2
    return padded(s, source, [[margin, margin]], [Dim(size, True)])


@fault
def bad_division(s):
    type_ = Type(s.dice.choice(INTEGERS))
    name, x, y = s.dice.choice(
        [
            ("divsi", 5, 0),
            ("remui", 5, 0),
            ("ceildivsi", 5, 0),
            ("divsi", limits(type_.element)[0], -1),
        ]
    )
    return s.apply(name, s.known(x, type_), s.hidden(y, type_))


@fault
def failed_assertion(s):
    s.emit(f'cf.assert {s.hidden(False, BOOL)}, "on purpose"')
