"""Globals, as tensors and as memrefs."""

from ..ir import Dim, memref, tensor
from ..scope import dense
from .control import changed
from .rules import rule


def some_global(s, kind):
    """Its name, its type, and the attribute that it starts from."""
    like = s.find(lambda value: value.type.kind == "tensor" and value.type.is_static)
    dims = like.dims if like else [Dim(dim.size) for dim in s.dice.dims(s.dice.randint(0, 2))]
    type_ = kind(like.element if like else s.dice.element(), dims)
    start = s.dice.array(type_ if s.dice.chance(0.6) else type_.shaped([]))
    return f"@{s.symbol('global')}", type_, dense(start, type_.element)


@rule(4, nests=True)
def tensor_variable(s):
    name, type_, start = some_global(s, tensor)
    s.program.globals.append(
        f"ml_program.global private mutable {name}({start} : {type_}) : {type_}"
    )
    s.program.has_state = True
    loads = []
    for action in s.dice.choice(["lsl", "lsl", "sl", "ls", "slsl", "l.s.l"]):
        if action == "l":
            loads.append(s.offer(s.op(type_, f"ml_program.global_load {name} : {type_}")))
        elif action == "s":
            s.emit(f"ml_program.global_store {name} = {changed(s, type_)} : {type_}")
        else:
            s.statements(1)
    for value in loads:
        value.used = False


@rule()
def tensor_constant(s):
    name, type_, start = some_global(s, tensor)
    s.program.globals.append(f"ml_program.global private {name}({start} : {type_}) : {type_}")
    return s.op(type_, f"ml_program.global_load_const {name} : {type_}")


@rule(2)
def memref_global(s):
    name, type_, start = some_global(s, memref)
    writable = s.dice.chance(0.6)
    constant = "" if writable else " constant"
    s.program.globals.append(f'memref.global "private"{constant} {name} : {type_} = {start}')
    s.program.has_state |= writable
    value = s.op(type_, f"memref.get_global {name} : {type_}")
    value.writable = writable
    return value
