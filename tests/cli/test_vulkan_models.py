"""Whole models on a Vulkan device: their results, and what each call sends, records and submits."""

import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import kernwright as kw
import numpy as np
import onnx
import onnxruntime
import pytest
import safetensors_files
from conftest import call, kernwright, run
from kernwright.device import Usage, usage
from kernwright.errors import FaultError
from onnx import numpy_helper
from test_exported_model import CNN, CNN_WEIGHTS, TRANSFORMER, TRANSFORMER_WEIGHTS
from vulkan_checks import assert_close, random_array, spirv_of, validated  # noqa: F401


@pytest.mark.parametrize(
    ("graph", "weights", "shape"),
    [(TRANSFORMER, TRANSFORMER_WEIGHTS, (2, 24, 64)), (CNN, CNN_WEIGHTS, (3, 3, 33, 33))],
    ids=["transformer", "cnn"],
)
def test_a_converted_model_matches_its_framework(graph, weights, shape):
    model = onnx.parser.parse_model('<ir_version: 9, opset_import: ["" : 17]>' + graph)
    for seed, (name, size) in enumerate(weights.items()):
        values = random_array(size, seed=seed) / 2
        model.graph.initializer.append(numpy_helper.from_array(values, name))
    onnx.save(model, "model.onnx")
    run(sys.executable, "-m", "kernwright.onnx", "model.onnx")
    x = random_array(shape)
    want = onnxruntime.InferenceSession("model.onnx").run(None, {"x": x})[0]
    flags = ["--weights=model.safetensors", "--device=vulkan"]
    assert_close(call(Path("model.mlir"), x, flags=flags), want, 1e-4)


WORDS, WIDTH, LAYERS = 50, 32, 20
ROWS, SQUARE, TABLE = (f"tensor<{rows}x{WIDTH}xf32>" for rows in ("?", WIDTH, WORDS))
LAYER = """
  %w{i} = ml_program.global_load_const @w{i} : !W
  %z{i} = linalg.fill ins(%zero : f32) outs(%empty : !X) -> !X
  %p{i} = linalg.matmul ins(%x{i}, %w{i} : !X, !W) outs(%z{i} : !X) -> !X
  %x{next} = linalg.add ins(%p{i}, %x{i} : !X, !X) outs(%empty : !X) -> !X"""

# A checked lookup, and then more layers than one list of launches holds.
MODEL = f"""!X = {ROWS}
!W = {SQUARE}
!T = {TABLE}
ml_program.global private @table(#ml_program.extern<!T>) : !T
{" ".join(f"ml_program.global private @w{i}(#ml_program.extern<!W>) : !W" for i in range(LAYERS))}
func.func @net(%words: tensor<?xi32>) -> !X {{
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0.0 : f32
  %n = tensor.dim %words, %c0 : tensor<?xi32>
  %empty = tensor.empty(%n) : !X
  %table = ml_program.global_load_const @table : !T
  %x0 = linalg.generic {{iterator_types = ["parallel", "parallel"],
      indexing_maps = [affine_map<(i, j) -> (i)>, affine_map<(i, j) -> (i, j)>]}}
      ins(%words : tensor<?xi32>) outs(%empty : !X) {{
  ^bb0(%word: i32, %old: f32):
    %row = arith.index_cast %word : i32 to index
    %column = linalg.index 1 : index
    %found = tensor.extract %table[%row, %column] : !T
    linalg.yield %found : f32
  }} -> !X
  {"".join(LAYER.format(i=i, next=i + 1) for i in range(LAYERS))}
  return %x{LAYERS} : !X
}}"""


def draw_weights(seed=0):
    layers = {f"w{i}": random_array((WIDTH, WIDTH), seed=seed + i) / 20 for i in range(LAYERS)}
    return {"table": random_array((WORDS, WIDTH), seed=seed), **layers}


def by_numpy(words, weights):
    x = weights["table"][words].astype(float)
    for i in range(LAYERS):
        x += x @ weights[f"w{i}"]
    return x


def draw_words(count, seed=0):
    return np.random.default_rng(seed).integers(0, WORDS, count, "i4")


def measure(net, words, weights):
    """Checks a call's result, and gives what it used."""
    before = usage()
    got = net(words)
    used = Usage(*np.subtract(usage(), before).tolist())
    assert_close(got, by_numpy(np.asarray(words), weights), 1e-4)
    return used


def test_a_second_call_sends_no_weights_and_records_nothing():
    weights = draw_weights()
    net = kw.compile(MODEL, weights=weights, device="vulkan").net
    first, second = (measure(net, draw_words(9, seed), weights) for seed in (1, 2))
    assert first.bytes_to_device >= sum(weight.nbytes for weight in weights.values())
    assert (first.launches, first.recordings) == (second.launches, 2)
    assert (second.bytes_to_device, second.recordings) == (9 * 4, 0)
    assert 0 <= second.bytes_from_device - 9 * WIDTH * 4 < 32  # the rest is the record of failures
    assert second.submits <= 2


def test_each_shape_has_its_own_recordings():
    weights = draw_weights()
    net = kw.compile(MODEL, weights=weights, device="vulkan").net
    assert measure(net, draw_words(9), weights).recordings
    assert measure(net, draw_words(40), weights).recordings
    for seed, count in enumerate((9, 40, 1, 9, 0, 40)):
        assert measure(net, draw_words(count, seed), weights).bytes_to_device == count * 4


def test_a_replayed_check_still_stops_the_call():
    weights = draw_weights()
    net = kw.compile(MODEL, weights=weights, device="vulkan").net
    for seed in range(2):
        measure(net, draw_words(9, seed), weights)
        with pytest.raises(FaultError, match=f":18:.*index {WORDS + seed} is out of bounds"):
            net(np.array([0] * 8 + [WORDS + seed], "i4"))


def test_new_weights_reach_a_replayed_call():
    module = kw.compile(MODEL, weights=draw_weights(), device="vulkan")
    for seed in (0, 100, 0):
        module.set_weights(draw_weights(seed))
        measure(module.net, draw_words(9), draw_weights(seed))


def test_threads_share_a_model_and_keep_their_failures_apart():
    weights = draw_weights()
    net = kw.compile(MODEL, weights=weights, device="vulkan").net

    def work(seed):
        if seed % 5:
            measure(net, draw_words(9 + seed % 2, seed), weights)
        else:
            with pytest.raises(FaultError, match=f"index {WORDS + seed} is out of bounds"):
                net(np.full(9, WORDS + seed, "i4"))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(20)))


def test_equal_layers_share_their_kernels():
    assert len(spirv_of(MODEL, weights=draw_weights())) < 6


USER = r"""#include "libnet.h"
#include <stdio.h>
#include <stdlib.h>

int main(void) {
    for (int32_t word = 48; word <= 50; word++) {
        net_f32_2d y;
        const char *error = net_net((net_i32_1d){&word, {1}}, &y);
        if (error)
            return fputs(error, stderr), 1;
        for (int i = 0; i < y.shape[1]; i++)
            printf("%.9g ", y.data[i]);
        free(y.memory);
    }
}"""


def test_an_export_carries_its_weights_to_the_device():
    Path("net.mlir").write_text(MODEL)
    Path("user.c").write_text(USER)
    safetensors_files.save(Path("net.safetensors"), draw_weights())
    kernwright("export", "net.mlir", "--weights=net.safetensors", "--device=vulkan", "-o=libnet.so")
    run("cc", "user.c", "./libnet.so")
    done = run("./a.out", status=1)
    want = by_numpy([48, 49], draw_weights()).ravel()
    assert_close(np.array(done.stdout.split(), float), want, 1e-4)
    assert "index 50 is out of bounds" in done.stderr
