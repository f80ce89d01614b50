"""Calibrated instructions

Mean absolute errors against `kernwright measure`, with the table that `kernwright calibrate` has
just made. The blocks are from bench/instruction_forms.py, and calibration runs none of them: twelve
independent copies of a form, a chain of two, or five random forms by turns. llvm-mca and OSACA are
read as in the suite `predict`.
"""

import random
import re
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from bench import instruction_forms, osaca_peer
from bench.harness import KERNWRIGHT, Row, attempt, duration
from bench.instruction_forms import Form
from bench.suites.predict import Cycles, as_regions, by_llvm_mca, cycles_of, host_cpu, score

FORMS, CHAINS, MIXES = 150, 50, 150
LONGEST_CALIBRATION = 180


def existing_forms() -> list[Form]:
    forms = list(instruction_forms.candidates())
    text = "".join(form.spell(0) for form in forms)
    command = ["llvm-mc-22", "-o", "/dev/null"]
    said = subprocess.run(command, input=text, capture_output=True, text=True, check=False).stderr
    refused = {int(line) - 1 for line in re.findall(r"<stdin>:(\d+):\d+: error", said)}
    return [form for number, form in enumerate(forms) if number not in refused]


def share_within_a_tenth(predicted: Cycles, measured: Cycles) -> float:
    pairs = [(p, m) for p, m in zip(predicted, measured, strict=True) if p is not None and m]
    return sum(abs(p / m - 1) <= 0.1 for p, m in pairs) / len(pairs)


def answers(blocks: Sequence[str], table: str) -> tuple[Cycles, Cycles, dict[str, Cycles]]:
    """Measured, predicted, and by each peer that has any."""
    source, cpu = as_regions(blocks), host_cpu()
    peers = {"llvm-mca": by_llvm_mca(blocks, cpu), "OSACA": osaca_peer.cycles(blocks, cpu)}
    ours = cycles_of("predict", source, "--calibration", table)
    return cycles_of("measure", source), ours, {name: c for name, c in peers.items() if any(c)}


def accuracy_rows(table: str) -> Iterator[Row]:
    forms, chance = existing_forms(), random.Random(1)
    blocks = [form.independent() for form in chance.sample(forms, FORMS)]
    on_registers = [form for form in forms if form.variant != "memory"]
    blocks += [form.chained() for form in chance.sample(on_registers, CHAINS)]
    real, ours, peers = answers(blocks, table)
    share = share_within_a_tenth(ours, real)
    theirs = "; ".join(f"{name} {share_within_a_tenth(c, real):.0%}" for name, c in peers.items())
    case = f"Within 10%, {sum(map(bool, real))} vector and bit forms, {host_cpu()}"
    yield Row(case, f"{share:.1%}", theirs, share / 0.95, 1)

    real, ours, peers = answers([instruction_forms.mix(forms, chance) for _ in range(MIXES)], table)
    error, text = score(ours, real)
    theirs = "; ".join(f"{name} {score(c, real)[1]}" for name, c in peers.items())
    yield Row(
        f"Error, {sum(map(bool, real))} mixes of five, {host_cpu()}", text, theirs, 0.07 / error, 1
    )


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        table, start = Path(folder, "table.txt"), time.perf_counter()
        subprocess.run([KERNWRIGHT, "calibrate", "-o", table], check=True)
        took, count = time.perf_counter() - start, int(table.read_text().split()[-1])
        limit = f"a limit of {LONGEST_CALIBRATION} s"
        yield Row(
            f"Calibrating {count:,} forms", duration(took), limit, LONGEST_CALIBRATION / took, 1
        )
        yield from attempt(accuracy_rows(str(table)))
