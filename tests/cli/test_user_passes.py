"""`--passes` at a stage of the lowering, and the listing of each pass."""

import re

import kernwright
import numpy as np
import pytest
from conftest import LLVM, run

SOURCE = """
func.func @main(%x: tensor<8xf32>) -> tensor<8xf32> {
  %y = arith.addf %x, %x : tensor<8xf32>
  return %y : tensor<8xf32>
}"""
UNROLL = "buffers: convert-linalg-to-affine-loops, func.func(affine-loop-unroll{unroll-factor=4})"


def test_passes_run_at_their_stage_and_the_lowering_goes_on():
    options = {"plain_loops": True, "passes": f"cse; {UNROLL}"}
    assert kernwright.emit(SOURCE, "tensors", **options).count(b"arith.addf") == 1
    assert kernwright.emit(SOURCE, "buffers", **options).count(b"arith.addf") == 4
    x = np.arange(8, dtype="f4")
    assert np.array_equal(kernwright.compile(SOURCE, **options).main(x), 2 * x)


def test_an_unknown_stage_is_refused():
    with pytest.raises(kernwright.errors.Error, match=r"cannot run at 'bufers'.*buffers"):
        kernwright.compile(SOURCE, passes="bufers: cse")


def test_the_listing_holds_each_changed_module_whole():
    listing = kernwright.emit(SOURCE, "passes", plain_loops=True, passes=UNROLL).decode()
    steps = re.findall(r"^// After (.*)", listing, re.MULTILINE)
    assert steps[0] == "parsing"
    assert (
        steps.index("bufferize") < steps.index("affine-loop-unroll") < steps.index("lower-affine")
    )
    assert run(LLVM / "bin/mlir-opt", "--split-input-file", input=listing).stdout


def test_a_failure_shows_the_module_before_it():
    with pytest.raises(kernwright.errors.Error, match=r"(?s)no-such-pass.*Before that.*memref<8x"):
        kernwright.emit(SOURCE, "passes", passes="buffers: no-such-pass")


def test_what_a_pass_prints_is_not_cut():
    numbers = ", ".join(f"%n{n}" for n in range(3000))
    constants = "".join(f"%n{n} = arith.constant {n} : i32\n" for n in range(3000))
    types = ", ".join(["i32"] * 3000)
    source = f"func.func @main() -> ({types}) {{ {constants} return {numbers} : {types} }}"
    remarks = "".join(map(str, kernwright.compile(source, passes="print-ir", level=0).remarks))
    assert "arith.constant 2999 : i32" in remarks
