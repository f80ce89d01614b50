"""Starting the runner, and watching the memory of the compiler under it."""

import contextlib
import json
import os
import re
import subprocess
import sys
from pathlib import Path

from bench.harness import ROOT
from bench.models.runner import Measures

TOLERANCE = 1e-4  # of the largest value in PyTorch's result


def largest_megabytes(process: int) -> float:
    """The most that it, or any process under it, has had resident so far."""
    most = 0.0
    with contextlib.suppress(OSError):  # it has just ended
        status = Path(f"/proc/{process}/status").read_text()
        most = sum(int(size) * 1024 / 1e6 for size in re.findall(r"VmHWM:\s*(\d+)", status))
        for thread in Path(f"/proc/{process}/task").iterdir():
            for child in (thread / "children").read_text().split():
                most = max(most, largest_megabytes(int(child)))
    return most


def run(engine: str, model: str, cache: Path, **flags: object) -> tuple[Measures, float]:
    """Also gives the megabytes of the largest process. A wrong result in f32 is an error."""
    words = [f"--{name}={value}" for name, value in flags.items()]
    command = [sys.executable, "-m", "bench.models.runner", engine, model, *words]
    environment = {**os.environ, "KERNWRIGHT_CACHE": str(cache)}
    with subprocess.Popen(command, cwd=ROOT, env=environment, stdout=subprocess.PIPE) as child:
        largest = 0.0
        while child.returncode is None:
            largest = max(largest, largest_megabytes(child.pid))
            with contextlib.suppress(subprocess.TimeoutExpired):
                child.wait(0.05)
        output = child.communicate()[0]
    if child.returncode:
        raise RuntimeError(f"{engine} failed on {model} {' '.join(words)}")
    measures = Measures(**json.loads(output))
    if flags.get("precision") != "bf16" and not measures.error <= TOLERANCE:
        raise RuntimeError(f"{engine} is off by {measures.error:.1e} on {model} {' '.join(words)}")
    return measures, max(largest, measures.megabytes)
