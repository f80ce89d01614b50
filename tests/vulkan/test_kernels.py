"""Every kernel that the suite has compiled, through spirv-val and AMD's compiler."""

import hashlib
import os
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

sys.path.append(str(Path(__file__).parents[1] / "cli"))
from conftest import BUILD, run
from vulkan_checks import SUITE_CACHE, kernels_in

SPIRV_1_6 = b"\x00\x06\x01\x00"

# No device could hold the first, and Mesa 22 lacks the second.
REFUSALS = r"needs 4000000 bytes of workgroup memory|CooperativeMatrix"


@pytest.fixture(scope="module")
def kernels(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kernels")
    for built in Path(SUITE_CACHE).rglob("*.so"):
        for kernel in kernels_in(built.read_bytes()):
            (folder / f"{hashlib.sha256(kernel).hexdigest()[:16]}.spv").write_bytes(kernel)
    paths = sorted(folder.iterdir())
    assert paths, "the rest of the suite must run first"
    return paths


def on_every_core(function, items):
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return list(pool.map(function, items))


def test_each_is_valid(kernels):
    def validate(path):
        version = "1.3" if path.read_bytes()[4:8] == SPIRV_1_6 else "1.2"
        done = run("spirv-val", "--target-env", f"vulkan{version}", path, status=None)
        assert not done.returncode, f"{path}: {done.stderr}"

    on_every_core(validate, kernels)


def test_radv_compiles_each_and_spills_in_no_tile(kernels):
    def compile_all(paths):
        done = run(BUILD / "tests/compile_kernels", *paths, status=None, timeout=300)
        assert done.returncode in (0, 1), done.stderr[-2000:]
        assert "Validation" not in done.stdout, done.stdout
        return done.stderr.split("kernel: ")[1:]

    shares = [kernels[i : i + 50] for i in range(0, len(kernels), 50)]
    reports = [report for share in on_every_core(compile_all, shares) for report in share]
    assert len(reports) == len(kernels)
    for path, report in zip(kernels, reports, strict=True):
        if "error: " in report:
            assert re.search(REFUSALS, report), report
        elif figure(report, "Spilled VGPRs"):
            assert may_spill(path, report), report


def figure(report, name):
    return int(re.search(rf"^{name}: (\d+)$", report, re.MULTILINE)[1])


def may_spill(path, report):
    """With no workgroup memory, it is the source's own arithmetic that takes the registers."""
    memory, listing = figure(report, "LDS size"), run("spirv-dis", path).stdout
    threads = int(re.search(r"LocalSize (\d+)", listing)[1])
    is_wide = bool(re.search("= OpType(Float|Int) 64", listing))
    only_for_software = (threads, memory) == (64, 8704) or (is_wide and memory == 16896)
    return not memory or only_for_software
