"""Finding a Vulkan device, and reaching it from threads, processes and other runners."""

import ctypes
import json
import os
import threading
from pathlib import Path

import kernwright as kw
import numpy as np
import pytest
from conftest import BUILD, INPUTS, LLVM, ROOT, kernwright, run
from kernwright.errors import LimitError, UnsupportedError
from vulkan_checks import (  # noqa: F401
    LIBRARY,
    SUITE_CACHE,
    assert_close,
    launching,
    on_device,
    random_array,
    validated,
)

CHAIN = ROOT / "examples/chain.mlir"


def test_the_suite_runs_under_the_validation_layer():
    is_loaded = "libVkLayer_khronos_validation" in Path("/proc/self/maps").read_text()
    assert is_loaded or not SUITE_CACHE


def test_calls_from_many_threads():
    chain, inputs = on_device(CHAIN).chain, [random_array(5000 + i, seed=i) for i in range(4)]
    wanted, right = [chain(x, x) for x in inputs], []

    def work(x, want):
        right.append(all(np.array_equal(chain(x, x), want) for _ in range(20)))

    threads = [
        threading.Thread(target=work, args=pair) for pair in zip(inputs, wanted, strict=True)
    ]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert right == [True] * 4


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_gets_an_error():
    chain, x = on_device(CHAIN).chain, random_array(10)
    chain(x, x)
    if not (child := os.fork()):
        try:
            chain(x, x)
        except UnsupportedError as error:
            os._exit("fork" not in str(error))
        finally:
            os._exit(1)
    assert os.waitpid(child, 0)[1] == 0


def test_beside_another_llvm():
    ctypes.CDLL(str(LLVM / "lib/libLLVM.so"), ctypes.RTLD_GLOBAL)
    x = random_array(1000)
    assert_close(on_device(CHAIN).chain(x, x), kw.compile(CHAIN).chain(x, x))


def test_devices_and_their_names():
    devices = json.loads(kernwright("devices", "--json").stdout)
    (default,) = (device for device in devices if device["preferred"])
    assert default["kind"] == "discrete" or all(device["kind"] != "discrete" for device in devices)
    lines = kernwright("devices").stdout.splitlines()
    assert [line.split()[0] for line in lines] == [f"vulkan:{i}" for i in range(len(devices))]

    def complaint(device, status):
        return kernwright(
            "run", INPUTS / "vk_scalar_arg.mlir", "--device", device, status=status
        ).stderr

    assert complaint(default["device"], 0) == ""
    assert "there is no device vulkan:99" in complaint("vulkan:99", 1)
    assert "needs a GPU (--device vulkan)" in complaint("cpu", 1)
    for name in ("cuda", "vulkan:", "vulkan:x", "vulkan0", "vulkan:1x"):
        assert "say cpu, vulkan or vulkan:N" in complaint(name, 2)


def test_no_cache_keeps_what_the_driver_compiles_off_the_disk(monkeypatch):
    monkeypatch.setenv("KERNWRIGHT_CACHE", "cache")
    kernwright("run", INPUTS / "vk_scalar_arg.mlir", "--device=vulkan", "--no-cache")
    assert not list(Path("cache").rglob("*"))


def test_with_no_driver(monkeypatch):
    monkeypatch.setenv("VK_DRIVER_FILES", "none.json")
    for command in (["devices"], ["run", INPUTS / "vk_scalar_arg.mlir", "--device=vulkan"]):
        assert "mesa-vulkan-drivers" in kernwright(*command, status=1).stderr


def test_with_no_runtime():
    for part in ("bin/kernwright", "lib/libkernwright.so.0"):
        run("install", "-D", BUILD / part, part)
    Path("libexec").symlink_to(BUILD / "libexec")
    done = run("bin/kernwright", "run", INPUTS / "vk_scalar_arg.mlir", "--device=vulkan", status=1)
    assert "install libvulkan-dev" in done.stderr


def test_an_array_over_the_devices_limit():
    limit = max(
        device["max_array"] for device in json.loads(kernwright("devices", "--json").stdout)
    )
    source = launching("%m: memref<?xf32>, %x: f32", "memref.store %x, %m[%t] : memref<?xf32>")
    with pytest.raises(LimitError, match="bytes is over the limit of"):
        on_device(source).f(np.empty(limit // 4 + 1, "f4"), 1.0)


def test_the_example_launches_its_own_spirv():
    done = run(BUILD / "tests/own_spirv", BUILD / "tests/saxpy.spv")
    assert done.stdout.startswith("y[999] = 5994 on ")
    assert len(done.stdout.splitlines()) == 1


def lowered_by_mlir(threads):
    """A program that calls mgpu*, with a constant input, through upstream's passes alone."""
    source = (INPUTS / "vk_upstream.mlir").read_text().replace("THREADS", threads)
    opt = LLVM / "bin/mlir-opt"
    passes = ["--test-convert-to-spirv=convert-gpu-modules=true nest-in-gpu-module=true"]
    source = run(opt, *passes, input=source).stdout
    pipeline = """builtin.module(
        spirv-attach-target{ver=v1.0 caps=Shader exts=SPV_KHR_storage_buffer_storage_class},
        gpu.module(spirv.module(spirv-lower-abi-attrs, spirv-update-vce)), gpu-module-to-binary,
        func.func(llvm-request-c-wrappers), finalize-memref-to-llvm,
        gpu-to-llvm{use-bare-pointers-for-kernels intersperse-sizes-for-kernels},
        reconcile-unrealized-casts)"""
    Path("lowered.mlir").write_text(run(opt, f"--pass-pipeline={pipeline}", input=source).stdout)
    return "lowered.mlir"


@pytest.mark.parametrize("runner", ["mlir-runner", "kernwright"])
def test_programs_that_mlir_has_lowered(runner):
    stock = [LLVM / "bin/mlir-runner", f"-shared-libs={LIBRARY}"]
    command = (
        stock if runner == "mlir-runner" else [BUILD / "bin/kernwright", "run", "--device=vulkan"]
    )
    done = run(*command, lowered_by_mlir("%c4"))
    assert (done.stdout, done.stderr) == ("1.800000e+01\n", "")
    done = run(*command, lowered_by_mlir("%c1"), status=1)
    assert "compiled for workgroups of 4x1x1, but is launched with 1x1x1" in done.stderr


def test_a_lowered_program_keeps_the_device_of_its_own_module():
    source = lowered_by_mlir("%c4")
    absent, default = kw.compile(source, device="vulkan:99"), kw.compile(source)
    default.main()
    with pytest.raises(kw.Error, match="no device vulkan:99"):
        absent.main()
