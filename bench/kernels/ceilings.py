"""The most that one core of this machine can compute and move, and a chart of shares of that."""

import functools
from collections.abc import Mapping
from html import escape

import kernwright
import numpy as np
from kernwright.target.codegen import llvm_get_cpu_features

from bench.kernels.catalog import DTYPES, draw_cases
from bench.kernels.rivals import OURS, best_times

CHAINS, STEPS = 12, 100_000
COLOURS = {OURS: "#1f5fbf", "IREE": "#e08a1e", "JAX": "#3c9a5f", "NumPy": "#8a8a8a"}

# Operations at peak, as a multiple of f32's, by the best feature that the CPU has for them.
RATES = {
    "f32": {"": 1.0},
    "f64": {"": 0.5},
    "bf16": {"amx-bf16": 16.0, "avx512bf16": 2.0, "": 1.0},
    "i8": {"amx-int8": 32.0, "avx512vnni": 4.0, "avxvnni": 4.0, "dotprod": 4.0, "": 2.0},
}


@functools.cache
def peak_rate() -> float:
    """f32 operations a second, from independent multiply-adds that never leave the registers."""
    lanes = kernwright.target.Target("native").vector_bits // 32
    vector, chains = f"vector<{lanes}xf32>", range(CHAINS)
    types = ", ".join([vector] * CHAINS)
    lines = [
        f"func.func @main(%steps: index, %data: memref<{CHAINS * lanes}xf32>) {{",
        *(f"%at{i} = arith.constant {i * lanes} : index" for i in chains),
        *(
            f"%v{i} = vector.load %data[%at{i}] : memref<{CHAINS * lanes}xf32>, {vector}"
            for i in chains
        ),
        "%one = arith.constant 1 : index",
        f"%r:{CHAINS} = scf.for %i = %at0 to %steps step %one",
        f"iter_args({', '.join(f'%x{i} = %v{i}' for i in chains)}) -> ({types}) {{",
        *(f"%y{i} = vector.fma %v0, %v1, %x{i} : {vector}" for i in chains),
        f"scf.yield {', '.join(f'%y{i}' for i in chains)} : {types} }}",
        *(
            f"vector.store %r#{i}, %data[%at{i}] : memref<{CHAINS * lanes}xf32>, {vector}"
            for i in chains
        ),
        "return }",
    ]
    call = functools.partial(
        kernwright.compile("\n".join(lines)).main, STEPS, np.zeros(CHAINS * lanes, np.float32)
    )
    return float(2 * CHAINS * lanes * STEPS / best_times({"peak": call})["peak"])


def streaming_time(size: int) -> float:
    """The quicker of reading so many bytes with OpenBLAS, and copying half to the other half."""
    x, y = np.ones((2, size // 8), np.float32)
    return min(
        best_times({"read": lambda: x @ y, "copy": lambda: np.copyto(x, y)}, rounds=2).values()
    )


def least_time(seed: int, number: int) -> float:
    """What the case would take at the peak rate, or else at the bandwidth for its size."""
    case = draw_cases(seed)[number]
    if case.operations:
        features = {"", *llvm_get_cpu_features()}
        rates = RATES[case.parameters[0].element]
        rate = next(rate for feature, rate in rates.items() if feature in features)
        return case.operations / (peak_rate() * rate)
    arrays = [*case.parameters, case.result]
    return streaming_time(
        sum(int(np.prod(t.shape)) * np.dtype(DTYPES[t.element]).itemsize for t in arrays)
    )


def chart(shares: Mapping[str, Mapping[str, float]]) -> str:
    """An SVG with a bar for Kernwright on each kernel's line, and a dot for each peer."""
    left, full, line, top = 220, 420, 18, 56
    bottom = top + line * len(shares)
    parts = ['<rect width="100%" height="100%" fill="white"/>']
    for position, (name, colour) in enumerate(COLOURS.items()):
        parts.append(
            f'<text x="{left + 110 * position}" y="18" fill="{colour}">&#9679; {name}</text>'
        )
    for percent in range(0, 101, 25):
        x = left + full * percent // 100
        parts.append(f'<path d="M{x} {top - 8}V{bottom}" stroke="#ddd"/>')
        parts.append(f'<text x="{x}" y="{top - 14}" text-anchor="middle">{percent}%</text>')
    for row, (kernel, by_rival) in enumerate(shares.items()):
        y = top + line * row
        parts.append(f'<text x="{left - 8}" y="{y + 10}" text-anchor="end">{escape(kernel)}</text>')
        for name, share in by_rival.items():
            length, colour = round(full * min(share, 1.25)), COLOURS[name]
            if name == OURS:
                parts.append(
                    f'<rect x="{left}" y="{y}" width="{length}" height="12" fill="{colour}"/>'
                )
            else:
                centre = f'cx="{left + length}" cy="{y + 6}"'
                parts.append(f'<circle {centre} r="4" fill="{colour}" stroke="white"/>')
    size = f'width="{left + full * 13 // 10}" height="{bottom + 8}"'
    head = (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">'
    )
    return "\n".join([head, *parts, "</svg>\n"])
