"""Models that another tool exported: ONNX through IREE's importer, stopped at linalg, against ONNX
Runtime."""

import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from conftest import call, run
from onnx import numpy_helper

TOOLS = Path(sys.executable).parent
TO_LINALG = (
    "builtin.module(torch-onnx-to-torch-backend-pipeline,"
    "torch-backend-to-linalg-on-tensors-backend-pipeline)"
)

TRANSFORMER = """
main (float[2, 24, 64] x) => (float[2, 24, 64] y)
<int64[4] heads = {2, 24, 4, 16}, int64[3] whole = {2, 24, 64},
 float scale = {0.25}, float root = {0.70710678}, float one = {1}, float half = {0.5}> {
  n = LayerNormalization(x, gain, shift)
  q0 = MatMul(n, wq)  q1 = Reshape(q0, heads)  q = Transpose<perm = [0, 2, 1, 3]>(q1)
  k0 = MatMul(n, wk)  k1 = Reshape(k0, heads)  k = Transpose<perm = [0, 2, 3, 1]>(k1)
  v0 = MatMul(n, wv)  v1 = Reshape(v0, heads)  v = Transpose<perm = [0, 2, 1, 3]>(v1)
  s0 = MatMul(q, k)  s1 = Mul(s0, scale)  s = Softmax(s1)
  a0 = MatMul(s, v)  a1 = Transpose<perm = [0, 2, 1, 3]>(a0)  a = Reshape(a1, whole)
  o = MatMul(a, wo)  r = Add(x, o)
  m = LayerNormalization(r, gain, shift)
  h0 = MatMul(m, up)  h = Add(h0, bias)
  g0 = Mul(h, root)  g1 = Erf(g0)  g2 = Add(g1, one)  g3 = Mul(h, g2)  g = Mul(g3, half)
  d = MatMul(g, down)  y = Add(r, d)
}"""
TRANSFORMER_WEIGHTS = {
    **{name: (64, 64) for name in ("wq", "wk", "wv", "wo")},
    **{"gain": 64, "shift": 64, "up": (64, 200), "bias": 200, "down": (200, 64)},
}

CNN = """
main (float[N, 3, 33, 33] x) => (float[N, 10] y) {
  c = Conv<pads = [1, 1, 1, 1], strides = [2, 2]>(x, first, bias)  r = Relu(c)
  p = MaxPool<kernel_shape = [3, 3], strides = [2, 2]>(r)
  d = Conv<pads = [1, 1, 1, 1], group = 16>(p, depthwise)  s = Sigmoid(d)  t = Add(s, p)
  e = Conv(t, pointwise)  g = GlobalAveragePool(e)  f = Flatten(g)
  l = Gemm<transB = 1>(f, classes)  y = LogSoftmax(l)
}"""
CNN_WEIGHTS = {
    "first": (16, 3, 3, 3),
    "bias": 16,
    "depthwise": (16, 1, 3, 3),
    "pointwise": (24, 16, 1, 1),
    "classes": (10, 24),
}


@pytest.mark.parametrize(
    ("graph", "weights", "shape"),
    [(TRANSFORMER, TRANSFORMER_WEIGHTS, (2, 24, 64)), (CNN, CNN_WEIGHTS, (3, 3, 33, 33))],
    ids=["transformer", "cnn"],
)
@pytest.mark.parametrize("beside", [False, True], ids=["whole", "beside"])
def test_matches_its_framework(graph, weights, shape, beside):
    random = np.random.default_rng(0)
    model = onnx.parser.parse_model('<ir_version: 9, opset_import: ["" : 17]>' + graph)
    for name, size in weights.items():
        values = random.standard_normal(size, np.float32) / 4
        model.graph.initializer.append(numpy_helper.from_array(values, name))
    onnx.save(model, "model.onnx")
    if beside:
        run(sys.executable, "-m", "kernwright.onnx", "model.onnx")
        assert Path("model.mlir").read_text().count("ml_program.global ") == len(weights)
    else:
        run(TOOLS / "iree-import-onnx", "model.onnx", "-o", "torch.mlir")
        run(TOOLS / "iree-opt", f"--pass-pipeline={TO_LINALG}", "torch.mlir", "-o", "model.mlir")

    x = random.standard_normal(shape, np.float32)
    want = onnxruntime.InferenceSession("model.onnx").run(None, {"x": x})[0]
    got = call(Path("model.mlir"), x, flags=["--weights", "model.safetensors"] * beside)
    np.testing.assert_allclose(got, want, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize(
    "words", [["missing.onnx"], ["text.onnx"], ["text.onnx", "-o", "text.onnx"]]
)
def test_the_converter_refuses_in_one_line(words):
    Path("text.onnx").write_text("no model")
    done = run(sys.executable, "-m", "kernwright.onnx", *words, status=1)
    assert done.stderr.startswith(f"{words[0]}: error: ") and done.stderr.count("\n") == 1
    assert Path("text.onnx").read_text() == "no model"


def test_two_dynamic_sizes_can_be_joined():
    graph = """main (float[B, S, 8] x) => (float[R, 8] y) <int64[2] rows = {-1, 8}> {
      e = Exp(x)  y = Reshape(e, rows)
    }"""
    model = onnx.parser.parse_model('<ir_version: 9, opset_import: ["" : 17]>' + graph)
    onnx.save(model, "model.onnx")
    run(sys.executable, "-m", "kernwright.onnx", "model.onnx")
    x = np.random.default_rng(0).standard_normal((3, 5, 8), np.float32)
    np.testing.assert_allclose(call(Path("model.mlir"), x), np.exp(x).reshape(-1, 8), rtol=1e-5)
