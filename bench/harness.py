"""What the suites share: a row of results, and fair timing of rivals."""

import functools
import os
import statistics
import subprocess
import time
import traceback
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO

ROOT = Path(__file__).resolve().parents[1]
BUILD = ROOT / "build"
SHARED = ROOT.parent / "shared"
KERNWRIGHT = str(BUILD / "bin/kernwright")

Word = str | Path


@dataclass(frozen=True)
class Row:
    """One comparison. `ratio` is above 1 where Kernwright is better."""

    case: str
    ours: str
    peer: str = ""
    ratio: float | None = None
    goal: float | None = None
    group: str = ""  # the page sums up the rows that share one
    failed: bool = False

    @property
    def missed(self) -> bool:
        return self.goal is not None and self.ratio is not None and self.ratio < self.goal

    @staticmethod
    def failure(cause: str) -> "Row":
        return Row(
            f"**Not measured:** {' '.join(cause.replace('|', ' ').split())[:160]}", "", failed=True
        )


def attempt(*parts: Iterable[Row]) -> Iterator[Row]:
    """The rows of each generator in turn. One that fails, say for want of a peer, ends alone."""
    for part in parts:
        try:
            yield from part
        except Exception as error:
            traceback.print_exc()
            yield Row.failure(str(error) or type(error).__name__)


@functools.cache
def built(program: str) -> str:
    """The path of one of the C programs in this folder, once it is up to date."""
    command = ["cmake", "--build", str(BUILD), "--target", program]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return str(BUILD / "bench" / program)


def duration(seconds: float) -> str:
    for unit, scale in (("s", 1.0), ("ms", 1e-3), ("us", 1e-6)):
        if seconds >= scale:
            return f"{seconds / scale:.3g} {unit}"
    return f"{seconds / 1e-9:.3g} ns"


def timed_row(
    case: str, ours: float, peer: str, theirs: float, goal: float | None = None, group: str = ""
) -> Row:
    return Row(case, duration(ours), f"{peer} {duration(theirs)}", theirs / ours, goal, group)


def race(*rivals: Callable[[], object], budget: float = 1.0, rounds: int = 5) -> list[float]:
    """Median seconds of each rival. They take turns, so that noise falls on all alike."""
    samples: list[list[float]] = [[] for _ in rivals]
    for rival in rivals:
        rival()
    deadline = time.perf_counter() + budget
    while len(samples[0]) < rounds or time.perf_counter() < deadline:
        for rival, times in zip(rivals, samples, strict=True):
            start = time.perf_counter()
            rival()
            times.append(time.perf_counter() - start)
    return [statistics.median(times) for times in samples]


def process(command: Sequence[Word], env: Mapping[str, str] | None = None) -> Callable[[], None]:
    """A rival that runs a whole process, discards its output and insists on success."""
    words = [str(word) for word in command]
    environment = {**os.environ, **(env or {})}
    silence = [(os.POSIX_SPAWN_OPEN, fd, os.devnull, os.O_WRONLY, 0) for fd in (1, 2)]

    def run() -> None:
        child = os.posix_spawnp(words[0], words, environment, file_actions=silence)
        if os.waitpid(child, 0)[1]:
            raise RuntimeError(f"{' '.join(words)} failed")

    return run


def peak_megabytes(
    command: Sequence[Word], env: Mapping[str, str] | None = None, output: IO[bytes] | None = None
) -> float:
    """The most memory that a whole process had resident."""
    done = subprocess.run(
        [built("peak_memory"), *command],
        env={**os.environ, **(env or {})},
        stdout=output or subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        check=True,
    )
    return int(done.stderr.split()[-1]) / 1e6
