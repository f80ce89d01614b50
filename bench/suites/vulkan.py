"""Vulkan, on the default device

On a machine with no GPU that is Mesa's software device. Its times say little about a GPU, so there
the arrays are small, kernels have no goals, and the kernel suite and the models are left out. A
launch is `y += a * x` on 1,024 floats through the C API, beside the same with its device, pipeline
and buffers made anew, as MLIR's runner did; those times are minima. Shares of a copy and of cuBLAS
are by the device's own timestamps, and the copy is the faster of ours and CUDA's. Calls are from
Python, with their arrays on the device, straight to IREE's virtual machine for the peer, and are
medians. IREE compiles the same files at `O3`. On the software device its runtime keeps two threads
spinning from the moment it starts, so Kernwright is timed before that. With few cores, those
threads take a large part of IREE's own times. Every result is held to the CPU's or to PyTorch's.
"""

import argparse
import dataclasses
import operator
import os
import re
import subprocess
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import kernwright
import numpy as np

from bench import page
from bench.harness import BUILD, Row, attempt, built, duration, race, timed_row
from bench.vulkan import cases, peers

RESIDENT_CALL = 30e-6
SECONDS = 0.3


def assert_close(got: Any, want: Any, tolerance: float) -> None:
    got, want = np.asarray(got, np.float32), np.asarray(want, np.float32)
    error = np.abs(got.reshape(want.shape) - want).max() / np.abs(want).max()
    if not error <= tolerance:
        raise AssertionError(f"a result is wrong by {error:.1e} of its scale")


def outcome(function: Callable[..., Any], arguments: list[Any]) -> Any:
    """A function with no result writes its last argument."""
    result = function(*arguments)
    return np.array(arguments[-1] if result is None else result)


class Run:
    """A case, compiled for the device and checked."""

    def __init__(self, case: cases.Case) -> None:
        self.case, self.source, self.arrays = case, case.source(), case.arguments()
        module = kernwright.compile(self.source, device="vulkan")
        (self.entry,) = module
        self.function = module[self.entry]
        self.kept = list(map(kernwright.to_device, self.arrays))
        self.result = outcome(self.function, self.kept)
        if case.expected:
            want = case.expected()
        else:
            want = outcome(kernwright.compile(self.source)[self.entry], self.arrays)
        assert_close(self.result, want, case.tolerance)

    def device_seconds(self) -> float:
        return kernwright.bench(self.function, *self.kept, seconds=SECONDS).device_seconds

    def bytes_moved(self) -> int:
        return sum(array.nbytes for array in [*self.arrays, self.result])


@dataclasses.dataclass
class Call:
    """A run that Kernwright has timed, and IREE has yet to."""

    run: Run
    goal: float | None
    group: str = ""
    resident: bool = True

    def __post_init__(self) -> None:
        arguments = self.run.kept if self.resident else self.run.arrays
        (self.seconds,) = race(lambda: self.run.function(*arguments), budget=SECONDS, rounds=3)


class Suite:
    """`only` is a pattern for the names of the cases to measure, even on the software device."""

    def __init__(self, only: str | None) -> None:
        (self.device,) = (device for device in kernwright.devices() if device.preferred)
        self.is_gpu, self.only = self.device.kind != "software", only
        self.calls: list[Call] = []

    def goal(self, ratio: float) -> float | None:
        return ratio if self.is_gpu else None

    def chosen(self, every: Iterable[cases.Case]) -> list[cases.Case]:
        return [case for case in every if re.search(self.only or "", case.name)]

    def launches(self) -> Iterator[Row]:
        output = subprocess.check_output([built("vulkan_launch"), BUILD / "tests/saxpy.spv"])
        anew, waited, batched = map(float, output.split())
        for how, seconds in (
            ("with its copies and its wait", waited),
            ("one of 1,000 in a row", batched),
        ):
            yield timed_row(f"Launch, {how}", seconds, "all made anew", anew, goal=300)

    def small_calls(self) -> Iterator[Row]:
        for case in self.chosen([cases.small_sum("Call on 1,024 floats, with its copies")]):
            self.calls.append(Call(Run(case), 2, resident=False))
        for case in self.chosen([cases.small_sum("Call on 1,024 floats that stay on the device")]):
            self.calls.append(Call(run := Run(case), 2))
            seconds = kernwright.bench(run.function, *run.kept, seconds=SECONDS).median_seconds
            yield timed_row(
                "A resident call, from C", seconds, "allowed", RESIDENT_CALL, self.goal(1)
            )

    def bandwidth(self) -> Iterator[Row]:
        side = 512
        while (
            self.is_gpu
            and side < 8192
            and 16 * side**2 <= min(self.device.max_array, self.device.memory / 16)
        ):
            side *= 2
        if not (streams := self.chosen(cases.streams(side))):
            return
        copy = Run(cases.copy(side))
        theirs = peers.cuda_seconds(self.device, lambda x: x.clone(), copy.arrays)
        best = copy.bytes_moved() / min(copy.device_seconds(), theirs or np.inf)

        def share(case: cases.Case) -> Iterator[Row]:
            run = Run(case)
            rate = run.bytes_moved() / run.device_seconds()
            ours, peer = f"{rate / 1e9:.4g} GB/s", f"a copy {best / 1e9:.4g} GB/s"
            yield Row(f"Bandwidth: {case.name}", ours, peer, rate / best, self.goal(0.85))

        yield from attempt(*map(share, streams))

    def product(self, element: str, goal: float) -> Iterator[Row]:
        side = 4096 if self.is_gpu else 256
        for run in map(Run, self.chosen([cases.product(side, element)])):
            ours = run.device_seconds()
            theirs = peers.cuda_seconds(self.device, operator.matmul, run.arrays)
            rates = [f"{2 * side**3 / each / 1e12:.3g} TFLOP/s" for each in (ours, theirs) if each]
            if theirs:
                yield Row(run.case.name, rates[0], f"cuBLAS {rates[1]}", theirs / ours, goal)
            else:
                yield Row(run.case.name, rates[0], "no cuBLAS here")

    def time(self, every: Iterable[cases.Case], group: str) -> Iterator[Row]:
        """Only failures have rows yet."""
        for case in self.chosen(every):
            try:
                self.calls.append(Call(Run(case), self.goal(2), group))
            except Exception as error:
                yield Row.failure(f"{case.name}: {error}")

    def beside_iree(self) -> Iterator[Row]:
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            modules = list(
                pool.map(
                    lambda call: peers.compile_for_iree(call.run.source, self.device), self.calls
                )
            )
        for call, module in zip(self.calls, modules, strict=True):
            name, ours = call.run.case.name, duration(call.seconds)
            if not module:
                yield Row(name, ours, "IREE cannot compile it")
                continue
            try:
                theirs = iree_seconds(call, peers.Iree(module.read_bytes(), call.run.entry))
            except AssertionError:
                yield Row(name, ours, "IREE's result is wrong")
            except Exception:
                yield Row(name, ours, "IREE cannot run it")
            else:
                yield timed_row(name, call.seconds, "IREE", theirs, call.goal, call.group)


def iree_seconds(call: Call, peer: peers.Iree) -> float:
    run = call.run
    inputs = peer.send(run.arrays)
    assert_close(peer.fetch(peer.call(inputs), run.result.dtype), run.result, 1e-3)

    def theirs() -> Any:
        if call.resident:
            return peer.call(inputs)
        return peer.fetch(peer.call(peer.send(run.arrays)), run.result.dtype)

    return race(theirs, budget=SECONDS, rounds=1)[0]


def rows(only: str | None = None) -> Iterator[Row]:
    suite = Suite(only)
    yield Row("Device", suite.device.name)
    parts = [] if only else [suite.launches()]
    parts += [suite.small_calls(), suite.bandwidth()]
    parts += [suite.product("f32", 0.7), suite.product("f16", 0.5)]
    parts.append(suite.time(cases.examples(), "Large kernels"))
    if suite.is_gpu or only:
        parts.append(suite.time(cases.kernel_suite(), "The kernel suite"))
        parts.append(suite.time(map(cases.model, cases.MODELS), "Models"))
    yield from attempt(*parts, suite.beside_iree())


def main() -> None:
    parser = argparse.ArgumentParser(
        "python -m bench.suites.vulkan", description="Prints some rows, and records none."
    )
    parser.add_argument("only", nargs="?", metavar="PATTERN", help="of the cases' names")
    for row in rows(parser.parse_args().only):
        print(page.table_line(row, f", missed {row.goal:g}x" if row.missed else ""), flush=True)


if __name__ == "__main__":
    main()
