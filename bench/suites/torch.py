"""PyTorch modules

Each goes through `torch.compile`, with Kernwright and with Inductor as it comes, on one thread, and
both are checked against eager mode. Inference is under `no_grad`. A first call has an empty cache,
in a process that has compiled before; Inductor's is kept from the run that filled build/inductor.
The whole models are those of the models' suite, through `torch.compile` and by way of ONNX.
"""

import copy
import json
import os
import statistics
import subprocess
import sys
import time
import timeit
from collections.abc import Callable, Iterator
from typing import Any

from bench.harness import BUILD, ROOT, Row, attempt, race, timed_row
from bench.models.files import FOLDER
from bench.models.zoo import MODELS

INDUCTOR = BUILD / "inductor"
os.environ.update(TORCHINDUCTOR_CACHE_DIR=str(INDUCTOR), TORCHINDUCTOR_COMPILE_THREADS="1")

import kernwright.torch  # noqa: E402
import numpy as np  # noqa: E402
import torch  # noqa: E402

from bench.torch_modules import CASES, Case  # noqa: E402

GROUP = "PyTorch modules"


def runner(case: Case, function: Any) -> Callable[[], Any]:
    if not case.training:
        return lambda: function(*case.inputs)
    parameters = list(case.module.parameters())
    with torch.no_grad():
        seed = torch.randn(case.module(*case.inputs).shape, generator=torch.Generator())
    return lambda: torch.autograd.grad(function(*case.inputs), parameters, seed)


def check(got: Any, want: Any) -> None:
    for ours, theirs in zip(*map(torch.utils._pytree.tree_leaves, (got, want)), strict=True):
        torch.testing.assert_close(ours, theirs, rtol=0, atol=1e-4 * float(theirs.abs().max()))


def first_call(case: Case, **settings: Any) -> tuple[Callable[[], Any], float]:
    run = runner(case, torch.compile(case.module, fullgraph=True, **settings))
    start = time.perf_counter()
    got = run()
    seconds = time.perf_counter() - start
    check(got, runner(case, case.module)())
    return run, seconds


def kept_first_call(name: str, seconds: float) -> float:
    path = INDUCTOR / "first-calls.json"
    kept: dict[str, float] = json.loads(path.read_text()) if path.exists() else {}
    kept.setdefault(name, seconds)
    path.write_text(json.dumps(kept))
    return kept[name]


def module_rows(name: str, speeds: list[float], firsts: list[tuple[float, float]]) -> Iterator[Row]:
    torch.manual_seed(0)
    torch._dynamo.reset()
    case = CASES[name]()
    case.module.train(case.training)
    with torch.set_grad_enabled(case.training):
        ours, our_first = first_call(case, backend="kernwright", options={"cache": False})
        # Inductor asks for writable pointers, which would count as updates of shared parameters.
        theirs, their_first = first_call(copy.deepcopy(case))
        times = race(ours, theirs, budget=0.3)
    speeds.append(times[1] / times[0])
    firsts.append((our_first, kept_first_call(name, their_first)))
    yield timed_row(name, times[0], "Inductor", times[1], goal=0.5, group=GROUP)


def summary_rows(speeds: list[float], firsts: list[tuple[float, float]]) -> Iterator[Row]:
    mean = statistics.geometric_mean
    yield Row(f"The geometric mean of {len(speeds)}", "", "Inductor", mean(speeds), goal=2)
    ours, theirs = map(mean, zip(*firsts, strict=True))
    yield timed_row("First call, geometric mean", ours, "Inductor", theirs, goal=1)
    ours, theirs = max(firsts, key=lambda pair: pair[0] / pair[1])
    yield timed_row("First call, at its worst", ours, "Inductor", theirs, goal=1)


def small_call_row(case: str, peer: str, x: Any, ours: Any, theirs: Any) -> Row:
    check(*(torch.from_dlpack(function(x)) for function in (ours, theirs)))
    timers = [timeit.Timer("f(x)", globals={"f": f, "x": x}) for f in (ours, theirs)]
    rounds = [[timer.timeit(500) / 500 for timer in timers] for _ in range(20)]
    best = [min(times) for times in zip(*rounds, strict=True)]
    return timed_row(case, best[0], peer, best[1], goal=1)


def small_call_rows() -> Iterator[Row]:
    """The first compile of each also brings in all that later ones need."""
    ours = torch.compile(lambda x: x * 2 + 1, backend=kernwright.torch.backend)
    theirs = torch.compile(lambda x: x * 2 + 1)
    yield small_call_row("A call on 16 floats", "Inductor", torch.ones(16), ours, theirs)


def small_jax_call_rows() -> Iterator[Row]:
    import jax

    functions = (jit(lambda x: x * 2 + 1) for jit in (kernwright.jax.jit, jax.jit))
    yield small_call_row("The same from JAX", "jax.jit", jax.numpy.ones(16), *functions)


def model_rows(name: str) -> Iterator[Row]:
    subprocess.run([sys.executable, "-m", "bench.models.files", name], cwd=ROOT, check=True)
    folder, entry = FOLDER / name, MODELS[name]
    arrays = [np.load(path) for path in sorted(folder.glob("in*.npy"))]
    source, weights = folder / "static.mlir", folder / "static.safetensors"
    other = kernwright.compile(source, weights=weights, threads=1).main_graph
    torch.manual_seed(0)
    torch._dynamo.reset()
    case = Case(entry.build().eval(), [torch.from_numpy(array) for array in arrays])
    with torch.no_grad():
        ours, _ = first_call(case, backend="kernwright")
        times = race(ours, lambda: other(*arrays))
    yield timed_row(entry.title, times[0], "by ONNX", times[1], 0.95, "Models by torch.compile")


def rows() -> Iterator[Row]:
    torch.set_num_threads(1)
    speeds: list[float] = []
    firsts: list[tuple[float, float]] = []
    return attempt(
        small_call_rows(),
        *(module_rows(name, speeds, firsts) for name in CASES),
        summary_rows(speeds, firsts),
        *(model_rows(name) for name in MODELS),
        small_jax_call_rows(),
    )
