"""Vulkan, on the default device

On a machine with no GPU that is Mesa's software device, so the kernels' times say little about a
GPU. A launch is `y += a * x` on 1,024 floats through the C API, beside the same with its device,
pipeline and buffers made anew, as MLIR's runner did; those times are minima. Calls are from Python,
straight to IREE's virtual machine for the peer, and are medians. IREE compiles the same files at
`O3` for its default Vulkan target. On the software device its runtime keeps two threads spinning
from the moment it starts, so Kernwright is timed before that. With few cores, those threads take a
large part of IREE's own times.
"""

import functools
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import iree.runtime as iree
import kernwright
import numpy as np

from bench.gpu import for_iree, one_op
from bench.harness import BUILD, ROOT, Row, attempt, built, duration, race, timed_row

SHAPES: dict[str, list[tuple[int, ...]]] = {
    "chain": [(1 << 20,)] * 2,
    "conv2d": [(1, 56, 56, 64), (3, 3, 64, 64)],
    "layernorm": [(512, 1024), (1024,), (1024,)],
    "matmul": [(512, 512)] * 2,
    "matmul500": [(500, 500)] * 2,
    "mlp": [(64, 784), (784, 256), (256,), (256, 10), (10,)],
    "softmax": [(512, 1024)],
    "stencil": [(512, 512)] * 2,
}


def launch_rows() -> Iterator[Row]:
    output = subprocess.check_output([built("vulkan_launch"), BUILD / "tests/saxpy.spv"])
    anew, waited, batched = map(float, output.split())
    yield timed_row("Launch, with its copies and its wait", waited, "all made anew", anew, goal=300)
    yield timed_row("Launch, one of 1,000 in a row", batched, "all made anew", anew, goal=300)


@functools.cache
def iree_device() -> Any:
    """It is kept for good, since IREE crashes if a buffer outlives its device."""
    return iree.get_driver("vulkan").create_default_device()


class Iree:
    """A function in IREE's runtime, with one result of f32."""

    def __init__(self, compiled: bytes, entry: str) -> None:
        self.device = iree_device()
        config = iree.Config(device=self.device)
        module = iree.VmModule.copy_buffer(config.vm_instance, compiled)
        self.context = iree.VmContext(config.vm_instance, [*config.default_vm_modules, module])
        self.function = module.lookup_function(entry)
        self.staging: Any = None

    def send(self, arrays: list[Any]) -> Any:
        inputs = iree.VmVariantList(len(arrays))
        for array in arrays:
            inputs.push_ref(iree.asdevicearray(self.device, array)._buffer_view)
        return inputs

    def call(self, inputs: Any) -> Any:
        results = iree.VmVariantList(1)
        self.context.invoke(self.function, inputs, results)
        return results.get_as_object(0, iree.HalBufferView)

    def fetch(self, view: Any) -> Any:
        """IREE's own `to_host` fails on the software device, which wants its memory aligned."""
        self.staging = self.staging or self.device.allocator.allocate_buffer(
            memory_type=int(iree.MemoryType.HOST_LOCAL | iree.MemoryType.DEVICE_VISIBLE),
            allowed_usage=int(iree.BufferUsage.TRANSFER_TARGET | iree.BufferUsage.MAPPING_SCOPED),
            allocation_size=view.get_buffer().byte_length(),
        )
        semaphore = self.device.create_semaphore(0)
        before, after = (iree.HalFence.create_at(semaphore, value) for value in (0, 1))
        self.device.queue_copy(view.get_buffer(), self.staging, before, after)
        after.wait()
        return self.staging.map().asarray(view.shape, np.dtype(np.float32))


@dataclass
class Call:
    """A function, as Kernwright has run it."""

    case: str
    source: str
    arrays: list[Any]
    resident: bool = True
    goal: float | None = None
    group: str = ""

    def __post_init__(self) -> None:
        module = kernwright.compile(self.source, device="vulkan")
        (self.entry,) = module
        function = module[self.entry]
        arguments = list(map(kernwright.to_device, self.arrays)) if self.resident else self.arrays
        self.result = function(*self.arrays)
        (self.seconds,) = race(lambda: function(*arguments), rounds=3)


def beside_iree(call: Call) -> Iterator[Row]:
    flags = ["--iree-hal-target-device=vulkan", "--iree-opt-level=O3"]
    command = [f"{sys.prefix}/bin/iree-compile", "-", *flags]
    source = for_iree(call.source).encode()
    done = subprocess.run(command, input=source, capture_output=True, check=False)
    if done.returncode:
        yield Row(call.case, duration(call.seconds), "IREE cannot compile it")
        return
    peer = Iree(done.stdout, call.entry)
    inputs = peer.send(call.arrays)
    np.testing.assert_allclose(call.result, peer.fetch(peer.call(inputs)), rtol=1e-3, atol=1e-3)

    def theirs() -> Any:
        return peer.call(inputs) if call.resident else peer.fetch(peer.call(peer.send(call.arrays)))

    yield timed_row(
        call.case, call.seconds, "IREE", race(theirs, rounds=1)[0], call.goal, call.group
    )


def rows() -> Iterator[Row]:
    (device,) = (device for device in kernwright.devices() if device.preferred)
    yield Row("Device", device.name)
    yield from launch_rows()

    random = np.random.default_rng(0)
    small = one_op(["1024"] * 2, "1024", "linalg.add")
    pair = list(random.random((2, 1024), np.float32))
    calls = [
        Call("Call on 1,024 floats, with its copies", small, pair, resident=False, goal=2),
        Call("Call on 1,024 floats that stay on the device", small, pair, goal=2),
    ]
    for name, shapes in SHAPES.items():
        arrays = [random.random(shape, np.float32) - 0.5 for shape in shapes]
        source = (ROOT / f"examples/{name}.mlir").read_text()
        calls.append(Call(name, source, arrays, group="Large kernels"))
    yield from attempt(*map(beside_iree, calls))
