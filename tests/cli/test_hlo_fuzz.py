"""A seeded fuzzer for the reader of StableHLO and tm_tensor, which MLIR does not verify for it.
KW_FUZZ_SECONDS makes it a long run.

A mutant is refused at its line, or else runs. The interpreter checks the accesses that the lowering
holds to be in bounds."""

import dataclasses
import itertools
import os
import random
import re
import time

import kernwright
import numpy as np
from hlo_cases import GROUPS, function, numbers
from kernwright.errors import FaultError, InputError, LimitError, UnsupportedError

CASES = [c for group in GROUPS.values() for c in group if max(x.size for x in c.operands) < 400]
NUMBERS = [-(2**63), -(2**31), -2, -1, 0, 1, 2, 3, 2**31 - 1, 2**40, 2**63 - 1]
ELEMENTS = ["i1", "i7", "i64", "i128", "ui8", "index", "bf16", "f8E5M2", "f80", "complex<i32>"]
VALUES = ["unit", "true", "1", "1.5", '"x"', "[]", "array<i64>", "dense<1> : tensor<2xi64>"]
VALUES += ["1 : i128", "1 : ui64", "1 : index", "dense<1> : tensor<2xui64>", "#stablehlo.x<>"]


def changed_array(dice, x):
    shape = [*x.shape]
    place = dice.randint(0, x.ndim)
    shape[place : place + dice.randint(0, 1)] = dice.choice([[], [0], [1], [2], [5]])
    return dice.choice([numbers(shape, x.dtype, 3), x.real.astype(dice.choice(["i4", "f8", "?"]))])


def changed_list(dice, items, change):
    items, place = [*items], dice.randrange(len(items))
    item = items[place]
    items[place : place + 1] = dice.choice([[], [item, item], *[[change(item)]] * 4])
    return items


def changed_text(dice, text, pattern, choices):
    places = [match.span() for match in re.finditer(pattern, text)] or [(0, 0)]
    start, end = dice.choice(places)
    return f"{text[:start]}{dice.choice(choices) if end else ''}{text[end:]}"


def mutate(dice, case):
    """Mostly keeps the text well formed, so that the parser lets it through."""
    field = dice.choice(["operands", "wanted", "regions", "name", *["properties"] * 3])
    value = getattr(case, field)
    if field == "name":
        value = dice.choice(CASES).name
    elif field == "properties" and dice.random() < 0.7:
        value = changed_text(dice, value, r"(?<![\w])-?\d+(?!\w)", NUMBERS)
    elif field == "properties":
        value = changed_text(dice, value, r"(?<== )(\w*<[^>]*>( : \S*>)?|[-\w]+)", VALUES)
    elif field == "regions" and value:
        value = changed_list(dice, value, lambda _: dice.choice(dice.choice(CASES).regions or [""]))
    elif value:
        value = changed_list(dice, value, lambda x: changed_array(dice, x))
    return dataclasses.replace(case, **{field: value or getattr(case, field)}, first=None)


def attempt(seed):
    dice = random.Random(seed)
    case = dice.choice(CASES)
    for _ in range(dice.randint(0, 2)):
        case = mutate(dice, case)
    text = original = function("f", case, dice.random() < 0.4)
    if dice.random() < 0.4:  # to types that no argument can have
        old = dice.choice(re.findall(r"(?<=[<x ])(?:\d+(?=x)|[if]\d+)", text) or ["f32"])
        new = dice.choice(NUMBERS[4:] if old.isdigit() else ELEMENTS)
        text = re.sub(rf"(?<=[<x ])(?<!array<){old}(?!\d)", str(new), text)
    try:
        module = kernwright.compile(text, interpret=True, cache=False)
        if text != original or any(str(abs(n)) in text for n in NUMBERS if abs(n) > 3):
            kernwright.emit(text, "tensors", cache=False)
        else:
            module.f(*case.operands)
    except (InputError, UnsupportedError, LimitError) as error:
        assert error.line, f"seed {seed}: {error}\n{text}"
        return False
    except FaultError as error:
        is_fair = case.name == "tm_tensor.scatter" or "out of bounds" not in str(error)
        assert is_fair, f"seed {seed}: {error}\n{text}"
    except kernwright.Error as error:
        raise AssertionError(f"seed {seed}: {error}\n{text}") from None
    return True


def test_a_mutant_is_refused_at_its_line_or_runs():
    seconds = float(os.environ.get("KW_FUZZ_SECONDS", 0))
    end = time.monotonic() + seconds
    seeds = itertools.takewhile(
        lambda seed: seed < 300 or time.monotonic() < end, itertools.count()
    )
    with np.errstate(all="ignore"):
        assert {attempt(seed) for seed in seeds} == {False, True}
