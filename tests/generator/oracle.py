"""The right answer, from the interpreter, and how another may differ from it."""

import itertools

import kernwright
import numpy as np
from ml_dtypes import finfo

from .calls import Answer
from .elements import DTYPES
from .ir import Function, Value, commas, types_of


def arguments_of(program, placed):
    """As Python passes them."""
    pairs = zip(program.entry.parameters, placed, strict=True)
    return [p.view.item() if value.type.kind == "scalar" else p.view for value, p in pairs]


def caller_of(programs):
    """One function that takes the arguments of all, and gives the results of all."""
    caller, names = Function("all", public=True), (f"%v{i}" for i in itertools.count())
    for program in programs:
        operands, results = (
            [Value(next(names), value.type) for value in values]
            for values in (program.entry.parameters, program.entry.results)
        )
        call = f"func.call @{program.name}({commas(operands)})"
        call += f" : ({types_of(operands)}) -> ({types_of(results)})"
        caller.body.append(f"{commas(results)} = {call}" if results else call)
        caller.parameters += operands
        caller.results += results
    return "\n".join(caller.lines())


def interpret(calls):
    """An answer for each program with its arguments. They share one call of the interpreter, whose
    start costs more than most programs do, so a kernwright.Error may be any one's."""
    calls = [
        (program, [p._replace(block=p.block.copy()) for p in placed]) for program, placed in calls
    ]
    programs = [program for program, _ in calls]
    source = "".join(program.text() for program in programs) + caller_of(programs)
    module = kernwright.compile(source, interpret=True, entries="all", cache=False)
    results = module["all"](*(x for call in calls for x in arguments_of(*call)))
    results = iter(results if isinstance(results, tuple) else [results])
    return [
        Answer(
            [np.array(next(results), DTYPES[value.element]) for value in program.entry.results]
            + [argument.block for argument in placed]
        )
        for program, placed in calls
    ]


def unequal(got, want, tolerance):
    """Which elements differ. All NaNs are alike; the two zeros are so only under a tolerance."""
    if want.dtype.kind in "biu":
        return got != want
    with np.errstate(all="ignore"):
        wide = np.complex128 if want.dtype.kind == "c" else np.float64
        x, y = got.astype(wide), want.astype(wide)
        if tolerance is not None:
            info = finfo(want.dtype)
            near = abs(x - y) <= tolerance * abs(y) + (float(info.tiny) if tolerance else 0)
            return ~(near & np.isfinite(y) | (x == y) | (np.isnan(x) & np.isnan(y)))
        differs = np.zeros(want.shape, bool)
        for a, b in ((x.real, y.real), (x.imag, y.imag)):
            same = (a == b) & (np.signbit(a) == np.signbit(b))
            differs |= ~(same | (np.isnan(a) & np.isnan(b)))
        return differs


def difference(program, got, want, exactly=False):
    """In words; None if there is none."""
    if got.error or want.error:
        if got.error and want.error:
            return None
        return f"it fails: {got.error}" if got.error else f"it does not fail: {want.error}"
    names = [value.name for value in program.entry.results + program.entry.parameters]
    for name, x, y in zip(names, got.arrays, want.arrays, strict=True):
        if x.shape != y.shape:
            return f"{name} has the shape {x.shape}, not {y.shape}"
        if x.tobytes() == y.tobytes():
            continue
        wrong = np.argwhere(unequal(x, y, None if exactly else program.tolerances.get(name)))
        if len(wrong):
            at = tuple(wrong[0].tolist())
            return f"{name}{list(at)} is {x[at]}, not {y[at]} ({len(wrong)} of {y.size} differ)"
    return None
