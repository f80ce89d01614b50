"""Cuts a failing program down. Every cut keeps it valid and its answer exact."""

import collections
import copy
import re

from .dice import Dice
from .elements import DTYPES, is_complex, literal
from .ir import Statement, lines_of, statements_in

NAME = re.compile(r"[%@]\w+")


def names_in(lines):
    return [name for line in lines for name in NAME.findall(line)]


def clone(program):
    return copy.deepcopy(program, {id(array): array for array in program.data.values()})


def stand_in(program, function, value):
    """Lines that define a value whose statement is gone; None if nothing can."""
    type_ = value.type
    if function is program.entry and type_.kind != "vector" and not type_.layout:
        function.parameters.append(value)
        program.data[value.name] = Dice(program.seed, on_gpu=True).array(type_, value.bound or 3)
        return []
    if type_.kind == "memref" or not type_.is_static or is_complex(type_.element):
        return None
    text = literal(1, type_.element)
    text = text if type_.kind == "scalar" else f"dense<{text}>"
    return [f"{value} = arith.constant {text}" + ("" if text == "true" else f" : {type_}")]


def without_statement(program, number):
    program = clone(program)
    statement = program.statements[number]
    function = next(f for f in program.functions if statement in statements_in(f.body))
    defined = set(names_in(line.partition(" = ")[0] for line in lines_of(statement.parts)))
    defined -= {value.name for value in function.parameters}
    statement.parts = []
    if function is program.entry:
        kept = {value.name for value in statement.values}
        function.results = [v for v in function.results if v.name not in defined - kept]
    needed = set(names_in(function.lines()))
    for value in statement.values:
        if value.name in defined & needed:
            lines = stand_in(program, function, value) if value.element in DTYPES else None
            if lines is None:
                return None
            statement.parts += lines
    statement.values, statement.rule = [], ""
    return program


def without_result(program, number):
    program = clone(program)
    del program.entry.results[number]
    return program


def dead_lines(program):
    """Those that stand alone, define values that nothing names, and have no effect."""
    lines = [line.strip() for line in program.text().splitlines()]
    uses = collections.Counter(names_in(lines))
    return [
        line
        for line in lines
        if line[0] == "%"
        and not re.search(r"\{$|call|atomic|index_switch|realloc", line)
        and all(uses[name] == 1 for name in NAME.findall(line.partition(" = ")[0]))
    ]


def erase(parts, lines):
    parts[:] = [part for part in parts if part not in lines]
    for part in parts:
        if not isinstance(part, str):
            erase(part.parts if isinstance(part, Statement) else part, lines)


def without_lines(program, lines):
    """And without the parameters, callees and globals that are then unused."""
    program = clone(program)
    for function in program.functions:
        erase(function.body, lines)
    uses, entry = collections.Counter(NAME.findall(program.text())), program.entry
    entry.parameters = [value for value in entry.parameters if uses[value.name] > 1]
    program.callees = [f for f in program.callees if uses[f"@{f.name}"] > 1]
    program.globals = [line for line in program.globals if uses[NAME.search(line)[0]] > 1]
    return program


def without_dead_code(program):
    before = None
    while (text := program.text()) != before:
        before, program = text, without_lines(program, dead_lines(program))
    return program


def shrink(program, still_fails):
    def attempt(candidate):
        nonlocal program
        if candidate and len(candidate.text()) < len(program.text()) and still_fails(candidate):
            program = candidate

    for number in reversed(range(len(program.entry.results))):
        attempt(without_result(program, number))
    for number in reversed(range(len(program.statements))):
        if number < len(program.statements) and program.statements[number].parts:
            attempt(without_statement(program, number))
    for number in reversed(range(len(program.entry.results))):
        attempt(without_result(program, number))
    attempt(without_dead_code(program))
    spared = []  # a refusal may be of a line that is dead
    while lines := [line for line in dead_lines(program) if line not in spared]:
        spared.append(lines[-1])
        attempt(without_lines(program, lines[-1:]))
    return program
