"""The programs of the Vulkan suite, each with its arguments and a way to check its result."""

import re
import subprocess
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from bench.harness import ROOT
from bench.kernels.catalog import draw_cases
from bench.models.files import FOLDER

EXAMPLES: dict[str, list[tuple[int, ...]]] = {
    "chain": [(1 << 20,)] * 2,
    "conv2d": [(1, 56, 56, 64), (3, 3, 64, 64)],
    "layernorm": [(512, 1024), (1024,), (1024,)],
    "matmul": [(512, 512)] * 2,
    "matmul500": [(500, 500)] * 2,
    "mlp": [(64, 784), (784, 256), (256,), (256, 10), (10,)],
    "softmax": [(512, 1024)],
    "stencil": [(512, 512)] * 2,
}
MODELS = ["resnet18", "mobilenet", "minilm", "distilgpt2"]


@dataclass(frozen=True)
class Case:
    """Its result is held to `expected`, or else to what the CPU gives."""

    name: str
    source: Callable[[], str]
    arguments: Callable[[], list[Any]]
    expected: Callable[[], Any] | None = field(default=None, kw_only=True)
    tolerance: float = field(default=1e-4, kw_only=True)  # of the result's largest element


def of_shapes(name: str, source: str, *shapes: tuple[int, ...], dtype: str = "f4") -> Case:
    def arguments() -> list[Any]:
        random = np.random.default_rng(0)
        return [(random.random(shape, np.float32) - 0.5).astype(dtype) for shape in shapes]

    return Case(name, lambda: source, arguments, tolerance=2e-3 if dtype == "f2" else 1e-4)


def example(name: str, **changes: str) -> str:
    """An example, with other sizes. Each keyword is `_` and the text that it replaces."""
    text = (ROOT / f"examples/{name}.mlir").read_text()
    return re.sub("|".join(old[1:] for old in changes) or "$^", lambda m: changes["_" + m[0]], text)


def one_op(op: str, count: int, shape: str, after: str = "", element: str = "f32") -> str:
    """A function of one linalg operation on so many arrays of a shape, onto zeros of that shape."""
    array = f"tensor<{shape}x{element}>"
    parameters = ", ".join(f"%a{i}: {array}" for i in range(count))
    operands = ", ".join(f"%a{i}" for i in range(count))
    return f"""func.func @main({parameters}) -> {array} {{
      %zero = arith.constant 0.0 : {element}
      %e = tensor.empty() : {array}
      %z = linalg.fill ins(%zero : {element}) outs(%e : {array}) -> {array}
      %r = {op} ins({operands} : {", ".join([array] * count)}) outs(%z : {array})
           {after or "-> " + array}
      return %r : {array}
    }}"""


def small_sum(name: str) -> Case:
    return of_shapes(name, one_op("linalg.add", 2, "1024"), (1024,), (1024,))


def copy(side: int) -> Case:
    """A negation, which no compiler can hand to a copy engine or leave out."""
    return of_shapes("copy", one_op("linalg.negf", 1, f"{side}x{side}"), (side, side))


def streams(side: int) -> Iterator[Case]:
    """Kernels that memory bounds, on arrays of `side` squared elements."""
    n, square, both = side * side, f"{side}x{side}", (side, side)
    yield of_shapes("add", one_op("linalg.add", 2, square), both, both)
    yield of_shapes("chain", example("chain"), (n,), (n,))
    yield of_shapes(
        "transpose", one_op("linalg.transpose", 1, square, "permutation = [1, 0]"), both
    )
    for width in (128, 1024, 4096):
        sizes = {"_512": str(n // width), "_1024": str(width), "_0.0009765625": f"{1 / width:.12f}"}
        rows, row = (n // width, width), (width,)
        yield of_shapes(f"softmax of {width}", example("softmax", **sizes), rows)
        yield of_shapes(f"layernorm of {width}", example("layernorm", **sizes), rows, row, row)


def product(side: int, element: str) -> Case:
    source = one_op("linalg.matmul", 2, f"{side}x{side}", element=element)
    dtype = {"f32": "f4", "f16": "f2"}[element]
    return of_shapes(f"{element} matmul at {side}", source, *[(side, side)] * 2, dtype=dtype)


def examples() -> Iterator[Case]:
    for name, shapes in EXAMPLES.items():
        yield of_shapes(name, example(name), *shapes)


def kernel_suite() -> Iterator[Case]:
    """The large cases of the CPU's suite."""
    for case in draw_cases(0):
        if case.large:
            name = f"{case.name} {'x'.join(map(str, case.sizes))}"
            yield Case(name, partial(str, case.source), case.arguments, tolerance=1e-3)


def model(name: str) -> Case:
    """With its weights in the source, which both engines can take."""
    folder = FOLDER / name

    def source() -> str:
        command = [sys.executable, "-m", "bench.models.files", name]
        if not (folder / "static-whole.mlir").exists():
            subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.DEVNULL)
        return (folder / "static-whole.mlir").read_text()

    def arguments() -> list[Any]:
        return [np.load(path) for path in sorted(folder.glob("in*.npy"))]

    return Case(name, source, arguments, expected=lambda: np.load(folder / "expected.npy"))
