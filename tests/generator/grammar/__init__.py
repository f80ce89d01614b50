"""From a seed to a program. Importing a family's module registers its rules."""

import importlib
import pkgutil

from ..dice import LARGE, TINY, Dice
from ..ir import Function
from ..program import Program
from ..scope import Scope
from . import vectors
from .rules import RULES, Rules

for module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{module.name}")

# How often a program draws on each family. One that has few of them uses each several times, and
# most faults need two or three statements that fit together. A family that is not named here writes
# large statements, and is drawn seldom.
SHARES = dict.fromkeys(sorted({rule.family for rule in RULES} - {"faults", "sparse", "tosa"}), 0.1)
SHARES |= {"scalars": 5, "tensors": 6, "control": 7, "linalg": 4, "memrefs": 3, "vectors": 4}
SHARES |= {"state": 1, "loops": 0.5, "algorithms": 0.02}


def families_for(dice, dialects):
    if dice.budget > TINY:
        return {
            "linalg": 6,
            **dict.fromkeys(dice.some(["tensors", "control", "memrefs"], 0.35), 1.5),
        }
    chosen = dice.choices(list(SHARES), list(SHARES.values()), k=dice.randint(1, 3))
    families = dict.fromkeys(chosen, 2)
    if families.keys() <= {"control", "state"}:
        families[dice.choice(["tensors", "tensors", "scalars"])] = 2
    if dice.on_gpu:
        families |= {"linalg": 3, "tensors": 3}
    return families | dict.fromkeys(dialects, 3)


def generate(seed, on_gpu=False, dialects=(), budget=None, family=None):
    """`dialects` may name "tosa" and "sparse", whose passes would slow a whole batch down. With a
    `family`, the program is one of its statements."""
    dice = Dice(seed, on_gpu, budget)
    program = Program(seed, Function(f"f{seed}", public=True), is_large=dice.budget >= LARGE)
    families = {family: 1} if family else families_for(dice, dialects)
    if "linalg" in families and seed % 2 == 0:  # whose dynamic sizes take ten times the compile
        dice.dynamic_share = 0
    s = Scope(program, dice, Rules(families), program.entry)
    count = dice.choice([1, 2, 2, 3, 3, 4] if dice.budget == TINY else [1, 2, 2, 3])
    s.statements(1 if family else count)
    if dice.chance(0.03):
        s.rules = Rules({"faults": 1})
        s.statements(1)
    for value in s.values:
        is_parameter = value in program.entry.parameters
        if not is_parameter and (not value.used or value.writable or dice.chance(0.2)):
            for _ in range(1 + dice.chance(0.05)):
                s.observe(vectors.to_tensor(s, value) if value.type.kind == "vector" else value)
    return program
