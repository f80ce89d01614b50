"""Fetches, exports and converts the named models, or all of them, into build/models.

Each model has a folder with its `in0.npy`, ... and PyTorch's `expected.npy`, and with these for its
`static` shapes and, if it has them, its `dynamic` ones:

    static.onnx                        for the peers
    static.mlir, static.safetensors    with the weights beside the source
    static-whole.mlir                  with the weights in the source; not made for `dynamic`
"""

import subprocess
import sys
from pathlib import Path

import numpy as np

from bench.harness import BUILD, Word
from bench.models.zoo import MODELS

FOLDER = BUILD / "models"
PIPELINE = (
    "builtin.module(torch-onnx-to-torch-backend-pipeline,"
    "torch-backend-to-linalg-on-tensors-backend-pipeline)"
)


def export(name: str, folder: Path) -> None:
    import torch

    entry = MODELS[name]
    torch.manual_seed(0)
    model = entry.build().eval()
    inputs = tuple(torch.from_numpy(array) for array in entry.inputs(np.random.default_rng(0)))
    for number, tensor in enumerate(inputs):
        np.save(folder / f"in{number}.npy", tensor.numpy())
    torch.onnx.export(model, inputs, folder / "static.onnx", external_data=False, verbose=False)
    if entry.dynamic:
        # PyTorch takes an example's size of 1 to be fixed.
        examples = tuple(torch.cat([x, x]) for x in inputs) if 0 in entry.dynamic else inputs
        torch.onnx.export(
            model,
            examples,
            folder / "dynamic.onnx",
            dynamic_shapes=[dict(entry.dynamic) for _ in inputs],
            external_data=False,
            verbose=False,
        )
    with torch.no_grad():
        np.save(folder / "expected.npy", model(*inputs).numpy())


def convert_whole(model: Path, output: Path) -> None:
    """By the commands of docs/models.md."""
    tools, imported = Path(sys.executable).parent, output.with_suffix(".torch")
    subprocess.run([tools / "iree-import-onnx", model, "-o", imported], check=True)
    lower: list[Word] = [tools / "iree-opt", imported, f"--pass-pipeline={PIPELINE}", "-o", output]
    subprocess.run(lower, check=True)
    imported.unlink()


def prepare(name: str) -> Path:
    """The model's folder, once it lacks nothing."""
    from kernwright.onnx import convert

    folder = FOLDER / name
    folder.mkdir(parents=True, exist_ok=True)
    if not (folder / "expected.npy").exists():
        export(name, folder)
    for model in folder.glob("*.onnx"):
        if not model.with_suffix(".safetensors").exists():
            convert(model, model.with_suffix(".mlir"))
    if not (folder / "static-whole.mlir").exists():
        convert_whole(folder / "static.onnx", folder / "static-whole.mlir")
    return folder


if __name__ == "__main__":
    for name in sys.argv[1:] or MODELS:
        print(prepare(name), flush=True)
