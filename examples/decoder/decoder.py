"""Generates text with a Llama, a token at a time, with weights of f32, bf16, int8 or int4.

    python examples/decoder/decoder.py "Why is the sky blue?" --format int8

It needs huggingface_hub, ml_dtypes, safetensors and tokenizers.
"""

import argparse
import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from string import Template
from typing import Any

import kernwright
import ml_dtypes
import numpy as np
from safetensors.numpy import load_file, save_file

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
HERE = Path(__file__)
STEP = HERE.with_name("step.mlir")
FORMATS = ["f32", "bf16", "int8", "int4"]
GROUP = 32  # weights that share a scale
ELEMENTS = {"float32": "f32", "bfloat16": "bf16", "float16": "f16", "int8": "i8"}

Arrays = dict[str, np.ndarray]

# The matrices of all layers lie end to end, and so do those that take the same input.
MATRICES = {
    "qkv": ["self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"],
    "out": ["self_attn.o_proj"],
    "gate_up": ["mlp.gate_proj", "mlp.up_proj"],
    "down": ["mlp.down_proj"],
}

# Each makes %matrix, of f32, from the slices %codes and %scales. It is never stored.
WIDENINGS = {
    "f32": "%matrix = tensor.cast %codes : $matrix to $matrix",
    "bf16": "%matrix = arith.extf %codes : $codes to $matrix",
    "int8": """%empty = tensor.empty() : tensor<${rows}x${groups}x${group}xf32>
  %grouped = linalg.generic {
      indexing_maps = [affine_map<(n, g, i) -> (n, g, i)>, affine_map<(n, g, i) -> (n, g)>,
                       affine_map<(n, g, i) -> (n, g, i)>],
      iterator_types = ["parallel", "parallel", "parallel"]}
      ins(%codes, %scales : $codes, $scales) outs(%empty : tensor<${rows}x${groups}x${group}xf32>) {
    ^bb0(%code: i8, %narrow: f16, %old: f32):
      %whole = arith.sitofp %code : i8 to f32
      %scale = arith.extf %narrow : f16 to f32
      %weight = arith.mulf %whole, %scale : f32
      linalg.yield %weight : f32
  } -> tensor<${rows}x${groups}x${group}xf32>
  %matrix = tensor.collapse_shape %grouped [[0], [1, 2]]
      : tensor<${rows}x${groups}x${group}xf32> into $matrix""",
    "int4": """%c4 = arith.constant 4 : i8
  %c15 = arith.constant 15 : i8
  %middle = arith.constant 8.0 : f32
  %empty = tensor.empty() : tensor<${rows}x${groups}x2x${half}xf32>
  %grouped = linalg.generic {
      indexing_maps = [affine_map<(n, g, h, i) -> (n, g, i)>, affine_map<(n, g, h, i) -> (n, g)>,
                       affine_map<(n, g, h, i) -> (n, g, h, i)>],
      iterator_types = ["parallel", "parallel", "parallel", "parallel"]}
      ins(%codes, %scales : $codes, $scales)
      outs(%empty : tensor<${rows}x${groups}x2x${half}xf32>) {
    ^bb0(%byte: i8, %narrow: f16, %old: f32):
      %h = linalg.index 2 : index
      %which = arith.index_cast %h : index to i8
      %shift = arith.muli %which, %c4 : i8
      %lowered = arith.shrui %byte, %shift : i8
      %code = arith.andi %lowered, %c15 : i8
      %raised = arith.uitofp %code : i8 to f32
      %whole = arith.subf %raised, %middle : f32
      %scale = arith.extf %narrow : f16 to f32
      %weight = arith.mulf %whole, %scale : f32
      linalg.yield %weight : f32
  } -> tensor<${rows}x${groups}x2x${half}xf32>
  %matrix = tensor.collapse_shape %grouped [[0], [1, 2, 3]]
      : tensor<${rows}x${groups}x2x${half}xf32> into $matrix""",
}

PRODUCT = """func.func private @$name(%layer: index, %x: tensor<${columns}xf32>)
    -> tensor<${rows}xf32> {
  %count = arith.constant $rows : index
  %first = arith.muli %layer, %count : index
  $read
  %zeros = arith.constant dense<0.0> : tensor<${rows}xf32>
  %y = linalg.matvec ins(%matrix, %x : $matrix, tensor<${columns}xf32>)
      outs(%zeros : tensor<${rows}xf32>) -> tensor<${rows}xf32>
  return %y : tensor<${rows}xf32>
}"""

LOOKUP = """func.func private @embed(%first: index) -> !x {
  $read
  %row = tensor.collapse_shape %matrix [[0, 1]] : $matrix into !x
  return %row : !x
}"""


def narrowed(matrix: np.ndarray, format_: str) -> Arrays:
    """A group's largest weight gets the least code. A byte of int4 holds a weight from each half
    of its group."""
    if format_ in ("f32", "bf16"):
        return {"codes": matrix.astype(np.float32 if format_ == "f32" else ml_dtypes.bfloat16)}
    groups = matrix.astype(np.float32).reshape(len(matrix), -1, GROUP)
    least = -128 if format_ == "int8" else -8
    peaks = np.take_along_axis(groups, abs(groups).argmax(-1)[..., None], -1)
    scales = (peaks / least).astype(np.float16)
    codes = np.rint(groups / np.where(scales, scales, 1)).clip(least, -least - 1).astype(np.int8)
    if format_ == "int4":
        codes = (codes[..., : GROUP // 2] + 8) | (codes[..., GROUP // 2 :] + 8) << 4
    return {"codes": codes, "scales": scales[..., 0]}


def sources_of(layers: int) -> dict[str, list[str]]:
    """The model's own names for the parts of each matrix."""
    return {
        name: [f"model.layers.{i}.{part}" for i in range(layers) for part in parts]
        for name, parts in MATRICES.items()
    } | {"words": ["model.embed_tokens"]}


def convert(config: Mapping[str, Any], original: Arrays, format_: str) -> Arrays:
    layers = [f"model.layers.{i}" for i in range(config["num_hidden_layers"])]
    depth = config["hidden_size"] // config["num_attention_heads"]
    norms = [f"{at}.{x}_layernorm" for at in layers for x in ("input", "post_attention")]
    exponents = np.arange(0, depth, 2, dtype=np.float32) / depth
    arrays = {
        "norms": np.stack([original[f"{x}.weight"] for x in [*norms, "model.norm"]]).astype("f"),
        "frequencies": 1 / np.float32(config["rope_theta"]) ** exponents,
    }
    for name, parts in sources_of(len(layers)).items():
        matrix = np.concatenate([original[f"{part}.weight"] for part in parts])
        arrays |= {f"{name}.{key}": x for key, x in narrowed(matrix, format_).items()}
    return arrays


def type_of(array: np.ndarray, rows: int | None = None) -> str:
    sizes = "x".join(map(str, [rows or len(array), *array.shape[1:]]))
    return f"tensor<{sizes}x{ELEMENTS[array.dtype.name]}>"


def reading(template: str, name: str, rows: int, arrays: Arrays, format_: str) -> str:
    """A function that reads so many rows of a matrix, from %first on."""
    own = {key: arrays[f"{name}.{key}"] for key in ("codes", "scales") if f"{name}.{key}" in arrays}
    columns = own["scales"].shape[1] * GROUP if "scales" in own else own["codes"].shape[1]
    words = {key: type_of(array, rows) for key, array in own.items()}
    words["matrix"] = f"tensor<{rows}x{columns}xf32>"
    sizes = dict(rows=rows, columns=columns, groups=columns // GROUP, group=GROUP, half=GROUP // 2)
    lines = []
    for key, array in own.items():
        box = f"[%first{', 0' * (array.ndim - 1)}] {[rows, *array.shape[1:]]} {[1] * array.ndim}"
        lines += [
            f"%all_{key} = ml_program.global_load_const @{name}.{key} : {type_of(array)}",
            f"%{key} = tensor.extract_slice %all_{key}{box} : {type_of(array)} to {words[key]}",
        ]
    read = "\n  ".join([*lines, Template(WIDENINGS[format_]).substitute(words, **sizes)])
    return Template(template).substitute(words, name=name, read=read, **sizes)


def source_of(config: Mapping[str, Any], arrays: Arrays, format_: str, context: int) -> str:
    width, inner = config["hidden_size"], config["intermediate_size"]
    heads, shared = config["num_attention_heads"], config["num_key_value_heads"]
    layers, depth = config["num_hidden_layers"], width // heads
    step = Template(STEP.read_text()).substitute(
        width=width,
        inner=inner,
        twice_inner=2 * inner,
        layers=layers,
        norms=2 * layers + 1,
        heads=heads,
        kv_heads=shared,
        group=heads // shared,
        turned_heads=heads + shared,
        all_heads=heads + 2 * shared,
        qkv_rows=(heads + 2 * shared) * depth,
        depth=depth,
        half=depth // 2,
        context=context,
        head_stride=context * depth,
        vocabulary=config["vocab_size"],
        epsilon=f"{config['rms_norm_eps']:e}",
        scale=f"{depth**-0.5:.9e}",
    )
    parts = [step, reading(LOOKUP, "words", 1, arrays, format_)]
    for name in [*MATRICES, "words"]:
        rows = len(arrays[f"{name}.codes"]) // (1 if name == "words" else layers)
        parts.append(reading(PRODUCT, name, rows, arrays, format_))
    parts += [
        f"ml_program.global private @{name}(#ml_program.extern : {type_of(x)}) : {type_of(x)}"
        for name, x in arrays.items()
        if "." in name
    ]
    return "\n".join(parts)


class Decoder:
    """A compiled step and its cache. The source and the weights are kept in `folder`."""

    def __init__(
        self, model: Path, format_: str, folder: Path, context: int = 1024, **options: Any
    ) -> None:
        config = json.loads((model / "config.json").read_text())
        if config["model_type"] != "llama" or config.get("rope_scaling"):
            raise ValueError(f"{model} is not a plain Llama")
        if not config["tie_word_embeddings"]:
            raise ValueError(f"{model} does not tie its embeddings")
        self.weights = folder / f"{format_}.safetensors"
        source = folder / f"{format_}-{context}.mlir"
        newest = max(path.stat().st_mtime for path in (model / "model.safetensors", STEP, HERE))
        if not source.exists() or source.stat().st_mtime < newest:
            arrays = convert(config, load_file(model / "model.safetensors"), format_)
            folder.mkdir(parents=True, exist_ok=True)
            save_file(arrays, self.weights)
            source.write_text(source_of(config, arrays, format_, context))
        self.step = kernwright.compile(source, weights=self.weights, **options).step
        depth = config["hidden_size"] // config["num_attention_heads"]
        shape = config["num_hidden_layers"], config["num_key_value_heads"], context, depth
        self.keys, self.values = np.zeros(shape, np.float32), np.zeros(shape, np.float32)
        self.context, self.end = context, config["eos_token_id"]

    def logits(self, token: int, position: int) -> np.ndarray:
        return np.asarray(self.step(token, position, self.keys, self.values))

    def generate(self, prompt: list[int]) -> Iterator[int]:
        """Always takes the likeliest token, until the text ends or the cache is full."""
        token = self.end
        for position in range(self.context):
            given = prompt[position] if position < len(prompt) else token
            token = int(self.logits(given, position).argmax())
            if position + 1 < len(prompt):
                continue
            if token == self.end:
                return
            yield token


def download(name: str) -> Path:
    from huggingface_hub import snapshot_download

    return Path(snapshot_download(name, allow_patterns=["*.json", "model.safetensors"]))


def main() -> None:
    from tokenizers import Tokenizer
    from tokenizers.decoders import DecodeStream

    parser = argparse.ArgumentParser(description="Generates text with a Llama.")
    parser.add_argument("question")
    parser.add_argument("--format", choices=FORMATS, default="bf16", help="of the weights")
    parser.add_argument("--model", default=MODEL, help="a folder, or a name on Hugging Face")
    parser.add_argument("--folder", type=Path, default=Path("build/decoder"), help="for its files")
    options = parser.parse_args()
    model = Path(options.model) if Path(options.model).is_dir() else download(options.model)
    decoder = Decoder(model, options.format, options.folder / Path(options.model).name)
    tokenizer = Tokenizer.from_file(str(model / "tokenizer.json"))
    stream = DecodeStream(skip_special_tokens=True)
    chat = f"<|im_start|>user\n{options.question}<|im_end|>\n<|im_start|>assistant\n"
    for token in decoder.generate(tokenizer.encode(chat).ids):
        print(stream.step(tokenizer, token) or "", end="", flush=True)
    print()


if __name__ == "__main__":
    main()
