"""IREE on Vulkan, and through PyTorch the CUDA of an NVIDIA GPU."""

import functools
import hashlib
import importlib.metadata
import os
import re
import statistics
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import iree.runtime as iree
from kernwright.device import Device

from bench.harness import BUILD

COMPILED = BUILD / "bench/iree"
COMPILE_SECONDS = 150

# IREE's default target has neither f16 nor matrices. The first pattern that is in the name counts.
IREE_TARGETS = {"NVIDIA": "ampere", "RX [79]|NAVI3|GFX1[12]": "rdna3", "AMD|RADV": "rdna2"}


def compile_for_iree(source: str, device: Device) -> Path | None:
    """The module, which is kept from run to run; None if IREE fails or takes too long."""
    flags = ["--iree-hal-target-device=vulkan", "--iree-opt-level=O3"]
    known = [target for pattern, target in IREE_TARGETS.items() if re.search(pattern, device.name)]
    if target := os.environ.get("KW_BENCH_IREE_TARGET", "".join(known[:1])):
        flags.append(f"--iree-vulkan-target={target}")
    key = repr([flags, importlib.metadata.version("iree-base-compiler")]) + source
    module = COMPILED / f"{hashlib.sha256(key.encode()).hexdigest()[:16]}.vmfb"
    if not module.exists():
        # IREE's MLIR no longer has the named elementwise operations.
        if re.search(r"linalg\.(add|mul|max)\b", source):
            generalize = ["mlir-opt-22", "--linalg-generalize-named-ops"]
            source = subprocess.check_output(generalize, input=source, text=True)
        command = ["timeout", str(COMPILE_SECONDS), f"{sys.prefix}/bin/iree-compile", "-", *flags]
        done = subprocess.run(command, input=source.encode(), capture_output=True, check=False)
        COMPILED.mkdir(parents=True, exist_ok=True)
        module.write_bytes(b"" if done.returncode else done.stdout)
    return module if module.stat().st_size else None


@functools.cache
def iree_device() -> Any:
    """It is kept for good, since IREE crashes if a buffer outlives its device."""
    return iree.get_driver("vulkan").create_default_device()


class Iree:
    """A function in IREE's runtime, with one result."""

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

    def fetch(self, view: Any, dtype: Any) -> Any:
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
        return self.staging.map().asarray(view.shape, dtype)


@functools.cache
def torch_on(device: Device) -> Any:
    """PyTorch, if it has CUDA on the same GPU."""
    if "NVIDIA" not in device.name:
        return None
    import torch

    torch.backends.cuda.matmul.allow_tf32 = False
    torch.backends.cuda.matmul.allow_fp16_reduced_precision_reduction = False
    return (
        torch if torch.cuda.is_available() and torch.cuda.get_device_name() in device.name else None
    )


def cuda_seconds(device: Device, work: Callable[..., Any], arrays: list[Any]) -> float | None:
    """On the device, for `work` on tensors that hold the arrays."""
    if not (torch := torch_on(device)):
        return None
    tensors, times = [torch.from_numpy(array).cuda() for array in arrays], []
    for _ in range(30):
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        work(*tensors)  # keeps the device busy while the start is queued
        start.record()
        work(*tensors)
        end.record()
        end.synchronize()
        times.append(start.elapsed_time(end) / 1e3)
    return float(statistics.median(times))
