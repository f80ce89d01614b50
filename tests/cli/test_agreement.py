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


@pytest.mark.parametrize("level", [0, 3])
def test_a_store_to_a_constant_fails_at_its_line(level):
    source = """memref.global constant @g : memref<4xi32> = dense<1>
    func.func @main(%x: i32, %stores: i1) -> i32 {
      %m = memref.get_global @g : memref<4xi32>
      scf.if %stores {
        affine.store %x, %m[1] : memref<4xi32>
      }
      %v = affine.load %m[1] : memref<4xi32>
      return %v : i32
    }"""
    main = kernwright.compile(source, level=level).main
    assert main(3, False) == 1
    with pytest.raises(kernwright.Error, match=":5:.*writes to a constant"):
        main(3, True)
