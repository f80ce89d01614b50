"""`--emit plan`, and the GPU's independence of the host."""

import re
import sys

import kernwright
import pytest
from conftest import ROOT

sys.path.append(str(ROOT))
from bench.kernels.catalog import draw_cases
from bench.kernels.program import Program

AVX2 = "llvm -mtriple=x86_64-linux-gnu -mcpu=x86-64-v3"
TARGETS = [
    "llvm -mtriple=x86_64-linux-gnu -mcpu=x86-64",
    "llvm -mtriple=x86_64-linux-gnu -mcpu=sapphirerapids",
    "llvm -mtriple=aarch64-linux-gnu -mcpu=neoverse-v2",
]


def plan_of(source, **options):
    """Each operation's entry as its line and its text."""
    text = kernwright.emit(source, "plan", **options).decode()
    entries = re.findall(r"^\S+:(\d+): (.*(?:\n  .*)*)", text, re.MULTILINE)
    return [(int(line), entry) for line, entry in entries if not entry.startswith("arena")]


def example(name):
    return (ROOT / f"examples/{name}.mlir").read_text()


def matmul(m, k, n):
    shapes = [f"memref<{x}x{y}xf32>" for x, y in ((m, k), (k, n), (m, n))]
    return """func.func @main(%a: {0}, %b: {1}, %c: {2}) {{
      linalg.matmul ins(%a, %b : {0}, {1}) outs(%c : {2})
      return
    }}""".format(*shapes)


@pytest.mark.parametrize("device", ["cpu", "vulkan"])
def test_every_linalg_operation_has_an_entry_at_its_line(device):
    source = example("mlp")
    lines = [n for n, line in enumerate(source.splitlines(), 1) if "= linalg." in line]
    plan = plan_of(source, device=device)
    assert [line for line, _ in plan] == lines
    kinds = [re.match(r"GEMM|linalg\.\w+ is fused", entry)[0] for _, entry in plan]
    assert kinds.count("GEMM") == 2
    assert sum("with an epilogue" in entry for _, entry in plan) == 1


def test_the_plan_gives_the_tile_that_the_code_has():
    source = matmul(96, 200, 192)
    [(line, entry)] = plan_of(source, target=AVX2)
    rows, vectors, lanes = map(int, re.search(r"(\d+) rows of d0 by (\d+) x (\d+)", entry).groups())
    code = kernwright.emit(source, "buffers", target=AVX2).decode()
    assert (line, lanes) == (2, 8)
    assert code.count("llvm.intr.fmuladd") == rows * vectors


def test_dynamic_sizes_are_left_open():
    [(_, entry)] = plan_of(matmul("?", 300, "?"), target=AVX2)
    assert entry.startswith("GEMM over d0=? d1=? d2=300 (reduced)")
    assert "if columns are few" in entry


def test_softmax_keeps_its_temporaries_in_a_tile():
    first, *rest = (entry for _, entry in plan_of(example("softmax"), target=AVX2))
    assert "memref<512x1024xf32>, in scratch as 1x1024xf32" in first
    assert rest
    assert all("tiles: those of line" in entry for entry in rest)


def test_what_gets_no_plan_says_so():
    [(_, entry)] = plan_of(matmul(2, 2, 2))
    assert "linalg.matmul is left to LLVM" in entry


def narrow_with_epilogue(columns):
    """So few columns that some CPUs would make dot products of it, and fuse it otherwise."""
    p = Program()
    y = p.matmul(p.argument(256, 512), p.argument(512, columns))
    return p.text(p.each("maximumf a 0", y))


SOURCES = {f"{columns} columns": narrow_with_epilogue(columns) for columns in (2, 4, 8, 9)}
SOURCES |= {case.name: case.source for case in draw_cases(0) if case.fused and not case.large}


@pytest.mark.parametrize("name", SOURCES)
def test_gpu_kernels_are_the_same_for_any_cpu(name):
    kernels = {kernwright.emit(SOURCES[name], "spirv", device="vulkan", target=t) for t in TARGETS}
    assert len(kernels) == 1
    assert b"spirv.func" in kernels.pop()
