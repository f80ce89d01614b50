"""Rare combinations of operations, on which compiled code must agree with the interpreter."""

import pickle

import kernwright
import numpy as np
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
    with pytest.raises(kernwright.Error, match=r":5:.*writes to a constant"):
        main(3, True)


def test_a_sparse_tensor_cannot_outgrow_its_positions():
    main = kernwright.compile("""
    #narrow = #sparse_tensor.encoding<{map = (i) -> (i : compressed), posWidth = 8}>
    func.func @main(%a: tensor<?xi32>) -> tensor<?xi32> {
      %s = sparse_tensor.convert %a : tensor<?xi32> to tensor<?xi32, #narrow>
      %r = sparse_tensor.convert %s : tensor<?xi32, #narrow> to tensor<?xi32>
      return %r : tensor<?xi32>
    }""").main
    assert main(np.ones(255, np.int32)).sum() == 255
    with pytest.raises(kernwright.Error, match=r":4:.*posWidth"):
        main(np.ones(256, np.int32))


def test_an_interpreted_module_pickles():
    module = kernwright.compile(
        "func.func @main(%x: i32) -> i32 { return %x : i32 }", interpret=True
    )
    assert pickle.loads(pickle.dumps(module)).main(3) == 3
