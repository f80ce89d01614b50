"""The cost of bounds checks and of stopping.

Each case runs with its checks and under a timeout, against the same source with `unchecked` and no
timeout, on one thread. The cases are the large kernels of the suite against IREE, and the loop
nests in `bench/nests`. With dynamic shapes, every size and loop bound from 16 up is an argument's.
Times are the least of alternating bursts. The goals allow 3% in the mean, and 25% in any case."""

import functools
import re
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from statistics import geometric_mean
from typing import Any

import kernwright
import numpy as np

from bench.harness import ROOT, Row, duration, timed_row
from bench.kernels.catalog import draw_cases
from bench.kernels.rivals import best_times

SMALLEST_DYNAMIC = 16
DTYPES = {"i8": "i1", "i32": "i4", "f32": "f4", "f64": "f8"}
TABLES = {"embedding": 1, "lookup": 1, "spmv": 4}  # the argument that a nest's integers index


@dataclass(frozen=True)
class Case:
    name: str
    entry: str
    source: str
    arguments: list[Any]


def kernels() -> list[Case]:
    return [Case(c.name, "main", c.source, c.arguments()) for c in draw_cases(0) if c.large]


def nest_arguments(name: str, source: str) -> list[Any]:
    rng = np.random.default_rng(0)
    types = [
        (tuple(map(int, sizes.split("x"))), DTYPES[element])
        for sizes, element in re.findall(r"memref<([\dx]+)x(\w+)>", source.partition("\n")[0])
    ]
    limit = types[TABLES[name]][0][0] if name in TABLES else 256
    arrays = [
        (rng.integers(0, limit, shape) if dtype[0] == "i" else rng.random(shape)).astype(dtype)
        for shape, dtype in types
    ]
    if name == "spmv":
        arrays[1][:] = np.linspace(0, len(arrays[2]), len(arrays[1]))
    return arrays


def nests() -> list[Case]:
    sources = {path.stem: path.read_text() for path in sorted(ROOT.glob("bench/nests/*.mlir"))}
    return [Case(name, name, text, nest_arguments(name, text)) for name, text in sources.items()]


def with_dynamic_shapes(case: Case) -> Case:
    """Each size that an operation needs as a value becomes one more argument."""
    needed: dict[str, int] = {}

    def is_dynamic(size: str) -> bool:
        return int(size) >= SMALLEST_DYNAMIC

    def value(size: str) -> str:
        needed[f"%size{size}"] = int(size)
        return f"%size{size}"

    def empty(match: re.Match[str]) -> str:
        sizes = filter(is_dynamic, re.findall(r"(\d+)x", match[1]))
        return f"tensor.empty({', '.join(map(value, sizes))}){match[1]}"

    text = re.sub(r"tensor\.empty\(\)( : \S+)", empty, case.source)
    text = re.sub(r"(?<= to )\d+", lambda m: value(m[0]) if is_dynamic(m[0]) else m[0], text)
    text = re.sub(r"(?<=[<x])\d+(?=x)", lambda m: "?" if is_dynamic(m[0]) else m[0], text)
    text = text.replace(")", "".join(f", {name}: index" for name in needed) + ")", 1)
    return replace(case, source=text, arguments=[*case.arguments, *needed.values()])


def measure(case: Case) -> tuple[dict[str, float], dict[str, float]]:
    """The seconds to compile and to run, each "safe" and "unchecked"."""
    compiling, calls = {}, {}
    for name, timeout in ("safe", 60), ("unchecked", None):
        start = time.perf_counter()
        module = kernwright.compile(case.source, threads=1, unchecked=not timeout, cache=False)
        compiling[name] = time.perf_counter() - start
        calls[name] = functools.partial(
            getattr(module, case.entry), *case.arguments, timeout=timeout
        )
    return compiling, best_times(calls, rounds=12)


def rows() -> Iterator[Row]:
    for kind, static in ("Kernels", kernels()), ("Loop nests", nests()):
        for shapes, cases in ("static", static), ("dynamic", map(with_dynamic_shapes, static)):
            ratios, compiles = [], []
            for case in cases:
                compiling, running = measure(case)
                compiles.append(compiling)
                ratios.append(running["unchecked"] / running["safe"])
                name = f"{case.name}, {shapes}"
                yield timed_row(
                    name, running["safe"], "unchecked", running["unchecked"], 0.8, "Each case"
                )
            group = f"{kind}, {shapes} shapes"
            yield Row(f"{group}, geometric mean", "", "unchecked", geometric_mean(ratios), 0.971)
            safe, unchecked = (geometric_mean(c[key] for c in compiles) for key in compiles[0])
            peer = f"unchecked {duration(unchecked)}"
            yield Row(f"{group}, compile time", duration(safe), peer, unchecked / safe)
