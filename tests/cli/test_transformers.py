"""Attention, `--precision bf16`, narrow weights and a decoder's step, against NumPy."""

import json
import re
import sys
from pathlib import Path

import kernwright
import ml_dtypes
import numpy as np
import pytest
from conftest import ROOT
from safetensors.numpy import load_file, save_file

sys.path.append(str(ROOT))
from bench.suites.decoder import widened
from examples.decoder import decoder
from tests.generator.grammar import generate

ZEN4, AVX2 = (f"llvm -mtriple=x86_64-linux-gnu -mcpu={cpu}" for cpu in ("znver4", "x86-64-v3"))

# As PyTorch writes it: two heads share their keys and values, and the products merge all batches.
ATTENTION = """
!q = tensor<2x2x{0}x24xf32>
!k = tensor<2x{1}x24xf32>
!wide = tensor<2x2x{1}x24xf32>
!s = tensor<4x{0}x{1}xf32>
#all = affine_map<(h, q, k) -> (h, q, k)>
func.func @main(%q: !q, %k: !k, %v: !k, %mask: tensor<{0}x{1}xi1>) -> tensor<4x{0}x24xf32> {{
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0.0 : f32
  %scale = arith.constant 0.2 : f32
  %hidden = arith.constant 0xFF800000 : f32
  %m = tensor.dim %mask, %c0 : tensor<{0}x{1}xi1>
  %n = tensor.dim %mask, %c1 : tensor<{0}x{1}xi1>
  %room = tensor.empty({n}) : !wide
  %kk = linalg.broadcast ins(%k : !k) outs(%room : !wide) dimensions = [1]
  %vv = linalg.broadcast ins(%v : !k) outs(%room : !wide) dimensions = [1]
  %qs = tensor.collapse_shape %q [[0, 1], [2], [3]] : !q into tensor<4x{0}x24xf32>
  %ks = tensor.collapse_shape %kk [[0, 1], [2], [3]] : !wide into tensor<4x{1}x24xf32>
  %vs = tensor.collapse_shape %vv [[0, 1], [2], [3]] : !wide into tensor<4x{1}x24xf32>
  %across = tensor.empty({n}) : tensor<4x24x{1}xf32>
  %kt = linalg.transpose ins(%ks : tensor<4x{1}x24xf32>) outs(%across : tensor<4x24x{1}xf32>)
      permutation = [0, 2, 1]
  %square = tensor.empty({both}) : !s
  %zeros = linalg.fill ins(%zero : f32) outs(%square : !s) -> !s
  %products = linalg.batch_matmul ins(%qs, %kt : tensor<4x{0}x24xf32>, tensor<4x24x{1}xf32>)
      outs(%zeros : !s) -> !s
  %scores = linalg.generic {{indexing_maps = [#all, affine_map<(h, q, k) -> (q, k)>, #all],
                             iterator_types = ["parallel", "parallel", "parallel"]}}
      ins(%products, %mask : !s, tensor<{0}x{1}xi1>) outs(%square : !s) {{
    ^bb0(%x: f32, %seen: i1, %old: f32):
      %scaled = arith.mulf %x, %scale : f32
      %score = arith.select %seen, %scaled, %hidden : f32
      linalg.yield %score : f32
  }} -> !s
  %soft = linalg.softmax dimension(2) ins(%scores : !s) outs(%square : !s) -> !s
  %weights = linalg.map ins(%soft : !s) outs(%square : !s) (%p: f32, %old: f32) {{
    %nan = arith.cmpf uno, %p, %p : f32
    %safe = arith.select %nan, %zero, %p : f32
    linalg.yield {weight} : f32
  }}
  %empty = tensor.empty({m}) : tensor<4x{0}x24xf32>
  %start = linalg.fill ins(%zero : f32) outs(%empty : tensor<4x{0}x24xf32>) -> tensor<4x{0}x24xf32>
  %y = linalg.batch_matmul ins(%weights, %vs : !s, tensor<4x{1}x24xf32>)
      outs(%start : tensor<4x{0}x24xf32>) -> tensor<4x{0}x24xf32>
  return %y : tensor<4x{0}x24xf32>
}}"""


def attention(*sizes, safe=False):
    """With no sizes, they are dynamic."""
    names = {"m": "%m", "n": "%n", "both": "%m, %n"}
    names = dict.fromkeys(names, "") if sizes else names
    return ATTENTION.format(*sizes or "??", weight="%safe" if safe else "%p", **names)


def attend(q, k, v, mask, safe):
    with np.errstate(all="ignore"):
        scores = np.einsum("hgqd,hkd->hgqk", q.astype(float), k) * np.float32(0.2)
        scores = np.where(mask, scores, -np.inf)
        grown = np.exp(scores - scores.max(-1, keepdims=True, initial=-np.inf))
        weights = grown / grown.sum(-1, keepdims=True)
        weights = np.where(np.isnan(weights) & safe, 0, weights)
        return np.einsum("hgqk,hkd->hgqd", weights, v).reshape(4, *q.shape[2:])


def draw(queries, keys):
    random = np.random.default_rng(queries)
    shapes = (2, 2, queries, 24), (2, keys, 24), (2, keys, 24)
    return *(random.standard_normal(x, np.float32) for x in shapes), np.tri(queries, keys, 0, bool)


def plan_of(source, **options):
    return kernwright.emit(source, "plan", **options).decode()


@pytest.mark.parametrize("sizes", [(), (70, 300)], ids=["dynamic", "static"])
def test_attention_stores_only_its_result(sizes):
    plan = plan_of(attention(*sizes, safe=True))
    assert plan.count(": attention over") == 1 and "masked blocks: skipped" in plan
    assert "GEMM" not in plan and "vector loop" not in plan
    assert plan.count("buffer from line") == 1


@pytest.mark.parametrize("safe", [False, True])
def test_attention_is_what_the_source_says_on_any_number_of_threads(safe):
    one, three = (kernwright.compile(attention(safe=safe), threads=n).main for n in (1, 3))
    for queries, keys in (0, 5), (5, 0), (1, 1), (33, 129), (290, 300):
        q, k, v, mask = draw(queries, keys)
        mask[3::50] = False
        # In the last block, which most queries skip.
        if keys == 300:
            v[0, 280, 1], k[1, 270, 2], q[1, 0, 200, 0] = np.inf, np.nan, np.inf
        got = np.asarray(one(q, k, v, mask))
        np.testing.assert_allclose(got, attend(q, k, v, mask, safe), atol=3e-6)
        np.testing.assert_array_equal(got, three(q, k, v, mask))


def test_attention_sums_values_that_would_overflow_before_they_are_divided():
    q, k, v, mask = draw(40, 200)
    got = kernwright.compile(attention(40, 200)).main(0 * q, k, 0 * v + 3e38, mask)
    np.testing.assert_allclose(got, 3e38, rtol=1e-5)


def test_scores_that_are_returned_are_stored():
    source = attention(40, 50).replace("-> tensor<4x40x24xf32> {", "-> (tensor<4x40x24xf32>, !s) {")
    source = source.replace("return %y : tensor<4x40x24xf32>", "return %y, %soft : !y, !s")
    source = "!y = tensor<4x40x24xf32>" + source
    assert ": attention over" not in plan_of(source)
    assert kernwright.verify(source, calls=2).agrees


def test_generated_programs_reach_each_rewrite():
    plans = "".join(
        plan_of(generate(seed, family="products").text(), target=ZEN4) for seed in range(40)
    )
    for line in "attention over", "mask packed", "looked up in registers", "computed in registers":
        assert line in plans


@pytest.mark.parametrize("name", ["matmul500", "conv2d", "mlp", "attention"])
def test_bf16_is_used_only_on_request_and_where_the_cpu_has_it(name):
    path = ROOT / f"examples/{name}.mlir"
    source = attention(40, 50) if name == "attention" else path.read_text()
    assert "dpbf16ps" in plan_of(source, target=ZEN4, precision="bf16")
    assert "bf16" not in plan_of(source, target=ZEN4)
    assert plan_of(source, target=AVX2, precision="bf16") == plan_of(source, target=AVX2)


MATMUL = """func.func @main(%a: tensor<{0}x{1}xf32>, %b: tensor<{1}x{2}xf32>,
                %c: tensor<{0}x{2}xf32>) -> tensor<{0}x{2}xf32> {{
  %y = linalg.matmul ins(%a, %b : tensor<{0}x{1}xf32>, tensor<{1}x{2}xf32>)
      outs(%c : tensor<{0}x{2}xf32>) -> tensor<{0}x{2}xf32>
  return %y : tensor<{0}x{2}xf32>
}}"""


@pytest.mark.parametrize(
    "source", [MATMUL.format(19, 37, 50), attention(17, 21)], ids=["gemm", "att"]
)
def test_bf16_stays_within_what_verify_allows(source):
    verdict = kernwright.verify(source, precision="bf16")
    assert verdict.agrees, verdict.report


def test_bf16_rounds_to_nearest_and_sums_in_f32():
    source, random = MATMUL.format(40, 801, 70), np.random.default_rng(0)
    a, b, c = (random.standard_normal(x, np.float32) for x in ((40, 801), (801, 70), (40, 70)))
    got = kernwright.compile(source, precision="bf16").main(a, b, c)
    if "bf16" in plan_of(source, precision="bf16"):
        a, b = (x.astype(ml_dtypes.bfloat16) for x in (a, b))
    np.testing.assert_allclose(got, a.astype(float) @ b.astype(float) + c, atol=2e-4)


def with_constant(weights, element, widen, rows):
    """`rows` vectors times a constant, which is the global @w if it is of f32."""
    depth, width = weights.shape
    constant = "ml_program.global_load_const @w"
    if element != "f32":
        constant = f'arith.constant dense<"0x{weights.tobytes().hex()}">'
    return f"""!w = tensor<{depth}x{width}x{element}>
    ml_program.global private @w(#ml_program.extern : !w) : !w
    !wide = tensor<{depth}x{width}xf32>
    !y = tensor<{rows}x{width}xf32>
    func.func @main(%x: tensor<{rows}x{depth}xf32>) -> !y {{
      %w = {constant} : !w
      %wide = {widen} %w : !w to !wide
      %zeros = arith.constant dense<0.0> : !y
      %y = linalg.matmul ins(%x, %wide : tensor<{rows}x{depth}xf32>, !wide) outs(%zeros : !y) -> !y
      return %y : !y
    }}"""


@pytest.mark.parametrize("rows", [1, 20])
def test_a_constant_of_i4_takes_half_a_byte_for_each(rows):
    random = np.random.default_rng(0)
    weights, x = random.integers(-8, 8, (1024, 320), np.int8), random.integers(-9, 9, (rows, 1024))
    source = with_constant(weights & 15, "i4", "arith.sitofp", rows)
    assert "memref<1024x10x16xi8>" in plan_of(source) and "1024x320xf32" not in plan_of(source)
    np.testing.assert_array_equal(kernwright.compile(source).main(x.astype("f")), x @ weights)


@pytest.mark.parametrize("precision", ["f32", "bf16"])
def test_a_constant_matrix_is_stored_as_a_matvec_streams_it(precision):
    random = np.random.default_rng(0)
    weights, x = (random.integers(-9, 9, shape).astype("f") for shape in ((400, 10_500), (1, 400)))
    source = with_constant(weights, "f32", "tensor.cast", 1)
    options = {"precision": precision, "weights": {"w": weights}}
    plan = plan_of(source, target=ZEN4, **options)
    assert "matvec" in plan and f"memref<10500x400x{precision}>" in plan
    got = kernwright.compile(source, **options).main(x)
    np.testing.assert_array_equal(got, x @ weights)


def test_a_cache_in_a_global_is_never_copied():
    source = """!cache = tensor<1000x64xf32>
    ml_program.global private mutable @cache(dense<1.0> : !cache) : !cache
    func.func @main(%new: tensor<64xf32>, %at: index) -> tensor<64xf32> {
      %old = ml_program.global_load @cache : !cache
      %all = tensor.insert_slice %new into %old[%at, 0] [1, 64] [1, 1] : tensor<64xf32> into !cache
      %zeros = arith.constant dense<0.0> : tensor<64xf32>
      %sums = linalg.reduce { arith.addf } ins(%all : !cache) outs(%zeros : tensor<64xf32>)
          dimensions = [0]
      ml_program.global_store @cache = %all : !cache
      return %sums : tensor<64xf32>
    }"""
    assert "arena" not in plan_of(source)
    step = kernwright.compile(source).main
    sums = [step(np.full(64, x, np.float32), at)[0] for x, at in ((5, 0), (3, 999), (2, 0))]
    assert sums == [1004, 1006, 1003]


CONFIG = {
    "model_type": "llama",
    "hidden_size": 128,
    "intermediate_size": 160,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "num_hidden_layers": 2,
    "vocab_size": 50,
    "rms_norm_eps": 1e-5,
    "rope_theta": 10_000,
    "tie_word_embeddings": True,
    "eos_token_id": 2,
}


def write_llama(folder):
    random = np.random.default_rng(0)
    rows = {"k_proj": 64, "v_proj": 64, "gate_proj": 160, "up_proj": 160, "embed_tokens": 50}
    arrays = {
        part: random.normal(
            0, 0.1, (rows.get(part.split(".")[-1], 128), 160 if name == "down" else 128)
        )
        for name, parts in decoder.sources_of(2).items()
        for part in parts
    }
    norms = [f"model.layers.{i}.{x}_layernorm" for i in (0, 1) for x in ("input", "post_attention")]
    arrays |= {name: random.normal(1, 0.1, 128) for name in [*norms, "model.norm"]}
    arrays = {f"{name}.weight": x.astype(ml_dtypes.bfloat16) for name, x in arrays.items()}
    save_file(arrays, folder / "model.safetensors")
    (folder / "config.json").write_text(json.dumps(CONFIG))


def llama_logits(arrays, tokens):
    """All tokens at once."""
    words = widened(arrays, "words").astype(float)
    matrices = zip(*(np.split(widened(arrays, name), 2) for name in decoder.MATRICES), strict=True)
    angles = np.tile(np.arange(len(tokens))[:, None, None] * arrays["frequencies"], 2)
    x, gains = words[tokens], iter(arrays["norms"])

    def normalize(x):
        return x / np.sqrt((x * x).mean(-1, keepdims=True) + 1e-5) * next(gains)

    def rotate(x):
        return x * np.cos(angles) + np.concatenate([-x[..., 16:], x[..., :16]], -1) * np.sin(angles)

    for qkv, out, gate_up, down in matrices:
        q, k, v = np.split((normalize(x) @ qkv.T).reshape(len(x), 8, 32), [4, 6], 1)
        scores = np.einsum("qhd,khd->hqk", rotate(q), rotate(k).repeat(2, 1)) / 32**0.5
        grown = np.exp(scores) * np.tri(len(x))
        heads = np.einsum("hqk,khd->qhd", grown / grown.sum(-1, keepdims=True), v.repeat(2, 1))
        x = x + heads.reshape(len(x), -1) @ out.T
        gate, up = np.split(normalize(x) @ gate_up.T, 2, 1)
        x = x + gate / (1 + np.exp(-gate)) * up @ down.T
    return normalize(x) @ words.T


@pytest.mark.parametrize("format_", decoder.FORMATS)
def test_the_decoder_agrees_with_numpy(format_):
    write_llama(Path())
    llama, tokens = decoder.Decoder(Path(), format_, Path("made"), context=6), [7, 1, 49, 0, 7, 30]
    got = [llama.logits(token, position) for position, token in enumerate(tokens)]
    np.testing.assert_allclose(got, llama_logits(load_file(llama.weights), tokens), atol=2e-5)
    with pytest.raises(kernwright.Error, match="out of bounds"):
        llama.logits(0, 6)
    plan = plan_of(Path(f"made/{format_}-6.mlir").read_text(), weights=llama.weights)
    assert not re.search(r"buffer from line \d+: memref<\d\d+x1(28|60)xf32>", plan)
