"""Runs one model with one engine, and prints what it measured as JSON. The suite gives each such
run a process, so that no engine has another's memory, warm caches or spinning threads."""

import argparse
import importlib
import json
import re
import statistics
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from bench.harness import BUILD

Call = Callable[[list[Any]], Any]


@dataclass(frozen=True)
class Measures:
    first: float  # seconds from the file to the first result, once the engine is imported
    steady: float  # median seconds of a call
    error: float  # the largest difference from PyTorch's result, over that result's largest value
    megabytes: float  # the most that the process had resident


def load_kernwright(engine: Any, stem: Path, options: argparse.Namespace) -> Call:
    settings = {} if options.precision == "f32" else {"precision": options.precision}
    if stem.with_suffix(".safetensors").exists():
        settings["weights"] = stem.with_suffix(".safetensors")
    module = engine.compile(stem.with_suffix(".mlir"), threads=options.threads, **settings)
    return lambda inputs: module.main_graph(*inputs)


def load_onnxruntime(engine: Any, stem: Path, options: argparse.Namespace) -> Call:
    settings = engine.SessionOptions()
    settings.graph_optimization_level = engine.GraphOptimizationLevel.ORT_ENABLE_ALL
    settings.intra_op_num_threads = options.threads
    settings.inter_op_num_threads = 1
    session = engine.InferenceSession(stem.with_suffix(".onnx"), settings, ["CPUExecutionProvider"])
    names = [value.name for value in session.get_inputs()]
    return lambda inputs: session.run(None, dict(zip(names, inputs, strict=True)))[0]


def load_openvino(engine: Any, stem: Path, options: argparse.Namespace) -> Call:
    settings = {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_PRECISION_HINT": options.precision,
        "INFERENCE_NUM_THREADS": options.threads,
        "ENABLE_HYPER_THREADING": True,  # or a virtual machine's two cores may count as one
    }
    model = engine.Core().compile_model(stem.with_suffix(".onnx"), "CPU", settings)
    request = model.create_infer_request()
    return lambda inputs: request.infer(inputs, share_inputs=True, share_outputs=True)[0]


LOADERS = {
    "kernwright": load_kernwright,
    "onnxruntime": load_onnxruntime,
    "openvino": load_openvino,
}


def measure(options: argparse.Namespace) -> Measures:
    folder = BUILD / "models" / options.model
    inputs = [np.load(path) for path in sorted(folder.glob("in*.npy"))]
    engine = importlib.import_module(options.engine)
    start = time.perf_counter()
    call = LOADERS[options.engine](engine, folder / options.form, options)
    call(inputs)
    first = time.perf_counter() - start

    times: list[float] = []
    while len(times) < 2 or sum(times) < options.seconds:
        start = time.perf_counter()
        call(inputs)
        times.append(time.perf_counter() - start)
    peak = re.findall(r"VmHWM:\s*(\d+) kB", Path("/proc/self/status").read_text())[0]
    expected = np.load(folder / "expected.npy")
    error = np.abs(call(inputs).reshape(expected.shape) - expected).max() / np.abs(expected).max()
    return Measures(first, statistics.median(times), float(error), int(peak) * 1024 / 1e6)


def main() -> None:
    parser = argparse.ArgumentParser("python -m bench.models.runner", description=__doc__)
    parser.add_argument("engine", choices=LOADERS)
    parser.add_argument("model", help="a folder of build/models")
    parser.add_argument("--form", choices=["static", "static-whole", "dynamic"], default="static")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--precision", choices=["f32", "bf16"], default="f32")
    parser.add_argument("--seconds", type=float, default=0.5, help="of calls after the first")
    print(json.dumps(asdict(measure(parser.parse_args()))))


if __name__ == "__main__":
    main()
