"""Predicted cycles

Errors are mean absolute percentages, and tau is Kendall's. BHive's blocks are the half that the
model was not tuned on, against the cycles that BHive's authors measured. The other rows are against
`kernwright measure` on this machine: more of those blocks, and loops that GCC and Clang make of
bench/loop_kernels.c. llvm-mca's cycles are those of 100 iterations, from `kernwright-mca`, which
prints the same. OSACA's are the larger of its port and chain bounds, on the blocks that it reads.
A single loop's cycles are the least of five measurements, and its ratio is 1 less our error.
"""

import csv
import json
import random
import re
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from scipy.stats import kendalltau

from bench import osaca_peer
from bench.harness import BUILD, KERNWRIGHT, ROOT, SHARED, Row, attempt, process, race, timed_row
from bench.loops import is_held_out, loops_in

BLOCKS = SHARED / "corpus/blocks"
REPORTS = ROOT / "tests/cli/inputs/reports"
SINGLE_LOOPS = ["fma512", "memdep", "width", "zero_idiom"]
COMPILERS = [
    ["gcc", "-O2"],
    ["gcc", "-O3", "-march=native"],
    ["clang-22", "-Ofast", "-march=native"],
]
MEASURED, TIMED = 240, 1000  # blocks

Cycles = Sequence[float | None]


def output(*command: str | Path, text: str = "") -> str:
    words = [str(word) for word in command]
    return subprocess.run(words, input=text, capture_output=True, text=True, check=False).stdout


def cycles_of(verb: str, source: str, *flags: str) -> list[float | None]:
    answers = json.loads(output(KERNWRIGHT, verb, "-", "--json", *flags, text=source))
    return [block["cycles_per_iteration"] for block in answers["blocks"]]


def host_cpu() -> str:
    return str(json.loads(output(KERNWRIGHT, "predict", "-", "--json", text="nop"))["cpu"])


def disassemble(codes: Sequence[str]) -> list[str]:
    """A `hlt` after each block parts them. A branch, which is a block's last, leads to its top."""
    text = "\n".join(re.sub("..", r"0x\g<0> ", code + "f4") for code in codes)
    blocks = output("llvm-mc-22", "--disassemble", text=text).split("\thlt\n")[:-1]
    return [re.sub(r"(\tj\w+\t)-?\d+", r"\1top", re.sub(r" *#.*", "", block)) for block in blocks]


def as_regions(blocks: Sequence[str]) -> str:
    return "".join(f"# LLVM-MCA-BEGIN {i}\n{text}# LLVM-MCA-END\n" for i, text in enumerate(blocks))


def by_llvm_mca(blocks: Sequence[str], cpu: str) -> list[float | None]:
    flags = [f"-mcpu={cpu}", "-all-views=false", "-summary-view"]
    flags.append("-skip-unsupported-instructions=any")
    report = output(BUILD / "bin/kernwright-mca", *flags, text=as_regions(blocks))
    totals = dict(re.findall(r"Region - (\d+).*?Total Cycles: +(\d+)", report, re.DOTALL))
    return [int(totals[str(i)]) / 100 if str(i) in totals else None for i in range(len(blocks))]


def score(predicted: Cycles, measured: Cycles) -> tuple[float, str]:
    pairs = [(p, m) for p, m in zip(predicted, measured, strict=True) if p is not None and m]
    ours, theirs = np.array(pairs).T
    error = float(np.mean(np.abs(ours / theirs - 1)))
    return error, f"{error:.1%}, tau {kendalltau(ours, theirs).statistic:.2f}"


def error_row(case: str, ours: Cycles, mca: Cycles, osaca: Cycles | None, real: Cycles) -> Row:
    (error, text), (peer_error, peer_text) = score(ours, real), score(mca, real)
    peers = f"llvm-mca {peer_text}"
    if osaca and any(osaca):
        peers += f"; OSACA {score(osaca, real)[1]} on {sum(c is not None for c in osaca)}"
    return Row(f"Error, {sum(map(bool, real)):,} {case}", text, peers, peer_error / error, goal=2)


def held_out(cpu: str) -> dict[str, float]:
    with (BLOCKS / f"{cpu}.csv").open() as table:
        return {
            r["hex"]: float(r["cycles"]) for r in csv.DictReader(table) if is_held_out(r["hex"])
        }


def bhive_rows() -> Iterator[Row]:
    for cpu in ("ivybridge", "haswell", "skylake"):
        blocks = held_out(cpu)
        ours = cycles_of("predict", "\n".join(blocks), f"-mcpu={cpu}", "--unrolled")
        mca = by_llvm_mca(disassemble(list(blocks)), cpu)
        yield error_row(f"BHive blocks, {cpu}", ours, mca, None, list(blocks.values()))


def host_rows(case: str, codes: Sequence[str], cpu: str) -> Iterator[Row]:
    lines, blocks = "\n".join(codes), disassemble(codes)
    real, again = cycles_of("measure", lines), cycles_of("measure", lines)
    ours, osaca = cycles_of("predict", lines), osaca_peer.cycles(blocks, cpu)
    yield error_row(f"{case}, {cpu}", ours, by_llvm_mca(blocks, cpu), osaca, real)
    close = [abs(a / b - 1) <= 0.02 for a, b in zip(real, again, strict=True) if a and b]
    share = float(np.mean(close))
    title = f"`measure` repeats within 2%, {case}"
    yield Row(title, f"{share:.0%} of them", "a floor of 95%", share / 0.95, 1)


def compiled_loops(folder: Path) -> list[str]:
    loops = []
    for compiler in COMPILERS:
        source = str(ROOT / "bench/loop_kernels.c")
        subprocess.run([*compiler, "-w", "-c", source, "-o", folder / "loops.o"], check=True)
        loops += loops_in(folder / "loops.o")
    return random.Random(1).sample(sorted(set(loops)), MEASURED // 2)


def case_row(case: str, assembly: str, cpu: str, real: float) -> Row:
    (ours,) = cycles_of("predict", assembly, f"-mcpu={cpu}")
    (mca,), (osaca,) = by_llvm_mca([assembly], cpu), osaca_peer.cycles([assembly], cpu)
    peers = f"llvm-mca {mca:.2f}" + (f"; OSACA {osaca:.2f}" if osaca is not None else "")
    closeness = 1 - abs((ours or 0) / real - 1)
    title, group = f"Cycles, {case}, {cpu}: {real:.2f} measured", f"Single loops, {cpu}"
    return Row(title, f"{ours:.2f}", peers, closeness, 0.9, group)


def case_rows(cpu: str) -> Iterator[Row]:
    cases = {name: (REPORTS / f"mca_{name}.s").read_text() for name in SINGLE_LOOPS}
    report = output(KERNWRIGHT, "explain", ROOT / "examples/matmul.mlir", "--json", "--no-run")
    hottest = json.loads(report)["loops"][0]["instructions"]
    cases["matmul"] = "".join(f"{line['text']}\n" for line in hottest[:-1]) + "jne top\n"
    for name, assembly in cases.items():
        if measured := list(filter(None, cycles_of("measure", as_regions([assembly] * 5)))):
            yield case_row(f"`{name}`", assembly, cpu, min(measured))


def speed_rows(codes: Sequence[str], folder: Path) -> Iterator[Row]:
    (folder / "batch.s").write_text(as_regions(disassemble(codes)))
    for cpu in ("skylake", "znver3"):
        flags = [f"-mcpu={cpu}", str(folder / "batch.s")]
        peer = process(["llvm-mca-22", *flags, "-all-views=false", "-summary-view"])
        times = race(process([KERNWRIGHT, "predict", *flags]), peer, rounds=3)
        ours, theirs = (time / len(codes) for time in times)
        yield timed_row(
            f"A block in a batch of {len(codes):,}, {cpu}", ours, "llvm-mca", theirs, 20
        )


def rows() -> Iterator[Row]:
    cpu = host_cpu()
    with tempfile.TemporaryDirectory() as name:
        if BLOCKS.is_dir():
            codes = random.Random(1).sample(sorted(held_out("haswell")), TIMED)
            blocks = host_rows("blocks", codes[:MEASURED], cpu)
            yield from attempt(speed_rows(codes, Path(name)), bhive_rows(), blocks)
        loops = host_rows("compiled loops", compiled_loops(Path(name)), cpu)
        yield from attempt(loops, case_rows(cpu))
