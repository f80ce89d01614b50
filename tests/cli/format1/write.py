"""Writes stored.tar.xz. Run it in this folder, on x86-64, with the package of commit 454bcd7.

What a release wrote never changes, so this is a record. A new format gets a folder of its own.
"""

import io
import pickle
import subprocess
import tarfile
import tempfile
from pathlib import Path

import kernwright as kw
import numpy as np

BASELINE = "-mcpu=x86-64"


def modules():
    clang = ["clang-22", "-O1", "-fopenmp", "-S", "-emit-llvm", "-fno-ident", "threads.c", "-o-"]
    yield "cpu", "kernels.mlir", {}
    yield "vulkan", "kernels.mlir", {"device": "vulkan"}
    yield "runtime", "runtime.mlir", {}
    yield (
        "threads",
        subprocess.check_output(clang),
        {"entries": "total", "libraries": "libomp.so.5"},
    )


def values():
    """Whatever else the package returns."""
    function = kw.compile("kernels.mlir", entries="softmax", target=BASELINE).softmax
    x = np.ones((8, 300), np.float32)
    target = kw.target.Target("x86_64-linux-gnu -mcpu=skylake")
    simulator = kw.sim.Simulator(target)
    block = "imul %rax, %rax"
    return {
        "function": function,
        "target": target,
        "simulator": simulator,
        "analysis": simulator.analyze(block, timeline=True, bottlenecks=True, statistics=True),
        "batch": simulator.batch([block, "nonsense"]),
        "predictor": kw.blocks.Predictor(target),
        "prediction": kw.predict(block, target),
        "measurement": kw.measure(block),
        "timing": kw.bench(function, x, seconds=0.01),
        "profile": kw.profile(function, x, seconds=0.05),
        "report": kw.explain(function, x, seconds=0.05).reports[0],
        "optimized": kw.optimize("define void @f() { ret void }"),
        "devices": kw.devices(),
        "usage": kw.device.usage(),
    }


def files(scratch):
    for name, source, options in modules():
        library = scratch / f"lib{name}.so"
        kw.export(source, library, target=BASELINE, **options)
        yield library.name, library.read_bytes()
        yield f"{name}.pickle", pickle.dumps(kw.compile(source, target=BASELINE, **options))
    yield "libcpu.h", (scratch / "libcpu.h").read_bytes()
    newer = kw.compile("runtime.mlir", entries="count", target="-mcpu=x86-64-v3", check=True)
    yield "avx2.pickle", pickle.dumps(newer)
    yield "values.pickle", pickle.dumps(values())


with tempfile.TemporaryDirectory() as folder, tarfile.open("stored.tar.xz", "w:xz") as archive:
    for name, content in files(Path(folder)):
        member = tarfile.TarInfo(name)
        member.size = len(content)
        archive.addfile(member, io.BytesIO(content))
