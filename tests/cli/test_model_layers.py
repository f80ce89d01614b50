"""Equal layers share their code, and profiles tell them apart all the same."""

import ctypes
import json
import os
import re
from pathlib import Path

import kernwright as library
import numpy as np
import pytest
from conftest import kernwright
from layered import chain, chain_by_numpy, line_of, weights_for

WIDTHS = [256, 256, 256, 256, 256, 1024, 16]


def tasks_in(source):
    return len(
        re.findall(r"func\.func private @\S+tiles", library.emit(source, "buffers").decode())
    )


@pytest.mark.parametrize("rows", [40, "?"])
def test_equal_layers_have_one_copy_of_their_code(rows):
    widths = [512] * 7
    assert tasks_in(chain(rows, widths)) == 1
    assert tasks_in(chain(rows, [*widths, 80])) == 2
    x, weights = np.ones((40, 512), np.float32), weights_for(widths)
    got = library.compile(chain(rows, widths)).main(x, *weights)
    np.testing.assert_allclose(got, chain_by_numpy(x, weights), atol=1e-4)


def test_a_failure_in_one_of_equal_layers_names_its_own_line():
    t = "tensor<500xi32>"
    lines = [f"func.func @main(%x0: {t}, %d0: {t}, %d1: {t}, %d2: {t}) -> {t} {{"]
    for i in range(3):
        lines += [
            f"%x{i + 1} = arith.divsi %x{i}, %d{i} : {t}",
            f"%c{i} = arith.constant {i} : index",
            f"%v{i} = tensor.extract %x{i + 1}[%c{i}] : {t}",
            f"vector.print %v{i} : i32",
        ]
    function = library.compile("\n".join([*lines, f"return %x3 : {t}", "}"])).main
    ones = np.ones(500, np.int32)
    for bad in range(3):
        with pytest.raises(library.Error, match=f":{2 + 4 * bad}:.*division by zero"):
            function(ones, *(ones * (i != bad) for i in range(3)))


@pytest.mark.parametrize("rows", [200, "?"])
def test_a_profile_has_each_layer_with_its_shapes_and_work(rows):
    function = library.compile(chain(rows, WIDTHS)).main
    x = np.ones((200, WIDTHS[0]), np.float32)
    taken = library.profile(function, x, *weights_for(WIDTHS), seconds=0.3, frequency=2000)
    layers = taken.layers
    assert [layer.line for layer in layers] == [line_of(i) for i in range(6)]
    assert [layer.shares_code for layer in layers] == [False, True, True, True, False, False]
    for layer, k, n in zip(layers, WIDTHS, WIDTHS[1:], strict=False):
        assert (layer.operation, layer.runs) == ("matmul", 1)
        assert layer.shapes == f"200x{k}, {k}x{n} -> 200x{n}"
        assert layer.flops == pytest.approx(200 * n * (2 * k + 1), rel=1e-5)
        assert layer.share_of_peak > 0
    assert 0.5 < sum(layer.share for layer in layers) <= 1
    assert {line_of(i) for i in range(5)} <= {spot.line for spot in taken.lines}
    assert "200x256, 256x1024 -> 200x1024" in str(taken)


def with_constant():
    """The last layer's weights are on the line before its product."""
    data = weights_for(WIDTHS)[-1].tobytes().hex()
    constant = f'%k = arith.constant dense<"0x{data}"> : tensor<1024x16xf32>\n%p5 ='
    Path("model.mlir").write_text(
        chain(200, WIDTHS).replace("%p5 =", constant).replace("%x5, %w5", "%x5, %k")
    )
    return data[:16]


def test_the_command_line_shows_the_table_and_no_hex():
    digits = with_constant()
    quick = ["model.mlir", "--seconds", "0.2"]
    text = kernwright("profile", *quick, "--frequency", "5000").stdout
    assert re.search(r"\n +23 .*% +\d+% +matmul \+\d +200x256, 256x1024 -> 200x1024", text)
    assert "%k = arith.constant dense<...> : tensor<1024x16xf32>" in text
    assert len(json.loads(kernwright("profile", *quick, "--json").stdout)["layers"]) == 6

    text = kernwright("explain", *quick, "--html", "page.html").stdout
    page = Path("page.html").read_text()
    assert "6 layers of model.mlir" in text and "200x1024, 1024x16 -> 200x16" in text
    assert "200x1024, 1024x16 -> 200x16" in page
    assert digits not in (text + page).lower()


def test_a_kernel_is_no_model():
    x, weights = np.ones((200, 256), np.float32), weights_for(WIDTHS[:2])
    function = library.compile(chain(200, WIDTHS[:2])).main
    assert library.profile(function, x, *weights, seconds=0.01).layers == []


def test_an_exported_model_needs_no_kernwright():
    library.export(chain(20, WIDTHS), "libmodel.so")
    loaded = ctypes.CDLL("./libmodel.so", os.RTLD_NOW)
    assert not hasattr(loaded, "kw_rt_enter_layer")
