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


def test_a_read_is_inserted_into_a_vector_that_is_made_after_it():
    verdict = kernwright.verify(
        """func.func @f(%a: memref<2x3xi32>, %b: memref<2x2x3xi32>) {
          %c0 = arith.constant 0 : index
          %pad = arith.constant 0 : i32
          %part = vector.transfer_read %a[%c0, %c0], %pad : memref<2x3xi32>, vector<2x3xi32>
          %old = vector.transfer_read %b[%c0, %c0, %c0], %pad : memref<2x2x3xi32>, vector<2x2x3xi32>
          %twice = arith.addi %old, %old : vector<2x2x3xi32>
          %new = vector.insert %part, %twice[1] : vector<2x3xi32> into vector<2x2x3xi32>
          vector.transfer_write %new, %b[%c0, %c0, %c0] : vector<2x2x3xi32>, memref<2x2x3xi32>
          return
        }"""
    )
    assert verdict.agrees, verdict.report
