"""The lowering of StableHLO and tm_tensor against their specifications. The interpreter runs what
that lowering gives, so these tests are all that holds it."""

import dataclasses
import re

import kernwright
import numpy as np
import pytest
from conftest import BUILD, run
from hlo_cases import GROUPS, LARGE, function
from numpy.testing import assert_allclose, assert_array_equal

# Scheduling for dynamic sizes is slow to compile, and has its own tests.
WAYS = {
    "static": (False, {}),
    "dynamic": (True, {"plain_loops": True, "level": 0}),
    "interpreted": (True, {"interpret": True}),
    "vulkan": (False, {"device": "vulkan", "level": 0}),
}


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("group", GROUPS)
def test_each_operation_follows_its_specification(group, way):
    check(GROUPS[group], *WAYS[way])


def test_large_operations_of_dynamic_size_on_threads():
    check(LARGE, True, {})


def check(group, dynamic, options):
    cases = {f"case{i}": case for i, case in enumerate(group)}
    texts = {name: function(name, case, dynamic) for name, case in cases.items()}
    module = kernwright.compile("".join(texts.values()), **options)
    for name, case in cases.items():
        got = module[name](*case.operands)
        for array, wanted in zip(got if len(case.wanted) > 1 else [got], case.wanted, strict=True):
            if case.tolerance:
                margin = case.tolerance * np.abs(wanted).max(initial=0)
                assert_allclose(array, wanted, 0, margin, err_msg=texts[name], strict=True)
            else:
                assert_array_equal(array, wanted, texts[name], strict=True)


CONTROL = """!i = tensor<i32>
!v = tensor<?xui8>
func.func private @next(%t: !i) -> !i {
  %one = arith.constant dense<1> : !i
  %r = arith.addi %t, %one : !i
  return %r : !i
}
func.func @rounds(%n: !i, %a: tensor<3xui8>, %b: !v) -> (!i, !v, !v, !i) {
  %zero = arith.constant dense<0> : !i
  %r:4 = "stablehlo.while"(%zero, %a, %b, %n) ({
  ^bb0(%i: !i, %x: !v, %y: !v, %limit: !i):
    %more = arith.cmpi slt, %i, %limit : !i
    "stablehlo.return"(%more) : (tensor<i1>) -> ()
  }, {
  ^bb0(%i: !i, %x: !v, %y: !v, %limit: !i):
    %j = func.call @next(%i) : (!i) -> !i
    "stablehlo.return"(%j, %y, %x, %limit) : (!i, !v, !v, !i) -> ()
  }) : (!i, tensor<3xui8>, !v, !i) -> (!i, !v, !v, !i)
  return %r#0, %r#1, %r#2, %r#3 : !i, !v, !v, !i
}
func.func @choose(%which: !i, %flag: tensor<i1>, %a: !v, %b: tensor<3xui8>, %c: !v) -> !v {
  %r = "stablehlo.case"(%which) ({
    "stablehlo.return"(%a) : (!v) -> ()
  }, {
    "stablehlo.return"(%b) : (tensor<3xui8>) -> ()
  }, {
    %s = "stablehlo.if"(%flag) ({
      "stablehlo.return"(%c) : (!v) -> ()
    }, {
      "stablehlo.return"(%a) : (!v) -> ()
    }) : (tensor<i1>) -> !v
    %t = "stablehlo.optimization_barrier"(%s) : (!v) -> !v
    "stablehlo.return"(%t) : (!v) -> ()
  }) : (!i) -> !v
  return %r : !v
}
func.func private @greater(%x: !i, %y: !i) -> tensor<i1> {
  %r = arith.cmpi sgt, %x, %y : !i
  return %r : tensor<i1>
}
func.func @descending(%a: tensor<?xi32>) -> tensor<?xi32> {
  %r = "stablehlo.sort"(%a) ({
  ^bb0(%x: !i, %y: !i):
    %holds = func.call @greater(%x, %y) : (!i, !i) -> tensor<i1>
    "stablehlo.return"(%holds) : (tensor<i1>) -> ()
  }) : (tensor<?xi32>) -> tensor<?xi32>
  return %r : tensor<?xi32>
}
"""


@pytest.mark.parametrize("options", [{}, {"interpret": True}, {"device": "vulkan"}], ids=str)
def test_control_flow(options):
    module = kernwright.compile(CONTROL, **options)
    a, b, c = (np.arange(200, 200 + size, dtype="u1") for size in (2, 3, 4))
    for n in (-1, 2, 5):
        count, x, y, limit = module.rounds(np.array(n, "i4"), b, c)
        assert (count, limit) == (max(n, 0), n)
        assert_array_equal(x, c if n == 5 else b, strict=True)
        assert_array_equal(y, b if n == 5 else c, strict=True)
    for which, flag, wanted in [(0, 1, a), (1, 1, b), (2, 1, c), (2, 0, a), (3, 1, c), (-1, 1, c)]:
        got = module.choose(np.array(which, "i4"), np.array(flag, bool), a, b, c)
        assert_array_equal(got, wanted, strict=True)
    assert module.descending(np.array([2, 3, 1], "i4")).tolist() == [3, 2, 1]


def first_case(group, name=""):
    return next(case for case in GROUPS[group] if name in case.name and case.operands[0].size > 1)


def test_xla_drops_a_window_that_is_partly_outside():
    case = GROUPS["scatters"][2]
    text = function("f", case, False)
    module = kernwright.compile(f"module attributes {{kernwright.whole_windows}} {{{text}}}")
    x, indices, updates = case.operands
    wanted = x.copy()
    for (start,), window in zip(indices, updates, strict=True):
        if 0 <= start <= len(x) - len(window):
            wanted[start : start + len(window)] -= window
    assert_array_equal(module.f(x, indices, updates), wanted)


@pytest.mark.parametrize("options", [{}, {"interpret": True}], ids=str)
@pytest.mark.parametrize("index", [-1, 6])
def test_pytorchs_scatter_fails_at_its_line_on_an_index_outside(index, options):
    case = first_case("scatters", "tm_tensor")
    updates, indices, x = case.operands
    with pytest.raises(kernwright.Error, match="out of bounds") as failure:
        kernwright.compile(function("f", case, False), **options).f(updates, 0 * indices + index, x)
    assert failure.value.line == 2


def test_sizes_that_disagree_fail_the_call():
    case = first_case("sorts")
    keys, values = case.operands
    with pytest.raises(kernwright.Error, match="dimension 1 of operand 2"):
        kernwright.compile(function("f", case, True), level=0).f(keys, values[:, 1:])


def test_a_comparator_that_is_no_order_still_permutes():
    case = first_case("sorts")
    text = function("f", case, False).replace("olt", "one")
    _, values = kernwright.compile(text, interpret=True).f(*case.operands)
    assert_array_equal(np.sort(values), np.sort(case.operands[1]))


@pytest.mark.parametrize(
    ("group", "name", "old", "new", "words"),
    [
        ("sorts", "", "dimension = 1", "dimension = 2", "has dimension 2, but its operand has"),
        ("sorts", "", "dimension = 1", 'dimension = "1"', "needs an integer"),
        ("sorts", "", ", %t3: tensor<i32>", ", %t3: tensor<i32>, %t4: tensor<i32>", "do not suit"),
        ("windows", "", "array<i64: 2, 3>", "array<i64: 2>", "needs 2 integers"),
        ("windows", "", "array<i64: 1, 2>", "array<i64: 0, 2>", "strides and dilations from 1"),
        ("scatters", "", "inserted_window_dims = [0]", "inserted_window_dims = [1]", "numbers"),
        ("scatters", "", "scatter_dimension_numbers", "numbers", "lacks"),
        ("scatters", "tm_", "array<i64: 1, 0>", "array<i64: 1, 1>", "bad dimension_map"),
        ("ffts", "", "array<i64: 1>", "array<i64: 2>", "for dimension 1 of the operand"),
        ("ffts", "", " FFT", " RFFT", "takes real numbers for RFFT"),
        ("triangles", "", "f32", "i32", "only on floats and complex"),
        ("triangles", "solve", "NO_TRANSPOSE", "NO", "for 'transpose_a'"),
        ("attentions", "", "2x19x8", "2x19x7", "for dimension 2 of the key"),
        ("attentions", "", "attention", "shuffle", "tm_tensor.shuffle is not supported"),
        ("ffts", "", "stablehlo.fft", "stablehlo.abs", "python -m kernwright.jax"),
        (
            "ffts",
            "",
            'fft"(%0)\n          <{',
            'custom_call"(%0) <{call_target_name = "Qr", ',
            "@Qr",
        ),
    ],
)
def test_what_is_malformed_is_refused_at_its_line(group, name, old, new, words):
    text = function("f", first_case(group, name), False)
    assert old in text
    with pytest.raises(kernwright.Error, match=words) as refusal:
        kernwright.compile(text.replace(old, new))
    assert refusal.value.line == 2


@pytest.mark.parametrize(
    ("operation", "words"),
    [
        ("stablehlo.add %a, %a : !t", "python -m kernwright.jax"),
        ("chlo.erf %a : !t -> !t", "python -m kernwright.jax"),
        ("tm_tensor.sort dimension(0) outs(%a : !t) {} -> !t", "--mlir-print-op-generic"),
    ],
)
def test_the_usual_form_is_refused_with_the_way_in(operation, words):
    source = (
        f"!t = tensor<4xf32>\nfunc.func @f(%a: !t) -> !t {{\n%r = {operation}\nreturn %r : !t}}"
    )
    with pytest.raises(kernwright.Error, match=words) as refusal:
        kernwright.compile(source)
    assert refusal.value.line == 3


def test_an_empty_slice_may_start_at_the_end_as_in_later_releases():
    module = kernwright.compile("""func.func @f(%a: tensor<2xf32>) -> tensor<2xf32> {
      %none = tensor.extract_slice %a[2] [0] [1] : tensor<2xf32> to tensor<0xf32>
      %r = tensor.insert_slice %none into %a[2] [0] [1] : tensor<0xf32> into tensor<2xf32>
      return %r : tensor<2xf32>
    }""")
    assert module.f(np.array([1, 2], "f4")).tolist() == [1, 2]


def test_a_transform_whose_tables_pass_the_limit_on_memory_is_refused():
    text = function("f", first_case("ffts"), True)
    text = re.sub(r"array<i64: \d+>", f"array<i64: {2**28 - 57}>", text)
    done = run(
        "prlimit", f"--as={2**32}", BUILD / "bin/kernwright", "run", "-", input=text, status=1
    )
    assert "2:" in done.stderr and "more memory than this compile has" in done.stderr


def test_dimension_numbers_may_be_spaced_in_any_way():
    case = GROUPS["scatters"][2]
    spaced = case.properties.replace(" = ", "\t=\t").replace(", ", ",\r\n")
    check([dataclasses.replace(case, properties=spaced)], False, {"interpret": True})
