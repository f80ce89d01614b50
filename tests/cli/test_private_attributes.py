"""The compiler's own attributes, in a source, switch off no check."""

import kernwright
import numpy as np
import pytest
from kernwright.errors import FaultError, InputError

LOAD = """func.func @f(%a: memref<?xf32>, %i: index) -> f32 {{
  %x = {}
  return %x : f32
}}
"""
SCHEDULE = """module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %loads = transform.structured.match ops{["memref.load"]} in %root
        : (!transform.any_op) -> !transform.any_op
    transform.annotate %loads "kw.in_bounds" : !transform.any_op
    transform.yield
  }
}
"""


@pytest.mark.parametrize(
    "source",
    [
        LOAD.format("memref.load %a[%i] {kw.in_bounds} : memref<?xf32>"),
        LOAD.format('"memref.load"(%a, %i) <{kw.in_bounds}> : (memref<?xf32>, index) -> f32'),
        LOAD.format("memref.load %a[%i] : memref<?xf32>") + SCHEDULE,
    ],
    ids=["attribute", "property", "schedule"],
)
def test_an_access_that_claims_to_be_in_bounds_is_checked(source):
    with pytest.raises(FaultError, match="index 4 is out of bounds"):
        kernwright.compile(source).f(np.zeros(8, "f4")[:4], 4)


def test_arrays_that_claim_to_be_apart_are_compared():
    module = kernwright.compile("""func.func @f(%a: memref<?xf32>, %b: memref<?xf32>) {
      linalg.negf {kw.apart} ins(%a : memref<?xf32>) outs(%b : memref<?xf32>)
      return
    }""")
    x = np.ones(201, "f4")
    module.f(x[:-1], x[1:])
    np.testing.assert_array_equal(x, (-1.0) ** np.arange(201))


@pytest.mark.parametrize("uses", ["unit", "[[]]", "[[1]]", "[[dense<0.0> : tensor<2xf32>]]"])
def test_work_on_constants_must_suit_its_function(uses):
    with pytest.raises(InputError, match="the compiler's own attribute"):
        kernwright.compile(
            f"func.func @f(%a: memref<4096xf32>) attributes {{kw.makes = {uses}}} {{ return }}"
        )
