"""A decoder's step

One token through SmolLM2-135M-Instruct, as examples/decoder runs it, with 128 tokens in its cache.
Its speed is the bytes of its weights and of that cache, over the median time. The bandwidth is that
of the fastest plain read of a 512 MB array on as many threads, by NumPy or by a sum of ours, taken
in turns with the step. The logits are held to PyTorch's for the same rounded weights, to 1e-4 of
their scale.
"""

import functools
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import kernwright
import numpy as np
from safetensors.numpy import load_file

from bench.harness import BUILD, Row, attempt, duration, race
from examples.decoder import decoder

GOAL, TOLERANCE = 0.8, 1e-4
TOKENS = np.random.default_rng(0).integers(100, 20_000, 129).tolist()
FOLDER = BUILD / "decoder" / Path(decoder.MODEL).name

SUM = """func.func @main(%x: tensor<?xi32>) -> tensor<i32> {
  %zero = arith.constant dense<0> : tensor<i32>
  %sum = linalg.reduce { arith.addi } ins(%x : tensor<?xi32>) outs(%zero : tensor<i32>)
      dimensions = [0]
  return %sum : tensor<i32>
}"""


def widened(arrays: decoder.Arrays, name: str) -> np.ndarray:
    codes = arrays[f"{name}.codes"]
    if f"{name}.scales" not in arrays:
        return codes.astype(np.float32)
    if codes.shape[-1] < decoder.GROUP:
        codes = np.concatenate([codes & 15, codes >> 4 & 15], -1) - 8
    scales = arrays[f"{name}.scales"].astype(np.float32)
    return (codes * scales[..., None]).reshape(len(codes), -1)


def pytorch_logits(model: Path, weights: Path) -> np.ndarray:
    """Those of the last token. They are kept beside the weights."""
    kept = weights.with_suffix(".npy")
    if not kept.exists():
        import torch
        from transformers import AutoModelForCausalLM

        llama = AutoModelForCausalLM.from_pretrained(model, dtype=torch.float32).eval()
        arrays = load_file(weights)
        with torch.no_grad():
            for name, parts in decoder.sources_of(llama.config.num_hidden_layers).items():
                targets = [llama.get_parameter(f"{part}.weight") for part in parts]
                pieces = torch.from_numpy(widened(arrays, name)).split([len(x) for x in targets])
                for target, piece in zip(targets, pieces, strict=True):
                    target.copy_(piece)
            np.save(kept, llama(torch.tensor([TOKENS])).logits[0, -1].numpy())
    return np.asarray(np.load(kept))


@functools.cache
def large_array() -> np.ndarray:
    return np.ones(128_000_000, np.int32)


def plain_reads(threads: int, pool: ThreadPoolExecutor) -> list[Callable[[], object]]:
    array, ours = large_array(), kernwright.compile(SUM, threads=threads).main
    return [lambda: list(pool.map(np.max, np.array_split(array, threads))), lambda: ours(array)]


def measure(model: Path, format_: str, threads: int) -> Iterator[Row]:
    llama = decoder.Decoder(model, format_, FOLDER, threads=threads)
    for position, token in enumerate(TOKENS):
        got = llama.logits(token, position)
    want = pytorch_logits(model, llama.weights)
    error = abs(got - want).max() / abs(want).max()
    if not error <= TOLERANCE:
        raise ValueError(f"with {format_} weights the logits are {error:.1e} off PyTorch's")

    def step() -> None:
        llama.logits(TOKENS[-1], len(TOKENS) - 1)

    with ThreadPoolExecutor(threads) as pool:
        seconds, *reads = race(step, *plain_reads(threads, pool))
    cache = 2 * llama.keys[:, :, : len(TOKENS)].nbytes
    speed = (llama.weights.stat().st_size + cache) / seconds
    bandwidth = large_array().nbytes / min(reads)
    group = f"A decoder's step, {threads} thread{'s' if threads > 1 else ''}"
    ours, peer = (
        f"{duration(seconds)}, {speed / 1e9:.1f} GB/s",
        f"memory {bandwidth / 1e9:.1f} GB/s",
    )
    yield Row(f"{group}: {format_} weights", ours, peer, speed / bandwidth, GOAL, group)


def rows() -> Iterator[Row]:
    model = decoder.download(decoder.MODEL)
    return attempt(*(measure(model, name, n) for n in (1, 2) for name in decoder.FORMATS))
