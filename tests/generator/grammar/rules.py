"""The register of statements.

A rule is a function of a scope. It writes its lines there, and returns the value or the list of
values that later statements may use. Its family is the module that defines it."""

import math
from collections.abc import Callable
from typing import NamedTuple

DEEPEST = 2  # regions and calls


class Rule(NamedTuple):
    write: Callable
    family: str
    weight: float
    deepest: float  # how many regions and calls may lie around it


RULES = []


def rule(weight=1.0, *, nests=False, outermost=False):
    """One that `nests` holds statements. One that is `outermost` returns a result of the entry
    itself, or must run exactly once."""

    def register(write):
        deepest = 0 if outermost else DEEPEST - 1 if nests else math.inf
        RULES.append(Rule(write, write.__module__.rpartition(".")[2], weight, deepest))
        return write

    return register


class Rules:
    """The rules of one program, given a weight for each of its families."""

    def __init__(self, families):
        self.families = families
        self.members = {name: [r for r in RULES if r.family == name] for name in families}

    def choose(self, scope):
        while True:
            (family,) = scope.dice.choices(list(self.families), list(self.families.values()))
            members = self.members[family]
            (chosen,) = scope.dice.choices(members, [member.weight for member in members])
            if scope.depth <= chosen.deepest:
                return chosen.write
