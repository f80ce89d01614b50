"""`kernwright compare`, and ranges for random arguments."""

import json
from pathlib import Path

import kernwright as kw
import numpy as np
import pytest
from conftest import call, kernwright

CHAIN = """func.func @f(%x: f32) -> f32 {{
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %n = arith.constant {trips} : index
  %k = arith.constant {factor} : f32
  %r = scf.for %i = %c0 to %n step %c1 iter_args(%a = %x) -> f32 {{
    %b = arith.{operation} %a, %k : f32
    %c = arith.addf %b, %x : f32
    scf.yield %c : f32
  }}
  return %r : f32
}}"""

SCALE = """func.func @f(%a: memref<4x8xf32>) {{
  %c2 = arith.constant 2 : index
  %k = arith.constant {} : f32
  memref.store %k, %a[%c2, %c2] : memref<4x8xf32>
  return
}}"""


def chain(name, trips=1024, factor=0.5, operation="mulf"):
    Path(name).write_text(CHAIN.format(trips=trips, factor=factor, operation=operation))
    return name


def compare(*words, status=0):
    return json.loads(kernwright("compare", *words, "--samples=8", "--json", status=status).stdout)


def test_a_kernel_is_like_itself():
    report = compare(chain("a.mlir"), "a.mlir", "--fail-if-slower", "100")
    assert report["interval"][0] <= report["ratio"] <= report["interval"][1]
    assert (report["agreement"], report["loops"], report["rounds"]) == ("identical", [], 8)


def test_a_slower_kernel_fails_and_its_loop_is_named():
    old, new = chain("old.mlir"), chain("new.mlir", trips=20 * 1024)
    report = compare(old, new, "--fail-if-slower=5%", status=1)
    assert (report["verdict"], report["failed"]) == ("slower", True)
    (loop,) = report["loops"]
    assert loop["new"]["iterations"] == 20 * loop["old"]["iterations"]
    assert compare(new, old, "--fail-if-slower=0", "--no-loops")["verdict"] == "faster"
    assert not compare(old, new, "--no-loops")["failed"]


def test_an_export_is_compared_with_a_source():
    kernwright("export", chain("old.mlir"), "-o", "libold.so")
    new = chain("new.mlir", factor=3.0, operation="divf")
    text = kernwright("compare", "libold.so", new, "--in", 1, "--samples", 8).stdout
    assert "The results differ: result 1 was 2" in text
    assert "Loops that changed:\n  old  old.mlir:" in text


@pytest.mark.parametrize(
    ("value", "agreement", "words"),
    [("1.000001", "close", "rounding"), ("1.01", "differ", "argument 1 at [2, 2] was 1")],
)
def test_what_is_left_in_arguments_is_compared(value, agreement, words):
    Path("old.mlir").write_text(SCALE.format("1.0"))
    Path("new.mlir").write_text(SCALE.format(value))
    report = compare("old.mlir", "new.mlir", "--no-loops")
    assert report["agreement"] == agreement
    assert words in report["results"]


def test_different_signatures_are_only_timed():
    Path("new.mlir").write_text(SCALE.format("1.0"))
    assert compare(chain("old.mlir"), "new.mlir", "--no-loops")["agreement"] == "uncompared"


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        (["a.mlir"], 2, "name two files"),
        (["a.mlir", "missing.mlir"], 1, "missing.mlir"),
        (["a.mlir", "bad.mlir"], 1, "bad.mlir:1:"),
        (["a.mlir", "a.mlir", "--fail-if-slower=-1"], 2, "a percentage"),
        (["a.mlir", "a.mlir", "--samples=3"], 2, "from 8"),
    ],
)
def test_bad_input(words, status, message):
    chain("a.mlir")
    Path("bad.mlir").write_text("func.func @f(")
    assert message in kernwright("compare", *words, status=status).stderr


def identity(element):
    return f"func.func @f(%x: tensor<?x{element}>) -> tensor<?x{element}> {{\n" + (
        f"return %x : tensor<?x{element}> }}"
    )


def test_integers_cover_their_range():
    assert set(call(identity("i8"), "random:2000:-3..4")) == set(range(-3, 5))
    wide = call(identity("i64"), f"random:2000:{-(2**63)}..{2**63 - 1}")
    assert wide.min() < -(2**62) and wide.max() > 2**62


@pytest.mark.parametrize("element", ["f16", "f64", "complex<f32>"])
def test_reals_stay_below_the_end_of_their_range(element):
    drawn = call(identity(element), "random:20000:2..2.5")
    parts = drawn.view(drawn.real.dtype).astype(np.float64)
    assert 2 <= parts.min() < 2.01 and 2.49 < parts.max() < 2.5
    assert abs(parts.mean() - 2.25) < 0.01


def test_a_scalar_takes_a_range():
    Path("f.mlir").write_text("func.func @f(%x: i32) -> i32 { return %x : i32 }")
    assert kernwright("run", "f.mlir", "--in", "random:70..70").stdout == "70\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [("4:5..2", "is empty"), ("4:0..999", "cannot end at '999'"), ("4:..3", "cannot end at ''")],
)
def test_bad_ranges(text, message):
    Path("f.mlir").write_text(identity("i8"))
    assert message in kernwright("run", "f.mlir", "--in", f"random:{text}", status=1).stderr


def test_python_compares_sources_and_functions():
    slow = kw.compare(chain("a.mlir"), chain("b.mlir", 20 * 1024), 1.5, samples=8, fail_if_slower=5)
    assert (slow.verdict, slow.failed, len(slow.loops)) == ("slower", True, 1)
    assert "b.mlir: @f takes" in str(slow)

    array = np.zeros((4, 8), np.float32)
    old, new = kw.compile(SCALE.format(1.0)).f, kw.compile(SCALE.format(2.0), level=1).f
    comparison = kw.compare(old, new, array, samples=8, loops=False)
    assert (comparison.agreement, comparison.failed, comparison.loops) == ("differ", False, None)
    assert not array.any()
    with pytest.raises(kw.Error, match="4x8xf32"):
        kw.compare(old, new, array[:2], samples=8)
