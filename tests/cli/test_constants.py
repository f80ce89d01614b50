"""Constants of i1 that have a byte for each element."""

import kernwright
import numpy as np
import pytest
from numpy.testing import assert_array_equal

FLAGS = np.random.default_rng(0).integers(0, 2, (3, 43)).astype(bool)
HOLDERS = {
    "arith": "func.func @f() -> !t { %r = arith.constant VALUE : TYPE  return %r : !t }",
    "tosa": """func.func @f() -> !t {
        %r = "tosa.const"() {values = VALUE : TYPE} : () -> !t  return %r : !t }""",
    "memref": """memref.global "private" constant @g : memref<3x43xi1> = VALUE
        func.func @f() -> memref<3x43xi1> {
          %r = memref.get_global @g : memref<3x43xi1>  return %r : memref<3x43xi1> }""",
    "ml_program": """ml_program.global private @g(VALUE : TYPE) : !t
        func.func @f() -> !t { %r = ml_program.global_load @g : !t  return %r : !t }""",
}


def source(holder, value, resource=b""):
    text = "!t = TYPE\n" + HOLDERS[holder].replace("VALUE", value)
    blob = f'"0x01000000{resource.hex()}"'
    trailer = f"\n{{-# dialect_resources: {{builtin: {{flags: {blob}}}}} #-}}" if resource else ""
    return text.replace("TYPE", "tensor<3x43xi1>") + trailer


@pytest.mark.parametrize("holder", HOLDERS)
def test_a_byte_or_a_bit_for_each_element(holder):
    bits = np.packbits(FLAGS, bitorder="little")
    for text in (
        source(holder, f'dense<"0x{FLAGS.tobytes().hex()}">'),
        source(holder, f'dense<"0x{bits.tobytes().hex()}">'),
        source(holder, "dense_resource<flags>", FLAGS.tobytes()),
    ):
        assert_array_equal(kernwright.compile(text).f(), FLAGS, strict=True)


def test_any_other_length_is_refused_at_its_line():
    for text in (
        source("arith", f'dense<"0x{"01" * 100}">'),
        source("arith", "dense_resource<flags>", bytes(100)),
    ):
        with pytest.raises(kernwright.errors.InputError, match=r"size|bytes") as refusal:
            kernwright.compile(text)
        assert refusal.value.line == 2
