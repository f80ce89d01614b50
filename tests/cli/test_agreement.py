"""Rare combinations of operations, on which compiled code must agree with the interpreter."""

import kernwright
import pytest
from conftest import INPUTS

PRELUDE, *PROGRAMS = (INPUTS / "rare.mlir").read_text().split("// -----\n")


@pytest.mark.parametrize("level", [0, 3])
@pytest.mark.parametrize("program", PROGRAMS, ids=lambda text: text.splitlines()[0].strip("/ ."))
def test_compiled_code_agrees(program, level):
    verdict = kernwright.verify(PRELUDE + program, calls=6, level=level)
    assert verdict.agrees and verdict.numbers, verdict.report
