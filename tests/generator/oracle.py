"""The right answer, from the interpreter, and how another may differ from it."""

import kernwright
import numpy as np
from kernwright.errors import FaultError
from ml_dtypes import finfo

from .calls import Answer
from .elements import DTYPES


def arguments_of(program, placed):
    """As Python passes them."""
    pairs = zip(program.entry.parameters, placed, strict=True)
    return [p.view.item() if value.type.kind == "scalar" else p.view for value, p in pairs]


def interpret(program, placed):
    """Raises kernwright.Error if the interpreter does not take the program."""
    placed = [argument._replace(block=argument.block.copy()) for argument in placed]
    module = kernwright.compile(program.text(), interpret=True, entries=program.name, cache=False)
    try:
        results = module[program.name](*arguments_of(program, placed))
    except FaultError as error:
        return Answer(None, str(error))
    values = program.entry.results
    results = [results] if len(values) == 1 else results or []
    arrays = [np.array(x, DTYPES[value.element]) for x, value in zip(results, values, strict=True)]
    return Answer(arrays + [argument.block for argument in placed])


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
