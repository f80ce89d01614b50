"""Keeps a failing program as files that `kernwright verify` takes."""

import shlex
from typing import NamedTuple

import numpy as np

from .machine import Settings
from .program import Program
from .trial import Failure


class Case(NamedTuple):
    program: Program
    failure: Failure
    company: list  # the other programs that its module needs, to fail
    settings: Settings


def keep(folder, case):
    """Gives the source's path. Its first lines say what went wrong, and how to see that again."""
    program, failure, company, settings = case
    path = folder / f"{failure.kind}-{program.seed}.mlir"
    command = ["kernwright", "verify", path.name, f"-e={program.name}", *settings.flags]
    command.append(f"--threads={settings.threads}")
    values = []
    for value, array in zip(program.entry.parameters, program.arguments, strict=True):
        if value.type.kind == "scalar":
            word = str(array.item()).strip("()").lower()
        else:
            word = f"{program.seed}-{value.name[1:]}.npy"
            np.save(folder / word, array)
            values += [f"{value} = {array.tolist()}"] if array.size <= 32 else []
        command.append(f"--in={word}")
    rules = " ".join(statement.rule for statement in program.statements if statement.rule)
    notes = [*f"{failure.kind}: {failure.text}".splitlines(), shlex.join(command), *values]
    path.write_text(
        "".join(f"// {note}\n" for note in [*notes, f"rules: {rules}"])
        + "".join(p.text() for p in [program, *company])
    )
    return path
